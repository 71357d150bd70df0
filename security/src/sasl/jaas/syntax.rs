//! The syntax of JAAS text. Any word of it may be a secret, so an error names only a line.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use super::Module;

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

#[derive(PartialEq)]
enum Token {
    /// Bare or quoted.
    Word(String),
    Sign(char),
    End,
}

struct Reader<'a> {
    letters: Peekable<Chars<'a>>,
    line: usize,
}

/// The value of `sasl.jaas.config`.
pub fn parse_modules(text: &str) -> Result<Vec<Module>, String> {
    Reader::run(text, |reader| reader.modules(&Token::End))
}

/// A file of sections, each `NAME { MODULE... };`.
pub fn parse_file(text: &str) -> Result<BTreeMap<String, Vec<Module>>, String> {
    Reader::run(text, |reader| {
        let mut sections = BTreeMap::new();
        loop {
            let name = match reader.token()? {
                Token::End => return Ok(sections),
                Token::Sign(';') => continue,
                Token::Word(name) if reader.token()? == Token::Sign('{') => name,
                _ => return Err("a section must begin with its name and {"),
            };
            if sections.insert(name, reader.modules(&Token::Sign('}'))?).is_some() {
                return Err("two sections have this name");
            }
        }
    })
}

impl Reader<'_> {
    fn run<T>(text: &str, read: impl FnOnce(&mut Reader) -> Result<T, &'static str>) -> Result<T, String> {
        let mut reader = Reader { letters: text.chars().peekable(), line: 1 };
        read(&mut reader).map_err(|fault| format!("in line {}, {fault}", reader.line))
    }

    fn modules(&mut self, end: &Token) -> Result<Vec<Module>, &'static str> {
        let mut modules = Vec::new();
        loop {
            let class = match self.token()? {
                token if token == *end => return Ok(modules),
                Token::Word(class) => class,
                Token::End => return Err("a section lacks its }"),
                Token::Sign(_) => return Err("a login module must begin with its class"),
            };
            if !matches!(self.token()?, Token::Word(flag) if FLAGS.contains(&flag.to_lowercase().as_str())) {
                return Err("a class must be followed by required, requisite, sufficient or optional");
            }
            modules.push(Module { class, options: self.options()? });
        }
    }

    fn options(&mut self) -> Result<BTreeMap<String, String>, &'static str> {
        let mut options = BTreeMap::new();
        loop {
            let key = match self.token()? {
                Token::Sign(';') => return Ok(options),
                Token::Word(key) => key,
                Token::End | Token::Sign('}') => return Err("a login module must end with a semicolon"),
                Token::Sign(_) => return Err("a value with anything but letters and digits needs quotes"),
            };
            match (self.token()?, self.token()?) {
                (Token::Sign('='), Token::Word(value)) => options.insert(key, value),
                _ => return Err("an option must be written as KEY=\"VALUE\""),
            };
        }
    }

    fn token(&mut self) -> Result<Token, &'static str> {
        let is_bare = |letter: &char| letter.is_alphanumeric() || "-_$.*".contains(*letter);
        while let Some(letter) = self.next() {
            match letter {
                '/' if self.letters.next_if_eq(&'/').is_some() => {
                    while self.next().is_some_and(|it| it != '\n') {}
                }
                '/' if self.letters.next_if_eq(&'*').is_some() => {
                    while self.next().ok_or("a comment has no end")? != '*'
                        || self.letters.next_if_eq(&'/').is_none()
                    {}
                }
                '"' | '\'' => return self.quoted(letter).map(Token::Word),
                _ if letter.is_whitespace() || letter == '\u{feff}' => {}
                _ if is_bare(&letter) => {
                    let rest = std::iter::from_fn(|| self.letters.next_if(is_bare));
                    return Ok(Token::Word([letter].into_iter().chain(rest).collect()));
                }
                _ => return Ok(Token::Sign(letter)),
            }
        }
        Ok(Token::End)
    }

    fn quoted(&mut self, quote: char) -> Result<String, &'static str> {
        let mut word = String::new();
        loop {
            match self.letters.next_if(|it| !"\r\n".contains(*it)).ok_or("a quoted value has no end")? {
                '\\' => word.extend(self.escaped()),
                letter if letter == quote => return Ok(word),
                letter => word.push(letter),
            }
        }
    }

    /// As Java's `StreamTokenizer` reads what follows a backslash.
    fn escaped(&mut self) -> Option<char> {
        let letter = self.next()?;
        let Some(mut code) = letter.to_digit(8) else {
            return Some("abfnrtv".find(letter).map_or(letter, |at| b"\x07\x08\x0c\n\r\t\x0b"[at].into()));
        };
        for _ in 0..if code <= 3 { 2 } else { 1 } {
            let Some(digit) = self.letters.next_if(|it| it.is_digit(8)) else { break };
            code = code * 8 + digit.to_digit(8)?;
        }
        char::from_u32(code)
    }

    fn next(&mut self) -> Option<char> {
        self.letters.next().inspect(|letter| self.line += usize::from(*letter == '\n'))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn both_quotes_comments_and_bare_words_are_read() {
        let text =
            "\u{feff}/* a\r\n**/ a.B$C REQUIRED // why\r\n user_a-b='x\"y' k = \"\\101\\t//\" n=12 on=true;";
        let [module] = &parse_modules(text).unwrap()[..] else { panic!() };
        let options: Vec<_> = module.options.iter().map(|(key, value)| (&**key, &**value)).collect();
        assert_eq!(module.class, "a.B$C");
        assert_eq!(options, [("k", "A\t//"), ("n", "12"), ("on", "true"), ("user_a-b", "x\"y")]);
    }

    #[test]
    fn a_file_has_sections_of_several_modules() {
        let file =
            parse_file("KafkaServer { A required; B optional k=v; };\nsasl_ssl.KafkaServer { A required; };")
                .unwrap();
        assert_eq!((file["KafkaServer"].len(), file["sasl_ssl.KafkaServer"].len()), (2, 1));
        assert_eq!(
            parse_file("S {\nA required k=v\n};").err().unwrap(),
            "in line 3, a login module must end with a semicolon"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_password_comes_back_as_it_was_written(password in "[^\r\n]*") {
            let escaped = password.replace('\\', "\\\\").replace('"', "\\\"");
            let modules = parse_modules(&format!("A required password=\"{escaped}\";")).unwrap();
            prop_assert_eq!(&modules[0].options["password"], &password);
        }

        #[test]
        fn no_error_repeats_any_of_the_text(text in "(hunter|required|[ ;=\"'{}/*\\\\\n]){0,16}") {
            let errors = [parse_modules(&text).err(), parse_file(&text).err()];
            prop_assert!(errors.iter().flatten().all(|error| !error.contains("hunter")));
        }
    }
}
