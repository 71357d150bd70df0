//! Decides which replicas move where. It counts replicas and leaders, not bytes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use klamm_protocol::{FullName, TopicPartition};

/// The replicas of each partition, the preferred leader first.
pub(super) type Layout = BTreeMap<TopicPartition, Vec<i32>>;

pub(super) struct Brokers {
    /// Those that take new replicas.
    pub open: BTreeSet<i32>,
    pub racks: BTreeMap<i32, String>,
}

/// Replicas by broker, in all and by topic.
struct Loads {
    all: HashMap<i32, i64>,
    of_topic: HashMap<(FullName, i32), i64>,
}

/// An error names a partition that no other broker can take.
pub(super) fn drain(layout: &mut Layout, brokers: &Brokers, leaving: i32) -> Result<(), TopicPartition> {
    let mut loads = Loads::of(layout);
    for (partition, replicas) in layout {
        let Some(slot) = replicas.iter().position(|&id| id == leaving) else { continue };
        let rank = |&id: &i32| {
            (-brokers.racks_with(replicas, slot, id), loads.all(id), loads.of_topic(partition, id))
        };
        let heir = brokers.outside(replicas).min_by_key(rank).ok_or_else(|| partition.clone())?;
        loads.shift(partition, std::mem::replace(&mut replicas[slot], heir), heir);
    }
    Ok(())
}

pub(super) fn balance(layout: &mut Layout, brokers: &Brokers) {
    let mut loads = Loads::of(layout);
    // Moves that also spread their topic come first, or a new broker would get whole topics.
    for must_spread_topic in [true, false] {
        while move_replicas(layout, brokers, &mut loads, must_spread_topic) {}
    }
    let mut leaders = HashMap::<i32, i64>::new();
    layout.values().filter_map(|it| it.first()).for_each(|id| *leaders.entry(*id).or_default() += 1);
    while move_leaders(layout, brokers, &mut leaders) {}
}

/// One round. Says whether anything moved. Each move narrows a gap of two or more, so the rounds have an end.
fn move_replicas(layout: &mut Layout, brokers: &Brokers, loads: &mut Loads, must_spread_topic: bool) -> bool {
    let mut has_moved = false;
    for (partition, replicas) in layout {
        let movable = (0..replicas.len()).filter(|&slot| brokers.open.contains(&replicas[slot]));
        let moves = movable.flat_map(|slot| brokers.outside(replicas).map(move |to| (slot, to)));
        let gain = |&(slot, to): &(usize, i32)| loads.all(replicas[slot]) - loads.all(to);
        let best = moves.filter(|it @ &(slot, to)| {
            let from = replicas[slot];
            gain(it) > 1
                && (!must_spread_topic || loads.of_topic(partition, from) > loads.of_topic(partition, to) + 1)
                && brokers.racks_with(replicas, slot, to) >= brokers.racks_with(replicas, slot, from)
        });
        if let Some((slot, to)) = best.max_by_key(gain) {
            loads.shift(partition, std::mem::replace(&mut replicas[slot], to), to);
            has_moved = true;
        }
    }
    has_moved
}

fn move_leaders(layout: &mut Layout, brokers: &Brokers, leaders: &mut HashMap<i32, i64>) -> bool {
    let mut has_moved = false;
    for replicas in layout.values_mut() {
        let count = |slot: usize| leaders.get(&replicas[slot]).copied().unwrap_or(0);
        let idlest = (1..replicas.len())
            .filter(|&slot| brokers.open.contains(&replicas[slot]))
            .min_by_key(|&slot| count(slot));
        if let Some(slot) = idlest.filter(|&slot| count(0) > count(slot) + 1) {
            *leaders.entry(replicas[0]).or_default() -= 1;
            *leaders.entry(replicas[slot]).or_default() += 1;
            replicas.swap(0, slot);
            has_moved = true;
        }
    }
    has_moved
}

impl Brokers {
    fn outside<'a>(&'a self, replicas: &'a [i32]) -> impl Iterator<Item = i32> + 'a {
        self.open.iter().copied().filter(|id| !replicas.contains(id))
    }

