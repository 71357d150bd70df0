//! How the deletion of each group went.

use super::GroupId;
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    response DeleteGroupsResponse (versions 0..=3, flexible 2.., key 42) {
        throttle_time_ms: i32;
        results: Vec<DeletableGroupResult>;
    }

    struct DeletableGroupResult {
        group_id: GroupId;
        error_code: i16;
        error_message: Option<StrBytes>, in(3..), null(3..);
    }
}
