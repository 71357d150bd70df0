use super::super::header::at;
use super::super::validate::MAX_RECORD_ERRORS;
use super::*;
use crate::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

fn two_records() -> Vec<u8> {
    encoded(Codec::None, &stamped(&[NOW_MS, NOW_MS]))
}

#[test]
fn a_sound_batch_keeps_its_body_in_the_request() {
    for codec in CODECS {
        let request = Bytes::from(encoded(codec, &stamped(&[NOW_MS, NOW_MS + 1])));
        let valid = validate(request.clone(), &RULES, NOW_MS).unwrap();
        assert_eq!(valid.body().as_ptr(), request[HEADER_BYTES..].as_ptr());
        assert_eq!(valid.to_bytes(), request);
        assert_eq!(needs_codec(&request, &RULES), codec != Codec::None);
        assert_eq!(has_quick_codec(&request, &RULES), matches!(codec, Codec::Lz4 | Codec::Snappy));
        assert!(!has_quick_codec(&request, &Rules { compression: Some(Codec::Gzip.into()), ..RULES }));
    }
}

#[test]
fn a_faulty_header_gets_kafkas_error_code() {
    let faults: [(usize, &[u8], KafkaError); 11] = [
        (at::BASE_OFFSET, &5i64.to_be_bytes(), KafkaError::InvalidRecord),
        (at::LENGTH, &13i32.to_be_bytes(), KafkaError::CorruptMessage),
        (at::LENGTH, &(-1i32).to_be_bytes(), KafkaError::CorruptMessage),
        (at::LENGTH, &i32::MAX.to_be_bytes(), KafkaError::InvalidRecord),
        (at::MAGIC, &[1], KafkaError::InvalidRecord),
        (at::MAGIC, &[3], KafkaError::CorruptMessage),
        (at::ATTRIBUTES, &[0, 0x20], KafkaError::InvalidRecord),
        (at::ATTRIBUTES, &[0, 5], KafkaError::UnsupportedCompressionType),
        (at::LAST_OFFSET_DELTA, &7i32.to_be_bytes(), KafkaError::InvalidRecord),
        (at::RECORD_COUNT, &0i32.to_be_bytes(), KafkaError::InvalidRecord),
        (at::PRODUCER_ID, &7i64.to_be_bytes(), KafkaError::InvalidRecord),
    ];
    for (at, bytes, error) in faults {
        assert_eq!(refusal(patched(two_records(), at, bytes), &RULES).error, error, "{bytes:?} at {at}");
    }
}

#[test]
fn a_wrong_checksum_is_a_corrupt_message() {
    let mut batch = two_records();
    *batch.last_mut().unwrap() ^= 1;
    assert_eq!(refusal(batch, &RULES).error, KafkaError::CorruptMessage);
}

#[test]
fn a_partition_needs_exactly_one_batch_and_a_fragment_after_it_is_dropped() {
    assert_eq!(refusal(Vec::new(), &RULES).error, KafkaError::InvalidRecord);
    assert_eq!(refusal(two_records().repeat(2), &RULES).error, KafkaError::InvalidRecord);
    let with_fragment = [&two_records()[..], &two_records()[..30]].concat();
    assert_eq!(accepted(with_fragment, &RULES).bytes()[..], two_records());
}

#[test]
fn a_count_that_the_records_do_not_bear_out_is_refused() {
    for codec in CODECS {
        for claimed in [1, 3] {
            let body = codec::compress(codec.into(), body(&stamped(&[NOW_MS; 2])).into());
            let batch = framed(codec, &stamped(&vec![NOW_MS; claimed]), &body);
            assert_eq!(refusal(batch, &RULES).error, KafkaError::InvalidRecord);
        }
    }
}

#[test]
fn any_leader_epoch_is_accepted_and_stamping_keeps_the_checksum() {
    let batch = patched(two_records(), at::LEADER_EPOCH, &9i32.to_be_bytes());
    let mut valid = validate(batch.into(), &RULES, NOW_MS).unwrap();
    valid.stamp(Offset(40), LeaderEpoch(3));
    let stored = valid.to_batch();
    assert_eq!((stored.last_offset(), stored.leader_epoch()), (Offset(41), LeaderEpoch(3)));
    assert_eq!(stored.verify_checksum(), Ok(()));
}

#[test]
fn a_missing_or_wrong_max_timestamp_is_computed_from_the_records() {
    let records = stamped(&[NOW_MS - 5, NOW_MS + 9, NOW_MS]);
    for codec in CODECS {
        for claimed in [-1, NOW_MS + 1_000] {
            let stored = accepted(
                patched(encoded(codec, &records), at::MAX_TIMESTAMP, &claimed.to_be_bytes()),
                &RULES,
            );
            assert_eq!(stored.max_timestamp_ms(), NOW_MS + 9);
            assert_eq!(read_back(&stored), records);
        }
    }
}

