//! TLS.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Whether clients must, may or do not show a certificate.
        SSL_CLIENT_AUTH: String = "none", one_of(&["required", "requested", "none"]), live_per_broker();
        /// How a certificate's subject becomes a principal.
        SSL_PRINCIPAL_MAPPING_RULES: String = "DEFAULT";
        /// Whether a certificate that is replaced live may have another subject.
        SSL_ALLOW_DN_CHANGES: bool = false;
        /// Whether a certificate that is replaced live may drop alternative names.
        SSL_ALLOW_SAN_CHANGES: bool = false;
        /// The newest TLS version.
        SSL_PROTOCOL: String = "TLSv1.3", live_per_broker();
        /// The TLS versions that are accepted.
        SSL_ENABLED_PROTOCOLS: Vec<String> = "TLSv1.2,TLSv1.3", live_per_broker();
        /// The cipher suites that are accepted; empty is all.
        SSL_CIPHER_SUITES: Vec<String> = "", live_per_broker();
        /// The format of this node's key store.
        SSL_KEYSTORE_TYPE: String = "JKS", live_per_listener();
        /// The file of this node's key store.
        SSL_KEYSTORE_LOCATION: Option<String> = None, live_per_listener();
        /// Opens the key store.
        SSL_KEYSTORE_PASSWORD: Option<Secret> = None, live_per_listener();
        /// Opens the private key.
        SSL_KEY_PASSWORD: Option<Secret> = None, live_per_listener();
        /// The private key itself, in PEM.
        SSL_KEYSTORE_KEY: Option<Secret> = None, live_per_listener();
        /// This node's certificates themselves, in PEM.
        SSL_KEYSTORE_CERTIFICATE_CHAIN: Option<Secret> = None, live_per_listener();
        /// The format of the trust store.
        SSL_TRUSTSTORE_TYPE: String = "JKS", live_per_listener();
        /// The file of the trust store.
        SSL_TRUSTSTORE_LOCATION: Option<String> = None, live_per_listener();
        /// Opens the trust store.
        SSL_TRUSTSTORE_PASSWORD: Option<Secret> = None, live_per_listener();
        /// The trusted certificates themselves, in PEM.
        SSL_TRUSTSTORE_CERTIFICATES: Option<Secret> = None, live_per_listener();
        /// Whether a peer's host name is checked; empty turns that off.
        SSL_ENDPOINT_IDENTIFICATION_ALGORITHM: String = "https", live_per_broker();
    }

    NoEffect(JAVA_CLASS) => {
        /// Plug-ins that supply cryptography.
        SECURITY_PROVIDERS: Option<String> = None, guard();
        /// The Java provider of TLS.
        SSL_PROVIDER: Option<String> = None, live_per_broker(), guard();
        /// The Java key manager.
        SSL_KEYMANAGER_ALGORITHM: String = "SunX509", live_per_broker();
        /// The Java trust manager.
        SSL_TRUSTMANAGER_ALGORITHM: String = "PKIX", live_per_broker(), guard();
        /// The Java source of randomness.
        SSL_SECURE_RANDOM_IMPLEMENTATION: Option<String> = None, live_per_broker(), guard();
        /// A plug-in that sets up TLS.
        SSL_ENGINE_FACTORY_CLASS: Option<ClassName> = None, live_per_broker(), guard();
    }
}
