//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.

use regex::Regex;

use crate::java_regex::{Rewrite, in_case, whole};

/// `None` stands for `DEFAULT`, which takes the subject as it is.
#[derive(Debug)]
pub struct Rules(Vec<Option<Rule>>);

/// `RULE:PATTERN/REPLACEMENT/L`
#[derive(Debug)]
struct Rule {
    filter: Regex,
    rewrite: Rewrite,
    case: Option<char>,
}

impl Rules {
    /// An error continues a sentence that begins with the setting's key.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut rules, mut rest) = (Vec::new(), text);
        loop {
            rest = rest.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
            if rest.is_empty() {
                return Ok(Self(rules));
            }
            let rule = take_rule(&mut rest)
                .map_err(|fault| format!("has a fault in rule {}: {fault}", rules.len() + 1))?;
            rules.push(rule);
        }
    }

    pub fn name(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            None => Some(subject.to_owned()),
            Some(rule) => rule
                .filter
                .is_match(subject)
                .then(|| in_case(rule.rewrite.apply(subject, usize::MAX), rule.case)),
        })
    }
}

fn take_rule(text: &mut &str) -> Result<Option<Rule>, String> {
    const FORM: &str = "it is neither DEFAULT nor RULE:PATTERN/REPLACEMENT/, with L or U after that at most";
    let (parts, rest) = match text.strip_prefix("RULE:") {
        Some(rest) => {
            let (pattern, rest) = split_at_slash(rest).ok_or(FORM)?;
            let (replacement, rest) = split_at_slash(rest).ok_or(FORM)?;
            (Some((pattern, replacement)), rest)
        }
        None => (None, *text),
    };
    let (ending, rest) = rest.split_once(',').unwrap_or((rest, ""));
    *text = rest;
    match (parts, ending.trim()) {
        (None, "DEFAULT") => Ok(None),
        (Some((pattern, replacement)), flag @ ("" | "L" | "U")) => Ok(Some(Rule {
            filter: whole(pattern)?,
            rewrite: Rewrite::new(pattern, replacement)?,
            case: flag.chars().next(),
        })),
        _ => Err(FORM.into()),
    }
}

/// At the first that has no backslash before it.
fn split_at_slash(text: &str) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    text.split_once(|letter| {
        let is_plain = !is_escaped;
        is_escaped = is_plain && letter == '\\';
        is_plain && letter == '/'
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn name(rules: &str, subject: &str) -> Option<String> {
        Rules::parse(rules).unwrap().name(subject)
    }

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_decides() {
        let rules = r"RULE:^CN=(.*?),OU=Service.*$/$1/L, RULE:CN=(\w+),O=a\/b/$1@$2\/$10/U ,DEFAULT";
        assert_eq!(name(rules, "CN=Duke,OU=ServiceUsers,O=Org").unwrap(), "duke");
        assert_eq!(name(rules, "CN=x,O=a/b").unwrap(), "X@$2/X0");
        assert_eq!(name(rules, "CN=é,O=a/b").unwrap(), "CN=é,O=a/b");
        assert_eq!(name("RULE:CN=a/b/", "CN=a,O=c"), None);
    }

    #[test]
    fn an_empty_match_at_the_end_is_replaced_too_as_in_java() {
        assert_eq!(name("RULE:(.*)/$1!/", "CN=a").unwrap(), "CN=a!!");
    }

    #[test]
    fn a_rule_that_cannot_be_honoured_is_named() {
        assert!(
            Rules::parse("DEFAULT,RULE:(?<=a)b/c/")
                .unwrap_err()
                .contains("rule 2: its pattern is refused (look-around")
        );
        assert!(Rules::parse("RULE:a/b").is_err() && Rules::parse("default").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn rules_that_end_in_the_default_name_everyone(rule in r"RULE:[a.*()|é\\,]{0,5}/[$01é\\{}]{0,4}/L?", subject in "[aé,]{0,4}") {
            prop_assert!(Rules::parse(&(rule + ",DEFAULT")).map_or(true, |rules| rules.name(&subject).is_some()));
        }
    }
}
