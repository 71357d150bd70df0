//! The macro that declares settings, and the words that a declaration may use.

pub(crate) use crate::definition::Effect::*;
pub(crate) use crate::value::{ClassName, Secret};
pub(crate) use crate::{broker, forms};

pub(crate) const MINUTE_MS: i64 = 60_000;
pub(crate) const HOUR_MS: i64 = 60 * MINUTE_MS;
pub(crate) const DAY_MS: i64 = 24 * HOUR_MS;

pub(crate) const THREADS: &str = "actors share one pool of threads, sized by klamm.worker.threads";
pub(crate) const JAVA_CLASS: &str = "Klamm loads no Java classes";
pub(crate) const PROMETHEUS: &str = "Klamm's metrics are those at /metrics";
pub(crate) const BYTE_BUDGETS: &str = "memory is bounded in bytes, by klamm.max.memory.bytes";
pub(crate) const NO_PURGATORY: &str = "a request stops waiting as soon as it is answered";
pub(crate) const GROWING_FILES: &str =
    "Kafka only sets a new segment's length, which reserves no space on Linux";
pub(crate) const NOTHING_UNSTABLE: &str = "Klamm has no version or level that is still in development";
pub(crate) const NO_LINGER: &str =
    "records that come during one fsync share the next, and none waits for more";
pub(crate) const OWN_ASSIGNING: &str = "each group assigns in its own actor, which holds up no other group";
pub(crate) const NO_WARMUPS: &str = "no assignor warms up a task before it moves, as in Kafka 4.4";

/// Declares one `static` for each setting, and `ALL`, which lists them.
///
/// Settings are grouped by their effect. Each has one line of help, its key in capitals, its type,
/// its default unless it is required, and any of the builder methods of [`crate::Definition`].
macro_rules! settings {
    (of $resource:ident; $($effect:expr => {$(
        #[doc = $help:literal]
        $name:ident: $type:ty $(= $default:expr)? $(, $method:ident($($argument:expr),*))*;
    )*})*) => {
        $($(
            #[doc = $help]
            pub static $name: $crate::Setting<$type, $crate::of::$resource> = {
                const KEY: &[u8; stringify!($name).len()] = &key_of(stringify!($name));
                $crate::Setting::new(
                    $crate::Definition::new::<$type>(KEY, $help, $effect)
                        $(.defaults_to(|| <$type as $crate::SettingType>::to_value($default)))?
                        $(.$method($($argument),*))*,
                )
            };
        )*)*

        pub(crate) static ALL: &[&$crate::Definition] = &[$($($name.definition(),)*)*];
    };
}
pub(crate) use settings;

/// Turns `NUM_PARTITIONS` into `num.partitions`.
pub(crate) const fn key_of<const N: usize>(name: &str) -> [u8; N] {
    let mut key = [0; N];
    let mut at = 0;
    while at < N {
        key[at] = match name.as_bytes()[at] {
            b'_' => b'.',
            letter => letter.to_ascii_lowercase(),
        };
        at += 1;
    }
    key
}
