//! When offsets and empty groups expire.

use super::*;

const RETENTION_MS: i64 = 1000;

fn expire_after(script: &mut Script, ms: i64) {
    script.context.now_ms += ms;
    script.send(Request::Delete(Deletion::Expired { retention_ms: RETENTION_MS }));
}

#[test]
fn offsets_without_members_expire_one_by_one_and_take_the_group_with_the_last() {
    let mut script = Script::new();
    script.send(commit(outsider(), "orders", 0, 1));
    expire_after(&mut script, RETENTION_MS - 1);
    script.send(commit(outsider(), "orders", 1, 1));
    expire_after(&mut script, 1);
    assert_eq!([0, 1].map(|index| script.offset("orders", index)), [None, Some(1)]);
    expire_after(&mut script, RETENTION_MS);
    assert_eq!(script.ledger.accounts().count(), 0);
}

#[test]
fn a_subscribed_topic_keeps_its_offsets_until_the_group_has_been_empty_for_long() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    script.send(commit(member(&a, 1), "orders", 0, 1));
    script.send(commit(member(&a, 1), "former", 0, 1));
    expire_after(&mut script, 10 * RETENTION_MS);
    assert_eq!((script.offset("orders", 0), script.offset("former", 0)), (Some(1), None));

    script.send(leave(&a));
    script.restart();
    expire_after(&mut script, RETENTION_MS - 1);
    assert_eq!(script.offset("orders", 0), Some(1));
    expire_after(&mut script, 1);
    assert_eq!(script.ledger.accounts().count(), 0);
}
