//! One record inside a batch's uncompressed body.

use super::varint;

/// A record whose structure has been checked, borrowed from the body.
pub(super) struct RawRecord<'a> {
    /// What its length field says.
    pub length: usize,
    pub timestamp_delta_ms: i64,
    pub offset_delta: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The headers, without their count.
    pub headers: &'a [u8],
    /// Everything after the offset delta, as it was encoded.
    pub payload: &'a [u8],
}

pub(super) enum Step<'a> {
    Record(RawRecord<'a>),
    /// The input ends before the record does. The record has at least this size.
    Incomplete {
        needs_bytes: usize,
    },
    Malformed,
}

/// Takes the next record off `input`, which moves only if there is a whole one.
#[inline(always)]
pub(super) fn take<'a>(input: &mut &'a [u8]) -> Step<'a> {
    let mut rest = *input;
    let length = match varint::read_int(&mut rest).map(usize::try_from) {
        Some(Ok(length)) => length,
        None if input.len() < varint::MAX_INT_BYTES => return Step::Incomplete { needs_bytes: 1 },
        _ => return Step::Malformed,
    };
    let Some((fields, after)) = rest.split_at_checked(length) else {
        return Step::Incomplete { needs_bytes: length };
    };
    match parse(fields) {
        Some(record) => {
            *input = after;
            Step::Record(record)
        }
        None => Step::Malformed,
    }
}

/// Takes a header's key and value off `input`.
#[inline(always)]
pub(super) fn take_header<'a>(input: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    Some((take_nullable(input)??, take_nullable(input)?))
}

/// Writes a record's length, attributes and deltas. A payload of `payload_bytes` must follow.
pub(super) fn write_prefix(
    out: &mut Vec<u8>,
    timestamp_delta_ms: i64,
    offset_delta: i32,
    payload_bytes: usize,
) {
    varint::write(out, length(timestamp_delta_ms, offset_delta, payload_bytes) as i64);
    out.push(0);
    varint::write(out, timestamp_delta_ms);
    varint::write(out, offset_delta.into());
}

/// What a record's length field says.
pub(super) fn length(timestamp_delta_ms: i64, offset_delta: i32, payload_bytes: usize) -> usize {
    1 + varint::size_bytes(timestamp_delta_ms) + varint::size_bytes(offset_delta.into()) + payload_bytes
}

#[inline(always)]
fn parse(fields: &[u8]) -> Option<RawRecord<'_>> {
    let (_attributes, mut rest) = fields.split_first()?;
    let timestamp_delta_ms = varint::read_long(&mut rest)?;
    let offset_delta = varint::read_int(&mut rest)?;
    let payload = rest;
    let key = take_nullable(&mut rest)?;
    let value = take_nullable(&mut rest)?;
    let header_count = u32::try_from(varint::read_int(&mut rest)?).ok()?;
    let headers = rest;
    for _ in 0..header_count {
        take_header(&mut rest)?;
    }
    rest.is_empty().then_some(RawRecord {
        length: fields.len(),
        timestamp_delta_ms,
        offset_delta,
        key,
        value,
        headers,
        payload,
    })
}

#[inline(always)]
fn take_nullable<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint::read_int(input)?) {
        Ok(length) => input.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
