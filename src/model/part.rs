//! One definition for each part of a model, from which come its RON form and its builder methods.

use crate::units::Count;

/// What a builder method takes, turned into what the field holds.
pub(crate) trait Given<T> {
    fn stored(self) -> T;
}

impl<T> Given<T> for T {
    fn stored(self) -> T {
        self
    }
}

impl<T> Given<Option<T>> for T {
    fn stored(self) -> Option<T> {
        Some(self)
    }
}

impl Given<Count> for u64 {
    fn stored(self) -> Count {
        Count::new(self)
    }
}

impl Given<Option<Count>> for u64 {
    fn stored(self) -> Option<Count> {
        Some(Count::new(self))
    }
}

/// Defines a struct from its required fields, and then those with a default. One with a type in brackets gets a builder
/// method that takes that type. Unknown fields are errors, and defaults are not written.
macro_rules! part {
    (@method [$($doc:tt)*] $field:ident) => {};
    (@method [$($doc:tt)*] $field:ident $given:ty) => {
        $($doc)*
        pub fn $field(mut self, $field: $given) -> Self {
            self.$field = $crate::model::part::Given::stored($field);
            self
        }
    };
    ($(#[$about:meta])* $name:ident { $($needed:ident: $needed_type:ty),* } {
        $($(#[$doc:meta])* $field:ident $(($given:ty))?: $type:ty = $default:expr,)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        #[must_use]
        pub struct $name { $(pub(crate) $needed: $needed_type,)* $(pub(crate) $field: $type,)* }

        impl $name {
            pub(crate) fn with_defaults($($needed: $needed_type),*) -> Self {
                Self { $($needed,)* $($field: $default,)* }
            }

            $(part!(@method [$(#[$doc])*] $field $($given)?);)*
        }

        const _: () = {
            use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeStruct};

            /// Under the same name, which is the one that errors give.
            #[derive(Deserialize)]
            #[serde(deny_unknown_fields)]
            struct $name { $($needed: $needed_type,)* $($field: Option<$type>,)* }

            impl<'de> Deserialize<'de> for self::$name {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    let $name { $($needed,)* $($field,)* } = $name::deserialize(deserializer)?;
                    Ok(Self { $($needed,)* $($field: $field.unwrap_or_else(|| $default),)* })
                }
            }

            impl Serialize for self::$name {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    #[allow(unused_variables, reason = "a part may have no field with a default")]
                    let usual = Self::with_defaults($(Clone::clone(&self.$needed)),*);
                    let count = <[&str]>::len(&[$(stringify!($needed)),*]) $(+ usize::from(self.$field != usual.$field))*;
                    let mut fields = serializer.serialize_struct(stringify!($name), count)?;
                    $(fields.serialize_field(stringify!($needed), &self.$needed)?;)*
                    $(if self.$field != usual.$field {
                        fields.serialize_field(stringify!($field), &self.$field)?;
                    })*
                    fields.end()
                }
            }
        };
    };
}
