//! Reads RE2's syntax, in which Kafka's clients give patterns, with the `regex` crate, whose syntax is nearly the same.

use std::sync::LazyLock;

use klamm_config::limits::groups::{MAX_PATTERN_BYTES, MAX_PATTERN_LENGTH};
use klamm_config::quoted;
use klamm_protocol::{ApiError, KafkaError};
use regex::bytes::{Regex, RegexBuilder};

/// The highest count that RE2 takes in `{n,m}`.
const MAX_REPEATS: u32 = 1000;

const ESCAPE: &str = r"\\x\{[^}]*\}|\\.";
const NAMED_CLASS: &str = r"\[:[a-z^]+:\]";

/// The result matches whole names, in linear time.
pub fn compile(pattern: &str) -> Result<Regex, ApiError> {
    // Names are ASCII, and Unicode's classes would make `\w{20}` a large program.
    let build = |text: &str| RegexBuilder::new(text).unicode(false).size_limit(MAX_PATTERN_BYTES).build();
    let refusal = |fault: &str| {
        let message = format!("The pattern {} is refused: {fault}.", quoted(pattern));
        ApiError::new(KafkaError::InvalidRegularExpression, message)
    };
    if pattern.len() > MAX_PATTERN_LENGTH {
        return Err(refusal(&format!("it is longer than {MAX_PATTERN_LENGTH} bytes")));
    }
    let plain = respell(&unquote(pattern)).map_err(refusal)?;
    // By itself first, since `a)(b` would pass between parentheses.
    build(&plain).and_then(|_| build(&format!("^(?:{plain})$"))).map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => refusal("it would cost too much to match"),
        error => refusal(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")),
    })
}

/// Escapes what only the crate takes for syntax. Refuses what only the crate accepts, which Kafka could not load.
fn respell(pattern: &str) -> Result<String, &'static str> {
    static TOKEN: LazyLock<regex::Regex> = LazyLock::new(|| {
        let class = format!(r"\[(?<class>\^?\]?(?:{NAMED_CLASS}|\\.|[^\]])*)\]");
        let repetition = r"(?<repetition>(?:[*+?]|\{(?<least>[0-9]+)(?:,(?<most>[0-9]*))?\})\??)";
        let flags = r"\(\?(?<flags>[a-zA-Z-]*)[:)]";
        regex::Regex::new(&format!("(?s){ESCAPE}|{class}|{flags}|{repetition}|.")).expect("it is a constant")
    });
    let (mut plain, mut follows_repetition) = (String::new(), false);
    for token in TOKEN.captures_iter(pattern) {
        let part = |name| token.name(name).map(|it| it.as_str());
        let is_repetition = part("repetition").is_some();
        if std::mem::replace(&mut follows_repetition, is_repetition) && is_repetition {
            return Err("one repetition follows another");
        }
        let mut counts = ["least", "most"].into_iter().filter_map(|name| part(name)?.parse::<u32>().ok());
        if counts.any(|count| count > MAX_REPEATS) {
            return Err("it repeats something more than 1000 times");
        }
        if part("flags").is_some_and(|flags| flags.contains(|flag| !"imsU-".contains(flag))) {
            return Err("it has a flag other than i, m, s and U");
        }
        match (part("class"), &token[0]) {
            (Some(class), _) => plain.extend(["[", &respell_class(class), "]"]),
            (_, "{") => plain.push_str(r"\{"),
            (_, text) => plain.push_str(text),
        }
    }
    Ok(plain)
}

/// RE2 has no nested classes and no operations on them, and a dash after `\w` is a dash.
fn respell_class(class: &str) -> String {
    static TOKEN: LazyLock<regex::Regex> = LazyLock::new(|| {
        let set = format!(r"(?<set>{NAMED_CLASS}|\\[dswDSW])");
        regex::Regex::new(&format!(r"{set}-|{NAMED_CLASS}|{ESCAPE}|(?<sign>[\[&~])"))
            .expect("it is a constant")
    });
    let respelt =
        TOKEN.replace_all(class, |token: &regex::Captures| match (token.name("set"), token.name("sign")) {
            (Some(set), _) => format!(r"{}\-", set.as_str()),
            (_, Some(sign)) => format!(r"\{}", sign.as_str()),
            _ => token[0].to_owned(),
        });
    respelt.into_owned()
}

/// Spells out `\Q...\E`, which is what Java's `Pattern.quote` writes.
fn unquote(mut pattern: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = pattern.split_once('\\') {
        plain.push_str(before);
        if let Some(quoted) = after.strip_prefix('Q') {
            let (literal, rest) = quoted.split_once("\\E").unwrap_or((quoted, ""));
            plain.push_str(&regex::escape(literal));
            pattern = rest;
        } else {
            let (escaped, rest) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
            plain.extend(["\\", escaped]);
            pattern = rest;
        }
    }
    plain + pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_re2_takes_for_plain_text_matches_as_it_does_there() {
        let cases = [
            (r"[\w-.]+", "a-b.c", "a+b"),
            (r"[\d-x]+", "1-x", "a"),
            (r"[[:digit:]-_]+", "1-_", "a"),
            (r"[a&&b]", "b", "c"),
            (r"[[a]b", "ab", "b"),
            (r"a{", "a{", "a"),
            (r"a{,3}", "a{,3}", "aa"),
            (r"(?i)a{2}(?-i:b)(?P<c>c)", "AAbC", "AABC"),
        ];
        for (pattern, matching, other) in cases {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(matching.as_bytes()) && !regex.is_match(other.as_bytes()), "{pattern}");
        }
    }

    #[test]
    fn what_would_be_slow_to_compile_is_refused_first() {
        let long = "a".repeat(MAX_PATTERN_LENGTH + 1);
        for (pattern, cause) in [(r"(?iu)\p{Any}", "a flag"), ("(?x:a)", "a flag"), (&long, "longer than")] {
            assert!(compile(pattern).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
