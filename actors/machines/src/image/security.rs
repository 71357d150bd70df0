//! Quotas, SCRAM credentials and delegation tokens: the latest record of each.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use klamm_protocol::records::metadata::{
    ClientQuotaRecord, DelegationTokenRecord, MetadataRecord, UserScramCredentialRecord,
};
use klamm_protocol::wire::StrBytes;

use super::Image;

/// Whom a quota is for: types in their order, each with a name, or with none for the default.
pub type QuotaEntity = Vec<(String, Option<String>)>;

#[derive(Clone, Default, PartialEq)]
pub(super) struct SecurityRecords(OrdMap<Key, Arc<MetadataRecord>>);

/// What a record is about: a later record with the same key replaces or removes it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Quota { entity: QuotaEntity, quota: String },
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

impl Image {
    pub fn quota(&self, entity: QuotaEntity, quota: &str) -> Option<f64> {
        self.security.0.get(&Key::Quota { entity, quota: quota.to_owned() }).and_then(|record| value(record))
    }

    /// In order of entity.
    pub fn quotas(&self) -> impl Iterator<Item = (&QuotaEntity, &str, f64)> {
        self.security.0.iter().map_while(|(key, record)| match key {
            Key::Quota { entity, quota } => Some((entity, quota.as_str(), value(record)?)),
            _ => None,
        })
    }

    /// It costs nothing, and may be false though the quotas are the same.
    pub fn shares_quotas_with(&self, other: &Self) -> bool {
        self.security.0.ptr_eq(&other.security.0)
    }

    pub fn scram_credential(&self, user: &str, mechanism: i8) -> Option<&UserScramCredentialRecord> {
        self.security
            .0
            .get(&Key::Scram { user: user.to_owned(), mechanism })
            .and_then(|record| credential(record))
    }

    /// In order of user.
    pub fn scram_credentials(&self) -> impl Iterator<Item = &UserScramCredentialRecord> {
        let first = Key::Scram { user: String::new(), mechanism: i8::MIN };
        self.security.0.range(first..).map_while(|(_, record)| credential(record))
    }

    pub fn token(&self, id: &str) -> Option<&DelegationTokenRecord> {
        self.security.0.get(&Key::Token(id.to_owned())).and_then(|record| token(record))
    }

    pub fn tokens(&self) -> impl Iterator<Item = &DelegationTokenRecord> {
        self.security.0.range(Key::Token(String::new())..).map_while(|(_, record)| token(record))
    }
}

fn value(record: &MetadataRecord) -> Option<f64> {
    if let MetadataRecord::ClientQuota(quota) = record { Some(quota.value) } else { None }
}

fn credential(record: &MetadataRecord) -> Option<&UserScramCredentialRecord> {
    if let MetadataRecord::UserScramCredential(credential) = record { Some(credential) } else { None }
}

fn token(record: &MetadataRecord) -> Option<&DelegationTokenRecord> {
    if let MetadataRecord::DelegationToken(token) = record { Some(token) } else { None }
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
