//! Feature levels, and the registrations that hold them back.

use klamm_protocol::KafkaError::*;
use klamm_protocol::features::KRAFT_VERSION;

use super::*;

const SAFE: i8 = 2;
const UNSAFE: i8 = 3;
const ELR: &str = ELIGIBLE_LEADER_REPLICAS_VERSION;

fn at_level(level: i16, settings: &[(&str, &str)]) -> Cluster {
    let mut cluster = Cluster::blank(settings);
    cluster.activate(&bootstrap(level));
    cluster
}

fn register_controller(cluster: &mut Cluster, id: i32, max: i16) {
    let feature = controller_registration_request::Feature::default()
        .with_name(text(METADATA_VERSION))
        .with_max_supported_version(max);
    cluster.perform(
        ControllerRegistrationRequest::default().with_controller_id(id).with_features(vec![feature]),
    );
}

fn unregister_controller(cluster: &mut Cluster, controller_id: i32) -> i16 {
    cluster.perform(UnregisterControllerRequest { controller_id }).error_code
}

#[test]
fn a_feature_needs_its_metadata_version_which_may_come_in_the_same_request() {
    let mut cluster = at_level(21, &[]);
    assert_eq!(cluster.update(&[(ELR, 1, UPGRADE)]), InvalidUpdateVersion.code());
    let both = [(ELR, 1, UPGRADE), (METADATA_VERSION, 23, UPGRADE)];
    let end = cluster.end();
    assert_eq!(cluster.perform(feature_updates(&both).with_validate_only(true)).error_code, 0);
    assert_eq!(cluster.end(), end);
    assert_eq!(cluster.update(&both), 0);
    assert_eq!(Vec::from_iter(cluster.image().features().levels()), [(ELR, 1), (METADATA_VERSION, 23)]);
    assert_eq!(cluster.update(&[(ELR, 0, SAFE)]), 0);
    assert!(!cluster.image().features().has_eligible_leaders());
}

#[test]
fn the_metadata_version_goes_down_only_past_levels_that_changed_no_record() {
    for (from, to, is_allowed) in
        [(29, 23, true), (31, 30, true), (30, 29, false), (23, 22, false), (33, 32, false)]
    {
        for kind in [SAFE, UNSAFE] {
            assert_eq!(
                at_level(from, &[]).update(&[(METADATA_VERSION, to, kind)]) == 0,
                is_allowed,
                "{from} to {to}"
            );
        }
    }
}

#[test]
fn one_bad_update_refuses_them_all() {
    let mut cluster = at_level(29, &[]);
    for bad in [
        (METADATA_VERSION, 28, UPGRADE),
        (METADATA_VERSION, 30, SAFE),
        (METADATA_VERSION, 34, UPGRADE),
        (METADATA_VERSION, 29, 0),
        (KRAFT_VERSION, 2, UPGRADE),
        ("group.version", -1, SAFE),
        ("no.such.version", 0, UPGRADE),
    ] {
        assert_eq!(cluster.update(&[bad, (ELR, 1, UPGRADE)]), InvalidUpdateVersion.code(), "{bad:?}");
    }
    assert!(!cluster.image().features().has_eligible_leaders());
}

#[test]
fn a_broker_that_is_down_holds_a_level_back_until_it_is_unregistered() {
    let mut cluster = at_level(29, &[]);
    cluster.perform(registration(2, 1).with_features(vec![supports(METADATA_VERSION, 21, 29)]));
    let refused = cluster.perform(feature_updates(&[(METADATA_VERSION, 30, UPGRADE)]));
    assert!(refused.error_message.unwrap().contains("broker 2 supports only the levels 21 to 29"));

    let unregister = UnregisterBrokerRequest::default().with_broker_id(BrokerId(2));
    assert_eq!(cluster.perform(unregister.clone()).error_code, 0);
    assert_eq!(cluster.perform(unregister).error_code, BrokerIdNotRegistered.code());
    assert_eq!(cluster.update(&[(METADATA_VERSION, 30, UPGRADE)]), 0);
}

#[test]
fn every_voter_must_have_registered_its_support() {
    let mut cluster = at_level(29, &[("controller.quorum.voters", "1@localhost:9093,2@localhost:9094")]);
    let upgrade = [(METADATA_VERSION, 33, UPGRADE)];
    assert_eq!(cluster.update(&upgrade), InvalidUpdateVersion.code());
    register_controller(&mut cluster, 2, 30);
    assert_eq!(cluster.update(&upgrade), InvalidUpdateVersion.code());
    assert_eq!(unregister_controller(&mut cluster, 2), UnsupportedVersion.code());
    register_controller(&mut cluster, 2, 33);
    assert_eq!(cluster.update(&upgrade), 0);

    let codes = [1, 2, 2].map(|id| unregister_controller(&mut cluster, id));
    assert_eq!(codes, [InvalidRequest.code(), 0, 136]);
}

#[test]
fn an_unregistered_broker_loses_its_leaderships_and_its_epoch() {
    let mut cluster = Cluster::with_minimum("2");
    let heartbeat = cluster.heartbeat(1);
    cluster.perform(UnregisterBrokerRequest::default().with_broker_id(BrokerId(1)));
    assert_eq!(cluster.standing(), (2, vec![2, 3], vec![]));
    assert_eq!(cluster.perform(heartbeat).error_code, StaleBrokerEpoch.code());
}
