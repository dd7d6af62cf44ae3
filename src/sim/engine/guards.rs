//! A caller's own defences around one call: its budget, its breaker and its bulkhead. Each process has a set.

use super::{
    Answer, Engine,
    circuit::{Circuit, Era},
    purse::Purse,
    rules::GuardRules,
};

#[derive(Clone, Debug)]
pub(super) struct Guard {
    purse: Option<Purse>,
    circuit: Option<Circuit>,
    /// Attempts that callers are waiting for, and retries that are out or backing off.
    out: u32,
    retrying: u32,
}

/// What one call has of its guard, and must give back.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pass {
    is_out: bool,
    is_retrying: bool,
    retried_after: Option<Answer>,
    breaker: Option<Era>,
}

impl Guard {
    pub fn new(rules: &GuardRules) -> Self {
        Self { purse: rules.budget.map(Purse::new), circuit: rules.breaker.map(Circuit::new), out: 0, retrying: 0 }
    }
}

impl<const FULL: bool> Engine<'_, FULL> {
    /// Whether a new call, or a further copy of a hedged one, may begin.
    pub(super) fn may_call(&mut self, id: u32, rules: &GuardRules) -> bool {
        let call = &self.calls[id];
        if call.made > 0 {
            if !self.may_retry(id, Answer::Timeout) {
                return false;
            }
        } else if let Some(purse) = &mut self.guards[call.site as usize][call.process as usize].purse {
            purse.call_began(self.now);
        }
        !rules.judges_calls || self.breaker_permits(id, rules)
    }

    pub(super) fn may_send(&mut self, id: u32, rules: &GuardRules) -> bool {
        let (site, process) = (self.calls[id].site as usize, self.calls[id].process as usize);
        if u64::from(self.guards[site][process].out) >= rules.concurrency {
            self.stations[rules.callee].seen.blocked += 1;
            return false;
        } else if !rules.judges_calls && !self.breaker_permits(id, rules) {
            return false;
        }
        self.guards[site][process].out += 1;
        self.calls[id].pass.is_out = true;
        true
    }

    fn breaker_permits(&mut self, id: u32, rules: &GuardRules) -> bool {
        let call = &mut self.calls[id];
        let Some(circuit) = &mut self.guards[call.site as usize][call.process as usize].circuit else { return true };
        call.pass.breaker = circuit.permit(self.now);
        let (seen, refused) = (&mut self.stations[rules.callee].seen, u64::from(call.pass.breaker.is_none()));
        (seen.blocked, seen.tripped) = (seen.blocked + refused, seen.tripped + refused);
        refused == 0
    }

    pub(super) fn may_retry(&mut self, id: u32, failure: Answer) -> bool {
        let call = &mut self.calls[id];
        let Guard { purse, out, retrying, .. } = &mut self.guards[call.site as usize][call.process as usize];
        let allowed = purse.as_mut().is_none_or(|purse| purse.spend(self.now, failure, *out, *retrying));
        *retrying += u32::from(allowed);
        (call.pass.is_retrying, call.pass.retried_after) = (allowed, Some(failure));
        allowed
    }

    /// The caller has stopped waiting for an attempt: with an answer, or because it has been cancelled itself.
    pub(super) fn attempt_over(&mut self, id: u32, rules: &GuardRules, answer: Option<Answer>) {
        let call = &mut self.calls[id];
        let guard = &mut self.guards[call.site as usize][call.process as usize];
        guard.retrying -= u32::from(std::mem::take(&mut call.pass.is_retrying));
        if std::mem::take(&mut call.pass.is_out) {
            guard.out -= 1;
            if let Some((purse, answer)) = guard.purse.as_mut().zip(answer) {
                purse.attempt_ended(
                    answer,
                    call.pass.retried_after,
                    self.rules.calls[call.site as usize].retried[answer as usize],
                );
            }
        }
        if !rules.judges_calls {
            self.tell_breaker(id, rules, answer);
        }
    }

    pub(super) fn call_over(&mut self, id: u32, rules: &GuardRules, answer: Option<Answer>) {
        self.attempt_over(id, rules, None);
        self.tell_breaker(id, rules, answer);
    }

    fn tell_breaker(&mut self, id: u32, rules: &GuardRules, answer: Option<Answer>) {
        let call = &mut self.calls[id];
        let Some((circuit, era)) =
            self.guards[call.site as usize][call.process as usize].circuit.as_mut().zip(call.pass.breaker.take())
        else {
            return;
        };
        match answer {
            Some(answer) => {
                self.stations[rules.callee].seen.trips += u64::from(circuit.record(self.now, era, !answer.is_good()))
            }
            None => circuit.forget(era),
        }
    }
}
