//! What hidden namespaces deny before any authorizer is asked, and whether or not there is one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use klamm_machines::image::{Image, TopicImage};
use klamm_protocol::messages::*;
use klamm_protocol::wire::Request;
use klamm_protocol::{KafkaError, TopicId};
use klamm_security::Reach;
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::Call;

/// The calls that need `Alter` on the cluster, and touch only the topics or ACLs that they name.
const NARROW_CHANGES: [i16; 6] = [
    CreateAclsRequest::KEY,
    DeleteAclsRequest::KEY,
    ElectLeadersRequest::KEY,
    AlterPartitionReassignmentsRequest::KEY,
    AlterReplicaLogDirsRequest::KEY,
    WriteTxnMarkersRequest::KEY,
];

impl Call {
    /// Another tenant's id is an unknown one.
    pub(super) fn topic_by_id<'a>(
        &self,
        image: &'a Image,
        id: TopicId,
    ) -> Result<&'a Arc<TopicImage>, KafkaError> {
        image
            .topic_by_id(id)
            .filter(|topic| self.standing.reach.has(&topic.name))
            .ok_or(KafkaError::UnknownTopicId)
    }

    /// Whether the sender is kept from this, whatever it is allowed.
    pub(super) fn is_kept_from(&self, operation: Operation, resource: Resource) -> bool {
        let (reach, oversteps) = (&self.standing.reach, self.oversteps.load(Relaxed));
        match (reach, resource.kind) {
            (Reach::All, _) => false,
            (Reach::Nothing, _) => true,
            (_, ResourceType::Cluster) => oversteps || !self.is_harmless_on_cluster(operation),
            // Its subscription, or its topic for dead letters, is another tenant's.
            (_, ResourceType::Group)
                if oversteps && (self.is::<JoinGroupRequest>() || operation == Operation::AlterConfigs) =>
            {
                true
            }
            (_, kind) => !kind.has_owner() || !reach.allows(operation, resource),
        }
    }

    /// Anything else could show other tenants or their users, pass for a node, or change who is in which tenant.
    fn is_harmless_on_cluster(&self, operation: Operation) -> bool {
        match operation {
            Operation::Create | Operation::IdempotentWrite => true,
            Operation::Describe => !self.is::<DescribeUserScramCredentialsRequest>(),
            Operation::DescribeConfigs => !self.is::<DescribeClientQuotasRequest>(),
            Operation::Alter => NARROW_CHANGES.contains(&self.key),
            _ => false,
        }
    }
}
