//! The argument of `format --add-scram`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_config::limits::logins::{MAX_SCRAM_ITERATIONS, MIN_SCRAM_ITERATIONS};
use klamm_protocol::records::metadata::UserScramCredentialRecord;

use crate::sasl::Mechanism;

const FORM: &str = "it must look like SCRAM-SHA-256=[name=NAME,password=PASSWORD]";

/// An error repeats nothing of the text.
pub fn parse_argument(text: &str) -> Result<UserScramCredentialRecord, String> {
    let (mechanism, list) = text.trim().split_once('=').ok_or(FORM)?;
    let Some(Mechanism::Scram(hash)) = Mechanism::named(mechanism) else {
        return Err("the mechanism must be SCRAM-SHA-256 or SCRAM-SHA-512".into());
    };
    let items = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).ok_or(FORM)?.split(',');
    let pairs = items.map(|item| {
        let (key, value) =
            item.split_once('=').ok_or("each item must be KEY=VALUE, and no value can hold a comma")?;
        Ok((key.trim(), value.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value)))
    });
    let mut items = pairs.collect::<Result<BTreeMap<_, _>, &str>>()?;
    let mut bytes = |key| {
        items
            .remove(key)
            .map(|it| BASE64_STANDARD.decode(it).map_err(|_| format!("{key} is not base64")))
            .transpose()
    };
    let (salt, salted) = (bytes("salt")?, bytes("saltedpassword")?);
    let name = items.remove("name").filter(|name| !name.is_empty()).ok_or("it needs a name")?;
    let iterations = items.remove("iterations").map_or(Some(MIN_SCRAM_ITERATIONS), |it| it.parse().ok());
    let iterations = (iterations.filter(|it| (MIN_SCRAM_ITERATIONS..=MAX_SCRAM_ITERATIONS).contains(it)))
        .ok_or(format!("iterations must be from {MIN_SCRAM_ITERATIONS} to {MAX_SCRAM_ITERATIONS}"))?;
    let (salt, salted) = match (items.remove("password"), salt, salted) {
        _ if !items.is_empty() => {
            return Err("its keys can be name, password, salt, saltedpassword and iterations".into());
        }
        (Some(password), salt, _) => {
            let salt = salt.unwrap_or_else(|| crate::random_bytes::<24>().into());
            let salted = hash.salted(password, &salt, iterations);
            (salt, salted)
        }
        (None, Some(salt), Some(salted)) => (salt, salted),
        (None, ..) => return Err("it needs a password, or a saltedpassword with its salt".into()),
    };
    Ok(hash.credential(name, &salt, iterations, &salted))
}
