//! Checks a client's batch, in the order in which Kafka does, so that the same fault wins.

use bytes::{Buf, Bytes};

use super::header::{
    CODEC_BITS, DELETE_HORIZON_BIT, LOG_APPEND_TIME_BIT, MAGIC, NO_TIMESTAMP, PREFIX_BYTES,
    TRANSACTIONAL_BIT, at,
};
use super::record::{self, RawRecord, Step};
use super::stored::verify_checksum;
use super::{
    BatchHeader, Codec, Compression, CorruptBatch, HEADER_BYTES, Rejection, Rules, TimestampType, ValidBatch,
    codec,
};
use crate::{KafkaError, Offset};

/// A response names this many faulty records at most: a small compressed batch can hold millions.
pub(super) const MAX_RECORD_ERRORS: usize = 1_000;

const FIRST_PRODUCE_VERSION_WITH_ZSTD: i16 = 7;

/// The length of an empty message in Kafka's oldest format. Nothing shorter is a batch of any format.
const SHORTEST_LENGTH: i32 = 14;

/// Checks one partition's data from a Produce request, and makes it ready for the log.
///
/// The body is neither copied nor changed, unless the topic wants another codec or the client numbered
/// its records wrongly.
pub fn validate(mut records: Bytes, rules: &Rules, now_ms: i64) -> Result<ValidBatch, Rejection> {
    let mut header = only_batch(&records, rules)?;
    records.truncate(header.size_bytes());
    check_header(&header, &records, rules)?;
    records.advance(HEADER_BYTES);
    let mut body = records;

    let source = header.codec()?;
    let mut scan = Scan::new(&header, rules, now_ms);
    let rebuilt = match rules.compression.filter(|target| target.codec != source) {
        Some(target) => {
            let plain = decompressed(source, &body, rules)?;
            scan.whole(&plain)?;
            Some((plain, target))
        }
        None => {
            match source {
                Codec::None => scan.whole(&body)?,
                _ => scan.compressed(source, &body)?,
            }
            let target = rules.compression.unwrap_or(Compression::from(source));
            if scan.misnumbered { Some((decompressed(source, &body, rules)?, target)) } else { None }
        }
    };

    let as_sent = header;
    let (time_bit, max_timestamp_ms) = match rules.timestamp_type {
        TimestampType::CreateTime => (0, scan.max_timestamp_ms),
        TimestampType::LogAppendTime => (LOG_APPEND_TIME_BIT, now_ms),
    };
    // Only the cleaner may say when a tombstone goes.
    header.set_flags(LOG_APPEND_TIME_BIT | DELETE_HORIZON_BIT, time_bit);
    header.set(at::MAX_TIMESTAMP, max_timestamp_ms.to_be_bytes());
    if let Some((plain, target)) = rebuilt {
        body = codec::compress(target, if scan.misnumbered { renumbered(&plain) } else { plain });
        check_size(HEADER_BYTES + body.len(), "in the topic's compression", rules)?;
        header.set_flags(CODEC_BITS, target.codec as u8);
        header.seal(&body);
    } else if header != as_sent {
        header.seal(&body);
    }
    Ok(ValidBatch { header, body })
}

/// Whether [`validate`] would compress or decompress, which can take long enough to hold up other work.
pub fn needs_codec(records: &Bytes, rules: &Rules) -> bool {
    let compressed = records.get(at::ATTRIBUTES + 1).is_some_and(|flags| flags & CODEC_BITS != 0);
    compressed || rules.compression.is_some_and(|target| target.codec != Codec::None)
}

/// Whether all that [`validate`] would do with a codec is to read lz4 or snappy, which is little more than copying.
pub fn has_quick_codec(records: &[u8], rules: &Rules) -> bool {
    let source = records.get(at::ATTRIBUTES + 1).and_then(|flags| Codec::from_id(flags & CODEC_BITS));
    matches!(source, Some(Codec::Lz4 | Codec::Snappy))
        && rules.compression.is_none_or(|target| Some(target.codec) == source)
}

/// Whether the batch would be part of a transaction, if it passed [`validate`].
pub fn claims_transaction(records: &[u8]) -> bool {
    records.get(at::ATTRIBUTES + 1).is_some_and(|flags| flags & TRANSACTIONAL_BIT != 0)
}

