//! Builder methods.

use crate::base::units::{Cores, Count};

/// What a builder method takes, turned into what the field holds.
pub(crate) trait Given<T> {
    fn stored(self) -> T;
}

macro_rules! given {
    ($([$($generic:ident)?] $given:ty => $type:ty: $how:expr;)*) => {$(
        impl<$($generic)?> Given<$type> for $given {
            fn stored(self) -> $type {
                $how(self)
            }
        }
    )*};
}

given! {
    [T] T => T: std::convert::identity;
    [T] T => Option<T>: Some;
    [] u64 => Count: Count::new;
    [] u64 => Option<Count>: |count| Some(Count::new(count));
    [] u64 => Option<Cores>: |count| Some(Cores::computed(count as f64));
}

/// A builder method for each field, which takes the type in brackets.
macro_rules! setters {
    ($($(#[$doc:meta])* $field:ident($given:ty),)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, $field: $given) -> Self {
            self.$field = $crate::base::options::Given::stored($field);
            self
        }
    )*};
}
