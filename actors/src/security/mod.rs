//! What a node holds to secure its connections, and the actors that keep it current.

pub(crate) mod audit;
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

use crate::extensions::Extensions;
use std::sync::Arc;

use klamm_config::limits::identity::BLOCKING_THREADS;
use klamm_config::{ListenerSettings, Settings};
use klamm_machines::image::Image;
use klamm_security::SetupError;

use crate::Node;
use crate::disk::Workers;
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

/// None for a node that has no TLS, OAuth or audit trail.
pub fn security_children(node: &Arc<Node>) -> Vec<Child> {
    audit::child(node)
        .into_iter()
        .chain(tls::child(node))
        .chain(node.security.logins.oauth.children(node))
        .collect()
}

impl Security {
    /// It blocks.
    pub fn open(
        settings: &Settings,
        threads: &Threads,
        meters: &Arc<Meters>,
        extensions: &Extensions,
    ) -> Result<Self, SetupError> {
        Ok(Self {
            tls: tls::Tls::open(settings)?,
            logins: logins::Logins::open(
                settings,
                threads,
                extensions.login_hook.clone().map(|hook| (hook, meters.clone())),
            )?,
            authorizer: authorizer::Authorizer::open(settings, extensions.access_hook.as_ref())?,
            audit: audit::Audit::open(settings, meters)?,
            quotas: quotas::Quotas::new(settings, meters),
            files: Workers::new(threads, "klamm-security", BLOCKING_THREADS),
        })
    }

    /// What would keep it from opening, at most one for each part. It blocks, and writes nothing.
    pub fn faults(settings: &Settings, extensions: &Extensions) -> impl Iterator<Item = SetupError> {
        let hook = extensions.login_hook.clone().map(|hook| (hook, Arc::default()));
        let faults = [
            tls::Tls::open(settings).err(),
            logins::Logins::open(settings, &Threads::Os, hook).err(),
            authorizer::Authorizer::open(settings, extensions.access_hook.as_ref()).err(),
        ];
        faults.into_iter().flatten()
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

fn served(settings: &Settings) -> impl Iterator<Item = ListenerSettings> {
    settings.listeners().iter().map(|listener| settings.of_listener(&listener.name))
}
