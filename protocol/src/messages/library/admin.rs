//! kafka-protocol's messages for describing and changing topics, settings and ACLs.

super::adopt! {
    MetadataRequest (flexible 9..) {
        [{ uuid in(10..), str null(10..) }] null(1..),
        bool in(4..), bool in(8..=10), bool in(8..)
    }
    MetadataResponse (flexible 9..) {
        i32 in(3..),
        [{ i32, str, i32, str in(1..) null(1..) }],
        str in(2..) null(2..), i32 in(1..),
        [{
            i16, str null(12..), uuid in(10..), bool in(1..),
            [{ i16, i32, i32, i32 in(7..), [i32], [i32], [i32] in(5..) }],
            i32 in(8..)
        }],
        i32 in(8..=10), i16 in(13..)
    }
    DescribeClusterRequest (flexible 0..) { bool, i8 in(1..), bool in(2..) }
    DescribeClusterResponse (flexible 0..) {
        i32, i16, str null(0..), i8 in(1..), str, i32,
        [{ i32, str, i32, str null(0..), bool in(2..) }],
        i32
    }
    DescribeTopicPartitionsRequest (flexible 0..) { [{ str }], i32, { str, i32 } null(0..) }
    DescribeTopicPartitionsResponse (flexible 0..) {
        i32,
        [{
            i16, str null(0..), uuid, bool,
            [{ i16, i32, i32, i32, [i32], [i32], [i32] null(0..), [i32] null(0..), [i32] }],
            i32
        }],
        { str, i32 } null(0..)
    }
    CreateTopicsRequest (flexible 5..) {
        [{ str, i32, i16, [{ i32, [i32] }], [{ str, str null(0..) }] }],
        i32, bool
    }
    CreateTopicsResponse (flexible 5..) {
        i32,
        [{
            str, uuid in(7..), i16, str null(0..), i16 in(5..) tag(0), i32 in(5..), i16 in(5..),
            [{ str in(5..), str in(5..) null(5..), bool in(5..), i8 in(5..), bool in(5..) }] in(5..) null(5..)
        }]
    }
    CreatePartitionsRequest (flexible 2..) { [{ str, i32, [{ [i32] }] null(0..) }], i32, bool }
    CreatePartitionsResponse (flexible 2..) { i32, [{ str, i16, str null(0..) }] }
    DeleteTopicsRequest (flexible 4..) {
        [{ str in(6..) null(6..), uuid in(6..) }] in(6..),
        [str] in(0..=5), i32
    }
    DeleteTopicsResponse (flexible 4..) {
        i32,
        [{ str null(6..), uuid in(6..), i16, str in(5..) null(5..) }]
    }
    DescribeConfigsRequest (flexible 4..) { [{ i8, str, [str] null(0..) }], bool, bool in(3..) }
    DescribeConfigsResponse (flexible 4..) {
        i32,
        [{
            i16, str null(0..), i8, str,
            [{
                str, str null(0..), bool, i8, bool,
                [{ str, str null(0..), i8 }],
                i8 in(3..), str in(3..) null(0..)
            }]
        }]
    }
    AlterConfigsRequest (flexible 2..) { [{ i8, str, [{ str, str null(0..) }] }], bool }
    AlterConfigsResponse (flexible 2..) { i32, [{ i16, str null(0..), i8, str }] }
    IncrementalAlterConfigsRequest (flexible 1..) { [{ i8, str, [{ str, i8, str null(0..) }] }], bool }
    IncrementalAlterConfigsResponse (flexible 1..) { i32, [{ i16, str null(0..), i8, str }] }
    ListConfigResourcesRequest (flexible 0..) { [i8] in(1..) }
    ListConfigResourcesResponse (flexible 0..) { i32, i16, [{ str, i8 in(1..) }] }
    DescribeAclsRequest (flexible 2..) {
        i8, str null(0..), i8, str null(0..), str null(0..), i8, i8
    }
    DescribeAclsResponse (flexible 2..) {
        i32, i16, str null(0..),
        [{ i8, str, i8, [{ str, str, i8, i8 }] }]
    }
    CreateAclsRequest (flexible 2..) { [{ i8, str, i8, str, str, i8, i8 }] }
    CreateAclsResponse (flexible 2..) { i32, [{ i16, str null(0..) }] }
    DeleteAclsRequest (flexible 2..) {
        [{ i8, str null(0..), i8, str null(0..), str null(0..), i8, i8 }]
    }
    DeleteAclsResponse (flexible 2..) {
        i32,
        [{ i16, str null(0..), [{ i16, str null(0..), i8, str, i8, str, str, i8, i8 }] }]
    }
    ElectLeadersRequest (flexible 2..) { i8 in(1..), [{ str, [i32] }] null(0..), i32 }
    ElectLeadersResponse (flexible 2..) { i32, i16 in(1..), [{ str, [{ i32, i16, str null(0..) }] }] }
    AlterPartitionReassignmentsRequest (flexible 0..) {
        i32, bool in(1..),
        [{ str, [{ i32, [i32] null(0..) }] }]
    }
    AlterPartitionReassignmentsResponse (flexible 0..) {
        i32, bool in(1..), i16, str null(0..),
        [{ str, [{ i32, i16, str null(0..) }] }]
    }
    ListPartitionReassignmentsRequest (flexible 0..) { i32, [{ str, [i32] }] null(0..) }
    ListPartitionReassignmentsResponse (flexible 0..) {
        i32, i16, str null(0..),
        [{ str, [{ i32, [i32], [i32], [i32] }] }]
    }
    UpdateFeaturesRequest (flexible 0..) { i32, [{ str, i16, bool in(0..=0), i8 in(1..) }], bool in(1..) }
    UpdateFeaturesResponse (flexible 0..) {
        i32, i16, str null(0..),
        [{ str, i16, str null(0..) }] in(0..=1)
    }
    UnregisterBrokerRequest (flexible 0..) { i32 }
    UnregisterBrokerResponse (flexible 0..) { i32, i16, str null(0..) }
    AlterReplicaLogDirsRequest (flexible 2..) { [{ str, [{ str, [i32] }] }] }
    AlterReplicaLogDirsResponse (flexible 2..) { i32, [{ str, [{ i32, i16 }] }] }

    GetTelemetrySubscriptionsRequest (flexible 0..) { uuid }
    GetTelemetrySubscriptionsResponse (flexible 0..) { i32, i16, uuid, i32, [i8], i32, i32, bool, [str] }
    PushTelemetryRequest (flexible 0..) { uuid, i32, bool, i8, bytes }
    PushTelemetryResponse (flexible 0..) { i32, i16 }
}
