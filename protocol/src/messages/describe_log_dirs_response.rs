//! The space and the replicas of each log directory.

use super::TopicName;
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    response DescribeLogDirsResponse (versions 1..=5, flexible 2.., key 35) {
        throttle_time_ms: i32;
        error_code: i16, in(3..);
        results: Vec<DescribeLogDirsResult>;
    }

    struct DescribeLogDirsResult {
        error_code: i16;
        log_dir: StrBytes;
        topics: Vec<DescribeLogDirsTopic>;
        total_bytes: i64, in(4..), default(-1);
        usable_bytes: i64, in(4..), default(-1);
        is_cordoned: bool, in(5..);
    }

    struct DescribeLogDirsTopic {
        name: TopicName;
        partitions: Vec<DescribeLogDirsPartition>;
    }

    struct DescribeLogDirsPartition {
        partition_index: i32;
        partition_size: i64;
        offset_lag: i64;
        is_future_key: bool;
    }
}
