//! A tenant's settings. Each is a key of the node, with `klamm.tenant.NAME.` before it.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Its principals, separated by `;`.
        PRINCIPALS: String = "";
        /// How the names begin that it owns.
        NAMESPACE: Option<String> = None;
        /// Whether its clients speak full names, and ACLs alone decide who may use them.
        NAMESPACE_VISIBLE: bool = false;
        /// What its requests and unread responses may hold, on each node.
        MAX_MEMORY_BYTES: Option<i64> = None, at_least(1 << 20);
        /// Its connections to each node.
        MAX_CONNECTIONS: Option<i64> = None, at_least(0);
        /// The producer ids that it may use on each node, until they expire.
        MAX_PRODUCER_IDS: Option<i64> = None, at_least(0);
        /// The bytes that it may write to each node in a second.
        PRODUCE_BYTE_RATE: Option<i64> = None, at_least(1);
        /// The bytes that it may read from each node in a second.
        FETCH_BYTE_RATE: Option<i64> = None, at_least(1);
        /// The partitions of its namespace, in the whole cluster.
        MAX_PARTITIONS: Option<i64> = None, at_least(0);
        /// What the logs of its namespace may take on each node.
        MAX_STORAGE_BYTES: Option<i64> = None, at_least(0);
    }
}

pub fn keys() -> Vec<&'static str> {
    ALL.iter().map(|it| it.name).collect()
}
