//! The elections that nobody asks for: when a broker leaves or returns, and from time to time.

use klamm_config::limits::controller::{MAX_ELECTIONS_PER_ROUND, MAX_NAMED_ELECTIONS};
use klamm_protocol::NodeId;

use super::partition_change::{Change, Election, Rules};
use super::{Draft, Notice};
use crate::image::{Image, PartitionImage, TopicImage};

/// The elections of one operation whose winner was not in the ISR.
#[derive(Debug, Default)]
pub(super) struct Tally {
    unclean: u64,
    eligible: u64,
    /// The first of the unclean ones in which there was a choice.
    named: Vec<String>,
    contested: usize,
}

/// Takes `broker` out of every ISR, and gives the partitions that it led to others.
pub(super) fn withdraw(draft: &mut Draft, broker: NodeId) {
    withdraw_from(draft, broker, |_| true);
}

/// The same, for only the partitions that are `affected`.
pub(super) fn withdraw_from(draft: &mut Draft, broker: NodeId, affected: impl Fn(&PartitionImage) -> bool) {
    let is_member = |partition: &PartitionImage| partition.isr.contains(&broker) && affected(partition);
    sweep(draft, usize::MAX, is_member, |change, rules| {
        Some(change.electing(rules.election()).without(broker))
    });
}

/// For a broker that may have lost records: it also stops being an eligible leader.
pub(super) fn distrust(draft: &mut Draft, broker: NodeId) {
    let is_trusted = |partition: &PartitionImage| {
        partition.isr.contains(&broker) || partition.eligible_leader_replicas.contains(&broker)
    };
    sweep(draft, usize::MAX, is_trusted, |change, rules| {
        Some(change.electing(rules.election()).distrusting(broker))
    });
}

/// Finds a leader for each partition that has none, if one can be had.
pub(super) fn revive_leaderless(draft: &mut Draft) {
    sweep(draft, usize::MAX, is_leaderless, |change, rules| Some(change.electing(rules.election())));
}

/// One round of unclean elections, in the topics that allow them. True if there may be more to do.
pub(super) fn elect_unclean(draft: &mut Draft) -> bool {
    let elected = sweep(draft, MAX_ELECTIONS_PER_ROUND, is_leaderless, |change, rules| {
        rules.allows_unclean.then(|| change.electing(Election::Unclean))
    });
    elected == MAX_ELECTIONS_PER_ROUND
}

/// One round of giving partitions back to their preferred leaders. True if there may be more to do.
pub(super) fn balance(draft: &mut Draft) -> bool {
    let is_displaced = |partition: &PartitionImage| !partition.has_preferred_leader();
    let moved = sweep(draft, MAX_ELECTIONS_PER_ROUND, is_displaced, |change, _| {
        Some(change.electing(Election::Preferred))
    });
    if moved > 0 {
        draft.inform(format!("partitions that went back to their preferred leaders: {moved}"));
    }
    moved == MAX_ELECTIONS_PER_ROUND
}

pub(super) fn leads_any(image: &Image, broker: NodeId) -> bool {
    image
        .topics()
        .flat_map(|topic| topic.partitions.values())
        .any(|partition| partition.leader == Some(broker))
}

impl Tally {
    pub fn count_eligible(&mut self) {
        self.eligible += 1;
    }

    pub fn count_unclean(&mut self, topic: &TopicImage, index: i32, leader: NodeId) {
        self.unclean += 1;
        // An only replica that comes back from a crash is no cause for alarm.
        if topic.partition(index).is_some_and(|partition| partition.replicas.len() > 1) {
            self.contested += 1;
            if self.named.len() < MAX_NAMED_ELECTIONS {
                self.named.push(format!("partition {index} of {:?} by broker {leader}", topic.name));
            }
        }
    }

    pub fn into_notices(self) -> impl Iterator<Item = Notice> {
        let Self { unclean, eligible, named, contested } = self;
        let warning = (contested > 0).then(|| {
            let more =
                if contested > named.len() { format!(", of {contested} in all") } else { String::new() };
            Notice::Warning(format!(
                "records may be lost, because these are now led from outside the ISR: {}{more}",
                named.join(", ")
            ))
        });
        warning.into_iter().chain((unclean + eligible > 0).then_some(Notice::Elected { unclean, eligible }))
    }
}

fn is_leaderless(partition: &PartitionImage) -> bool {
    partition.leader.is_none()
}

/// Changes the `affected` partitions as `plan` says, up to `most` of them, and says how many changed.
fn sweep(
    draft: &mut Draft,
    most: usize,
    affected: impl Fn(&PartitionImage) -> bool,
    plan: impl for<'a> Fn(Change<'a>, Rules) -> Option<Change<'a>>,
) -> usize {
    let (image, settings) = (draft.image.clone(), draft.live_settings());
    let mut changed = 0;
    for topic in image.topics() {
        let mut rules = None;
        for (&index, _) in topic.partitions.iter().filter(|(_, partition)| affected(partition)) {
            if changed == most {
                return changed;
            }
            let rules = *rules.get_or_insert_with(|| Rules::of(topic, &image, &settings));
            let change = plan(Change::new(topic, index, rules), rules);
            changed += usize::from(change.is_some_and(|change| change.write(draft)));
        }
    }
    changed
}
