//! kafka-protocol's messages for logging in, credentials, quotas and delegation tokens.

super::adopt! {
    SaslHandshakeRequest { str }
    SaslHandshakeResponse { i16, [str] }
    SaslAuthenticateRequest (flexible 2..) { bytes }
    SaslAuthenticateResponse (flexible 2..) { i16, str null(0..), bytes, i64 in(1..) }
    DescribeUserScramCredentialsRequest (flexible 0..) { [{ str }] null(0..) }
    DescribeUserScramCredentialsResponse (flexible 0..) {
        i32, i16, str null(0..),
        [{ str, i16, str null(0..), [{ i8, i32 }] }]
    }
    AlterUserScramCredentialsRequest (flexible 0..) { [{ str, i8 }], [{ str, i8, i32, bytes, bytes }] }
    AlterUserScramCredentialsResponse (flexible 0..) { i32, [{ str, i16, str null(0..) }] }
    DescribeClientQuotasRequest (flexible 1..) { [{ str, i8, str null(0..) }], bool }
    DescribeClientQuotasResponse (flexible 1..) {
        i32, i16, str null(0..),
        [{ [{ str, str null(0..) }], [{ str, f64 }] }] null(0..)
    }
    AlterClientQuotasRequest (flexible 1..) { [{ [{ str, str null(0..) }], [{ str, f64, bool }] }], bool }
    AlterClientQuotasResponse (flexible 1..) { i32, [{ i16, str null(0..), [{ str, str null(0..) }] }] }
    CreateDelegationTokenRequest (flexible 2..) {
        str in(3..) null(3..), str in(3..) null(3..), [{ str, str }], i64
    }
    CreateDelegationTokenResponse (flexible 2..) {
        i16, str, str, str in(3..), str in(3..), i64, i64, i64, str, bytes, i32
    }
    RenewDelegationTokenRequest (flexible 2..) { bytes, i64 }
    RenewDelegationTokenResponse (flexible 2..) { i16, i64, i32 }
    ExpireDelegationTokenRequest (flexible 2..) { bytes, i64 }
    ExpireDelegationTokenResponse (flexible 2..) { i16, i64, i32 }
    DescribeDelegationTokenRequest (flexible 2..) { [{ str, str }] null(0..) }
    DescribeDelegationTokenResponse (flexible 2..) {
        i16,
        [{ str, str, str in(3..), str in(3..), i64, i64, i64, str, bytes, [{ str, str }] }],
        i32
    }
}
