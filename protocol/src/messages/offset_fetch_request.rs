//! Asks for the offsets of one group or, from v8, of several.

use uuid::Uuid;

use super::{GroupId, TopicName};
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request OffsetFetchRequest (versions 1..=10, flexible 6.., key 9 -> super::OffsetFetchResponse) {
        group_id: GroupId, in(0..=7);
        topics: Option<Vec<OffsetFetchRequestTopic>>, in(0..=7), null(2..=7), default(Some(Vec::new()));
        groups: Vec<OffsetFetchRequestGroup>, in(8..);
        require_stable: bool, in(7..);
    }

    struct OffsetFetchRequestTopic {
        name: TopicName, in(0..=7);
        partition_indexes: Vec<i32>, in(0..=7);
    }

    struct OffsetFetchRequestGroup {
        group_id: GroupId, in(8..);
        member_id: Option<StrBytes>, in(9..), null(9..);
        member_epoch: i32, in(9..), default(-1);
        topics: Option<Vec<OffsetFetchRequestTopics>>, in(8..), null(8..), default(Some(Vec::new()));
    }

    struct OffsetFetchRequestTopics {
        name: TopicName, in(8..=9);
        topic_id: Uuid, in(10..);
        partition_indexes: Vec<i32>, in(8..);
    }
}
