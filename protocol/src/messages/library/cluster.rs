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
    DescribeQuorumRequest (flexible 0..) { [{ str, [{ i32 }] }] }
    DescribeQuorumResponse (flexible 0..) {
        i16, str in(2..) null(2..),
        [{
            str,
            [{
                i32, i16, str in(2..) null(2..), i32, i32, i64,
                [{ i32, uuid in(2..), i64, i64 in(1..), i64 in(1..) }],
                [{ i32, uuid in(2..), i64, i64 in(1..), i64 in(1..) }]
            }]
        }],
        [{ i32 in(2..), [{ str in(2..), str in(2..), u16 in(2..) }] in(2..) }] in(2..)
    }
}
