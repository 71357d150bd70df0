//! Begins and cancels reassignments.

use std::collections::BTreeSet;
use std::path::Path;

use clap::Args;
use klamm_config::broker;
use klamm_protocol::messages::AlterPartitionReassignmentsRequest;
use klamm_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use klamm_protocol::{KafkaError, TopicPartition};

use super::elections::hold_elections;
use super::nodes::{is_cordoned, registered};
use super::plan::{self, Brokers, Layout};
use super::progress::{Move, follow, under_way};
use super::requested::{parse_move, read_moves};
use super::throttles::{set_throttles, throttled_replicas};
use crate::client::{Client, Resource, by_topic, partition_of, text};
use crate::failure::{Failure, check_said, unless};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted, remark};

#[derive(Args)]
pub struct Manner {
    /// The bytes a second that each broker may send, and receive, for these moves.
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(i64).range(1..))]
    throttle: Option<i64>,
    /// Only show the moves.
    #[arg(long)]
    dry_run: bool,
    /// Return once the moves have begun. `klamm cluster moves` shows them.
    #[arg(long)]
    no_wait: bool,
}

pub(super) fn reassign(
    client: &mut Client,
    terminal: &Terminal,
    listed: &[String],
    file: Option<&Path>,
    manner: &Manner,
) -> Result<Table, Failure> {
    let wanted = file.map_or_else(|| listed.iter().map(|it| parse_move(it)).collect(), read_moves)?;
    let known = layout_of(client, &Vec::from_iter(wanted.keys().map(|it| it.topic.to_string())))?;
    if let Some(missing) = wanted.keys().find(|it| !known.contains_key(it)) {
        return Err(Failure::new(format!("There is no partition {missing}.")));
    }
    let brokers = BTreeSet::from_iter(registered(client)?.iter().map(|it| it.broker_id.0));
    for (partition, replicas) in &wanted {
        let is_sound = |id: &i32| brokers.contains(id) || known[partition].contains(id);
        if replicas.is_empty()
            || BTreeSet::from_iter(replicas.iter().filter(|id| is_sound(id))).len() < replicas.len()
        {
            return Err(Failure::new(format!(
                "{partition} cannot be on {replicas:?}. Name some of {brokers:?}, each once."
            )));
        }
    }
    // Such a partition lists its old replicas and its new ones, so it cannot be told whether that would be a change.
    if let Some(moving) = under_way(client)?.keys().find(|it| wanted.contains_key(it)) {
        return Err(Failure::new(format!(
            "{moving} is still moving. `klamm cluster moves` can wait for that, or cancel it."
        )));
    }
    carry_out(client, terminal, &known, wanted, manner, None)
}

pub(super) fn drain(
    client: &mut Client,
    terminal: &Terminal,
    id: i32,
    manner: &Manner,
) -> Result<Table, Failure> {
    let (before, mut brokers) = (settled_layout(client, &[])?, brokers(client)?);
    if registered(client)?.iter().all(|it| it.broker_id.0 != id)
        && before.values().all(|it| !it.contains(&id))
    {
        return Err(Failure::new(format!("There is no broker {id}.")));
    }
    brokers.open.remove(&id);
    let mut after = before.clone();
    plan::drain(&mut after, &brokers, id).map_err(|partition| {
        Failure::new(format!("Every other broker has a replica of {partition} already, or is down or cordoned. Add a broker first."))
    })?;
    carry_out(client, terminal, &before, after, manner, Some(id))
}

fn cordon(client: &mut Client, id: i32) {
    let key = broker::CORDONED_LOG_DIRS.name();
    let is_known =
        Resource::broker(id).settings(client).is_ok_and(|all| all.iter().any(|it| *it.name == *key));
    match is_known && Resource::broker(id).change(client, &[(key, Some("*".to_owned()))]).is_ok() {
        true => tell_of_cordon(id),
        false => {
            remark(&format!("Broker {id} cannot be cordoned, so new partitions may still be put on it."))
        }
    }
}

