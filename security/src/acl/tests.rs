use klamm_config::Settings;
use proptest::prelude::*;
use proptest::sample::select;

use super::Operation::*;
use super::PatternType::*;
use super::Permission::*;
use super::*;
use crate::seeded;

fn acl(
    permission: Permission,
    operation: Operation,
    (pattern, name): (PatternType, &str),
    who: &str,
    host: &str,
) -> Acl {
    Acl {
        resource_type: ResourceType::Topic as i8,
        resource_name: name.into(),
        pattern_type: pattern as i8,
        principal: who.into(),
        host: host.into(),
        operation: operation as i8,
        permission: permission as i8,
    }
}

fn stored(all: &[Acl]) -> Acls {
    let mut acls = Acls::default();
    (0..).zip(all).for_each(|(number, acl)| acls.insert(AclId::from_u128(number), acl.clone()));
    acls
}

fn ask<T>(operation: Operation, topic: &str, with: impl FnOnce(&Question) -> T) -> T {
    let (principal, resource) = (&Principal::user("alice"), Resource::topic(topic));
    with(&Question { principal, host: [10, 0, 0, 7].into(), operation, resource })
}

fn allows(all: &[Acl], operation: Operation, topic: &str) -> bool {
    ask(operation, topic, |question| Policy::default().decide(&stored(all), question).allows())
}

#[test]
fn a_denial_outweighs_any_grant_but_does_not_reach_implied_operations() {
    let all = [
        acl(Allow, All, (Literal, "orders"), "User:alice", "*"),
        acl(Deny, Read, (Prefixed, "or"), "User:*", "10.0.0.0/8"),
    ];
    assert!(
        !allows(&all, Read, "orders") && allows(&all, Describe, "orders") && !allows(&all, Write, "other")
    );
}

#[test]
fn everyone_is_allowed_only_where_no_acl_is_about_the_resource() {
    let policy =
        Policy::new(&Settings::from_pairs(&[("allow.everyone.if.no.acl.found", "true")]).unwrap()).unwrap();
    let acls = stored(&[acl(Allow, Read, (Prefixed, "or"), "User:bob", "*")]);
    let allows = |topic| ask(Write, topic, |question| policy.decide(&acls, question).allows());
    assert!(!allows("orders") && allows("o"));
}

#[test]
fn writing_to_some_topic_needs_a_grant_that_no_denial_covers_whole() {
    let grant = acl(Allow, Write, (Prefixed, "orders"), "User:alice", "*");
    let allows = |denied| {
        let acls = stored(&[grant.clone(), acl(Deny, Write, denied, "User:alice", "*")]);
        ask(Write, "", |question| Policy::default().decide_for_any(&acls, question).allows())
    };
    assert!(allows((Literal, "orders")) && allows((Prefixed, "orders.eu")));
    assert!(!allows((Prefixed, "or")) && !allows((Literal, "*")));
}

fn any_acl() -> impl Strategy<Value = Acl> {
    let pattern = (select(vec![Literal, Prefixed]), select(vec!["*", "a", "ab", "abc", "b"]));
    let (who, host) =
        (["User:alice", "User:bob", "User:*", "Group:alice"], ["*", "10.0.0.7", "10.0.0.0/30", "10.0.0.0/8"]);
    (
        select(vec![Allow, Deny]),
        select(vec![All, Read, Describe, AlterConfigs]),
        pattern,
        select(who.to_vec()),
        select(host.to_vec()),
    )
        .prop_map(|(permission, operation, pattern, who, host)| {
            acl(permission, operation, pattern, who, host)
        })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_index_decides_as_a_walk_through_every_acl_does(
        all in prop::collection::vec(any_acl(), 0..12),
        removed in 0..12_usize,
        operation in select(vec![Read, Describe, DescribeConfigs]),
        topic in "[ab]{1,2}c?",
    ) {
        let mut acls = stored(&all);
        (0..removed).for_each(|number| acls.remove(AclId::from_u128(number as u128)));
        let bearing = all.iter().skip(removed).filter(|acl| {
            let name = &*acl.resource_name;
            let covers = if acl.is_prefixed() { topic.starts_with(name) } else { name == "*" || name == topic };
            covers && ["User:alice", "User:*"].contains(&&*acl.principal) && &*acl.host != "10.0.0.0/30"
        });
        let has = |permission: Permission, operations: &[Operation]| {
            bearing.clone().any(|acl| acl.permission == permission as i8 && operations.iter().any(|it| *it as i8 == acl.operation))
        };
        let stronger = if operation == DescribeConfigs { AlterConfigs } else { Read };
        let expected = has(Allow, &[All, operation, stronger]) && !has(Deny, &[All, operation]);
        prop_assert_eq!(ask(operation, &topic, |question| Policy::default().decide(&acls, question).allows()), expected);
        prop_assert_eq!(acls.holds_nothing(), removed >= all.len());
    }

    #[test]
    fn a_filters_candidates_hold_all_that_it_matches(
        all in prop::collection::vec(any_acl(), 0..12),
        resource_name in prop::option::of("[ab*]{1,2}c?"),
        pattern_type in 1..=4_i8,
        principal in prop::option::of(select(vec!["User:alice", "User:*"])),
    ) {
        let resource_name = resource_name.as_deref();
        let filter = Filter { resource_type: ANY, resource_name, pattern_type, principal, host: None, operation: ANY, permission: ANY };
        let acls = stored(&all);
        let found = acls.candidates(&filter).filter(|(_, acl)| filter.matches(acl));
        prop_assert_eq!(found.count(), all.iter().filter(|acl| filter.matches(acl)).count());
    }
}
