//! Spreads replicas over racks, and within each rack over its brokers.
//!
//! In order of priority: a partition is in as many racks as it can be, every rack has an equal share
//! whatever its size, and a fenced broker is the last choice of its rack and never leads.

use std::collections::BTreeMap;

use klamm_protocol::NodeId;

use crate::image::BrokerImage;

/// Brokers that name no rack are one rack together.
pub(super) struct Racks {
    /// Those with an active broker come first.
    racks: Vec<Rack>,
    leading_racks: usize,
    active: usize,
    fenced: usize,
}

#[derive(Default)]
struct Rack {
    active: Vec<NodeId>,
    fenced: Vec<NodeId>,
}

impl Racks {
    /// A broker that is shutting down is left out.
    pub fn of<'a>(brokers: impl Iterator<Item = &'a BrokerImage>) -> Self {
        let mut by_name: BTreeMap<Option<&str>, Rack> = BTreeMap::new();
        for broker in brokers.filter(|broker| broker.fenced || broker.is_active()) {
            let rack = by_name.entry(broker.rack.as_deref()).or_default();
            if broker.fenced { &mut rack.fenced } else { &mut rack.active }.push(broker.id);
        }
        let mut racks: Vec<Rack> = by_name.into_values().collect();
        racks.sort_by_key(|rack| rack.active.is_empty());
        Self {
            leading_racks: racks.partition_point(|rack| !rack.active.is_empty()),
            active: racks.iter().map(|rack| rack.active.len()).sum(),
            fenced: racks.iter().map(|rack| rack.fenced.len()).sum(),
            racks,
        }
    }

    pub fn has_active(&self) -> bool {
        self.active > 0
    }

    pub fn brokers(&self) -> usize {
        self.active + self.fenced
    }

    /// There must be an active broker, and at least `replicas` in all.
    pub fn deal(
        mut self,
        partitions: usize,
        replicas: usize,
        random: &mut fastrand::Rng,
    ) -> Vec<Vec<NodeId>> {
        let place = |partition: usize| {
            let step = partition % self.active;
            // Each round gives a leader other followers, so that its load spreads out when it fails.
            if step == 0 {
                self.shuffle(random);
            }
            self.stripe(step).take(replicas).collect()
        };
        (0..partitions).map(place).collect()
    }

    /// Every broker: one from each rack in turn, beginning with the rack and broker of this `step`.
    fn stripe(&self, step: usize) -> impl Iterator<Item = NodeId> {
        let (leading, idle) = self.racks.split_at(self.leading_racks);
        let turn = step / leading.len();
        let deepest = self.racks.iter().map(|rack| rack.active.len() + rack.fenced.len()).max();
        (0..deepest.unwrap_or(0)).flat_map(move |depth| {
            let racks = rotated(leading, step).chain(rotated(idle, step));
            racks.enumerate().filter_map(move |(distance, rack)| {
                rotated(&rack.active, turn + distance).chain(rotated(&rack.fenced, step)).nth(depth).copied()
            })
        })
    }

    fn shuffle(&mut self, random: &mut fastrand::Rng) {
        let (leading, idle) = self.racks.split_at_mut(self.leading_racks);
        random.shuffle(leading);
        random.shuffle(idle);
        for rack in &mut self.racks {
            random.shuffle(&mut rack.active);
            random.shuffle(&mut rack.fenced);
        }
    }
}

fn rotated<T>(items: &[T], by: usize) -> impl Iterator<Item = &T> {
    let (front, back) = items.split_at(by.checked_rem(items.len()).unwrap_or(0));
    back.iter().chain(front)
}
