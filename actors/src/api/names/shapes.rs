//! Where the messages about records, topics and transactions have names, and which messages have none.

use klamm_protocol::messages::*;

use super::{Translator, names};

names! {
    ProduceRequest[transactional_id topic_data[name]]
    ProduceResponse[responses[name partition_responses[~error_message]]]
    FetchRequest[topics[topic] forgotten_topics_data[topic]]
    ListOffsetsRequest[topics[name]]
    ListOffsetsResponse[topics[name]]
    OffsetForLeaderEpochRequest[topics[topic]]
    OffsetForLeaderEpochResponse[topics[topic]]
    DeleteRecordsRequest[topics[name]]
    DeleteRecordsResponse[topics[name]]
    DescribeProducersRequest[topics[name]]
    DescribeProducersResponse[topics[name partitions[~error_message]]]

    MetadataRequest[topics[[name]]]
    MetadataResponse[topics[name]]
    DescribeTopicPartitionsRequest[topics[name] cursor[topic_name]]
    DescribeTopicPartitionsResponse[topics[name] next_cursor[topic_name]]
    CreateTopicsRequest[topics[name]]
    CreateTopicsResponse[topics[name ~error_message]]
    CreatePartitionsRequest[topics[name]]
    CreatePartitionsResponse[results[name ~error_message]]
    DeleteTopicsRequest[topic_names topics[name]]
    DeleteTopicsResponse[responses[name ~error_message]]
    DescribeLogDirsRequest[topics[[topic]]]
    DescribeLogDirsResponse[results[topics(name)[name]]]
    AlterReplicaLogDirsRequest[dirs[topics[name]]]
    AlterReplicaLogDirsResponse[results[topic_name]]
    ElectLeadersRequest[topic_partitions[[topic]] =elections]
    ElectLeadersResponse[replica_election_results[topic partition_result[~error_message]]]
    AlterPartitionReassignmentsRequest[topics[name]]
    AlterPartitionReassignmentsResponse[responses[name partitions[~error_message]]]
    ListPartitionReassignmentsRequest[topics[[name]]]
    ListPartitionReassignmentsResponse[topics(name)[name]]

    InitProducerIdRequest[transactional_id]
    InitProducerIdResponse[]
    AddPartitionsToTxnRequest[v3_and_below_transactional_id v3_and_below_topics[name]]
    AddPartitionsToTxnResponse[results_by_topic_v3_and_below[name]]
    AddOffsetsToTxnRequest[transactional_id group_id]
    AddOffsetsToTxnResponse[]
    TxnOffsetCommitRequest[transactional_id group_id topics[name]]
    TxnOffsetCommitResponse[topics[name]]
    EndTxnRequest[transactional_id]
    EndTxnResponse[]
    WriteTxnMarkersRequest[markers[topics[name]]]
    WriteTxnMarkersResponse[markers[topics[name]]]
    DescribeTransactionsRequest[transactional_ids]
    DescribeTransactionsResponse[transaction_states[transactional_id topics[topic]]]
    ListTransactionsRequest[]
    ListTransactionsResponse[transaction_states[transactional_id]]
}

names! {
    SaslHandshakeRequest[] SaslHandshakeResponse[]
    SaslAuthenticateRequest[] SaslAuthenticateResponse[]
    GetTelemetrySubscriptionsRequest[] GetTelemetrySubscriptionsResponse[]
    PushTelemetryRequest[] PushTelemetryResponse[]
    DescribeClusterRequest[] DescribeClusterResponse[]
    UpdateFeaturesRequest[] UpdateFeaturesResponse[]
    UnregisterBrokerRequest[] UnregisterBrokerResponse[]
    UnregisterControllerRequest[] UnregisterControllerResponse[]
    DescribeQuorumRequest[] DescribeQuorumResponse[]
    AddRaftVoterRequest[] AddRaftVoterResponse[]
    RemoveRaftVoterRequest[] RemoveRaftVoterResponse[]
    DescribeClientQuotasRequest[] DescribeClientQuotasResponse[]
    AlterClientQuotasRequest[] AlterClientQuotasResponse[]
    DescribeUserScramCredentialsRequest[] DescribeUserScramCredentialsResponse[]
    AlterUserScramCredentialsRequest[] AlterUserScramCredentialsResponse[]
    CreateDelegationTokenRequest[] CreateDelegationTokenResponse[]
    RenewDelegationTokenRequest[] RenewDelegationTokenResponse[]
    ExpireDelegationTokenRequest[] ExpireDelegationTokenResponse[]
    DescribeDelegationTokenRequest[] DescribeDelegationTokenResponse[]
}

// Only nodes may send these, and they speak full names.
names! {
    FetchResponse[]
    VoteRequest[] VoteResponse[]
    BeginQuorumEpochRequest[] BeginQuorumEpochResponse[]
    EndQuorumEpochRequest[] EndQuorumEpochResponse[]
    FetchSnapshotRequest[] FetchSnapshotResponse[]
    UpdateRaftVoterRequest[] UpdateRaftVoterResponse[]
    BrokerRegistrationRequest[] BrokerRegistrationResponse[]
    BrokerHeartbeatRequest[] BrokerHeartbeatResponse[]
    ControllerRegistrationRequest[] ControllerRegistrationResponse[]
    AlterPartitionRequest[] AlterPartitionResponse[]
    AllocateProducerIdsRequest[] AllocateProducerIdsResponse[]
    AssignReplicasToDirsRequest[] AssignReplicasToDirsResponse[]
    EnvelopeRequest[] EnvelopeResponse[]
    InitializeShareGroupStateRequest[] InitializeShareGroupStateResponse[]
    ReadShareGroupStateRequest[] ReadShareGroupStateResponse[]
    WriteShareGroupStateRequest[] WriteShareGroupStateResponse[]
    DeleteShareGroupStateRequest[] DeleteShareGroupStateResponse[]
    ReadShareGroupStateSummaryRequest[] ReadShareGroupStateSummaryResponse[]
}

/// Null is every partition of the cluster.
fn elections(request: &mut ElectLeadersRequest, by: &mut Translator) {
    by.oversteps |= request.topic_partitions.is_none();
}
