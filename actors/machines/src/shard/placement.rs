//! Which partition of an internal topic keeps a name's records.

/// Java's hash of the name, as every Kafka broker computes it: they must all agree.
pub fn partition_for(name: &str, partition_count: i32) -> i32 {
    let hash = name.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partition_count.max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_placed_by_javas_hash_of_its_utf_16_units() {
        assert_eq!(partition_for("", 50), 0);
        assert_eq!(partition_for("hello", 50), 99_162_322 % 50);
        assert_eq!(partition_for("\u{1f600}", 50), (0xd83d * 31 + 0xde00) % 50);
        assert_eq!(partition_for("Hello World", 50), 862_545_276 % 50);
    }

    #[test]
    fn the_one_hash_without_an_absolute_value_goes_to_the_first_partition() {
        assert_eq!(partition_for("polygenelubricants", 50), 0);
    }
}
