//! What is known of a setting before anyone sets it.

use std::fmt;
use std::marker::PhantomData;

use crate::advice::{quoted, unit_hint};
use crate::value::{SettingType, Value, ValueKind};

/// A setting whose value is a `T`. `Of` keeps a topic's setting from being asked of a node.
pub struct Setting<T, Of = of::Broker> {
    definition: Definition,
    types: PhantomData<fn() -> (T, Of)>,
}

/// What a [`Setting`] belongs to.
pub mod of {
    pub enum Broker {}
    pub enum Topic {}
    pub enum Group {}
    pub enum ClientMetrics {}
}

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub kind: ValueKind,
    pub help: &'static str,
    pub effect: Effect,
    pub(crate) scope: Scope,
    pub(crate) rule: Rule,
    /// `None` for a setting that is required.
    default: Option<fn() -> Value>,
    may_be_empty: bool,
    /// Whether it is described even while nobody has set it.
    pub(crate) is_listed: bool,
    /// Whether it bears on security or durability, so that it must not be ignored.
    pub(crate) is_guard: bool,
    /// The setting that stands in while this one is unset, and how many of our units make one of its.
    pub(crate) fallback: Option<(&'static Definition, i64)>,
    /// The broker setting that gives a topic's or a group's default.
    pub(crate) parent: Option<&'static Definition>,
}

/// What setting it does on Klamm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Honoured,
    /// With the reason.
    NoEffect(&'static str),
}

/// Where a broker setting may be changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Start,
    /// Live, for one broker or for all.
    Cluster,
    /// Live, for one broker.
    Broker,
    /// Live, for one listener of one broker.
    Listener,
}

/// What a value must be, beyond its type. In a list, the words apply to each item.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Rule {
    Any,
    Between(i64, i64),
    FractionUpTo(f64),
    OneOf(&'static [&'static str]),
    OneOfAnyCase(&'static [&'static str]),
    Form(Form),
}

/// Checks a value, and on failure says what it should have been.
pub(crate) type Form = fn(&Value) -> Result<(), &'static str>;

impl<T, Of> Setting<T, Of> {
    pub(crate) const fn new(definition: Definition) -> Self {
        Self { definition, types: PhantomData }
    }

    pub const fn definition(&self) -> &Definition {
        &self.definition
    }

    pub const fn name(&self) -> &'static str {
        self.definition.name
    }
}

impl Definition {
    /// The default, which is [`Value::Null`] if there is none.
    pub fn default_value(&self) -> Value {
        self.default.map_or(Value::Null, |default| default())
    }

    pub(crate) fn is_required(&self) -> bool {
        self.default.is_none()
    }

    /// Reads `text` as this setting. The error is a sentence that names `key`, and never a secret.
    pub(crate) fn parse(&self, key: &str, text: &str) -> Result<Value, String> {
        let complain = |expected: &str| {
            let hint = unit_hint(self, text).unwrap_or_default();
            format!("{key} is {}, which is not {expected}.{hint}", quoted(text))
        };
        let value = self.kind.parse(text).map_err(|expected| complain(&expected))?;
        let words = value.words();
        if !self.may_be_empty && words.iter().all(String::is_empty) {
            return Err(format!("{key} is empty, but needs a value."));
        }
        if !self.rule.allows(&value).map_err(complain)? {
            let each = if self.kind == ValueKind::List { "a list whose items are " } else { "" };
            return Err(complain(&format!("{each}{}", self.rule)));
        }
        let has_own_form = matches!(self.rule, Rule::Form(_));
        if self.kind == ValueKind::List && !has_own_form && words.iter().any(String::is_empty) {
            return Err(format!(
                "{key} is {}, which has an empty item. Remove the spare comma.",
                quoted(text)
            ));
        }
        Ok(value)
    }

