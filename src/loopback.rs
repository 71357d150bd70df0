//! The settings that make nodes on one machine a cluster, in this process or each in its own.

use std::fmt::Display;

/// Voters, and replicas of each partition: the fewest that outlive the loss of one.
pub const COPIES: usize = 3;

/// For the `nth` node, counted from 0, which clients reach at `clients`. Each node has an address in `controllers`, of
/// which only the first [`COPIES`] are used.
pub fn settings(nth: usize, clients: impl Display, controllers: &[impl Display]) -> Vec<(String, String)> {
    let replicas = controllers.len().min(COPIES);
    let voters = &controllers[..replicas];
    let (roles, listeners) = match voters.get(nth) {
        Some(own) => ("broker,controller", format!("PLAINTEXT://{clients},CONTROLLER://{own}")),
        None => ("broker", format!("PLAINTEXT://{clients}")),
    };
    let voters: Vec<_> = (1..).zip(voters).map(|(id, address)| format!("{id}@{address}")).collect();
    let own = [
        ("node.id", (nth + 1).to_string()),
        ("process.roles", roles.to_owned()),
        ("listeners", listeners),
        ("controller.quorum.voters", voters.join(",")),
        ("min.insync.replicas", (replicas - 1).max(1).to_string()),
    ];
    let copied = ["default", "offsets.topic", "transaction.state.log", "share.coordinator.state.topic"];
    let copied = copied.map(|start| (format!("{start}.replication.factor"), replicas.to_string()));
    own.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(copied).collect()
}
