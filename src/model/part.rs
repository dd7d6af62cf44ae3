//! One definition for each part of a model, from which come its RON form and its builder methods.

/// Defines a struct from its required fields, and then those with a default. From that come its form in RON and JSON, in
/// which unknown fields are errors and defaults are not written, its parameter paths, and its schema. A field with a doc
/// comment gets a [`getter!`], and one with a type in brackets a builder method that takes that type. A required field
/// that is marked `| default` may be left out of a file, for something else to fill in.
macro_rules! part {
    (@setter [$($doc:tt)*] $field:ident) => {};
    (@setter [$($doc:tt)*] $field:ident $given:ty) => { setters!($($doc)* $field($given),); };
    (@optional $name:ident) => {
        impl Default for $name {
            fn default() -> Self {
                Self::with_defaults()
            }
        }
    };
    (@optional $name:ident $($needed:ident)+) => {};
    (@unset) => { Some(Self::with_defaults()) };
    (@unset $($needed:ident)+) => { None };
    ($(#[doc = $about:literal])* $(#[derive($($trait:ident),*)])? $name:ident {
        $($(#[$needed_doc:meta])* $needed:ident: $needed_type:ty $(=> $needed_view:ty)? $(| $absent:ident)?,)*
    } {
        $($(#[$doc:meta])* $field:ident $(($given:ty))?: $type:ty $(=> $view:ty)? = $default:expr,)*
    }) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq $($(, $trait)*)?)]
        #[must_use]
        pub struct $name { $(pub(crate) $needed: $needed_type,)* $(pub(crate) $field: $type,)* }

        impl $name {
            pub(crate) fn with_defaults($($needed: $needed_type),*) -> Self {
                Self { $($needed,)* $($field: $default,)* }
            }

            $(part!(@setter [$(#[$doc])*] $field $($given)?);)*
            pastey::paste! {
                $(getter!([$(#[$needed_doc])*] [<get_ $needed>] $needed: $needed_type $(=> $needed_view)?);)*
                $(getter!([$(#[$doc])*] [<get_ $field>] $field: $type $(=> $view)?);)*
            }
        }

        part!(@optional $name $($needed)*);
        blanks!($name = Self::with_defaults($(<$needed_type>::blank()),*));

        impl $crate::base::notation::tree::Composite for $name {
            fn parts(&mut self) -> $crate::base::notation::tree::Children<'_> {
                let Self { $($needed,)* $($field,)* } = self;
                named!($($needed,)* $($field,)*)
            }

            fn unset() -> Option<Self> {
                part!(@unset $($needed)*)
            }
        }

        const _: () = {
            use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeStruct};

            // Under the same name, which is the one that errors give.
            $(#[doc = $about])*
            #[derive(Deserialize)]
            #[cfg_attr(test, derive(schemars::JsonSchema))]
            #[serde(deny_unknown_fields)]
            struct $name { $($(#[$needed_doc])* $(#[serde($absent)])? $needed: $needed_type,)* $($(#[$doc])* $field: Option<$type>,)* }

            #[cfg(test)]
            crate::tests::schema::same_as!(self::$name, $name);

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
                    let count = 0 $(+ usize::from(true $(&& self.$needed != <$needed_type>::$absent())?))* $(+ usize::from(self.$field != usual.$field))*;
                    let mut fields = serializer.serialize_struct(stringify!($name), count)?;
                    $(if true $(&& self.$needed != <$needed_type>::$absent())? {
                        fields.serialize_field(stringify!($needed), &self.$needed)?;
                    })*
                    $(if self.$field != usual.$field {
                        fields.serialize_field(stringify!($field), &self.$field)?;
                    })*
                    fields.end()
                }
            }
        };
    };
}

/// Defines an enum of the model, likewise. The fields of every variant are parameter paths: a variant with one value names
/// it, and that is what a bare quantity replaces.
macro_rules! choice {
    ($(#[$about:meta])* $name:ident {$(
        $(#[$doc:meta])* $variant:ident $(($value:ident: $value_type:ty))? $({ $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })?,
    )*}) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[$about])*
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "fields may be described with their variants")]
        pub enum $name { $($(#[$doc])* $variant $(($value_type))? $({ $($(#[$attribute])* $field: $type),* })?,)* }

        impl $crate::base::notation::tree::Composite for $name {
            fn parts(&mut self) -> $crate::base::notation::tree::Children<'_> {
                match self { $(Self::$variant $(($value))? $({ $($field),* })? => named!($($value)? $($($field),*)?),)* }
            }

            fn shape_of_parts(&self) -> $crate::base::notation::tree::Shape {
                $crate::base::notation::tree::Shape::Variant(match self { $(Self::$variant { .. } => stringify!($variant),)* })
            }

            #[allow(unreachable_patterns, reason = "every variant may have one value")]
            fn sole_quantity(&mut self) -> Option<&mut dyn $crate::base::notation::tree::Node> {
                match self { $($(Self::$variant($value) => Some($value),)?)* _ => None }
            }
        }
    };
}
