//! Sets and removes the quotas of users, client ids and addresses.

use std::collections::BTreeSet;

use klamm_config::quoted;
use klamm_protocol::ApiError;
use klamm_protocol::messages::alter_client_quotas_request::{EntryData, OpData};
use klamm_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, alter_client_quotas_response as response,
};
use klamm_protocol::records::metadata::{ClientQuotaRecord, EntityData};
use klamm_security::quota::{CLIENT_ID, IP, Kind, USER};

use super::answers::{code_and_message, invalid, repeated};
use super::{Draft, Operation, text};
use crate::image::QuotaEntity;

impl Operation for AlterClientQuotasRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<AlterClientQuotasResponse, ApiError> {
        draft.check_room(self.entries.iter().map(|entry| entry.ops.len()).sum())?;
        let entities: Vec<_> = self.entries.iter().map(entity_of).collect();
        let (repeated, mut answered) = (repeated(entities.iter()), BTreeSet::new());
        let mut results = Vec::new();
        for (entry, entity) in
            self.entries.iter().zip(&entities).filter(|(_, entity)| answered.insert(*entity))
        {
            let checked = if repeated.contains(entity) {
                Err("The request lists this entity more than once.".into())
            } else {
                check(entity, &entry.ops)
            };
            let outcome = checked.map_err(invalid);
            entry.ops.iter().filter(|_| outcome.is_ok()).for_each(|change| write(draft, entity, change));
            results.push(result(entry, outcome.as_ref().copied()));
        }
        if self.validate_only {
            draft.discard();
        }
        Ok(AlterClientQuotasResponse::default().with_entries(results))
    }

    fn refusal(&self, error: &ApiError) -> AlterClientQuotasResponse {
        AlterClientQuotasResponse::default()
            .with_entries(self.entries.iter().map(|it| result(it, Err(error))).collect())
    }
}

fn entity_of(entry: &EntryData) -> QuotaEntity {
    let parts = entry
        .entity
        .iter()
        .map(|it| (it.entity_type.to_string(), it.entity_name.as_deref().map(str::to_owned)));
    let mut entity: Vec<_> = parts.collect();
    entity.sort();
    entity
}

fn check(entity: &QuotaEntity, changes: &[OpData]) -> Result<(), String> {
    let types: Vec<_> = entity.iter().map(|(kind, _)| kind.as_str()).collect();
    if !matches!(types[..], [IP | USER | CLIENT_ID] | [CLIENT_ID, USER]) {
        return Err(format!("A quota is for a {USER}, a {CLIENT_ID}, one of each, or an {IP}."));
    }
    if entity.iter().any(|(_, name)| name.as_deref() == Some("")) {
        return Err("A name cannot be empty. Null stands for the default.".into());
    }
    let mut seen = BTreeSet::new();
    for OpData { key, value, remove, .. } in changes {
        let kind = Kind::ALL
            .into_iter()
            .find(|it| it.key() == key.as_str() && (*it == Kind::Connections) == (types == [IP]));
        let fault = match kind {
            _ if !seen.insert(key) => "is listed more than once",
            _ if *remove => continue,
            None => "is not a quota of this kind of entity",
            Some(_) if value.is_nan() || *value <= 0.0 => "must be greater than 0",
            Some(kind) if kind.largest_whole().is_some_and(|most| *value > most || value.fract() > 1e-6) => {
                "must be a whole number, and not too large"
            }
            Some(_) => continue,
        };
        return Err(format!("{} {fault}.", quoted(key)));
    }
    Ok(())
}

fn write(draft: &mut Draft, entity: &QuotaEntity, change: &OpData) {
    let wanted = (!change.remove).then_some(change.value);
    if draft.image.quota(entity.clone(), &change.key) != wanted {
        let parts = entity
            .iter()
            .map(|(kind, name)| EntityData { entity_type: text(kind), entity_name: name.as_ref().map(text) });
        draft.write(ClientQuotaRecord {
            entity: parts.collect(),
            key: change.key.clone(),
            value: wanted.unwrap_or(0.0),
            remove: change.remove,
        });
    }
}

fn result(entry: &EntryData, outcome: Result<(), &ApiError>) -> response::EntryData {
    let (code, message) = code_and_message(outcome);
    let parts = entry.entity.iter().map(|it| {
        response::EntityData::default()
            .with_entity_type(it.entity_type.clone())
            .with_entity_name(it.entity_name.clone())
    });
    response::EntryData::default()
        .with_entity(parts.collect())
        .with_error_code(code)
        .with_error_message(message)
}
