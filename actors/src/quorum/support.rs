//! Whether Klamm implements the feature levels that a cluster has finalized.

use klamm_protocol::features::Feature;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what} {remedy}")]
pub(crate) struct Unsupported {
    pub what: String,
    pub remedy: String,
}

/// Says which levels Klamm lacks, and how the operator gets to ones that it has.
pub(super) fn check<'a>(levels: impl Iterator<Item = (&'a str, i16)>) -> Result<(), Unsupported> {
    let (mut lacking, mut commands) = (Vec::new(), Vec::new());
    let mut lowered = String::new();
    for (name, level) in levels {
        let (min, max) = Feature::named(name).map_or((0, 0), |feature| (feature.min, feature.max));
        if (min..=max).contains(&level) {
            continue;
        }
        let name = name.escape_debug().to_string();
        let has = if min == max { format!("only {max}") } else { format!("{min} to {max}") };
        lacking.push(format!("{name}={level} (Klamm has {has})"));
        if level < min {
            commands.push(format!("`kafka-features.sh upgrade --feature {name}={min}`"));
        } else {
            lowered += &format!(" --feature {name}={max}");
        }
    }
    if !lowered.is_empty() {
        commands.push(format!("`kafka-features.sh downgrade{lowered}`"));
    }
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Unsupported {
        what: format!(
            "This cluster uses feature levels that Klamm does not implement: {}.",
            lacking.join(", ")
        ),
        remedy: format!(
            "While Apache Kafka runs the cluster, run {}. Then start this node again. If it is new to the cluster, \
             empty and format its directories first.",
            commands.join(" and "),
        ),
    })
}

#[cfg(test)]
mod tests {
    use klamm_protocol::features::METADATA_VERSION;

    use super::*;

    #[test]
    fn every_level_that_is_lacking_is_named_with_its_remedy() {
        assert_eq!(check([(METADATA_VERSION, 33), ("kraft.version", 1)].into_iter()), Ok(()));

        let levels = [(METADATA_VERSION, 7), ("kraft.version", 2), ("future.version", 1)];
        let message = check(levels.into_iter()).unwrap_err().to_string();
        for part in [
            "metadata.version=7 (Klamm has 21 to 33)",
            "future.version=1 (Klamm has only 0)",
            "upgrade --feature metadata.version=21`",
            "downgrade --feature kraft.version=1 --feature future.version=0`",
        ] {
            assert!(message.contains(part), "{message}");
        }
    }
}
