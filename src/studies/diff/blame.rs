//! Which of the changed values did the harm.

use super::{Cause, causes::Part, trials::Trials};
use crate::{Model, base::error::counted, verdict::check::strain};

/// With more changes than these, they are ranked without working out what each does to the load.
const MOST_WEIGHED: usize = 200;

/// By arithmetic: what moves the service's load most, and then what is nearest to it.
pub(super) fn rank(causes: &mut [Cause], new: &Model, service: &str) {
    // Each is the logarithm of a factor, and is capped so that a value which was zero does not outweigh all else.
    const MOST_MOVED: f64 = 5.0;
    const MOST_CHANGED: f64 = 3.0;
    let Ok(service) = new.service_index(service) else { return };
    let strain_now = strain(new)[service];
    let above = new.graph().upstream_of(service);
    let below = new.graph().downstream_of(service);
    let are_few = causes.len() <= MOST_WEIGHED;
    causes.sort_by_cached_key(|cause| {
        let undone = are_few.then(|| new.with_settings(&cause.undo).ok()).flatten();
        let moved = undone.map_or(0.0, |undone| (strain_now / strain(&undone)[service]).ln().abs().min(MOST_MOVED));
        let changed = cause.numbers.map_or(1.0, |numbers| (numbers.to / numbers.from).ln().abs().min(MOST_CHANGED));
        let nearness = match new.service_at(cause.path()) {
            Some(at) if at == service => 1.0,
            Some(at) if !above[at] && !below[at] => 0.001,
            _ => 0.1,
        };
        std::cmp::Reverse((2.0 * moved + nearness * changed).to_bits())
    });
}

/// Marks those of the ranked causes that did it, and puts them first.
pub(super) fn blame(causes: &mut [Cause], new: &Model, trials: &Trials<'_>) {
    let for_a_fix = trials.left() / 2;
    let has_it_with = |kept: &[usize]| {
        let undone = causes.iter().enumerate().filter(|(place, _)| !kept.contains(place));
        let model = new.with_settings(undone.flat_map(|(_, cause)| &cause.undo)).ok()?;
        if trials.left() > for_a_fix { trials.has_it(&model) } else { None }
    };
    // The shortest start of the list that does it ends in one that is needed. The search goes on among those before.
    let mut needed: Vec<usize> = Vec::new();
    let mut candidates = causes.len();
    let mut is_proved = true;
    while candidates > 0 && is_proved {
        let mut falls_short = |length: &usize| {
            let kept: Vec<usize> = (0..*length).chain(needed.iter().copied()).collect();
            let has_it = has_it_with(&kept);
            is_proved &= has_it.is_some();
            has_it == Some(false)
        };
        // The likeliest length is tried first. With nothing kept there is no change, and so no harm.
        let least = if needed.is_empty() { 1 } else { 0 };
        let length = if least >= candidates || !falls_short(&least) {
            least
        } else {
            least + 1 + Vec::from_iter(least + 1..candidates).partition_point(falls_short)
        };
        if length > 0 && (is_proved || needed.is_empty()) {
            needed.push(length - 1);
        }
        candidates = length.saturating_sub(1);
    }
    let part = match needed.len() {
        _ if !is_proved => Part::Likely,
        1 => Part::Alone,
        _ => Part::Together,
    };
    for place in needed {
        causes[place].part = Some(part);
    }
    causes.sort_by_key(|cause| cause.part.is_none());
}

/// The cause and its effect in a sentence or two.
pub(super) fn account(causes: &[Cause], effect: &str) -> String {
    let blamed: Vec<&str> = causes.iter().filter(|cause| cause.is_blamed()).map(Cause::sentence).collect();
    let others = counted(causes.len() - blamed.len(), "other changed value");
    let blamed = blamed.join(", and ");
    match causes.first().and_then(|cause| cause.part) {
        None => format!("Now {effect}."),
        Some(Part::Alone) if causes.len() == 1 => format!("{blamed}, so {effect}."),
        Some(Part::Alone) => format!("{blamed}, so {effect}. That does it without the {others}."),
        Some(Part::Together) => format!("{blamed}, so {effect}. It takes those together."),
        Some(Part::Likely) => format!("Now {effect}. The likeliest cause is that {blamed}."),
    }
}
