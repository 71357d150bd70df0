//! Sets and removes SCRAM credentials.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::limits::logins::{MAX_SCRAM_ITERATIONS, MIN_SCRAM_ITERATIONS};
use klamm_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use klamm_protocol::messages::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};
use klamm_protocol::records::metadata::{MetadataRecord, RemoveUserScramCredentialRecord};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::sasl::scram::Hash;

use super::answers::code_and_message;
use super::{Draft, Operation};

impl Operation for AlterUserScramCredentialsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        draft.check_room(self.deletions.len() + self.upsertions.len())?;
        let deletions = self.deletions.iter().map(|it| (&it.name, deletion(draft, it)));
        let mut by_user = BTreeMap::<_, Result<_, _>>::new();
        for (user, change) in deletions.chain(self.upsertions.iter().map(|it| (&it.name, upsertion(it)))) {
            let twice = || {
                ApiError::new(
                    KafkaError::DuplicateResource,
                    "A request can make only one change for each user.",
                )
            };
            let change =
                by_user.remove(user).map_or(change, |earlier| Err(earlier.err().unwrap_or_else(twice)));
            by_user.insert(user, change);
        }
        let results = by_user
            .into_iter()
            .map(|(user, change)| result(user, change.map(|record| draft.write(record)).as_ref().copied()));
        Ok(AlterUserScramCredentialsResponse::default().with_results(results.collect()))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        let users: BTreeSet<_> = self
            .deletions
            .iter()
            .map(|it| &it.name)
            .chain(self.upsertions.iter().map(|it| &it.name))
            .collect();
        AlterUserScramCredentialsResponse::default()
            .with_results(users.into_iter().map(|user| result(user, Err(error))).collect())
    }
}

fn deletion(draft: &Draft, asked: &ScramCredentialDeletion) -> Result<MetadataRecord, ApiError> {
    check(&asked.name, asked.mechanism)?;
    match draft.image.scram_credential(&asked.name, asked.mechanism) {
        Some(_) => {
            Ok(RemoveUserScramCredentialRecord { name: asked.name.clone(), mechanism: asked.mechanism }
                .into())
        }
        None => {
            Err(ApiError::new(KafkaError::ResourceNotFound, "The user has no credential for this mechanism."))
        }
    }
}

fn upsertion(asked: &ScramCredentialUpsertion) -> Result<MetadataRecord, ApiError> {
    let hash = check(&asked.name, asked.mechanism)?;
    let fault = if !(MIN_SCRAM_ITERATIONS..=MAX_SCRAM_ITERATIONS).contains(&(asked.iterations as u32)) {
        format!("The iterations must be from {MIN_SCRAM_ITERATIONS} to {MAX_SCRAM_ITERATIONS}.")
    } else if asked.salted_password.is_empty() {
        "The salted password is empty.".to_owned()
    } else {
        return Ok(hash
            .credential(&asked.name, &asked.salt, asked.iterations as u32, &asked.salted_password)
            .into());
    };
    Err(ApiError::new(KafkaError::UnacceptableCredential, fault))
}

fn check(user: &str, mechanism: i8) -> Result<Hash, ApiError> {
    if user.is_empty() {
        return Err(ApiError::new(KafkaError::UnacceptableCredential, "The user's name is empty."));
    }
    Hash::from_code(mechanism).ok_or_else(|| {
        ApiError::new(
            KafkaError::UnsupportedSaslMechanism,
            format!("No SCRAM mechanism has the number {mechanism}."),
        )
    })
}

fn result(user: &StrBytes, outcome: Result<(), &ApiError>) -> AlterUserScramCredentialsResult {
    let (code, message) = code_and_message(outcome);
    AlterUserScramCredentialsResult::default()
        .with_user(user.clone())
        .with_error_code(code)
        .with_error_message(message)
}