fn tell_of_cordon(id: i32) {
    let key = broker::CORDONED_LOG_DIRS.name();
    remark(&format!(
        "Broker {id} is cordoned and gets no replica, until `klamm config unset --broker {id} {key}`."
    ));
}

pub(super) fn balance(
    client: &mut Client,
    terminal: &Terminal,
    topics: &[String],
    manner: &Manner,
) -> Result<Table, Failure> {
    let before = settled_layout(client, topics)?;
    let mut after = before.clone();
    plan::balance(&mut after, &brokers(client)?);
    carry_out(client, terminal, &before, after, manner, None)
}

pub(super) fn moves(
    client: &mut Client,
    terminal: &Terminal,
    wait: bool,
    cancel: bool,
    unthrottle: bool,
) -> Result<Table, Failure> {
    let (moves, mut table) =
        (under_way(client)?, Table::new(&["topic", "partition", "replicas", "adding", "removing"]));
    if cancel && !moves.is_empty() {
        terminal.confirm(&format!("cancel the moves of {}", counted(moves.len(), "partition")))?;
    }
    if unthrottle {
        terminal.confirm("remove every throttle of replication, whoever has set it")?;
    }
    if cancel {
        submit(client, moves.keys().map(|it| (it, None)), &mut table)?;
    } else if wait {
        let target = |it: &Move| it.replicas.iter().copied().filter(|id| !it.removing.contains(id)).collect();
        finish(
            client,
            &moves.iter().map(|(partition, it)| (partition.clone(), target(it))).collect(),
            &mut table,
        )?;
    }
    if unthrottle {
        let topics = client.all_topics()?.into_iter().map(|it| (it.name.to_string(), [None, None])).collect();
        set_throttles(client, &topics, None)?;
    }
    for (it, moving) in if cancel || wait { under_way(client)? } else { moves } {
        table.push(row![it.topic.as_str(), it.index, moving.replicas, moving.adding, moving.removing]);
    }
    Ok(table)
}

/// A broker that is `leaving` is cordoned once the plan is agreed to, even if nothing is to move.
fn carry_out(
    client: &mut Client,
    terminal: &Terminal,
    before: &Layout,
    mut after: Layout,
    manner: &Manner,
    leaving: Option<i32>,
) -> Result<Table, Failure> {
    after.retain(|partition, replicas| before[partition] != *replicas);
    let mut table = Table::new(&["topic", "partition", "before", "after"]);
    if after.is_empty() {
        remark("Nothing needs to move.");
    }
    if !manner.dry_run && (!after.is_empty() || leaving.is_some()) {
        let dropped =
            after.iter().flat_map(|(it, replicas)| before[it].iter().filter(|id| !replicas.contains(id)));
        let (moved, dropped) = (counted(after.len(), "partition"), counted(dropped.count(), "old replica"));
        let cordoned = leaving.map(|id| format!("cordon broker {id}, ")).unwrap_or_default();
        terminal.confirm(&format!("{cordoned}reassign {moved}, and then delete {dropped}"))?;
        leaving.into_iter().for_each(|id| cordon(client, id));
        move_replicas(client, before, &mut after, manner, &mut table)?;
    }
    after
        .iter()
        .for_each(|(it, replicas)| table.push(row![it.topic.as_str(), it.index, before[it], replicas]));
    Ok(table)
}

/// It takes the moves that are refused out of `after`.
fn move_replicas(
    client: &mut Client,
    before: &Layout,
    after: &mut Layout,
    manner: &Manner,
    table: &mut Table,
) -> Result<(), Failure> {
    let throttled = manner.throttle.map(|_| throttled_replicas(before, after));
    throttled.iter().try_for_each(|topics| set_throttles(client, topics, manner.throttle))?;
    let refused = submit(client, after.iter().map(|(it, replicas)| (it, Some(replicas))), table)?;
    after.retain(|it, _| !refused.contains(it));
    if manner.no_wait {
        throttled
            .iter()
            .for_each(|_| remark("The throttle stays until `klamm cluster moves --wait --unthrottle`."));
        return Ok(());
    }
    finish(client, after, table)?;
    let unthrottled = throttled.map(|topics| topics.into_keys().map(|topic| (topic, [None, None])).collect());
    unthrottled.iter().try_for_each(|topics| set_throttles(client, topics, None))
}

