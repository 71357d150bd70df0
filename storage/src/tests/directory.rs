//! A log directory's lock, identity, checkpoints and folders.

use super::*;
use crate::dir::{FileSlot, OpenFiles};

fn text(machine: &Machine, file: &str) -> Option<String> {
    read_file(&machine.disk, &Path::new(ROOT).join(file))
        .unwrap()
        .map(|bytes| String::from_utf8(bytes).unwrap())
}

fn folders(machine: &Machine) -> Vec<String> {
    machine
        .disk
        .list(Path::new(ROOT))
        .unwrap()
        .into_iter()
        .filter(|entry| entry.is_dir)
        .map(|entry| entry.name)
        .collect()
}

#[test]
fn a_directory_is_locked_against_a_second_node_until_the_first_lets_go() {
    let root = tempfile::tempdir().unwrap();
    let open = || LogDir::open(Arc::new(OsDisk), root.path());
    assert!(open().unwrap_err().to_string().contains("klamm format"));
    meta().write(&OsDisk, root.path()).unwrap();
    let first = open().unwrap();
    assert!(open().unwrap_err().to_string().contains("another node is using it"));
    drop(first);
    assert_eq!(open().unwrap().meta(), &meta());
}

#[test]
fn logs_that_several_threads_look_for_are_all_found() {
    let machine = Machine::new(LogConfig::default());
    let metadata = format!("version: 0\ntopic_id: {TOPIC_ID}");
    (0..1_500).for_each(|index| {
        machine.put(&format!("/data/orders-{index}/partition.metadata"), metadata.as_bytes())
    });
    let expected = |index| FoundLog { name: TopicPartition { index, ..name() }, topic_id: Some(TOPIC_ID) };
    assert_eq!(machine.dir().unwrap().found(), Vec::from_iter((0..1_500).map(expected)));
}

#[test]
fn meta_properties_may_have_been_through_a_windows_editor() {
    let machine = Machine::new(LogConfig::default());
    let edited = "\u{feff}version=1\r\n#Fri Dec 25 17:00:00 UTC 2026\r\nnode.id = 4 \r\ncluster.id=a\\:b\r\n";
    machine.put("/data/meta.properties", edited.as_bytes());
    let found = machine.dir().unwrap().meta().clone();
    assert_eq!((found.node_id, found.cluster_id.as_str()), (NodeId(4), "a:b"));
    assert!(!found.directory_id.is_reserved());
    assert_eq!(machine.dir().unwrap().meta(), &found);
}

#[test]
fn any_cluster_id_survives_meta_properties_and_a_bad_value_is_named() {
    let machine = Machine::new(LogConfig::default());
    let odd = MetaProperties { cluster_id: ClusterId::new(" a\\b\nnode.id=9 é😀"), ..meta() };
    odd.write(&machine.disk, Path::new(ROOT)).unwrap();
    assert_eq!(machine.dir().unwrap().meta(), &odd);
    machine.put("/data/meta.properties", b"version=1\ncluster.id=c\nnode.id=one\n");
    assert!(machine.dir().unwrap_err().to_string().contains("node.id cannot be \"one\""));
}

