//! Where Kafka's producers put a record that has a key.

/// The partition, of `count`, that the Java client chooses.
pub fn partition_for_key(key: &[u8], count: i32) -> i32 {
    (murmur2(key) & i32::MAX as u32) as i32 % count
}

/// MurmurHash2, with Kafka's seed.
fn murmur2(bytes: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const FACTOR: u32 = 0x5bd1_e995;
    let stir = |value: u32, shift: u32| (value ^ value >> shift).wrapping_mul(FACTOR);
    let (words, rest) = bytes.as_chunks::<4>();
    let mut hash = words.iter().fold(SEED ^ bytes.len() as u32, |hash, word| {
        hash.wrapping_mul(FACTOR) ^ stir(u32::from_le_bytes(*word).wrapping_mul(FACTOR), 24)
    });
    if !rest.is_empty() {
        hash = (hash ^ rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte))).wrapping_mul(FACTOR);
    }
    hash = stir(hash, 13);
    hash ^ hash >> 15
}
