//! The sections of PEM text, and the private key among them.

use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::Pkcs12Archive;
use rustls::pki_types::PrivateKeyDer;

/// PKCS#8, encrypted or not, PKCS#1 or SEC1.
pub(crate) fn pem_key(text: &str, password: Option<&str>) -> Result<PrivateKeyDer<'static>, String> {
    if text.contains("Proc-Type:") {
        return Err("has a key in OpenSSL's old encryption. Convert it with `openssl pkcs8 -topk8`".into());
    }
    let key = sections(text)?.into_iter().find(|(label, _)| label.ends_with("PRIVATE KEY"));
    Ok(match key.ok_or("holds no private key, or is not PEM, PKCS12 or JKS")? {
        ("RSA PRIVATE KEY", bytes) => PrivateKeyDer::Pkcs1(bytes.into()),
        ("EC PRIVATE KEY", bytes) => PrivateKeyDer::Sec1(bytes.into()),
        ("ENCRYPTED PRIVATE KEY", bytes) => {
            let password = password.ok_or("has an encrypted key, and no password is set for it")?;
            PrivateKeyDer::Pkcs8(decrypt(&bytes, password)?.into())
        }
        (_, bytes) => PrivateKeyDer::Pkcs8(bytes.into()),
    })
}

/// Kafka reads only keys that are encrypted as in PKCS#12, and OpenSSL writes PBES2 by default.
fn decrypt(encrypted: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    let modern =
        pkcs8::EncryptedPrivateKeyInfoRef::try_from(encrypted).ok().and_then(|it| it.decrypt(password).ok());
    let old = || Pkcs12Archive::from_pkcs12(&as_pkcs12(encrypted), password).ok()?.keys.pop();
    let key = modern.map(|it| it.as_bytes().to_vec()).or_else(|| Some(old()?.key.as_der().to_vec()));
    key.ok_or("has a key that its password does not open, or that is encrypted with DES or MD5")
}

/// A store with only this key in it, so that the library of such stores can open it.
fn as_pkcs12(encrypted_key: &[u8]) -> Vec<u8> {
    const DATA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
    const SHROUDED_KEY: &[u8] = b"\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02";
    const VERSION: &[u8] = b"\x02\x01\x03";
    let (sequence, octets, explicit) = (0x30, 0x04, 0xa0);
    let tagged = |tag: u8, parts: &[&[u8]]| {
        let contents = parts.concat();
        let length: Vec<_> = contents.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
        let length = if contents.len() < 0x80 {
            vec![contents.len() as u8]
        } else {
            [vec![0x80 | length.len() as u8], length].concat()
        };
        [vec![tag], length, contents].concat()
    };
    let listed_in_data = |item: &[u8]| {
        tagged(sequence, &[DATA, &tagged(explicit, &[&tagged(octets, &[&tagged(sequence, &[item])])])])
    };
    let bag = tagged(sequence, &[SHROUDED_KEY, &tagged(explicit, &[encrypted_key])]);
    tagged(sequence, &[VERSION, &listed_in_data(&listed_in_data(&bag))])
}

/// A properties file joins the lines of a value, so line breaks count for nothing here.
pub(super) fn sections(text: &str) -> Result<Vec<(&str, Vec<u8>)>, &'static str> {
    let each = text.split("-----BEGIN ").skip(1).map(|section| {
        let (label, rest) = section.split_once("-----")?;
        let encoded: String = rest.split_once("-----END ")?.0.split_whitespace().collect();
        Some((label, BASE64_STANDARD.decode(encoded).ok()?))
    });
    each.collect::<Option<_>>().ok_or("has a PEM section that is cut short or damaged")
}
