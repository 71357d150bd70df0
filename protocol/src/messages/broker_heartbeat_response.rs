//! The state that the controller has given a broker.

use crate::wire::schema::schema;

schema! {
    response BrokerHeartbeatResponse (versions 0..=2, flexible 0.., key 63) {
        throttle_time_ms: i32;
        error_code: i16;
        is_caught_up: bool;
        is_fenced: bool, default(true);
        should_shut_down: bool;
    }
}
