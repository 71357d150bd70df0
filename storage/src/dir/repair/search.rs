//! Tells sound batches from damage, and finds where they go on after it.

use std::ops::Range;

use klamm_protocol::Offset;
use klamm_protocol::batch::{BatchHeader, HEADER_BYTES};

use crate::StorageError;
use crate::segment::Cursor;

/// A disk loses whole sectors, so a part that it cannot read is passed over in steps of this size.
const SEARCH_BYTES: u64 = 4 << 10;

/// Moves past the batch here, if it is sound. `None` at the end of the file.
pub(super) fn pass_sound(
    cursor: &mut Cursor<'_>,
    expected: Offset,
) -> Result<Option<BatchHeader>, StorageError> {
    let position = cursor.position();
    let Some(header) = cursor.header()? else { return Ok(None) };
    cursor.verify(&header)?;
    cursor.skip(&header);
    // No checksum covers its offsets. If they were raised, they overlap those of the next batch.
    if header.base_offset() > expected && cursor.header().is_err() {
        let after = cursor.position();
        cursor.resume(after, expected);
        if cursor.header().is_ok() {
            cursor.resume(position, expected);
            return Err(cursor.corrupt("the batch's offsets overlap those of the next"));
        }
        cursor.resume(after, header.next_offset());
    }
    Ok(Some(header))
}

/// The first sound batch after the start of `bytes` that lies within `offsets`, with its position.
pub(in crate::dir) fn next_sound(
    cursor: &mut Cursor<'_>,
    bytes: Range<u64>,
    offsets: Range<Offset>,
) -> Result<Option<(u64, BatchHeader)>, StorageError> {
    let (file, mut buffer) = (cursor.file().clone(), Vec::new());
    let mut read = |from: u64, len: u64| {
        buffer.resize(len.min(bytes.end.saturating_sub(from)) as usize, 0);
        file.read_exact_at(&mut buffer, from).ok().map(|()| buffer.clone())
    };
    let mut sound_at = |position: u64| {
        cursor.resume(position, offsets.start);
        match pass_sound(cursor, offsets.start) {
            Err(error) if error.is_corruption() || error.is_unreadable() => Ok(None),
            header => header.map(|header| Some((position, header?))),
        }
    };
    // A record's value may itself hold a batch, so the damaged one's own length is tried first.
    let own = read(bytes.start, HEADER_BYTES as u64).and_then(|head| BatchHeader::parse(&head).ok());
    let claimed_end = own.map(|header| bytes.start + header.size_bytes() as u64);
    if let Some(end) = claimed_end
        && let Some(found) =
            sound_at(end)?.filter(|(_, next)| Some(next.base_offset()) == own.map(|it| it.next_offset()))
    {
        return Ok(Some(found));
    }
    for from in (bytes.start + 1..bytes.end).step_by(SEARCH_BYTES as usize) {
        let Some(chunk) = read(from, SEARCH_BYTES + HEADER_BYTES as u64 - 1) else { continue };
        for (position, head) in (from..).zip(chunk.windows(HEADER_BYTES)) {
            if BatchHeader::parse(head).is_ok_and(|header| offsets.contains(&header.base_offset()))
                && let Some(found) = sound_at(position)?
            {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}
