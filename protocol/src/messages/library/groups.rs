//! kafka-protocol's messages for classic groups.

super::adopt! {
    FindCoordinatorRequest (flexible 3..) { str in(0..=3), i8 in(1..), [str] in(4..) }
    FindCoordinatorResponse (flexible 3..) {
        i32 in(1..), i16 in(0..=3), str in(1..=3) null(1..=3), i32 in(0..=3), str in(0..=3),
        i32 in(0..=3),
        [{
            str in(4..), i32 in(4..), str in(4..), i32 in(4..), i16 in(4..), str in(4..) null(4..)
        }] in(4..)
    }
    JoinGroupRequest (flexible 6..) {
        str, i32, i32 in(1..), str, str in(5..) null(5..), str,
        [{ str, bytes }],
        str in(8..) null(8..)
    }
    JoinGroupResponse (flexible 6..) {
        i32 in(2..), i16, i32, str in(7..) null(7..), str null(7..), str, bool in(9..), str,
        [{ str, str in(5..) null(5..), bytes }]
    }
    SyncGroupRequest (flexible 4..) {
        str, i32, str, str in(3..) null(3..), str in(5..) null(5..), str in(5..) null(5..),
        [{ str, bytes }]
    }
    SyncGroupResponse (flexible 4..) {
        i32 in(1..), i16, str in(5..) null(5..), str in(5..) null(5..), bytes
    }
    HeartbeatRequest (flexible 4..) { str, i32, str, str in(3..) null(3..) }
    HeartbeatResponse (flexible 4..) { i32 in(1..), i16 }
    LeaveGroupRequest (flexible 4..) {
        str, str in(0..=2),
        [{ str in(3..), str in(3..) null(3..), str in(5..) null(5..) }] in(3..)
    }
    LeaveGroupResponse (flexible 4..) {
        i32 in(1..), i16,
        [{ str in(3..), str in(3..) null(3..), i16 in(3..) }] in(3..)
    }
    DescribeGroupsRequest (flexible 5..) { [str], bool in(3..) }
    DescribeGroupsResponse (flexible 5..) {
        i32 in(1..),
        [{
            i16, str in(6..) null(6..), str, str, str, str,
            [{ str, str in(4..) null(4..), str, str, bytes, bytes }],
            i32 in(3..)
        }]
    }
    ListGroupsRequest (flexible 3..) { [str] in(4..), [str] in(5..) }
    ListGroupsResponse (flexible 3..) {
        i32 in(1..), i16,
        [{ str, str, str in(4..), str in(5..) }]
    }
    OffsetCommitResponse (flexible 8..) {
        i32 in(3..),
        [{ str in(0..=9), uuid in(10..), [{ i32, i16 }] }]
    }
    OffsetFetchResponse (flexible 6..) {
        i32 in(3..),
        [{
            str in(0..=7),
            [{
                i32 in(0..=7), i64 in(0..=7), i32 in(5..=7), str in(0..=7) null(0..=7), i16 in(0..=7)
            }] in(0..=7)
        }] in(0..=7),
        i16 in(2..=7),
        [{
            str in(8..),
            [{
                str in(8..=9), uuid in(10..),
                [{ i32 in(8..), i64 in(8..), i32 in(8..), str in(8..) null(8..), i16 in(8..) }] in(8..)
            }] in(8..),
            i16 in(8..)
        }] in(8..)
    }
    OffsetDeleteRequest { str, [{ str, [{ i32 }] }] }
    OffsetDeleteResponse { i16, i32, [{ str, [{ i32, i16 }] }] }
}
