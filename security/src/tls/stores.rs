//! Key stores and trust stores: PEM, PKCS12 and JKS.

use std::path::Path;

use klamm_config::java::TRUST_STORE;
use klamm_config::{ListenerSettings, Secret, Setting, Settings, broker, decode_text, read_bytes};
use p12_keystore::{Pkcs12Archive, Pkcs12ImportPolicy};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::names::parse;
use super::pem::{pem_key, sections};
use crate::SetupError;

const JKS_MAGIC: &[u8] = b"\xfe\xed\xfe\xed";
/// An ASN.1 sequence with a length that is long, or left open.
const PKCS12_STARTS: [&[u8]; 4] = [b"\x30\x80", b"\x30\x81", b"\x30\x82", b"\x30\x83"];
const WRONG_PASSWORD: &str = "cannot be opened: its password is wrong or not set, or it is damaged";

type Chain = Vec<CertificateDer<'static>>;

/// Its kind is told from its contents, as Java takes a PKCS12 store that is declared JKS. Errors continue a sentence.
pub enum Store {
    Pem(String),
    Pkcs12(Vec<u8>, String),
    Jks(jks::KeyStore),
}

impl Store {
    pub fn open(path: &str, kind: &str, password: Option<&str>) -> Result<Self, String> {
        if !["JKS", "PKCS12", "PEM"].contains(&kind.to_uppercase().as_str()) {
            return Err(format!("is said to be of type {kind:?}, and Klamm reads JKS, PKCS12 and PEM"));
        }
        let bytes = read_bytes(Path::new(path)).map_err(|fault| fault.trim_end_matches('.').to_owned())?;
        if PKCS12_STARTS.iter().any(|start| bytes.starts_with(start)) {
            return Ok(Self::Pkcs12(bytes, password.unwrap_or_default().to_owned()));
        }
        if !bytes.starts_with(JKS_MAGIC) {
            return Ok(Self::Pem(decode_text(&bytes)));
        }
        let mut store = jks::KeyStore::new();
        match store.load(&bytes[..], &latin1(password.unwrap_or_default())?) {
            // Without a password Java reads the certificates, and checks nothing.
            Err(jks::KeyStoreError::InvalidDigest) if password.is_none() => Ok(Self::Jks(store)),
            loaded => loaded.map(|()| Self::Jks(store)).map_err(|_| WRONG_PASSWORD.into()),
        }
    }

    /// As in Java, the certificate of a key in the store is trusted too.
    pub fn certificates(&self) -> Result<Chain, String> {
        let found = match self {
            Self::Pem(text) => sections(text)?
                .into_iter()
                .filter(|(label, _)| label.ends_with("CERTIFICATE"))
                .map(|it| it.1)
                .collect(),
            Self::Pkcs12(bytes, password) => {
                let archive = Pkcs12Archive::from_pkcs12(bytes, password).map_err(|_| WRONG_PASSWORD)?;
                let is_chain = |bag: &p12_keystore::CertificateBag| {
                    !archive.keys.is_empty() && !bag.trusted && bag.local_key_id.is_none()
                };
                archive
                    .certs
                    .iter()
                    .filter(|bag| !is_chain(bag))
                    .map(|bag| bag.cert.as_der().to_vec())
                    .collect()
            }
            Self::Jks(store) => {
                let certificate = |alias: &String| match store.get_trusted_certificate_entry(alias) {
                    Ok(entry) => Some(entry.certificate),
                    Err(_) => store.get_private_key_entry_certificate_chain(alias).ok()?.into_iter().next(),
                };
                store.aliases().iter().filter_map(certificate).map(|it| it.content).collect()
            }
        };
        chain(found)
    }

    /// Of several keys, the first by its alias.
    fn identity(&self, key_password: Option<&str>) -> Result<(PrivateKeyDer<'static>, Chain), String> {
        const NO_KEY: &str = "holds no private key with a certificate";
        let (key, certificates) = match self {
            Self::Pem(text) => return Ok((pem_key(text, key_password)?, self.certificates()?)),
            Self::Pkcs12(bytes, password) => {
                let store = p12_keystore::KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Strict)
                    .map_err(|_| WRONG_PASSWORD)?;
                let (_, entry) = store.private_key_chain().ok_or(NO_KEY)?;
                (entry.key().as_der().to_vec(), entry.certs().iter().map(|it| it.as_der().to_vec()).collect())
            }
            Self::Jks(store) => {
                let alias = store
                    .aliases()
                    .into_iter()
                    .filter(|it| store.is_private_key_entry(it))
                    .min()
                    .ok_or(NO_KEY)?;
                let entry = store.get_private_key_entry(&alias, &latin1(key_password.unwrap_or_default())?);
                let entry = entry.map_err(|_| "has a key that ssl.key.password does not open")?;
                (entry.private_key, entry.certificate_chain.into_iter().map(|it| it.content).collect())
            }
        };
        Ok((PrivateKeyDer::Pkcs8(key.into()), chain(certificates)?))
    }
}

