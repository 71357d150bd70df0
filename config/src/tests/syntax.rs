use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::properties::{BadEscape, parse};
use crate::{Value, ValueKind, decode_text};

fn read(text: &str) -> Vec<String> {
    parse(text).unwrap().into_iter().map(|p| format!("{}:{}|{}", p.line, p.key, p.value)).collect()
}

#[test]
fn a_key_ends_at_an_equals_sign_a_colon_or_a_blank() {
    assert_eq!(
        read("a=1\nb : 2\n  c\t3\nd\ne = = 5\nf\\ g\\:h=x=y"),
        ["1:a|1", "2:b|2", "3:c|3", "4:d|", "5:e|= 5", "6:f g:h|x=y"]
    );
}

#[test]
fn every_kind_of_line_end_counts_as_one_line() {
    assert_eq!(read("a=1\r\n\r\nb=2\rc=3\n"), ["1:a|1", "3:b|2", "4:c|3"]);
}

#[test]
fn an_odd_backslash_continues_a_line_but_not_a_comment() {
    assert_eq!(
        read("a=1,\\\r\n   #2\n# no \\\nb=x\\\\\n! no\nc=\\\n\nd=4\\"),
        ["1:a|1,#2", "4:b|x\\", "6:c|", "8:d|4"]
    );
}

#[test]
fn escapes_are_those_of_java() {
    assert_eq!(read(r"a=\t\n\u00e9\uD83D\uDE00\q"), ["1:a|\t\né😀q"]);
    assert_eq!(parse("a=1\nlog.dirs=C:\\users"), Err(BadEscape(2)));
}

#[test]
fn a_file_reads_the_same_in_each_encoding() {
    for bytes in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xe9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"] {
        assert_eq!(decode_text(bytes), "é");
    }
}

#[test]
fn doubles_are_printed_as_java_prints_them() {
    let printed = [0.5, 1.0, 0.0001, 1e7, f64::MAX].map(|number| Value::Real(number).to_text().unwrap());
    assert_eq!(printed, ["0.5", "1.0", "1.0E-4", "1.0E7", "1.7976931348623157E308"]);
}

#[test]
fn a_list_drops_blanks_around_items_and_repeated_items() {
    let list = ValueKind::List.parse(" compact , delete,compact ").unwrap();
    assert_eq!(list.to_text().unwrap(), "compact,delete");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_survives_being_escaped(key in "\\PC{1,12}", value in "\\PC{0,12}") {
        let escape = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
        let read = parse(&format!("{} = \\\n  {}", escape(&key), escape(&value))).unwrap();
        prop_assert_eq!((&read[0].key, &read[0].value), (&key, &value));
    }

    #[test]
    fn any_value_is_taken_or_refused_with_a_line(
        setting in prop::sample::select(crate::ResourceKind::Broker.definitions().collect::<Vec<_>>()),
        text in "-?[0-9]{0,20}|[a-cA-C0-9:/@,.é \\[\\]-]{0,12}",
    ) {
        if let Err(error) = super::load(&format!("{}={text}", setting.name)) {
            prop_assert!(error.to_string().starts_with("server.properties"), "{}", error);
        }
    }
}
