use klamm_config::ResourceKind::{Broker, BrokerLogger, ClientMetrics, Group, Topic};
use klamm_config::limits::settings::MAX_DESCRIBED_EXTRAS;
use klamm_machines::image::ResourceType;
use klamm_protocol::KafkaError::*;
use klamm_protocol::Offset;
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::describe_configs_response::DescribeConfigsResult;
use klamm_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use klamm_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use klamm_protocol::messages::*;
use klamm_protocol::records::metadata::{MetadataRecord, TopicRecord};
use klamm_protocol::wire::encode;

use super::alter_configs::alter_configs;
use super::describe_configs::describe_configs;
use super::incremental_alter_configs::incremental_alter_configs;
use super::list_config_resources::list_config_resources;
use super::*;

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;

/// Node 1, with the topic `orders` and settings on the group `readers`.
struct Fixture(Settings, Image, Telemetry);

impl Fixture {
    fn new() -> Self {
        let settings = Settings::from_pairs(&[("klamm.admin.listener", "")]).unwrap();
        let records: [MetadataRecord; 3] = [
            TopicRecord { name: text("orders"), topic_id: uuid::Uuid::from_u128(1000) }.into(),
            ResourceType::TOPIC.record("orders", "segment.ms", Some("5")).into(),
            ResourceType::GROUP.record("readers", "share.isolation.level", Some("read_committed")).into(),
        ];
        let mut image = Image::default();
        records.iter().zip(0..).for_each(|(record, offset)| image.apply(Offset(offset), record).unwrap());
        let telemetry = Telemetry::bind(&settings).unwrap();
        Self(settings, image, telemetry)
    }

    fn local(&self) -> Local<'_> {
        Local { settings: &self.0, image: &self.1, telemetry: &self.2, node: None }
    }

    async fn describe(&self, resources: &[(i8, &str)], keys: &[&str]) -> Vec<DescribeConfigsResult> {
        let resources = resources.iter().map(|&(code, name)| {
            DescribeConfigsResource::default()
                .with_resource_type(code)
                .with_resource_name(text(name))
                .with_configuration_keys(Some(keys.iter().copied().map(text).collect()))
        });
        let request = DescribeConfigsRequest::default().with_resources(resources.collect());
        let response = describe_configs(self.local(), &request).await;
        (1..=4).for_each(|version| drop(encode(&response, version).unwrap()));
        response.results
    }

    /// The codes, where the controller answers POLICY_VIOLATION to all that it hears of, in reverse order.
    async fn alter(&self, resources: Vec<AlterConfigsResource>, validate_only: bool) -> Vec<i16> {
        let controller = async |request: IncrementalAlterConfigsRequest| {
            assert!(!request.resources.is_empty() && request.validate_only == validate_only);
            let answers = request.resources.into_iter().rev().map(|resource| {
                AlterConfigsResourceResponse::default()
                    .with_resource_type(resource.resource_type)
                    .with_resource_name(resource.resource_name)
                    .with_error_code(PolicyViolation.code())
            });
            Ok(IncrementalAlterConfigsResponse::default().with_responses(answers.collect()))
        };
        let request = IncrementalAlterConfigsRequest::default()
            .with_resources(resources)
            .with_validate_only(validate_only);
        let response = incremental_alter_configs(self.local(), &request, controller).await;
        response.responses.iter().map(|answer| answer.error_code).collect()
    }

    async fn level(&self, logger: &str) -> String {
        self.describe(&[(BrokerLogger.code(), "1")], &[logger]).await[0].configs[0]
            .value
            .as_deref()
            .unwrap()
            .to_owned()
    }
}

fn change(kind: ResourceKind, name: &str, edits: &[(&str, i8, Option<&str>)]) -> AlterConfigsResource {
    let edits = edits.iter().map(|&(key, operation, value)| {
        AlterableConfig::default()
            .with_name(text(key))
            .with_config_operation(operation)
            .with_value(value.map(text))
    });
    AlterConfigsResource::default()
        .with_resource_type(kind.code())
        .with_resource_name(text(name))
        .with_configs(edits.collect())
}

#[tokio::test]
async fn only_the_keys_that_are_asked_for_are_described() {
    let results = Fixture::new().describe(&[(Topic.code(), "orders")], &["segment.ms", "no.such.key"]).await;
    let [entry] = &results[0].configs[..] else { panic!("{results:?}") };
    assert_eq!((entry.value.as_deref(), entry.config_source, entry.config_type), (Some("5"), 1, 5));
    assert!(entry.synonyms.is_empty() && entry.documentation.is_none());
}

#[tokio::test]
async fn a_resource_that_cannot_be_described_gets_kafkas_code() {
    let fixture = Fixture::new();
    for (kind, name, error) in [
        (Topic, "missing", UnknownTopicOrPartition),
        (Topic, "", InvalidTopicException),
        (Broker, "2", InvalidRequest),
        (Broker, "one", InvalidRequest),
        (BrokerLogger, "", InvalidRequest),
        (Group, "", InvalidRequest),
        (ClientMetrics, "", InvalidRequest),
    ] {
        let results = fixture.describe(&[(kind.code(), name), (Broker.code(), "")], &[]).await;
        assert_eq!([results[0].error_code, results[1].error_code], [error.code(), 0], "{kind:?} {name}");
    }
    let spoilt = fixture.describe(&[(Topic.code(), "orders"), (3, "")], &[]).await;
    assert!(spoilt.iter().all(|result| result.error_code == InvalidRequest.code()));
}

