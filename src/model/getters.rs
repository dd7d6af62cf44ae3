//! The getters of the parts of a model.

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
            $crate::model::getters::Lend::lend(&self.$field)
        }
    };
}
