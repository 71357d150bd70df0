//! Which listener serves which API. ApiVersions is derived from this, so nothing else can be advertised.

use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::{ApiVersionsRequest, FetchRequest, ProduceRequest};
use klamm_protocol::wire::{self, Request};

use super::names::Names;
use super::outcome::{Errors, Outcome};
use super::{
    Api, Call, Needs, api_versions, changes, client_telemetry, controller, fetch, groups, logs, producers,
    quorum, security, settings, shares, topics, transactions,
};
use crate::connection::{Closed, Output};
use crate::telemetry::{ApiMeters, Meters, Stage, metric};
use crate::tenants::Seat;

/// By key.
pub struct Apis {
    routes: Vec<Option<Route>>,
    meters: Arc<Meters>,
}

pub(super) struct Route {
    pub versions: RangeInclusive<i16>,
    pub run: Run,
    pub meters: ApiMeters,
}

type Run = for<'a> fn(&'a Call, Bytes, &'a mut Output) -> Running<'a>;
type Running<'a> = Pin<Box<dyn Future<Output = Result<(), Closed>> + Send + 'a>>;

impl Apis {
    pub fn of_broker(meters: &Arc<Meters>, takes_telemetry: bool) -> Self {
        Self::of_any_listener(meters)
            .add::<ProduceRequest>(Needs::ItemByItem, producers::PRODUCE_VERSIONS, |_, _, _| {
                unreachable!("the connection runs it")
            })
            .add::<FetchRequest>(Needs::ItemByItem, fetch::VERSIONS, |call, body, output| {
                Box::pin(fetch::answer(call, body, output))
            })
            .with::<logs::ListOffsets>()
            .with::<logs::OffsetForLeaderEpoch>()
            .with::<logs::DescribeLogDirs>()
            .with::<logs::AlterReplicaLogDirs>()
            .with::<logs::DeleteRecords>()
            .with::<producers::InitProducerId>()
            .with::<transactions::AddPartitionsToTxn>()
            .with::<transactions::AddOffsetsToTxn>()
            .with::<transactions::EndTxn>()
            .with::<transactions::WriteTxnMarkers>()
            .with::<transactions::DescribeTransactions>()
            .with::<transactions::ListTransactions>()
            .with::<producers::DescribeProducers>()
            .with::<topics::Metadata>()
            .with::<topics::DescribeBrokers>()
            .with::<topics::DescribeTopicPartitions>()
            .with::<settings::DescribeConfigs>()
            .with::<settings::ListConfigResources>()
            .with::<groups::FindCoordinator>()
            .with::<groups::JoinGroup>()
            .with::<groups::SyncGroup>()
            .with::<groups::Heartbeat>()
            .with::<groups::LeaveGroup>()
            .with::<groups::OffsetCommit>()
            .with::<groups::TxnOffsetCommit>()
            .with::<groups::OffsetFetch>()
            .with::<groups::OffsetDelete>()
            .with::<groups::ListGroups>()
            .with::<groups::DescribeGroups>()
            .with::<groups::DeleteGroups>()
            .with::<groups::ConsumerGroupHeartbeat>()
            .with::<groups::ConsumerGroupDescribe>()
            .with::<groups::ShareGroupHeartbeat>()
            .with::<groups::ShareGroupDescribe>()
            .with::<groups::StreamsGroupHeartbeat>()
            .with::<groups::StreamsGroupDescribe>()
            .with::<groups::StreamsGroupTopologyDescriptionUpdate>()
            .including(security::on_broker)
            .including(shares::on_broker)
            .including(controller::on_broker)
            .including(quorum::on_broker)
            .including(if takes_telemetry { client_telemetry::on_broker } else { |apis| apis })
    }

    pub fn of_controller(meters: &Arc<Meters>) -> Self {
        Self::of_any_listener(meters)
            .including(security::on_controller)
            .including(controller::on_controller)
            .including(quorum::on_controller)
    }

