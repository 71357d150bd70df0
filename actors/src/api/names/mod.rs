//! Turns the names that a client speaks into full names as its request comes in, and back as the response leaves.

mod acls;
mod groups;
mod settings;
mod shapes;

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use klamm_protocol::is_reserved_topic;
use klamm_protocol::messages::{GroupId, TopicName, TransactionalId};
use klamm_protocol::wire::{self, Encodable, StrBytes};
use klamm_security::Reach;

use super::Call;
use crate::connection::Closed;

const MAX_NAME_BYTES: usize = i16::MAX as usize;

/// A message that knows where it has the names of topics, groups and transactional ids. No API is served without.
pub trait Names {
    fn translate(&mut self, by: &mut Translator);
}

pub struct Translator<'a> {
    reach: &'a Reach,
    way: Way,
    /// A name in the request lies beyond the reach.
    oversteps: bool,
    longest_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    In,
    /// A broker has translated the request already.
    Forwarded,
    Out,
}

impl Call {
    pub(super) fn hear<R: Names>(&self, mut request: R) -> Result<R, Closed> {
        if !self.standing.reach.is_all() {
            let mut by = self.translator(if self.is_forwarded { Way::Forwarded } else { Way::In });
            request.translate(&mut by);
            self.oversteps.store(by.oversteps, Relaxed);
            if by.longest_bytes > MAX_NAME_BYTES {
                let limit = "the limit for a name with its namespace";
                return Err(Closed::Oversized { claimed: by.longest_bytes, allowed: MAX_NAME_BYTES, limit });
            }
        }
        Ok(request)
    }

    pub(super) fn tell(&self, response: &mut impl Names) {
        if !self.standing.reach.is_all() {
            response.translate(&mut self.translator(Way::Out));
        }
    }

    /// The bytes of a request that has been heard.
    pub(super) fn in_full(&self, request: &impl Encodable, as_spoken: Bytes) -> Bytes {
        self.standing
            .reach
            .prefix()
            .and_then(|_| wire::encode(request, self.version).ok())
            .unwrap_or(as_spoken)
    }

    /// For a SyncGroup that does not say what its bytes are.
    pub(super) fn hear_assignment(&self, assignment: &mut Bytes) {
        self.translator(Way::In).assignment(assignment);
    }

    fn translator(&self, way: Way) -> Translator<'_> {
        Translator { reach: &self.standing.reach, way, oversteps: false, longest_bytes: 0 }
    }
}

impl Translator<'_> {
    /// An empty one stays empty: it is a field that this version lacks, or else out of a tenant's reach.
    fn name(&mut self, name: &mut StrBytes) {
        match (self.way, self.reach.prefix()) {
            _ if name.is_empty() => return,
            (Way::In, Some(prefix)) => *name = [prefix, name].concat().into(),
            (Way::Out, Some(_)) => {
                *name = self.reach.spoken(name).map_or_else(|| name.clone(), |short| short.to_owned().into())
            }
            _ => {}
        }
        self.oversteps |= !self.reach.has(name) || is_reserved_topic(name);
        self.longest_bytes = self.longest_bytes.max(name.len());
    }

    /// Takes the prefix off each name in a sentence. One that ends in a letter could begin any word, so it needs a quote.
    fn sentence(&mut self, sentence: &mut StrBytes) {
        let Some(prefix) = self.reach.prefix().filter(|prefix| sentence.contains(prefix)) else { return };
        let is_in_name = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
        let (mut short, needs_quote) = (String::new(), prefix.ends_with(char::is_alphanumeric));
        for word in sentence.split_inclusive(|it| !is_in_name(it)) {
            let rest = word
                .strip_prefix(prefix)
                .filter(|rest| rest.starts_with(is_in_name) && (!needs_quote || short.ends_with('"')));
            short += rest.unwrap_or(word);
        }
        *sentence = short.into();
    }
}

/// A field of text, or of any number of texts.
trait Texts {
    fn each(&mut self, change: &mut dyn FnMut(&mut StrBytes));
}

impl Texts for StrBytes {
    fn each(&mut self, change: &mut dyn FnMut(&mut StrBytes)) {
        change(self);
    }
}

macro_rules! wrappers {
    ($($wrapper:ty),*; $($holder:ident),*) => {
        $(impl Texts for $wrapper {
            fn each(&mut self, change: &mut dyn FnMut(&mut StrBytes)) {
                change(&mut self.0);
            }
        })*
        $(impl<T: Texts> Texts for $holder<T> {
            fn each(&mut self, change: &mut dyn FnMut(&mut StrBytes)) {
                self.iter_mut().for_each(|text| text.each(change));
            }
        })*
    };
}

wrappers!(TopicName, GroupId, TransactionalId; Option, Vec);

/// Says where messages have their names.
///
/// | Shape | Means |
/// |---|---|
/// | `field` | Names |
/// | `~field` | A sentence that may mention some |
/// | `field[..]` | Each item of a list, or what an option holds |
/// | `field[[..]]` | Each item of a list that may be null |
/// | `field{..}` | A struct |
/// | `field(key)[..]` | The items of a list whose `key` is within reach. The others are left out |
/// | `=function` | Whatever that function does |
macro_rules! names {
    ($($message:ty [$($shape:tt)*])*) => {$(
        impl $crate::api::names::Names for $message {
            #[allow(unused_variables, reason = "some messages have no names")]
            fn translate(&mut self, by: &mut $crate::api::names::Translator) {
                let message = self;
                $crate::api::names::walk!(by message $($shape)*);
            }
        }
    )*};
}
use names;

macro_rules! walk {
    ($by:ident $it:ident) => {};
    ($by:ident $it:ident = $function:ident $($rest:tt)*) => {
        $function($it, $by);
        $crate::api::names::walk!($by $it $($rest)*);
    };
    ($by:ident $it:ident ~ $field:ident $($rest:tt)*) => {
        $crate::api::names::Texts::each(&mut $it.$field, &mut |text| $by.sentence(text));
        $crate::api::names::walk!($by $it $($rest)*);
    };
    ($by:ident $it:ident $field:ident ($key:ident) $($rest:tt)*) => {
        $it.$field.retain(|item| $by.reach.has(&item.$key));
        $crate::api::names::walk!($by $it $field $($rest)*);
    };
    ($by:ident $it:ident $field:ident [[$($shape:tt)*]] $($rest:tt)*) => {
        $it.$field.iter_mut().flatten().for_each(|item| { $crate::api::names::walk!($by item $($shape)*); });
        $crate::api::names::walk!($by $it $($rest)*);
    };
    ($by:ident $it:ident $field:ident [$($shape:tt)*] $($rest:tt)*) => {
        $it.$field.iter_mut().for_each(|item| { $crate::api::names::walk!($by item $($shape)*); });
        $crate::api::names::walk!($by $it $($rest)*);
    };
    ($by:ident $it:ident $field:ident {$($shape:tt)*} $($rest:tt)*) => {
        let inner = &mut $it.$field;
        $crate::api::names::walk!($by inner $($shape)*);
        $crate::api::names::walk!($by $it $($rest)*);
    };
    ($by:ident $it:ident $field:ident $($rest:tt)*) => {
        $crate::api::names::Texts::each(&mut $it.$field, &mut |name| $by.name(name));
        $crate::api::names::walk!($by $it $($rest)*);
    };
}
use walk;
