//! Shows, moves and deletes the offsets of groups. For a share group those are where it starts.

use std::collections::BTreeMap;

use clap::Args;
use klamm_config::quoted;
use klamm_protocol::TopicPartition;
use klamm_protocol::codes::LATEST;
use klamm_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use klamm_protocol::messages::share_groups::{AskedGroup, DoomedTopic, PartitionStart, TopicStarts};
use klamm_protocol::messages::{
    AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest, DescribeShareGroupOffsetsRequest,
    OffsetDeleteRequest,
};
use serde_json::Value;

use super::{Group, Kind, find, members};
use crate::client::{Client, Key, by_topic, partition_of, text};
use crate::failure::{Failure, check, check_said, only};
use crate::position::{Offsets, Position, within_logs};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted};

#[derive(Args)]
pub struct Reset {
    group: String,
    /// Where it reads next.
    #[arg(long, value_name = "POSITION", allow_negative_numbers = true, required_unless_present = "shift")]
    to: Option<Position>,
    /// Move each offset by so many records, forwards or back.
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true, conflicts_with = "to")]
    shift: Option<i64>,
    /// Every partition of this topic [default: the topics in which it has offsets]. May be repeated.
    #[arg(short, long)]
    topic: Vec<String>,
    /// Only these partitions.
    #[arg(short, long, value_delimiter = ',', requires = "topic")]
    partition: Vec<i32>,
    /// If the group does not exist yet, it becomes a share group.
    #[arg(long)]
    share: bool,
    /// Only show what would be done.
    #[arg(long)]
    dry_run: bool,
}

/// The offset in each partition, and for a share group the lag.
type Progress = BTreeMap<TopicPartition, (Option<i64>, Option<i64>)>;

pub(super) fn lags(client: &mut Client, groups: Vec<Group>) -> Table {
    let mut table = Table::new(&["group", "topic", "partition", "offset", "end", "lag", "client_id", "host"]);
    for group in &groups {
        let rows = lag_rows(client, group, &mut table);
        table.add(&group.name, rows);
    }
    table
}

pub(super) fn reset(client: &mut Client, terminal: &Terminal, reset: &Reset) -> Result<Table, Failure> {
    let (name, group) = (&reset.group, find(client, &reset.group)?);
    let is_share = group.as_ref().map_or(reset.share, |it| it.kind == Kind::Share);
    let before = group.as_ref().map_or(Ok(Progress::new()), |it| progress(client, it))?;
    let refuse = |why: &str| Err(Failure::new(format!("The group {} {why}.", quoted(name))));
    let mut topics = if reset.topic.is_empty() {
        Vec::from_iter(before.keys().map(|it| it.topic.to_string()))
    } else {
        reset.topic.clone()
    };
    topics.dedup();
    match &group {
        Some(_) if reset.share && !is_share => return refuse("is no share group"),
        Some(group) if !reset.dry_run && !members::of(client, group)?.is_empty() => {
            return refuse("has members. Stop them first");
        }
        None if topics.is_empty() => return refuse("does not exist. To create it, name a --topic"),
        _ if topics.is_empty() => return refuse("has no offsets. Name a --topic"),
        _ => {}
    }
    let mut partitions = Vec::new();
    for topic in &topics {
        partitions.extend(client.partitions(topic, &reset.partition)?);
    }
    let offset_in = |partition: &TopicPartition| before.get(partition).and_then(|(offset, _)| *offset);
    let after = match (reset.to, reset.shift.unwrap_or_default()) {
        (Some(position), _) => position.find(client, &partitions)?,
        (None, shift) => {
            partitions.retain(|it| offset_in(it).is_some());
            within_logs(client, &partitions, |it, _| offset_in(it).unwrap_or_default().saturating_add(shift))?
        }
    };
    if after.is_empty() {
        return refuse("has no offsets there to shift");
    }
    if !reset.dry_run {
        terminal.confirm(&format!(
            "replace the offsets of {} in {}",
            quoted(name),
            counted(after.len(), "partition")
        ))?;
        if is_share { restart_share(client, name, &after)? } else { client.commit(name, None, &after)? }
    }
    let rows =
        after.iter().map(|(it, offset)| row![name, it.topic.as_str(), it.index, offset_in(it), offset]);
    Ok(Table::of(&["group", "topic", "partition", "before", "after"], rows))
}

