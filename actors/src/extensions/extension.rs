//! An extension as its author describes it.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::actors::{RESTART_BUDGET, RESTART_WINDOW};
use klamm_config::limits::extensions::{DEFAULT_DEADLINE, DEFAULT_MAILBOX, MAX_EXTENSION_NAME_BYTES};
use klamm_config::quoted;

use super::context::{Context, Mailbox};
use super::events::Event;
use super::shell::{Job, shell_child};
use super::{Extensions, InstallError, Installed, Restarts};
use crate::runtime::Handle;

/// Why a step failed. The actor is then restarted.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// State that handles one thing at a time, on a thread and a Tokio runtime of its own.
///
/// A step that panics, returns an error or outlasts the deadline ends the actor, and a new value takes its place.
// Its futures stay on that thread, so they need not be `Send`.
#[allow(async_fn_in_trait)]
pub trait Actor: Sized + 'static {
    /// What its [`Mailbox`] takes. `()` will do for an actor that has only hooks.
    type Message: Send + 'static;

    /// The first step. The node may not be serving yet, so long work belongs in [`Context::spawn`].
    async fn start(&mut self, _ctx: &Context<Self>) -> Result<(), Error> {
        Ok(())
    }

    /// One message. By default it is dropped.
    async fn handle(&mut self, _message: Self::Message, _ctx: &Context<Self>) -> Result<(), Error> {
        Ok(())
    }
}

/// How to make and run an [`Actor`], and what the node should ask it.
#[must_use]
pub struct Extension<A: Actor> {
    pub(super) name: Arc<str>,
    pub(super) make: Box<dyn Fn() -> A + Send + Sync>,
    pub(super) deadline: Duration,
    mailbox: usize,
    restarts: Restarts,
    pub(super) hooks: Vec<Box<Attach<A>>>,
    pub(super) on_event: Option<fn(Event) -> Job<A>>,
    pub(super) assigns: bool,
}

/// Gives a node's extensions one hook. An error completes the words "The extension NAME ...".
pub(super) type Attach<A> =
    dyn Fn(&Extension<A>, &Mailbox<A>, &mut Extensions) -> Result<(), &'static str> + Send + Sync;

/// An extension without its type. It can serve any number of nodes.
#[derive(Clone)]
pub struct Installer {
    /// Its name, if that is also an assignor's.
    pub assignor: Option<Arc<str>>,
    name: Arc<str>,
    install: Arc<Install>,
}

type Install = dyn Fn(&mut Extensions) -> Result<(), &'static str> + Send + Sync;

impl<A: Actor> Extension<A> {
    /// It runs as `/extensions/NAME`. A name has ASCII letters, digits, `_` and `-`. `make` is called at each start.
    pub fn new(name: &str, make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            make: Box::new(make),
            deadline: DEFAULT_DEADLINE,
            mailbox: DEFAULT_MAILBOX,
            restarts: (RESTART_BUDGET, RESTART_WINDOW),
            hooks: Vec::new(),
            on_event: None,
            assigns: false,
        }
    }

    /// How many messages and questions may wait for it. By default, 1,024.
    pub fn mailbox(self, capacity: usize) -> Self {
        Self { mailbox: capacity, ..self }
    }

    /// How long one step may take, and how long a hook's caller waits. By default, 5 s.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// One fault more than this quarantines it, until a retry starts well. By default, 10 in a minute.
    pub fn restarts(self, count: usize, within: Duration) -> Self {
        Self { restarts: (count, within), ..self }
    }

    fn install(self: &Arc<Self>, extensions: &mut Extensions) -> Result<(), &'static str> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if !(1..=MAX_EXTENSION_NAME_BYTES).contains(&self.name.len()) || !self.name.bytes().all(is_allowed) {
            return Err("needs a name of 1 to 64 ASCII letters, digits, _ and -");
        } else if extensions.installed.iter().any(|it| it.name == self.name) {
            return Err("has the name of another");
        } else if self.mailbox == 0 {
            return Err("needs a mailbox of at least 1");
        } else if !(Duration::from_millis(10)..=Duration::from_secs(24 * 60 * 60)).contains(&self.deadline) {
            return Err("needs a deadline between 10 ms and a day");
        }
        let (own, mailbox) = (self.clone(), Mailbox(Handle::new(self.mailbox)));
        self.hooks.iter().try_for_each(|attach| attach(self, &mailbox, extensions))?;
        extensions.installed.push(Installed {
            name: self.name.clone(),
            restarts: self.restarts,
            mailbox: Box::new(mailbox.clone()),
            child: Box::new(move |node| shell_child(node, &own, &mailbox)),
        });
        Ok(())
    }
}

impl Installer {
    pub fn of<A: Actor>(extension: Extension<A>) -> Self {
        let (name, assigns, extension) = (extension.name.clone(), extension.assigns, Arc::new(extension));
        Self {
            assignor: assigns.then(|| name.clone()),
            name,
            install: Arc::new(move |all| extension.install(all)),
        }
    }

    pub(super) fn install(&self, extensions: &mut Extensions) -> Result<(), InstallError> {
        (self.install)(extensions)
            .map_err(|fault| InstallError(format!("The extension {} {fault}.", quoted(&self.name))))
    }
}
