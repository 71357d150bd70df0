//! kafka-protocol's messages for transactions.

super::adopt! {
    AddPartitionsToTxnRequest (flexible 3..) {
        [{ str in(4..), i64 in(4..), i16 in(4..), bool in(4..), [{ str, [i32] }] in(4..) }] in(4..),
        str in(0..=3), i64 in(0..=3), i16 in(0..=3), [{ str, [i32] }] in(0..=3)
    }
    AddPartitionsToTxnResponse (flexible 3..) {
        i32, i16 in(4..),
        [{ str in(4..), [{ str, [{ i32, i16 }] }] in(4..) }] in(4..),
        [{ str, [{ i32, i16 }] }] in(0..=3)
    }
    AddOffsetsToTxnRequest (flexible 3..) { str, i64, i16, str }
    AddOffsetsToTxnResponse (flexible 3..) { i32, i16 }
    EndTxnRequest (flexible 3..) { str, i64, i16, bool }
    EndTxnResponse (flexible 3..) { i32, i16, i64 in(5..), i16 in(5..) }
    DescribeTransactionsRequest (flexible 0..) { [str] }
    DescribeTransactionsResponse (flexible 0..) { i32, [{ i16, str, str, i32, i64, i64, i16, [{ str, [i32] }] }] }
    ListTransactionsRequest (flexible 0..) { [str], [i64], i64 in(1..), str in(2..) null(2..) }
    ListTransactionsResponse (flexible 0..) { i32, i16, [str], [{ str, i64, str }] }
}
