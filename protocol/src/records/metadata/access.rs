//! ACLs, credentials and quotas, as the metadata log records them.

use bytes::Bytes;
use uuid::Uuid;

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    /// A new ACL.
    record AccessControlEntryRecord (versions 0..=0, flexible 0..) {
        id: Uuid;
        resource_type: i8;
        resource_name: StrBytes;
        pattern_type: i8;
        principal: StrBytes;
        host: StrBytes;
        operation: i8;
        permission_type: i8;
    }

    /// An ACL is deleted.
    record RemoveAccessControlEntryRecord (versions 0..=0, flexible 0..) {
        id: Uuid;
    }

    /// A user's keys for one SCRAM mechanism.
    record UserScramCredentialRecord (versions 0..=0, flexible 0..) {
        name: StrBytes;
        mechanism: i8;
        salt: Bytes;
        stored_key: Bytes;
        server_key: Bytes;
        iterations: i32;
    }

    /// A user's keys for one mechanism are deleted.
    record RemoveUserScramCredentialRecord (versions 0..=0, flexible 0..) {
        name: StrBytes;
        mechanism: i8;
    }

    /// A token is issued or renewed.
    record DelegationTokenRecord (versions 0..=0, flexible 0..) {
        owner: StrBytes;
        requester: StrBytes;
        renewers: Vec<StrBytes>;
        issue_timestamp: i64;
        max_timestamp: i64;
        expiration_timestamp: i64;
        token_id: StrBytes;
    }

    /// A token has expired.
    record RemoveDelegationTokenRecord (versions 0..=0, flexible 0..) {
        token_id: StrBytes;
    }

    /// One quota of one entity is set or removed.
    record ClientQuotaRecord (versions 0..=0, flexible 0..) {
        entity: Vec<EntityData>;
        key: StrBytes;
        value: f64;
        remove: bool;
    }

    struct EntityData {
        entity_type: StrBytes;
        entity_name: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
    }
}