#[test]
fn a_clean_stop_leaves_kafkas_checkpoints_and_mark() {
    let machine = Machine::new(LogConfig::default());
    machine.run(ticking(4));
    assert_eq!(text(&machine, "recovery-point-offset-checkpoint").unwrap(), "0\n1\norders 3 4\n");
    assert_eq!(text(&machine, "replication-offset-checkpoint").unwrap(), "0\n1\norders 3 4\n");
    assert_eq!(text(&machine, "log-start-offset-checkpoint").unwrap(), "0\n0\n");
    assert_eq!(text(&machine, ".kafka_cleanshutdown").unwrap(), r#"{"version":0,"brokerEpoch":7}"#);

    let dir = machine.dir().unwrap();
    assert_eq!(
        (dir.previous_broker_epoch(), dir.high_watermark(&name())),
        (Some(BrokerEpoch(7)), Some(Offset(4)))
    );
    assert_eq!(
        dir.recovery_hints(&name()),
        RecoveryHints { clean: true, recovery_point: Offset(4), log_start: Offset(0) }
    );
    let _log = machine.open(&dir).unwrap();
    assert!(!dir.recovery_hints(&name()).clean);
}

#[test]
fn a_log_that_was_never_recovered_keeps_its_checkpoint_and_prevents_the_clean_mark() {
    let machine = Machine::new(LogConfig::default());
    machine.run(ticking(4));
    machine.start();
    let dir = machine.dir().unwrap();
    dir.write_checkpoints(&[]).unwrap();
    dir.mark_clean_shutdown(BrokerEpoch(8)).unwrap();
    assert_eq!(text(&machine, "recovery-point-offset-checkpoint").unwrap(), "0\n1\norders 3 4\n");
    assert_eq!(text(&machine, ".kafka_cleanshutdown"), None);
}

#[test]
fn only_partitions_are_found_and_only_deleted_ones_removed() {
    let machine = Machine::new(LogConfig::default());
    machine.run([]);
    let kept = ["__cluster_metadata-0", "a-0.0123-stray", "do-not-delete", "lost+found", "orders-3"];
    for folder in kept.iter().chain(&["a-0.0123-delete"]) {
        machine.disk.create_dir(&Path::new(ROOT).join(folder)).unwrap();
    }
    let dir = machine.dir().unwrap();
    assert_eq!(dir.found(), [FoundLog { name: name(), topic_id: Some(TOPIC_ID) }]);
    assert_eq!(dir.find(&name()), Some(FoundLog { name: name(), topic_id: Some(TOPIC_ID) }));
    for topic in ["__cluster_metadata", "a"] {
        assert_eq!(dir.find(&TopicPartition { topic: FullName::new(topic), index: 0 }), None);
    }
    dir.remove_deleted().unwrap();
    assert_eq!(folders(&machine), kept);
}

#[test]
fn a_recreated_log_does_not_inherit_the_recovery_point_of_its_namesake() {
    let machine = Machine::new(LogConfig::default());
    machine.run(ticking(4));
    let (dir, log) = machine.start();
    drop(log);
    let _removal = dir.delete_log(&name()).unwrap();
    store(&mut machine.open(&dir).unwrap(), ticking(1));
    drop(dir);
    assert_eq!(machine.start().1.end_offset(), Offset(1));
}

#[test]
fn another_topics_folder_is_refused_until_it_is_set_aside() {
    let machine = Machine::new(LogConfig::default());
    machine.run(ticking(4));
    let dir = machine.dir().unwrap();
    let open = || Log::open(&dir, name(), TopicId::METADATA, machine.config, dir.recovery_hints(&name()));
    assert!(open().unwrap_err().to_string().contains(&TOPIC_ID.to_string()));
    dir.set_aside(&name()).unwrap();
    assert_eq!(open().unwrap().end_offset(), Offset(0));
    assert!(folders(&machine)[1].ends_with("-stray"));
}

#[test]
fn the_longest_topic_name_can_be_deleted_and_no_name_leads_outside() {
    let machine = Machine::new(LogConfig::default());
    let dir = machine.dir().unwrap();
    let named = |topic: &str| TopicPartition { topic: FullName::new(topic), index: 0 };
    let open =
        |topic: &str| Log::open(&dir, named(topic), TOPIC_ID, machine.config, RecoveryHints::default());
    assert!(open("../escape").is_err());
    let longest = "t".repeat(249);
    open(&longest).unwrap();
    let removal = dir.delete_log(&named(&longest)).unwrap();
    assert_eq!(folders(&machine)[0].len(), 255);
    removal.run().unwrap();
    assert!(folders(&machine).is_empty());
}

#[test]
fn an_idle_log_holds_no_file() {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(1));
    assert_eq!([dir.close_idle_files(), dir.close_idle_files()], [1, 0]);
    assert_eq!(contents(&log).len(), 1);
}

#[test]
fn the_cache_of_open_files_keeps_to_its_limit_and_spares_the_busy() {
    let (cache, file) =
        (OpenFiles::new(3), MemoryDisk::new().open(Path::new("/f"), OpenMode::Create).unwrap());
    let slots: [Arc<FileSlot>; 4] = Default::default();
    slots[..3].iter().for_each(|slot| cache.admit(slot, &file));
    cache.close_idle();
    slots[0].get();
    cache.admit(&slots[3], &file);
    assert_eq!(slots.each_ref().map(|slot| slot.get().is_some()), [true, false, true, true]);
    cache.admit(&slots[1], &file);
    assert_eq!(Arc::strong_count(&file), 1 + 3);
}

#[test]
fn a_directory_that_has_vanished_is_not_made_again() {
    let machine = Machine::new(LogConfig::default());
    let (dir, _log) = machine.start();
    machine.disk.remove_dir(Path::new(ROOT)).unwrap();
    assert!(machine.open(&dir).unwrap_err().fails_directory());
    assert!(checkpoint(&dir, Offset::ZERO).unwrap_err().fails_directory());
    assert!(machine.disk.list(Path::new(ROOT)).is_err());
}
