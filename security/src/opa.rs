//! The question that Open Policy Agent is asked, in the form that policies for `opa-kafka-plugin` expect.

use std::net::SocketAddr;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::acl::{JavaAddress, Question};

pub struct Query<'a> {
    pub question: Question<'a>,
    /// Whether it is about any resource of the type.
    pub is_for_any: bool,
    pub logs_denial: bool,
    pub listener: &'a str,
    pub protocol: &'a str,
    /// The listener's address, and the client's.
    pub ends: (SocketAddr, SocketAddr),
    pub software: (&'a str, &'a str),
    pub client_id: Option<&'a str>,
    pub correlation_id: i32,
    pub api: (i16, i16),
    pub header_version: i16,
}

/// What an answer is cached under. It has one size, however long a client makes its names.
pub type Fingerprint = [u8; 32];

impl Query<'_> {
    pub fn document(&self) -> Vec<u8> {
        let Question { principal, host, operation, resource } = self.question;
        let header = json!({
            "clientId": self.client_id,
            "correlationId": self.correlation_id,
            "requestApiKey": self.api.0,
            "requestApiVersion": self.api.1,
        });
        let input = json!({
            "action": {
                "logIfAllowed": true,
                "logIfDenied": self.logs_denial,
                "operation": operation.name(),
                "resourcePattern": {
                    "name": resource.name,
                    "patternType": if self.is_for_any { "PREFIXED" } else { "LITERAL" },
                    "resourceType": resource.kind.name(),
                    "unknown": false,
                },
                "resourceReferenceCount": u8::from(!self.is_for_any),
            },
            "requestContext": {
                "clientAddress": format!("/{}", JavaAddress(host)),
                "clientInformation": { "softwareName": self.software.0, "softwareVersion": self.software.1 },
                "connectionId": format!("{}-{}-0", self.ends.0, self.ends.1),
                // The plug-in's manual has the first key, and its code the second.
                "header": { "data": header, "name": header, "headerVersion": self.header_version },
                "listenerName": self.listener,
                "principal": { "name": principal.name(), "principalType": principal.kind() },
                "securityProtocol": self.protocol,
            },
        });
        json!({ "input": input }).to_string().into()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let Question { principal, host, operation, resource } = self.question;
        let key = (
            principal.as_str(),
            host,
            self.listener,
            operation as i8,
            resource.kind as i8,
            resource.name,
            self.is_for_any,
        );
        let key = serde_json::to_vec(&key).expect("it is a list of plain values");
        digest(&SHA256, &key).as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }
}

/// A rule that is undefined has no result, and denies.
pub fn allows(answer: &[u8]) -> Result<bool, String> {
    let answer: Value = serde_json::from_slice(answer).map_err(|_| "its answer is not JSON")?;
    Ok(answer["result"] == true)
}
