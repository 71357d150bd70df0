//! How actors' names become paths, and come back out of them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b'_')
    .remove(b'-')
    .remove(b':')
    .remove(b'@')
    .remove(b'[')
    .remove(b']');

pub(super) fn path_below(parent: &str, name: &str) -> String {
    // The empty name is a valid group id, and must not be taken for its parent.
    let name = if name.is_empty() && !parent.is_empty() { "%".to_owned() } else { escaped_name(name) };
    format!("{}/{name}", parent.trim_end_matches('/'))
}

/// A name may be a client's text, so whatever could pass for structure in a path or a log is escaped.
pub(crate) fn escaped_name(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

pub(crate) fn unescaped_name(segment: &str) -> String {
    if segment == "%" { String::new() } else { percent_decode_str(segment).decode_utf8_lossy().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_part_of_a_path() {
        assert_eq!(path_below("/", "orders-0"), "/orders-0");
        assert_eq!(path_below("/groups", "a/b\n%"), "/groups/a%2Fb%0A%25");
        assert_eq!(path_below("/groups", ""), "/groups/%");
        assert_eq!(path_below("", ""), "/");
    }
}
