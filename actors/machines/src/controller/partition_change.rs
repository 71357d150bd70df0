//! The one place that decides a partition's next leader, ISR, eligible leaders and replicas.
//!
//! An operation states what it wants to be different, and the rest follows from that.

use klamm_config::{Settings, TopicSettings, topic};
use klamm_protocol::records::metadata::PartitionChangeRecord;
use klamm_protocol::{DirectoryId, NodeId};

use super::Draft;
use super::placement::first_directory;
use crate::image::{Image, PartitionImage, TopicImage, numbers};

/// Who may become the leader. Each kind takes the first of its candidates that can lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Election {
    /// The present leader, the ISR, the eligible leaders if the ISR is empty, and the last known leader.
    Clean,
    /// The same, with the first replica before the present leader.
    Preferred,
    /// The same as a clean one, and then any replica.
    Unclean,
}

/// What a topic's settings mean for the changes of its partitions.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rules {
    /// Below this size of the ISR the high watermark stands still.
    min_isr: usize,
    pub allows_unclean: bool,
}

pub(super) struct Change<'a> {
    pub election: Election,
    pub isr: Vec<NodeId>,
    pub replicas: Vec<NodeId>,
    pub adding: Vec<NodeId>,
    pub removing: Vec<NodeId>,
    pub recovering: bool,
    /// A replica with its new directory.
    pub moved: Option<(NodeId, DirectoryId)>,
    eligible: Vec<NodeId>,
    /// It may not lead, whatever its registration says.
    leaving: Option<NodeId>,
    /// It may have lost records, so it is no eligible leader either.
    distrusted: Option<NodeId>,
    topic: &'a TopicImage,
    index: i32,
    before: &'a PartitionImage,
    rules: Rules,
}

/// Where a leader was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    Isr,
    Eligible,
    /// Nothing shows that it holds every committed record.
    Outside,
}

impl Rules {
    /// `settings` are those of [`Draft::live_settings`].
    pub fn of(topic: &TopicImage, image: &Image, settings: &Settings) -> Self {
        let settings = TopicSettings::resolve(settings, image.topic_overrides(&topic.name).iter());
        // As in Kafka, the first partition stands for the topic's replication factor.
        let replicas = topic.partition(0).map_or(usize::MAX, |first| first.replicas.len());
        Self {
            min_isr: (settings.get(&topic::MIN_INSYNC_REPLICAS) as usize).min(replicas),
            allows_unclean: settings.get(&topic::UNCLEAN_LEADER_ELECTION_ENABLE),
        }
    }

    /// The election that follows from a change of the ISR or of the brokers.
    pub fn election(self) -> Election {
        if self.allows_unclean { Election::Unclean } else { Election::Clean }
    }
}

impl<'a> Change<'a> {
    /// # Panics
    /// If the topic has no such partition.
    pub fn new(topic: &'a TopicImage, index: i32, rules: Rules) -> Self {
        let before = topic.partition(index).expect("the partition was looked up");
        Self {
            election: Election::Clean,
            isr: before.isr.to_vec(),
            replicas: before.replicas.to_vec(),
            adding: before.adding_replicas.to_vec(),
            removing: before.removing_replicas.to_vec(),
            recovering: before.leader_recovering,
            moved: None,
            eligible: before.eligible_leader_replicas.to_vec(),
            leaving: None,
            distrusted: None,
            topic,
            index,
            before,
            rules,
        }
    }

    pub fn electing(mut self, election: Election) -> Self {
        self.election = election;
        self
    }

    /// Takes `broker` out of the ISR and out of the lead. It may still become an eligible leader.
    pub fn without(mut self, broker: NodeId) -> Self {
        self.isr.retain(|&member| member != broker);
        self.leaving = Some(broker);
        self
    }

    /// The same, for a broker that may have lost records.
    pub fn distrusting(mut self, broker: NodeId) -> Self {
        self.distrusted = Some(broker);
        self.without(broker)
    }

    /// Writes the record if anything changes, and says whether it did.
    pub fn write(mut self, draft: &mut Draft) -> bool {
        let tracks_eligible = draft.image.features().has_eligible_leaders();
        self.complete_reassignment();
        if tracks_eligible {
            self.track_eligible();
        }
        let elected = self.elect(&draft.image, tracks_eligible);
        let leader = elected.map(|(leader, _)| leader);
        match elected.filter(|_| leader != self.before.leader) {
            Some((leader, Source::Eligible)) => {
                self.isr = vec![leader];
                self.eligible.retain(|&replica| replica != leader);
                draft.elections.count_eligible();
            }
            Some((leader, Source::Outside)) => {
                (self.isr, self.eligible, self.recovering) = (vec![leader], Vec::new(), true);
                draft.elections.count_unclean(self.topic, self.index, leader);
            }
            _ => {}
        }
        if !tracks_eligible {
            self.eligible.clear();
            // The last member stays in the ISR: it alone is known to hold every committed record.
            if self.isr.is_empty() {
                self.isr = self.before.isr.to_vec();
            }
        }

        let record = self.record(leader, &draft.image, tracks_eligible);
        let changes = record != PartitionChangeRecord::default();
        if changes {
            draft.write(PartitionChangeRecord {
                topic_id: self.topic.id.0,
                partition_id: self.index,
                ..record
            });
        }
        changes
    }

