//! A node with two log directories, and a third for its metadata.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_actors::Node;
use klamm_actors::format::{FormatOptions, InitialVoters, format};
use klamm_actors::host::Host;
use klamm_config::Settings;
use klamm_protocol::ClusterId;
use klamm_supervisors::{Alarm, RunningNode};
use tempfile::TempDir;

use crate::client::Client;
use crate::disk::{SwitchedDisk, TOPIC};

/// The replica of [`TOPIC`], which lies in the first directory.
pub const REPLICA: &str = "/broker/partitions/default/orders-0";

/// Long enough for a node to do what it must not.
pub const A_WHILE: Duration = Duration::from_millis(150);

pub struct Fixture {
    pub running: RunningNode,
    pub client: Client,
    pub disk: Arc<SwitchedDisk>,
    pub dir: TempDir,
}

impl Fixture {
    pub async fn with_topic(topic_settings: &[(&'static str, &'static str)]) -> Self {
        let fixture = Self::on(tempfile::tempdir().unwrap()).await;
        fixture.client.create_topic(TOPIC, topic_settings).await;
        assert_eq!(fixture.client.values(TOPIC).await, Ok(vec![]));
        fixture
    }

    pub async fn on(dir: TempDir) -> Self {
        let controller = free_address();
        let listeners = format!("PLAINTEXT://{}:0,CONTROLLER://{controller}", controller.ip());
        Self::start(
            dir,
            &[("listeners", &listeners), ("controller.quorum.voters", &format!("1@{controller}"))],
        )
        .await
    }

    pub async fn start(dir: TempDir, settings: &[(&str, &str)]) -> Self {
        let root = dir.path().display();
        let (data, metadata) = (format!("{root}/first,{root}/second"), format!("{root}/metadata"));
        let dirs = [("log.dirs", &*data), ("metadata.log.dir", &*metadata), ("klamm.admin.listener", "")];
        let settings = Settings::from_pairs(&[&dirs, settings].concat()).unwrap();
        let options = FormatOptions::new(ClusterId::new("test"));
        format(
            &settings,
            &FormatOptions { initial_voters: InitialVoters::Unstated, ignore_formatted: true, ..options },
        )
        .unwrap();

        let (disk, alarm) = (Arc::new(SwitchedDisk::default()), Alarm::default());
        let node = until("the directories to be free", || {
            Node::open(
                Host { files: disk.clone(), ..Host::os() },
                settings.clone(),
                &[],
                Arc::new(alarm.clone()),
            )
            .ok()
        })
        .await;
        let client = Client(
            node.listeners.address_of("PLAINTEXT").or(node.listeners.address_of("CONTROLLER")).unwrap(),
        );
        let running = RunningNode::launch(node, alarm);
        running.ready().await.unwrap();
        Self { running, client, disk, dir }
    }

    pub fn kill(&self, path: &str) {
        assert!(self.running.node().actors.kill(path));
    }

    /// Its state, and how often it has restarted.
    pub fn standing(&self, path: &str) -> (&'static str, u64) {
        let report = self.running.node().actors.report(None).into_iter().find(|report| report.path == path);
        report.map_or(("absent", 0), |report| (report.state, report.restarts))
    }

    pub async fn await_standing(&self, path: &str, standing: (&str, u64)) {
        until(&format!("{path} to be {standing:?}"), || (self.standing(path) == standing).then_some(()))
            .await;
    }

    pub fn segment(&self) -> PathBuf {
        self.dir.path().join("first/orders-0/00000000000000000000.log")
    }
}

/// On a host address of its own, so that nothing else takes the port before a node does.
pub fn free_address() -> SocketAddr {
    let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap()
}

pub async fn until<T>(what: &str, found: impl FnMut() -> Option<T>) -> T {
    poll(what, 10_000, Duration::from_millis(2), found).await
}

pub async fn poll<T>(what: &str, looks: u32, pause: Duration, mut found: impl FnMut() -> Option<T>) -> T {
    for _ in 0..looks {
        if let Some(value) = found() {
            return value;
        }
        tokio::time::sleep(pause).await;
    }
    panic!("waited in vain for {what}");
}
