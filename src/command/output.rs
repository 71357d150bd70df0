//! Lines for the person at the terminal. The work goes on, whether or not anyone reads of it.

use std::fmt::Display;
use std::io::{self, Write};

pub fn say(text: impl Display) {
    let _unread = writeln!(io::stdout(), "{text}");
}

/// On standard error.
pub fn remark(text: impl Display) {
    let _unread = writeln!(io::stderr(), "{text}");
}
