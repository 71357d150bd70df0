//! The person at the keyboard, if there is one.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::Failure;

/// As a shell reports a process that SIGINT has ended.
const INTERRUPTED: i32 = 130;

#[derive(Args)]
pub struct Terminal {
    /// Print a JSON array, with an object for each row.
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// Do not ask before destroying anything.
    #[arg(short, long, global = true, display_order = 100)]
    yes: bool,
}

/// Whether a stop has been asked for. A second signal ends the process at once.
pub struct Stop(Arc<AtomicBool>);

impl Terminal {
    /// `deed` continues "This will".
    pub fn confirm(&self, deed: &str) -> Result<(), Failure> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Failure::usage(format!(
                "This would {deed}. Nothing was changed: add --yes to go ahead."
            )));
        }
        let (_, mut answer) =
            (write!(io::stderr(), "This will {}. Go ahead? [y/N] ", printable(deed)), String::new());
        io::stdin().read_line(&mut answer).map_err(Failure::new)?;
        let agrees = ["y", "yes"].iter().any(|word| answer.trim().eq_ignore_ascii_case(word));
        if agrees { Ok(()) } else { Err(Failure::new("Nothing was changed.")) }
    }
}

impl Stop {
    pub fn on_signals() -> Result<Self, Failure> {
        let asked = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, INTERRUPTED, asked.clone()).map_err(Failure::new)?;
            flag::register(signal, asked.clone()).map_err(Failure::new)?;
        }
        Ok(Self(asked))
    }

    pub fn is_asked(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// A remark on standard error, where it does not spoil what a script reads.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn say(text: &str) -> Result<(), Failure> {
    writeln!(io::stdout(), "{text}").map_err(Failure::of_output)
}

/// Names and records are other people's text, which must neither steer the terminal nor forge a line.
pub fn printable(text: &str) -> String {
    let is_steering =
        |it: char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    text.chars()
        .for_each(|it| if is_steering(it) { shown.extend(it.escape_default()) } else { shown.push(it) });
    shown
}

/// Such as "1 topic" and "2 topics".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Arguments of the form `KEY=VALUE`.
pub fn pairs(texts: &[String]) -> Result<Vec<(String, String)>, Failure> {
    texts.iter().map(|text| pair(text)).collect()
}

/// An error does not repeat the text, since it may be a secret without its key.
fn pair(text: &str) -> Result<(String, String), Failure> {
    let (key, value) =
        text.split_once('=').ok_or_else(|| Failure::usage("Write each setting as KEY=VALUE."))?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
