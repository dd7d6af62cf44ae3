//! What a cache leaves of a call.

use crate::{
    engines::fixed_point::{component::Component, outcome::Outcome},
    model::Cache,
};

impl Outcome {
    /// The same call behind a cache that gets `rate` lookups a second, and that only its successes fill.
    pub fn behind(mut self, cache: &Cache, rate: f64) -> Self {
        let (answered, sent) = cache.steady(rate, self.ends.succeeded.share(), self.mean_time());
        let fetched = self.ends.succeeded.share() * (1.0 - answered);
        self.degraded *= fetched / (fetched + answered).max(f64::MIN_POSITIVE);
        self.ends.succeeded = self.ends.succeeded.times(1.0 - answered).with([Component::at(answered, 0.0)]);
        self.ends.failed = self.ends.failed.times(1.0 - answered);
        for patience in &mut self.patience {
            patience.share *= sent;
        }
        let [fresh, repeats, earlier] = [self.fresh, self.repeats, self.earlier].map(|attempts| attempts * sent);
        let [finals, refusals] = [self.finals, self.refusals].map(|share| share * (1.0 - answered));
        Self { fresh, repeats, earlier, finals, refusals, sent, ..self }
    }
}
