use super::*;
use crate::{Overrides, Settings, validate_broker_change};

fn keys(lines: &str) -> Overrides {
    let pairs = lines.split(' ').map(|line| line.split_once('=').unwrap());
    pairs.map(|(key, text)| (format!("{KEY_PREFIX}{key}"), text.to_owned())).collect()
}

fn pairs(keys: &Overrides) -> Vec<(&str, &str)> {
    keys.iter().map(|(key, text)| (key.as_str(), text.as_str())).collect()
}

fn started(lines: &str) -> Settings {
    Settings::from_pairs(&pairs(&keys(lines))).unwrap()
}

const ACME: &str = "acme.principals=User:ann;User:al acme.namespace=acme. acme.max.partitions=5";

#[test]
fn a_name_belongs_to_the_tenant_whose_prefix_it_bears() {
    let settings = started(&format!("{ACME} b.namespace=b- b.namespace.visible=true"));
    let tenants = settings.tenants();
    let owners = ["acme.x", "acme", "acme_x", "b-", "b-x", "c"].map(|name| &*tenants.owner_of(name).name);
    assert_eq!(owners, ["acme", "default", "default", "b", "b", "default"]);
    assert_eq!(["acme.acme.x", "b-x"].map(|name| tenants.short_name(name)), ["acme.x", "b-x"]);
    assert_eq!(["acme.x", "acme_x", "b-x"].map(|name| tenants.reserves(name)), [true, true, false]);
    assert_eq!(
        ["a", "acme.x", "ab", "b"].map(|name| tenants.hides_some_under(name)),
        [true, true, false, false]
    );
    assert_eq!(tenants.of_principal("User:al").budget(Budget::Partitions), Some(5));
}

#[test]
fn a_live_value_for_all_brokers_wins_and_an_empty_one_takes_the_files_back() {
    let (live, own) =
        (keys("acme.principals=User:al acme.max.partitions="), keys("acme.principals=User:ann"));
    let settings = started(ACME).with_dynamic(pairs(&live), pairs(&own));
    assert_eq!(&*settings.tenants().of_principal("User:ann").name, "default");
    assert_eq!(settings.tenants().of_principal("User:al").budget(Budget::Partitions), None);
}

#[test]
fn a_fault_is_refused_at_the_start_and_live_and_shuts_its_tenant_out_if_it_gets_in() {
    for (lines, cause, shut_out) in [
        ("b.principals=bob", "lacks its type", &["bob"][..]),
        ("b.principals=User:cy,User:bob", "Separate them with ;", &["bob"]),
        ("b.principals=User:ann;User:bob", "in the tenant acme too", &["ann", "al", "bob"]),
        ("b.principals=User:bob b.namespace=acme_b", "begins with the namespace", &["ann", "al", "bob"]),
        ("b.principals=User:bob b.namespace=__", "begin with neither", &["bob"]),
        ("b.principals=User:bob b.max.storage.bytes=1", "to have a namespace", &["bob"]),
        ("acme.namespace.visible=perhaps", "acme.namespace.visible", &["ann", "al"]),
        ("acme.max.connections=-1", "acme.max.connections", &["ann", "al"]),
        ("default.principals=User:bob", "cannot be set", &[]),
        ("acme.principal=User:bob", "Did you mean principals?", &[]),
        ("a/b.principals=User:bob", "NAME.KEY", &[]),
    ] {
        let at_start = Settings::from_pairs(&pairs(&keys(&format!("{ACME} {lines}")))).unwrap_err();
        assert!(at_start.to_string().contains(cause), "{at_start}");
        let (node, live) = (started(ACME), keys(lines));
        let refusal = validate_broker_change(&live, live.keys(), true, &node).unwrap_err();
        assert!(refusal.message.unwrap().contains(cause), "{lines}");
        let forced = node.with_dynamic(pairs(&live), []);
        let is_shut_out = |user: &&str| forced.tenants().of_principal(&format!("User:{user}")).is_faulty;
        assert_eq!(Vec::from_iter(["ann", "al", "bob"].into_iter().filter(is_shut_out)), shut_out, "{lines}");
        assert!(forced.tenants().hides("acme.x"));
    }
}

#[test]
fn a_tenant_is_not_declared_for_one_broker() {
    let (node, live) = (started(ACME), keys("acme.max.connections=1"));
    assert!(validate_broker_change(&live, live.keys(), true, &node).is_ok());
    assert!(validate_broker_change(&live, live.keys(), false, &node).is_err());
}
