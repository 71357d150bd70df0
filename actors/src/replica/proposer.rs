//! Asks the controller for the ISRs that this broker's leaders propose, many in one AlterPartition.
//!
//! Owns: the call that is outstanding.
//! Bounded by: one proposal for each replica, and one call at a time.
//! A restart loses: nothing. A proposal stays in its replica's cell until it is settled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_config::limits::replicas::{MAX_CONTROLLER_BACKOFF, MAX_PARTITIONS_PER_CONTROLLER_CALL};
use klamm_machines::replication::{Answer, Proposal};
use klamm_protocol::messages::alter_partition_request::{BrokerState, PartitionData, TopicData};
use klamm_protocol::messages::{AlterPartitionRequest, alter_partition_response};
use klamm_protocol::{BrokerEpoch, KafkaError, NodeId, PartitionEpoch, PartitionId, TopicId};

use super::{Message, ReplicaHandle, backoff};
use crate::Node;
use crate::peers::Purpose;
use crate::runtime::{Actor, Child, Context, Fault, Handle};

/// The first in which each member comes with its broker epoch.
const VERSION: i16 = 3;

type Proposed = (Arc<ReplicaHandle>, Proposal);

pub fn proposer_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("isr", &Handle::new(0), move || Proposer { node: node.clone() })
}

struct Proposer {
    node: Arc<Node>,
}

impl Actor for Proposer {
    type Message = ();
    const KIND: &'static str = "isr_proposer";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        let replicas = &self.node.replicas;
        let (mut open, mut attempts): (BTreeSet<_>, u32) =
            (replicas.all().iter().map(|it| it.id).collect(), 0);
        loop {
            let proposed: Vec<_> = open.iter().filter_map(|&id| self.proposal_of(id)).collect();
            for part in proposed.chunks(MAX_PARTITIONS_PER_CONTROLLER_CALL) {
                self.ask(part).await;
            }
            open.retain(|&id| self.proposal_of(id).is_some());
            attempts = if open.is_empty() { 0 } else { attempts.saturating_add(1) };
            let patience = (attempts > 0).then(|| backoff(attempts, MAX_CONTROLLER_BACKOFF));
            open.extend(replicas.proposing.take(patience).await);
        }
    }

    fn handle(&mut self, (): (), _: &mut Context<Self>) -> Result<(), Fault> {
        Ok(())
    }
}

impl Proposer {
    fn proposal_of(&self, id: PartitionId) -> Option<Proposed> {
        let replica = self.node.replicas.get(id)?;
        let proposal = replica.cell.leader().as_ref()?.proposal()?.clone();
        (replica.peek_terms().partition.partition_epoch <= proposal.partition_epoch)
            .then_some((replica, proposal))
    }

    async fn ask(&self, proposed: &[Proposed]) {
        let node = &self.node;
        let own_epoch = node.lifecycle.broker_epoch().unwrap_or(BrokerEpoch::NONE);
        let member = |&(id, epoch): &(NodeId, BrokerEpoch)| {
            let epoch = if id == node.id { own_epoch } else { epoch };
            BrokerState::default().with_broker_id(id.0.into()).with_broker_epoch(epoch.0)
        };
        // Nothing needs recovering after an unclean election, so every proposal calls the leader recovered.
        let partition = |(replica, proposal): &Proposed| {
            PartitionData::default()
                .with_partition_index(replica.id.index)
                .with_leader_epoch(proposal.leader_epoch.0)
                .with_partition_epoch(proposal.partition_epoch.0)
                .with_new_isr_with_epochs(proposal.isr.iter().map(member).collect())
        };
        let topics = proposed.chunk_by(|a, b| a.0.id.topic == b.0.id.topic).map(|same| {
            TopicData::default()
                .with_topic_id(same[0].0.id.topic.0)
                .with_partitions(same.iter().map(partition).collect())
        });
        let request = AlterPartitionRequest::default()
            .with_broker_id(node.id.0.into())
            .with_broker_epoch(own_epoch.0)
            .with_topics(topics.collect());
        let patience = node.request_timeout();
        let response = match node.peers.controller(Purpose::Isr).call(request, VERSION, patience).await {
            Ok(response) if response.error_code == 0 => response,
            Ok(response) => {
                return tracing::debug!(code = response.error_code, "the controller refused to change ISRs");
            }
            Err(error) => {
                return tracing::warn!(%error, "cannot ask the controller to change ISRs, and will try again");
            }
        };
        let by_id: BTreeMap<_, _> = proposed.iter().map(|proposed| (proposed.0.id, proposed)).collect();
        for topic in &response.topics {
            for answer in &topic.partitions {
                let id = PartitionId { topic: TopicId(topic.topic_id), index: answer.partition_index };
                by_id.get(&id).into_iter().for_each(|proposed| self.settle(proposed, answer));
            }
        }
    }

    fn settle(&self, (replica, proposal): &Proposed, answer: &alter_partition_response::PartitionData) {
        let isr: Vec<_> = answer.isr.iter().map(|id| NodeId(id.0)).collect();
        let is_as_asked = answer.leader_epoch == proposal.leader_epoch.0
            && isr.len() == proposal.isr.len()
            && proposal.isr.iter().all(|(id, _)| isr.contains(id));
        let answer = match KafkaError::try_from_code(answer.error_code) {
            None if is_as_asked => {
                Answer::Accepted { partition_epoch: PartitionEpoch(answer.partition_epoch), isr }
            }
            Some(KafkaError::IneligibleReplica | KafkaError::OperationNotAttempted) => Answer::Ineligible,
            error => {
                return tracing::debug!(log = %replica.name, ?error, "a proposed ISR waits for newer metadata");
            }
        };
        let replicas = &self.node.replicas;
        if let Some(leader) = &mut *replica.cell.leader() {
            let before = leader.isr().len();
            leader.answered(proposal, answer, replicas.now_ms());
            replicas.meters.note_isr_change(&replica.name, before, leader.isr());
        }
        replica.mailbox.insist(Message::IsrChanged);
    }
}
