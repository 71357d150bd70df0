//! Subscriptions by regular expression. The group stores what each pattern matches.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use klamm_config::limits::groups::MAX_PATTERN_BYTES;
use klamm_config::quoted;
use klamm_protocol::records::consumer_groups::ConsumerGroupRegularExpressionValue;
use klamm_protocol::records::encode_versioned;
use klamm_protocol::records::offsets::Part;
use klamm_protocol::{ApiError, KafkaError};
use regex::bytes::{Regex, RegexBuilder};

use super::ConsumerGroup;
use crate::group::effects::Step;
use crate::group::modern::Reshaped;
use crate::group::records::{BadRecord, wire_text};
use crate::group::request::Text;

/// The highest count that RE2 takes in `{n,m}`.
const MAX_REPEATS: u32 = 1000;

/// Reads RE2's syntax, as Kafka does. The result matches whole names, in linear time.
pub fn compile(pattern: &str) -> Result<Regex, ApiError> {
    // Names are ASCII, and Unicode's classes would make `\w{20}` a large program.
    let build = |text: &str| RegexBuilder::new(text).unicode(false).size_limit(MAX_PATTERN_BYTES).build();
    let plain = unquote(pattern);
    let refusal = |fault: &str| {
        let message = format!("The pattern {} is refused: {fault}.", quoted(pattern));
        ApiError::new(KafkaError::InvalidRegularExpression, message)
    };
    // By itself first, since `a)(b` would pass between parentheses.
    let regex =
        build(&plain).and_then(|_| build(&format!("^(?:{plain})$"))).map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => refusal("it would cost too much to match"),
            error => {
                refusal(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
            }
        })?;
    check_repetitions(&plain).map_err(refusal)?;
    Ok(regex)
}

/// The `regex` crate takes two things that RE2 does not, and that Kafka's coordinator could therefore not load.
fn check_repetitions(pattern: &str) -> Result<(), &'static str> {
    static TOKEN: LazyLock<regex::Regex> = LazyLock::new(|| {
        let (escape, class) = (r"\\x\{[^}]*\}|\\.", r"\[\^?\]?(?:\[:[a-z^]+:\]|\\.|[^\]])*\]");
        let repetition = r"(?:[*+?]|\{([0-9]+)(?:,([0-9]*))?\})\??";
        regex::Regex::new(&format!("{escape}|{class}|({repetition})")).expect("it is a constant")
    });
    let mut last_end = None;
    for token in TOKEN.captures_iter(pattern) {
        let Some(repetition) = token.get(1) else { continue };
        if last_end.replace(repetition.end()) == Some(repetition.start()) {
            return Err("one repetition follows another");
        }
        let mut counts = token.iter().skip(2).flatten().filter_map(|it| it.as_str().parse::<u32>().ok());
        if counts.any(|count| count > MAX_REPEATS) {
            return Err("it repeats something more than 1000 times");
        }
    }
    Ok(())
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

impl ConsumerGroup {
    /// Matches a new pattern against every topic, and the others against those that are `reshaped`.
    pub(super) fn match_patterns(&mut self, reshaped: &Reshaped, step: &mut Step) -> Result<(), BadRecord> {
        self.drop_unused_patterns(step)?;
        let image = &step.context.image;
        for pattern in self.own.patterns.clone().items() {
            let known = self.own.matches.get(pattern).cloned();
            let (mut topics, candidates): (BTreeSet<Text>, Vec<_>) = match (&known, reshaped) {
                (Some(_), Reshaped::Nothing) => continue,
                (Some(known), Reshaped::These(names)) => ((**known).clone(), names.iter().collect()),
                _ => (BTreeSet::new(), image.topics().map(|topic| &topic.name).collect()),
            };
            // One that only Kafka's coordinator could read keeps what it matched there.
            let Ok(regex) = compile(pattern) else { continue };
            for name in candidates.into_iter().filter(|name| regex.is_match(name.as_bytes())) {
                match image.topic(name) {
                    Some(_) => topics.insert(name.as_str().into()),
                    None => topics.remove(name.as_str()),
                };
            }
            if known.is_none_or(|known| *known != topics) {
                let record = ConsumerGroupRegularExpressionValue {
                    topics: topics.iter().map(|name| wire_text(name)).collect(),
                    version: image.offset().0,
                    timestamp: step.context.now_ms,
                };
                self.write(Part::Pattern, pattern, Some(encode_versioned(&record, 0)?), step)?;
            }
        }
        Ok(())
    }

    pub(super) fn drop_unused_patterns(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        let unused: Vec<_> =
            self.own.matches.keys().filter(|it| self.own.patterns.count(*it) == 0).cloned().collect();
        unused.iter().try_for_each(|pattern| self.write(Part::Pattern, pattern, None, step))
    }
}
