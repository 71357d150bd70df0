//! kafka-protocol's messages for headers, and for producing and fetching.

super::adopt! {
    RequestHeader (flexible 2..) { i16, i16, i32, classic_str null(0..) }
    ResponseHeader (flexible 1..) { i32 }
    ProduceRequest (flexible 9..) {
        str null(0..), i16, i32,
        [{ str in(0..=12), uuid in(13..), [{ i32, bytes null(0..) }] }]
    }
    ProduceResponse (flexible 9..) {
        [{
            str in(0..=12), uuid in(13..),
            [{
                i32, i16, i64, i64, i64 in(5..),
                [{ i32 in(8..), str in(8..) null(8..) }] in(8..),
                str in(8..) null(8..),
                { i32 in(10..), i32 in(10..) } in(10..) tag(0)
            }]
        }],
        i32,
        [{ i32 in(10..), str in(10..), i32 in(10..), str in(10..) null(10..) }] in(10..) tag(0)
    }
    FetchRequest (flexible 12..) {
        str in(12..) null(12..) tag(0), i32 in(0..=14),
        { i32 in(15..), i64 in(15..) } in(15..) tag(1),
        i32, i32, i32, i8, i32 in(7..), i32 in(7..),
        [{
            str in(0..=12), uuid in(13..),
            [{
                i32, i32 in(9..), i64, i32 in(12..), i64 in(5..), i32, uuid in(17..) tag(0),
                i64 in(18..) tag(1)
            }]
        }],
        [{ str in(7..=12), uuid in(13..), [i32] in(7..) }] in(7..),
        str in(11..)
    }
    FetchResponse (flexible 12..) {
        i32, i16 in(7..), i32 in(7..),
        [{
            str in(0..=12), uuid in(13..),
            [{
                i32, i16, i64, i64, i64 in(5..),
                { i32 in(12..), i64 in(12..) } in(12..) tag(0),
                { i32 in(12..), i32 in(12..) } in(12..) tag(1),
                { i64, i32 } in(12..) tag(2),
                [{ i64, i64 }] null(0..),
                i32 in(11..), bytes null(0..)
            }]
        }],
        [{ i32 in(16..), str in(16..), i32 in(16..), str in(16..) null(16..) }] in(16..) tag(0)
    }
    OffsetForLeaderEpochRequest (flexible 4..) { i32 in(3..), [{ str, [{ i32, i32, i32 }] }] }
    OffsetForLeaderEpochResponse (flexible 4..) { i32, [{ str, [{ i16, i32, i32, i64 }] }] }
    DeleteRecordsRequest (flexible 2..) { [{ str, [{ i32, i64 }] }], i32 }
    DeleteRecordsResponse (flexible 2..) { i32, [{ str, [{ i32, i64, i16 }] }] }
    InitProducerIdRequest (flexible 2..) {
        str null(0..), i32, i64 in(3..), i16 in(3..), bool in(6..), bool in(6..)
    }
    InitProducerIdResponse (flexible 2..) { i32, i16, i64, i16, i64 in(6..), i16 in(6..) }
    DescribeProducersRequest (flexible 0..) { [{ str, [i32] }] }
    DescribeProducersResponse (flexible 0..) {
        i32,
        [{ str, [{ i32, i16, str null(0..), [{ i64, i32, i32, i64, i32, i64 }] }] }]
    }
}
