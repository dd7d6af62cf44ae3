//! Results that can gain fields without breaking anyone, and their form in JSON.
//!
//! A quantity is written as a plain number, and its type puts the unit on its key: `hold: Seconds` becomes `hold_s`.

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::base::units::{Count, Factor, Probability, Rate, Ratio, Seconds};

/// What a getter returns of a field.
pub(crate) trait Lend<'a, View> {
    fn lend(&'a self) -> View;
}

macro_rules! lend {
    ($([$($generics:tt)*] $type:ty => $view:ty: $how:expr;)*) => {$(
        impl<'a, $($generics)*> Lend<'a, $view> for $type {
            fn lend(&'a self) -> $view {
                $how(self)
            }
        }
    )*};
}

lend! {
    [T: Copy] T => T: T::clone;
    [T] T => &'a T: std::convert::identity;
    [] String => &'a str: String::as_str;
    [T] Vec<T> => &'a [T]: Vec::as_slice;
    [T] Box<[T]> => &'a [T]: Box::as_ref;
    [T] Option<T> => Option<&'a T>: Option::as_ref;
    [] Option<String> => Option<&'a str>: Option::as_deref;
    [T] Option<Vec<T>> => Option<&'a [T]>: Option::as_deref;
}

/// A public method for a field, unless that has no doc comment. It returns a copy, or the type after the arrow.
macro_rules! getter {
    ([] $($private:tt)*) => {};
    ([$($doc:tt)+] $method:ident $field:ident: $type:ty) => { getter!([$($doc)+] $method $field: $type => $type); };
    ([$($doc:tt)+] $method:ident $field:ident: $type:ty => $view:ty) => {
        $($doc)+
        pub fn $method(&self) -> $view {
            $crate::base::results::Lend::lend(&self.$field)
        }
    };
}

/// Defines a result with private fields, a [`getter!`] for each, and a key for each. After `keys by hand` it leaves those
/// to [`keys!`]. It is `Copy` only where it asks to be, since that rules out ever adding a name or a list.
macro_rules! answer {
    ($(#[$about:meta])* $name:ident {
        $($(#[$doc:meta])* $vis:vis $field:ident: $type:ty $(=> $view:ty)?,)*
    } keys by hand) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($vis $field: $type,)* }

        impl $name { $(getter!([$(#[$doc])*] $field $field: $type $(=> $view)?);)* }
    };
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $vis:vis $field:ident: $type:ty $(=> $view:ty)?,)* }) => {
        answer!($(#[$about])* $name { $($(#[$doc])* $vis $field: $type $(=> $view)?,)* } keys by hand);
        keys!($name, |result| { $($field: &result.$field,)* });
    };
}

/// Serialises a result as an object with these keys. The key `flatten` stands for all those of its value.
macro_rules! keys {
    (@add $map:ident flatten $value:expr) => { $crate::base::results::Keys::add_to(&$value, $map)? };
    (@add $map:ident $key:tt $value:expr) => { keys!(@add $map flatten (stringify!($key), $value)) };
    ($type:ty, |$result:ident| { $($key:tt: $value:expr,)* }) => {
        impl $crate::base::results::Keys for $type {
            fn add_to<M: serde::ser::SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                let $result = self;
                $(keys!(@add map $key $value);)*
                Ok(())
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&$crate::base::results::Object(self), serializer)
            }
        }

        figures!($type => "", std::convert::identity);
    };
}

/// Defines an enum of which each variant prints, and is serialised, as a word that never changes.
macro_rules! words {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant,)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }

        figures!($name => "", std::convert::identity);
    };
}

/// A value under a key.
pub(crate) trait Figure {
    /// What follows its key.
    const UNIT: &'static str = "";

    fn plain(&self) -> impl Serialize;
}

macro_rules! figures {
    ($($($type:ty),+ => $unit:literal, $plain:expr);*) => {$($(
        impl $crate::base::results::Figure for $type {
            const UNIT: &'static str = $unit;

            fn plain(&self) -> impl serde::Serialize {
                $plain(self)
            }
        }
    )+)*};
}

figures! {
    bool, u64, usize, f64, str, String, Count, Factor => "", std::convert::identity;
    Ratio, Probability => "", |share: &Self| share.get();
    Seconds => "_s", |time: &Self| time.as_secs();
    Rate => "_per_s", |rate: &Self| rate.as_per_second()
}

impl<T: Figure> Figure for [T] {
    fn plain(&self) -> impl Serialize {
        Vec::from_iter(self.iter().map(T::plain))
    }
}

impl<T: Figure> Figure for Vec<T> {
    fn plain(&self) -> impl Serialize {
        self[..].plain()
    }
}

impl<T: Figure> Figure for Option<T> {
    const UNIT: &'static str = T::UNIT;

    fn plain(&self) -> impl Serialize {
        self.as_ref().map(T::plain)
    }
}

impl<T: Figure + ?Sized> Figure for &T {
    const UNIT: &'static str = T::UNIT;

    fn plain(&self) -> impl Serialize {
        T::plain(self)
    }
}

/// Keys with their values.
pub(crate) trait Keys {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

impl<T: Figure> Keys for (&str, T) {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry(&format_args!("{}{}", self.0, T::UNIT), &self.1.plain())
    }
}

impl<A: Keys, B: Keys> Keys for (A, B) {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.0.add_to(map).and_then(|()| self.1.add_to(map))
    }
}

impl<T: Keys> Keys for &T {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        T::add_to(self, map)
    }
}

/// The keys of each item in turn: several, or with an `Option`, perhaps none.
#[derive(Clone)]
pub(crate) struct Each<I>(pub I);

impl<I: IntoIterator<Item: Keys> + Clone> Keys for Each<I> {
    fn add_to<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.0.clone().into_iter().try_for_each(|keys| keys.add_to(map))
    }
}

/// Keys as one value.
#[derive(Clone)]
pub(crate) struct Object<K>(pub K);

impl<K: Keys> Serialize for Object<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.add_to(&mut map)?;
        map.end()
    }
}

impl<K: Keys> Figure for Object<K> {
    fn plain(&self) -> impl Serialize {
        self
    }
}
