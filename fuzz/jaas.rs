//! Any text is refused or read, and no complaint repeats a quoted value.

#![no_main]

use klamm_security::sasl::jaas::{parse_file, parse_modules};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _read = (parse_modules(text), parse_file(text));
    if let Err(complaint) = parse_modules(&format!("a.Module required password=\"\u{1f511}\" {text}")) {
        assert!(!complaint.contains('\u{1f511}') || text.contains('\u{1f511}'));
    }
});
