//! The number in the model that is likeliest to be wrong, where the service does not do what the model does.

use super::{
    Confirmation, Experiment, Observed, Phase, Second,
    rehearsal::Rehearsal,
    trend::{Record, total},
};
use crate::{
    Factor, Rate,
    base::units::{about, short},
};

/// How far a prediction may be off before it is worth a word.
const CLOSE: f64 = 1.15;
/// The seconds that the load generator itself adds to a request.
const OVERHEAD: f64 = 1e-3;

pub(super) struct Evidence<'a> {
    pub experiment: &'a Experiment,
    pub found: &'a Confirmation,
    pub record: &'a Record,
    /// The same schedule in the model, unless that is too large to simulate.
    pub rehearsal: Option<&'a Rehearsal>,
    pub was_hurt: bool,
}

impl Evidence<'_> {
    pub fn suspects(&self) -> Vec<String> {
        let mut suspects: Vec<String> = self.latency().into_iter().chain(self.outcome()).collect();
        if suspects.is_empty() {
            suspects.extend(self.exit_load());
        }
        suspects
    }

    fn path(&self) -> String {
        self.experiment.model.service_path(self.experiment.bottleneck())
    }

    fn during(&self, phases: &[Phase], count: fn(&Second) -> u64) -> f64 {
        let seconds: Vec<Second> =
            self.record.timeline.iter().copied().filter(|second| phases.contains(&second.phase)).collect();
        total(&seconds, count)
    }

    fn latency(&self) -> Option<String> {
        let ratio = (self.found.latency?.as_secs() - OVERHEAD) / self.found.predicted_latency?.as_secs();
        let is_close = (1.0 / CLOSE.powi(2)..CLOSE.powi(2)).contains(&ratio);
        (ratio > 0.0 && !is_close).then(|| {
            let times = Factor::computed(short(ratio));
            format!(
                "{}.work, or another on the way: healthy requests take {times} times as long as predicted.",
                self.path()
            )
        })
    }

    /// Why it came back, or stayed down, against the model.
    fn outcome(&self) -> Option<String> {
        let experiment = self.experiment;
        let path = self.path();
        let spec = experiment.model.service(experiment.bottleneck());
        let rejected = self.during(&[Phase::Trigger, Phase::Watch], Second::rejected);
        let timed_out = self.during(&[Phase::Trigger, Phase::Watch], Second::timed_out);
        let disagrees = self.found.agrees == Some(false);
        let model_stays_down = self.rehearsal.is_some_and(|rehearsal| !rehearsal.is_back_at_normal_load);
        match self.found.observed {
            Observed::Recovered if !self.was_hurt && self.rehearsal.is_none_or(|rehearsal| rehearsal.was_hurt) => {
                let spike = Rate::computed(experiment.load * experiment.spike);
                Some(format!("{path}.workers or its instances: it carried all of {spike}, so it was never overloaded."))
            }
            Observed::Recovered if disagrees && rejected > timed_out => Some(format!(
                "{path}.queue.limit: it turned requests away before they could time out, so its queue is shorter."
            )),
            Observed::Recovered if disagrees => Some(format!(
                "{path}.cancels: requests timed out and it still came back, so it drops work whose caller has left, or \
                 has more workers."
            )),
            Observed::StayedDown if disagrees && !model_stays_down && timed_out > rejected => {
                let field = if spec.cancels { "cancels" } else { spec.queue.limit.map(|_| "queue.limit")? };
                Some(format!("{path}.{field}: requests timed out in its queue, which the model rules out."))
            }
            _ => None,
        }
    }

    fn exit_load(&self) -> Option<String> {
        let seen = self.found.exit_load?;
        let low = seen.low.as_per_second();
        let high = seen.high.as_per_second();
        let predicted = self.found.predicted_exit_load?.as_per_second();
        if low == 0.0 || (low / CLOSE..high * CLOSE).contains(&predicted) || self.rehearsal?.comes_back_alike {
            return None;
        }
        let ratio = (low * high).sqrt() / predicted;
        let amplification =
            self.during(&[Phase::Watch], Second::attempts) / self.during(&[Phase::Watch], Second::requests);
        let expected = self.rehearsal?.amplification;
        if amplification < expected / CLOSE && ratio > 1.0 {
            let [seen, expected] = [amplification, expected].map(|factor| Factor::computed(short(factor)));
            return Some(format!(
                "The retries: it was sent {seen} attempts for each request, and the model's client makes {expected}."
            ));
        }
        let workers = self.experiment.model.service(self.experiment.bottleneck()).workers.as_f64();
        Some(format!(
            "{}.workers: the exit load is {} of the predicted one, as it would be with about {}.",
            self.path(),
            about(ratio),
            (workers * ratio).round().max(1.0)
        ))
    }
}
