//! The order in which a caller's own defences act on one call: its budget, its bulkhead and its breaker.

use super::*;

/// By call site, and then by process.
#[derive(Clone, Debug)]
pub(super) struct Guards(Vec<Vec<Guard>>);

#[derive(Clone, Debug)]
pub(super) struct Guard {
    budget: Option<RetryBudget>,
    bulkhead: Bulkhead,
    breaker: Option<CircuitBreaker>,
}

/// What one call has of its guard, and must give back.
#[derive(Clone, Copy, Debug, Default)]
pub struct Permits {
    budget: BudgetPermit,
    bulkhead: BulkheadPermit,
    breaker: BreakerPermit,
}

impl Guard {
    /// `None` if the call has none of these defences. The pattern is exhaustive, so that a new one is not passed over.
    pub fn new(call: &model::Call) -> Option<Self> {
        let budget = call.budget().map(RetryBudget::new);
        let breaker = call.breaker.map(CircuitBreaker::new);
        match (Self { budget, bulkhead: Bulkhead::new(call.concurrency), breaker }) {
            Self { budget: None, bulkhead: _, breaker: None } if call.concurrency.is_none() => None,
            guard => Some(guard),
        }
    }
}

impl Guards {
    pub fn new(rules: &Rules) -> Self {
        Self(vec![Vec::new(); rules.calls.len()])
    }

    pub fn add_process(&mut self, site: usize, call: &model::Call) {
        self.0[site].extend(Guard::new(call));
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}

impl Engine<'_> {
    /// The methods below are only for such a call.
    #[inline(always)]
    pub(super) fn is_guarded(&self, id: u32) -> bool {
        self.rules.calls[self.calls[id].site as usize].is_guarded
    }

    /// Gives each process of a site's caller a new guard, of which no call that is out holds anything.
    pub(super) fn renew_guards(&mut self, site: usize) {
        let caller = self.rules.services.iter().position(|service| service.sites.contains(&(site as u32)));
        let processes = match caller {
            Some(service) => self.members(service).len(),
            None => self.rules.clients[site].processes as usize,
        };
        let guard = Guard::new(&self.rules.calls[site].spec);
        self.state.guards.0[site] = guard.map_or(Vec::new(), |guard| vec![guard; processes]);
        for id in 0..self.calls.places() as u32 {
            if self.calls[id].site as usize == site {
                self.calls[id].permits = Permits::default();
            }
        }
    }

    /// With what the call holds of it, and the counts of the callee, in which refusals show.
    #[inline(always)]
    fn guard(&mut self, id: u32) -> (&mut Guard, &mut Permits, &mut Served) {
        let Call { site, process, permits, .. } = &mut self.calls[id];
        let callee = &mut self.stations[self.rules.calls[*site as usize].to as usize];
        (&mut self.state.guards.0[*site as usize][*process as usize], permits, &mut callee.seen)
    }

    /// Whether a new call, or a further copy of a hedged one, may begin.
    pub(super) fn may_call(&mut self, id: u32) -> bool {
        let now = self.now;
        let is_new = self.calls[id].made == 0;
        let is_allowed = is_new || self.may_retry(id, Answer::Timeout);
        let (Guard { budget, breaker, .. }, permits, seen) = self.guard(id);
        for budget in budget.iter_mut().filter(|_| is_new) {
            budget.call_began(now);
        }
        let breaker = breaker.as_mut().filter(|breaker| breaker.judges_calls());
        is_allowed && breaker.is_none_or(|breaker| breaker.permits(now, &mut permits.breaker, seen))
    }

    pub(super) fn may_send(&mut self, id: u32) -> bool {
        let now = self.now;
        let (Guard { bulkhead, breaker, .. }, permits, seen) = self.guard(id);
        let breaker = breaker.as_mut().filter(|breaker| !breaker.judges_calls());
        let may =
            bulkhead.has_room(seen) && breaker.is_none_or(|breaker| breaker.permits(now, &mut permits.breaker, seen));
        may.then(|| bulkhead.enter(&mut permits.bulkhead)).is_some()
    }

    pub(super) fn may_retry(&mut self, id: u32, failure: Answer) -> bool {
        let now = self.now;
        let (Guard { budget, bulkhead, .. }, permits, seen) = self.guard(id);
        let may =
            budget.as_mut().is_none_or(|budget| budget.allows(now, failure, bulkhead.in_flight(), &mut permits.budget));
        seen.over_budget += u64::from(!may);
        may
    }

    /// The caller has stopped waiting for an attempt: with an answer, or because it has been cancelled itself.
    pub(super) fn attempt_over(&mut self, id: u32, answer: Option<Answer>) {
        let now = self.now;
        let retry = &self.rules.calls[self.calls[id].site as usize].retry;
        let (Guard { budget, bulkhead, breaker }, permits, seen) = self.guard(id);
        let was_sent = bulkhead.leave(&mut permits.bulkhead);
        for budget in budget.iter_mut() {
            budget.attempt_over(answer.filter(|_| was_sent), retry, &mut permits.budget);
        }
        let breaker = breaker.iter_mut().filter(|breaker| !breaker.judges_calls());
        for breaker in breaker {
            breaker.hear(now, answer, &mut permits.breaker, seen);
        }
    }

    pub(super) fn call_over(&mut self, id: u32, answer: Option<Answer>) {
        self.attempt_over(id, None);
        let now = self.now;
        let (Guard { breaker, .. }, permits, seen) = self.guard(id);
        for breaker in breaker.iter_mut() {
            breaker.hear(now, answer, &mut permits.breaker, seen);
        }
    }
}
