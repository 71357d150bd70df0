//! Who should have which partitions. Each assignor gives one set for each subscriber, in their order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_config::limits::groups::MAX_BALANCING_ROUNDS;
use klamm_protocol::{PartitionId, TopicId};

use super::partitions::{Partitions, of_topic};

pub struct Subscriber<'a> {
    pub instance_id: Option<&'a str>,
    pub topics: BTreeSet<TopicId>,
    pub last_target: Arc<Partitions>,
}

/// The partitions of each topic that may be assigned, in order.
pub type Offer = BTreeMap<TopicId, Vec<i32>>;

/// Gives each partition to one subscriber, as evenly as their subscriptions allow, and moves as few as that takes.
pub fn uniform(subscribers: &[Subscriber], offer: &Offer) -> Vec<Partitions> {
    let mut loads = vec![0; subscribers.len()];
    let mut pools = Pool::all(subscribers, offer, &mut loads);
    // Those with the fewest takers choose first.
    pools.sort_by_key(|pool| pool.shares.len());
    pools.iter_mut().for_each(|pool| pool.hand_out(&mut loads));
    for _ in 0..MAX_BALANCING_ROUNDS {
        if pools.iter_mut().map(|pool| pool.even_out(&mut loads)).sum::<usize>() == 0 {
            break;
        }
    }
    let mut targets = vec![Partitions::new(); subscribers.len()];
    for (member, share) in pools.into_iter().flat_map(|pool| pool.shares) {
        targets[member].extend(share);
    }
    targets
}

/// Cuts each topic into runs. Topics with the same size and subscribers are cut alike, which joins rely on.
pub fn range(subscribers: &[Subscriber], offer: &Offer) -> Vec<Partitions> {
    let mut targets = vec![Partitions::new(); subscribers.len()];
    for (topic, mut takers) in takers_by_topic(subscribers, offer) {
        // A static member keeps its place when its id changes.
        takers.sort_by_key(|&member| {
            (subscribers[member].instance_id.is_none(), subscribers[member].instance_id)
        });
        let mut rest = &offer[&topic][..];
        for (place, &member) in takers.iter().enumerate() {
            let run = rest.split_off(..rest.len().div_ceil(takers.len() - place)).unwrap_or_default();
            targets[member].extend(of_topic(topic, run));
        }
    }
    targets
}

/// For share groups: as [`uniform`], and then whoever has nothing joins those who read the least shared partition.
pub fn simple(subscribers: &[Subscriber], offer: &Offer) -> Vec<Partitions> {
    let mut targets = uniform(subscribers, offer);
    let mut joiners = BTreeMap::<PartitionId, usize>::new();
    for (subscriber, target) in subscribers.iter().zip(&mut targets).filter(|(_, target)| target.is_empty()) {
        let offered = subscriber.topics.iter().filter_map(|&topic| Some(of_topic(topic, offer.get(&topic)?)));
        let best = offered
            .flatten()
            .min_by_key(|it| (joiners.get(it).copied(), !subscriber.last_target.contains(it)));
        if let Some(partition) = best {
            *joiners.entry(partition).or_default() += 1;
            target.insert(partition);
        }
    }
    targets
}

fn takers_by_topic(subscribers: &[Subscriber], offer: &Offer) -> BTreeMap<TopicId, Vec<usize>> {
    let mut takers = BTreeMap::<_, Vec<_>>::new();
    for (member, subscriber) in subscribers.iter().enumerate() {
        for topic in subscriber.topics.iter().filter(|topic| offer.contains_key(topic)) {
            takers.entry(*topic).or_default().push(member);
        }
    }
    takers
}

/// The partitions of all topics that have the same subscribers. Any of them can go to any of those.
struct Pool {
    /// By subscriber. What it got last is at the end, and is the first to move.
    shares: BTreeMap<usize, Vec<PartitionId>>,
    unassigned: Partitions,
}

impl Pool {
    /// Each subscriber begins with what it had.
    fn all(subscribers: &[Subscriber], offer: &Offer, loads: &mut [usize]) -> Vec<Self> {
        let (mut pools, mut by_takers, mut pool_of) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for (topic, takers) in takers_by_topic(subscribers, offer) {
            let at = *by_takers.entry(takers).or_insert_with_key(|takers: &Vec<usize>| {
                let shares = takers.iter().map(|&member| (member, Vec::new())).collect();
                pools.push(Self { shares, unassigned: Partitions::new() });
                pools.len() - 1
            });
            pools[at].unassigned.extend(of_topic(topic, &offer[&topic]));
            pool_of.insert(topic, at);
        }
        for (member, subscriber) in subscribers.iter().enumerate() {
            let mut had: Vec<_> = subscriber.last_target.iter().copied().collect();
            // So that what it must give away is a part of every topic.
            had.sort_by_key(|partition| partition.index);
            for partition in had {
                if let Some(Self { shares, unassigned }) =
                    pool_of.get(&partition.topic).map(|&at| &mut pools[at])
                    && let Some(share) = shares.get_mut(&member)
                    && unassigned.remove(&partition)
                {
                    share.push(partition);
                    loads[member] += 1;
                }
            }
        }
        pools
    }

    fn hand_out(&mut self, loads: &mut [usize]) {
        let mut by_load = self.by_load(loads);
        for partition in std::mem::take(&mut self.unassigned) {
            let (_, member) = by_load.pop_first().expect("a pool has a subscriber");
            self.shares.entry(member).or_default().push(partition);
            loads[member] += 1;
            by_load.insert((loads[member], member));
        }
    }

    /// Gives the number of partitions that it moved.
    fn even_out(&mut self, loads: &mut [usize]) -> usize {
        let (mut by_load, mut moved) = (self.by_load(loads), 0);
        while let Some((most, giver)) = by_load.pop_last()
            && let Some(&(least, taker)) = by_load.first().filter(|(least, _)| least + 1 < most)
        {
            // One whose load is all in other pools has nothing to give here.
            let Some(partition) = self.shares.entry(giver).or_default().pop() else { continue };
            self.shares.entry(taker).or_default().push(partition);
            (loads[giver], loads[taker], moved) = (most - 1, least + 1, moved + 1);
            by_load.pop_first();
            by_load.extend([(most - 1, giver), (least + 1, taker)]);
        }
        moved
    }

    fn by_load(&self, loads: &[usize]) -> BTreeSet<(usize, usize)> {
        self.shares.keys().map(|&member| (loads[member], member)).collect()
    }
}
