//! Whether the voter was added.

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    response AddRaftVoterResponse (versions 0..=1, flexible 0.., key 80) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..), default(Some(StrBytes::default()));
    }
}
