use std::sync::Arc;

use base64::prelude::BASE64_STANDARD;
use proptest::prelude::*;

use super::*;
use crate::Principal;
use crate::sasl::{Login, Step};

const NAME: &str = "a,=2C ü";

impl Accounts for UserScramCredentialRecord {
    fn find(&self, _: Hash, name: &str, is_token: bool, _: i64) -> Result<Account, &'static str> {
        let login = Login { principal: Principal::user(name), expires_ms: None };
        (name == self.name.as_str() && !is_token)
            .then(|| Account { keys: self.clone(), login })
            .ok_or("unknown")
    }
}

fn server(hash: Hash) -> Server {
    Server::new(hash, Arc::new(hash.credential(NAME, b"salt", 4096, &hash.salted("pencil", b"salt", 4096))))
}

/// The client's two messages, with the server waiting for the second.
fn begin(server: &mut Server, client: &mut Password) -> [Vec<u8>; 2] {
    let first = client.advance(&[]).unwrap().unwrap();
    let Ok(Step::Challenge(challenge)) = server.advance(&first, 0) else { panic!() };
    [first, client.advance(&challenge).unwrap().unwrap()]
}

#[test]
fn the_keys_are_those_of_rfc_7677() {
    let keys = parse_argument("SCRAM-SHA-256=[name=user,password=\"pencil\",salt=W22ZaJ0SNY7soEsUEjb6gQ==]")
        .unwrap();
    let nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    let transcript =
        format!("n=user,r=rOprNGfwEbeRWgbNEkqO,r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096,c=biws,r={nonce}");
    let signature = BASE64_STANDARD.encode(Hash::Sha256.hmac(&keys.server_key, &transcript));
    assert_eq!(signature, "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
}

#[test]
fn each_side_proves_itself_and_a_recorded_exchange_proves_nothing() {
    for hash in [Hash::Sha256, Hash::Sha512] {
        let (mut server, mut client) = (server(hash), Password::new(hash, NAME, "pencil", false));
        let [first, last] = begin(&mut server, &mut client);
        let Ok(Step::Done { reply, login }) = server.advance(&last, 0) else { panic!() };
        assert_eq!(login.principal.name(), NAME);
        assert!(client.advance(b"v=AAAA").is_err() && client.advance(&reply) == Ok(None));

        assert!(server.advance(&first, 0).is_ok() && server.advance(&last, 0).is_err());
    }
}

#[test]
fn after_a_wrong_proof_the_right_one_is_too_late() {
    let mut server = server(Hash::Sha256);
    let [_, wrong] = begin(&mut server, &mut Password::new(Hash::Sha256, NAME, "pen", false));
    assert_eq!(server.advance(&wrong, 0).err().unwrap().cause, "the password is wrong");
    let [_, right] = begin(&mut server, &mut Password::new(Hash::Sha256, NAME, "pencil", false));
    assert!(server.advance(&wrong, 0).is_err() && server.advance(&right, 0).is_err());
}

#[test]
fn a_bad_argument_is_refused_without_its_password() {
    for list in [
        "name=a",
        "password=hunter2",
        "name=a,password=x,hunter2",
        "name=a,password=x,hunter2=y",
        "name=a,password=hunter2,iterations=1",
    ] {
        assert!(
            !parse_argument(&format!("SCRAM-SHA-512=[{list}]")).err().unwrap().contains("hunter2"),
            "{list}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn a_last_message_with_any_byte_changed_is_refused(at: prop::sample::Index, flipped in 1..=255_u8) {
        let mut server = server(Hash::Sha256);
        let [_, mut last] = begin(&mut server, &mut Password::new(Hash::Sha256, NAME, "pencil", false));
        *at.get_mut(&mut last) ^= flipped;
        prop_assert!(server.advance(&last, 0).is_err());
    }

    #[test]
    fn a_name_survives_its_escapes(name in "[a=,23CD]*") {
        prop_assert_eq!(unescape(&escape(&name)), Some(name));
    }
}
