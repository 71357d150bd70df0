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
use klamm_storage::Disk;
use klamm_storage::quorum::QuorumFiles;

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
        let remedy =
            "Run this on the node's machine, as its user, and with its file, variables and overrides.";
        it.findings.push(Finding::obstacle(Kind::Directories, error, remedy));
        return it.findings;
    }
    let image = it.read_metadata();
    if image.is_none() && it.findings.iter().all(|finding| finding.kind != Kind::Metadata) {
        let what = "This node has none of the cluster's metadata yet, so feature levels and live settings were not checked.";
        it.findings.push(Finding::warning(Kind::Metadata, what, "Check a node that has run."));
    }
    match direction {
        Direction::ToKlamm => it.check_stored(image.as_ref(), guards.as_ref()),
        Direction::Back => it.check_return(&image.unwrap_or_default(), extensions.ok().as_ref()),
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
