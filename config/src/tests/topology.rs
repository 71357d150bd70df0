use super::{error, load};
use crate::{Settings, Voter};

fn advertised(settings: &Settings) -> Vec<String> {
    settings.advertised_listeners().iter().map(ToString::to_string).collect()
}

#[test]
fn a_standalone_node_is_its_own_voter_wherever_it_listens() {
    let bare = Settings::from_pairs(&[]).unwrap();
    assert_eq!(advertised(&bare), ["PLAINTEXT://127.0.0.1:9092", "CONTROLLER://127.0.0.1:9093"]);
    assert!(bare.metadata_log_dir().is_absolute() && bare.metadata_log_dir().ends_with("klamm-data"));
    let moved = Settings::from_pairs(&[
        ("listeners", "plaintext://[::1]:1,controller://[::1]:2"),
        ("broker.id", "7"),
    ]);
    assert_eq!(
        moved.unwrap().voters(),
        [Voter { id: klamm_protocol::NodeId(7), host: "::1".into(), port: 2 }]
    );
}

#[test]
fn a_controller_on_every_interface_advertises_its_voter_entry_or_else_the_host_name() {
    let listeners = "listeners=PLAINTEXT://a:9092,CONTROLLER://0.0.0.0:9093\n";
    let fixed = load(&format!("{listeners}controller.quorum.voters=1@one:19093")).unwrap();
    assert_eq!(advertised(&fixed), ["PLAINTEXT://a:9092", "CONTROLLER://one:19093"]);
    let dynamic = format!("{listeners}controller.quorum.voters=\ncontroller.quorum.bootstrap.servers=one:1");
    let host = rustix::system::uname().nodename().to_str().unwrap().to_owned();
    assert_eq!(advertised(&load(&dynamic).unwrap())[1], format!("CONTROLLER://{host}:9093"));
}

#[test]
fn a_broker_that_would_advertise_every_interface_does_not_start() {
    let listeners = "listeners=PLAINTEXT://0.0.0.0:9092,CONTROLLER://localhost:9093\n";
    assert!(
        error(listeners)
            .starts_with("server.properties:6: listeners would advertise PLAINTEXT://0.0.0.0:9092")
    );
    assert!(load(&format!("{listeners}advertised.listeners=PLAINTEXT://a:1")).is_ok());
}

#[test]
fn protocols_that_no_listener_speaks_may_stay_in_the_map() {
    assert!(load("listener.security.protocol.map=CONTROLLER:PLAINTEXT, PLAINTEXT:plaintext,SSL:SSL").is_ok());
}

#[test]
fn two_listeners_share_a_port_only_across_ip_versions() {
    assert!(load("listeners=PLAINTEXT://127.0.0.1:1,CONTROLLER://[::1]:1").is_ok());
    assert!(error("listeners=PLAINTEXT://127.0.0.1:1,CONTROLLER://:1").contains("port 1 twice"));
}

#[test]
fn listeners_roles_and_voters_must_agree() {
    for (lines, cause) in [
        ("listeners=localhost:9092", "not NAME://HOST:PORT"),
        ("listeners=PLAINTEXT://:70000", "up to 65535"),
        ("listeners=OUTSIDE://:1,CONTROLLER://:2", "has no protocol"),
        ("listeners=PLAINTEXT://:1,plaintext://:3,CONTROLLER://:2", "PLAINTEXT twice"),
        ("listeners=PLAINTEXT://:1", "which listeners lacks"),
        ("listeners=CONTROLLER://:1", "only controller listeners"),
        ("process.roles=controller", "all must be controller listeners"),
        ("process.roles=broker", "process.roles lacks controller"),
        ("process.roles=broker\nlisteners=PLAINTEXT://:1", "Give the broker another node.id"),
        ("controller.quorum.voters=2@a:1", "lacks this controller"),
        ("controller.quorum.voters=1@a:1,1@b:1", "node 1 twice"),
        ("controller.quorum.voters=localhost:9093", "not ID@HOST:PORT"),
        ("controller.quorum.voters=", "where the controllers are"),
        ("inter.broker.listener.name=INSIDE", "not advertised"),
        ("inter.broker.listener.name=CONTROLLER", "a controller listener"),
        ("inter.broker.listener.name=PLAINTEXT\nsecurity.inter.broker.protocol=PLAINTEXT", "Keep one"),
        ("log.dirs=/a,/a/", "twice"),
    ] {
        let error = error(lines);
        assert!(error.starts_with("server.properties:") && error.contains(cause), "{lines}: {error}");
    }
}
