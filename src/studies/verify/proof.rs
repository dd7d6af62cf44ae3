//! Proves the requirements for a whole box, halving it where the bounds are too loose.

use super::envelope::{Corners, Envelope};
use crate::{
    Model,
    model::{Analysis, Requirement},
    read::model_file::{Range, settings},
    verdict::check::required,
};

/// Pieces of the box that may be tried, for a model of one service.
const MOST_PIECES: usize = 4000;

/// The argument in words, if there is one.
pub(crate) fn prove(model: &Model, ranges: &[Range]) -> Option<String> {
    let mut pending = vec![ranges.to_vec()];
    let mut pieces = 0;
    let mut all_fit = true;
    for _ in 0..MOST_PIECES.div_ceil(model.graph().order.len()) {
        let Some(piece) = pending.pop() else {
            let idea = if all_fit {
                "worst-case amplification under capacity: with every retry made, each service still keeps up, and waits stay short"
            } else {
                "monotone bounds: from every retry made, the bounds on failures and load shrink one another until all is well"
            };
            let how =
                if pieces > 1 { format!(", by interval bounds on {pieces} pieces of the box") } else { String::new() };
            return Some(format!("{idea}{how}"));
        };
        match holds_on(model, &piece) {
            Some(fits) => {
                pieces += 1;
                all_fit = all_fit && fits;
            }
            None => pending.extend(halves(model, ranges, piece)?),
        }
    }
    None
}

/// If the bounds show every requirement, whether their first round was already under capacity.
fn holds_on(model: &Model, piece: &[Range]) -> Option<bool> {
    let corner =
        |end: fn(&Range) -> f64| model.with_settings(&settings(piece, &piece.iter().map(end).collect::<Vec<_>>())).ok();
    let corners = Corners { low: corner(|range| range.low)?, high: corner(|range| range.high)? };
    if corners.low.analysis().max(corners.high.analysis()) != Analysis::Bounds {
        return None;
    }
    let clients = &corners.high.parts().clients;
    let is_healthy = |bounds: &Envelope| {
        let mut failures = bounds.failure.iter().zip(clients.values());
        failures.all(|(failure, client)| *failure <= 1.0 - client.healthy.get())
            && bounds.utilization.iter().all(|&used| used < 1.0)
    };
    let shown = |requirement: &Requirement| {
        let bounds = match requirement {
            Requirement::Stable => corners.envelope(1.0, is_healthy),
            Requirement::ExitLoadAtLeast(share) => corners.envelope(share.get(), is_healthy),
            Requirement::UtilizationAtMost(limit) => {
                corners.envelope(1.0, |bounds| bounds.utilization.iter().all(|&used| used <= limit.get()))
            }
            Requirement::SuccessAtLeast { client, ratio } => {
                let client = clients.get_index_of(client)?;
                corners.envelope(1.0, |bounds| bounds.failure[client] <= 1.0 - ratio.get())
            }
            Requirement::AmplificationAtMost(limit) => {
                return (corners.amplification() <= limit.get() * (1.0 + 1e-9)).then_some(true);
            }
            _ => None,
        };
        bounds.map(|bounds| bounds.fits_worst_case)
    };
    required(model).iter().try_fold(true, |all_fit, requirement| Some(shown(requirement)? && all_fit))
}

/// The piece cut across its widest side. `None` if even its centre alone cannot be proved, so that cutting is no use.
fn halves(model: &Model, whole: &[Range], piece: Vec<Range>) -> Option<[Vec<Range>; 2]> {
    let middle = |range: &Range| {
        if range.is_whole() { ((range.low + range.high) / 2.0).floor() } else { (range.low + range.high) / 2.0 }
    };
    let point = |range: &Range| range.between(middle(range), middle(range));
    holds_on(model, &piece.iter().map(point).collect::<Vec<_>>())?;
    let width = |&side: &usize| (piece[side].high - piece[side].low) / (piece[side].high + 0.01 * whole[side].high);
    let side = (0..piece.len()).max_by(|a, b| width(a).total_cmp(&width(b)))?;
    let range = &piece[side];
    let cut = middle(&piece[side]);
    let parts = [range.between(range.low, cut), range.between(cut + f64::from(range.is_whole()), range.high)];
    Some(parts.map(|part| [&piece[..side], &[part], &piece[side + 1..]].concat()))
}
