//! The node's certificates, which are loaded again when their files or settings change.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use klamm_config::limits::identity::CERTIFICATE_CHECK_INTERVAL;
use klamm_config::{ListenerSettings, Settings, broker};
use klamm_security::SetupError;
use klamm_security::tls::{Setup, ingredients};
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::renewer::{self, Renewable, Rounds};
use crate::Node;
use crate::host::{ReadAhead, Stream};
use crate::runtime::Child;

pub(crate) struct Tls(Arc<Shared>);

struct Shared {
    by_listener: HashMap<String, Current>,
    rounds: Rounds,
}

struct Current {
    setup: ArcSwap<Setup>,
    /// What it was last loaded from, with or without success.
    tried: Mutex<(Ingredients, Stamps)>,
}

type Ingredients = (Vec<std::path::PathBuf>, Vec<Option<String>>);
/// Of each file: its inode, size and time of change.
type Stamps = Vec<Option<[i64; 4]>>;

pub(super) fn child(node: &Arc<Node>) -> Option<Child> {
    let Tls(shared) = &node.security.tls;
    (!shared.by_listener.is_empty()).then(|| renewer::child("certificates", node, shared))
}

impl Tls {
    pub fn open(settings: &Settings) -> Result<Self, SetupError> {
        let admin = settings.get(&broker::KLAMM_ADMIN_SSL_LISTENER).map(|name| settings.of_listener(&name));
        if let Some(admin) =
            admin.as_ref().filter(|it| it.protocol().has_sasl() && it.own(&broker::SSL_CLIENT_AUTH).is_none())
            && admin.get(&broker::SSL_CLIENT_AUTH) != "none"
        {
            return Err(SetupError(format!(
                "klamm.admin.ssl.listener is {}, which has SASL and so ignores ssl.client.auth. Give a name that no listener has, such as ADMIN.",
                admin.name()
            )));
        }
        let served =
            super::served(settings).filter(|it| it.protocol().has_tls()).chain(admin).map(|it| (it, true));
        let called = Some(settings.of_listener(&settings.controller_listener_name()))
            .filter(|it| it.protocol().has_tls());
        let mut by_listener = HashMap::new();
        for (listener, is_served) in served.chain(called.map(|it| (it, false))) {
            let name = listener.name();
            if by_listener.contains_key(name) {
                continue;
            }
            let (tried, setup) = (Mutex::new(survey(&listener)), Setup::load(&listener)?);
            if is_served && setup.server.is_none() {
                return Err(SetupError(format!(
                    "The listener {name} speaks TLS, and needs a key. Set ssl.keystore.location."
                )));
            }
            by_listener.insert(name.to_owned(), Current { setup: ArcSwap::from_pointee(setup), tried });
        }
        Ok(Self(Arc::new(Shared { by_listener, rounds: Rounds::default() })))
    }

    /// For a listener that speaks TLS.
    pub fn setup(&self, listener: &str) -> Arc<Setup> {
        self.0.by_listener[&listener.to_uppercase()].setup.load_full()
    }

    pub async fn connect(&self, listener: &str, host: &str, stream: Stream) -> io::Result<Stream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let secured = TlsConnector::from(self.setup(listener).client.clone())
            .connect(name, ReadAhead::new(stream))
            .await?;
        Ok(Stream::Tls(Box::new(secured.into())))
    }

    /// Waits until the live values in `settings` are in use.
    pub async fn catch_up(&self, settings: &Settings) {
        if self
            .0
            .by_listener
            .iter()
            .any(|(name, it)| it.tried.lock().0 != ingredients(&settings.of_listener(name)))
        {
            self.0.rounds.ask().await;
        }
    }

    /// The same for the files, which Kafka reads again on any change of these settings.
    pub async fn reload(&self) {
        if !self.0.by_listener.is_empty() {
            self.0.rounds.ask().await;
        }
    }

    /// Whether every listener could go on with these settings.
    pub async fn check_change(&self, after: Settings) -> Result<(), SetupError> {
        if self.0.by_listener.is_empty() {
            return Ok(());
        }
        let tls = Self(self.0.clone());
        let checking = tokio::task::spawn_blocking(move || tls.try_settings(&after));
        checking.await.unwrap_or_else(|failure| panic!("trying certificates failed: {failure}"))
    }

    /// The same, but it blocks.
    pub(super) fn try_settings(&self, after: &Settings) -> Result<(), SetupError> {
        let mut listeners = self.0.by_listener.iter();
        listeners.try_for_each(|(name, current)| current.successor(&after.of_listener(name)).map(drop))
    }
}

impl Current {
    fn successor(&self, listener: &ListenerSettings) -> Result<Setup, SetupError> {
        let setup = Setup::load(listener)?;
        setup.check_succeeds(&self.setup.load(), listener).map(|()| setup)
    }

    fn follow(&self, listener: &ListenerSettings) {
        let now = survey(listener);
        if *self.tried.lock() == now {
            return;
        }
        match self.successor(listener) {
            Ok(setup) => {
                self.setup.store(setup.into());
                tracing::info!(listener = listener.name(), "new connections use the new certificates");
            }
            Err(error) => {
                tracing::warn!(listener = listener.name(), "the old certificates stay in use: {error}")
            }
        }
        *self.tried.lock() = now;
    }
}

impl Renewable for Shared {
    fn rounds(&self) -> &Rounds {
        &self.rounds
    }

    async fn renew(&self, node: &Arc<Node>, _: &mut u32) -> Duration {
        let (shared, settings) = (node.security.tls.0.clone(), node.settings());
        let follow =
            move || shared.by_listener.iter().for_each(|(name, it)| it.follow(&settings.of_listener(name)));
        let _panicked = node.security.files.run(follow).await;
        CERTIFICATE_CHECK_INTERVAL
    }
}

fn survey(listener: &ListenerSettings) -> (Ingredients, Stamps) {
    let ingredients = ingredients(listener);
    let stamps = ingredients.0.iter().map(|path| {
        path.metadata().ok().map(|it| [it.ino() as i64, it.size() as i64, it.ctime(), it.ctime_nsec()])
    });
    let stamps = stamps.collect();
    (ingredients, stamps)
}
