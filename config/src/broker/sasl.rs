//! Logging in with SASL, and delegation tokens.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// The mechanisms that clients may use.
        SASL_ENABLED_MECHANISMS: Vec<String> = "GSSAPI", live_per_broker();
        /// The mechanism that brokers use with each other.
        SASL_MECHANISM_INTER_BROKER_PROTOCOL: String = "GSSAPI", live_per_broker();
        /// The mechanism that is used with controllers.
        SASL_MECHANISM_CONTROLLER_PROTOCOL: String = "GSSAPI";
        /// The credentials and options of a mechanism, as JAAS text.
        SASL_JAAS_CONFIG: Option<Secret> = None, live_per_broker();
        /// The largest message before a login is complete.
        SASL_SERVER_MAX_RECEIVE_SIZE: i32 = 524_288;
        /// How a client's credentials are checked.
        SASL_SERVER_CALLBACK_HANDLER_CLASS: Option<ClassName> = None;
        /// How this node gets its own credentials.
        SASL_LOGIN_CALLBACK_HANDLER_CLASS: Option<ClassName> = None;
        /// The pause before a failed login is closed.
        CONNECTION_FAILED_AUTHENTICATION_DELAY_MS: i32 = 100, at_least(0);
        /// How long a login lasts; 0 is for ever.
        CONNECTIONS_MAX_REAUTH_MS: i64 = 0;
        /// Signs delegation tokens, and turns them on.
        DELEGATION_TOKEN_SECRET_KEY: Option<Secret> = None;
        /// How long a token can be kept alive.
        DELEGATION_TOKEN_MAX_LIFETIME_MS: i64 = 7 * DAY_MS, at_least(1);
        /// How long a token lasts without renewal.
        DELEGATION_TOKEN_EXPIRY_TIME_MS: i64 = DAY_MS, at_least(1);
        /// How often expired tokens are dropped.
        DELEGATION_TOKEN_EXPIRY_CHECK_INTERVAL_MS: i64 = HOUR_MS, at_least(1);
    }

    NoEffect(JAVA_CLASS) => {
        /// A plug-in for the client's side of a login.
        SASL_CLIENT_CALLBACK_HANDLER_CLASS: Option<ClassName> = None, guard();
        /// A plug-in that logs this node in.
        SASL_LOGIN_CLASS: Option<ClassName> = None, guard();
        /// A plug-in that turns a login into a principal.
        PRINCIPAL_BUILDER_CLASS: ClassName =
            "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder",
            live_per_broker(), guard();
    }
}