#[tokio::test]
async fn a_request_that_repeats_itself_is_cut_off_but_each_topic_is_still_described() {
    let mut resources = vec![(Broker.code(), "1"); MAX_DESCRIBED_EXTRAS / 300];
    resources.extend([(Topic.code(), "orders"); 2]);
    let results = Fixture::new().describe(&resources, &["segment.ms"]).await;
    let last: Vec<_> = results.iter().rev().take(3).map(|result| result.error_code).collect();
    assert_eq!(
        (results[0].error_code, &last[..]),
        (0, &[InvalidRequest.code(), 0, InvalidRequest.code()][..])
    );
}

#[test]
fn resources_are_listed_by_type_and_the_first_version_knows_only_subscriptions() {
    let fixture = Fixture::new();
    let list = |types: &[i8], version| {
        let request = ListConfigResourcesRequest::default().with_resource_types(types.to_vec());
        let response = list_config_resources(&fixture.1, "PLAINTEXT", &request, version);
        let names: Vec<_> = response.config_resources.iter().map(|it| it.resource_name.as_str()).collect();
        (response.error_code, names.join(","))
    };
    assert_eq!(list(&[], 1), (0, "readers,orders".into()));
    assert_eq!(list(&[Topic.code(); 2], 1), (0, "orders".into()));
    assert_eq!(list(&[], 0), (0, String::new()));
    assert_eq!(list(&[Topic.code(), 0], 1), (UnsupportedVersion.code(), String::new()));
}

#[tokio::test]
async fn the_brokers_and_the_controllers_answers_come_back_in_the_requests_order() {
    let resources = vec![
        change(Topic, "orders", &[("anything", SET, Some("1"))]),
        change(Broker, "1", &[("num.partitions", SET, Some("2"))]),
        change(BrokerLogger, "1", &[("root", SET, Some("WARN"))]),
        change(Broker, "", &[("log.cleanup.policy", APPEND, Some("compact"))]),
        change(Group, "twice", &[]),
        change(Group, "twice", &[]),
    ];
    let (forwarded, invalid) = (PolicyViolation.code(), InvalidRequest.code());
    assert_eq!(
        Fixture::new().alter(resources, false).await,
        [forwarded, invalid, 0, forwarded, invalid, invalid]
    );
}

#[tokio::test]
async fn a_malformed_change_never_reaches_the_controller() {
    let fixture = Fixture::new();
    for (resource, error) in [
        (change(Topic, "orders", &[("a", DELETE, None), ("a", DELETE, None)]), InvalidRequest),
        (change(Topic, "orders", &[("a", SET, None)]), InvalidRequest),
        (change(Topic, "orders", &[]).with_resource_type(0), InvalidRequest),
        (change(Broker, "2", &[]), InvalidRequest),
        (change(Broker, "1", &[("message.max.bytes", 9, Some("1"))]), InvalidRequest),
        (change(Broker, "1", &[("message.max.bytes", APPEND, Some("1"))]), InvalidConfig),
        (change(BrokerLogger, "1", &[("root", DELETE, None)]), InvalidRequest),
        (change(BrokerLogger, "1", &[("root", SET, Some("info"))]), InvalidConfig),
        (change(BrokerLogger, "1", &[("nobody", SET, Some("INFO"))]), InvalidConfig),
    ] {
        assert_eq!(fixture.alter(vec![resource.clone()], false).await, [error.code()], "{resource:?}");
    }
}

#[tokio::test]
async fn loggers_change_all_together_and_not_when_only_validated() {
    let fixture = Fixture::new();
    let debug = ("klamm.disk", SET, Some("DEBUG"));
    fixture.alter(vec![change(BrokerLogger, "1", &[debug])], true).await;
    fixture.alter(vec![change(BrokerLogger, "1", &[debug, ("root", SET, Some("LOUD"))])], false).await;
    assert_eq!(fixture.level("klamm.disk").await, "INFO");
    fixture.alter(vec![change(BrokerLogger, "1", &[debug])], false).await;
    assert_eq!([fixture.level("klamm.disk").await, fixture.level("root").await], ["DEBUG", "INFO"]);
}

#[tokio::test]
async fn the_older_call_refuses_loggers_and_passes_on_a_failure_to_forward() {
    let resource = |kind: ResourceKind| {
        alter_configs_request::AlterConfigsResource::default()
            .with_resource_type(kind.code())
            .with_resource_name(text("1"))
    };
    let request =
        AlterConfigsRequest::default().with_resources(vec![resource(BrokerLogger), resource(Broker)]);
    let response =
        alter_configs(Fixture::new().local(), &request, async |_| Err(RequestTimedOut.into())).await;
    let codes: Vec<_> = response.responses.iter().map(|answer| answer.error_code).collect();
    assert_eq!(codes, [InvalidRequest.code(), RequestTimedOut.code()]);
}