/// Finds the one batch in `records`. As in Kafka, a fragment after it is dropped without complaint.
fn only_batch(records: &[u8], rules: &Rules) -> Result<BatchHeader, Rejection> {
    let size = framed_size(records)?
        .ok_or_else(|| Rejection::invalid("the partition's data holds no whole batch"))?;
    let (batch, after) = records.split_at(size);
    if batch[at::MAGIC] != MAGIC {
        return Err(CorruptBatch::Format(batch[at::MAGIC]).into());
    }
    let header = BatchHeader::parse(batch).map_err(|_| CorruptBatch::Length((size - PREFIX_BYTES) as i32))?;
    if rules.produce_version < FIRST_PRODUCE_VERSION_WITH_ZSTD && header.codec() == Ok(Codec::Zstd) {
        let message = format!("zstd needs Produce version {FIRST_PRODUCE_VERSION_WITH_ZSTD} or later");
        return Err(Rejection::new(KafkaError::UnsupportedCompressionType, message));
    }
    if framed_size(after)?.is_some() {
        return Err(Rejection::invalid("a request may hold only one batch for each partition"));
    }
    Ok(header)
}

/// The size of the batch, of whatever format, at the start of `bytes`, if all of it is there.
fn framed_size(bytes: &[u8]) -> Result<Option<usize>, CorruptBatch> {
    let Some(mut length) = bytes.get(at::LENGTH..PREFIX_BYTES) else { return Ok(None) };
    let length = length.get_i32();
    if length < SHORTEST_LENGTH {
        return Err(CorruptBatch::Length(length));
    }
    match bytes.get(at::MAGIC) {
        Some(&magic) if magic > MAGIC => Err(CorruptBatch::Format(magic)),
        _ => Ok(Some(PREFIX_BYTES + length as usize).filter(|&size| size <= bytes.len())),
    }
}

fn check_header(header: &BatchHeader, whole: &[u8], rules: &Rules) -> Result<(), Rejection> {
    if header.base_offset() != Offset::ZERO {
        return Err(Rejection::invalid(format!(
            "a client's batch must begin at offset 0, not {}",
            header.base_offset()
        )));
    }
    check_size(whole.len(), "as sent", rules)?;
    verify_checksum(header, whole)?;
    header.codec()?;
    let (count, last_delta) = (header.record_count(), header.last_offset_delta());
    if count <= 0 || last_delta != count - 1 {
        let message = format!("the batch claims {count} records, with {last_delta} as its last offset delta");
        return Err(Rejection::invalid(message));
    }
    if header.is_control() {
        return Err(Rejection::invalid("only a broker may write a control batch"));
    }
    match (header.producer_id(), header.base_sequence()) {
        (Some(id), sequence @ ..0) => Err(Rejection::invalid(format!(
            "the batch of producer {id} has the negative sequence {sequence}"
        ))),
        (None, _) if header.is_transactional() => {
            Err(Rejection::invalid("the batch belongs to a transaction, and names no producer"))
        }
        _ => Ok(()),
    }
}

fn check_size(size_bytes: usize, state: &str, rules: &Rules) -> Result<(), Rejection> {
    let limit = rules.max_batch_bytes;
    if size_bytes <= limit {
        return Ok(());
    }
    let message = format!("the batch has {size_bytes} bytes {state}, and max.message.bytes is {limit}");
    Err(Rejection::new(KafkaError::MessageTooLarge, message))
}

fn decompressed(source: Codec, body: &Bytes, rules: &Rules) -> Result<Bytes, CorruptBatch> {
    match source {
        Codec::None => Ok(body.clone()),
        _ => codec::decompress(source, body, rules.max_decompressed_bytes).map(Bytes::from),
    }
}

/// The same records with the offset deltas 0, 1, 2 and so on.
fn renumbered(mut plain: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(plain.len());
    let mut index = 0;
    while let Step::Record(raw) = record::take(&mut plain) {
        record::write_prefix(&mut out, raw.timestamp_delta_ms, index, raw.payload.len());
        out.extend_from_slice(raw.payload);
        index += 1;
    }
    out.into()
}

/// One pass over a batch's records, which may arrive in pieces.
struct Scan<'a> {
    rules: &'a Rules,
    max_record_bytes: usize,
    claimed: i32,
    base_timestamp_ms: i64,
    earliest_ms: i64,
    latest_ms: i64,
    /// The client claims that a broker stamped the batch.
    forged_append_time: bool,
    seen: i32,
    max_timestamp_ms: i64,
    misnumbered: bool,
    refused: Option<Rejection>,
}

