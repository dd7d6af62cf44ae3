//! Results that can gain fields without breaking anyone.

/// Defines a result with private fields and a documented accessor for each. It is `Copy` only where it asks to be, since
/// that rules out ever adding a name or a list.
macro_rules! answer {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($field: $type,)* }

        impl $name {$(
            $(#[$doc])*
            pub fn $field(&self) -> $type {
                self.$field
            }
        )*}
    };
}
