//! The names in a certificate.

use std::collections::BTreeSet;

use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::prelude::{AttributeTypeAndValue, FromDer, GeneralName, X509Certificate};

/// The attributes that RFC 2253 has a word for. Any other is written as its identifier and its bytes.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

pub(super) fn parse(certificate: &[u8]) -> Option<X509Certificate<'_>> {
    X509Certificate::from_der(certificate).ok().map(|(_, parsed)| parsed)
}

/// Letter for letter as Java's `X500Principal.getName` gives it, since ACLs hold that text.
pub(super) fn subject(certificate: &[u8]) -> Option<String> {
    let certificate = parse(certificate)?;
    let parts = certificate
        .subject()
        .iter()
        .map(|part| Some(part.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+")));
    let mut parts = parts.collect::<Option<Vec<_>>>()?;
    parts.reverse();
    Some(parts.join(","))
}

pub(super) fn alternatives(certificate: &[u8]) -> BTreeSet<String> {
    parse(certificate)
        .map(|it| general_names(&it).iter().map(ToString::to_string).collect())
        .unwrap_or_default()
}

/// Java takes the common name for the host's, if the certificate lists no other.
pub(super) fn has_as_common_name(certificate: &X509Certificate, host: &str) -> bool {
    let lists_hosts = general_names(certificate).iter().any(|name| matches!(name, GeneralName::DNSName(_)));
    let name = certificate.subject().iter_common_name().last().and_then(|it| it.as_str().ok());
    !lists_hosts
        && name.is_some_and(|name| match (name.strip_prefix("*."), host.split_once('.')) {
            (Some(domain), Some((_, own))) => domain.eq_ignore_ascii_case(own),
            _ => name.eq_ignore_ascii_case(host),
        })
}

fn general_names<'a>(certificate: &'a X509Certificate) -> &'a [GeneralName<'a>] {
    certificate.subject_alternative_name().ok().flatten().map_or(&[], |it| &it.value.general_names)
}

fn attribute(attribute: &AttributeTypeAndValue) -> Option<String> {
    let (identifier, value) = (attribute.attr_type().to_id_string(), attribute.attr_value());
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == identifier).map(|(_, keyword)| *keyword);
    let text = match value.tag() {
        _ if keyword.is_none() => None,
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::GeneralString => {
            Some(str::from_utf8(value.data).ok()?.to_owned())
        }
        Tag::T61String => Some(value.data.iter().map(|&byte| char::from(byte)).collect()),
        Tag::BmpString => {
            let units: Vec<_> =
                value.data.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
            Some(String::from_utf16(&units).ok()?)
        }
        _ => None,
    };
    let written = match text {
        Some(text) => escape(&text),
        None => {
            value.to_der_vec().ok()?.iter().fold("#".to_owned(), |text, byte| text + &format!("{byte:02x}"))
        }
    };
    Some(format!("{}={written}", keyword.unwrap_or(&identifier)))
}

fn escape(text: &str) -> String {
    let blanks = [' ', '\r'];
    let inner = text.len() - text.trim_start_matches(blanks).len()..text.trim_end_matches(blanks).len();
    let each = text.char_indices().map(|(at, letter)| match letter {
        '\0' => r"\00".to_owned(),
        _ if r##",=+<>#;"\"##.contains(letter) || !inner.contains(&at) => format!(r"\{letter}"),
        _ => letter.to_string(),
    });
    each.collect()
}
