//! Calls that start together.

use crate::{engines::fixed_point::ends::Ends, model::Call};

/// How many of these calls start with the first, which is one of them.
pub fn group_length(calls: &[Call]) -> usize {
    1 + calls.iter().skip(1).take_while(|call| calls[0].parallel && call.joins_group()).count()
}

/// All the copies of a parallel call, each of which ends as `one` does.
pub fn copies(call: &Call, one: &Ends) -> Ends {
    let of = |count: u64| {
        let need = call.need.map_or(count, |need| need.get().min(count));
        match call.optional {
            true if need == count => one.clone().forgiven().quorum(need, count),
            true => one.quorum(need, count).forgiven(),
            false => one.quorum(need, count),
        }
    };
    let always = call.count.get() as u64;
    match call.count.get().fract() {
        0.0 => of(always),
        one_more => of(always).times(1.0 - one_more).plus(&of(always + 1).times(one_more)),
    }
}

/// The most attempts of a call that one caller waits for at a time.
pub fn most_at_once(call: &Call) -> f64 {
    let copies = if call.parallel { call.count.get().ceil().max(1.0) } else { 1.0 };
    copies * call.hedge.map_or(1.0, |hedge| hedge.attempts.as_f64())
}
