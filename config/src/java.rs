//! The Java system properties that Klamm honours. [`Settings::java_property`](crate::Settings::java_property) reads one.

pub const JAAS_FILE: &str = "java.security.auth.login.config";
pub const ALLOWED_MODULES: &str = "org.apache.kafka.allowed.login.modules";
pub const DISALLOWED_MODULES: &str = "org.apache.kafka.disallowed.login.modules";
pub const KERBEROS_CONFIG: &str = "java.security.krb5.conf";
/// With `Type` or `Password` after it, it says how that store is opened.
pub const TRUST_STORE: &str = "javax.net.ssl.trustStore";
pub const ALLOWED_URLS: &str = "org.apache.kafka.sasl.oauthbearer.allowed.urls";
pub const ALLOWED_FILES: &str = "org.apache.kafka.sasl.oauthbearer.allowed.files";
