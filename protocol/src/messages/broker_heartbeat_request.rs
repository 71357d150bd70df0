//! A broker's sign of life, and the state that it wants.

use uuid::Uuid;

use super::BrokerId;
use crate::wire::schema::schema;

schema! {
    request BrokerHeartbeatRequest (versions 0..=2, flexible 0.., key 63 -> super::BrokerHeartbeatResponse) {
        broker_id: BrokerId;
        broker_epoch: i64, default(-1);
        current_metadata_offset: i64;
        want_fence: bool;
        want_shut_down: bool;
        offline_log_dirs: Vec<Uuid>, in(1..), tag(0);
        cordoned_log_dirs: Option<Vec<Uuid>>, in(2..), null(2..), tag(1);
    }
}
