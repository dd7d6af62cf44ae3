//! What an attempt does when one of its calls has failed for good.

use crate::{
    engines::sim::engine::*,
    model::{Caller, Fallback},
};

#[derive(Debug)]
pub struct FallbackRules {
    /// Whether the call is made only in place of the one before it.
    pub is_standby: bool,
    work: Option<ServiceTime>,
}

impl FallbackRules {
    pub fn new(model: &model::Model, site: &model::CallSite) -> Self {
        let is_standby = matches!(site.caller, Caller::Service(caller, position @ 1..)
            if model.service(caller).calls[position - 1].fallback == Some(Fallback::NextCall));
        Self { is_standby, work: model.call(site).fallback_work().map(ServiceTime::new) }
    }
}

impl Engine<'_> {
    /// Goes on with an attempt in spite of the failure, if the call allows that. `is_too_late` is whether its own caller
    /// is leaving at this instant.
    pub(in crate::engines::sim) fn falls_back(&mut self, rules: &ServiceRules, id: u32, is_too_late: bool) -> bool {
        let attempt = &mut self.attempts[id];
        let failed = &self.rules.calls[attempt.site as usize];
        // A parallel group has already forgiven those of its calls that are optional.
        let is_optional = failed.spec.optional && failed.parallel.is_none();
        if is_optional && !is_too_late {
            // Through the agenda, or a million calls that fail at once would be a million frames on the stack.
            attempt.stage = Stage::Frozen(self.agendas.completions.add(self.now, Due::Done(id)), Answer::Good);
        } else if is_optional && !rules.cancels {
            self.calls[attempt.call].awaited = NONE;
            attempt.calls_left = 0;
            self.next_call(rules, id);
        } else if let Some(work) = failed.fallback.work {
            attempt.is_degraded = true;
            attempt.calls_left = 0;
            self.work_instead(rules, id, work);
        } else if failed.spec.fallback == Some(Fallback::NextCall) {
            let calls = self.random.count(self.rules.calls[attempt.site as usize + 1].count);
            attempt.is_degraded = true;
            attempt.site += 1;
            attempt.calls_left = calls;
            self.next_call(rules, id);
        } else {
            return false;
        }
        true
    }

    /// An attempt does other work in place of a call. If it holds no worker, the next free one pays.
    fn work_instead(&mut self, rules: &ServiceRules, id: u32, work: ServiceTime) {
        let index = self.attempts[id].station;
        self.stations[index as usize].working += 1;
        let work = rounded(self.work_under_load(index, work) * self.stations[index as usize].slowdown);
        let finish = if rules.blocking && rules.quota.is_some() {
            self.enter_quota(index, id, work)
        } else {
            Finish::OnTheAgenda(self.agendas.completions.add(after(self.now, work), Due::Done(id)))
        };
        self.attempts[id].stage = Stage::FallingBack(finish);
        if !rules.blocking {
            self.charge(index, work);
        }
    }
}
