//! What happens to the network, alone or together with a crash at the worst moment.

use std::time::Duration;

use klamm_protocol::NodeId;
use tokio::time::{sleep, timeout};

use super::Storm;
use super::allowance::Harm;
use crate::cluster::Member;
use crate::plan::{BROKER_PORT, host_of};
use crate::trace::note;
use crate::workload::Place;
use crate::world::{HostId, Internet, Link, one_in, pause};

/// The links are mended when it is dropped.
struct Cut<'a>(&'a Internet, Vec<Link>);

impl Storm {
    /// Clients may still reach it, and it may go on believing that it leads.
    pub(super) async fn isolate(&self, member: &Member) {
        let _cut = self.cut_between(&[host_of(member.id)], &self.other_nodes(member.id), None);
        self.last_a_while().await;
    }

    /// Some hosts may stay in touch with both sides.
    pub(super) async fn split(&self) {
        let hosts = self.cluster.internet.hosts().into_iter().filter(|_| !one_in(4));
        let (left, right): (Vec<_>, Vec<_>) = hosts.partition(|_| one_in(2));
        let _cut = self.cut_between(&left, &right, None);
        self.last_a_while().await;
    }

    pub(super) async fn cut_one_way(&self, member: &Member) {
        let (own, is_mute) = (host_of(member.id), one_in(2));
        let others = self.cluster.internet.hosts().into_iter().filter(|&other| other != own && !one_in(3));
        let ways = others.map(|other| if is_mute { (own, other) } else { (other, own) });
        let _cut = self.cut(ways.map(|(from, to)| Link { from, to, port: None }).collect());
        self.last_a_while().await;
    }

    pub(super) async fn slow_down(&self, member: &Member) {
        let delay_ms = fastrand::u64(50..800);
        note(format_args!("the links of node {} take up to {delay_ms} ms more", member.id));
        self.cluster.internet.slow_down(host_of(member.id), delay_ms);
        self.last_a_while().await;
        self.cluster.internet.slow_down(host_of(member.id), 0);
    }

    pub(super) fn reset_connections(&self, member: &Member) {
        note(format_args!("connections of node {} are reset", member.id));
        self.cluster.internet.reset_some(host_of(member.id));
    }

    /// A leader's followers fall silent, it carries on alone, and then it loses power as they return.
    pub(super) async fn lose_last_replica(&self) {
        let Some((leader, followers)) = self.replicas_of(self.target()) else { return };
        let Some(_claim) = self.allowance.claim(leader, self.harm_of_power_cut()) else { return };
        let (member, plan) = (self.cluster.member(leader), &self.cluster.plan);
        // Only their fetches are held up, so that the quorum goes on and can shrink the ISR.
        let closed = self.cut_between(&[host_of(leader)], &followers, Some(BROKER_PORT));
        pause(plan.replica_lag_ms..2 * plan.replica_lag_ms + 3000).await;
        self.strike(member).await;
        self.bury(member, true, &plan.mounts());
        drop(closed);
        self.revive(member).await;
    }

    /// A leader is killed, and its successor is cut off before any follower has fetched from it.
    pub(super) async fn lose_two_leaders(&self) {
        let place = self.target();
        let Some((first, followers)) = self.replicas_of(place) else { return };
        let Some(_claim) = self.allowance.claim(first, Harm::Unclean) else { return };
        let member = self.cluster.member(first);
        let Some((one, others)) = followers.split_first() else { return };
        let closed = self.cut_between(&[*one], others, Some(BROKER_PORT));
        self.strike(member).await;
        self.bury(member, false, &[]);
        let successor = async {
            loop {
                match self.cluster.leader_of(place).filter(|&leader| leader != first) {
                    Some(second) => break second,
                    None => sleep(Duration::from_millis(20)).await,
                }
            }
        };
        let second = timeout(Duration::from_secs(8), successor).await;
        pause(0..600).await;
        let lose_second = async {
            let Ok(second) = second else { return };
            self.kill(self.cluster.member(second)).await;
        };
        let bring_back_first = async {
            self.revive(member).await;
            drop(closed);
        };
        tokio::join!(lose_second, bring_back_first);
    }

    fn replicas_of(&self, place: Place) -> Option<(NodeId, Vec<HostId>)> {
        let image = self.cluster.image();
        let partition = image.topic(place.topic)?.partition(place.index)?;
        let leader = partition.leader?;
        Some((leader, partition.replicas.iter().filter(|&&id| id != leader).copied().map(host_of).collect()))
    }

    fn other_nodes(&self, id: NodeId) -> Vec<HostId> {
        self.cluster.members.iter().filter(|other| other.id != id).map(|other| host_of(other.id)).collect()
    }

    fn cut_between(&self, left: &[HostId], right: &[HostId], port: Option<u16>) -> Cut<'_> {
        let ways =
            left.iter().flat_map(|&one| right.iter().flat_map(move |&other| [(one, other), (other, one)]));
        self.cut(ways.map(|(from, to)| Link { from, to, port }).collect())
    }

    fn cut(&self, links: Vec<Link>) -> Cut<'_> {
        note(format_args!("links are cut: {}", listed(&links)));
        self.cluster.internet.cut(&links);
        Cut(&self.cluster.internet, links)
    }
}

impl Drop for Cut<'_> {
    fn drop(&mut self) {
        note(format_args!("links are mended: {}", listed(&self.1)));
        self.0.mend(&self.1);
    }
}

fn listed(links: &[Link]) -> String {
    let port = |link: &Link| link.port.map(|port| format!(":{port}")).unwrap_or_default();
    links
        .iter()
        .map(|link| format!("{}>{}{}", link.from.0, link.to.0, port(link)))
        .collect::<Vec<_>>()
        .join(" ")
}
