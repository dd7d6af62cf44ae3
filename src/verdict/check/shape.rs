//! A pass that rests on the spread of a service's work.
//!
//! Where all attempts share the cores and are cancelled when their callers leave, the short ones still finish in an
//! overload, and so the spread of the work decides whether it recovers. `Exponential`, which is what people write when they
//! know only the mean, has very many short ones.

use super::{Verdict, resting_states};
use crate::{
    Model, Seconds,
    engines::survey::{Caveat, CaveatKind},
    model::{Service, Work},
};

/// For a stable model: says so if it would not be with the same mean work, and no spread.
pub(super) fn doubt(model: &Model) -> Option<Caveat> {
    let rests_on_spread = |spec: &Service| {
        let shares_cores = spec.slowdown.cores.is_some_and(|cores| cores.get() < spec.workers.as_f64());
        spec.cancels && shares_cores && matches!(spec.work, Work::Exponential(_))
    };
    let mut parts = model.parts().clone();
    let mut names = Vec::new();
    for (name, spec) in parts.services.iter_mut().filter(|(_, spec)| rests_on_spread(spec)) {
        spec.work = Work::fixed(Seconds::computed(spec.work.mean()));
        names.push(name.clone());
    }
    let verdict = (!names.is_empty()).then(|| Verdict::of(&resting_states(&model.derived(parts))))?;
    let text = format!(
        "the verdict rests on the spread of the work of {}, and on cancelling being free: with even work of the same mean it is {verdict}. Measure its p50 and p99",
        names.join(", ")
    );
    (verdict != Verdict::Stable).then(|| Caveat::new(CaveatKind::Note, text))
}
