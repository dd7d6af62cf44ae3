//! Results that can gain fields without breaking anyone.

/// Defines a result with private fields and a documented accessor for each.
macro_rules! answer {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name { $($field: $type,)* }

        impl $name {$(
            $(#[$doc])*
            pub fn $field(&self) -> $type {
                self.$field
            }
        )*}
    };
}
