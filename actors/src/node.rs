//! What one node's actors share: its identity, its current metadata, and the handles by which they are reached.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use arc_swap::ArcSwap;
use klamm_config::{Address, Settings, broker};
use klamm_machines::image::Image;
use klamm_protocol::{ClusterId, IncarnationId, NodeId};
use klamm_security::SetupError;
use klamm_storage::StorageError;
use tokio::sync::watch;

use crate::api::FetchSessions;
use crate::connection::{ListenError, Listeners};
use crate::controller::ControllerHandle;
use crate::coordinator::Coordinators;
use crate::disk::Disks;
use crate::extensions::{Extensions, InstallError, Installer};
use crate::format::{self, FormatError};
use crate::host::{Host, Network, Threads};
use crate::lifecycle::{self, LifecycleHandle};
use crate::peers::Peers;
use crate::quorum::Quorum;
use crate::replica::Replicas;
use crate::runtime::{Registry, Spawner};
use crate::security::{Guards, Security};
use crate::shares::Shares;
use crate::sizing::Sizing;
use crate::takeover::{self, Obstacles};
use crate::telemetry::{AdminListenerError, Meters, Telemetry};
use crate::tenants::Tenancy;
use crate::tiering::{StoreSetupError, Tiering};
use crate::transactions::Couriers;

/// It holds no actor's state, and outlives every restart.
pub struct Node {
    pub id: NodeId,
    pub cluster_id: ClusterId,
    pub incarnation_id: IncarnationId,
    pub actors: Arc<Registry>,
    pub spawner: Arc<dyn Spawner>,
    pub meters: Arc<Meters>,
    pub telemetry: Telemetry,
    pub disks: Disks,
    pub network: Network,
    pub peers: Peers,
    pub quorum: Quorum,
    pub controller: ControllerHandle,
    pub lifecycle: LifecycleHandle,
    pub replicas: Replicas,
    pub coordinators: Coordinators,
    pub listeners: Listeners,
    pub extensions: Extensions,
    pub(crate) threads: Threads,
    pub(crate) security: Security,
    pub(crate) tenancy: Tenancy,
    pub(crate) couriers: Couriers,
    pub(crate) shares: Shares,
    pub(crate) tiering: Option<Tiering>,
    pub(crate) fetch_sessions: FetchSessions,
    settings: ArcSwap<Settings>,
    image: ArcSwap<Image>,
    images: watch::Sender<Arc<Image>>,
    stopping: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Takeover(#[from] Obstacles),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Security(#[from] SetupError),
    #[error(transparent)]
    Extension(#[from] InstallError),
    #[error(transparent)]
    Store(#[from] StoreSetupError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    AdminListener(#[from] AdminListenerError),
}

impl Node {
    /// Takes the directories and the ports, and starts no actor. It blocks.
    pub fn open(
        host: Host,
        settings: Settings,
        extensions: &[Installer],
        spawner: Arc<dyn Spawner>,
    ) -> Result<Arc<Self>, OpenError> {
        let (id, sizing, meters) = (settings.node_id(), Sizing::of(&settings), Arc::new(Meters::default()));
        let cluster_id = format::verify(&host.files, &settings)?;
        let extensions = Extensions::install(extensions, &settings)?;
        let guards = Guards::open(&settings, &host.threads, &meters, &extensions);
        takeover::refuse_obstacles(&host.files, &settings, &extensions, &guards)?;
        let security = Security::open(guards, &settings, &host.threads, &meters)?;
        let tenancy = Tenancy::open(&settings, &security, &sizing)?;
        let disks = Disks::open(&settings, &sizing, &host)?;
        let tiering = Tiering::open(&settings, host.objects, &extensions, &meters)?;
        let image = Arc::new(Image::default());
        Ok(Arc::new(Self {
            id,
            cluster_id,
            incarnation_id: IncarnationId::generate(uuid::Uuid::new_v4),
            actors: Registry::new(meters.clone()),
            spawner,
            listeners: Listeners::bind(&host.network, &settings, &sizing, &meters)?,
            telemetry: Telemetry::bind(&settings)?,
            replicas: Replicas::new(&disks, &meters),
            coordinators: Coordinators::new(&meters),
            shares: Shares::new(&meters),
            meters,
            disks,
            network: host.network,
            threads: host.threads,
            peers: Peers::default(),
            quorum: Quorum::new(id),
            controller: ControllerHandle::default(),
            lifecycle: LifecycleHandle::default(),
            extensions,
            security,
            tenancy,
            tiering,
            couriers: Couriers::default(),
            fetch_sessions: FetchSessions::new(&settings),
            settings: ArcSwap::from_pointee(settings),
            image: ArcSwap::new(image.clone()),
            images: watch::Sender::new(image),
            stopping: AtomicBool::new(false),
        }))
    }

    /// With the live values that the image holds.
    pub fn settings(&self) -> Settings {
        Settings::clone(&self.settings.load())
    }

    pub fn image(&self) -> Arc<Image> {
        self.image.load_full()
    }

    pub fn watch_image(&self) -> watch::Receiver<Arc<Image>> {
        self.images.subscribe()
    }

    /// Waits until the image is the cluster's, with all its ACLs, and no longer the empty one.
    pub(crate) async fn loaded(&self) {
        let _ = self.watch_image().wait_for(|image| image.features().metadata_version().is_some()).await;
    }

    /// Where another broker listens for its peers.
    pub(crate) fn address_of(&self, broker: NodeId) -> Option<Address> {
        let (image, settings) = (self.image(), self.settings());
        let endpoint = image.broker(broker)?.endpoint(settings.inter_broker_listener_name())?;
        Some(Address { host: endpoint.host.clone(), port: endpoint.port })
    }

    /// Whether `image` shows this process's registration as a broker. One that does not may be history.
    pub(crate) fn is_broker_in(&self, image: &Image) -> bool {
        image.broker(self.id).is_some_and(|own| own.incarnation == self.incarnation_id)
    }

    /// How long a call to another node may take.
    pub(crate) fn request_timeout(&self) -> Duration {
        Duration::from_millis(self.settings().get(&broker::REQUEST_TIMEOUT_MS).max(0) as u64)
    }

    /// Waits until the replicas have followed the current image, so that what Metadata shows can be used.
    pub async fn settled(&self) {
        let offset = self.image.load().offset();
        self.replicas.settle_at(offset).await;
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// Waits until the node has taken up its roles: a broker is unfenced, and a controller has registered.
    pub async fn serving(&self) {
        if self.settings().is_broker() {
            self.lifecycle.serving().await;
        } else {
            let _ = self.watch_image().wait_for(|image| lifecycle::is_registered(self, image)).await;
        }
    }

    /// Hands this node's partitions to others, while it still serves. The stop of the whole node must follow.
    pub async fn begin_stopping(&self) {
        self.stopping.store(true, SeqCst);
        if self.settings().get(&broker::CONTROLLED_SHUTDOWN_ENABLE) {
            self.lifecycle.leave().await;
        }
    }

    /// The settings come first, so that whoever sees the image sees its settings too.
    pub(crate) fn publish(&self, image: Arc<Image>) {
        let settings = with_live_values(&self.settings(), &image);
        self.telemetry.follow(&settings);
        self.tenancy.follow(self, &self.settings.swap(settings.into()));
        self.security.follow(&self.image.swap(image.clone()), &image);
        self.images.send_replace(image);
    }
}

pub(crate) fn with_live_values(settings: &Settings, image: &Image) -> Settings {
    let (cluster, own) = (image.broker_overrides(None), image.broker_overrides(Some(settings.node_id())));
    settings.with_dynamic(cluster.iter(), own.iter())
}
