//! `sasl.kerberos.principal.to.local.rules`: from `primary/instance@REALM` to a short name.

use regex::Regex;

use crate::java_regex::{Rewrite, in_case, whole};

#[derive(Debug)]
pub struct Rules {
    rules: Vec<Option<Rule>>,
    default_realm: Option<String>,
}

/// `RULE:[PARTS:FORMAT](FILTER)s/FROM/TO/g/L`. `None` in its place is `DEFAULT`.
#[derive(Debug)]
struct Rule {
    parts: usize,
    /// Texts, each followed by the number of a part. Number 0 is the realm.
    format: Vec<(String, Option<usize>)>,
    filter: Option<Regex>,
    rewrite: Option<(Rewrite, usize)>,
    case: Option<char>,
}

impl Rules {
    pub fn parse(rules: &[String], default_realm: Option<String>) -> Result<Self, String> {
        let rules = rules.iter().map(|text| match text.as_str() {
            "DEFAULT" => Ok(None),
            text => Rule::parse(text).map(Some).map_err(|fault| format!("in {text:?}, {fault}")),
        });
        Ok(Self { rules: rules.collect::<Result<_, _>>()?, default_realm })
    }

    pub fn short_name(&self, name: &str) -> Result<String, &'static str> {
        let (parts, realm) = name.split_once('@').ok_or("its name has no realm")?;
        let parts: Vec<_> = [realm].into_iter().chain(parts.split('/')).collect();
        // An escaped separator would be taken for a real one.
        if parts.len() > 3 || realm.contains(['@', '/']) || name.contains('\\') {
            return Err("its name has too many parts");
        }
        let short = self.rules.iter().find_map(|rule| match rule {
            Some(rule) => rule.apply(&parts),
            None => (self.default_realm.as_deref() == Some(realm)).then(|| parts[1].to_owned()),
        });
        match short.ok_or("none of sasl.kerberos.principal.to.local.rules applies to its name")? {
            short if short.contains(['/', '@']) => {
                Err("sasl.kerberos.principal.to.local.rules leave a / or an @ in its name")
            }
            short => Ok(short),
        }
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, String> {
        const FORM: &str = "the form is not RULE:[PARTS:FORMAT](FILTER)s/FROM/TO/";
        let (head, mut rest) = text.strip_prefix("RULE:[").and_then(|it| it.split_once(']')).ok_or(FORM)?;
        let (parts, format) = head
            .split_once(':')
            .and_then(|(parts, format)| Some((parts.parse().ok()?, format)))
            .ok_or(FORM)?;
        let mut rule =
            Self { parts, format: parse_format(format, parts)?, filter: None, rewrite: None, case: None };
        if let Some((filter, after)) = rest.strip_prefix('(').and_then(|it| it.split_once(')')) {
            (rule.filter, rest) = (Some(whole(filter)?), after);
        }
        if let Some(substitution) = rest.strip_prefix("s/") {
            let [from, to, after] = substitution.splitn(3, '/').collect::<Vec<_>>()[..] else {
                return Err(FORM.into());
            };
            let most_matches = if after.starts_with('g') { usize::MAX } else { 1 };
            (rule.rewrite, rest) =
                (Some((Rewrite::new(from, to)?, most_matches)), after.strip_prefix('g').unwrap_or(after));
        }
        match rest.strip_prefix('/').unwrap_or(rest) {
            flag @ ("" | "L" | "U") => Ok(Self { case: flag.chars().next(), ..rule }),
            _ => Err(FORM.into()),
        }
    }

    fn apply(&self, parts: &[&str]) -> Option<String> {
        (parts.len() - 1 == self.parts).then_some(())?;
        let name: String = self
            .format
            .iter()
            .flat_map(|(text, part)| [text.as_str(), part.map_or("", |it| parts[it])])
            .collect();
        self.filter.as_ref().is_none_or(|filter| filter.is_match(&name)).then_some(())?;
        let rewritten =
            self.rewrite.as_ref().map(|(rewrite, most_matches)| rewrite.apply(&name, *most_matches));
        Some(in_case(rewritten.unwrap_or(name), self.case))
    }
}

fn parse_format(mut format: &str, parts: usize) -> Result<Vec<(String, Option<usize>)>, String> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = format.split_once('$') {
        let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let part = digits
            .parse()
            .ok()
            .filter(|&it| it <= parts)
            .ok_or(format!("a $ must be followed by 0 to {parts}"))?;
        pieces.push((text.to_owned(), Some(part)));
        format = rest;
    }
    pieces.push((format.to_owned(), None));
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn short(rules: &[&str], name: &str) -> Option<String> {
        let rules: Vec<_> = rules.iter().map(|rule| rule.to_string()).collect();
        Rules::parse(&rules, Some("HOME".into())).ok()?.short_name(name).ok()
    }

    #[test]
    fn the_default_takes_the_first_part_of_names_in_the_default_realm_alone() {
        assert_eq!(short(&["DEFAULT"], "kafka/host@HOME").unwrap(), "kafka");
        assert_eq!(short(&["DEFAULT"], "kafka/host@AWAY"), None);
    }

    #[test]
    fn the_first_rule_that_fits_decides() {
        let rules = [
            r"RULE:[1:$1@$0](.*@AWAY)s/@.*///L",
            r"RULE:[2:$2-$1](a.*)s/a/\$/g/U",
            "RULE:[2:$1@$0]",
            "DEFAULT",
        ];
        assert_eq!(short(&rules, "Alice@AWAY").unwrap(), "alice");
        assert_eq!(short(&rules, "bar/ab@AWAY").unwrap(), "$B-B$R");
        assert_eq!(short(&rules, "Alice@HOME").unwrap(), "Alice");
        assert_eq!(short(&rules, "bar/b@HOME"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_rule_gives_a_name_with_a_separator(rule in r"RULE:\[[0-3]:[$012@a]{0,4}\](\([a.*@]*\))?(s/[a.*(@)]*/[$1a\\]*/g?)?/?L?", name in r"[aé/]{1,4}@(HOME|a)") {
            prop_assert!(short(&[&rule, "DEFAULT"], &name).is_none_or(|short| !short.contains(['/', '@'])));
        }
    }
}
