//! The stores that `klamm.remote.url` can name, through OpenDAL.

use std::error::Error as _;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use klamm_config::Settings;
use klamm_config::limits::tiering::REMOVALS_AT_ONCE;
use opendal::services::{AzblobConfig, FsConfig, GcsConfig, S3Config, WebhdfsConfig};
use opendal::{Configurator, ErrorKind, HttpTransporter, OperationContext, Operator};
use opendal_http_transport_reqwest::ReqwestTransport;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use super::location::{Location, Service};
use super::store::{ObjectStore, StoreCall};

/// It has a thread of its own, so that TLS and copying for the store take no time from the node's workers.
struct Services {
    operator: Operator,
    location: Arc<Location>,
    /// It is taken only at the end.
    runtime: Option<Runtime>,
}

pub(super) fn open(url: &str, settings: &Settings) -> Result<Arc<dyn ObjectStore>, String> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let location = Location::of(url, settings.remote_options(), variable)?;
    let operator = match location.service {
        Service::S3 => configure::<S3Config>(&location),
        Service::Gcs => configure::<GcsConfig>(&location),
        Service::Azure => configure::<AzblobConfig>(&location),
        Service::Hdfs => configure::<WebhdfsConfig>(&location),
        Service::Folder => configure::<FsConfig>(&location),
    }?;
    let unusable = |cause: &dyn std::fmt::Display| format!("The store {url} cannot be used: {cause}");
    let operator = match location.service {
        Service::Folder => operator,
        _ => {
            let client = reqwest::Client::builder().build().map_err(|error| unusable(&error))?;
            operator.with_context(
                OperationContext::new()
                    .with_http_transport(HttpTransporter::new(ReqwestTransport::new(client))),
            )
        }
    };
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_name("klamm-remote").enable_all().build();
    let runtime = Some(runtime.map_err(|error| unusable(&error))?);
    Ok(Arc::new(Services { operator, location: location.into(), runtime }))
}

fn configure<C: Configurator + Default>(location: &Location) -> Result<Operator, String> {
    let fields = serde_json::to_value(C::default()).ok().and_then(|all| all.as_object().cloned());
    location
        .check_names(&fields.unwrap_or_default().into_iter().map(|(name, _)| name).collect::<Vec<_>>())?;
    C::from_iter(location.options.clone())
        .and_then(Operator::from_config)
        .map_err(|error| format!("The store {} cannot be used: {}", location.url, explain(&error, location)))
}

impl ObjectStore for Services {
    fn name(&self) -> String {
        self.location.url.clone()
    }

    fn call(&self, call: StoreCall) -> BoxFuture<'_, Result<Bytes, String>> {
        let (operator, location) = (self.operator.clone(), self.location.clone());
        // Dropping the set ends the call.
        let mut task = JoinSet::new();
        task.spawn_on(
            async move { perform(&operator, &location, call).await.map_err(|error| explain(&error, &location)) },
            self.runtime.as_ref().expect("it has not been dropped").handle(),
        );
        Box::pin(async move {
            task.join_next()
                .await
                .and_then(Result::ok)
                .unwrap_or_else(|| Err("the store's client has failed".into()))
        })
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

async fn perform(operator: &Operator, location: &Location, call: StoreCall) -> opendal::Result<Bytes> {
    match call {
        StoreCall::Get(key, None) => return Ok(operator.read(&key).await?.to_bytes()),
        StoreCall::Get(key, Some(range)) => {
            return Ok(operator.read_with(&key).range(range).await?.to_bytes());
        }
        StoreCall::Put(key, bytes) => {
            operator.write(&key, bytes).await?;
            if location.service == Service::Folder {
                sync_names(location.options["root"].clone(), key).await?;
            }
        }
        StoreCall::Remove(folder) => remove(operator, location.service, &folder).await?,
    }
    Ok(Bytes::new())
}

async fn remove(operator: &Operator, service: Service, folder: &str) -> opendal::Result<()> {
    let (mut entries, mut folders) =
        (operator.lister_with(folder).recursive(true).await?, vec![folder.to_owned()]);
    let mut objects = Vec::new();
    while let Some(entry) = entries.try_next().await? {
        if entry.metadata().is_dir() { &mut folders } else { &mut objects }.push(entry.path().to_owned());
    }
    let removals = stream::iter(objects).map(Ok);
    removals
        .try_for_each_concurrent(REMOVALS_AT_ONCE, |key| async move { operator.delete(&key).await })
        .await?;
    if matches!(service, Service::Folder | Service::Hdfs) {
        folders.sort_unstable();
        folders.dedup();
        for folder in folders.iter().rev() {
            operator.delete(folder).await?;
        }
        // The folder of a deleted topic's name goes too, unless a later topic has something in it.
        if let (Service::Folder, [name, _id]) =
            (service, &folder.split_terminator('/').collect::<Vec<_>>()[..])
        {
            let _in_use = operator.delete(&format!("{name}/")).await;
        }
    }
    Ok(())
}

/// OpenDAL syncs a file, but not the folders that lead to it.
async fn sync_names(root: String, key: String) -> opendal::Result<()> {
    let sync = move || {
        Path::new(&key)
            .ancestors()
            .skip(1)
            .try_for_each(|folder| File::open(Path::new(&root).join(folder))?.sync_all())
    };
    let outcome = tokio::task::spawn_blocking(sync).await.unwrap_or_else(|error| Err(error.into()));
    outcome.map_err(|error| {
        opendal::Error::new(ErrorKind::Unexpected, "cannot sync its folder").set_source(error)
    })
}

fn explain(error: &opendal::Error, location: &Location) -> String {
    let hint = match error.kind() {
        ErrorKind::PermissionDenied => "the credentials are wrong, or do not allow it: ",
        ErrorKind::NotFound => "the object, or its bucket, does not exist: ",
        _ => "",
    };
    let sources = std::iter::successors(error.source(), |&source| source.source());
    location.scrub(
        &sources.fold(format!("{hint}{}", error.message()), |text, source| format!("{text} : {source}")),
    )
}