    /// In how many racks the replicas are, with `id` in the place of one of them.
    fn racks_with(&self, replicas: &[i32], slot: usize, id: i32) -> i64 {
        let ids = replicas.iter().enumerate().map(|(nth, &own)| if nth == slot { id } else { own });
        BTreeSet::from_iter(ids.filter_map(|id| self.racks.get(&id))).len() as i64
    }
}

impl Loads {
    fn of(layout: &Layout) -> Self {
        let mut loads = Self { all: HashMap::new(), of_topic: HashMap::new() };
        layout
            .iter()
            .for_each(|(partition, replicas)| replicas.iter().for_each(|&id| loads.add(partition, id, 1)));
        loads
    }

    fn all(&self, id: i32) -> i64 {
        self.all.get(&id).copied().unwrap_or(0)
    }

    fn of_topic(&self, partition: &TopicPartition, id: i32) -> i64 {
        self.of_topic.get(&(partition.topic.clone(), id)).copied().unwrap_or(0)
    }

    fn shift(&mut self, partition: &TopicPartition, from: i32, to: i32) {
        self.add(partition, from, -1);
        self.add(partition, to, 1);
    }

    fn add(&mut self, partition: &TopicPartition, id: i32, count: i64) {
        *self.all.entry(id).or_default() += count;
        *self.of_topic.entry((partition.topic.clone(), id)).or_default() += count;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::partition_of;

    /// Brokers 0 to 2 hold everything, and any others are new.
    fn cluster(seed: u64, with_racks: bool) -> (Layout, Brokers) {
        let mut random = fastrand::Rng::with_seed(seed);
        let open: BTreeSet<_> = (0..random.i32(4..9)).collect();
        let racks = open.iter().filter(|_| with_racks).map(|&id| (id, (id % 3).to_string())).collect();
        let layout = (0..random.i32(1..200)).map(|index| {
            let mut replicas = vec![0, 1, 2];
            random.shuffle(&mut replicas);
            replicas.truncate(random.usize(1..=3));
            (partition_of(&random.u8(..4).to_string(), index), replicas)
        });
        (layout.collect(), Brokers { open, racks })
    }

    fn assert_as_safe(before: &Layout, after: &Layout, brokers: &Brokers) {
        for (old, new) in before.values().zip(after.values()) {
            assert_eq!(BTreeSet::from_iter(new).len(), old.len());
            assert!(
                brokers.racks_with(new, 0, new[0]) >= brokers.racks_with(old, 0, old[0]),
                "{old:?} {new:?}"
            );
        }
    }

    #[test]
    fn a_balance_is_even_keeps_racks_and_is_final() {
        for seed in 0..200 {
            let (before, brokers) = cluster(seed, seed % 2 == 0);
            let mut after = before.clone();
            balance(&mut after, &brokers);
            assert_as_safe(&before, &after, &brokers);
            let loads = Loads::of(&after);
            let counts = BTreeSet::from_iter(brokers.open.iter().map(|&id| loads.all(id)));
            assert!(
                !brokers.racks.is_empty() || counts.last().unwrap() - counts.first().unwrap() <= 1,
                "{seed}"
            );
            let mut again = after.clone();
            balance(&mut again, &brokers);
            assert_eq!(again, after, "{seed}");
        }
    }

    #[test]
    fn a_drain_replaces_only_that_broker_and_keeps_racks() {
        for seed in 0..200 {
            let (before, mut brokers) = cluster(seed, true);
            brokers.open.remove(&0);
            let mut after = before.clone();
            drain(&mut after, &brokers, 0).unwrap();
            assert_as_safe(&before, &after, &brokers);
            assert!(
                before
                    .values()
                    .flatten()
                    .zip(after.values().flatten())
                    .all(|(&old, &new)| new != 0 && (old == 0 || old == new))
            );
        }
    }

    #[test]
    fn a_drain_never_drops_a_replica_for_want_of_brokers() {
        let (partition, brokers) =
            (partition_of("t", 0), Brokers { open: [1, 2].into(), racks: BTreeMap::new() });
        assert_eq!(drain(&mut [(partition.clone(), vec![0, 1, 2])].into(), &brokers, 0), Err(partition));
    }
}
