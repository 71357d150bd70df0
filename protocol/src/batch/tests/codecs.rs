use std::io::{Read, Write};

use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::*;

/// Records that together span several blocks of every codec.
fn long_records() -> Vec<Sent> {
    let mut records = stamped(&[NOW_MS; 300]);
    for (nth, record) in records.iter_mut().enumerate() {
        record.value = Some(format!("{} ", nth * 7919).repeat(200).into_bytes());
    }
    records
}

fn lz4(info: FrameInfo, plain: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_codec_is_recompressed_into_every_other() {
    let records = long_records();
    for source in CODECS {
        for target in CODECS {
            let stored =
                accepted(encoded(source, &records), &Rules { compression: Some(target.into()), ..RULES });
            assert_eq!(stored.codec(), Ok(target));
            assert!(read_back(&stored) == records, "{source} to {target}");
        }
    }
}

#[test]
fn the_level_settings_change_the_size() {
    for (codec, fast, small) in [(Codec::Gzip, 1, 9), (Codec::Zstd, -1_000, 9)] {
        let size = |level| {
            let rules = Rules { compression: Some(Compression { codec, level }), ..RULES };
            accepted(encoded(Codec::None, &long_records()), &rules).size_bytes()
        };
        assert!(size(small) < size(fast), "{codec}");
    }
}

#[test]
fn snappy_is_read_raw_or_framed_and_written_framed() {
    let records = long_records();
    let raw = snap::raw::Encoder::new().compress_vec(&body(&records)).unwrap();
    assert!(read_back(&accepted(framed(Codec::Snappy, &records, &raw), &RULES)) == records);
    let written = encoded(Codec::Snappy, &records);
    assert_eq!(written[HEADER_BYTES..][..16], *b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01");
}

#[test]
fn lz4_is_written_in_independent_blocks_of_64_kib() {
    let plain = body(&long_records());
    let written = codec::compress(Codec::Lz4.into(), plain.clone().into());
    assert_eq!(written[..7], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
    let mut decoded = Vec::new();
    FrameDecoder::new(&written[..]).read_to_end(&mut decoded).unwrap();
    assert!(decoded == plain);
}

#[test]
fn lz4_is_read_with_large_blocks_checksums_and_a_content_size() {
    let (records, plain) = (long_records(), body(&long_records()));
    let info = FrameInfo::new().block_size(BlockSize::Max4MB).block_checksums(true).content_checksum(true);
    let frame = lz4(info.content_size(Some(plain.len() as u64)), &plain);
    assert!(read_back(&accepted(framed(Codec::Lz4, &records, &frame), &RULES)) == records);
}

#[test]
fn lz4_that_a_java_consumer_cannot_read_is_refused() {
    let (records, plain) = (long_records(), body(&long_records()));
    let linked = lz4(FrameInfo::new().block_mode(BlockMode::Linked), &plain);
    assert!(refusal(framed(Codec::Lz4, &records, &linked), &RULES).message.contains("linked"));
    let whole = lz4(FrameInfo::new(), &plain);
    assert!(
        refusal(framed(Codec::Lz4, &records, &whole[..whole.len() - 4]), &RULES).message.contains("end mark")
    );
}

#[test]
fn compressed_data_that_is_cut_short_is_refused() {
    let records = long_records();
    for codec in CODECS {
        let compressed = codec::compress(codec.into(), body(&records).into());
        for kept in [0, 3, compressed.len() / 2, compressed.len() - 1] {
            let refused = refusal(framed(codec, &records, &compressed[..kept]), &RULES);
            assert_eq!(refused.error, KafkaError::InvalidRecord, "{codec}, {kept} bytes");
        }
    }
}

#[test]
fn the_decompression_limit_is_exact() {
    let records = long_records();
    let size = body(&records).len();
    for &codec in &CODECS[1..] {
        let stored = accepted(encoded(codec, &records), &Rules { max_decompressed_bytes: size, ..RULES });
        assert_eq!(stored.records(size - 1).err(), Some(CorruptBatch::TooLarge { limit_bytes: size - 1 }));
        let refused = refusal(encoded(codec, &records), &Rules { max_decompressed_bytes: size - 1, ..RULES });
        assert_eq!(refused.error, KafkaError::MessageTooLarge);
        assert!(refused.message.contains("klamm.max.decompressed.batch.bytes"));
    }
}

#[test]
fn the_limit_on_one_record_holds_for_compressed_batches_only() {
    let rules = Rules { max_decompressed_record_bytes: 1_000, ..RULES };
    accepted(encoded(Codec::None, &long_records()), &rules);
    let refused = refusal(encoded(Codec::Snappy, &long_records()), &rules);
    assert_eq!(refused.error, KafkaError::InvalidRecord);
    assert!(refused.message.contains("max.decompressed.message.bytes"));
}

#[test]
fn a_claimed_size_is_refused_before_anything_is_decompressed() {
    let records = stamped(&[NOW_MS]);
    let snappy_claiming_a_gibibyte = [0x80, 0x80, 0x80, 0x80, 0x04, 0];
    assert_eq!(
        refusal(framed(Codec::Snappy, &records, &snappy_claiming_a_gibibyte), &RULES).error,
        KafkaError::MessageTooLarge
    );
    let mut record_claiming_a_gibibyte = Vec::new();
    varint::write(&mut record_claiming_a_gibibyte, 1 << 30);
    let gzip = codec::compress(Codec::Gzip.into(), record_claiming_a_gibibyte.into());
    assert_eq!(refusal(framed(Codec::Gzip, &records, &gzip), &RULES).error, KafkaError::MessageTooLarge);
}

#[test]
fn a_zstd_window_may_have_128_mib_and_no_more() {
    let (records, plain) = (stamped(&[NOW_MS]), body(&stamped(&[NOW_MS])));
    let with_window = |log: u8| {
        let last_raw_block = ((plain.len() as u32) << 3 | 1).to_le_bytes();
        let frame =
            [&[0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3][..], &last_raw_block[..3], &plain].concat();
        framed(Codec::Zstd, &records, &frame)
    };
    accepted(with_window(27), &RULES);
    assert_eq!(refusal(with_window(28), &RULES).error, KafkaError::InvalidRecord);
}
