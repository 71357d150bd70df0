//! Listeners, and the connections that they accept.

mod actor;
mod admission;
mod budget;
mod closed;
mod frames;
mod lent_socket;
mod listener;
mod login;
mod output;
mod rates;
mod send_buffer;
mod sender;
mod sockets;
mod spares;
mod stopwatch;

pub(crate) use budget::{Budgets, Permit};
pub(crate) use closed::Closed;
pub use listener::{broker_listener_children, controller_listener_children};
pub(crate) use output::Output;
pub use sockets::{ListenError, Listeners};
