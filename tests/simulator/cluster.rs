//! The nodes of a plan, and what an operator can do to each.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use klamm_actors::host::{Host, Threads};
use klamm_actors::{Node, format};
use klamm_machines::image::Image;
use klamm_protocol::{LeaderEpoch, NodeId};
use klamm_supervisors::{Alarm, RunningNode};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::checkers::{self, Checkers, broken};
use crate::plan::{Plan, host_of};
use crate::trace::note;
use crate::workload::Place;
use crate::world::{Disks, Internet, Process, SlowThreads, Store};

pub struct Cluster {
    pub plan: Plan,
    pub internet: Internet,
    pub store: Arc<Store>,
    pub checkers: Arc<Checkers>,
    pub members: Vec<Arc<Member>>,
    is_calm: AtomicBool,
}

/// A node, whether or not it runs.
pub struct Member {
    pub id: NodeId,
    pub disks: Arc<Disks>,
    run: Mutex<Option<Arc<Run>>>,
}

/// One process of a node.
pub struct Run {
    pub node: Arc<Node>,
    pub process: Arc<Process>,
    pub threads: SlowThreads,
    /// Its disk has been broken in a way that may end it.
    pub may_exit: Mutex<bool>,
    stop: Notify,
}

impl Cluster {
    pub fn of(plan: Plan) -> Arc<Self> {
        let checkers = Arc::new(Checkers::default());
        let listening = checkers.clone();
        let internet = Internet::new(plan.network_delay_ms, move |frame| {
            crate::trace::frame(frame);
            listening.overhear(frame);
        });
        let size_bytes = if plan.has_large_disks { 1 << 30 } else { 15 << 20 };
        let member = |id| {
            Arc::new(Member { id, disks: Disks::new(&plan.mounts(), size_bytes), run: Mutex::default() })
        };
        let members = plan.nodes().into_iter().map(member).collect();
        Arc::new(Self { members, plan, internet, store: Store::new(), checkers, is_calm: false.into() })
    }

    /// From now on the members of groups stay as they are, and do their part.
    pub fn calm_down(&self) {
        self.is_calm.store(true, Ordering::Relaxed);
        self.store.is_flaky.store(false, Ordering::Relaxed);
    }

    pub fn is_calm(&self) -> bool {
        self.is_calm.load(Ordering::Relaxed)
    }

    pub fn member(&self, id: NodeId) -> &Arc<Member> {
        self.members.iter().find(|member| member.id == id).expect("the plan has that node")
    }

    pub fn runs(&self) -> impl Iterator<Item = Arc<Run>> {
        self.members.iter().filter_map(|member| member.run())
    }

    /// The latest metadata that any node has published.
    pub fn image(&self) -> Arc<Image> {
        self.checkers.metadata.lock().latest()
    }

    pub fn leader_of(&self, place: Place) -> Option<NodeId> {
        self.image().topic(place.topic)?.partition(place.index)?.leader
    }

    /// The epoch in which the node leads, if it knows that and no node knows better.
    pub fn term_of(&self, id: NodeId, place: Place) -> Option<LeaderEpoch> {
        let term_in = |image: &Image| {
            let partition = image.topic(place.topic)?.partition(place.index)?;
            (partition.leader == Some(id)).then_some(partition.leader_epoch)
        };
        term_in(&self.member(id).run()?.node.image()).filter(|&own| term_in(&self.image()) == Some(own))
    }

    /// Formats whichever of the node's disks are blank.
    pub fn format(&self, member: &Member, is_first_time: bool) {
        let settings = self.plan.settings(member.id, self.internet.address_of(host_of(member.id)));
        let options = self.plan.format_options(member.id, is_first_time);
        format::format_on(&member.disks.seen_from_outside(), &settings, &options)
            .expect("blank disks can be formatted");
    }

    pub fn start(self: &Arc<Self>, member: &Member) {
        note(format_args!("node {} starts", member.id));
        self.checkers.votes.lock().check_remembered(&self.plan, member);
        let (process, span) =
            (Process::on(host_of(member.id)), tracing::error_span!("node", id = member.id.0));
        let threads = SlowThreads::new(process.clone(), span.clone(), self.plan.disk_delay_ms);
        let host = Host {
            files: member.disks.seen_by(&process),
            threads: Threads::Supplied(Arc::new(threads.clone())),
            network: self.internet.attach(&process),
            objects: self.plan.workload.is_tiered.then(|| self.store.seen_by(&process)),
        };
        let (settings, alarm) =
            (self.plan.settings(member.id, self.internet.address_of(process.host)), Alarm::default());
        let node = span.in_scope(|| Node::open(host, settings, &[], Arc::new(alarm.clone()))).unwrap_or_else(
            |error| broken(checkers::RECOVERS, format_args!("node {} cannot start: {error}", member.id)),
        );
        let running = RunningNode::launch(node.clone(), alarm);
        let run = Arc::new(Run { node, process, threads, may_exit: false.into(), stop: Notify::new() });
        *member.run.lock() = Some(run.clone());
        tokio::spawn(self.clone().attend(run, running));
    }

    /// What `klamm start` does, until the process is killed.
    async fn attend(self: Arc<Self>, run: Arc<Run>, running: RunningNode) {
        let id = run.node.id;
        let live = async {
            tokio::select! {
                () = run.stop.notified() => {}
                cause = running.failed() => match *run.may_exit.lock() {
                    true => note(format_args!("node {id} exits: {cause}")),
                    false => broken(checkers::RECOVERS, format_args!("node {id} exits: {cause}")),
                },
            }
            running.stop().await;
        };
        tokio::select! {
            biased;
            () = run.process.died() => {}
            () = self.checkers.follow_images(&run.node) => {}
            () = live => {
                note(format_args!("node {id} has stopped"));
                run.process.kill();
                self.internet.detach(&run.process, false);
            }
        }
    }
}

impl Member {
    /// `None` while it is down.
    pub fn run(&self) -> Option<Arc<Run>> {
        self.run.lock().clone().filter(|run| run.process.is_alive())
    }

    pub fn last_process(&self) -> Arc<Process> {
        self.run.lock().as_ref().expect("it has run").process.clone()
    }
}

impl Run {
    /// As SIGTERM does.
    pub fn ask_to_stop(&self) {
        self.stop.notify_one();
    }
}
