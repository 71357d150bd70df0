//! ACLs, quotas, SCRAM credentials and delegation tokens: the latest record of each.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use klamm_protocol::records::metadata::{ClientQuotaRecord, MetadataRecord};
use klamm_protocol::wire::StrBytes;
use uuid::Uuid;

#[derive(Clone, Default, PartialEq)]
pub(super) struct SecurityRecords(OrdMap<Key, Arc<MetadataRecord>>);

/// What a record is about: a later record with the same key replaces or removes it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Quota { entity: Vec<(String, Option<String>)>, quota: String },
    Acl(Uuid),
    Scram { user: String, mechanism: i8 },
    Token(String),
}

impl Key {
    pub fn quota(record: &ClientQuotaRecord) -> Self {
        let parts = record.entity.iter();
        let mut entity: Vec<_> = parts
            .map(|part| (part.entity_type.to_string(), part.entity_name.as_ref().map(ToString::to_string)))
            .collect();
        entity.sort();
        Self::Quota { entity, quota: record.key.to_string() }
    }
}

impl SecurityRecords {
    pub fn insert(&mut self, key: Key, record: &MetadataRecord) {
        self.0.insert(key, Arc::new(detached(record)));
    }

    pub fn remove(&mut self, key: &Key) {
        self.0.remove(key);
    }

    pub fn records(&self) -> impl Iterator<Item = MetadataRecord> {
        self.0.values().map(|record| MetadataRecord::clone(record))
    }
}

/// Shows only a count, because credentials are secret.
impl fmt::Debug for SecurityRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records", self.0.len())
    }
}

/// A copy that does not keep alive the batch or snapshot that `record` was decoded from.
fn detached(record: &MetadataRecord) -> MetadataRecord {
    let mut record = record.clone();
    let mut texts: Vec<&mut StrBytes> = Vec::new();
    match &mut record {
        MetadataRecord::ClientQuota(quota) => {
            texts.push(&mut quota.key);
            for part in &mut quota.entity {
                texts.push(&mut part.entity_type);
                texts.extend(&mut part.entity_name);
            }
        }
        MetadataRecord::AccessControlEntry(acl) => {
            texts.extend([&mut acl.resource_name, &mut acl.principal, &mut acl.host]);
        }
        MetadataRecord::UserScramCredential(credential) => {
            texts.push(&mut credential.name);
            for bytes in [&mut credential.salt, &mut credential.stored_key, &mut credential.server_key] {
                *bytes = Bytes::copy_from_slice(bytes);
            }
        }
        MetadataRecord::DelegationToken(token) => {
            texts.extend([&mut token.owner, &mut token.requester, &mut token.token_id]);
            texts.extend(&mut token.renewers);
        }
        _ => {}
    }
    for text in texts {
        *text = StrBytes::from_string(text.to_string());
    }
    record
}
