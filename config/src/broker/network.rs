//! Listeners, connections and requests.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Where this node listens, each as `NAME://HOST:PORT`; an empty host is every interface.
        LISTENERS: Vec<String> = "PLAINTEXT://:9092", not_empty(), live_per_broker();
        /// The addresses that others are told to use, where they differ from `listeners`.
        ADVERTISED_LISTENERS: Option<Vec<String>> = None, not_empty();
        /// The protocol of each listener, as `NAME:PROTOCOL` pairs.
        LISTENER_SECURITY_PROTOCOL_MAP: String =
            "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
            live_per_broker();
        /// The listener on which brokers reach each other.
        INTER_BROKER_LISTENER_NAME: Option<String> = None;
        /// Picks that listener by its protocol instead.
        SECURITY_INTER_BROKER_PROTOCOL: String = "PLAINTEXT",
            one_of(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]);
        /// The kernel's send buffer for a connection; -1 leaves it to the system, as does unset for a distant client.
        SOCKET_SEND_BUFFER_BYTES: i32 = 102_400;
        /// The kernel's receive buffer for a connection; unset or -1 leaves it to the system.
        SOCKET_RECEIVE_BUFFER_BYTES: i32 = 102_400;
        /// The largest request.
        SOCKET_REQUEST_MAX_BYTES: i32 = 100 << 20, at_least(1);
        /// Connections that may wait to be accepted; unset leaves it to the system.
        SOCKET_LISTEN_BACKLOG_SIZE: i32 = 50, at_least(1);
        /// How long a first attempt to connect to another node may take.
        SOCKET_CONNECTION_SETUP_TIMEOUT_MS: i64 = 10_000;
        /// The most client connections to this broker, or with `listener.name.NAME.` before it, to that listener.
        MAX_CONNECTIONS: i32 = i32::MAX, at_least(0), live();
        /// The most connections from one address.
        MAX_CONNECTIONS_PER_IP: i32 = i32::MAX, at_least(0), live();
        /// Other limits for some addresses, as `HOST:COUNT` pairs.
        MAX_CONNECTIONS_PER_IP_OVERRIDES: String = "", form(forms::connection_limits), live();
        /// How long a silent connection is kept.
        CONNECTIONS_MAX_IDLE_MS: i64 = 600_000;
        /// Memory for Produce requests that are being served; -1 is 8 MiB for each worker thread.
        QUEUED_MAX_REQUEST_BYTES: i64 = -1;
        /// The most record bytes in one answer to a fetch.
        FETCH_MAX_BYTES: i32 = 55 << 20, at_least(1024);
        /// The most fetch sessions.
        MAX_INCREMENTAL_FETCH_SESSION_CACHE_SLOTS: i32 = 1000, at_least(0);
        /// The most new connections a second.
        MAX_CONNECTION_CREATION_RATE: i32 = i32::MAX, at_least(0), live();
        /// Windows over which a client's rate is measured.
        QUOTA_WINDOW_NUM: i32 = 11, at_least(1);
        /// The length of one window for clients.
        QUOTA_WINDOW_SIZE_SECONDS: i32 = 1, at_least(1);
        /// Windows over which changes to topics are measured.
        CONTROLLER_QUOTA_WINDOW_NUM: i32 = 11, at_least(1);
        /// The length of one window for changes to topics.
        CONTROLLER_QUOTA_WINDOW_SIZE_SECONDS: i32 = 1, at_least(1);
        /// The time allowed for connecting to a peer doubles with each attempt that runs out, up to this.
        SOCKET_CONNECTION_SETUP_TIMEOUT_MAX_MS: i64 = 30_000;
    }

    NoEffect(THREADS) => {
        /// Threads that read and write sockets.
        NUM_NETWORK_THREADS: i32 = 3, at_least(1), live();
    }

    NoEffect(BYTE_BUDGETS) => {
        /// Requests that may wait for a thread.
        QUEUED_MAX_REQUESTS: i32 = 500, at_least(1);
    }

    NoEffect(NO_PURGATORY) => {
        /// How often finished fetches are swept from the waiting list.
        FETCH_PURGATORY_PURGE_INTERVAL_REQUESTS: i32 = 1000;
        /// How often finished writes are swept from the waiting list.
        PRODUCER_PURGATORY_PURGE_INTERVAL_REQUESTS: i32 = 1000;
        /// How often finished deletions are swept from the waiting list.
        DELETE_RECORDS_PURGATORY_PURGE_INTERVAL_REQUESTS: i32 = 1;
        /// How often finished share fetches are swept from the waiting list.
        SHARE_FETCH_PURGATORY_PURGE_INTERVAL_REQUESTS: i32 = 1000;
    }

    NoEffect(JAVA_CLASS) => {
        /// A plug-in that decides quotas.
        CLIENT_QUOTA_CALLBACK_CLASS: Option<ClassName> = None, guard();
    }
}
