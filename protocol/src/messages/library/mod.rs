//! The messages that kafka-protocol defines as Kafka 4.4 does, each with the layout that guards it.
//!
//! A layout lists only the types of the fields, in order: `[..]` is an array and `{..}` a struct.
//! The notes `in`, `null` and `tag` mean what they do in `schema!`.

mod admin;
mod cluster;
mod data;
mod groups;
mod quorum;
mod security;
mod transactions;

use crate::wire::layout::Layout;

pub use admin::adopted::*;
pub use cluster::adopted::*;
pub use data::adopted::*;
pub use groups::adopted::*;
pub use quorum::adopted::*;
pub use security::adopted::*;
pub use transactions::adopted::*;

pub(super) fn adopted() -> impl Iterator<Item = &'static Layout> {
    [
        data::LAYOUTS,
        admin::LAYOUTS,
        groups::LAYOUTS,
        cluster::LAYOUTS,
        quorum::LAYOUTS,
        security::LAYOUTS,
        transactions::LAYOUTS,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// Re-exports each message with its module, and makes it [`Decodable`](crate::wire::Decodable).
macro_rules! adopt {
    ($($name:ident $((flexible $flexible:literal..))? {$($fields:tt)*})*) => {
        use $crate::wire::layout::{Kind, Layout, versions};
        use $crate::wire::{Decodable, Message};

        pub(super) mod adopted {
            pastey::paste! {
                pub use kafka_protocol::messages::{$([<$name:snake>], $name),*};
            }
        }

        pub(super) const LAYOUTS: &[&Layout] = &[$(adopted::$name::LAYOUT),*];

        $(impl Decodable for adopted::$name {
            const LAYOUT: &'static Layout = &Layout {
                name: stringify!($name),
                versions: Self::VERSIONS,
                flexible: versions!(none $($flexible..)?),
                fields: super::kind!(@fields {$($fields)*}),
            };
        })*
    };
}
use adopt;

macro_rules! kind {
    (bool) => { Kind::Bool };
    (str) => { Kind::String };
    (classic_str) => { Kind::ClassicString };
    (bytes) => { Kind::Bytes };
    (uuid) => { Kind::Fixed(16) };
    ($number:ident) => { Kind::Fixed(size_of::<$number>()) };
    ([$item:tt]) => { Kind::Array(&super::kind!($item)) };
    ($fields:tt) => { Kind::Struct(super::kind!(@fields $fields)) };
    (@fields {$($kind:tt $(in($($versions:tt)*))? $(null($($nullable:tt)*))? $(tag($tag:literal))?),*}) => {
        &[$($crate::wire::layout::field!(
            "", "", super::kind!($kind), [$($($versions)*)?] [$($($nullable)*)?] [$($tag)?]
        )),*]
    };
}
use kind;