    fn of_any_listener(meters: &Arc<Meters>) -> Self {
        let run: Run =
            |call, body, output| Box::pin(std::future::ready(api_versions::answer(call, body, output)));
        Self { routes: Vec::new(), meters: meters.clone() }.add::<ApiVersionsRequest>(
            Needs::Nothing,
            api_versions::VERSIONS,
            run,
        )
    }

    /// Counts a request, unless it cannot be served.
    pub(super) fn admit(&self, key: i16, version: i16, frame_bytes: usize) -> Result<(), Closed> {
        // ApiVersions has an answer for versions from the future.
        let is_served = |route: &&Route| route.versions.contains(&version) || key == ApiVersionsRequest::KEY;
        let Some(route) = self.find(key).filter(is_served) else {
            return Err(Closed::Unsupported {
                api: wire::api_name(key).unwrap_or("an unknown API"),
                key,
                version,
            });
        };
        route.meters.requests.increment(1);
        route.meters.request_bytes.increment(frame_bytes as u64);
        Ok(())
    }

    pub(super) fn serves(&self, key: i16) -> bool {
        self.find(key).is_some()
    }

    pub(super) fn route(&self, key: i16) -> &Route {
        self.find(key).expect("the request was admitted")
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (i16, &Route)> {
        (0..).zip(&self.routes).filter_map(|(key, route)| Some((key, route.as_ref()?)))
    }

    pub(super) fn count_errors(&self, key: i16, response: &impl Outcome) {
        for (error, times) in Errors::of(response) {
            self.meters.labelled(&metric::REQUEST_ERRORS, [name_of(key), &error]).increment(times);
        }
    }

    pub(crate) fn time(&self, key: i16, stage: Stage, took: Duration) {
        self.route(key).meters.time(&self.meters, stage, took);
    }

    fn find(&self, key: i16) -> Option<&Route> {
        self.routes.get(usize::try_from(key).ok()?)?.as_ref()
    }

    fn including(self, family: fn(Self) -> Self) -> Self {
        family(self)
    }

    pub(super) fn with<A: Api<Request: Names + Request<Response: Outcome + Names>>>(self) -> Self {
        self.put(A::Request::KEY, A::VERSIONS, |call, body, output| {
            Box::pin(async move {
                let (request, needs) = (call.hear(wire::decode(&mut body.clone(), call.version)?)?, A::NEEDS);
                // A request that parks must not pin its frame.
                let body = changes::is_recorded(call).then(|| call.in_full(&request, body));
                let mut response = match needs.refusal(call, &request).await {
                    Some(refusal) => refusal,
                    None => {
                        if needs.is_between_nodes() {
                            call.spare();
                            call.seat.iter().for_each(Seat::note_peer);
                        }
                        call.timed(A::handle(call, request)).await
                    }
                };
                body.into_iter().for_each(|body| changes::record(call, body, &response));
                // A controller's throttle time is kept here too.
                call.pause_for(response.throttle(call.pause_ms()).into());
                call.apis.count_errors(call.key, &response);
                call.tell(&mut response);
                Ok(output.encode(&response, call.version)?)
            })
        })
    }

    /// For a handler that reads and writes its own bytes, and so must also do its own asking.
    pub(super) fn add<R: Request>(self, needs: Needs<R>, versions: RangeInclusive<i16>, run: Run) -> Self {
        assert!(matches!(needs, Needs::Nothing | Needs::ItemByItem), "nothing would check that");
        self.put(R::KEY, versions, run)
    }

    fn put(mut self, key: i16, versions: RangeInclusive<i16>, run: Run) -> Self {
        self.routes.resize_with(self.routes.len().max(key as usize + 1), || None);
        self.routes[key as usize] = Some(Route { versions, run, meters: self.meters.of_api(name_of(key)) });
        self
    }
}

fn name_of(key: i16) -> &'static str {
    wire::api_name(key).expect("Kafka has every API that is served")
}
