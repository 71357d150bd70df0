//! A member of a group, in the classic protocol, which every Kafka and every consumer group takes.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::time::Instant;

use klamm_config::limits::tools::{HEARTBEAT_INTERVAL, REBALANCE_TIMEOUT_MS, SESSION_TIMEOUT_MS};
use klamm_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use klamm_protocol::messages::join_group_response::JoinGroupResponseMember;
use klamm_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use klamm_protocol::messages::{HeartbeatRequest, JoinGroupRequest, SyncGroupRequest};
use klamm_protocol::records::consumer::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, OwnedPartitions, PROTOCOL_TYPE,
    subscribed_topics,
};
use klamm_protocol::records::encode_versioned;
use klamm_protocol::{KafkaError, TopicPartition};

use crate::client::{Client, Key, assigned_partitions, text};
use crate::failure::{Failure, check};
use crate::position::Offsets;
use crate::terminal::Stop;

/// Every client has it among its defaults.
const ASSIGNOR: &str = "range";

pub(super) struct Member<'a> {
    group: &'a str,
    topics: &'a [String],
    id: String,
    generation: i32,
    pulse: Option<Pulse>,
}

/// Heartbeats on a thread of their own, since a slow reader of the output holds up the rest. They end when it is dropped.
struct Pulse {
    _running: Sender<()>,
    refusals: Receiver<Failure>,
}

impl<'a> Member<'a> {
    pub fn new(group: &'a str, topics: &'a [String]) -> Self {
        Self { group, topics, id: String::new(), generation: -1, pulse: None }
    }

    pub fn group(&self) -> &'a str {
        self.group
    }

    /// Its partitions, unless a stop comes first.
    pub fn join(&mut self, client: &mut Client, stop: &Stop) -> Result<Option<Vec<TopicPartition>>, Failure> {
        self.pulse = None;
        // A rebalance may wait for another member for longer than any call may take.
        let mut patience = 1 + REBALANCE_TIMEOUT_MS / client.timeout_ms();
        while !stop.is_asked() {
            let began = Instant::now();
            match self.try_to_join(client) {
                Err(failure) if self.must_rejoin(&failure) => {}
                Err(_) if patience > 0 && began.elapsed().as_millis() >= client.timeout_ms() as u128 => {
                    patience -= 1
                }
                outcome => return outcome.map(Some),
            }
        }
        Ok(None)
    }

    pub fn commit(&self, client: &mut Client, positions: &Offsets) -> Result<(), Failure> {
        let committed = client.commit(self.group, Some((&self.id, self.generation)), positions);
        committed.map_err(|failure| {
            failure.about("The last records are printed but not committed, so the group will read them again")
        })
    }

    pub fn must_join_again(&mut self) -> Result<bool, Failure> {
        match self.pulse.as_ref().and_then(|pulse| pulse.refusals.try_recv().ok()) {
            Some(failure) if !self.must_rejoin(&failure) => Err(failure),
            refusal => Ok(refusal.is_some()),
        }
    }

    /// If that fails, its session ends by itself.
    pub fn leave(&self, client: &mut Client) {
        if !self.id.is_empty() {
            let _ = client.leave_group(self.group, &self.id);
        }
    }

    fn try_to_join(&mut self, client: &mut Client) -> Result<Vec<TopicPartition>, Failure> {
        let subscription = ConsumerProtocolSubscription::default()
            .with_topics(self.topics.iter().map(|it| text(it)).collect());
        let protocol = JoinGroupRequestProtocol::default()
            .with_name(text(ASSIGNOR))
            .with_metadata(encode_versioned(&subscription, 0)?);
        let request = JoinGroupRequest::default()
            .with_group_id(text(self.group))
            .with_member_id(text(&self.id))
            .with_session_timeout_ms(SESSION_TIMEOUT_MS)
            .with_rebalance_timeout_ms(REBALANCE_TIMEOUT_MS)
            .with_protocol_type(text(PROTOCOL_TYPE))
            .with_protocols(vec![protocol]);
        let joined = client.ask_coordinator(Key::Group(self.group), &request, |response| {
            if !response.member_id.is_empty() {
                self.id = response.member_id.to_string();
            }
            check(response.error_code).map(|()| response)
        })?;
        self.generation = joined.generation_id;
        let request = SyncGroupRequest::default()
            .with_group_id(text(self.group))
            .with_member_id(text(&self.id))
            .with_generation_id(self.generation)
            .with_protocol_type(Some(text(PROTOCOL_TYPE)))
            .with_protocol_name(Some(text(ASSIGNOR)))
            .with_assignments(assign(client, joined.members)?);
        let assignment = client.ask_coordinator(Key::Group(self.group), &request, |it| {
            check(it.error_code).map(|()| it.assignment)
        })?;
        self.pulse = Some(self.start_pulse(client.fork()));
        assigned_partitions(assignment)
    }

    fn start_pulse(&self, mut client: Client) -> Pulse {
        let ((running, stopped), (refuse, refusals)) = (channel(), sync_channel(1));
        let request = HeartbeatRequest::default()
            .with_group_id(text(self.group))
            .with_member_id(text(&self.id))
            .with_generation_id(self.generation);
        std::thread::spawn(move || {
            while stopped.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(failure) =
                    client.ask_coordinator(Key::Group(&request.group_id), &request, |it| check(it.error_code))
                {
                    let _told_already = refuse.try_send(failure);
                }
            }
        });
        Pulse { _running: running, refusals }
    }

    fn must_rejoin(&mut self, failure: &Failure) -> bool {
        use KafkaError::{IllegalGeneration, MemberIdRequired, RebalanceInProgress, UnknownMemberId};
        if failure.is(UnknownMemberId) {
            self.id.clear();
        }
        [MemberIdRequired, RebalanceInProgress, IllegalGeneration, UnknownMemberId]
            .into_iter()
            .any(|it| failure.is(it))
    }
}

/// Gives each subscriber of a topic a run of its partitions. Only the leader is told of any members.
fn assign(
    client: &mut Client,
    mut members: Vec<JoinGroupResponseMember>,
) -> Result<Vec<SyncGroupRequestAssignment>, Failure> {
    members.sort_by(|a, b| (&a.group_instance_id, &a.member_id).cmp(&(&b.group_instance_id, &b.member_id)));
    let (mut subscribers, mut shares) =
        (BTreeMap::<_, Vec<_>>::new(), vec![ConsumerProtocolAssignment::default(); members.len()]);
    for (nth, member) in members.iter().enumerate() {
        subscribed_topics(member.metadata.clone())?
            .into_iter()
            .for_each(|topic| subscribers.entry(topic).or_default().push(nth));
    }
    for (topic, subscribers) in subscribers {
        // Another member may want a topic that does not exist.
        let count = match client.partitions(&topic, &[]) {
            Err(failure) if failure.is(KafkaError::UnknownTopicOrPartition) => 0,
            partitions => partitions?.len(),
        };
        for (rank, &nth) in subscribers.iter().enumerate() {
            let start = |rank: usize| (rank * count).div_ceil(subscribers.len()) as i32;
            let partitions = (start(rank)..start(rank + 1)).collect();
            shares[nth].assigned_partitions.push(OwnedPartitions { topic: topic.clone(), partitions });
        }
    }
    let encoded = members.into_iter().zip(shares).map(|(member, share)| {
        Ok(SyncGroupRequestAssignment::default()
            .with_member_id(member.member_id)
            .with_assignment(encode_versioned(&share, 0)?))
    });
    encoded.collect()
}
