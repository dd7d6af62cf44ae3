//! Takes an instance that keeps failing out of the balancer for a while.

use crate::{
    engines::sim::engine::*,
    model::{Ejection, EjectionRule},
};

/// One instance's record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outlier {
    failures: u64,
    ejections: u64,
    /// Its return, while it is out.
    out: Option<Ticket>,
    /// For Envoy, when it last came back. For nginx, the second in which it last failed or was tried.
    checked: Ticks,
    /// For nginx, whether it has been tried since it last failed.
    is_on_trial: bool,
}

/// How many of a service's instances are out, and whether the balancer therefore uses them all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ejected {
    out: u64,
    panics: bool,
}

/// nginx keeps these times in whole seconds, so servers that fail in one second come back together.
const SECOND: Ticks = TICKS_PER_SECOND as Ticks;

impl Engine<'_> {
    pub(in crate::engines::sim) fn is_kept_out(&self, station: u32) -> bool {
        let all = &self.state.mechanisms;
        let service = self.stations[station as usize].service;
        all.ejection[station as usize].out.is_some() && !all.ejected[service as usize].panics
    }

    /// Whether any instance is ejected.
    pub fn has_ejected(&self) -> bool {
        self.state.mechanisms.ejected.iter().any(|ejected| ejected.out > 0)
    }

    /// About the seconds for which an instance was last ejected.
    pub(in crate::engines::sim) fn time_ejected(&self, station: u32) -> f64 {
        let ejections = self.state.mechanisms.ejection[station as usize].ejections;
        self.rules_at(station).spec.ejection.map_or(0.0, |ejection| ejection.lasts.as_secs() * ejections as f64)
    }

    /// Whether an instance is out of a service that could lose the rest too.
    pub(in crate::engines::sim) fn may_lose_all(&self, station: u32) -> bool {
        self.state.mechanisms.ejection[station as usize].out.is_some() && self.rules_at(station).spec.can_eject_all()
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn note_sent(&mut self, index: u32) {
        let Some(ejection @ Ejection { rule: EjectionRule::Nginx, .. }) = self.rules_at(index).spec.ejection else {
            return;
        };
        let second = self.now - self.now % SECOND;
        let record = &mut self.state.mechanisms.ejection[index as usize];
        if second - record.checked > span(ejection.lasts) {
            record.checked = second;
            record.is_on_trial = true;
            self.mark_down(index, ejection);
        }
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn note_outcome(&mut self, index: u32, answer: Answer) {
        let Some(ejection) = self.rules_at(index).spec.ejection else { return };
        let has_failed =
            !answer.is_good() && (ejection.on_errors || matches!(answer, Answer::Timeout | Answer::Rejected));
        if ejection.rule == EjectionRule::Nginx {
            return self.note_as_nginx(index, ejection, has_failed);
        }
        let is_serving = self.stations[index as usize].seen.serving > 0;
        let record = &mut self.state.mechanisms.ejection[index as usize];
        record.failures = if has_failed { record.failures + 1 } else { 0 };
        if ejection.rule == EjectionRule::KeepOne && !has_failed && record.out.is_none() {
            record.ejections = 0;
        }
        if record.failures < ejection.after.get() || record.out.is_some() || !is_serving {
            return;
        }
        let (out, instances) = self.out_of(index);
        let record = &mut self.state.mechanisms.ejection[index as usize];
        let (ejections, back) = if let EjectionRule::Envoy { every, longest, .. } = ejection.rule {
            // Each sweep that found it serving has forgiven one.
            let earlier =
                record.ejections.saturating_sub((self.now / span(every)).saturating_sub(record.checked / span(every)));
            let ejections = (earlier + 1).min(span(longest).div_ceil(span(ejection.lasts)) + 1);
            let lasts = span(ejection.lasts).saturating_mul(ejections).min(span(longest).max(span(ejection.lasts)));
            record.failures = 0;
            (ejections, after(self.now, lasts).div_ceil(span(every)).saturating_mul(span(every)))
        } else {
            let ejections = (record.ejections + 1).min(10);
            (ejections, after(self.now, ticks(ejection.lasts.as_secs() * ejections as f64)))
        };
        if (out as f64) < ejection.most_of(instances as f64) {
            record.ejections = ejections;
            self.stations[index as usize].seen.ejections += 1;
            self.set_out(index, Some(back));
        }
    }

    /// Only the success of a trial clears a server's failures, and one that comes late keeps it out for longer.
    fn note_as_nginx(&mut self, index: u32, ejection: Ejection, has_failed: bool) {
        let record = &mut self.state.mechanisms.ejection[index as usize];
        let was_in = record.out.is_none() || record.is_on_trial;
        if has_failed {
            record.failures += 1;
            record.checked = self.now - self.now % SECOND;
            record.is_on_trial = false;
            self.stations[index as usize].seen.ejections += u64::from(self.mark_down(index, ejection) && was_in);
        } else if record.is_on_trial && std::mem::take(&mut record.failures) > 0 {
            self.set_out(index, None);
        }
    }

    /// If it has failed often enough, and is not the only one.
    fn mark_down(&mut self, index: u32, ejection: Ejection) -> bool {
        let Outlier { failures, checked, .. } = self.state.mechanisms.ejection[index as usize];
        let is_down =
            failures >= ejection.after.get() && self.members(self.stations[index as usize].service as usize).len() > 1;
        if is_down {
            self.set_out(index, Some(after(checked, span(ejection.lasts) / SECOND * SECOND + SECOND)));
        }
        is_down
    }

    pub(in crate::engines::sim) fn readmit(&mut self, index: u32) {
        let record = &mut self.state.mechanisms.ejection[index as usize];
        if self.rules.services[self.stations[index as usize].service as usize]
            .spec
            .ejection
            .is_some_and(|ejection| ejection.rule != EjectionRule::Nginx)
        {
            record.failures = 0;
            record.checked = self.now;
        }
        record.out = None;
        self.count_out(index, -1);
    }

    /// Keeps an instance out until then, or lets it back now.
    fn set_out(&mut self, index: u32, until: Option<Ticks>) {
        let record = &mut self.state.mechanisms.ejection[index as usize];
        let was_out = record.out.take().map(|ticket| self.agendas.arrivals.call_off(ticket)).is_some();
        record.out = until.map(|until| self.agendas.arrivals.add(until.min(NEVER - 1), Due::Readmit(index)));
        self.count_out(index, i64::from(until.is_some()) - i64::from(was_out));
    }

    /// An instance has been added or sent away, which changes the share that is out.
    pub(in crate::engines::sim) fn fleet_resized(&mut self, index: u32) {
        if self.state.mechanisms.ejected[self.stations[index as usize].service as usize].out > 0 {
            self.count_out(index, 0);
        }
    }

    fn count_out(&mut self, index: u32, change: i64) {
        let service = self.stations[index as usize].service as usize;
        let (out, instances) = self.out_of(index);
        let out = out.saturating_add_signed(change);
        let panics = matches!(self.rules_at(index).spec.ejection.map(|ejection| ejection.rule),
            Some(EjectionRule::Envoy { panic_below, .. }) if (instances.saturating_sub(out) as f64) < panic_below.get() * instances as f64);
        if std::mem::replace(&mut self.state.mechanisms.ejected[service], Ejected { out, panics }).panics == panics {
            self.refresh(index);
        } else {
            for station in self.members(service).to_vec() {
                self.refresh(station);
            }
        }
    }

    /// How many of the instances beside a station are out, and how many the balancer knows of.
    fn out_of(&self, index: u32) -> (u64, u64) {
        let all = &self.state.mechanisms;
        let service = self.stations[index as usize].service;
        let Ejected { out, panics } = all.ejected[service as usize];
        (out, all.balancer.serving(service).len() as u64 + if panics { 0 } else { out })
    }
}
