//! How one model differs from another. Services, clients, machines and calls are matched by name.

use indexmap::IndexMap;

use super::{Setting, values::PARTS};
use crate::{
    Model,
    base::notation::tree::{Node, Shape, Unit},
    model::path,
};

/// One value that is not the same in two models. A whole part that only one has is `none` in the other.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    pub path: String,
    pub from: String,
    pub to: String,
    pub numbers: Option<Numbers>,
    /// What makes the second model as the first in this, if anything can.
    pub undo: Option<Setting>,
}

/// A value that is one number in both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Numbers {
    pub unit: Unit,
    pub from: f64,
    pub to: f64,
}

impl Model {
    pub(crate) fn differences(&self, later: &Self) -> Vec<Difference> {
        let mut old = self.parts().clone();
        let mut new = later.parts().clone();
        let mut all = Vec::new();
        for ((name, old), (_, new)) in old.children().into_iter().zip(new.children()) {
            if PARTS.contains(&name.as_str()) {
                compare(old, new, name, &mut all);
            }
        }
        all
    }

    /// Whether the two behave alike in every trial.
    pub(crate) fn behaves_as(&self, other: &Self) -> bool {
        self.parts().scenarios == other.parts().scenarios
            && self.parts().cells == other.parts().cells
            && self.differences(other).is_empty()
    }
}

fn compare(old: &mut dyn Node, new: &mut dyn Node, at: String, all: &mut Vec<Difference>) {
    if old.whole() == new.whole() {
        return;
    }
    let is_alike = old.shape() == new.shape();
    let numbers = numbers(old, new).filter(|_| is_alike);
    // Nothing else of a retry matters while it has one attempt.
    let goes_by_parts = is_alike && numbers.is_none() && !has_one_attempt(old) && !has_one_attempt(new);
    if goes_by_parts && (compare_children(old, new, &at, all) || new.shape() == Shape::Map) {
        return;
    }
    let (from, to) = if numbers.is_some() { (old.text(), new.text()) } else { (old.whole(), new.whole()) };
    all.push(Difference { undo: Some(Setting::new(&at, &from)), path: at, from, to, numbers });
}

/// Says whether any child differs. If none does, it is their order that has changed.
fn compare_children(old: &mut dyn Node, new: &mut dyn Node, at: &str, all: &mut Vec<Difference>) -> bool {
    let mut earlier = IndexMap::<_, _>::from_iter(old.children());
    let mut any_differs = false;
    for (name, child) in new.children() {
        let path = path::join(at, &name);
        if let Some(old_child) = earlier.shift_remove(&name) {
            any_differs |= old_child.whole() != child.whole();
            compare(old_child, child, path, all);
        } else {
            any_differs = true;
            let undo = silencing(child, &path);
            all.push(Difference { path, from: "none".to_owned(), to: child.whole(), numbers: None, undo });
        }
    }
    for (name, child) in earlier {
        any_differs = true;
        let path = path::join(at, &name);
        all.push(Difference { path, from: child.whole(), to: "none".to_owned(), numbers: None, undo: None });
    }
    any_differs
}

fn numbers(old: &mut dyn Node, new: &mut dyn Node) -> Option<Numbers> {
    let (old_unit, from) = old.quantity()?;
    let (new_unit, to) = new.quantity()?;
    // Cores are a count only while they are whole.
    Some(Numbers { unit: if new_unit == Unit::Count { old_unit } else { new_unit }, from, to })
}

fn has_one_attempt(node: &mut dyn Node) -> bool {
    let mut children = node.children();
    children
        .iter_mut()
        .any(|(name, child)| name == "attempts" && child.quantity().is_some_and(|(_, count)| count == 1.0))
}

/// What makes a new call or client send nothing.
fn silencing(part: &mut dyn Node, at: &str) -> Option<Setting> {
    part.children().iter().find_map(|(name, _)| match name.as_str() {
        "count" => Some(Setting::new(path::join(at, name), "0")),
        "load" => Some(Setting::new(path::join(at, name), r#"Poisson("0/s")"#)),
        _ => None,
    })
}
