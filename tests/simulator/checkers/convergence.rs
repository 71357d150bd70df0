//! Once faults stop and members stay as they are, each group is stable and has all of its work dealt out.

use std::collections::BTreeSet;

use klamm_machines::image::Image;

use super::owners::{Owners, Standing, Unit};
use crate::workload::{Family, SUBTOPOLOGIES};

pub const CONVERGES: &str = "groups converge";

/// What a coordinator says of a group.
pub struct Description {
    pub state: String,
    pub epoch: i32,
    pub members: BTreeSet<String>,
}

impl Owners {
    /// Whether the group has converged, and if not, what it lacks.
    pub fn check_converged(&self, family: Family, group: &Description, image: &Image) -> Result<(), String> {
        let running: Vec<_> =
            self.members.iter().filter(|(_, it)| it.family == family && it.is_running).collect();
        let (name, ids) = (family.group(), BTreeSet::from_iter(running.iter().map(|(id, _)| (*id).clone())));
        if group.state != "Stable" || group.members != ids {
            return Err(format!("{name} is {} with {:?}, and {ids:?} run", group.state, group.members));
        }
        let (mut wanted, mut dealt) = (BTreeSet::new(), BTreeSet::new());
        for (id, member) in running {
            let (eligible, active) =
                (eligible(member, image), member.units.iter().filter(|it| !it.is_standby));
            if member.epoch != group.epoch {
                return Err(format!(
                    "{id} stays in epoch {}, and {name} is in {}",
                    member.epoch, group.epoch
                ));
            } else if let Some(unit) = active.clone().find(|unit| !eligible.contains(unit)) {
                return Err(format!("{id} keeps {unit:?}, which it does not subscribe to"));
            }
            wanted.extend(eligible);
            dealt.extend(active.cloned());
        }
        wanted.difference(&dealt).next().map_or(Ok(()), |unit| Err(format!("nobody in {name} has {unit:?}")))
    }
}

fn eligible(member: &Standing, image: &Image) -> BTreeSet<Unit> {
    let mut units = BTreeSet::new();
    for topic in image.topics() {
        let source = match member.family {
            Family::Streams => {
                SUBTOPOLOGIES.iter().find(|it| it.source == topic.name.as_str()).map(|it| it.id.to_owned())
            }
            _ => member.subscription.includes(&topic.name).then(|| topic.id.0.to_string()),
        };
        let Some(source) = source else { continue };
        units.extend(topic.partitions.keys().map(|&index| Unit {
            source: source.clone(),
            index,
            is_standby: false,
        }));
    }
    units
}
