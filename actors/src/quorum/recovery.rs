//! What Raft finds in the metadata directory when it starts. It blocks.

use std::sync::Arc;

use klamm_config::limits::quorum::READ_BYTES;
use klamm_config::{Settings, broker};
use klamm_machines::raft::{ElectionState, Endpoint, LogEnd, Membership, Recovered, ReplicaKey, Voter};
use klamm_protocol::records::metadata::{MetadataRecord, VersionedRecord};
use klamm_protocol::{DirectoryId, TopicId};
use klamm_storage::quorum::{QuorumFiles, QuorumState, Reserve, StateLayout};
use klamm_storage::{Log, LogConfig, LogDir, RecoveryHints, StorageError};

use super::reading::{decode, read};
use super::store::{Store, end_of};

pub(super) struct Found {
    pub store: Store,
    pub recovered: Recovered,
    pub bootstrap: Vec<VersionedRecord>,
    /// The records of SCRAM credentials in order, committed or not, if the controller listener has SASL.
    pub credentials: Vec<MetadataRecord>,
}

pub(super) fn recover(dir: &Arc<LogDir>, settings: &Settings) -> Result<Found, StorageError> {
    let files = QuorumFiles::new(dir.disk().clone(), dir.path());
    files.remove_leftovers()?;
    let is_newcomer = files.is_newcomer()?;
    let election = files.read_state()?.map(|state| election_of(state, is_newcomer));
    let bootstrap = files.read_bootstrap()?;

    let (mut membership, mut credentials) = (configured_voters(settings), Vec::new());
    let has_sasl = settings.of_listener(&settings.controller_listener_name()).protocol().has_sasl();
    let mut note_credentials = |records: &[VersionedRecord]| {
        use MetadataRecord::{RemoveUserScramCredential, UserScramCredential};
        let all = records.iter().map(|it| &it.record).filter(|_| has_sasl);
        credentials.extend(
            all.filter(|it| matches!(it, UserScramCredential(_) | RemoveUserScramCredential(_))).cloned(),
        );
    };
    let snapshot = match files.read_latest_snapshot()? {
        Some(snapshot) => {
            snapshot.control.iter().for_each(|record| membership.apply(record));
            note_credentials(&snapshot.records);
            Some(end_of(snapshot.id()))
        }
        None => {
            let control = bootstrap.iter().flat_map(|bootstrap| &bootstrap.control);
            control.for_each(|record| membership.apply_bootstrap(record));
            bootstrap.iter().for_each(|bootstrap| note_credentials(&bootstrap.records));
            None
        }
    };
    let LogEnd { offset: covered, epoch: covered_epoch } = snapshot.unwrap_or(LogEnd::EMPTY);

    // A snapshot holds only committed records, so the log is synced up to it, and not needed before it.
    let hints = RecoveryHints { clean: false, recovery_point: covered, log_start: covered };
    let open = || Log::open(dir, QuorumFiles::partition(), TopicId::METADATA, log_config(settings), hints);
    let mut log = Reserve::new(dir.disk().clone(), dir.path()).cover(open)?;
    files.mark_as_ours();
    if log.start_offset() > covered {
        let what = format!(
            "the log begins at offset {}, and no snapshot covers what came before. Restore the missing \
             .checkpoint file from a backup",
            log.start_offset()
        );
        return Err(StorageError::corrupt(files.folder(), what));
    }

    // A crash came after a leader's snapshot was stored, and before the log that it replaces was removed.
    let is_replaced = |last| last < covered_epoch || last > covered_epoch && log.end_offset() == covered;
    if log.last_record_epoch().is_some_and(is_replaced) {
        log = log.restart_at(covered)?;
    }

    let (mut next, mut last_epoch, mut control) = (covered, covered_epoch, Vec::new());
    while next < log.end_offset() {
        for batch in read(log.read(next, log.end_offset(), READ_BYTES), next, &files)? {
            (next, last_epoch) = (batch.next_offset(), batch.leader_epoch());
            if batch.is_control() {
                control.extend(decode(&batch, &files)?.located_control());
            } else if has_sasl {
                note_credentials(&decode(&batch, &files)?.records);
            }
        }
    }

    let recovered = Recovered { election, membership, control, log_end: log.end_offset(), last_epoch };
    let store = Store::new(log, files, snapshot);
    Ok(Found {
        store,
        recovered,
        credentials,
        bootstrap: bootstrap.map(|bootstrap| bootstrap.records).unwrap_or_default(),
    })
}

/// The `quorum-state` file's form of an election.
pub(super) fn state_of(election: ElectionState, membership: &Membership) -> QuorumState {
    let ElectionState { epoch, leader, voted_for, .. } = election;
    let layout = if membership.kraft_version == 0 {
        StateLayout::Static { voters: membership.voters.iter().map(|voter| voter.key.id).collect() }
    } else {
        let voted_directory_id = voted_for.map_or(DirectoryId::ZERO, ReplicaKey::directory_id_or_zero);
        StateLayout::Dynamic { voted_directory_id }
    };
    QuorumState { epoch, leader, voted_id: voted_for.map(|key| key.id), layout }
}

fn election_of(state: QuorumState, is_newcomer: bool) -> ElectionState {
    let directory_id = match state.layout {
        StateLayout::Static { .. } => DirectoryId::ZERO,
        StateLayout::Dynamic { voted_directory_id } => voted_directory_id,
    };
    let voted_for = state.voted_id.map(|id| ReplicaKey::new(id, directory_id));
    ElectionState { epoch: state.epoch, leader: state.leader, voted_for, is_newcomer }
}

fn configured_voters(settings: &Settings) -> Membership {
    let voters = settings.voters().iter().map(|voter| {
        let listener = settings.controller_listener_name();
        let endpoint = Endpoint { listener, host: voter.host.clone(), port: voter.port };
        Voter::new(ReplicaKey { id: voter.id, directory_id: None }, vec![endpoint])
    });
    Membership::configured(voters.collect())
}

fn log_config(settings: &Settings) -> LogConfig {
    let tiny = settings.get(&broker::INTERNAL_METADATA_LOG_SEGMENT_BYTES);
    LogConfig {
        segment_bytes: tiny.unwrap_or(settings.get(&broker::METADATA_LOG_SEGMENT_BYTES)).max(0) as u64,
        segment_ms: settings.get(&broker::METADATA_LOG_SEGMENT_MS),
        ..LogConfig::default()
    }
}
