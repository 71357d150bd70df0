//! Logging in with OAuth tokens.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Whether tokens without a signature are taken, so that anyone can be anyone.
        KLAMM_SASL_OAUTHBEARER_ALLOW_UNSIGNED: bool = false, unlisted();
        /// The part of a credential's life after which it is renewed.
        SASL_LOGIN_REFRESH_WINDOW_FACTOR: f64 = 0.8, live_per_broker();
        /// The random part of that wait.
        SASL_LOGIN_REFRESH_WINDOW_JITTER: f64 = 0.05, live_per_broker();
        /// The least time between two renewals.
        SASL_LOGIN_REFRESH_MIN_PERIOD_SECONDS: i16 = 60, live_per_broker();
        /// How long before it expires a credential is renewed at the latest.
        SASL_LOGIN_REFRESH_BUFFER_SECONDS: i16 = 300, live_per_broker();
        /// How long connecting to the identity provider may take.
        SASL_LOGIN_CONNECT_TIMEOUT_MS: Option<i32> = None;
        /// How long the identity provider's answer may take.
        SASL_LOGIN_READ_TIMEOUT_MS: Option<i32> = None;
        /// The first pause after a failed call to the identity provider.
        SASL_LOGIN_RETRY_BACKOFF_MS: i64 = 100;
        /// The longest such pause.
        SASL_LOGIN_RETRY_BACKOFF_MAX_MS: i64 = 10_000;
        /// How this node gets its token.
        SASL_OAUTHBEARER_JWT_RETRIEVER_CLASS: ClassName =
            "org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever";
        /// How a token is checked.
        SASL_OAUTHBEARER_JWT_VALIDATOR_CLASS: ClassName =
            "org.apache.kafka.common.security.oauthbearer.DefaultJwtValidator";
        /// The scope that this node asks for.
        SASL_OAUTHBEARER_SCOPE: Option<String> = None;
        /// This node's id at the identity provider.
        SASL_OAUTHBEARER_CLIENT_CREDENTIALS_CLIENT_ID: Option<String> = None;
        /// This node's secret at the identity provider.
        SASL_OAUTHBEARER_CLIENT_CREDENTIALS_CLIENT_SECRET: Option<Secret> = None;
        /// How this node signs an assertion.
        SASL_OAUTHBEARER_ASSERTION_ALGORITHM: String = "RS256", one_of_any_case(&["ES256", "RS256"]);
        /// The audience of an assertion.
        SASL_OAUTHBEARER_ASSERTION_CLAIM_AUD: Option<String> = None;
        /// How long an assertion lasts.
        SASL_OAUTHBEARER_ASSERTION_CLAIM_EXP_SECONDS: i32 = 300, between(0, 86_400);
        /// The issuer of an assertion.
        SASL_OAUTHBEARER_ASSERTION_CLAIM_ISS: Option<String> = None;
        /// Whether an assertion has a unique id.
        SASL_OAUTHBEARER_ASSERTION_CLAIM_JTI_INCLUDE: bool = false;
        /// How far an assertion is dated back.
        SASL_OAUTHBEARER_ASSERTION_CLAIM_NBF_SECONDS: i32 = 60, between(0, 3600);
        /// The subject of an assertion.
        SASL_OAUTHBEARER_ASSERTION_CLAIM_SUB: Option<String> = None;
        /// A file with an assertion that is already signed.
        SASL_OAUTHBEARER_ASSERTION_FILE: Option<String> = None;
        /// The key that signs assertions.
        SASL_OAUTHBEARER_ASSERTION_PRIVATE_KEY_FILE: Option<String> = None;
        /// Opens that key.
        SASL_OAUTHBEARER_ASSERTION_PRIVATE_KEY_PASSPHRASE: Option<Secret> = None;
        /// A file with more headers and claims for assertions.
        SASL_OAUTHBEARER_ASSERTION_TEMPLATE_FILE: Option<String> = None;
        /// The claim that holds a token's principal.
        SASL_OAUTHBEARER_SUB_CLAIM_NAME: String = "sub";
        /// Where this node gets its token.
        SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL: Option<String> = None;
        /// Where the keys that sign tokens are published.
        SASL_OAUTHBEARER_JWKS_ENDPOINT_URL: Option<String> = None;
        /// How often those keys are fetched.
        SASL_OAUTHBEARER_JWKS_ENDPOINT_REFRESH_MS: i64 = HOUR_MS;
        /// The first pause after fetching them fails.
        SASL_OAUTHBEARER_JWKS_ENDPOINT_RETRY_BACKOFF_MS: i64 = 100;
        /// The longest such pause.
        SASL_OAUTHBEARER_JWKS_ENDPOINT_RETRY_BACKOFF_MAX_MS: i64 = 10_000;
        /// How far the issuer's clock may be off.
        SASL_OAUTHBEARER_CLOCK_SKEW_SECONDS: i32 = 30;
        /// The audiences of which a token must name one.
        SASL_OAUTHBEARER_EXPECTED_AUDIENCE: Vec<String> = "";
        /// Whether tokens are taken while no audience is expected.
        SASL_OAUTHBEARER_ALLOW_UNVERIFIED_AUDIENCE: bool = false;
        /// The issuer that a token must name.
        SASL_OAUTHBEARER_EXPECTED_ISSUER: Option<String> = None;
        /// Whether tokens are taken while no issuer is expected.
        SASL_OAUTHBEARER_ALLOW_UNVERIFIED_ISSUER: bool = false;
    }

    NoEffect("a token's scope decides nothing, as with Kafka's own authorizer") => {
        /// The claim that holds a token's scope.
        SASL_OAUTHBEARER_SCOPE_CLAIM_NAME: String = "scope";
    }
}
