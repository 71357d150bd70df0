//! The records of the metadata log.

mod access;
mod cluster;
mod topics;

use bytes::Bytes;

use super::framing::{frame, take_frame};
use super::unreadable;
use crate::wire::layout::Layout;
use crate::wire::{self, Decodable, DecodeError, EncodeError, Malformed};

pub use access::*;
pub use cluster::*;
pub use topics::*;

/// A record with the version that it is written in.
#[derive(Debug, Clone, PartialEq)]
pub struct VersionedRecord {
    pub record: MetadataRecord,
    pub version: i16,
}

impl VersionedRecord {
    /// The value of a record in the log. Its key is null.
    ///
    /// # Panics
    /// If the record has no such version, or holds a string too long to have come from a request.
    pub fn encode(&self) -> Bytes {
        let frame = frame(self.record.type_id(), self.version);
        self.record.encode_after(&frame, self.version).expect("a metadata record fits its own schema")
    }

    pub fn decode(mut value: Bytes) -> Result<Self, DecodeError> {
        let (type_id, version) = take_frame(&mut value, WHAT)?;
        let record = MetadataRecord::decode(type_id, &mut value, version)?;
        if !value.is_empty() {
            let cause = Malformed::Content(format!("{} bytes follow it", value.len()));
            return Err(DecodeError { message: record.name(), version, cause });
        }
        Ok(Self { record, version })
    }
}

const WHAT: &str = "a metadata record";

macro_rules! metadata_records {
    ($($type_id:literal => $variant:ident($record:ident),)*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub enum MetadataRecord {
            $($variant($record),)*
        }

        impl MetadataRecord {
            /// Such as `TopicRecord`. Unlike `Debug`, this can show no secret.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($record),)*
                }
            }

            fn type_id(&self) -> u32 {
                match self {
                    $(Self::$variant(_) => $type_id,)*
                }
            }

            fn encode_after(&self, frame: &[u8], version: i16) -> Result<Bytes, EncodeError> {
                match self {
                    $(Self::$variant(record) => wire::encode_after(frame, record, version),)*
                }
            }

            fn decode(type_id: u32, bytes: &mut Bytes, version: i16) -> Result<Self, DecodeError> {
                match type_id {
                    $($type_id => wire::decode(bytes, version).map(Self::$variant),)*
                    _ => Err(unreadable(WHAT, Malformed::UnknownType(type_id.into()))),
                }
            }
        }

        $(impl From<$record> for MetadataRecord {
            fn from(record: $record) -> Self {
                Self::$variant(record)
            }
        })*

        pub(super) const LAYOUTS: &[&Layout] = &[$($record::LAYOUT),*];
    };
}

metadata_records! {
    0 => RegisterBroker(RegisterBrokerRecord),
    1 => UnregisterBroker(UnregisterBrokerRecord),
    2 => Topic(TopicRecord),
    3 => Partition(PartitionRecord),
    4 => Config(ConfigRecord),
    5 => PartitionChange(PartitionChangeRecord),
    7 => FenceBroker(FenceBrokerRecord),
    8 => UnfenceBroker(UnfenceBrokerRecord),
    9 => RemoveTopic(RemoveTopicRecord),
    10 => DelegationToken(DelegationTokenRecord),
    11 => UserScramCredential(UserScramCredentialRecord),
    12 => FeatureLevel(FeatureLevelRecord),
    14 => ClientQuota(ClientQuotaRecord),
    15 => ProducerIds(ProducerIdsRecord),
    17 => BrokerRegistrationChange(BrokerRegistrationChangeRecord),
    18 => AccessControlEntry(AccessControlEntryRecord),
    19 => RemoveAccessControlEntry(RemoveAccessControlEntryRecord),
    20 => NoOp(NoOpRecord),
    21 => ZkMigrationState(ZkMigrationStateRecord),
    22 => RemoveUserScramCredential(RemoveUserScramCredentialRecord),
    23 => BeginTransaction(BeginTransactionRecord),
    24 => EndTransaction(EndTransactionRecord),
    25 => AbortTransaction(AbortTransactionRecord),
    26 => RemoveDelegationToken(RemoveDelegationTokenRecord),
    27 => RegisterController(RegisterControllerRecord),
    28 => ClearElr(ClearElrRecord),
    29 => UnregisterController(UnregisterControllerRecord),
}
