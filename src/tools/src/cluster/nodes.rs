//! The nodes of a cluster: its brokers and its quorum.

use klamm_config::Address;
use klamm_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::{
    DescribeClusterRequest, DescribeLogDirsRequest, DescribeQuorumRequest, UnregisterBrokerRequest,
};
use klamm_protocol::{DirectoryId, METADATA_TOPIC};

use crate::client::{Client, is_klamm, text};
use crate::failure::{Failure, check, check_said, only};
use crate::table::{Table, row};
use crate::terminal::Terminal;

const FIRST_VERSION_WITH_FENCED_BROKERS: i16 = 2;

pub(super) fn brokers(client: &mut Client) -> Result<Table, Failure> {
    let partitions = client.partitions_of(&[])?;
    let mut table =
        Table::new(&["broker", "address", "rack", "state", "software", "replicas", "leaders", "out_of_sync"]);
    for broker in registered(client)? {
        let (id, address) =
            (broker.broker_id.0, Address { host: broker.host.to_string(), port: broker.port as u16 });
        let is_up = !broker.is_fenced && client.broker(id).is_ok();
        let held = || partitions.iter().filter(|it| it.replicas.contains(&id));
        table.push(row![
            id,
            address.to_string(),
            broker.rack.as_deref(),
            if broker.is_fenced {
                "fenced"
            } else if !is_up {
                "unreachable"
            } else if is_cordoned(client, id).unwrap_or(false) {
                "cordoned"
            } else {
                "active"
            },
            is_up.then(|| is_klamm(client, id).ok()).flatten().map(|it| if it { "klamm" } else { "kafka" }),
            held().count(),
            held().filter(|it| it.leader == Some(id)).count(),
            held().filter(|it| !it.isr.contains(&id)).count(),
        ]);
    }
    Ok(table)
}

/// Whether a cordon leaves it no directory for new replicas.
pub(super) fn is_cordoned(client: &mut Client, broker: i32) -> Result<bool, Failure> {
    let request = DescribeLogDirsRequest::default();
    let directories = client.ask_broker(broker, &request, |it| check(it.error_code).map(|()| it.results))?;
    let mut working = directories.iter().filter(|it| it.error_code == 0).peekable();
    // Kafka may list no directory when no partition is asked about.
    Ok(working.peek().is_some() && working.all(|it| it.is_cordoned))
}

/// In order of id. Before Kafka 4.0 the fenced ones are missing.
pub(super) fn registered(client: &mut Client) -> Result<Vec<DescribeClusterBroker>, Failure> {
    client.brokers()?;
    let lists_fenced =
        client.any()?.version_of::<DescribeClusterRequest>()? >= FIRST_VERSION_WITH_FENCED_BROKERS;
    let request = DescribeClusterRequest::default().with_include_fenced_brokers(lists_fenced);
    let mut brokers =
        client.ask(&request, |it| check_said(it.error_code, &it.error_message).map(|()| it.brokers))?;
    brokers.sort_by_key(|it| it.broker_id);
    Ok(brokers)
}

pub(super) fn unregister(client: &mut Client, terminal: &Terminal, broker: i32) -> Result<Table, Failure> {
    let held = client.partitions_of(&[])?.iter().filter(|it| it.replicas.contains(&broker)).count();
    if held > 0 || client.brokers()?.iter().any(|it| it.id == broker) {
        return Err(Failure::new(format!(
            "Drain and stop broker {broker} first. It runs, or has replicas ({held})."
        )));
    }
    terminal.confirm(&format!("remove broker {broker} from the cluster"))?;
    let request = UnregisterBrokerRequest::default().with_broker_id(broker.into());
    client.order(&request, |it| check_said(it.error_code, &it.error_message))?;
    Ok(Table::of(&["broker", "outcome"], [row![broker, "unregistered"]]))
}

pub(super) fn quorum(client: &mut Client) -> Result<Table, Failure> {
    let log = TopicData::default()
        .with_topic_name(text(METADATA_TOPIC))
        .with_partitions(vec![PartitionData::default()]);
    let log = client.ask(&DescribeQuorumRequest::default().with_topics(vec![log]), |response| {
        check_said(response.error_code, &response.error_message)?;
        let log = only(only(response.topics)?.partitions)?;
        check_said(log.error_code, &log.error_message).map(|()| log)
    })?;
    let leader =
        log.current_voters.iter().find(|it| it.replica_id == log.leader_id).cloned().unwrap_or_default();
    let voters = log
        .current_voters
        .iter()
        .map(|it| (it, if it.replica_id == log.leader_id { "leader" } else { "follower" }));
    let mut all: Vec<_> = voters.chain(log.observers.iter().map(|it| (it, "observer"))).collect();
    all.sort_by_key(|(it, _)| it.replica_id);
    let rows = all.into_iter().map(|(it, role)| {
        let behind = |ahead: i64, own: i64| (own >= 0).then(|| (ahead - own).max(0));
        row![
            it.replica_id.0,
            role,
            log.leader_epoch,
            Some(it.log_end_offset).filter(|&it| it >= 0),
            behind(leader.log_end_offset, it.log_end_offset),
            behind(leader.last_caught_up_timestamp, it.last_caught_up_timestamp),
            Some(it.replica_directory_id).filter(|it| !it.is_nil()).map(|it| DirectoryId(it).to_string()),
        ]
    });
    Ok(Table::of(&["node", "role", "epoch", "end", "lag", "lag_ms", "directory"], rows))
}
