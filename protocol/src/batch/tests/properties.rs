use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use proptest::{option, prop_assert_eq};

use super::*;

fn records() -> impl Strategy<Value = Vec<Sent>> {
    let field = || option::of(vec(0..4u8, 0..150));
    let record = (-1..NOW_MS + HOUR_MS, field(), field(), vec((vec(any::<u8>(), 0..4), field()), 0..3));
    vec(record, 1..6).prop_map(|records| {
        let sent = |(offset_delta, (timestamp_ms, key, value, headers))| Sent {
            offset_delta,
            timestamp_ms,
            key,
            value,
            headers,
        };
        (0..).zip(records).map(sent).collect()
    })
}

/// Bytes to overwrite, with values that make lengths negative, huge or zero more often than chance would.
fn mutations() -> impl Strategy<Value = Vec<(Index, u8)>> {
    vec((any::<Index>(), prop_oneof![any::<u8>(), select(&[0, 1, 0x7f, 0x80, 0xff][..])]), 1..5)
}

fn mutate(bytes: &mut [u8], mutations: &[(Index, u8)]) {
    mutations.iter().for_each(|(at, value)| *at.get_mut(bytes) = *value);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn records_come_back_as_they_were_sent(records in records(), source in select(&CODECS[..]), target in option::of(select(&CODECS[..]))) {
        let stored = accepted(encoded(source, &records), &Rules { compression: target.map(Into::into), ..RULES });
        prop_assert_eq!(stored.codec(), Ok(target.unwrap_or(source)));
        prop_assert_eq!(read_back(&stored), records);
    }

    #[test]
    fn a_mutated_batch_is_refused_or_stored_readable(records in records(), codec in select(&CODECS[..]), inside in any::<bool>(), mutations in mutations()) {
        let mut plain = body(&records);
        if inside {
            mutate(&mut plain, &mutations);
        }
        let mut batch = framed(codec, &records, &codec::compress(codec.into(), plain.into()));
        if !inside {
            mutate(&mut batch, &mutations);
        }
        let batch = Bytes::from(patched(batch, 0, &[]));

        for stored in batches(batch.clone()).flatten() {
            if let Ok(found) = stored.records(RULES.max_decompressed_bytes) {
                prop_assert_eq!(found.count(), stored.record_count() as usize);
            }
        }
        if let Ok(valid) = validate(batch, &RULES, NOW_MS) {
            let found = read_back(&valid.to_batch());
            prop_assert!(found.iter().map(|record| record.offset_delta).eq(0..i64::from(valid.record_count())));
            prop_assert_eq!(found.iter().map(|record| record.timestamp_ms).fold(-1, i64::max), valid.max_timestamp_ms());
        }
    }

    #[test]
    fn a_mutated_stream_never_makes_a_codec_allocate_what_it_claims(records in records(), codec in select(&CODECS[1..]), mutations in mutations()) {
        let mut compressed = codec::compress(codec.into(), body(&records).into()).to_vec();
        mutate(&mut compressed, &mutations);
        let (mut buffer, mut taken) = (Vec::new(), 0);
        let outcome = codec::stream_through(&mut buffer, codec, &compressed, 1_000, &mut |piece| {
            taken += piece.len();
            Ok(piece.len())
        });
        prop_assert!(taken <= 1_000 && buffer.capacity() <= 128 << 10, "{outcome:?}");
    }

    #[test]
    fn varints_come_back_as_they_were_written(value in any::<i64>(), shift in 0..64) {
        let (value, mut bytes) = (value >> shift, Vec::new());
        varint::write(&mut bytes, value);
        prop_assert_eq!(bytes.len(), varint::size_bytes(value));
        prop_assert_eq!(varint::read_long(&mut &bytes[..]), Some(value));
    }
}
