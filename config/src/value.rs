//! The types that a setting can have, read and written as Kafka does.

use std::fmt;
use std::num::IntErrorKind;

/// Kafka's types, with the numbers that DescribeConfigs gives them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Class = 8,
    Password = 9,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Whole(i64),
    Real(f64),
    Text(String),
    List(Vec<String>),
    Secret(Secret),
}

/// Text that formatting never shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

/// The name of a Java class.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassName(pub String);

/// A Rust type in which a setting is read.
pub trait SettingType: Sized {
    const KIND: ValueKind;
    /// How a declaration writes a default.
    type Literal;

    fn to_value(literal: Self::Literal) -> Value;
    /// `None` if the value has another type.
    fn from_value(value: &Value) -> Option<Self>;
}

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

impl Value {
    /// The value as Kafka prints it; nothing for a null or a secret.
    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Null | Self::Secret(_) => None,
            Self::Boolean(value) => Some(value.to_string()),
            Self::Whole(value) => Some(value.to_string()),
            Self::Real(value) => Some(java_double(*value)),
            Self::Text(text) => Some(text.clone()),
            Self::List(items) => Some(items.join(",")),
        }
    }

    /// The items of a list, or a text as its only item.
    pub(crate) fn words(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub(crate) fn typed<T: SettingType>(&self) -> T {
        T::from_value(self).expect("a value has the type that its setting declares")
    }
}

impl ValueKind {
    /// On failure, says what the text should have been.
    pub(crate) fn parse(self, text: &str) -> Result<Value, String> {
        let text = trim(text);
        match self {
            Self::Boolean if text.eq_ignore_ascii_case("true") => Ok(Value::Boolean(true)),
            Self::Boolean if text.eq_ignore_ascii_case("false") => Ok(Value::Boolean(false)),
            Self::Boolean => Err("true or false".to_owned()),
            Self::Short => whole(text, i16::MIN.into(), i16::MAX.into()),
            Self::Int => whole(text, i32::MIN.into(), i32::MAX.into()),
            Self::Long => whole(text, i64::MIN, i64::MAX),
            Self::Double => real(text).map(Value::Real).ok_or_else(|| "a number".to_owned()),
            Self::String | Self::Class => Ok(Value::Text(text.to_owned())),
            Self::List => Ok(Value::List(list(text))),
            Self::Password => Ok(Value::Secret(Secret(text.to_owned()))),
        }
    }
}

/// Java's `trim`, which takes spaces and control characters, but no other white space.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn whole(text: &str, lowest: i64, highest: i64) -> Result<Value, String> {
    match text.parse::<i64>() {
        Ok(number) if (lowest..=highest).contains(&number) => Ok(Value::Whole(number)),
        Err(error) if !matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err("a whole number".to_owned())
        }
        _ => Err(format!("a whole number from {lowest} to {highest}")),
    }
}

fn real(text: &str) -> Option<f64> {
    if text == "Infinity" {
        return Some(f64::INFINITY);
    }
    let digits = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    digits.parse().ok().filter(|number: &f64| number.is_finite())
}

/// An item that is repeated counts once.
fn list(text: &str) -> Vec<String> {
    if text.is_empty() {
        return Vec::new();
    }
    let mut seen = foldhash::HashSet::default();
    text.split(',').map(trim).filter(|item| seen.insert(*item)).map(str::to_owned).collect()
}

/// Java's `Double.toString`: always a decimal point, and an exponent outside 0.001 to 10,000,000.
fn java_double(number: f64) -> String {
    if number.is_infinite() {
        return "Infinity".to_owned();
    }
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

macro_rules! setting_types {
    ($($type:ty: $kind:ident, $variant:ident, $literal:ty, $write:expr, $read:expr;)*) => {$(
        impl SettingType for $type {
            const KIND: ValueKind = ValueKind::$kind;
            type Literal = $literal;

            fn to_value(literal: $literal) -> Value {
                Value::$variant($write(literal))
            }

            fn from_value(value: &Value) -> Option<Self> {
                match value {
                    Value::$variant(inner) => $read(inner.clone()),
                    _ => None,
                }
            }
        }
    )*};
}

setting_types! {
    bool: Boolean, Boolean, bool, bool::from, Some;
    i16: Short, Whole, i16, i64::from, |n| i16::try_from(n).ok();
    i32: Int, Whole, i32, i64::from, |n| i32::try_from(n).ok();
    i64: Long, Whole, i64, i64::from, Some;
    f64: Double, Real, f64, f64::from, Some;
    String: String, Text, &'static str, String::from, Some;
    Vec<String>: List, List, &'static str, list, Some;
    ClassName: Class, Text, &'static str, String::from, |name| Some(ClassName(name));
    Secret: Password, Secret, Secret, Secret::from, Some;
}

impl<T: SettingType> SettingType for Option<T> {
    const KIND: ValueKind = T::KIND;
    type Literal = Option<T::Literal>;

    fn to_value(literal: Self::Literal) -> Value {
        literal.map_or(Value::Null, T::to_value)
    }

    fn from_value(value: &Value) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}
