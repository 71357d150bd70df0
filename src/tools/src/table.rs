//! What a command prints: columns for people, or the same as JSON for scripts.

use serde::ser::{Serialize, Serializer};
use serde_json::Value;

use crate::Failure;
use crate::terminal::{printable, say};

pub struct Table {
    /// The keys in JSON, and in capitals the headings.
    columns: &'static [&'static str],
    rows: Vec<Vec<Value>>,
    /// Of single items. The others are still shown.
    failures: Vec<Failure>,
}

/// One JSON object, whose keys keep their order.
pub struct Object<'a>(pub &'a [&'a str], pub &'a [Value]);

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::json!($cell)),*] };
}
pub(crate) use row;

impl Table {
    pub fn new(columns: &'static [&'static str]) -> Self {
        Self { columns, rows: Vec::new(), failures: Vec::new() }
    }

    pub fn of(columns: &'static [&'static str], rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let mut table = Self::new(columns);
        rows.into_iter().for_each(|row| table.push(row));
        table
    }

    pub fn push(&mut self, row: Vec<Value>) {
        assert_eq!(row.len(), self.columns.len(), "a row has a cell for each column");
        self.rows.push(row);
    }

    /// Adds the rows of one item, or else has the command fail in the end.
    pub fn add(&mut self, item: &str, rows: Result<impl IntoIterator<Item = Vec<Value>>, Failure>) {
        match rows {
            Ok(rows) => rows.into_iter().for_each(|row| self.push(row)),
            Err(failure) => self.fail(failure.about(printable(item))),
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.failures.push(failure);
    }

    pub fn print(self, as_json: bool) -> Result<(), Failure> {
        let printed = if as_json {
            let objects: Vec<_> = self.rows.iter().map(|row| Object(self.columns, row)).collect();
            say(&serde_json::to_string_pretty(&objects).map_err(Failure::new)?)
        } else if self.rows.is_empty() && !self.failures.is_empty() {
            Ok(())
        } else {
            say(&self.text())
        };
        match self.failures.is_empty() {
            true => printed,
            false => {
                Err(Failure::new(Vec::from_iter(self.failures.iter().map(Failure::to_string)).join("\n")))
            }
        }
    }

    fn text(&self) -> String {
        let headings = self.columns.iter().map(|name| heading(name)).collect();
        let rows = self.rows.iter().map(|row| row.iter().map(cell_text).collect());
        let lines: Vec<Vec<String>> = [headings].into_iter().chain(rows).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.columns.len()).map(width).collect();
        Vec::from_iter(lines.iter().map(|line| padded(line, &widths))).join("\n")
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

pub fn heading(column: &str) -> String {
    column.to_uppercase().replace('_', "-")
}

pub fn padded(cells: &[String], widths: &[usize]) -> String {
    let pad = |(cell, width): (&String, &usize)| {
        format!("{cell}{}", " ".repeat(width.saturating_sub(cell.chars().count())))
    };
    Vec::from_iter(cells.iter().zip(widths).map(pad)).join("  ").trim_end().to_owned()
}

/// No cell is blank, so that `awk` can count columns.
pub fn cell_text(cell: &Value) -> String {
    let text = match cell {
        Value::Null => String::new(),
        Value::Bool(it) => if *it { "yes" } else { "no" }.to_owned(),
        Value::Number(it) => it.to_string(),
        Value::String(it) => printable(it),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell_text)).join(","),
        Value::Object(pairs) => {
            Vec::from_iter(pairs.iter().map(|(key, it)| format!("{}={}", printable(key), cell_text(it))))
                .join(",")
        }
    };
    if text.is_empty() { "-".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_neither_forge_a_row_nor_steer_the_terminal() {
        let table = Table::of(&["group_id", "isr"], [row!["a\nb\x1b[2J", [1, 2]], row!["é", None::<i32>]]);
        assert_eq!(table.text(), "GROUP-ID       ISR\na\\nb\\u{1b}[2J  1,2\né              -");
    }
}
