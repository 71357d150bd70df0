//! What brokers ask of the coordinator that keeps the state of a share partition.

use uuid::Uuid;

use crate::records::shares::StateBatch;
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request InitializeShareGroupStateRequest (versions 0..=0, flexible 0.., key 83 -> InitializeShareGroupStateResponse) {
        group_id: StrBytes;
        topics: Vec<InitializeTopic>;
    }

    response InitializeShareGroupStateResponse (versions 0..=0, flexible 0.., key 83) {
        results: Vec<ChangedTopic>;
    }

    struct InitializeTopic {
        topic_id: Uuid;
        partitions: Vec<Initialize>;
    }

    struct Initialize {
        partition: i32;
        state_epoch: i32;
        start_offset: i64;
    }

    struct ChangedTopic {
        topic_id: Uuid;
        partitions: Vec<Changed>;
    }

    struct Changed {
        partition: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
    }

    request ReadShareGroupStateRequest (versions 0..=0, flexible 0.., key 84 -> ReadShareGroupStateResponse) {
        group_id: StrBytes;
        topics: Vec<ReadTopic>;
    }

    response ReadShareGroupStateResponse (versions 0..=0, flexible 0.., key 84) {
        results: Vec<StoredTopic>;
    }

    struct ReadTopic {
        topic_id: Uuid;
        partitions: Vec<Read>;
    }

    struct Read {
        partition: i32;
        leader_epoch: i32;
    }

    struct StoredTopic {
        topic_id: Uuid;
        partitions: Vec<Stored>;
    }

    struct Stored {
        partition: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        state_epoch: i32;
        start_offset: i64;
        state_batches: Vec<StateBatch>;
    }

    request WriteShareGroupStateRequest (versions 0..=1, flexible 0.., key 85 -> WriteShareGroupStateResponse) {
        group_id: StrBytes;
        topics: Vec<WriteTopic>;
    }

    response WriteShareGroupStateResponse (versions 0..=1, flexible 0.., key 85) {
        results: Vec<ChangedTopic>;
    }

    struct WriteTopic {
        topic_id: Uuid;
        partitions: Vec<Write>;
    }

    struct Write {
        partition: i32;
        state_epoch: i32;
        leader_epoch: i32;
        start_offset: i64;
        delivery_complete_count: i32, in(1..), default(-1);
        state_batches: Vec<StateBatch>;
    }

    request DeleteShareGroupStateRequest (versions 0..=0, flexible 0.., key 86 -> DeleteShareGroupStateResponse) {
        group_id: StrBytes;
        topics: Vec<DeleteTopic>;
    }

    response DeleteShareGroupStateResponse (versions 0..=0, flexible 0.., key 86) {
        results: Vec<ChangedTopic>;
    }

    struct DeleteTopic {
        topic_id: Uuid;
        partitions: Vec<Delete>;
    }

    struct Delete {
        partition: i32;
    }

    request ReadShareGroupStateSummaryRequest (versions 0..=1, flexible 0.., key 87 -> ReadShareGroupStateSummaryResponse) {
        group_id: StrBytes;
        topics: Vec<ReadTopic>;
    }

    response ReadShareGroupStateSummaryResponse (versions 0..=1, flexible 0.., key 87) {
        results: Vec<SummaryTopic>;
    }

    struct SummaryTopic {
        topic_id: Uuid;
        partitions: Vec<Summary>;
    }

    struct Summary {
        partition: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        state_epoch: i32;
        leader_epoch: i32;
        start_offset: i64;
        delivery_complete_count: i32, in(1..), default(-1);
    }
}
