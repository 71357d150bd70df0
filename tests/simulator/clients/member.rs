//! Members of consumer, streams and share groups, which join, leave, crash, stall, miss answers and resubscribe.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{KafkaError, NodeId, OFFSETS_TOPIC};
use tokio::time::{Instant, sleep};

use super::client::{Client, Role};
use super::heartbeats::{self, Answer, Heartbeat, JOINING, LEAVING, LEAVING_FOR_A_WHILE};
use super::sharer;
use crate::checkers::{CONVERGES, Standing, Unit, broken};
use crate::cluster::Cluster;
use crate::trace::note;
use crate::workload::{Family, HEARTBEAT_INTERVAL_MS, Place, Subscription};
use crate::world::{millis, one_in, pause};

const OFFSETS: Place = Place { topic: OFFSETS_TOPIC, index: 0 };

struct Member {
    client: Client,
    coordinator: Option<NodeId>,
    id: String,
    instance_id: Option<String>,
    process_id: String,
    standing: Standing,
    assigned: BTreeSet<Unit>,
    /// When it will have given up what is no longer assigned.
    revoked_at: Option<Instant>,
    /// What its coordinator is known to have heard. After an error that is nothing, and it says everything again.
    heard: Option<(Subscription, BTreeSet<Unit>)>,
    /// When it sent the last heartbeat that left it nothing to give up. Its rebalance time-out began later, if at all.
    unpressed_at: Instant,
}

/// Keeps a place in a group filled, by one member after another.
pub async fn fill(cluster: Arc<Cluster>, family: Family, slot: usize) {
    let name = format!("{}-{slot}", family.group());
    let instance_id = (family != Family::Share && one_in(3)).then(|| name.clone());
    for generation in 0_u32.. {
        let id = format!("{name}-{generation}");
        let mut member = Member::new(&cluster, family, id.clone(), instance_id.clone());
        tokio::select! {
            () = member.live() => {}
            () = sharer::work(Client::of(&cluster), id), if family == Family::Share => {}
        }
        member.end().await;
        if !cluster.is_calm() {
            pause(0..2500).await;
        }
    }
}

impl Member {
    fn new(cluster: &Arc<Cluster>, family: Family, id: String, instance_id: Option<String>) -> Self {
        let (now, subscription) = (Instant::now(), Subscription::draw(family));
        Self {
            client: Client::of(cluster),
            coordinator: None,
            id,
            instance_id,
            process_id: format!("process-{}", fastrand::u8(..3)),
            standing: Standing {
                family,
                subscription,
                epoch: JOINING,
                units: BTreeSet::new(),
                safe_until: now,
                is_running: true,
            },
            assigned: BTreeSet::new(),
            revoked_at: None,
            heard: None,
            unpressed_at: now,
        }
    }

    async fn live(&mut self) {
        let (cluster, end) = (self.client.cluster.clone(), Instant::now() + millis(3000..20_000));
        self.publish();
        while cluster.is_calm() || Instant::now() < end {
            if self.errs(30) {
                note(format_args!("{} stalls", self.id));
                pause(0..2 * cluster.plan.groups().session_ms).await;
            }
            if self.errs(12) {
                self.standing.subscription = Subscription::draw(self.standing.family);
            }
            if self.revoked_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.standing.units = self.assigned.clone();
            }
            self.publish();
            match self.beat(self.standing.epoch).await {
                Ok(()) => sleep(Duration::from_millis(HEARTBEAT_INTERVAL_MS)).await,
                Err(error) => self.recover(error).await,
            }
        }
    }

    async fn end(mut self) {
        self.standing.is_running = false;
        if one_in(2) {
            note(format_args!("{} crashes", self.id));
            return self.publish();
        }
        note(format_args!("{} leaves", self.id));
        self.give_up_all();
        let comes_back = self.instance_id.is_some() && !one_in(3);
        let _may_fail = self.beat(if comes_back { LEAVING_FOR_A_WHILE } else { LEAVING }).await;
    }

    async fn beat(&mut self, epoch: i32) -> Result<(), KafkaError> {
        let (cluster, Standing { family, subscription, units, .. }) =
            (self.client.cluster.clone(), self.standing.clone());
        let coordinator = match self.coordinator {
            Some(known) => known,
            None => *self.coordinator.insert(self.client.find_coordinator(Role::Group, family.group()).await),
        };
        let heard = self.heard.take();
        let heartbeat = Heartbeat {
            family,
            member_id: &self.id,
            instance_id: self.instance_id.as_deref(),
            process_id: &self.process_id,
            epoch,
            rebalance_timeout_ms: heard.is_none().then_some(cluster.plan.groups().rebalance_ms),
            subscription: Some(subscription).filter(|own| heard.as_ref().is_none_or(|(it, _)| it != own)),
            units: Some(&units).filter(|own| heard.as_ref().is_none_or(|(_, it)| it != *own)),
        };
        let (sent_at, term) = (Instant::now(), cluster.term_of(coordinator, OFFSETS));
        let answer = heartbeats::send(&mut self.client, coordinator, heartbeat).await?;
        // A deposed coordinator renews no session, and may assign what its successor has given to another.
        if term.is_none() || self.errs(15) {
            return Err(KafkaError::NetworkException);
        }
        if epoch >= JOINING {
            self.heard = Some((subscription, units));
            self.follow(answer, sent_at);
        }
        Ok(())
    }

    fn follow(&mut self, Answer { epoch, assigned }: Answer, sent_at: Instant) {
        let groups = self.client.cluster.plan.groups();
        if let Some(assigned) = assigned.filter(|it| *it != self.assigned) {
            note(format_args!("{} is assigned {assigned:?} in epoch {epoch}", self.id));
            self.assigned = assigned;
        }
        self.standing.units.extend(self.assigned.iter().cloned());
        if self.standing.units == self.assigned {
            (self.unpressed_at, self.revoked_at) = (sent_at, None);
        } else if self.revoked_at.is_none() {
            let most_ms = if self.errs(6) { 2 * groups.rebalance_ms } else { 2 * HEARTBEAT_INTERVAL_MS };
            self.revoked_at = Some(Instant::now() + millis(0..most_ms));
        }
        let session_end = sent_at + Duration::from_millis(groups.session_ms);
        self.standing.safe_until =
            session_end.min(self.unpressed_at + Duration::from_millis(groups.rebalance_ms));
        self.standing.epoch = epoch;
        self.publish();
    }

    async fn recover(&mut self, error: KafkaError) {
        match error {
            // A static member's predecessor may have crashed, or have been heard late.
            KafkaError::UnreleasedInstanceId => pause(300..700).await,
            KafkaError::FencedMemberEpoch
            | KafkaError::UnknownMemberId
            | KafkaError::FencedInstanceId
            | KafkaError::GroupIdNotFound => {
                note(format_args!("{} must join again: {error:?}", self.id));
                self.give_up_all();
            }
            _ if error.is_retriable() => self.coordinator = None,
            _ => broken(CONVERGES, format_args!("a heartbeat of {} is answered with {error:?}", self.id)),
        }
        self.client.back_off().await;
    }

    fn give_up_all(&mut self) {
        (self.standing.epoch, self.standing.units, self.assigned) =
            (JOINING, BTreeSet::new(), BTreeSet::new());
        self.publish();
    }

    fn publish(&self) {
        self.client.cluster.checkers.owners.lock().see(&self.id, &self.standing);
    }

    fn errs(&self, once_in: u32) -> bool {
        !self.client.cluster.is_calm() && one_in(once_in)
    }
}
