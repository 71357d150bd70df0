//! How each type of field is written and read, in the messages that [`schema!`](super::schema) declares.
//!
//! A struct lends its fields as trait objects, so this code exists once and not once per message.

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::{BrokerId, GroupId, TopicName};
use uuid::Uuid;

use super::layout::{Field, Format, Kind, Layout};
use super::{ByteBuf, Malformed, StrBytes};

/// The byte before a struct that may be null.
const PRESENT: u8 = 1;
const ABSENT: u8 = 0xff;
/// It is always written, since Kafka takes a missing tag for a struct with default fields.
const ABSENT_UNDER_TAG: i8 = 0;

/// Takes the bytes of a message in order. A string or a byte field arrives in one piece.
pub(crate) type Sink<'a> = dyn FnMut(&[u8]) + 'a;

pub(crate) trait Value {
    fn write(&self, sink: &mut Sink, format: Format) -> Result<()>;
    fn read(&mut self, bytes: &mut Bytes, format: Format) -> Result<()>;

    fn is_null(&self) -> bool {
        false
    }
}

/// Apart from [`Value`], because a trait object can have no constant.
pub(crate) trait Typed {
    const KIND: Kind;
}

pub(crate) fn write_message(
    message: &dyn Value,
    layout: &Layout,
    version: i16,
    sink: &mut Sink,
) -> Result<()> {
    let format = layout.format(version).ok_or(Malformed::UnknownVersion);
    let written = format.map_err(Into::into).and_then(|format| message.write(sink, format));
    written.with_context(|| format!("{} v{version}", layout.name))
}

pub(crate) fn read_message(
    message: &mut dyn Value,
    layout: &Layout,
    version: i16,
    buffer: &mut impl ByteBuf,
) -> Result<()> {
    let mut bytes = buffer.peek_bytes(0..buffer.remaining());
    message.read(&mut bytes, layout.format(version).ok_or(Malformed::UnknownVersion)?)?;
    buffer.advance(buffer.remaining() - bytes.len());
    Ok(())
}

/// Leaves out the fields that this version lacks, and the tagged fields that are at their default.
pub(crate) fn write_struct(
    fields: &[Field],
    values: &[&dyn Value],
    is_default: &dyn Fn(u32) -> bool,
    sink: &mut Sink,
    format: Format,
) -> Result<()> {
    let mut tagged = Vec::new();
    for (field, value) in fields.iter().zip(values).filter(|(field, _)| field.exists_in(format)) {
        let is_null_struct = value.is_null() && matches!(field.kind, Kind::Struct(_));
        if field.tag.is_some_and(is_default) && !is_null_struct {
            continue;
        }
        ensure!(!value.is_null() || field.is_nullable_in(format), "{} may not be null", field.name);
        match field.tag {
            Some(tag) if is_null_struct => tagged.push((tag, &ABSENT_UNDER_TAG as &dyn Value)),
            Some(tag) => tagged.push((tag, *value)),
            None => value.write(sink, format).context(field.name)?,
        }
    }
    if format.flexible {
        tagged.sort_by_key(|(tag, _)| *tag);
        write_varint(tagged.len() as u32, sink);
        for (tag, value) in tagged {
            let mut size = 0;
            value.write(&mut |bytes| size += bytes.len(), format)?;
            write_varint(tag, sink);
            write_varint(size.try_into()?, sink);
            value.write(sink, format)?;
        }
    }
    Ok(())
}

/// Skips the tagged fields that it does not know.
pub(crate) fn read_struct(
    fields: &[Field],
    values: &mut [&mut dyn Value],
    bytes: &mut Bytes,
    format: Format,
) -> Result<()> {
    for (field, value) in fields.iter().zip(values.iter_mut()) {
        if field.tag.is_none() && field.exists_in(format) {
            value.read(bytes, format)?;
        }
    }
    if format.flexible {
        for _ in 0..read_varint(bytes)? {
            let tag = read_varint(bytes)?;
            let size = read_varint(bytes)?;
            let mut contents = bytes.try_get_bytes(size as usize)?;
            if let Some(index) = fields.iter().position(|field| field.tag == Some(tag)) {
                values[index].read(&mut contents, format)?;
            }
        }
    }
    Ok(())
}

pub(crate) fn write_varint(mut value: u32, sink: &mut Sink) {
    while value >= 0x80 {
        sink(&[value as u8 | 0x80]);
        value >>= 7;
    }
    sink(&[value as u8]);
}

#[inline]
pub(crate) fn read_varint(bytes: &mut impl Buf) -> Result<u32, Malformed> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = bytes.try_get_u8().map_err(|_| Malformed::Truncated)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return value.try_into().map_err(|_| Malformed::LongVarint);
        }
    }
    Err(Malformed::LongVarint)
}

/// -1 stands for null.
fn write_length(length: i32, kind: Kind, sink: &mut Sink, format: Format) {
    match kind {
        _ if format.flexible => write_varint(length.cast_unsigned().wrapping_add(1), sink),
        Kind::String => sink(&(length as i16).to_be_bytes()),
        _ => sink(&length.to_be_bytes()),
    }
}

