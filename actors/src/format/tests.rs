use std::path::Path;

use klamm_machines::raft::Membership;
use klamm_protocol::NodeId;
use klamm_protocol::records::metadata::MetadataRecord;
use klamm_storage::quorum::Snapshot;
use tempfile::TempDir;

use super::*;

const DYNAMIC: (&str, &str) = ("controller.quorum.bootstrap.servers", "127.0.0.1:9093");
const DISK_ID: &str = "lon6ZwXOSdepu7tRrso5Bw";

/// A node whose log directories are the named folders of `root`.
fn node(root: &TempDir, folders: &[&str], more: &[(&str, &str)]) -> Settings {
    let dirs: Vec<String> = folders.iter().map(|name| root.path().join(name).display().to_string()).collect();
    Settings::from_pairs(&[&[("log.dirs", dirs.join(",").as_str())], more].concat()).unwrap()
}

fn options() -> FormatOptions {
    FormatOptions::new(ClusterId::new("ours"))
}

fn checkpoint(path: &Path) -> Option<Snapshot> {
    QuorumFiles::new(Arc::new(OsDisk), path).read_bootstrap().unwrap()
}

fn meta(path: &Path) -> MetaProperties {
    MetaProperties::read(&OsDisk, path).unwrap().unwrap()
}

fn refusal<T: fmt::Debug>(outcome: Result<T, FormatError>) -> String {
    outcome.unwrap_err().to_string()
}

fn verify(settings: &Settings) -> Result<ClusterId, FormatError> {
    super::verify(&os_disk(), settings)
}

#[test]
fn only_the_metadata_directory_gets_the_bootstrap_checkpoint() {
    let root = TempDir::new().unwrap();
    let metadata = root.path().join("m");
    let settings = node(&root, &["a", "b"], &[("metadata.log.dir", metadata.to_str().unwrap())]);
    assert_eq!(stored_cluster_id(&settings).unwrap(), None);

    let options = FormatOptions { release_version: Some("4.0".into()), ..options() };
    assert_eq!(format(&settings, &options).unwrap().len(), 3);
    assert_eq!(verify(&settings).unwrap(), options.cluster_id);
    assert_eq!(checkpoint(&root.path().join("a")), None);

    let Snapshot { control, records, .. } = checkpoint(&metadata).unwrap();
    let MetadataRecord::FeatureLevel(first) = &records[0].record else { panic!("{records:?}") };
    assert_eq!((first.name.as_str(), first.feature_level, control.len()), ("metadata.version", 25, 0));
}

#[test]
fn a_first_voter_is_listed_under_the_id_of_its_metadata_directory() {
    let listed = InitialVoters::Listed(format!("1@[::1]:9093:{DISK_ID}"));
    for (initial_voters, host) in [(InitialVoters::Standalone, "127.0.0.1"), (listed, "::1")] {
        let root = TempDir::new().unwrap();
        format(&node(&root, &["a", "b"], &[DYNAMIC]), &FormatOptions { initial_voters, ..options() })
            .unwrap();

        let mut membership = Membership::default();
        checkpoint(&root.path().join("a"))
            .unwrap()
            .control
            .iter()
            .for_each(|record| membership.apply(record));
        let voter = membership.voters.get(NodeId(1)).unwrap();
        assert_eq!((membership.kraft_version, voter.endpoints[0].host.as_str()), (1, host));
        assert_eq!(voter.key.directory_id, Some(meta(&root.path().join("a")).directory_id));
        assert_ne!(voter.key.directory_id, Some(meta(&root.path().join("b")).directory_id));
    }
}

