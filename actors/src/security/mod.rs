//! What a node holds to secure its connections, and the actors that keep it current.

pub(crate) mod audit;
mod audit_files;
pub(crate) mod authorizer;
mod credentials;
mod kerberos;
pub(crate) mod logins;
mod oauth;
mod opa;
pub(crate) mod quotas;
mod renewer;
pub(crate) mod tls;
mod web;

use std::sync::Arc;

use klamm_config::limits::identity::BLOCKING_THREADS;
use klamm_config::{ListenerSettings, Settings};
use klamm_machines::image::Image;
use klamm_security::SetupError;

use crate::Node;
use crate::disk::Workers;
use crate::extensions::Extensions;
use crate::host::Threads;
use crate::runtime::Child;
use crate::telemetry::Meters;

pub(crate) struct Security {
    pub tls: tls::Tls,
    pub logins: logins::Logins,
    pub authorizer: authorizer::Authorizer,
    pub audit: audit::Audit,
    pub quotas: quotas::Quotas,
    /// Reads keys and writes the audit trail, apart from the threads of any log.
    files: Workers,
}

/// The parts of [`Security`] that open without a write, each with its own outcome. A takeover names all their faults.
pub(crate) struct Guards {
    tls: Result<tls::Tls, SetupError>,
    logins: Result<logins::Logins, SetupError>,
    authorizer: Result<authorizer::Authorizer, SetupError>,
}

/// None for a node that has no TLS, OAuth or audit trail.
pub fn security_children(node: &Arc<Node>) -> Vec<Child> {
    audit::child(node)
        .into_iter()
        .chain(tls::child(node))
        .chain(node.security.logins.oauth.children(node))
        .collect()
}

impl Guards {
    /// It blocks, and writes nothing.
    pub fn open(
        settings: &Settings,
        threads: &Threads,
        meters: &Arc<Meters>,
        extensions: &Extensions,
    ) -> Self {
        let login_hook = extensions.login_hook.clone().map(|hook| (hook, meters.clone()));
        Self {
            tls: tls::Tls::open(settings),
            logins: logins::Logins::open(settings, threads, login_hook),
            authorizer: authorizer::Authorizer::open(settings, extensions.access_hook.as_ref()),
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = &SetupError> {
        [self.tls.as_ref().err(), self.logins.as_ref().err(), self.authorizer.as_ref().err()]
            .into_iter()
            .flatten()
    }

    /// Why the certificates that the live values in `settings` name would not come into use. It blocks.
    pub fn fault_with(&self, settings: &Settings) -> Option<SetupError> {
        self.tls.as_ref().ok()?.try_settings(settings).err()
    }
}

impl Security {
    /// It blocks.
    pub fn open(
        guards: Guards,
        settings: &Settings,
        threads: &Threads,
        meters: &Meters,
    ) -> Result<Self, SetupError> {
        Ok(Self {
            tls: guards.tls?,
            logins: guards.logins?,
            authorizer: guards.authorizer?,
            audit: audit::Audit::open(settings, meters)?,
            quotas: quotas::Quotas::new(settings, meters),
            files: Workers::new(threads, "klamm-security", BLOCKING_THREADS),
        })
    }

    /// Once the node shows `image`.
    pub fn follow(&self, before: &Image, image: &Arc<Image>) {
        self.logins.credentials.follow(image.clone());
        self.quotas.follow(before, image);
    }

    async fn on_files<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        self.files.run(job).await.map_err(|gone| gone.to_string())?
    }
}

pub(crate) fn served(settings: &Settings) -> impl Iterator<Item = ListenerSettings> {
    settings.listeners().iter().map(|listener| settings.of_listener(&listener.name))
}
