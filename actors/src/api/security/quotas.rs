//! DescribeClientQuotas, and the controller's part in AlterClientQuotas.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_config::quoted;
use klamm_machines::controller::Operation as _;
use klamm_machines::image::{Image, QuotaEntity};
use klamm_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use klamm_protocol::messages::{
    AlterClientQuotasRequest, DescribeClientQuotasRequest, DescribeClientQuotasResponse,
};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::Operation;
use klamm_security::quota::{CLIENT_ID, IP, USER};

use crate::api::controller::{Served, commit};
use crate::api::outcome::refusal;
use crate::api::{Api, Call, Needs};

/// How a filter's component matches: by a name, the default, or anything of its type.
const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const ANY: i8 = 2;

pub struct DescribeClientQuotas;

impl Api for DescribeClientQuotas {
    type Request = DescribeClientQuotasRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::DescribeConfigs, |_, _, denial| refused(denial));

    async fn handle(call: &Call, request: Self::Request) -> DescribeClientQuotasResponse {
        describe(&call.node.image(), &request)
            .map_or_else(refused, |found| DescribeClientQuotasResponse::default().with_entries(Some(found)))
    }
}

impl Served for AlterClientQuotasRequest {
    const ON_CLUSTER: Option<Operation> = Some(Operation::AlterConfigs);

    /// The machine cannot tell whether a host has an address.
    async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
        let (mut sound, mut lost) = (Self::default().with_validate_only(self.validate_only), Self::default());
        for entry in self.entries.clone() {
            let host = entry
                .entity
                .iter()
                .find(|it| it.entity_type.as_str() == IP)
                .and_then(|it| it.entity_name.clone());
            match host.filter(|host| !host.is_empty()) {
                Some(host) if tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await.is_err() => {
                    lost.entries.push(entry)
                }
                _ => sound.entries.push(entry),
            }
        }
        let mut response = commit(call, Arc::new(sound), None).await?;
        response
            .entries
            .extend(lost.refusal(&invalid("That is no address, and no host that has one.")).entries);
        Ok(response)
    }
}

fn describe(image: &Image, request: &DescribeClientQuotasRequest) -> Result<Vec<EntryData>, ApiError> {
    let mut wanted = BTreeMap::new();
    for component in &request.components {
        let kind = component.entity_type.as_str();
        if ![IP, USER, CLIENT_ID].contains(&kind) {
            let error =
                if kind.is_empty() { KafkaError::InvalidRequest } else { KafkaError::UnsupportedVersion };
            return Err(ApiError::new(
                error,
                format!("{} is not {USER}, {CLIENT_ID} or {IP}.", quoted(kind)),
            ));
        }
        let name = match (component.match_type, component._match.as_deref()) {
            (EXACT, name @ Some(_)) | (DEFAULT, name @ None) => Some(name),
            (ANY, None) => None,
            _ => {
                return Err(invalid(
                    "A component must match exactly and give a name, or match otherwise and give none.",
                ));
            }
        };
        if wanted.insert(kind, name).is_some() || wanted.len() > 1 && wanted.contains_key(IP) {
            return Err(invalid("A filter can name each type once, and an address only alone."));
        }
    }
    let matches = |entity: &QuotaEntity| {
        let has = |(kind, name): (&&str, &Option<Option<&str>>)| {
            entity.iter().any(|it| it.0 == *kind && name.is_none_or(|name| name == it.1.as_deref()))
        };
        wanted.iter().all(has) && (!request.strict || entity.len() == wanted.len())
    };
    let found: Vec<_> = image.quotas().filter(|(entity, ..)| matches(entity)).collect();
    let entries = found.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let entity = same[0].0.iter().cloned().map(|(kind, name)| {
            EntityData::default().with_entity_type(kind.into()).with_entity_name(name.map(Into::into))
        });
        let values = same
            .iter()
            .map(|&(_, key, value)| ValueData::default().with_key(key.to_owned().into()).with_value(value));
        EntryData::default().with_entity(entity.collect()).with_values(values.collect())
    });
    Ok(entries.collect())
}

fn refused(error: ApiError) -> DescribeClientQuotasResponse {
    refusal::<DescribeClientQuotasResponse>(error).with_entries(None)
}

fn invalid(message: &str) -> ApiError {
    ApiError::new(KafkaError::InvalidRequest, message)
}