#[test]
fn a_new_directory_stops_the_start_until_it_alone_is_formatted() {
    let root = TempDir::new().unwrap();
    format(&node(&root, &["a"], &[]), &options()).unwrap();
    let before = meta(&root.path().join("a"));

    let grown = node(&root, &["a", "b"], &[]);
    assert!(matches!(verify(&grown), Err(FormatError::Unformatted { path, .. }) if path.ends_with("b")));
    assert!(matches!(format(&grown, &options()), Err(FormatError::AlreadyFormatted(_))));
    assert_eq!(format(&grown, &FormatOptions { ignore_formatted: true, ..options() }).unwrap().len(), 1);
    assert_eq!(meta(&root.path().join("a")), before);
    assert_eq!(verify(&grown).unwrap(), before.cluster_id);
}

#[test]
fn a_directory_of_another_cluster_or_node_is_refused_with_both_ids() {
    let root = TempDir::new().unwrap();
    format(&node(&root, &["a"], &[]), &options()).unwrap();
    format(&node(&root, &["x", "b"], &[]), &FormatOptions::new(ClusterId::new("theirs"))).unwrap();

    let mixed = refusal(verify(&node(&root, &["a", "b"], &[])));
    assert!(mixed.contains(r#"cluster "theirs", not to cluster "ours""#), "{mixed}");
    let renamed = refusal(verify(&node(&root, &["a"], &[("node.id", "2")])));
    assert!(renamed.contains("node 1, but node.id is 2"), "{renamed}");
}

#[test]
fn reordering_the_log_directories_cannot_hide_the_metadata_log() {
    let root = TempDir::new().unwrap();
    format(&node(&root, &["a", "b"], &[]), &options()).unwrap();
    assert!(matches!(verify(&node(&root, &["b", "a"], &[])), Err(FormatError::MisplacedMetadata { .. })));
}

#[test]
fn options_that_cannot_be_honoured_are_refused_before_anything_is_written() {
    let feature = |name: &str, level| FormatOptions { features: vec![(name.into(), level)], ..options() };
    let voters = |initial_voters| FormatOptions { initial_voters, ..options() };
    let twice = format!("1@a:1:{DISK_ID},1@b:1:{DISK_ID}");
    let cases = [
        (false, FormatOptions::new(ClusterId::new("")), "cluster id is empty"),
        (false, feature("group.verison", 1), "no feature \"group.verison\""),
        (false, feature("share.version", 9), "does not implement share.version=9"),
        (false, feature("kraft.version", 1), "kraft.version cannot be 1"),
        (false, FormatOptions { release_version: Some("3.3".into()), ..options() }, "\"3.3\" is not"),
        (
            false,
            FormatOptions { release_version: Some("4.4".into()), ..feature("metadata.version", 33) },
            "both",
        ),
        (false, voters(InitialVoters::Standalone), "already names the voters"),
        (true, options(), "Nothing names the first voters"),
        (true, voters(InitialVoters::Listed("1@localhost:9093".into())), "is not ID@HOST"),
        (true, voters(InitialVoters::Listed(twice)), "node 1 twice"),
    ];
    for (is_dynamic, options, expected) in cases {
        let root = TempDir::new().unwrap();
        let message = refusal(format(&node(&root, &["a"], &[DYNAMIC][..is_dynamic.into()]), &options));
        assert!(message.contains(expected), "{message}");
        assert!(!root.path().join("a").exists());
    }
}

#[test]
fn a_node_that_has_lost_its_metadata_does_not_begin_a_second_cluster() {
    let root = TempDir::new().unwrap();
    let settings = node(&root, &["a", "b"], &[DYNAMIC]);
    let with = |initial_voters| FormatOptions { initial_voters, ignore_formatted: true, ..options() };
    format(&settings, &with(InitialVoters::Standalone)).unwrap();
    std::fs::create_dir(root.path().join("b/orders-0")).unwrap();
    std::fs::remove_dir_all(root.path().join("a")).unwrap();
    assert!(
        refusal(format(&settings, &with(InitialVoters::Standalone))).contains("would begin a second one")
    );
    assert_eq!(format(&settings, &with(InitialVoters::Nobody)).unwrap().len(), 1);
}
