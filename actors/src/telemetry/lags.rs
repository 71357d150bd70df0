//! Finds the lag of the groups that this node coordinates, when a scrape asks. It wakes no group that commits offsets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;

use klamm_config::broker;
use klamm_config::limits::admin::{
    LAG_SURVEY_PATIENCE, LAG_SURVEY_REST_FACTOR, MAX_LAG_AGE, SURVEY_CALL_TIMEOUT,
};
use klamm_machines::group::{Listing, committed_offset, type_name};
use klamm_protocol::messages::DescribeShareGroupOffsetsRequest;
use klamm_protocol::messages::share_groups::AskedGroup;
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::Request;
use klamm_protocol::{FullName, NodeId, TopicId, TopicPartition};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::{Page, metric};
use crate::Node;
use crate::coordinator::{Groups, copies};
use crate::extensions::NodeClient;
use crate::shares::ends::high_watermarks;

/// The first that tells the lag.
const DESCRIBE_SHARE_OFFSETS_VERSION: i16 = 1;

/// It is unknown if the partition's end is.
pub(super) type Lag = (TopicPartition, Option<i64>);

/// The last survey.
#[derive(Default)]
pub(super) struct Lags {
    wanted: Notify,
    latest: watch::Sender<Option<(Instant, Page)>>,
}

