//! Who may do what, and the record of it.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Kafka's `StandardAuthorizer` or the `OpaAuthorizer` of `opa-kafka-plugin`; empty allows everything.
        AUTHORIZER_CLASS_NAME: String = "";
        /// The principals that may do everything, separated by `;`.
        SUPER_USERS: String = "", unlisted();
        /// More principals that see the names of hidden namespaces, separated by `;`.
        KLAMM_OPERATORS: String = "", unlisted();
        /// Whether everyone may use a resource that has no ACL at all.
        ALLOW_EVERYONE_IF_NO_ACL_FOUND: bool = false, unlisted();
        /// Controller listeners that open, for super users, before the ACLs have loaded; unset is all of them.
        EARLY_START_LISTENERS: Option<Vec<String>> = None;
        /// The rule of Open Policy Agent that decides.
        OPA_AUTHORIZER_URL: Option<Secret> = None, unlisted();
        /// Whether everything is allowed while the agent cannot be asked.
        OPA_AUTHORIZER_ALLOW_ON_ERROR: bool = false, unlisted();
        /// The most decisions that are remembered.
        OPA_AUTHORIZER_CACHE_MAXIMUM_SIZE: i32 = 50_000, between(0, 10_000_000), unlisted();
        /// How long a decision is remembered.
        OPA_AUTHORIZER_CACHE_EXPIRE_AFTER_SECONDS: i32 = 3600, at_least(0), unlisted();
        /// The authorities that may vouch for the agent; unset is the system's.
        OPA_AUTHORIZER_TRUSTSTORE_PATH: Option<String> = None, unlisted();
        /// Opens that store; unset is `changeit`.
        OPA_AUTHORIZER_TRUSTSTORE_PASSWORD: Option<Secret> = None, unlisted();
        /// The format of that store.
        OPA_AUTHORIZER_TRUSTSTORE_TYPE: String = "PKCS12", unlisted();
        /// Where the audit trail is written; unset keeps none.
        KLAMM_AUDIT_FILE: Option<String> = None, unlisted();
        /// The size at which that file is set aside for a new one.
        KLAMM_AUDIT_MAX_FILE_BYTES: i64 = 100 << 20, at_least(1024), unlisted();
        /// How many of the files that were set aside are kept.
        KLAMM_AUDIT_MAX_OLD_FILES: i32 = 10, between(1, 1000), unlisted();
        /// Topics whose allowed reads and writes are recorded too; a `*` at the end stands for anything.
        KLAMM_AUDIT_TOPICS: Vec<String> = "", unlisted();
    }

    NoEffect("the cache grows as it is used") => {
        /// The decisions for which there is room at first.
        OPA_AUTHORIZER_CACHE_INITIAL_CAPACITY: i32 = 5000, unlisted();
    }

    NoEffect(PROMETHEUS) => {
        /// Whether the plug-in reports through JMX.
        OPA_AUTHORIZER_METRICS_ENABLED: bool = false, unlisted();
    }
}
