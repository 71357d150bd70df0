//! Finds the lag of the groups that this node coordinates, when a scrape asks. It wakes no group that commits offsets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use klamm_config::broker;
use klamm_config::limits::admin::{
    LAG_SURVEY_PATIENCE, LAG_SURVEY_REST_FACTOR, MAX_LAG_AGE, SURVEY_CALL_TIMEOUT,
};
use klamm_machines::group::{Listing, committed_offset, type_name};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{FullName, TopicId, TopicPartition};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::lags::{Lag, lags_behind, share_lags, sum_by_topic};
use super::{Page, metric};
use crate::Node;
use crate::coordinator::{Groups, copies};
use crate::extensions::NodeClient;
use crate::shares::ends::high_watermarks;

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
