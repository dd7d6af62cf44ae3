//! Errors and rejections: when they happen, what they cost, and what a service tells its callers.

use crate::{engines::sim::engine::*, model::OnFailure};

#[derive(Debug)]
pub struct ErrorRules {
    permanent: f64,
    on_failure: OnFailure,
    pub reject_cost: Ticks,
    pub error_cost: Ticks,
}

impl ErrorRules {
    pub fn new(spec: &model::Service) -> Self {
        let reject_cost = span(spec.reject_cost);
        let error_cost = span(spec.error_cost);
        Self { permanent: spec.permanent_errors.get(), on_failure: spec.on_failure, reject_cost, error_cost }
    }

    /// How an attempt's own work ends, if a `share` of the attempts fail as things stand.
    #[inline(always)]
    pub fn after_work(&self, share: f64, random: &mut Random) -> Answer {
        match random.happens(share) {
            true => Answer::Error,
            false if random.happens(self.permanent) => Answer::Final,
            false => Answer::Good,
        }
    }

    /// The answer of an attempt whose call has ended in `failure`.
    pub fn passed_on(&self, failure: Answer) -> Answer {
        match (self.on_failure, failure) {
            (OnFailure::DoNotRetry, _) | (_, Answer::Final) => Answer::Final,
            (OnFailure::PassRejection, Answer::Rejected | Answer::Blocked) => Answer::Rejected,
            _ => Answer::Error,
        }
    }
}

impl Engine<'_> {
    /// Adds to the time that the next free worker has to spend before anything else.
    pub(in crate::engines::sim) fn charge(&mut self, index: u32, cost: Ticks) {
        let station = &mut self.stations[index as usize];
        station.owed = station.owed.saturating_add(cost);
        self.rouse(index);
    }

    /// The rejections and errors that are still to be paid for.
    pub(in crate::engines::sim) fn unpaid(&self) -> u64 {
        let being_paid = self.agendas.completions.entries().filter_map(|(due, what)| match what {
            Due::Paid(station) => Some((station, due.saturating_sub(self.now))),
            _ => None,
        });
        let debts = (0..).zip(&self.stations).map(|(index, station)| (index, station.owed)).chain(being_paid);
        let each = debts.filter_map(|(station, debt)| {
            debt.checked_div(self.rules_at(station).errors.reject_cost.max(self.rules_at(station).errors.error_cost))
        });
        each.sum()
    }
}
