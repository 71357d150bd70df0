//! No messages log in without the password, and any argument of `--add-scram` is refused or read.

#![no_main]

use std::sync::Arc;

use klamm_security::sasl::scram::{Account, Accounts, Hash, Server, parse_argument};
use klamm_security::sasl::{Login, Step};
use klamm_security::{Principal, random_bytes};

/// Every name is known, with a password that is new each time.
struct Anyone;

impl Accounts for Anyone {
    fn find(&self, hash: Hash, name: &str, _: bool, _: i64) -> Result<Account, &'static str> {
        let keys = hash.credential(name, b"salt", 4096, &random_bytes::<32>());
        Ok(Account { keys, login: Login { principal: Principal::user(name), expires_ms: None } })
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _read = str::from_utf8(input).map(parse_argument);
    let mut server = Server::new(Hash::Sha256, Arc::new(Anyone));
    let mut messages = input.splitn(2, |&byte| byte == b'\n');
    let Ok(step) = server.advance(messages.next().unwrap_or_default(), 0) else { return };
    let Step::Challenge(challenge) = step else { panic!("one message has logged in") };
    // A `@` stands for the nonce, which no fuzzer could guess.
    let nonce = challenge.split(|&byte| byte == b',').next().unwrap_or_default();
    let parts: Vec<_> = messages.next().unwrap_or_default().split(|&byte| byte == b'@').collect();
    assert!(server.advance(&parts.join(nonce), 0).is_err());
});
