//! Any rules for the names in certificates and tickets are refused, or can be applied to any name.

#![no_main]

use klamm_security::sasl::gssapi;
use klamm_security::tls;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (rules, name) = input.split_once('\n').unwrap_or((input, "alice/host@REALM"));
    if let Ok(rules) = tls::Rules::parse(rules) {
        let _name = rules.name(name);
    }
    if let Ok(rules) = gssapi::Rules::parse(&[rules.to_owned()], Some("REALM".into())) {
        let _name = rules.short_name(name);
    }
});
