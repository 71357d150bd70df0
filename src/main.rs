//! The `klamm` command.

fn main() -> std::process::ExitCode {
    klamm::Node::builder().main()
}
