//! The tree of a node. Children start in the order of their list, and stop in the reverse.

use std::sync::Arc;

use klamm_actors::runtime::Child;
use klamm_actors::{
    Node, cleaner, connection, controller, disk, extensions, housekeeping, lifecycle, peers, quorum, replica,
    scrubber, security, shares, telemetry, tiering, transactions,
};

use crate::Alarm;
use crate::coordinators::coordinators_child;
use crate::fetchers::fetchers_child;
use crate::partitions::partitions_child;
use crate::restarts::Budget;
use crate::supervisor::Supervisor;

pub(crate) fn of(node: &Arc<Node>, alarm: &Alarm) -> Child {
    let supervisor = |name| Supervisor::one_for_one(name, alarm);

    let (is_broker, is_controller) = (node.settings().is_broker(), node.settings().is_controller());

    let quorum = Supervisor::rest_for_one("quorum", alarm)
        .essential(quorum::raft_child(node))
        .essential(quorum::publisher_child(node))
        .children(is_controller.then(|| controller::controller_child(node)))
        .children(is_controller.then(|| lifecycle::controller_registration_child(node)))
        .children(is_controller.then(|| controller::sentry_child(node)));

    let guards = security::security_children(node);
    let mut top = supervisor("")
        .child(telemetry::telemetry_child(node))
        .children((!guards.is_empty()).then(|| supervisor("security").children(guards).into()))
        .child(supervisor("disks").children(disk::disk_children(node)))
        .child(supervisor("peers").children(peers::peer_children(node)))
        .essential(quorum);
    if is_controller {
        top = top.child(
            supervisor("controller-listeners").children(connection::controller_listener_children(node)),
        );
    }
    if is_broker {
        let tier = tiering::tiering_children(node);
        let broker = supervisor("broker")
            .child(partitions_child(node))
            .child(fetchers_child(node))
            .child(replica::mover_child(node))
            .essential(replica::proposer_child(node))
            .essential(replica::assigner_child(node))
            .children(transactions::courier_children(node))
            .child(coordinators_child(node))
            .child(supervisor("shares").children(shares::share_children(node)))
            .child(controller::auto_creator_child(node))
            .child(housekeeping::housekeeping_child(node))
            .children(cleaner::cleaner_child(node))
            .child(scrubber::scrubber_child(node))
            .children((!tier.is_empty()).then(|| supervisor("tiering").children(tier).into()))
            .essential(lifecycle::lifecycle_child(node));
        top = top.essential(broker);
    }
    let added = extensions::extension_children(node).fold(
        None,
        |added: Option<Supervisor>, (child, (restarts, window))| {
            let budget = Budget { restarts, window, ..Budget::default() };
            Some(added.unwrap_or_else(|| supervisor("extensions")).budgeted(child, budget))
        },
    );
    top = top.children(added.map(Child::from));
    if is_broker {
        top = top.child(supervisor("listeners").children(connection::broker_listener_children(node)));
    }
    top.into()
}
