//! Zigzag varints, as records use them.

/// The most bytes that a 32-bit varint takes.
pub(super) const MAX_INT_BYTES: usize = 5;
const MAX_LONG_BYTES: usize = 10;

#[inline(always)]
pub(super) fn read_int(input: &mut &[u8]) -> Option<i32> {
    let raw = read_raw(input, MAX_INT_BYTES)? as u32;
    Some((raw >> 1) as i32 ^ -((raw & 1) as i32))
}

#[inline(always)]
pub fn read_long(input: &mut &[u8]) -> Option<i64> {
    let raw = read_raw(input, MAX_LONG_BYTES)?;
    Some((raw >> 1) as i64 ^ -((raw & 1) as i64))
}

pub fn write(out: &mut impl Extend<u8>, value: i64) {
    let mut raw = zigzag(value);
    while raw >= 0x80 {
        out.extend([raw as u8 | 0x80]);
        raw >>= 7;
    }
    out.extend([raw as u8]);
}

pub(super) fn size_bytes(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// Nearly every varint in a record has one or two bytes, so those cases are decided in line.
#[inline(always)]
fn read_raw(input: &mut &[u8], max_bytes: usize) -> Option<u64> {
    let (raw, used) = match **input {
        [low @ ..0x80, ..] => (low.into(), 1),
        [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
        _ => read_wide(input, max_bytes)?,
    };
    *input = &input[used..];
    Some(raw)
}

fn read_wide(input: &[u8], max_bytes: usize) -> Option<(u64, usize)> {
    let mut raw = 0;
    for (index, &byte) in input.iter().take(max_bytes).enumerate() {
        raw |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((raw, index + 1));
        }
    }
    None
}