    /// A reassignment ends once the new replicas are in sync. One that lowers the replication
    /// factor also waits for all that stay, so that it cannot shrink the ISR below that factor.
    fn complete_reassignment(&mut self) {
        if self.adding.is_empty() && self.removing.is_empty() {
            return;
        }
        let (isr, replicas) = (except(&self.isr, &self.removing), except(&self.replicas, &self.removing));
        let awaited = if self.adding.len() < self.removing.len() { &replicas } else { &self.adding };
        if !isr.is_empty() && awaited.iter().all(|replica| isr.contains(replica)) {
            (self.isr, self.replicas, self.adding, self.removing) = (isr, replicas, Vec::new(), Vec::new());
        }
    }

    /// Whoever leaves an ISR that ends up below its minimum holds all that will be committed meanwhile.
    fn track_eligible(&mut self) {
        let was_complete = |id| self.before.isr.contains(id) || self.eligible.contains(id);
        let is_short = self.isr.len() < self.rules.min_isr;
        // Only a replica: a broker that is reassigned away deletes its log, and may come back without it.
        let mut eligible: Vec<NodeId> = (self.replicas.iter())
            .filter(|&id| {
                is_short && was_complete(id) && !self.isr.contains(id) && Some(*id) != self.distrusted
            })
            .copied()
            .collect();
        eligible.sort();
        self.eligible = eligible;
    }

    fn elect(&self, image: &Image, tracks_eligible: bool) -> Option<(NodeId, Source)> {
        let can_lead = |id: &NodeId| {
            let broker = image.broker(*id).filter(|broker| broker.is_active() && Some(*id) != self.leaving);
            let directory = self.before.directory_of(*id).filter(|_| self.replicas.contains(id));
            broker.zip(directory).is_some_and(|(broker, directory)| broker.is_online(directory))
        };
        let (complete, source) =
            if self.isr.is_empty() { (&self.eligible, Source::Eligible) } else { (&self.isr, Source::Isr) };
        let preferred = self.replicas.first().filter(|_| self.election == Election::Preferred);
        let mut in_order = preferred.into_iter().chain(&self.before.leader).chain(&self.replicas).copied();
        if let Some(leader) = in_order.find(|id| complete.contains(id) && can_lead(id)) {
            return Some((leader, source));
        }

        let last_leader = match *self.before.last_known_elr {
            [last_leader] if tracks_eligible && complete.is_empty() => Some(last_leader),
            _ => None,
        };
        let anyone = self.replicas.iter().copied().filter(|_| self.election == Election::Unclean);
        last_leader.into_iter().chain(anyone).find(can_lead).map(|leader| (leader, Source::Outside))
    }

    /// The fields that differ.
    fn record(&self, leader: Option<NodeId>, image: &Image, tracks_eligible: bool) -> PartitionChangeRecord {
        let before = self.before;
        let if_changed = |old: &[NodeId], new: &[NodeId]| (old != new).then(|| numbers(new));
        let mut record = PartitionChangeRecord {
            isr: if_changed(&before.isr, &self.isr),
            replicas: if_changed(&before.replicas, &self.replicas),
            adding_replicas: if_changed(&before.adding_replicas, &self.adding),
            removing_replicas: if_changed(&before.removing_replicas, &self.removing),
            ..Default::default()
        };
        // Kafka lists them in no fixed order.
        let was_eligible = &before.eligible_leader_replicas;
        if was_eligible.len() != self.eligible.len() || !except(&self.eligible, was_eligible).is_empty() {
            record.eligible_leader_replicas = Some(numbers(&self.eligible));
        }
        if self.recovering != before.leader_recovering {
            record.leader_recovery_state = self.recovering.into();
        }

        // Naming the same leader raises its epoch, which fences the replicas that are removed.
        if leader != before.leader || !except(&before.replicas, &self.replicas).is_empty() {
            record.leader = leader.unwrap_or(NodeId::NONE).0;
            // The field that is named for the last known eligible leaders holds the last leader.
            record.last_known_elr = match (before.leader, leader, before.last_known_elr.is_empty()) {
                (Some(last), None, true) if tracks_eligible => Some(vec![last.0]),
                (_, Some(_), false) if tracks_eligible => Some(Vec::new()),
                _ => None,
            };
        }

        let directory = |&id: &NodeId| match self.moved {
            Some((moved, directory)) if moved == id => directory,
            _ => before.directory_of(id).unwrap_or_else(|| first_directory(image, id)),
        };
        let directories: Vec<DirectoryId> = self.replicas.iter().map(directory).collect();
        if *directories != *before.directories {
            record.directories = Some(directories.iter().map(|directory| directory.0).collect());
        }
        record
    }
}

/// Those of `all` that are not in `left_out`, in their order.
pub(super) fn except(all: &[NodeId], left_out: &[NodeId]) -> Vec<NodeId> {
    all.iter().copied().filter(|id| !left_out.contains(id)).collect()
}