fn read_length(kind: Kind, bytes: &mut impl Buf, format: Format) -> Result<Option<usize>> {
    let length = match kind {
        _ if format.flexible => i64::from(read_varint(bytes)?) - 1,
        Kind::String => bytes.try_get_i16()?.into(),
        _ => bytes.try_get_i32()?.into(),
    };
    Ok(length.try_into().ok())
}

fn read_slice(kind: Kind, bytes: &mut Bytes, format: Format) -> Result<Bytes> {
    let length = read_length(kind, bytes, format)?.ok_or(Malformed::Null)?;
    Ok(bytes.try_get_bytes(length)?)
}

macro_rules! values {
    ($($type:ty: $kind:expr, |$value:ident, $sink:ident, $bytes:ident, $format:pat_param| $write:expr, $read:expr;)*) => {$(
        impl Typed for $type {
            const KIND: Kind = $kind;
        }

        impl Value for $type {
            fn write(&self, $sink: &mut Sink, $format: Format) -> Result<()> {
                let $value = self;
                $write;
                Ok(())
            }

            fn read(&mut self, $bytes: &mut Bytes, $format: Format) -> Result<()> {
                *self = $read;
                Ok(())
            }
        }
    )*};
}

values! {
    bool: Kind::Bool, |value, sink, bytes, _| sink(&[u8::from(*value)]), bytes.try_get_u8()? != 0;
    i8: Kind::Fixed(1), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_i8()?;
    i16: Kind::Fixed(2), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_i16()?;
    u16: Kind::Fixed(2), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_u16()?;
    i32: Kind::Fixed(4), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_i32()?;
    i64: Kind::Fixed(8), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_i64()?;
    f64: Kind::Fixed(8), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_f64()?;
    Uuid: Kind::Fixed(16), |value, sink, bytes, _| sink(value.as_bytes()), Uuid::from_u128(bytes.try_get_u128()?);
    BrokerId: Kind::Fixed(4), |value, sink, bytes, _| sink(&value.to_be_bytes()), bytes.try_get_i32()?.into();
    Bytes: Kind::Bytes, |value, sink, bytes, format|
        write_slice(value, Kind::Bytes, sink, format)?, read_slice(Kind::Bytes, bytes, format)?;
    StrBytes: Kind::String, |value, sink, bytes, format|
        write_string(value, sink, format)?, read_string(bytes, format)?;
    TopicName: Kind::String, |value, sink, bytes, format|
        write_string(value, sink, format)?, read_string(bytes, format)?.into();
    GroupId: Kind::String, |value, sink, bytes, format|
        write_string(value, sink, format)?, read_string(bytes, format)?.into();
}

fn write_slice(slice: &[u8], kind: Kind, sink: &mut Sink, format: Format) -> Result<()> {
    write_length(slice.len().try_into()?, kind, sink, format);
    sink(slice);
    Ok(())
}

fn write_string(text: &str, sink: &mut Sink, format: Format) -> Result<()> {
    ensure!(text.len() <= i16::MAX as usize, Malformed::LongString(text.len()));
    write_slice(text.as_bytes(), Kind::String, sink, format)
}

fn read_string(bytes: &mut Bytes, format: Format) -> Result<StrBytes> {
    Ok(read_slice(Kind::String, bytes, format)?.try_into()?)
}

impl<T: Typed> Typed for Vec<T> {
    const KIND: Kind = Kind::Array(&T::KIND);
}

impl<T: Value + Typed + Default> Value for Vec<T> {
    fn write(&self, sink: &mut Sink, format: Format) -> Result<()> {
        write_length(self.len().try_into()?, Self::KIND, sink, format);
        self.iter().try_for_each(|item| item.write(sink, format))
    }

    fn read(&mut self, bytes: &mut Bytes, format: Format) -> Result<()> {
        // The guard has found that this many items are there.
        let length = read_length(Self::KIND, bytes, format)?.ok_or(Malformed::Null)?;
        *self = std::iter::repeat_with(T::default).take(length).collect();
        self.iter_mut().try_for_each(|item| item.read(bytes, format))
    }
}

impl<T: Typed> Typed for Option<T> {
    const KIND: Kind = {
        assert!(!matches!(T::KIND, Kind::Bool | Kind::Fixed(_)), "a number cannot be null");
        T::KIND
    };
}

impl<T: Value + Typed + Default> Value for Option<T> {
    fn write(&self, sink: &mut Sink, format: Format) -> Result<()> {
        match (self, T::KIND) {
            (Some(value), Kind::Struct(_)) => {
                sink(&[PRESENT]);
                value.write(sink, format)?;
            }
            (None, Kind::Struct(_)) => sink(&[ABSENT]),
            (Some(value), _) => value.write(sink, format)?,
            (None, _) => write_length(-1, T::KIND, sink, format),
        }
        Ok(())
    }

    fn read(&mut self, bytes: &mut Bytes, format: Format) -> Result<()> {
        if let Kind::Struct(_) = T::KIND {
            *self = (bytes.try_get_u8()? == PRESENT).then(T::default);
            return self.as_mut().map_or(Ok(()), |value| value.read(bytes, format));
        }
        let mut ahead = &bytes[..];
        if read_length(T::KIND, &mut ahead, format)?.is_some() {
            return self.insert(T::default()).read(bytes, format);
        }
        bytes.advance(bytes.len() - ahead.len());
        *self = None;
        Ok(())
    }

    fn is_null(&self) -> bool {
        self.is_none()
    }
}