#[derive(Default)]
struct Survey {
    /// By type and state.
    counts: BTreeMap<[&'static str; 2], usize>,
    silent_shards: usize,
    /// Each with its type.
    lags: Vec<(FullName, &'static str, Vec<Lag>)>,
}

impl Lags {
    /// Has a survey begun, and waits a moment for one to end. A long one serves the next scrape.
    pub async fn refresh(&self) {
        let mut surveys = self.latest.subscribe();
        self.wanted.notify_one();
        let _ = timeout(LAG_SURVEY_PATIENCE, surveys.changed()).await;
    }

    pub fn describe(&self, page: &mut Page) {
        if let Some((_, lags)) =
            self.latest.borrow().as_ref().filter(|(made, _)| made.elapsed() < MAX_LAG_AGE)
        {
            page.append(lags);
        }
    }
}

pub(super) async fn survey_when_asked(node: &Arc<Node>) -> Infallible {
    let (lags, client) = (&node.telemetry.lags, NodeClient::default());
    loop {
        lags.wanted.notified().await;
        let (settings, began) = (node.settings(), Instant::now());
        let most = settings.get(&broker::KLAMM_METRICS_MAX_LAG_SERIES) as usize;
        let (mut survey, committed) = read_shards(node, most > 0).await;
        // What follows mostly waits for others, and costs this node little.
        let worked = began.elapsed().min(SURVEY_CALL_TIMEOUT);
        let ends =
            high_watermarks(node, committed.iter().flat_map(|(.., offsets)| offsets).map(|(it, _)| it)).await;
        let (sharing, committing): (Vec<_>, Vec<_>) =
            committed.into_iter().partition(|(_, listing, _)| listing.family == Some(Family::Share));
        let shared =
            share_lags(node, &client, node.id, sharing.iter().map(|(group, ..)| group.as_str())).await;
        survey
            .lags
            .extend(shared.into_iter().map(|(group, lags)| (group, type_name(Some(Family::Share)), lags)));
        for (group, listing, offsets) in committing {
            survey.lags.push((group, type_name(listing.family), lags_behind(&ends, offsets)));
        }
        let page = survey.into_page(most, settings.get(&broker::KLAMM_METRICS_PARTITIONS));
        lags.latest.send_replace(Some((began, page)));
        if worked > LAG_SURVEY_PATIENCE {
            sleep(worked * LAG_SURVEY_REST_FACTOR).await;
        }
    }
}

/// One shard at a time, so that only one's records are copied at once. A shard that does not answer is left out.
async fn read_shards(
    node: &Node,
    wants_offsets: bool,
) -> (Survey, Vec<(FullName, Listing, Vec<(TopicPartition, i64)>)>) {
    let (image, mut survey, mut committed) = (node.image(), Survey::default(), Vec::new());
    for shard in copies::<Groups>(node) {
        let copy = timeout(SURVEY_CALL_TIMEOUT, shard).await.ok().flatten();
        survey.silent_shards += usize::from(copy.is_none());
        for (group, listing, records) in copy.unwrap_or_default() {
            *survey.counts.entry([type_name(listing.family), listing.state.name()]).or_default() += 1;
            let offsets =
                records.iter().filter_map(committed_offset).filter_map(|(partition, id, offset)| {
                    let topic =
                        image.topic(&partition.topic).filter(|it| id == TopicId::ZERO || id == it.id)?;
                    (offset >= 0).then(|| (TopicPartition { topic: topic.name.clone(), ..partition }, offset))
                });
            if wants_offsets {
                committed.push((group, listing, offsets.collect()));
            }
        }
    }
    (survey, committed)
}

pub(super) async fn ask<R: Request>(
    node: &Arc<Node>,
    client: &NodeClient,
    broker: NodeId,
    request: &R,
    version: i16,
) -> Option<R::Response> {
    timeout(SURVEY_CALL_TIMEOUT, client.call(node, broker, request, version)).await.ok()?.ok()
}

/// Of share groups that `broker` coordinates.
pub(super) async fn share_lags(
    node: &Arc<Node>,
    client: &NodeClient,
    broker: NodeId,
    groups: impl Iterator<Item = &str>,
) -> Vec<(FullName, Vec<Lag>)> {
    let groups: Vec<_> =
        groups.map(|id| AskedGroup { group_id: id.to_owned().into(), topics: None }).collect();
    if groups.is_empty() {
        return Vec::new();
    }
    let request = DescribeShareGroupOffsetsRequest { groups };
    let answer =
        ask(node, client, broker, &request, DESCRIBE_SHARE_OFFSETS_VERSION).await.unwrap_or_default();
    let lags = answer.groups.iter().map(|group| {
        let lags = group.topics.iter().flat_map(|topic| {
            let name = FullName::new(&topic.topic_name);
            // A partition that the group has not begun to read has no start, and so no lag.
            topic.partitions.iter().filter(|it| it.lag >= 0 || it.error_code != 0).map(move |it| {
                (
                    TopicPartition { topic: name.clone(), index: it.partition_index },
                    (it.error_code == 0).then_some(it.lag),
                )
            })
        });
        (FullName::new(&group.group_id), lags.collect())
    });
    lags.collect()
}

pub(super) fn lags_behind(
    ends: &HashMap<TopicPartition, i64>,
    offsets: Vec<(TopicPartition, i64)>,
) -> Vec<Lag> {
    let lag = |(partition, offset): (_, i64)| {
        let lag = ends.get(&partition).map(|end| (end - offset).max(0));
        (partition, lag)
    };
    offsets.into_iter().map(lag).collect()
}

/// A sum that lacks a partition would look like progress, so it is unknown too.
pub(super) fn sum_by_topic(lags: &[Lag]) -> BTreeMap<&FullName, Option<i64>> {
    let mut sums = BTreeMap::new();
    for (partition, lag) in lags {
        let sum = sums.entry(&partition.topic).or_insert(Some(0));
        *sum = sum.zip(*lag).map(|(sum, lag): (i64, i64)| sum.saturating_add(lag));
    }
    sums
}

impl Survey {
    /// Clients choose the names of groups, so each metric has at most `most` series.
    fn into_page(self, most: usize, by_partition: bool) -> Page {
        let (mut page, mut sums, mut singles) = (Page::default(), Vec::new(), Vec::new());
        self.counts.iter().for_each(|(labels, count)| page.add(&metric::GROUPS, *labels, count));
        for (group, kind, lags) in &self.lags {
            sums.extend(
                sum_by_topic(lags).into_iter().map(|(topic, lag)| (lag, [group.as_str(), kind, topic])),
            );
            singles.extend(
                lags.iter().filter(|_| by_partition).map(|(partition, lag)| (*lag, (group, kind, partition))),
            );
        }
        let omitted = self.silent_shards + keep_greatest(&mut sums, most) + keep_greatest(&mut singles, most);
        for (lag, labels) in sums {
            page.add(&metric::GROUP_LAG_RECORDS, labels, lag.unwrap_or_default());
        }
        for (lag, (group, kind, TopicPartition { topic, index })) in singles {
            page.add(
                &metric::GROUP_PARTITION_LAG_RECORDS,
                [group, kind, topic, &index.to_string()],
                lag.unwrap_or_default(),
            );
        }
        page.add(&metric::GROUP_LAGS_OMITTED, [], omitted);
        page
    }
}

/// Drops the unknown ones too, and says how many it dropped.
fn keep_greatest<T>(lags: &mut Vec<(Option<i64>, T)>, most: usize) -> usize {
    let before = lags.len();
    lags.retain(|(lag, _)| lag.is_some());
    lags.sort_by_key(|(lag, _)| Reverse(*lag));
    lags.truncate(most);
    before - lags.len()
}
