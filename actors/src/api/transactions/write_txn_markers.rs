//! WriteTxnMarkers: from a coordinator, or from an operator who aborts a transaction that hangs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_protocol::batch::Marker;
use klamm_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use klamm_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, ProducerEpoch, ProducerId, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::transactions::markers::{self, RAISING_VERSION};

pub struct WriteTxnMarkers;

impl Api for WriteTxnMarkers {
    type Request = WriteTxnMarkersRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=2;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: WriteTxnMarkersRequest) -> WriteTxnMarkersResponse {
        // An operator who aborts a transaction needs less than a coordinator has.
        let may = call.may_quietly(Operation::Alter, Resource::CLUSTER).await
            || call.may(Operation::ClusterAction, Resource::CLUSTER).await;
        if may {
            call.spare();
        }
        let refusal = if may { KafkaError::InvalidRecord } else { KafkaError::ClusterAuthorizationFailed };
        call.node.settled().await;
        let (mut places, mut writing) = (Vec::new(), Vec::new());
        for asked in &request.markers {
            let marker = Marker {
                producer: ProducerId(asked.producer_id),
                epoch: ProducerEpoch(asked.producer_epoch),
                commits: asked.transaction_result,
                coordinator_epoch: LeaderEpoch(asked.coordinator_epoch),
                raises_epoch: asked.transaction_version >= RAISING_VERSION,
            };
            let named = asked
                .topics
                .iter()
                .flat_map(|it| it.partition_indexes.iter().map(|&index| (&it.name, index)));
            for (name, index) in named.collect::<BTreeSet<_>>() {
                let partition = TopicPartition { topic: FullName::new(name), index };
                let is_sound = marker.producer >= ProducerId::ZERO && marker.epoch >= ProducerEpoch::ZERO;
                let written = (may && is_sound).then(|| markers::write(&call.node, marker, &partition));
                places.push((asked.producer_id, name, index));
                writing.push(async move { written.ok_or(refusal)?.await });
            }
        }

        let mut codes = BTreeMap::<_, BTreeMap<_, BTreeMap<_, _>>>::new();
        for ((producer_id, name, index), outcome) in places.into_iter().zip(join_all(writing).await) {
            codes.entry(producer_id).or_default().entry(name).or_default().insert(index, code(&outcome));
        }
        let markers = codes.into_iter().map(|(producer_id, topics)| {
            let topics = topics.into_iter().map(|(name, partitions)| {
                let result = |(partition_index, error_code)| WritableTxnMarkerPartitionResult {
                    partition_index,
                    error_code,
                };
                WritableTxnMarkerTopicResult {
                    name: name.clone(),
                    partitions: partitions.into_iter().map(result).collect(),
                }
            });
            WritableTxnMarkerResult { producer_id, topics: topics.collect() }
        });
        WriteTxnMarkersResponse { markers: markers.collect() }
    }
}
