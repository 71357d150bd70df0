//! Where a message's fields lie in its bytes, version by version.

use super::VersionRange;

#[derive(Debug)]
pub struct Layout {
    pub name: &'static str,
    pub versions: VersionRange,
    /// The versions that have varint lengths and tagged fields.
    pub flexible: VersionRange,
    pub fields: &'static [Field],
}

#[derive(Debug)]
pub struct Field {
    /// Empty in the messages that kafka-protocol defines.
    pub name: &'static str,
    /// As its declaration spells it, if it has one.
    pub default: &'static str,
    pub kind: Kind,
    pub versions: VersionRange,
    pub nullable: VersionRange,
    pub tag: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Bool,
    /// A number or a UUID, of so many bytes.
    Fixed(usize),
    String,
    /// A string whose length takes two bytes even in a flexible version.
    ClassicString,
    Bytes,
    Array(&'static Kind),
    Struct(&'static [Field]),
}

/// How the message at hand is written.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub version: i16,
    pub flexible: bool,
}

impl Layout {
    /// `None` if the message has no such version.
    pub fn format(&self, version: i16) -> Option<Format> {
        within(self.versions, version).then(|| Format { version, flexible: within(self.flexible, version) })
    }
}

impl Field {
    pub fn exists_in(&self, format: Format) -> bool {
        within(self.versions, format.version)
    }

    pub fn is_nullable_in(&self, format: Format) -> bool {
        within(self.nullable, format.version)
    }
}

fn within(range: VersionRange, version: i16) -> bool {
    range.min <= version && version <= range.max
}

/// `versions!(all 3..)` is a range as written. With none written, the first word says what is meant.
macro_rules! versions {
    (all) => {
        $crate::wire::VersionRange { min: 0, max: i16::MAX }
    };
    (none) => {
        $crate::wire::VersionRange { min: 0, max: -1 }
    };
    ($unwritten:ident $min:literal..) => {
        $crate::wire::VersionRange { min: $min, max: i16::MAX }
    };
    ($unwritten:ident $min:literal..=$max:literal) => {
        $crate::wire::VersionRange { min: $min, max: $max }
    };
}
pub(crate) use versions;

/// A [`Field`], from its name, its default, its kind and the notes that follow it in a declaration.
macro_rules! field {
    ($name:expr, $default:expr, $kind:expr, [$($versions:tt)*] [$($nullable:tt)*] [$($tag:literal)?]) => {
        $crate::wire::layout::Field {
            name: $name,
            default: $default,
            kind: $kind,
            versions: $crate::wire::layout::versions!(all $($versions)*),
            nullable: $crate::wire::layout::versions!(none $($nullable)*),
            tag: [$(Some($tag),)? None][0],
        }
    };
}
pub(crate) use field;
