//! The macro that declares the messages and records that kafka-protocol lacks.

/// Declares structs, each with `Default`, `with_*` builders and kafka-protocol's traits.
///
/// ```text
/// schema! {
///     request GreetRequest (versions 0..=2, flexible 1.., key 99 -> GreetResponse) {
///         name: Option<StrBytes>, null(1..);      // may be null from v1
///         times: i32, in(2..), default(-1);       // exists from v2
///         guests: Vec<Guest>, tag(0);             // written only if it is not the default
///     }
///     struct Guest { .. }
///     response GreetResponse (versions 0..=2, flexible 1.., key 99) { .. }
///     record GreetingRecord (versions 0..=0) { .. }
/// }
/// ```
///
/// A field that a version lacks is left out on writing, and reads as its default.
macro_rules! schema {
    ($(
        $(#[$doc:meta])*
        $role:ident $name:ident $(($($about:tt)*))? {$(
            $(#[$field_doc:meta])*
            $field:ident: $type:ty
            $(, in($($versions:tt)*))? $(, null($($nullable:tt)*))? $(, tag($tag:literal))? $(, default($default:expr))?;
        )*}
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        const _: () = {
            use $crate::wire::layout::{Field, Format, Kind};
            use $crate::wire::value::{self, Sink, Typed, Value};

            const FIELDS: &[Field] = &[$($crate::wire::layout::field!(
                stringify!($field), stringify!($($default)?), <$type>::KIND,
                [$($($versions)*)?] [$($($nullable)*)?] [$($tag)?]
            )),*];

            impl $name {
                pastey::paste! {$(
                    #[must_use]
                    #[inline]
                    pub fn [<with_ $field>](mut self, value: $type) -> Self {
                        self.$field = value;
                        self
                    }
                )*}
            }

            impl Default for $name {
                fn default() -> Self {
                    Self { $($field: $crate::wire::schema::schema!(@default $($default)?),)* }
                }
            }

            impl Typed for $name {
                const KIND: Kind = Kind::Struct(FIELDS);
            }

            impl Value for $name {
                fn write(&self, sink: &mut Sink, format: Format) -> anyhow::Result<()> {
                    let is_default = |_tag| {
                        $($(if _tag == $tag {
                            return self.$field == Self::default().$field;
                        })?)*
                        false
                    };
                    value::write_struct(FIELDS, &[$(&self.$field),*], &is_default, sink, format)
                }

                fn read(&mut self, bytes: &mut bytes::Bytes, format: Format) -> anyhow::Result<()> {
                    value::read_struct(FIELDS, &mut [$(&mut self.$field),*], bytes, format)
                }
            }

            $crate::wire::schema::schema!(@$role $name $($($about)*)?);
        };
    )*};

    (@default) => { Default::default() };
    (@default $default:expr) => { $default };

    (@struct $name:ident) => {};

    (@request $name:ident versions $min:literal..=$max:literal, flexible $flexible:literal..,
        key $key:literal -> $response:ty) => {
        $crate::wire::schema::schema!(@record $name versions $min..=$max, flexible $flexible..);

        impl kafka_protocol::protocol::Request for $name {
            const KEY: i16 = $key;
            type Response = $response;
        }

        impl $crate::wire::HeaderVersion for $name {
            fn header_version(version: i16) -> i16 {
                $crate::wire::request_header_version($key, version)
            }
        }
    };

    (@response $name:ident versions $min:literal..=$max:literal, flexible $flexible:literal.., key $key:literal) => {
        $crate::wire::schema::schema!(@record $name versions $min..=$max, flexible $flexible..);

        impl $crate::wire::HeaderVersion for $name {
            fn header_version(version: i16) -> i16 {
                $crate::wire::response_header_version($key, version)
            }
        }
    };

    (@record $name:ident versions $min:literal..=$max:literal $(, flexible $flexible:literal..)?) => {
        use $crate::wire::layout::{Layout, versions};
        use $crate::wire::{ByteBuf, ByteBufMut, VersionRange};

        const LAYOUT: &Layout = &Layout {
            name: stringify!($name),
            versions: versions!(all $min..=$max),
            flexible: versions!(none $($flexible..)?),
            fields: FIELDS,
        };

        impl $crate::wire::Message for $name {
            const VERSIONS: VersionRange = LAYOUT.versions;
            const DEPRECATED_VERSIONS: Option<VersionRange> = None;
        }

        impl $crate::wire::Encodable for $name {
            fn encode<B: ByteBufMut>(&self, buffer: &mut B, version: i16) -> anyhow::Result<()> {
                value::write_message(self, LAYOUT, version, &mut |bytes| buffer.put_slice(bytes))
            }

            fn compute_size(&self, version: i16) -> anyhow::Result<usize> {
                let mut size = 0;
                value::write_message(self, LAYOUT, version, &mut |bytes| size += bytes.len())?;
                Ok(size)
            }
        }

        impl kafka_protocol::protocol::Decodable for $name {
            fn decode<B: ByteBuf>(buffer: &mut B, version: i16) -> anyhow::Result<Self> {
                let mut message = Self::default();
                value::read_message(&mut message, LAYOUT, version, buffer)?;
                Ok(message)
            }
        }

        impl $crate::wire::Decodable for $name {
            const LAYOUT: &'static Layout = LAYOUT;
        }
    };
}
pub(crate) use schema;
