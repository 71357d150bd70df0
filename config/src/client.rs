//! A Kafka client's properties file, as far as it says how to reach a cluster and log in.

use std::path::Path;

use crate::definition::Effect;
use crate::java::{ALLOWED_FILES, ALLOWED_URLS};
use crate::load::{FOREIGN_KEYS, can_be_shown};
use crate::resource::LISTENER_PREFIX;
use crate::sources::STANDALONE;
use crate::{
    Address, ListenerSettings, Origin, ResourceKind, SecurityProtocol, SettingsError, Sources, broker,
    providers, quoted,
};

/// No listener can have this name.
pub(crate) const LISTENER: &str = "A CLIENT";

pub struct ClientSettings {
    pub bootstrap_servers: Vec<Address>,
    pub client_id: Option<String>,
    pub mechanism: String,
    /// The `ssl.` and `sasl.` keys, which a client shares with a node that calls another.
    pub security: ListenerSettings,
    /// The file's other keys, as far as they cannot be stray lines of a secret.
    pub ignored: Vec<String>,
}

impl ClientSettings {
    /// Without a file, it is a client that does not log in. Of the variables, `KAFKA_OPTS` and config providers count.
    pub fn load(
        file: Option<&Path>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, SettingsError> {
        let variables =
            variables.into_iter().filter(|(name, _)| !name.starts_with("KAFKA_") || name == "KAFKA_OPTS");
        let mut sources =
            file.map_or_else(|| Ok(Sources::pairs(&[])), Sources::file)?.with_environment(variables);
        providers::fill_in(&mut sources).map_err(SettingsError)?;
        let mut take = |key| sources.written.remove(key).filter(|it| !it.text.is_empty());
        let (servers, protocol) = (take("bootstrap.servers"), take("security.protocol"));
        let (client_id, mechanism, jaas) =
            (take("client.id"), take("sasl.mechanism"), take(broker::SASL_JAAS_CONFIG.name()));
        let servers = servers.map(|it| {
            Address::parse_list(&it.text)
                .map_err(|fault| it.origin.problem(format!("in bootstrap.servers, {fault}.")))
        });
        let protocol = protocol.map_or(Ok(SecurityProtocol::Plaintext), |it| {
            let fault = format!(
                "security.protocol is {}, and not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.",
                quoted(&it.text)
            );
            SecurityProtocol::from_name(&it.text).ok_or_else(|| it.origin.problem(fault))
        })?;
        let mut ignored = Vec::new();
        sources.written.retain(|key, written| {
            let is_used = is_used(key);
            let is_spent = key.starts_with(broker::CONFIG_PROVIDERS.name());
            ignored.extend((!is_used && !is_spent && can_be_shown(key, &written.text)).then(|| key.clone()));
            is_used && !is_spent
        });
        let own_jaas =
            format!("{LISTENER_PREFIX}{}.{}", LISTENER.to_lowercase(), broker::SASL_JAAS_CONFIG.name());
        sources.written.extend(jaas.map(|it| (own_jaas, it)));
        // The lists guard a server against settings that others can change. This file is its reader's own.
        let named = |ending| {
            Vec::from_iter(
                sources.written.iter().filter(|(key, _)| key.ends_with(ending)).map(|(_, it)| &*it.text),
            )
            .join(",")
        };
        let allowed = [(ALLOWED_URLS, named(".url")), (ALLOWED_FILES, named(".file"))];
        for (key, text) in
            allowed.iter().map(|(key, text)| (*key, text.as_str())).chain(STANDALONE.iter().copied())
        {
            sources.set(key, text, Origin::BuiltIn);
        }
        sources.is_standalone = true;
        Ok(Self {
            bootstrap_servers: servers.transpose()?.unwrap_or_default(),
            client_id: client_id.map(|it| it.text),
            mechanism: mechanism.map_or_else(|| "GSSAPI".to_owned(), |it| it.text),
            security: ListenerSettings::new(&sources.load()?, LISTENER, protocol),
            ignored,
        })
    }
}

fn is_used(key: &str) -> bool {
    let is_of_java =
        FOREIGN_KEYS.iter().any(|(start, effect)| key.starts_with(start) && *effect == Effect::Honoured);
    is_of_java
        || (key.starts_with("ssl.") || key.starts_with("sasl.")) && ResourceKind::Broker.find(key).is_some()
}