/// Waits for the moves, and has the preferred replicas lead.
fn finish(client: &mut Client, wanted: &Layout, table: &mut Table) -> Result<(), Failure> {
    let partitions = wanted.keys().cloned().collect();
    follow(client, &partitions)?;
    for (it, outcome) in hold_elections(client, &partitions, false)? {
        outcome.unwrap_or_else(|cause| remark(&format!("{it} keeps its leader for now: {cause}")));
    }
    client.persist(|client| confirm_layout(client, wanted)).unwrap_or_else(|failure| table.fail(failure));
    Ok(())
}

/// A move also ends when someone cancels it.
fn confirm_layout(client: &mut Client, wanted: &Layout) -> Result<(), Failure> {
    let now = layout_of(client, &[])?;
    match wanted.iter().find(|(it, replicas)| now.get(it).is_some_and(|now| now != *replicas)) {
        Some((it, _)) => {
            Err(Failure::passing(format!("{it} has ended up on {:?}. Was its move cancelled?", now[it])))
        }
        None => Ok(()),
    }
}

/// Without replicas, a partition's move is cancelled. It gives those that are refused, and has `table` say why.
fn submit<'a>(
    client: &mut Client,
    moves: impl Iterator<Item = (&'a TopicPartition, Option<&'a Vec<i32>>)>,
    table: &mut Table,
) -> Result<BTreeSet<TopicPartition>, Failure> {
    let moves = moves.map(|(it, replicas)| {
        let replicas = replicas.map(|ids| ids.iter().map(|&id| id.into()).collect());
        (it, ReassignablePartition::default().with_partition_index(it.index).with_replicas(replicas))
    });
    let topics = by_topic(moves, |name, partitions| {
        ReassignableTopic::default().with_name(text(name)).with_partitions(partitions)
    });
    let request = AlterPartitionReassignmentsRequest::default()
        .with_topics(topics)
        .with_timeout_ms(client.timeout_ms());
    let topics =
        client.order(&request, |it| check_said(it.error_code, &it.error_message).map(|()| it.responses))?;
    let mut refused = BTreeSet::new();
    for (topic, it) in topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it))) {
        if let Err(failure) =
            unless(KafkaError::NoReassignmentInProgress, check_said(it.error_code, &it.error_message))
        {
            let partition = partition_of(&topic.name, it.partition_index);
            table.fail(failure.about(&partition));
            refused.insert(partition);
        }
    }
    Ok(refused)
}

fn layout_of(client: &mut Client, topics: &[String]) -> Result<Layout, Failure> {
    Ok(client.partitions_of(topics)?.into_iter().map(|it| (it.name, it.replicas)).collect())
}

/// A partition that is moving lists its old replicas and its new ones, and no plan can start from that.
fn settled_layout(client: &mut Client, topics: &[String]) -> Result<Layout, Failure> {
    match under_way(client)?.len() {
        0 => layout_of(client, topics),
        count => Err(Failure::new(format!(
            "{} still moving. `klamm cluster moves --wait` waits for that.",
            counted(count, "partition")
        ))),
    }
}

fn brokers(client: &mut Client) -> Result<Brokers, Failure> {
    let racks = registered(client)?
        .into_iter()
        .filter_map(|it| Some((it.broker_id.0, it.rack?.to_string())))
        .collect();
    let mut open = BTreeSet::new();
    for id in client.brokers()?.iter().map(|it| it.id) {
        if is_cordoned(client, id)? {
            tell_of_cordon(id);
        } else {
            open.insert(id);
        }
    }
    Ok(Brokers { open, racks })
}
