//! Whether Klamm can take a node over from Apache Kafka, and hand it back.
//!
//! Nothing here writes or locks, so it can run beside a live node of either kind. Every call blocks.

mod back;
mod finding;
mod live;
mod logs;
mod metadata;

use std::sync::Arc;

use klamm_config::Settings;
use klamm_machines::image::Image;
use klamm_storage::quorum::QuorumFiles;
use klamm_storage::{Disk, MetaProperties};

pub use self::finding::{Finding, Kind, Obstacles, some_of};
use crate::extensions::{Extensions, Installer};
use crate::format;
use crate::host::Threads;
use crate::security::Guards;
use crate::tiering::Tiering;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToKlamm,
    Back,
}

struct Inspection<'a> {
    files: &'a Arc<dyn Disk>,
    /// Without live values.
    settings: &'a Settings,
    quorum: QuorumFiles,
    findings: Vec<Finding>,
}

/// Everything beyond the syntax of the settings.
pub fn check(
    files: &Arc<dyn Disk>,
    settings: &Settings,
    extensions: &[Installer],
    direction: Direction,
) -> Vec<Finding> {
    let mut it = Inspection::new(files, settings);
    let extensions =
        Extensions::install(extensions, settings).map_err(|error| it.findings.push(Finding::setting(error)));
    let guards = extensions.as_ref().ok().filter(|_| direction == Direction::ToKlamm).map(|extensions| {
        let guards = Guards::open(settings, &Threads::Os, &Arc::default(), extensions);
        it.check_setup(extensions, &guards);
        guards
    });
    if let Err(error) = format::verify(files, settings) {
        let remedy = "See that the file, variables and overrides are this node's, and run this on its machine, as its user.";
        it.findings.push(Finding::obstacle(Kind::Directories, error, remedy));
        return it.findings;
    }
    let image = it.read_metadata();
    if image.is_none() && it.findings.iter().all(|finding| finding.kind != Kind::Metadata) {
        let what = "This node has none of the cluster's metadata yet, so feature levels and live settings were not checked.";
        let remedy = "If it has run, see that metadata.log.dir, or else the first of log.dirs, is the one that it used.";
        it.findings.push(Finding::warning(Kind::Metadata, what, remedy));
    }
    it.findings.extend(image.as_ref().and_then(|image| it.of_missing_directories(image)));
    match direction {
        Direction::ToKlamm => it.check_stored(image.as_ref(), guards.as_ref()),
        Direction::Back => {
            it.findings.retain(|finding| finding.kind != Kind::Features);
            it.check_return(&image.unwrap_or_default(), extensions.ok().as_ref());
        }
    }
    it.findings
}

/// For a start, which then has the warnings logged. Files that Klamm itself was the last to use cost one look.
pub(crate) fn refuse_obstacles(
    files: &Arc<dyn Disk>,
    settings: &Settings,
    extensions: &Extensions,
    guards: &Guards,
) -> Result<(), Obstacles> {
    let mut it = Inspection::new(files, settings);
    if it.is_ours() {
        return Ok(());
    }
    let image = it.read_metadata();
    if image.is_some() {
        it.check_setup(extensions, guards);
    }
    it.check_stored(image.as_ref(), Some(guards));
    let (obstacles, warnings): (Vec<_>, Vec<_>) =
        it.findings.into_iter().partition(|finding| finding.is_obstacle);
    warnings.iter().for_each(|warning| tracing::warn!("{}", warning.what));
    if obstacles.is_empty() { Ok(()) } else { Err(Obstacles(obstacles)) }
}

impl<'a> Inspection<'a> {
    fn new(files: &'a Arc<dyn Disk>, settings: &'a Settings) -> Self {
        let quorum = QuorumFiles::new(files.clone(), settings.metadata_log_dir());
        Self { files, settings, quorum, findings: Vec::new() }
    }

    fn is_ours(&self) -> bool {
        self.quorum.is_ours().unwrap_or(false)
    }

    fn of_missing_directories(&self, image: &Image) -> Option<Finding> {
        let read = |dir| MetaProperties::read(&**self.files, dir).ok().flatten().map(|it| it.directory_id);
        let named: Vec<_> = self.settings.log_dirs().iter().filter_map(|dir| read(dir)).collect();
        let registered = image.broker(self.settings.node_id())?.directories.iter();
        let missing = some_of(registered.filter(|id| !named.contains(id)).map(ToString::to_string))?;
        let what = format!(
            "This broker has had the directories {missing}, which log.dirs lacks. Their replicas would be gone."
        );
        Some(Finding::warning(Kind::Directories, what, "Name them there, unless they have been given up."))
    }

    fn check_setup(&mut self, extensions: &Extensions, guards: &Guards) {
        self.findings.extend(guards.faults().map(Finding::setting));
        self.findings.extend(Tiering::check(self.settings, extensions).err().map(Finding::setting));
    }

    fn check_stored(&mut self, image: Option<&Image>, guards: Option<&Guards>) {
        let copies = self.check_logs();
        if let Some(image) = image {
            self.check_live_settings(image);
            self.findings
                .extend(guards.and_then(|guards| live::of_certificates(guards, self.settings, image)));
            self.check_copies(image, &copies);
        }
    }
}
