//! kafka-protocol's messages for what nodes say to each other.

super::adopt! {
    BrokerRegistrationRequest (flexible 0..) {
        i32, str, uuid,
        [{ str, str, u16, i16 }],
        [{ str, i16, i16 }],
        str null(0..), bool in(1..), [uuid] in(2..), i64 in(3..)
    }
    BrokerRegistrationResponse (flexible 0..) { i32, i16, i64 }
    ControllerRegistrationRequest (flexible 0..) {
        i32, uuid, bool,
        [{ str, str, u16, i16 }],
        [{ str, i16, i16 }]
    }
    ControllerRegistrationResponse (flexible 0..) { i32, i16, str null(0..) }
    AllocateProducerIdsRequest (flexible 0..) { i32, i64 }
    AllocateProducerIdsResponse (flexible 0..) { i32, i16, i64, i32 }
    EnvelopeRequest (flexible 0..) { bytes, bytes null(0..), bytes }
    EnvelopeResponse (flexible 0..) { bytes null(0..), i16 }
    DefaultPrincipalData (flexible 0..) { str, str, bool }
    AlterPartitionRequest (flexible 0..) {
        i32, i64,
        [{ uuid, [{ i32, i32, [i32] in(0..=2), [{ i32 in(3..), i64 in(3..) }] in(3..), i8, i32 }] }]
    }
    AlterPartitionResponse (flexible 0..) { i32, i16, [{ uuid, [{ i32, i16, i32, i32, [i32], i8, i32 }] }] }
    AssignReplicasToDirsRequest (flexible 0..) { i32, i64, [{ uuid, [{ uuid, [{ i32 }] }] }] }
    AssignReplicasToDirsResponse (flexible 0..) { i32, i16, [{ uuid, [{ uuid, [{ i32, i16 }] }] }] }
}
