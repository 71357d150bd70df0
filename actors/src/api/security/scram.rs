//! DescribeUserScramCredentials: which users have which mechanisms. No key is ever shown.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_machines::image::Image;
use klamm_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use klamm_protocol::messages::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::Operation;
use klamm_security::sasl::scram::Hash;

use crate::api::outcome::{Refusable, refusal};
use crate::api::{Api, Call, Needs};

pub struct DescribeUserScramCredentials;

impl Api for DescribeUserScramCredentials {
    type Request = DescribeUserScramCredentialsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> = Needs::Cluster(Operation::Describe, |request, _, denial| {
        let each = request.users.iter().flatten().map(|_| refusal(denial.clone()));
        DescribeUserScramCredentialsResponse::default().with_results(each.collect()).with_outcome(Err(denial))
    });

    async fn handle(call: &Call, request: Self::Request) -> DescribeUserScramCredentialsResponse {
        let (image, mut is_repeated) = (call.node.image(), BTreeMap::new());
        for user in request.users.iter().flatten() {
            is_repeated.entry(&user.name).and_modify(|it| *it = true).or_insert(false);
        }
        if is_repeated.is_empty() {
            is_repeated.extend(image.scram_credentials().map(|it| (&it.name, false)));
        }
        let results = is_repeated.into_iter().map(|(user, is_repeated)| {
            describe(&image, user, is_repeated).unwrap_or_else(refusal).with_user(user.clone())
        });
        DescribeUserScramCredentialsResponse::default().with_results(results.collect())
    }
}

fn describe(
    image: &Image,
    user: &str,
    is_repeated: bool,
) -> Result<DescribeUserScramCredentialsResult, ApiError> {
    let held =
        [Hash::Sha256, Hash::Sha512].into_iter().filter_map(|hash| image.scram_credential(user, hash as i8));
    let held: Vec<_> = held
        .map(|it| CredentialInfo::default().with_mechanism(it.mechanism).with_iterations(it.iterations))
        .collect();
    match held.is_empty() {
        _ if is_repeated => {
            Err(ApiError::new(KafkaError::DuplicateResource, "The request lists this user more than once."))
        }
        true => Err(ApiError::new(KafkaError::ResourceNotFound, "The user has no credential.")),
        false => Ok(DescribeUserScramCredentialsResult::default().with_credential_infos(held)),
    }
}