    /// This setting, then those that stand in for it.
    pub(crate) fn with_fallbacks(&'static self) -> impl Iterator<Item = &'static Definition> {
        std::iter::successors(Some(self), |setting| setting.fallback.map(|(next, _)| next))
    }
}

/// The words of a declaration.
impl Definition {
    pub(crate) const fn new<T: SettingType>(key: &'static [u8], help: &'static str, effect: Effect) -> Self {
        let Ok(name) = str::from_utf8(key) else { panic!("a key is ASCII") };
        Self {
            name,
            kind: T::KIND,
            help: help.trim_ascii(),
            effect,
            scope: Scope::Start,
            rule: Rule::Any,
            default: None,
            may_be_empty: true,
            is_listed: true,
            is_guard: false,
            fallback: None,
            parent: None,
        }
    }

    pub(crate) const fn defaults_to(self, default: fn() -> Value) -> Self {
        Self { default: Some(default), ..self }
    }

    pub(crate) const fn at_least(self, lowest: i64) -> Self {
        self.between(lowest, i64::MAX)
    }

    pub(crate) const fn between(self, lowest: i64, highest: i64) -> Self {
        Self { rule: Rule::Between(lowest, highest), ..self }
    }

    pub(crate) const fn fraction_up_to(self, highest: f64) -> Self {
        Self { rule: Rule::FractionUpTo(highest), ..self }
    }

    pub(crate) const fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { rule: Rule::OneOf(words), ..self }
    }

    pub(crate) const fn one_of_any_case(self, words: &'static [&'static str]) -> Self {
        Self { rule: Rule::OneOfAnyCase(words), ..self }
    }

    pub(crate) const fn form(self, form: Form) -> Self {
        Self { rule: Rule::Form(form), ..self }
    }

    pub(crate) const fn not_empty(self) -> Self {
        Self { may_be_empty: false, ..self }
    }

    pub(crate) const fn live(self) -> Self {
        Self { scope: Scope::Cluster, ..self }
    }

    pub(crate) const fn live_per_broker(self) -> Self {
        Self { scope: Scope::Broker, ..self }
    }

    pub(crate) const fn live_per_listener(self) -> Self {
        Self { scope: Scope::Listener, ..self }
    }

    pub(crate) const fn unlisted(self) -> Self {
        Self { is_listed: false, ..self }
    }

    pub(crate) const fn guard(self) -> Self {
        Self { is_guard: true, ..self }
    }

    pub(crate) const fn or_else<T>(self, other: &'static Setting<T>, scale: i64) -> Self {
        Self { fallback: Some((&other.definition, scale)), ..self }
    }

    pub(crate) const fn inherits<T>(self, parent: &'static Setting<T>) -> Self {
        Self { parent: Some(&parent.definition), ..self }
    }
}

impl Rule {
    fn allows(self, value: &Value) -> Result<bool, &'static str> {
        let mut words = value.words().iter();
        Ok(match self {
            Self::Any => true,
            Self::Between(lowest, highest) => {
                matches!(value, Value::Whole(n) if (lowest..=highest).contains(n))
            }
            Self::FractionUpTo(highest) => matches!(value, Value::Real(n) if (0.0..=highest).contains(n)),
            Self::OneOf(allowed) => words.all(|word| allowed.contains(&word.as_str())),
            Self::OneOfAnyCase(allowed) => {
                words.all(|word| allowed.iter().any(|a| a.eq_ignore_ascii_case(word)))
            }
            Self::Form(form) => form(value).map(|()| true)?,
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any | Self::Form(_) => Ok(()),
            Self::Between(lowest, i64::MAX) => write!(f, "at least {lowest}"),
            Self::Between(lowest, highest) => write!(f, "from {lowest} to {highest}"),
            Self::FractionUpTo(highest) => write!(f, "from 0 to {highest}"),
            Self::OneOf(words) | Self::OneOfAnyCase(words) => write!(f, "one of {}", words.join(", ")),
        }
    }
}

impl Effect {
    /// The rest of a sentence that begins with the setting's key, unless it is honoured.
    pub(crate) fn caveat(self) -> Option<String> {
        match self {
            Self::Honoured => None,
            Self::NoEffect(reason) => Some(format!("has no effect: {reason}")),
        }
    }
}
