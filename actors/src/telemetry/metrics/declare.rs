//! What the declaration of a metric says.

use std::marker::PhantomData;

use metrics::{Counter, Gauge, Histogram, Key};

use super::Meters;

/// A metric of the kind `K`, whose series have `LABELS` labels.
pub(crate) struct Metric<K, const LABELS: usize> {
    pub name: &'static str,
    pub labels: [&'static str; LABELS],
    pub help: &'static str,
    pub kind: PhantomData<K>,
}

pub(crate) trait Kind {
    /// As Prometheus calls it.
    const NAME: &'static str;

    fn register(meters: &Meters, key: Key, help: &'static str) -> Self;
}

macro_rules! kinds {
    ($($kind:ident $name:ident),*) => {$(
        impl Kind for $kind {
            const NAME: &'static str = stringify!($name);

            fn register(meters: &Meters, key: Key, help: &'static str) -> Self {
                meters.$name(key, help)
            }
        }
    )*};
}
kinds!(Counter counter, Gauge gauge, Histogram histogram);

/// Declares a constant for each metric, and for the reference `SECTIONS`: titles, each with the name, kind, labels
/// and help of its metrics.
macro_rules! metrics {
    ($($title:literal {
        $($constant:ident: $kind:ident $name:literal $([$($label:literal),*])?, $help:literal;)*
    })*) => {
        $($(pub(crate) const $constant: super::Metric<$kind, { <[&str]>::len(&[$($($label),*)?]) }> = super::Metric {
            name: $name,
            labels: [$($($label),*)?],
            help: $help,
            kind: std::marker::PhantomData,
        };)*)*

        #[cfg(test)]
        pub(super) const SECTIONS: &[(&str, &[super::reference::Row])] = &[$(($title, &[$(
            ($name, <$kind as super::Kind>::NAME, &[$($($label),*)?], $help)
        ),*])),*];
    };
}
pub(super) use metrics;
