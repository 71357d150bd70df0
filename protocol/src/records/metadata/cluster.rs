//! Brokers, controllers, features and the bookkeeping of the log, as the metadata log records them.

use uuid::Uuid;

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    /// A broker has joined, or has started again.
    record RegisterBrokerRecord (versions 0..=4, flexible 0..) {
        broker_id: i32;
        is_migrating_zk_broker: bool, in(2..);
        incarnation_id: Uuid;
        broker_epoch: i64;
        end_points: Vec<BrokerEndpoint>;
        features: Vec<BrokerFeature>;
        rack: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
        fenced: bool, default(true);
        in_controlled_shutdown: bool, in(1..);
        log_dirs: Vec<Uuid>, in(3..), tag(0);
        cordoned_log_dirs: Option<Vec<Uuid>>, in(4..), null(4..), tag(1);
    }

    struct BrokerEndpoint {
        name: StrBytes;
        host: StrBytes;
        port: u16;
        security_protocol: i16;
    }

    struct BrokerFeature {
        name: StrBytes;
        min_supported_version: i16;
        max_supported_version: i16;
    }

    /// A broker has left for good.
    record UnregisterBrokerRecord (versions 0..=0, flexible 0..) {
        broker_id: i32;
        broker_epoch: i64;
    }

    /// A broker may lead nothing. Only old logs hold this.
    record FenceBrokerRecord (versions 0..=0, flexible 0..) {
        id: i32;
        epoch: i64;
    }

    /// A broker may lead again. Only old logs hold this.
    record UnfenceBrokerRecord (versions 0..=0, flexible 0..) {
        id: i32;
        epoch: i64;
    }

    /// In `fenced` and `in_controlled_shutdown`, 0 leaves the state, 1 sets it and -1 clears it.
    record BrokerRegistrationChangeRecord (versions 0..=3, flexible 0..) {
        broker_id: i32;
        broker_epoch: i64;
        fenced: i8, tag(0);
        in_controlled_shutdown: i8, in(1..), tag(1);
        log_dirs: Vec<Uuid>, in(2..), tag(2);
        cordoned_log_dirs: Option<Vec<Uuid>>, in(3..), null(3..), tag(3);
    }

    /// Where a controller listens, and what it supports.
    record RegisterControllerRecord (versions 0..=0, flexible 0..) {
        controller_id: i32;
        incarnation_id: Uuid;
        zk_migration_ready: bool;
        end_points: Vec<ControllerEndpoint>;
        features: Vec<ControllerFeature>;
    }

    struct ControllerEndpoint {
        name: StrBytes;
        host: StrBytes;
        port: u16;
        security_protocol: i16;
    }

    struct ControllerFeature {
        name: StrBytes;
        min_supported_version: i16;
        max_supported_version: i16;
    }

    /// A controller has left for good.
    record UnregisterControllerRecord (versions 0..=0, flexible 0..) {
        controller_id: i32;
    }

    /// A feature is finalized at a level, or turned off by level 0.
    record FeatureLevelRecord (versions 0..=0, flexible 0..) {
        name: StrBytes;
        feature_level: i16;
    }

    /// A broker has taken the producer ids below `next_producer_id`.
    record ProducerIdsRecord (versions 0..=0, flexible 0..) {
        broker_id: i32;
        broker_epoch: i64, default(-1);
        next_producer_id: i64;
    }

    /// Moves the log along while nothing happens.
    record NoOpRecord (versions 0..=0, flexible 0..) {}

    /// How far a move from ZooKeeper had come.
    record ZkMigrationStateRecord (versions 0..=0, flexible 0..) {
        zk_migration_state: i8;
    }

    /// The records that follow count only once their transaction ends.
    record BeginTransactionRecord (versions 0..=0, flexible 0..) {
        name: Option<StrBytes>, null(0..), tag(0);
    }

    /// The open transaction counts.
    record EndTransactionRecord (versions 0..=0, flexible 0..) {}

    /// The open transaction does not count.
    record AbortTransactionRecord (versions 0..=0, flexible 0..) {
        reason: Option<StrBytes>, null(0..), tag(0);
    }
}
