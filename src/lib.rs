//! An Apache Kafka 4.4 broker and controller, to extend with actors of your own or to run inside your tests.
//!
//! Begin at [`Node::builder`]. `docs/extensions.md` is the guide, and `examples` has whole programs.
//! Only this crate's items are stable. The `klamm-*` crates under it are not.

mod builder;
mod command;
mod loopback;
mod node;
mod runtime;

pub use builder::Builder;
pub use klamm_actors::extensions::face::{
    Access, Actor, Assignor, Authenticator, Authorizer, Batch, BatchChecker, Caller, Change, Client,
    ClientError, Context, Error, Event, Extension, Follower, Group, Login, Mailbox, Member, OnFailure,
    Partition, Record, Records, RemoteKeeper, RemoteStore, TopicChange, TopicPolicy, Verdict,
};
pub use node::{Node, StartError};