pub(super) fn forget(
    client: &mut Client,
    terminal: &Terminal,
    group: &Group,
    topics: &[String],
) -> Result<Table, Failure> {
    let (key, mut known) = (Key::Group(&group.name), progress(client, group)?);
    known.retain(|it, _| topics.iter().any(|topic| **topic == *it.topic));
    if let Some(topic) = topics.iter().find(|topic| known.keys().all(|it| ***topic != *it.topic)) {
        return Err(Failure::new(format!(
            "The group {} has no offsets in {}.",
            quoted(&group.name),
            quoted(topic)
        )));
    }
    terminal.confirm(&format!(
        "delete the offsets of {} in {}",
        quoted(&group.name),
        counted(known.len(), "partition")
    ))?;
    if group.kind == Kind::Share {
        let topics = topics.iter().map(|it| DoomedTopic { topic_name: text(it) }).collect();
        client.ask_coordinator(
            key,
            &DeleteShareGroupOffsetsRequest { group_id: text(&group.name), topics },
            |response| {
                check_said(response.error_code, &response.error_message)?;
                response.responses.iter().try_for_each(|it| check_said(it.error_code, &it.error_message))
            },
        )?;
    } else {
        let doomed = known
            .keys()
            .map(|it| (it, OffsetDeleteRequestPartition::default().with_partition_index(it.index)));
        let topics = by_topic(doomed, |name, all| {
            OffsetDeleteRequestTopic::default().with_name(text(name)).with_partitions(all)
        });
        client.ask_coordinator(
            key,
            &OffsetDeleteRequest::default().with_group_id(text(&group.name)).with_topics(topics),
            |response| {
                check(response.error_code)?;
                response.topics.iter().flat_map(|it| &it.partitions).try_for_each(|it| check(it.error_code))
            },
        )?;
    }
    Ok(Table::of(
        &["group", "topic", "outcome"],
        topics.iter().map(|topic| row![group.name, topic, "forgotten"]),
    ))
}

/// A partition that is assigned has a row even before its first commit.
fn lag_rows(client: &mut Client, group: &Group, table: &mut Table) -> Result<Vec<Vec<Value>>, Failure> {
    let (mut progress, members) = (progress(client, group)?, members::of(client, group)?);
    let mut owners = BTreeMap::new();
    for member in members.iter().filter(|_| matches!(group.kind, Kind::Classic | Kind::Consumer)) {
        let partitions = member.assignment.iter().filter_map(|it| it.rsplit_once('-'));
        owners.extend(
            partitions.filter_map(|(topic, index)| Some((partition_of(topic, index.parse().ok()?), member))),
        );
    }
    owners.keys().for_each(|partition| _ = progress.entry(partition.clone()).or_default());
    let ends = client.available_offsets(&Vec::from_iter(progress.keys().cloned()), LATEST)?;
    if let Some(unknown) = progress.keys().find(|it| !ends.contains_key(it)) {
        table.fail(Failure::new(format!(
            "The lag of {} in {unknown} is unknown: no leader tells its end.",
            quoted(&group.name)
        )));
    }
    let rows = progress.iter().map(|(it, &(offset, share_lag))| {
        let (end, owner) = (ends.get(it), owners.get(it));
        let lag = if group.kind == Kind::Share {
            share_lag
        } else {
            end.zip(offset).map(|(end, offset)| (end - offset).max(0))
        };
        row![
            group.name,
            it.topic.as_str(),
            it.index,
            offset,
            end,
            lag,
            owner.map(|it| &it.client_id),
            owner.map(|it| &it.host)
        ]
    });
    Ok(rows.collect())
}

fn progress(client: &mut Client, group: &Group) -> Result<Progress, Failure> {
    if group.kind != Kind::Share {
        return Ok(client
            .committed(&group.name)?
            .into_iter()
            .map(|(it, offset)| (it, (Some(offset), None)))
            .collect());
    }
    let request = DescribeShareGroupOffsetsRequest {
        groups: vec![AskedGroup { group_id: text(&group.name), topics: None }],
    };
    client.ask_coordinator(Key::Group(&group.name), &request, |response| {
        let (described, mut progress) = (only(response.groups)?, Progress::new());
        let known = |number: i64| (number >= 0).then_some(number);
        for topic in &described.topics {
            for it in &topic.partitions {
                check_said(it.error_code, &it.error_message)?;
                progress.insert(
                    partition_of(&topic.topic_name, it.partition_index),
                    (known(it.start_offset), known(it.lag)),
                );
            }
        }
        check_said(described.error_code, &described.error_message).map(|()| progress)
    })
}

fn restart_share(client: &mut Client, group: &str, offsets: &Offsets) -> Result<(), Failure> {
    let starts = offsets
        .iter()
        .map(|(it, &start_offset)| (it, PartitionStart { partition_index: it.index, start_offset }));
    let topics = by_topic(starts, |name, partitions| TopicStarts { topic_name: text(name), partitions });
    client.ask_coordinator(
        Key::Group(group),
        &AlterShareGroupOffsetsRequest { group_id: text(group), topics },
        |response| {
            check_said(response.error_code, &response.error_message)?;
            response
                .responses
                .iter()
                .flat_map(|it| &it.partitions)
                .try_for_each(|it| check_said(it.error_code, &it.error_message))
        },
    )
}
