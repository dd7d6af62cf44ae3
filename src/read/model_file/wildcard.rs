//! Paths in which `*` stands for every service, client, call or endpoint.

use crate::{
    Error,
    base::notation::tree::Node,
    model::{Parts, path},
};

const COLLECTIONS: [&str; 4] = ["services", "clients", "calls", "endpoints"];

/// The paths that it stands for. With `*`, those that lead through something absent are left out, so that a probe's
/// timeout is set only where there is a probe. Every call has attempts.
pub(super) fn expand(parts: &mut Parts, segments: &[String]) -> Result<Vec<Vec<String>>, Error> {
    if !segments.iter().any(|segment| segment == "*") {
        return Ok(vec![segments.to_vec()]);
    }
    // A layer or a pool is no service of the user's, though its calls are.
    let is_of_service = segments.get(1).is_some_and(|segment| segment == "*")
        && segments.get(2).is_none_or(|segment| segment != "calls");
    let passing: Vec<_> = parts
        .services
        .iter()
        .filter(|(_, service)| service.only_passes_on() && is_of_service)
        .map(|(name, _)| name.clone())
        .collect();
    let mut found = Vec::new();
    walk(parts, segments, &mut Vec::new(), &mut found);
    found.retain(|path| path[0] != "services" || !passing.contains(&path[1]));
    let whole = segments
        .iter()
        .fold(String::new(), |all, segment| if segment == "*" { all + ".*" } else { path::join(&all, segment) });
    let nothing =
        || Error::parameter("nothing has this; try it with a name in place of the *, to see why").at_path(whole);
    Some(found).filter(|all| !all.is_empty()).ok_or_else(nothing)
}

fn walk(node: &mut dyn Node, rest: &[String], so_far: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    let (Some((next, after)), last) = (rest.split_first(), so_far.last().map_or("", String::as_str)) else {
        return found.push(so_far.clone());
    };
    if last == "retry" && rest == ["attempts"] {
        return found.push([so_far, rest].concat());
    }
    let children = node.children();
    // Something may really have that name.
    let is_any = next == "*" && COLLECTIONS.contains(&last) && children.iter().all(|(name, _)| name != "*");
    for (name, child) in children.into_iter().filter(|(name, _)| is_any || name == next) {
        so_far.push(name);
        walk(child, after, so_far, found);
        so_far.pop();
    }
}
