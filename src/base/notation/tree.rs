//! Values as a tree that parameter paths walk.

use serde::{Serialize, de::DeserializeOwned};

use super::{
    path,
    ron::{self, to_ron},
};
use crate::base::{
    error::{Error, quoted, suggestion},
    units::{Bytes, Cores, Count, Exact, Factor, Probability, Rate, Ratio, Seconds},
};

pub(crate) type Children<'a> = Vec<(String, &'a mut dyn Node)>;

/// The children that these variables are, under their own names.
macro_rules! named {
    ($($field:ident),* $(,)?) => {
        vec![$((stringify!($field).to_owned(), $field as &mut dyn $crate::base::notation::tree::Node)),*]
    };
}

/// What kind of number a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Seconds,
    Rate,
    Ratio,
    Count,
    Factor,
    Bytes,
}

/// What two values must share for their children to be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Every value of its type has the same.
    Fixed,
    Absent,
    Variant(&'static str),
    /// Its children are known by their names, and their order means nothing.
    Map,
}

/// What something absent starts as when a path leads into it.
pub(crate) trait Blank {
    fn blank() -> Self;
}

macro_rules! blanks {
    ($($type:ty = $blank:expr),*) => {$(
        impl $crate::base::notation::tree::Blank for $type {
            fn blank() -> Self {
                $blank
            }
        }
    )*};
}

blanks!(Seconds = Self::ZERO, Count = Self::new(0), Rate = Self::default(), Factor = Self::computed(1.0));
blanks!(Bytes = Self::new(0), Cores = Self::computed(0.0), String = Self::new(), Vec<String> = Self::new());

pub(crate) trait Node {
    /// Replaces the value with what `text` says.
    fn assign(&mut self, text: &str) -> Result<(), Error>;

    /// The value, as text that `assign` accepts.
    fn text(&mut self) -> String;

    /// The same with the name of its variant.
    fn whole(&mut self) -> String {
        self.text()
    }

    fn children(&mut self) -> Children<'_> {
        Vec::new()
    }

    fn shape(&self) -> Shape {
        Shape::Fixed
    }

    /// The value, if it is one number.
    fn quantity(&mut self) -> Option<(Unit, f64)> {
        None
    }

    /// Gives an absent value the contents that change least, and says whether it was absent.
    fn fill(&mut self) -> bool {
        false
    }
}

/// Walks to the value at `path`. Through something absent, that gives `None` unless `create` is set.
pub(crate) fn find<'a>(
    parts: &'a mut (impl Node + Clone),
    path: &[String],
    create: bool,
) -> Result<Option<&'a mut dyn Node>, Error> {
    if create || !passes_absent(&mut parts.clone(), path)?.1 {
        return Ok(Some(passes_absent(parts, path)?.0));
    }
    Ok(None)
}

/// The value at `path`, and whether anything on the way had to be created.
fn passes_absent<'a>(parts: &'a mut dyn Node, path: &[String]) -> Result<(&'a mut dyn Node, bool), Error> {
    let mut node: &mut dyn Node = parts;
    let mut created: bool = false;
    for (depth, segment) in path.iter().enumerate() {
        created |= node.fill();
        let mut children = node.children();
        match children.iter().position(|(name, _)| name == segment) {
            Some(position) => node = children.swap_remove(position).1,
            None => return Err(no_such(path, depth, &children)),
        }
    }
    Ok((node, created))
}

fn no_such(path: &[String], depth: usize, children: &Children<'_>) -> Error {
    let spell = |segments: &[String]| segments.iter().fold(String::new(), |so_far, name| path::join(&so_far, name));
    let owner = if depth == 0 { "the model".to_owned() } else { spell(&path[..depth]) };
    let names = || children.iter().map(|(name, _)| name.as_str());
    let hint = match crate::base::error::nearest(&path[depth], names()) {
        Some(name) => {
            format!("did you mean {}?", spell(&[&path[..depth], &[name.to_owned()], &path[depth + 1..]].concat()))
        }
        None if children.is_empty() => format!("did you mean {owner}?"),
        None => suggestion(&path[depth], names()),
    };
    Error::parameter(format!("{owner} has no {}; {hint}", quoted(&path[depth]))).at_path(spell(path))
}

pub(crate) fn means_none(text: &str) -> bool {
    text.eq_ignore_ascii_case("none")
}

fn from_ron<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    if means_none(text) {
        return Err(Error::parameter("this cannot be unset; give a value"));
    }
    // A position inside one value would be mistaken for a position in the file.
    ron::value(text).map_err(|error| error.located(None))
}

