//! kafka-protocol's messages for the metadata quorum.

super::adopt! {
    VoteRequest (flexible 0..) {
        str null(0..), i32 in(1..),
        [{ str, [{ i32, i32, i32, uuid in(1..), uuid in(1..), i32, i64, bool in(2..) }] }]
    }
    VoteResponse (flexible 0..) {
        i16,
        [{ str, [{ i32, i16, i32, i32, bool }] }],
        [{ i32 in(1..), str in(1..), u16 in(1..) }] in(1..) tag(0)
    }
    BeginQuorumEpochRequest (flexible 1..) {
        str null(0..), i32 in(1..),
        [{ str, [{ i32, uuid in(1..), i32, i32 }] }],
        [{ str in(1..), str in(1..), u16 in(1..) }] in(1..)
    }
    BeginQuorumEpochResponse (flexible 1..) {
        i16,
        [{ str, [{ i32, i16, i32, i32 }] }],
        [{ i32 in(1..), str in(1..), u16 in(1..) }] in(1..) tag(0)
    }
    EndQuorumEpochRequest (flexible 1..) {
        str null(0..),
        [{ str, [{ i32, i32, i32, [i32] in(0..=0), [{ i32 in(1..), uuid in(1..) }] in(1..) }] }],
        [{ str in(1..), str in(1..), u16 in(1..) }] in(1..)
    }
    EndQuorumEpochResponse (flexible 1..) {
        i16,
        [{ str, [{ i32, i16, i32, i32 }] }],
        [{ i32 in(1..), str in(1..), u16 in(1..) }] in(1..) tag(0)
    }
    FetchSnapshotRequest (flexible 0..) {
        str null(0..) tag(0), i32, i32,
        [{ str, [{ i32, i32, { i64, i32 }, i64, uuid in(1..) tag(0) }] }]
    }
    FetchSnapshotResponse (flexible 0..) {
        i32, i16,
        [{ str, [{ i32, i16, { i64, i32 }, { i32, i32 } tag(0), i64, i64, bytes }] }],
        [{ i32 in(1..), str in(1..), u16 in(1..) }] in(1..) tag(0)
    }
    RemoveRaftVoterRequest (flexible 0..) { str null(0..), i32, uuid }
    RemoveRaftVoterResponse (flexible 0..) { i32, i16, str null(0..) }
    UpdateRaftVoterRequest (flexible 0..) {
        str null(0..), i32, i32, uuid,
        [{ str, str, u16 }],
        { i16, i16 }
    }
    UpdateRaftVoterResponse (flexible 0..) { i32, i16, { i32, i32, str, i32 } tag(0) }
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
