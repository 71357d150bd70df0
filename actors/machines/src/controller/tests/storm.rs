//! Seeded runs of everything that can happen to one partition, beside a model of what its replicas hold.

use klamm_protocol::DirectoryId;

use super::*;

const SEEDS: u64 = 150;
const STEPS: usize = 150;
const BROKERS: i32 = 4;

struct Storm {
    cluster: Cluster,
    random: fastrand::Rng,
    min_isr: usize,
    /// By broker: how many of the acknowledged writes it holds.
    held: [usize; BROKERS as usize + 1],
    acknowledged: usize,
    runs: u8,
    census: Census,
}

impl Storm {
    fn step(&mut self) {
        let id = self.random.i32(1..=BROKERS);
        let (leader, isr, _) = self.cluster.standing();
        let replicas = numbers(&self.cluster.orders().replicas);
        match self.random.u8(..16) {
            0 => self.cluster.silence(id),
            1..=4 => drop(self.cluster.beat(id)),
            5 => drop(self.cluster.perform(self.cluster.heartbeat(id).with_want_shut_down(true))),
            6 => {
                let stopped_cleanly = self.random.u8(..3) > 0;
                self.runs += 1;
                self.cluster.restart(id, self.runs, stopped_cleanly);
                self.held[id as usize] *= usize::from(stopped_cleanly);
            }
            7 => {
                let directory = if self.random.u8(..3) == 0 { DirectoryId::LOST.0 } else { directory(id, 0) };
                self.cluster.assign(id, directory);
            }
            8 => {
                let mut target = Vec::from_iter(1..=BROKERS);
                self.random.shuffle(&mut target);
                let target = &target[..self.random.usize(1..=3)];
                self.cluster.reassign(Some(target).filter(|_| self.random.u8(..4) > 0));
            }
            9 => _ = self.cluster.elect(PREFERRED),
            10 => self.cluster.fail_over(1),
            _ if leader < 0 => {}
            11 => {
                _ = self
                    .cluster
                    .propose(&Vec::from_iter(isr.into_iter().filter(|&it| it == leader || it != id)))
            }
            12 | 13 if replicas.contains(&id) && !isr.contains(&id) => {
                self.held[id as usize] = self.held[leader as usize];
                self.cluster.propose(&[isr, vec![id]].concat());
            }
            _ if isr.len() >= self.min_isr.min(replicas.len()) => {
                self.acknowledged += 1;
                isr.iter().for_each(|&member| self.held[member as usize] = self.acknowledged);
            }
            _ => {}
        }
    }

    fn check(&mut self, before: &PartitionImage) {
        let (orders, image) = (self.cluster.orders().clone(), self.cluster.image());
        let (leader, isr, eligible) = self.cluster.standing();
        let replicas = numbers(&orders.replicas);
        // A broker deletes a replica that it no longer has.
        (1..=BROKERS).filter(|id| !replicas.contains(id)).for_each(|id| self.held[id as usize] = 0);

        let is_unclean = |notice: &Notice| matches!(notice, Notice::Elected { unclean: 1.., .. });
        if self.cluster.notices.iter().any(is_unclean) {
            assert_eq!(
                numbers(&before.last_known_elr),
                [leader],
                "only the last leader is elected at a risk"
            );
            self.acknowledged += 1;
            self.held[leader as usize] = self.acknowledged;
        }
        for id in isr.iter().chain(&eligible) {
            assert!(replicas.contains(id) && isr.contains(id) != eligible.contains(id));
            assert_eq!(
                self.held[*id as usize], self.acknowledged,
                "broker {id} is trusted, and lacks a write"
            );
        }
        if let Some(leader) = orders.leader {
            let broker = image.broker(leader).unwrap();
            assert!(orders.isr.contains(&leader) && broker.is_active());
            assert!(broker.is_online(orders.directory_of(leader).unwrap()));
        }
        assert!(orders.leader == before.leader || orders.leader_epoch > before.leader_epoch);
        assert!(orders == *before || orders.partition_epoch > before.partition_epoch);
        assert_eq!(self.census.follow(image), Census::default().follow(image));
        self.cluster.notices.clear();
    }
}

#[test]
fn whoever_may_lead_holds_every_acknowledged_write() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let min_isr = 1 + seed as usize % 3;
        let mut storm = Storm {
            cluster: Cluster::with_minimum(&min_isr.to_string()),
            random: fastrand::Rng::with_seed(seed),
            min_isr,
            held: Default::default(),
            acknowledged: 0,
            runs: 1,
            census: Census::default(),
        };
        for _ in 0..STEPS {
            let before = storm.cluster.orders().clone();
            storm.step();
            storm.check(&before);
        }
    }
}
