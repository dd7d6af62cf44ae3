//! Sorting a directed graph so that callers come before callees.

pub(super) const DEEPEST: usize = 64;

/// Each with the call site at fault.
pub(super) enum Unsortable {
    TooDeep(usize),
    /// The nodes on it, of which the last is the first again.
    Cycle(usize, Vec<usize>),
}

/// `calls` has for each node its call sites, each with the node that it leads to.
pub(super) fn callers_first(calls: &[Vec<(usize, usize)>]) -> Result<Vec<usize>, Unsortable> {
    let mut callers = vec![Vec::new(); calls.len()];
    for (from, outgoing) in calls.iter().enumerate() {
        for &(site, to) in outgoing {
            callers[to].push((site, from));
        }
    }
    let mut unsorted: Vec<usize> = callers.iter().map(Vec::len).collect();
    let mut order: Vec<usize> = (0..calls.len()).filter(|&node| unsorted[node] == 0).collect();
    let mut depth = vec![1; calls.len()];
    let mut done = 0;
    while let Some(&node) = order.get(done) {
        done += 1;
        for &(site, to) in &calls[node] {
            depth[to] = depth[to].max(depth[node] + 1);
            if depth[to] > DEEPEST {
                return Err(Unsortable::TooDeep(site));
            }
            unsorted[to] -= 1;
            if unsorted[to] == 0 {
                order.push(to);
            }
        }
    }
    // Every unsorted node has an unsorted caller, so walking up from one must come round.
    let mut walk = Vec::from_iter(unsorted.iter().position(|&left| left > 0));
    while let Some(&(site, from)) =
        walk.last().and_then(|&node| callers[node].iter().find(|&&(_, caller)| unsorted[caller] > 0))
    {
        let seen = walk.iter().position(|&other| other == from);
        walk.push(from);
        if let Some(seen) = seen {
            return Err(Unsortable::Cycle(site, walk.drain(seen..).rev().collect()));
        }
    }
    Ok(order)
}