impl<'a> Scan<'a> {
    fn new(header: &BatchHeader, rules: &'a Rules, now_ms: i64) -> Self {
        let client_time = rules.timestamp_type == TimestampType::CreateTime;
        let bound = |span_ms: i64| if client_time { span_ms } else { i64::MAX };
        Self {
            rules,
            max_record_bytes: match header.codec() {
                Ok(Codec::None) => usize::MAX,
                _ => rules.max_decompressed_record_bytes,
            },
            claimed: header.record_count(),
            base_timestamp_ms: header.base_timestamp_ms(),
            earliest_ms: match bound(rules.timestamp_before_max_ms) {
                i64::MAX => i64::MIN,
                span_ms => now_ms.saturating_sub(span_ms),
            },
            latest_ms: now_ms.saturating_add(bound(rules.timestamp_after_max_ms)),
            forged_append_time: header.timestamp_type() == TimestampType::LogAppendTime
                && (!client_time || header.max_timestamp_ms() == NO_TIMESTAMP),
            seen: 0,
            max_timestamp_ms: NO_TIMESTAMP,
            misnumbered: false,
            refused: None,
        }
    }

    fn whole(&mut self, body: &[u8]) -> Result<(), Rejection> {
        let used = self.feed(body, usize::MAX)?;
        self.finish(body.len() - used)
    }

    fn compressed(&mut self, source: Codec, body: &[u8]) -> Result<(), Rejection> {
        let limit_bytes = self.rules.max_decompressed_bytes;
        let left_bytes =
            codec::stream(source, body, limit_bytes, &mut |piece| self.feed(piece, limit_bytes))?;
        self.finish(left_bytes)
    }

    /// Checks the whole records at the start of `piece`, and says how many bytes they take.
    fn feed(&mut self, piece: &[u8], limit_bytes: usize) -> Result<usize, CorruptBatch> {
        let mut rest = piece;
        loop {
            match record::take(&mut rest) {
                Step::Record(RawRecord { length, .. }) | Step::Incomplete { needs_bytes: length }
                    if length > self.max_record_bytes =>
                {
                    return Err(CorruptBatch::RecordTooLarge {
                        index: self.seen,
                        limit_bytes: self.max_record_bytes,
                    });
                }
                Step::Record(raw) => self.check(&raw),
                Step::Incomplete { needs_bytes } if needs_bytes > limit_bytes => {
                    return Err(CorruptBatch::TooLarge { limit_bytes });
                }
                Step::Incomplete { .. } => return Ok(piece.len() - rest.len()),
                Step::Malformed => return Err(CorruptBatch::Record { index: self.seen }),
            }
        }
    }

    #[inline(always)]
    fn check(&mut self, raw: &RawRecord<'_>) {
        let timestamp_ms = self.base_timestamp_ms.wrapping_add(raw.timestamp_delta_ms);
        let keyless = self.rules.compacted && raw.key.is_none();
        let in_time =
            (self.earliest_ms..=self.latest_ms).contains(&timestamp_ms) || timestamp_ms == NO_TIMESTAMP;
        if keyless || !in_time || self.forged_append_time {
            self.refuse(keyless, timestamp_ms);
        }
        self.max_timestamp_ms = self.max_timestamp_ms.max(timestamp_ms);
        self.misnumbered |= raw.offset_delta != self.seen;
        self.seen += 1;
    }

    /// Notes that the current record is at fault. A bad timestamp decides the batch's error code.
    #[cold]
    fn refuse(&mut self, keyless: bool, timestamp_ms: i64) {
        let refused = self
            .refused
            .get_or_insert_with(|| Rejection::invalid("a compacted topic needs a key in every record"));
        if !keyless && refused.error != KafkaError::InvalidTimestamp {
            refused.error = KafkaError::InvalidTimestamp;
            refused.message = "the batch has a timestamp that the topic does not accept".to_owned();
        }
        if refused.record_errors.len() == MAX_RECORD_ERRORS {
            return;
        }
        let reason = if keyless {
            "the record has no key, and the topic is compacted".to_owned()
        } else if self.forged_append_time {
            "only a broker may mark a timestamp as LogAppendTime".to_owned()
        } else if timestamp_ms > self.latest_ms {
            format!(
                "the timestamp {timestamp_ms} is after {} (message.timestamp.after.max.ms)",
                self.latest_ms
            )
        } else {
            format!(
                "the timestamp {timestamp_ms} is before {} (message.timestamp.before.max.ms)",
                self.earliest_ms
            )
        };
        refused.record_errors.push((self.seen, reason));
    }

    fn finish(&mut self, left_bytes: usize) -> Result<(), Rejection> {
        if left_bytes > 0 {
            return Err(CorruptBatch::Record { index: self.seen }.into());
        }
        if self.seen != self.claimed {
            return Err(CorruptBatch::Count { claimed: self.claimed, found: self.seen }.into());
        }
        self.refused.take().map_or(Ok(()), Err)
    }
}
