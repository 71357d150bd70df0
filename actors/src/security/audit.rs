//! The audit trail, and the actor that writes it.
//!
//! Owns: the order of the writes. The lines that wait belong to the node.
//! Bounded by: `MAX_AUDIT_BACKLOG_BYTES`, past which events are dropped and counted.
//! A restart loses: nothing.

use std::io;
use std::sync::Arc;

use klamm_config::limits::authorization::{
    AUDIT_RETRY_DELAY, MAX_AUDIT_BACKLOG_BYTES, MAX_RECORDED_TEXT_BYTES,
};
use klamm_config::{Settings, broker};
use klamm_security::SetupError;
use klamm_security::audit::Event;
use metrics::Counter;
use parking_lot::Mutex;
use serde_json::json;

use super::audit_files::Files;
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle, now_ms};
use crate::telemetry::{Meters, metric};

pub(crate) struct Audit(Option<Arc<Trail>>);

struct Trail {
    node: i32,
    topics: Vec<String>,
    backlog: Mutex<Backlog>,
    /// Locked for a whole write, so that a successor cannot overtake its predecessor.
    files: Mutex<Files>,
    writer: Handle<Message>,
    dropped: Counter,
}

#[derive(Default)]
struct Backlog {
    lines: Vec<u8>,
    /// Since the last line that said so.
    dropped: u64,
}

enum Message {
    Wake,
    /// Whether all went well.
    Written(bool),
    Retry,
}

struct Writer {
    node: Arc<Node>,
    trail: Arc<Trail>,
    is_busy: bool,
    is_failing: bool,
}

pub(super) fn child(node: &Arc<Node>) -> Option<Child> {
    let (node, trail) = (node.clone(), node.security.audit.0.clone()?);
    let handle = trail.writer.clone();
    Some(Child::new("audit", &handle, move || Writer {
        node: node.clone(),
        trail: trail.clone(),
        is_busy: false,
        is_failing: false,
    }))
}

/// As much of a client's text as is recorded.
pub(crate) fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_RECORDED_TEXT_BYTES)]
}

impl Audit {
    pub fn open(settings: &Settings, meters: &Meters) -> Result<Self, SetupError> {
        let topics = settings.get(&broker::KLAMM_AUDIT_TOPICS);
        let Some(path) = settings.get(&broker::KLAMM_AUDIT_FILE).filter(|path| !path.is_empty()) else {
            return if topics.is_empty() {
                Ok(Self(None))
            } else {
                Err(SetupError::new("klamm.audit.topics needs klamm.audit.file."))
            };
        };
        let files = Files {
            path: path.into(),
            max_bytes: settings.get(&broker::KLAMM_AUDIT_MAX_FILE_BYTES) as u64,
            max_old: settings.get(&broker::KLAMM_AUDIT_MAX_OLD_FILES),
        };
        files.open().map_err(|error| {
            SetupError(format!("klamm.audit.file ({:?}) cannot be written: {error}.", files.path))
        })?;
        Ok(Self(Some(Arc::new(Trail {
            node: settings.node_id().0,
            topics,
            backlog: Mutex::default(),
            files: files.into(),
            writer: Handle::new(1),
            dropped: meters.get(&metric::AUDIT_EVENTS_DROPPED),
        }))))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn watches_topics(&self) -> bool {
        self.0.as_ref().is_some_and(|trail| !trail.topics.is_empty())
    }

    pub fn watches(&self, topic: &str) -> bool {
        let covers = |listed: &String| {
            listed.strip_suffix('*').map_or(listed == topic, |start| topic.starts_with(start))
        };
        self.0.as_ref().is_some_and(|trail| trail.topics.iter().any(covers))
    }

    /// It never waits for the disk.
    pub fn record(&self, event: &Event) {
        let Some(trail) = &self.0 else { return };
        let (line, mut backlog) = (event.line(trail.node, now_ms()), trail.backlog.lock());
        if backlog.lines.len() + line.len() > MAX_AUDIT_BACKLOG_BYTES {
            backlog.dropped += 1;
            return trail.dropped.increment(1);
        }
        let is_first = backlog.lines.is_empty();
        backlog.lines.extend(line);
        drop(backlog);
        if is_first {
            trail.writer.insist(Message::Wake);
        }
    }
}

impl Trail {
    /// What cannot be written goes on waiting. It blocks.
    fn write(&self) -> io::Result<()> {
        let files = self.files.lock();
        let lines = {
            let mut backlog = self.backlog.lock();
            if let count @ 1.. = std::mem::take(&mut backlog.dropped) {
                let event = Event {
                    event: "dropped",
                    outcome: "lost",
                    detail: json!({ "events": count }),
                    ..Event::default()
                };
                backlog.lines.extend(event.line(self.node, now_ms()));
            }
            backlog.lines.clone()
        };
        let mut rest = &lines[..];
        let outcome = files.append(&mut rest);
        let mut backlog = self.backlog.lock();
        backlog.lines = backlog.lines.split_off(lines.len() - rest.len());
        outcome
    }

    fn has_work(&self) -> bool {
        let backlog = self.backlog.lock();
        !backlog.lines.is_empty() || backlog.dropped > 0
    }
}

impl Actor for Writer {
    type Message = Message;
    const KIND: &'static str = "audit";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.handle(Message::Wake, ctx)
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::Wake => {}
            Message::Written(true) => (self.is_busy, self.is_failing) = (false, false),
            Message::Written(false) => {
                self.is_failing = true;
                ctx.send_after(AUDIT_RETRY_DELAY, Message::Retry);
            }
            Message::Retry => self.is_busy = false,
        }
        if !self.is_busy && self.trail.has_work() {
            self.is_busy = true;
            let written = self.write();
            ctx.spawn(async { Message::Written(written.await) });
        }
        Ok(())
    }

    async fn stop(&mut self, _: &mut Context<Self>) {
        self.write().await;
    }
}

impl Writer {
    fn write(&self) -> impl Future<Output = bool> + use<> {
        let (trail, was_failing) = (self.trail.clone(), self.is_failing);
        let written = self.node.security.files.run(move || trail.write());
        async move {
            let written = written.await.map_err(io::Error::other).flatten();
            if let Some(error) = written.as_ref().err().filter(|_| !was_failing) {
                tracing::error!(%error, "cannot write klamm.audit.file, and will keep trying");
            }
            written.is_ok()
        }
    }
}
