//! Asks what lies in a broker's log directories.

use super::TopicName;
use crate::wire::schema::schema;

schema! {
    request DescribeLogDirsRequest (versions 1..=5, flexible 2.., key 35 -> super::DescribeLogDirsResponse) {
        topics: Option<Vec<DescribableLogDirTopic>>, null(0..), default(Some(Vec::new()));
    }

    struct DescribableLogDirTopic {
        topic: TopicName;
        partitions: Vec<i32>;
    }
}
