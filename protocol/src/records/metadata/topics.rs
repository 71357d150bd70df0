//! Topics, partitions and settings, as the metadata log records them.

use uuid::Uuid;

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    /// A new topic. Its partitions follow.
    record TopicRecord (versions 0..=0, flexible 0..) {
        name: StrBytes;
        topic_id: Uuid;
    }

    /// A topic is deleted, with its partitions and settings.
    record RemoveTopicRecord (versions 0..=0, flexible 0..) {
        topic_id: Uuid;
    }

    /// The whole state of a partition.
    record PartitionRecord (versions 0..=2, flexible 0..) {
        partition_id: i32, default(-1);
        topic_id: Uuid;
        replicas: Vec<i32>;
        isr: Vec<i32>;
        removing_replicas: Vec<i32>;
        adding_replicas: Vec<i32>;
        leader: i32, default(-1);
        leader_recovery_state: i8, tag(0);
        leader_epoch: i32, default(-1);
        partition_epoch: i32, default(-1);
        directories: Vec<Uuid>, in(1..);
        eligible_leader_replicas: Option<Vec<i32>>, in(2..), null(2..), tag(1);
        last_known_elr: Option<Vec<i32>>, in(2..), null(2..), tag(2);
    }

    /// A field at its default is unchanged. A leader of -1 is none.
    record PartitionChangeRecord (versions 0..=2, flexible 0..) {
        partition_id: i32, default(-1);
        topic_id: Uuid;
        isr: Option<Vec<i32>>, null(0..), tag(0);
        leader: i32, tag(1), default(-2);
        replicas: Option<Vec<i32>>, null(0..), tag(2);
        removing_replicas: Option<Vec<i32>>, null(0..), tag(3);
        adding_replicas: Option<Vec<i32>>, null(0..), tag(4);
        leader_recovery_state: i8, tag(5), default(-1);
        directories: Option<Vec<Uuid>>, in(1..), null(1..), tag(8);
        eligible_leader_replicas: Option<Vec<i32>>, in(2..), null(2..), tag(6);
        last_known_elr: Option<Vec<i32>>, in(2..), null(2..), tag(7);
    }

    /// Empties the eligible leaders of one topic or, with an empty name, of all.
    record ClearElrRecord (versions 0..=0, flexible 0..) {
        topic_name: StrBytes;
    }

    /// One dynamic setting. A null value removes it.
    record ConfigRecord (versions 0..=0, flexible 0..) {
        resource_type: i8;
        resource_name: StrBytes;
        name: StrBytes;
        value: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
    }
}