/// `text` without the double quotes that RON would put around it.
pub(crate) fn unquoted(text: &str) -> Result<String, Error> {
    if text.starts_with('"') || means_none(text) { from_ron(text) } else { Ok(text.to_owned()) }
}

macro_rules! quantities {
    ($($unit:ty => $kind:ident, $number:ident;)*) => {$(
        impl $crate::base::notation::tree::Node for $unit {
            fn assign(&mut self, text: &str) -> Result<(), Error> {
                *self = $crate::base::notation::tree::unquoted(text)?.parse()?;
                Ok(())
            }

            fn text(&mut self) -> String {
                self.exact()
            }

            fn quantity(&mut self) -> Option<(Unit, f64)> {
                Some((Unit::$kind, self.$number()))
            }
        }
    )*};
}

quantities! {
    Seconds => Seconds, as_secs;
    Rate => Rate, as_per_second;
    Ratio => Ratio, get;
    Probability => Ratio, get;
    Bytes => Bytes, as_f64;
    Count => Count, as_f64;
    Factor => Factor, get;
}

impl Node for Cores {
    fn assign(&mut self, text: &str) -> Result<(), Error> {
        unquoted(text)?.parse().map(|cores| *self = cores)
    }

    fn text(&mut self) -> String {
        self.exact()
    }

    /// A range between whole numbers of cores goes in whole steps.
    fn quantity(&mut self) -> Option<(Unit, f64)> {
        Some((if self.get().fract() == 0.0 { Unit::Count } else { Unit::Factor }, self.get()))
    }
}

impl Node for String {
    fn assign(&mut self, text: &str) -> Result<(), Error> {
        *self = unquoted(text)?;
        Ok(())
    }

    fn text(&mut self) -> String {
        to_ron(self)
    }
}

/// A value that is written in RON, and whose parts may have paths of their own.
pub(crate) trait Composite: Serialize + DeserializeOwned {
    fn parts(&mut self) -> Children<'_> {
        Vec::new()
    }

    /// The one quantity in a variant such as `Poisson(rate)`, which a bare value replaces.
    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        None
    }

    fn shape_of_parts(&self) -> Shape {
        Shape::Fixed
    }

    /// What `none` leaves, if this is not required.
    fn unset() -> Option<Self> {
        None
    }
}

impl<T: Composite> Node for T {
    fn assign(&mut self, text: &str) -> Result<(), Error> {
        let is_bare = !text.contains('(') && !text.starts_with(char::is_alphabetic);
        if let Some(unset) = T::unset().filter(|_| means_none(text)) {
            *self = unset;
        } else if let Some(quantity) = self.sole_quantity().filter(|_| is_bare) {
            quantity.assign(text)?;
        } else if is_bare && !text.starts_with(['[', '{']) && !self.parts().is_empty() {
            let names: Vec<String> = self.parts().into_iter().map(|(name, _)| name).collect();
            let message = format!("this has several parts; add one of them to the path: {}", names.join(", "));
            return Err(Error::parameter(message));
        } else {
            *self = from_ron(text)?;
        }
        Ok(())
    }

    fn text(&mut self) -> String {
        self.sole_quantity().map(Node::text).unwrap_or_else(|| to_ron(self))
    }

    fn whole(&mut self) -> String {
        to_ron(self)
    }

    fn children(&mut self) -> Children<'_> {
        self.parts()
    }

    fn shape(&self) -> Shape {
        self.shape_of_parts()
    }

    fn quantity(&mut self) -> Option<(Unit, f64)> {
        self.sole_quantity()?.quantity()
    }
}

impl Composite for bool {}
impl Composite for Vec<String> {}

impl<T: Node + Blank> Node for Option<T> {
    fn assign(&mut self, text: &str) -> Result<(), Error> {
        if means_none(text) {
            *self = None;
            return Ok(());
        }
        self.get_or_insert_with(T::blank).assign(text)
    }

    fn text(&mut self) -> String {
        self.as_mut().map_or_else(|| "none".to_owned(), Node::text)
    }

    fn whole(&mut self) -> String {
        self.as_mut().map_or_else(|| "none".to_owned(), Node::whole)
    }

    fn children(&mut self) -> Children<'_> {
        self.as_mut().map(Node::children).unwrap_or_default()
    }

    fn shape(&self) -> Shape {
        self.as_ref().map_or(Shape::Absent, Node::shape)
    }

    fn quantity(&mut self) -> Option<(Unit, f64)> {
        self.as_mut()?.quantity()
    }

    fn fill(&mut self) -> bool {
        let absent = self.is_none();
        self.get_or_insert_with(T::blank);
        absent
    }
}
