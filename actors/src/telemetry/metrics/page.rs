//! Writes series that come and go, which the recorder would keep for ever, in Prometheus's text format.

use std::fmt::{Display, Write};

use super::{Kind, Metric};

#[derive(Default)]
pub(crate) struct Page {
    text: String,
    /// The metric whose series were written last.
    current: &'static str,
}

impl Page {
    pub fn after(text: String) -> Self {
        Self { text, current: "" }
    }

    /// The series of one metric must follow each other.
    pub fn add<K: Kind, const N: usize>(
        &mut self,
        metric: &Metric<K, N>,
        labels: [&str; N],
        value: impl Display,
    ) {
        self.add_tagged(metric, labels, &[], value);
    }

    /// `tags` are labels that the declaration does not name. Their names must be fit for Prometheus.
    pub fn add_tagged<K: Kind, const N: usize>(
        &mut self,
        metric: &Metric<K, N>,
        labels: [&str; N],
        tags: &[(String, String)],
        value: impl Display,
    ) {
        let Metric { name, help, .. } = metric;
        if std::mem::replace(&mut self.current, name) != *name {
            let _ = write!(self.text, "# HELP {name} {help}\n# TYPE {name} {}\n", K::NAME);
        }
        self.text += name;
        let tags = tags.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let mut before = '{';
        for (label, value) in metric.labels.into_iter().zip(labels).chain(tags) {
            self.text.push(std::mem::replace(&mut before, ','));
            self.text += label;
            self.text += "=\"";
            self.escape(value);
            self.text.push('"');
        }
        let _ = writeln!(self.text, "{} {value}", if before == ',' { "}" } else { "" });
    }

    pub fn append(&mut self, other: &Self) {
        self.text += &other.text;
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// The format cannot escape other control characters, and a terminal must not get them. So those, and the sign
    /// that then begins their code, are written as in a URL, which keeps any two names apart.
    fn escape(&mut self, value: &str) {
        for letter in value.chars() {
            match letter {
                '"' | '\\' => self.text.extend(['\\', letter]),
                '\n' => self.text += "\\n",
                _ if letter == '%' || letter.is_control() => {
                    _ = write!(self.text, "%{:02X}", u32::from(letter))
                }
                _ => self.text.push(letter),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::metric;

    #[test]
    fn a_name_stays_inside_its_label_and_apart_from_every_other() {
        let mut page = Page::default();
        for group in ["a\"} 1\nforged{b=\"\\", "\x1b", "%1B"] {
            page.add(&metric::GROUP_LAG_RECORDS, [group, "share", "t"], 7);
        }
        page.add(&metric::GROUP_LAGS_OMITTED, [], 0);
        let text = page.into_text();
        let series: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(
            series,
            [
                r#"klamm_group_lag_records{group="a\"} 1\nforged{b=\"\\",type="share",topic="t"} 7"#,
                r#"klamm_group_lag_records{group="%1B",type="share",topic="t"} 7"#,
                r#"klamm_group_lag_records{group="%251B",type="share",topic="t"} 7"#,
                "klamm_group_lags_omitted 0",
            ]
        );
        assert_eq!(text.matches("# TYPE").count(), 2);
    }
}
