use std::path::Path;
use std::sync::Arc;

use klamm_config::limits::quorum::{RESERVE_BYTES, RESERVE_STEP_BYTES, SNAPSHOT_BATCH_BYTES};
use klamm_protocol::records::control::{ControlRecord, KRaftVersionRecord};
use klamm_protocol::records::metadata::{MetadataRecord, TopicRecord, VersionedRecord};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{LeaderEpoch, NodeId, Offset};

use super::*;
use crate::{Disk, MemoryDisk, read_file, replace_file, sync_dir};

const DIR: &str = "/data";

fn blank() -> (Arc<MemoryDisk>, QuorumFiles) {
    let disk = Arc::new(MemoryDisk::new());
    let files = QuorumFiles::new(disk.clone(), Path::new(DIR));
    crate::create_dirs(&*disk, files.folder()).unwrap();
    ["/", DIR].iter().for_each(|path| sync_dir(&*disk, Path::new(path)).unwrap());
    (disk, files)
}

fn snapshot(end_offset: i64, topics: usize) -> Snapshot {
    let topic =
        |nth| TopicRecord { name: StrBytes::from_string(format!("{nth:0200}")), ..Default::default() };
    let record = |nth| VersionedRecord { record: MetadataRecord::Topic(topic(nth)), version: 0 };
    Snapshot {
        end_offset: Offset(end_offset),
        epoch: LeaderEpoch(end_offset.min(2) as i32),
        timestamp_ms: 1234,
        control: vec![ControlRecord::KRaftVersion(KRaftVersionRecord { version: 0, k_raft_version: 1 })],
        records: (0..topics).map(record).collect(),
    }
}

fn state(epoch: i32) -> QuorumState {
    let layout = StateLayout::Static { voters: vec![NodeId(1)] };
    QuorumState { epoch: LeaderEpoch(epoch), leader: None, voted_id: Some(NodeId(1)), layout }
}

fn names(disk: &MemoryDisk, files: &QuorumFiles) -> Vec<String> {
    let mut names: Vec<_> = disk.list(files.folder()).unwrap().into_iter().map(|entry| entry.name).collect();
    names.sort();
    names
}

#[test]
fn a_vote_and_a_snapshot_survive_a_loss_of_power_right_after_they_are_written() {
    let (disk, files) = blank();
    files.write_state(&state(3)).unwrap();
    disk.lose_power(|_| 0);
    assert_eq!(files.read_state().unwrap(), Some(state(3)));

    let large = snapshot(40, 2 * SNAPSHOT_BATCH_BYTES / 200);
    files.write_snapshot(&large, 1).unwrap();
    disk.lose_power(|_| 0);
    assert!(files.read_latest_snapshot().unwrap() == Some(large));
}

#[test]
fn a_crash_at_any_point_leaves_the_old_snapshot_or_the_new() {
    for changes in 0.. {
        let (disk, files) = blank();
        files.write_snapshot(&snapshot(10, 1), 1).unwrap();
        disk.fail_after(Some(changes));
        let outcome = files.write_snapshot(&snapshot(20, 2), 2);
        disk.fail_after(None);
        disk.lose_power(|choices| choices / 2);

        files.remove_leftovers().unwrap();
        assert!(names(&disk, &files).iter().all(|name| name.ends_with(".checkpoint")));
        let latest = files.read_latest_snapshot().unwrap().unwrap();
        assert!(latest == snapshot(20, 2) || (outcome.is_err() && latest == snapshot(10, 1)));
        if outcome.is_ok() {
            break;
        }
    }
}

#[test]
fn old_snapshots_go_but_the_bootstrap_checkpoint_is_not_one_of_them() {
    let (disk, files) = blank();
    files.write_snapshot(&snapshot(0, 1), 1).unwrap();
    assert_eq!(files.read_latest_snapshot().unwrap(), None);
    [10, 20, 300].iter().for_each(|&end| files.write_snapshot(&snapshot(end, 1), 1).unwrap());
    files.remove_snapshots_before(snapshot(20, 1).id()).unwrap();
    let kept = [
        "00000000000000000000-0000000000.checkpoint",
        "00000000000000000020-0000000002.checkpoint",
        "00000000000000000300-0000000002.checkpoint",
    ];
    assert_eq!(names(&disk, &files), kept);
    let stored = files.survey_snapshots().unwrap();
    assert_eq!(
        Vec::from_iter(stored.iter().map(|it| (it.id.end_offset.0, it.timestamp_ms))),
        [(20, 1234), (300, 1234)]
    );
}

