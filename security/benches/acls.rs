//! What one decision costs among 100 ACLs and among 100,000.
//!
//! `cargo bench --workspace --bench acls`

use std::hint::black_box;
use std::time::Instant;

use klamm_security::Principal;
use klamm_security::acl::{
    Acl, AclId, Acls, Operation, PatternType, Permission, Policy, Question, Resource, ResourceType,
};

const DECISIONS: usize = 2_000_000;
const ACTIVE_TEAMS: usize = 50;

fn main() {
    let [few, many] = [100, 100_000].map(decision_ns);
    println!("100 ACLs: {few:.0} ns   100,000 ACLs: {many:.0} ns   ratio {:.2}", many / few);
}

/// Each team may write one topic and read a prefix. Fifty of them ask, and a third of their questions are denied.
fn decision_ns(count: usize) -> f64 {
    let (mut acls, teams) = (Acls::default(), count / 2);
    for team in 0..teams {
        let grants = [
            (Operation::Write, PatternType::Literal, "orders"),
            (Operation::Read, PatternType::Prefixed, ""),
        ];
        for (operation, pattern, ending) in grants {
            let acl = Acl {
                resource_type: ResourceType::Topic as i8,
                resource_name: format!("team-{team}.{ending}").into(),
                pattern_type: pattern as i8,
                principal: format!("User:team-{team}").into(),
                host: "*".into(),
                operation: operation as i8,
                permission: Permission::Allow as i8,
            };
            acls.insert(AclId::from_u128(acls.count() as u128), acl);
        }
    }
    let asking = (0..teams).step_by(teams / ACTIVE_TEAMS);
    let askers: Vec<_> = asking
        .map(|team| (Principal::user(&format!("team-{team}")), format!("team-{team}.orders")))
        .collect();
    let questions = askers.iter().flat_map(|(principal, topic)| {
        let (host, resource) = ([10, 0, 0, 7].into(), Resource::topic(topic));
        [Operation::Write, Operation::Read, Operation::Delete].map(|operation| Question {
            principal,
            host,
            operation,
            resource,
        })
    });
    let (policy, began) = (Policy::default(), Instant::now());
    let allowed =
        questions.cycle().take(DECISIONS).filter(|it| policy.decide(&acls, black_box(it)).allows()).count();
    assert_eq!(allowed, DECISIONS - DECISIONS / 3);
    began.elapsed().as_nanos() as f64 / DECISIONS as f64
}
