//! Streams groups.

use klamm_protocol::messages::streams_groups::Topology;
use klamm_protocol::messages::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
use klamm_protocol::records::streams::{CopartitionGroup, Endpoint, Subtopology, TaskIds, TopicInfo};
use klamm_protocol::wire;

use super::modern::beat;
use super::*;

/// `orders` is repartitioned, and then joined with `customers` into a store.
fn topology() -> Vec<Subtopology> {
    let internal = |name| vec![TopicInfo::default().with_name(wire::text(name))];
    let reading = |id, topic| {
        Subtopology::default().with_subtopology_id(wire::text(id)).with_source_topics(vec![wire::text(topic)])
    };
    let joined =
        CopartitionGroup { source_topics: vec![0], repartition_source_topics: vec![0], ..Default::default() };
    vec![
        reading("0", "orders").with_repartition_sink_topics(vec![wire::text("by-customer")]),
        reading("1", "customers")
            .with_repartition_source_topics(internal("by-customer"))
            .with_state_changelog_topics(internal("store"))
            .with_copartition_groups(vec![joined]),
    ]
}

fn joining(id: &str, subtopologies: Vec<Subtopology>) -> StreamsGroupHeartbeatRequest {
    StreamsGroupHeartbeatRequest {
        group_id: wire::text("g"),
        member_id: wire::text(id),
        process_id: Some(wire::text(id)),
        rebalance_timeout_ms: 10_000,
        topology: Some(Topology { epoch: 0, subtopologies }),
        active_tasks: Some(Vec::new()),
        standby_tasks: Some(Vec::new()),
        warmup_tasks: Some(Vec::new()),
        ..Default::default()
    }
}

/// Makes `request` the member's next, as if it had done what it was told.
fn heartbeat(
    script: &mut Script,
    request: &mut StreamsGroupHeartbeatRequest,
) -> (StreamsGroupHeartbeatResponse, Vec<TopicInfo>) {
    check_streams_heartbeat(request).unwrap();
    let (response, missing): (StreamsGroupHeartbeatResponse, _) =
        *script.request::<Box<(_, Vec<TopicInfo>)>>(ModernRequest::Streams(beat(request.clone()))).unwrap();
    (request.member_epoch, request.topology) = (response.member_epoch, None);
    if response.active_tasks.is_some() {
        (request.active_tasks, request.standby_tasks) =
            (response.active_tasks.clone(), response.standby_tasks.clone());
    }
    (response, missing)
}

fn statuses(response: &StreamsGroupHeartbeatResponse) -> Vec<i8> {
    response.status.iter().flatten().map(|status| status.status_code).collect()
}

fn tasks(list: &Option<Vec<TaskIds>>) -> Vec<String> {
    list.iter()
        .flatten()
        .flat_map(|ids| ids.partitions.iter().map(|it| format!("{}_{it}", ids.subtopology_id)))
        .collect()
}

fn ready(settings: &[(&str, &str)]) -> Script {
    let mut script = Script::modern(settings);
    ["orders", "customers", "by-customer", "store"].iter().for_each(|name| _ = script.grow(name, 2));
    script
}

#[test]
fn tasks_run_once_the_internal_topics_exist_with_the_size_of_what_they_are_joined_with() {
    let (mut script, mut a) = (Script::modern(&[]), joining("a", topology()));
    script.grow("orders", 3);
    assert_eq!(
        (statuses(&heartbeat(&mut script, &mut a).0), script.state()),
        (vec![1], Some(State::NotReady))
    );
    script.grow("customers", 2);
    let (response, missing) = heartbeat(&mut script, &mut a);
    let missing: Vec<_> = missing.iter().map(|topic| (topic.name.as_str(), topic.partitions)).collect();
    assert_eq!((statuses(&response), &missing[..]), (vec![3], &[("by-customer", 2), ("store", 2)][..]));
    missing.into_iter().for_each(|(name, partitions)| _ = script.grow(name, partitions));
    assert_eq!(statuses(&heartbeat(&mut script, &mut a).0), [0; 0]);
    assert_eq!(tasks(&a.active_tasks), ["0_0", "0_1", "0_2", "1_0", "1_1"]);

    script.restart();
    let epoch = a.member_epoch;
    assert_eq!((heartbeat(&mut script, &mut a).0.member_epoch, script.state()), (epoch, Some(State::Stable)));
    script.grow("customers", 3);
    assert_eq!((statuses(&heartbeat(&mut script, &mut a).0), tasks(&a.active_tasks)), (vec![2], vec![]));
}

