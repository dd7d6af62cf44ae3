//! The model as a tree that parameter paths walk. `fields` lists what is in it.

use serde::{Serialize, de::DeserializeOwned};

use super::{
    range::Unit,
    syntax::{self, to_ron},
};
use crate::{
    error::{Error, ErrorKind, quoted, suggestion},
    model::{Attempts, Parts, path},
    units::{Count, Exact, Factor, Probability, Rate, Ratio, Seconds},
};

pub(super) type Children<'a> = Vec<(String, &'a mut dyn Node)>;

pub(super) trait Node {
    /// Replaces the value with what `text` says.
    fn assign(&mut self, text: &str) -> Result<(), Error>;

    /// The value, as text that `assign` accepts.
    fn text(&mut self) -> String;

    fn children(&mut self) -> Children<'_> {
        Vec::new()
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
pub(super) fn find<'a>(parts: &'a mut Parts, path: &[String], create: bool) -> Result<Option<&'a mut dyn Node>, Error> {
    if create || !passes_absent(&mut parts.clone(), path)?.1 {
        return Ok(Some(passes_absent(parts, path)?.0));
    }
    Ok(None)
}

/// The value at `path`, and whether anything on the way had to be created.
fn passes_absent<'a>(parts: &'a mut Parts, path: &[String]) -> Result<(&'a mut dyn Node, bool), Error> {
    let (mut node, mut created): (&mut dyn Node, bool) = (parts, false);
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
    let hint = match crate::error::nearest(&path[depth], names()) {
        Some(name) => {
            format!("did you mean {}?", spell(&[&path[..depth], &[name.to_owned()], &path[depth + 1..]].concat()))
        }
        None if children.is_empty() => format!("did you mean {owner}?"),
        None => suggestion(&path[depth], names()),
    };
    Error::new(ErrorKind::Path, format!("{owner} has no {}; {hint}", quoted(&path[depth]))).at_path(spell(path))
}

pub(super) fn means_none(text: &str) -> bool {
    text.eq_ignore_ascii_case("none")
}

fn from_ron<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    if means_none(text) {
        return Err(Error::new(ErrorKind::Path, "this cannot be unset; give a value"));
    }
    // A position inside one value would be mistaken for a position in the file.
    syntax::value(text).map_err(|error| error.located(None))
}

/// `text` without the double quotes that RON would put around it.
fn unquoted(text: &str) -> Result<String, Error> {
    if text.starts_with('"') || means_none(text) { from_ron(text) } else { Ok(text.to_owned()) }
}

macro_rules! quantities {
    ($($unit:ty => $kind:ident, $number:ident;)*) => {$(
        impl Node for $unit {
            fn assign(&mut self, text: &str) -> Result<(), Error> {
                *self = unquoted(text)?.parse()?;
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
    Count => Count, as_f64;
    Attempts => Count, as_f64;
    Factor => Factor, get;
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
pub(super) trait Composite: Serialize + DeserializeOwned {
    fn parts(&mut self) -> Children<'_> {
        Vec::new()
    }

    /// The one quantity in a variant such as `Poisson(rate)`, which a bare value replaces.
    fn sole_quantity(&mut self) -> Option<&mut dyn Node> {
        None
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
            return Err(Error::new(ErrorKind::Path, message));
        } else {
            *self = from_ron(text)?;
        }
        Ok(())
    }

    fn text(&mut self) -> String {
        self.sole_quantity().map(Node::text).unwrap_or_else(|| to_ron(self))
    }

    fn children(&mut self) -> Children<'_> {
        self.parts()
    }

    fn quantity(&mut self) -> Option<(Unit, f64)> {
        self.sole_quantity()?.quantity()
    }
}