pub(super) fn identity(
    listener: &ListenerSettings,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, SetupError> {
    let (password, key_password) =
        (secret(listener, &broker::SSL_KEYSTORE_PASSWORD), secret(listener, &broker::SSL_KEY_PASSWORD));
    let inline = (
        secret(listener, &broker::SSL_KEYSTORE_KEY),
        secret(listener, &broker::SSL_KEYSTORE_CERTIFICATE_CHAIN),
    );
    let (origin, store) = match (location(listener, &broker::SSL_KEYSTORE_LOCATION), inline) {
        (None, (None, None)) => return Ok(None),
        (None, (Some(key), Some(chain))) => {
            (listener.key_of(&broker::SSL_KEYSTORE_KEY), Ok(Store::Pem(format!("{key}\n{chain}"))))
        }
        (Some((origin, path)), (None, None)) => {
            (origin, Store::open(&path, &listener.get(&broker::SSL_KEYSTORE_TYPE), password.as_deref()))
        }
        _ => {
            return Err(SetupError(format!(
                "The listener {} needs either ssl.keystore.location, or both ssl.keystore.key and ssl.keystore.certificate.chain.",
                listener.name()
            )));
        }
    };
    let certified = store.and_then(|store| store.identity(key_password.or(password).as_deref())).and_then(
        |(key, chain)| {
            let key = provider.key_provider.load_private_key(key);
            let key = key.map_err(|_| "has a key that is not RSA of 2048 bits or more, ECDSA or Ed25519")?;
            let is_its_own = key
                .public_key()
                .zip(parse(&chain[0]))
                .is_some_and(|(public, it)| *public == *it.public_key().raw);
            is_its_own
                .then(|| CertifiedKey::new(chain, key))
                .ok_or("has a key that does not belong to its first certificate".into())
        },
    );
    certified.map(Some).map_err(|fault| SetupError(format!("{origin} {fault}.")))
}

pub(super) fn trusted(listener: &ListenerSettings) -> Result<Chain, SetupError> {
    let (password, inline) =
        (secret(listener, &broker::SSL_TRUSTSTORE_PASSWORD), &broker::SSL_TRUSTSTORE_CERTIFICATES);
    let (origin, store) =
        match (location(listener, &broker::SSL_TRUSTSTORE_LOCATION), secret(listener, inline)) {
            (None, None) => return trusted_by_default(listener.node()),
            (None, Some(text)) => (listener.key_of(inline), Ok(Store::Pem(text))),
            (Some((origin, path)), None) => {
                (origin, Store::open(&path, &listener.get(&broker::SSL_TRUSTSTORE_TYPE), password.as_deref()))
            }
            (Some((origin, _)), Some(_)) => {
                (origin, Err(format!("and {} cannot both be set", listener.key_of(inline))))
            }
        };
    store.and_then(|store| store.certificates()).map_err(|fault| SetupError(format!("{origin} {fault}.")))
}

/// The store that Java's property names, or else the system's in place of Java's `cacerts`.
pub fn trusted_by_default(node: &Settings) -> Result<Chain, SetupError> {
    let property = |ending| node.java_property(&format!("{TRUST_STORE}{ending}"));
    let Some(path) = property("") else { return Ok(rustls_native_certs::load_native_certs().certs) };
    let store =
        Store::open(&path, property("Type").as_deref().unwrap_or("JKS"), property("Password").as_deref());
    store
        .and_then(|it| it.certificates())
        .map_err(|fault| SetupError(format!("{TRUST_STORE} ({path:?}) {fault}.")))
}

fn chain(certificates: Vec<Vec<u8>>) -> Result<Chain, String> {
    match certificates.iter().all(|it| parse(it).is_some()) {
        _ if certificates.is_empty() => Err("holds no certificate, or is not PEM, PKCS12 or JKS".into()),
        true => Ok(certificates.into_iter().map(Into::into).collect()),
        false => Err("holds a certificate that cannot be read".into()),
    }
}

/// The library widens each byte to one of Java's characters.
fn latin1(password: &str) -> Result<Vec<u8>, &'static str> {
    let bytes = password.chars().map(u8::try_from).collect::<Result<_, _>>();
    bytes.map_err(|_| "is a JKS store with a password beyond Latin-1. Convert it to PKCS12")
}

fn secret(listener: &ListenerSettings, setting: &Setting<Option<Secret>>) -> Option<String> {
    listener.get(setting).map(|it| it.expose().to_owned()).filter(|it| !it.is_empty())
}

/// With the words by which an error names it.
fn location(listener: &ListenerSettings, setting: &Setting<Option<String>>) -> Option<(String, String)> {
    let path = listener.get(setting).filter(|path| !path.is_empty())?;
    Some((format!("{} ({path:?})", listener.key_of(setting)), path))
}
