//! The first voters of a dynamic quorum.

use klamm_config::Settings;
use klamm_machines::raft::{Endpoint, ReplicaKey, Voter, VoterSet};
use klamm_protocol::{DirectoryId, NodeId};
use uuid::Uuid;

use super::{FormatError, InitialVoters};

pub(super) fn initial(settings: &Settings, stated: &InitialVoters) -> Result<Option<VoterSet>, FormatError> {
    let is_static = !settings.voters().is_empty();
    let listener = settings.controller_listener_name();
    match stated {
        InitialVoters::Standalone | InitialVoters::Listed(_) if is_static => Err(FormatError::VotersTwice),
        InitialVoters::Unstated if !is_static && settings.is_controller() => Err(FormatError::NoVoters),
        InitialVoters::Unstated | InitialVoters::Nobody => Ok(None),
        InitialVoters::Standalone => {
            let own = settings.advertised_listeners().iter().find(|own| own.name == listener);
            let own = own.ok_or(FormatError::StandaloneBroker)?;
            let key = ReplicaKey::new(settings.node_id(), DirectoryId::generate(Uuid::new_v4));
            let endpoint = Endpoint { listener, host: own.host.clone(), port: own.port };
            Ok(Some(VoterSet::from_iter([Voter::new(key, vec![endpoint])])))
        }
        InitialVoters::Listed(list) => {
            let mut voters: Vec<Voter> = Vec::new();
            for entry in list.split(',').map(str::trim) {
                let voter = parse(entry, &listener).ok_or_else(|| FormatError::BadVoter(entry.to_owned()))?;
                if voters.iter().any(|earlier| earlier.key.id == voter.key.id) {
                    return Err(FormatError::RepeatedVoter(voter.key.id));
                }
                voters.push(voter);
            }
            Ok(Some(VoterSet::from_iter(voters)))
        }
    }
}

/// `ID@HOST:PORT:DIRECTORY_ID`, where an IPv6 host is in brackets.
fn parse(entry: &str, listener: &str) -> Option<Voter> {
    let (id, rest) = entry.split_once('@')?;
    let (address, directory_id) = rest.rsplit_once(':')?;
    let (host, port) = address.rsplit_once(':')?;
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let directory_id = directory_id.parse::<DirectoryId>().ok().filter(|id| !id.is_reserved())?;
    let key = ReplicaKey::new(NodeId::known(id.parse().ok()?)?, directory_id);
    let endpoint =
        Endpoint { listener: listener.to_owned(), host: host.to_owned(), port: port.parse().ok()? };
    (!host.is_empty()).then(|| Voter::new(key, vec![endpoint]))
}