#[test]
fn a_topology_that_no_topics_could_fit_is_refused() {
    let faults: [fn(&mut Vec<Subtopology>); 7] = [
        |it| it[0].repartition_sink_topics.clear(),
        |it| it[0].source_topics.clear(),
        |it| it[0].source_topics[0] = wire::text("__consumer_offsets"),
        |it| it[0].source_topics[0] = wire::text("a b"),
        |it| it[0].subtopology_id = wire::text("1"),
        |it| it[1].state_changelog_topics[0].partitions = 2,
        |it| it[1].copartition_groups[0].source_topics[0] = 1,
    ];
    for (nth, fault) in faults.into_iter().enumerate() {
        let mut subtopologies = topology();
        fault(&mut subtopologies);
        assert_eq!(
            check_streams_heartbeat(&joining("a", subtopologies)).unwrap_err().error,
            KafkaError::StreamsInvalidTopology,
            "{nth}"
        );
    }
    let mut script = ready(&[]);
    heartbeat(&mut script, &mut joining("a", topology()));
    script.assert_refused(
        ModernRequest::Streams(beat(joining("b", topology()[..1].to_vec()))),
        KafkaError::InvalidRequest,
    );
}

#[test]
fn a_standby_stays_open_until_it_becomes_active_and_endpoints_say_who_has_what() {
    let mut script = ready(&[("group.streams.num.standby.replicas", "1")]);
    let mut members = ["a", "b"].map(|id| {
        joining(id, topology()).with_user_endpoint(Some(Endpoint { host: wire::text(id), port: 80 }))
    });
    (0..8).for_each(|nth| drop(heartbeat(&mut script, &mut members[nth % 2])));
    let [a, b] = &mut members;
    assert_eq!(
        [&a.active_tasks, &a.standby_tasks, &b.active_tasks, &b.standby_tasks]
            .map(tasks)
            .map(|it| it.join(" ")),
        ["0_0 1_0", "1_1", "0_1 1_1", "1_0"]
    );
    let endpoints = heartbeat(&mut script, a).0.partitions_by_user_endpoint.unwrap();
    let standby: Vec<_> =
        endpoints[1].standby_partitions.iter().map(|it| (it.topic.as_str(), &it.partitions[..])).collect();
    assert_eq!(
        (endpoints[1].user_endpoint.host.as_str(), standby),
        ("b", vec![("by-customer", &[0][..]), ("customers", &[0])])
    );

    (b.member_epoch, b.shutdown_application) = (-1, true);
    heartbeat(&mut script, b);
    assert_eq!(statuses(&heartbeat(&mut script, a).0), [4]);
    assert_eq!((tasks(&a.active_tasks).len(), tasks(&a.standby_tasks).len()), (4, 0));
}

#[test]
fn an_active_task_becomes_a_standby_in_one_answer() {
    let mut script = ready(&[("group.streams.num.standby.replicas", "1")]);
    let [mut a, mut b] = ["a", "b"].map(|id| joining(id, topology()));
    heartbeat(&mut script, &mut a);
    heartbeat(&mut script, &mut b);
    heartbeat(&mut script, &mut a);
    assert_eq!([&a.active_tasks, &a.standby_tasks].map(tasks).map(|it| it.join(" ")), ["0_0 1_0", "1_1"]);
    heartbeat(&mut script, &mut b);
    assert_eq!(tasks(&b.active_tasks), [""; 0]);
}