#[test]
fn timestamps_out_of_bounds_are_refused_and_named() {
    let rules = Rules { timestamp_before_max_ms: 100, ..RULES };
    accepted(encoded(Codec::None, &stamped(&[NOW_MS - 100, -1, NOW_MS + HOUR_MS])), &rules);
    let refused =
        refusal(encoded(Codec::Lz4, &stamped(&[NOW_MS - 101, NOW_MS, NOW_MS + HOUR_MS + 1])), &rules);
    assert_eq!(refused.error, KafkaError::InvalidTimestamp);
    assert_eq!(refused.record_errors.iter().map(|(index, _)| *index).collect::<Vec<_>>(), [0, 2]);
}

#[test]
fn log_append_time_replaces_whatever_the_client_stamped() {
    let rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..RULES };
    let batch = encoded(Codec::Gzip, &stamped(&[1, NOW_MS + 2 * HOUR_MS]));
    assert_eq!(read_back(&accepted(batch.clone(), &rules)), stamped(&[NOW_MS, NOW_MS]));
    let forged = patched(batch, at::ATTRIBUTES, &[0, 0x08 | Codec::Gzip as u8]);
    assert_eq!(refusal(forged, &rules).error, KafkaError::InvalidTimestamp);
}

#[test]
fn a_compacted_topic_refuses_records_without_keys_and_names_a_bounded_number() {
    let mut records = stamped(&[NOW_MS; 5_000]);
    records[0].key = Some(Vec::new());
    let refused = refusal(encoded(Codec::Zstd, &records), &Rules { compacted: true, ..RULES });
    assert_eq!(refused.error, KafkaError::InvalidRecord);
    assert_eq!((refused.record_errors[0].0, refused.record_errors.len()), (1, MAX_RECORD_ERRORS));
}

#[test]
fn zstd_needs_produce_version_7() {
    let batch = encoded(Codec::Zstd, &stamped(&[NOW_MS]));
    accepted(batch.clone(), &Rules { produce_version: 7, ..RULES });
    assert_eq!(
        refusal(batch, &Rules { produce_version: 6, ..RULES }).error,
        KafkaError::UnsupportedCompressionType
    );
}

#[test]
fn the_size_limit_holds_before_and_after_recompression() {
    let records = [Sent { timestamp_ms: NOW_MS, value: Some(vec![7; 5_000]), ..Sent::default() }];
    let rules = Rules { max_batch_bytes: 1_000, ..RULES };
    assert_eq!(refusal(encoded(Codec::None, &records), &rules).error, KafkaError::MessageTooLarge);
    accepted(encoded(Codec::Gzip, &records), &rules);
    let uncompressed = Rules { compression: Some(Codec::None.into()), ..rules };
    assert_eq!(refusal(encoded(Codec::Gzip, &records), &uncompressed).error, KafkaError::MessageTooLarge);
}

#[test]
fn wrongly_numbered_records_are_renumbered() {
    let mut records = stamped(&[NOW_MS; 3]);
    records.iter_mut().for_each(|record| record.offset_delta = 500);
    for codec in CODECS {
        let stored = accepted(encoded(codec, &records), &RULES);
        assert_eq!((stored.codec(), read_back(&stored)), (Ok(codec), stamped(&[NOW_MS; 3])));
    }
}

#[test]
fn a_built_batch_is_what_a_client_would_send() {
    let mut builder = BatchBuilder::new(NOW_MS);
    builder.push(None, Some(b"v"));
    builder.push(None, Some(b"v"));
    assert_eq!(builder.size_bytes(), two_records().len());
    assert_eq!(builder.build().to_bytes(), two_records());
}

#[test]
fn sequences_wrap_after_the_largest_int() {
    let mut builder = BatchBuilder::new(NOW_MS).with_producer(ProducerId(1), ProducerEpoch(0), i32::MAX - 1);
    (0..4).for_each(|_| builder.push(None, None));
    assert_eq!(builder.build().last_sequence(), 1);
}

#[test]
fn splitting_stops_quietly_at_a_partial_batch_and_loudly_at_garbage() {
    let whole = two_records();
    let partial: Vec<_> = batches([&whole[..], &whole[..65]].concat().into()).collect();
    assert!(matches!(partial[..], [Ok(_)]));
    let garbage: Vec<_> = batches([&whole[..], &[9; 100]].concat().into()).collect();
    assert!(matches!(garbage[..], [Ok(_), Err(CorruptBatch::Format(9))]));
}
