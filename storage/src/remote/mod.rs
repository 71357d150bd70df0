//! The remote tier: which segments it has, which of them belong to a log, and how one is stored.
//!
//! Nothing here talks to a store. A segment is a folder of objects: its batches in parts, and one with its indexes.

mod catalog;
mod indexes;
mod lineage;
mod segment;

pub use catalog::Catalog;
pub(crate) use indexes::Sections;
pub use indexes::{Indexes, Seed};
pub use lineage::{Lineage, Stretch};
pub use segment::{Author, RemoteSegment, State, Step};
