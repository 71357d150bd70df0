//! The walk that proves every length in a message true, before anything is allocated for it.

use super::Malformed;
use super::layout::{Field, Format, Kind, Layout};

/// The most items of arrays and tagged fields in one message.
///
/// Each takes a byte or two on the wire and about a hundred in memory or in the answer, so the size of a frame alone
/// would let one large request take gigabytes. A request that names every partition of a very
/// large cluster still fits.
pub(super) const MAX_ITEMS: usize = 500_000;

pub(super) fn check(layout: &Layout, bytes: &[u8], version: i16) -> Result<(), Malformed> {
    let format = layout.format(version).ok_or(Malformed::UnknownVersion)?;
    Walk { rest: bytes, format, items_left: MAX_ITEMS }.fields(layout.fields)
}

struct Walk<'a> {
    rest: &'a [u8],
    format: Format,
    items_left: usize,
}

impl Walk<'_> {
    fn fields(&mut self, fields: &[Field]) -> Result<(), Malformed> {
        for field in fields {
            if field.tag.is_none() && field.exists_in(self.format) {
                self.value(field.kind, field.is_nullable_in(self.format))?;
            }
        }
        if self.format.flexible {
            for _ in 0..self.varint()? {
                self.tagged_field(fields)?;
            }
        }
        Ok(())
    }

    fn tagged_field(&mut self, fields: &[Field]) -> Result<(), Malformed> {
        self.spend(1)?;
        let tag = self.varint()?;
        // kafka-protocol would count it, and not write it, when the message is forwarded.
        i32::try_from(tag).map_err(|_| Malformed::Tag(tag))?;
        let size = self.varint()? as usize;
        let after = self.rest.len() - self.claim(size)?;
        let Some(field) = fields.iter().find(|field| field.tag == Some(tag)) else {
            return self.skip(size);
        };
        if !field.exists_in(self.format) {
            return Err(Malformed::Tag(tag));
        }
        self.value(field.kind, field.is_nullable_in(self.format))?;
        // kafka-protocol carries on from the end of the value, whatever size was stated.
        if self.rest.len() == after { Ok(()) } else { Err(Malformed::Tag(tag)) }
    }

    #[inline]
    fn value(&mut self, kind: Kind, nullable: bool) -> Result<(), Malformed> {
        match kind {
            Kind::Bool => self.skip(1),
            Kind::Fixed(size) => self.skip(size),
            Kind::Struct(_) if nullable && self.take()? != [1] => Ok(()),
            Kind::Struct(fields) => self.fields(fields),
            _ => match self.length(kind)? {
                Some(length) => self.contents(kind, length),
                None if nullable => Ok(()),
                None => Err(Malformed::Null),
            },
        }
    }

    fn contents(&mut self, kind: Kind, length: usize) -> Result<(), Malformed> {
        match kind {
            Kind::Array(Kind::Fixed(size)) => {
                self.spend(length)?;
                self.skip(length.saturating_mul(*size))
            }
            Kind::Array(item) => {
                self.spend(length)?;
                (0..length).try_for_each(|_| self.value(*item, false))
            }
            Kind::String if length > i16::MAX as usize => Err(Malformed::LongString(length)),
            _ => self.skip(length),
        }
    }

    /// `None` stands for null.
    fn length(&mut self, kind: Kind) -> Result<Option<usize>, Malformed> {
        let length = match (kind, self.format.flexible) {
            (Kind::ClassicString, _) | (Kind::String, false) => i16::from_be_bytes(self.take()?).into(),
            (_, false) => i32::from_be_bytes(self.take()?),
            (_, true) => self.varint()?.wrapping_sub(1).cast_signed(),
        };
        match length {
            0.. => self.claim(length as usize).map(Some),
            -1 => Ok(None),
            _ => Err(Malformed::NegativeLength(length)),
        }
    }

    fn claim(&self, claimed: usize) -> Result<usize, Malformed> {
        let remaining = self.rest.len();
        if claimed <= remaining { Ok(claimed) } else { Err(Malformed::FalseLength { claimed, remaining }) }
    }

    fn spend(&mut self, items: usize) -> Result<(), Malformed> {
        self.items_left = self.items_left.checked_sub(items).ok_or(Malformed::TooManyItems)?;
        Ok(())
    }

    fn varint(&mut self) -> Result<u32, Malformed> {
        super::value::read_varint(&mut self.rest)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.rest = rest;
        Ok(*taken)
    }

    fn skip(&mut self, size: usize) -> Result<(), Malformed> {
        self.rest = self.rest.get(size..).ok_or(Malformed::Truncated)?;
        Ok(())
    }
}
