"""The ways to get Klamm: `cargo install`, the image, Compose and systemd."""