#[test]
fn a_snapshot_travels_in_pieces_and_counts_only_if_it_is_whole_and_adopted() {
    let ((_, leader), (disk, follower), sent) = (blank(), blank(), snapshot(10, 3));
    leader.write_snapshot(&sent, 1).unwrap();
    assert_eq!(leader.read_piece(snapshot(11, 3).id(), 0, 100).unwrap(), None);
    let mut bytes = Vec::new();
    while let Some(piece) = leader.read_piece(sent.id(), bytes.len() as u64, 100).unwrap()
        && !piece.bytes.is_empty()
    {
        bytes.extend(piece.bytes);
    }

    assert!(follower.stage_fetched(sent.id(), bytes[..bytes.len() - 1].to_vec().into(), 1).is_err());
    assert!(names(&disk, &follower).is_empty());
    let (staged, control) = follower.stage_fetched(sent.id(), bytes.into(), 1).unwrap();
    assert_eq!((control, follower.read_latest_snapshot().unwrap()), (sent.control.clone(), None));
    follower.adopt(staged).unwrap();
    assert_eq!(follower.read_latest_snapshot().unwrap(), Some(sent));
}

#[test]
fn no_crash_leaves_a_newcomers_state_without_its_mark() {
    for changes in 0.. {
        let (disk, files) = blank();
        disk.fail_after(Some(changes));
        let outcome = files.write_election(&state(1), true);
        disk.fail_after(None);
        disk.lose_power(|choices| choices / 2);
        assert!(files.is_newcomer().unwrap() || files.read_state().unwrap().is_none());
        if outcome.is_ok() {
            files.write_election(&state(1), false).unwrap();
            assert!(!files.is_newcomer().unwrap());
            break;
        }
    }
}

#[test]
fn a_snapshot_that_is_cut_or_altered_anywhere_is_corruption() {
    let (disk, files) = blank();
    files.write_snapshot(&snapshot(10, 1), 1).unwrap();
    let path = files.folder().join(snapshot(10, 1).id().to_string());
    let whole = read_file(&*disk, &path).unwrap().unwrap();

    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;
    for damaged in (0..whole.len()).map(|len| &whole[..len]).chain([&altered[..]]) {
        replace_file(&*disk, &path, damaged).unwrap();
        assert!(files.read_latest_snapshot().unwrap_err().is_corruption());
    }
}

#[test]
fn an_older_kafkas_bootstrap_records_are_found_beside_its_voters() {
    let (disk, files) = blank();
    assert_eq!(files.read_bootstrap().unwrap(), None);

    let records_only = Snapshot { control: Vec::new(), ..snapshot(0, 2) };
    let old: Vec<u8> = records_only.encode(1).flatten().collect();
    replace_file(&*disk, &Path::new(DIR).join("bootstrap.checkpoint"), &old).unwrap();
    assert_eq!(files.read_bootstrap().unwrap(), Some(records_only));

    files.write_snapshot(&snapshot(0, 0), 1).unwrap();
    assert_eq!(files.read_bootstrap().unwrap(), Some(snapshot(0, 2)));
}

#[test]
fn on_a_full_disk_the_reserve_gives_up_only_what_a_write_needs_and_is_refilled_later() {
    let (disk, files) = blank();
    let reserve = Reserve::new(disk.clone(), Path::new(DIR));
    let held = || read_file(&*disk, &Path::new(DIR).join(".klamm-reserve")).unwrap().unwrap().len() as u64;
    disk.set_free_bytes(Some(0));
    assert!(reserve.cover(|| files.write_state(&state(1))).unwrap_err().is_disk_full());

    disk.set_free_bytes(None);
    reserve.refill().unwrap();
    disk.set_free_bytes(Some(0));
    reserve.cover(|| files.write_state(&state(1))).unwrap();
    reserve.refill().unwrap();
    assert_eq!(held(), RESERVE_BYTES - RESERVE_STEP_BYTES);

    disk.set_free_bytes(None);
    reserve.refill().unwrap();
    assert_eq!(held(), RESERVE_BYTES);
}
