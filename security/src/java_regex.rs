//! Java's regular expressions and replacements, as the rules that map names use them.

use regex::Regex;

/// The replacement of each match of a pattern.
#[derive(Debug)]
pub(crate) struct Rewrite {
    pattern: Regex,
    pieces: Vec<Piece>,
}

#[derive(Debug)]
enum Piece {
    Letter(char),
    Group(usize),
}

/// A pattern that must match all of a text.
pub fn whole(pattern: &str) -> Result<Regex, String> {
    // Alone first, or `a)(b` would pass.
    compile(pattern)?;
    compile(&format!(r"\A(?:{pattern})\z"))
}

impl Rewrite {
    /// `$N` for a group that the pattern lacks stays as it is.
    pub fn new(pattern: &str, replacement: &str) -> Result<Self, String> {
        let (pattern, mut pieces, mut rest) = (compile(pattern)?, Vec::new(), replacement);
        while let Some(letter) = take_letter(&mut rest) {
            pieces.push(match letter {
                '\\' => Piece::Letter(take_letter(&mut rest).ok_or("its replacement ends in a backslash")?),
                '$' => take_group(&pattern, &mut rest).map_or(Piece::Letter('$'), Piece::Group),
                letter => Piece::Letter(letter),
            });
        }
        Ok(Self { pattern, pieces })
    }

    /// Unlike Rust, Java also replaces an empty match that directly follows another match.
    pub fn apply(&self, text: &str, most_matches: usize) -> String {
        let (mut result, mut copied, mut from) = (String::new(), 0, Some(0));
        for _ in 0..most_matches {
            let Some(groups) = from.and_then(|from| self.pattern.captures_at(text, from)) else { break };
            let found = groups.get(0).expect("a match has a group 0");
            result += &text[copied..found.start()];
            for piece in &self.pieces {
                match *piece {
                    Piece::Letter(letter) => result.push(letter),
                    Piece::Group(number) => result += groups.get(number).map_or("", |group| group.as_str()),
                }
            }
            copied = found.end();
            let next_letter = text[copied..].chars().next();
            from = if found.is_empty() { next_letter.map(|it| copied + it.len_utf8()) } else { Some(copied) };
        }
        result + &text[copied..]
    }
}

/// The `L` or `U` that may end a rule.
pub(crate) fn in_case(name: String, flag: Option<char>) -> String {
    match flag {
        Some('L') => name.to_lowercase(),
        Some('U') => name.to_uppercase(),
        _ => name,
    }
}

/// Java's short classes hold only ASCII.
fn compile(mut pattern: &str) -> Result<Regex, String> {
    let mut translated = String::new();
    while let Some(letter) = take_letter(&mut pattern) {
        if letter != '\\' {
            translated.push(letter);
            continue;
        }
        match take_letter(&mut pattern) {
            Some(class @ ('w' | 'd' | 's' | 'W' | 'D' | 'S')) => {
                let name = ["word", "digit", "space"]["wds".find(class.to_ascii_lowercase()).unwrap_or(0)];
                translated += &format!("[[:{}{name}:]]", if class.is_uppercase() { "^" } else { "" });
            }
            Some(plain @ ('<' | '>')) => translated.push(plain),
            escaped => translated.extend(['\\'].into_iter().chain(escaped)),
        }
    }
    Regex::new(&translated).map_err(|error| {
        let text = error.to_string();
        format!(
            "its pattern is refused ({})",
            text.lines().last().unwrap_or_default().trim_start_matches("error: ")
        )
    })
}

fn take_letter(text: &mut &str) -> Option<char> {
    let letter = text.chars().next()?;
    *text = &text[letter.len_utf8()..];
    Some(letter)
}

/// `{name}`, or the most digits that are the number of a group.
fn take_group(pattern: &Regex, text: &mut &str) -> Option<usize> {
    if let Some((name, rest)) = text.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        return pattern.capture_names().position(|it| it == Some(name)).inspect(|_| *text = rest);
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let numbered =
        |length| Some((length, text[..length].parse().ok().filter(|it| *it < pattern.captures_len())?));
    let (length, number) = (1..=digits).rev().find_map(numbered)?;
    *text = &text[length..];
    Some(number)
}
