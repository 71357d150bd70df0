//! Whether the controller was unregistered.

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    response UnregisterControllerResponse (versions 0..=0, flexible 0.., key 94) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..), default(Some(StrBytes::default()));
    }
}
