//! A CPU quota. All work at an instance runs at full speed until the period's quota is used, and then none does.
//!
//! Since all of it stops and starts together, it is timed on one clock that stops too. Only the work that will end first
//! has its real time on the agenda.

use std::collections::VecDeque;

use crate::engines::sim::engine::*;

#[derive(Clone, Copy, Debug)]
pub struct QuotaRules {
    period: Ticks,
    /// The CPU time for each period, in ticks.
    quota: f64,
}

/// One instance's.
#[derive(Clone, Debug, Default)]
pub struct CpuQuota {
    /// The time up to which the rest is known.
    at: Ticks,
    /// The clock that stops, and the CPU time that has been used in this period and in all.
    ran: f64,
    used: f64,
    used_in_all: f64,
    /// The start of the period that `at` is in.
    period_start: Ticks,
    /// When on that clock each attempt's work ends, the first first.
    ends: VecDeque<(Ticks, u32)>,
    /// That of the first.
    ticket: Option<Ticket>,
}

impl QuotaRules {
    pub fn new(spec: &model::Service) -> Option<Self> {
        let (cores, period) = spec.slowdown.quota()?;
        Some(Self { period: span(period), quota: cores.get() * span(period) as f64 })
    }
}

impl CpuQuota {
    /// For how long of the next `time` the work runs, if the period lasts that long and has had `used`.
    fn runs(&self, rules: QuotaRules, time: Ticks, used: f64) -> f64 {
        let threads = self.ends.len().max(1) as f64;
        let left = (rules.quota - used).max(0.0);
        // Most of the time the quota lasts, and the division can be spared.
        if time as f64 * threads <= left { time as f64 } else { left / threads }
    }

    fn advance(&mut self, rules: QuotaRules, to: Ticks) {
        if to <= self.at {
            return;
        }
        let threads = self.ends.len() as f64;
        let period_end = self.period_start.saturating_add(rules.period);
        let mut ran = self.runs(rules, to.min(period_end) - self.at, self.used);
        if to < period_end {
            self.used += ran * threads;
        } else {
            let whole = (to - period_end) / rules.period;
            self.period_start = period_end + whole * rules.period;
            let last = self.runs(rules, to - self.period_start, 0.0);
            ran += whole as f64 * self.runs(rules, rules.period, 0.0) + last;
            self.used = last * threads;
        }
        self.at = to;
        self.used_in_all += ran * threads;
        self.ran = if threads > 0.0 { self.ran + ran } else { 0.0 };
    }

    /// When the clock will show `end`, if no work starts or stops before.
    fn time_of(&self, rules: QuotaRules, end: Ticks) -> Ticks {
        // A tick of slack, so that rounding does not cost a whole period.
        let left = (end as f64 - self.ran).max(0.0);
        let to_next = rules.period - (self.at - self.period_start);
        let later = left - self.runs(rules, to_next, self.used);
        if later <= 1.0 {
            return after(self.at, rounded(left));
        }
        let each = self.runs(rules, rules.period, 0.0);
        let whole = ((later - 1.0) / each).floor();
        after(after(self.at, to_next), rounded(whole * rules.period as f64 + later - whole * each))
    }
}

impl Engine<'_> {
    /// An attempt has so much work to do.
    pub(in crate::engines::sim) fn enter_quota(&mut self, station: u32, id: u32, work: Ticks) -> Finish {
        let end = self.change_quota(station, |throttle, _| {
            let entry = (rounded(throttle.ran).saturating_add(work), id);
            let place = throttle.ends.partition_point(|&other| other < entry);
            throttle.ends.insert(place, entry);
            entry.0
        });
        Finish::Throttled(end.unwrap_or(NEVER))
    }

    /// An attempt stops before its work has come to its `end`.
    pub(in crate::engines::sim) fn leave_quota(&mut self, station: u32, id: u32, end: Ticks) {
        self.change_quota(station, |throttle, _| {
            throttle.ends.binary_search(&(end, id)).map(|place| throttle.ends.remove(place))
        });
    }

    pub(in crate::engines::sim) fn first_work_done(&mut self, station: u32) {
        self.state.mechanisms.quota[station as usize].ticket = None;
        if let Some((_, id)) = self.change_quota(station, |throttle, _| throttle.ends.pop_front()).flatten() {
            self.throttled_work_done(id);
        }
    }

    /// Keeps a second copy of all that follows out of the event loop.
    #[inline(never)]
    fn throttled_work_done(&mut self, id: u32) {
        self.work_done(id);
    }

    /// Follows a change in the time until which a station is paused.
    pub(in crate::engines::sim) fn pause_quota(&mut self, station: u32) {
        let resumes = self.resumes(station).max(self.now);
        self.change_quota(station, |throttle, rules| {
            throttle.at = resumes;
            throttle.period_start = resumes - resumes % rules.period;
            throttle.used = 0.0;
        });
    }

    /// `None` if the station has no quota.
    #[inline(always)]
    fn change_quota<T>(&mut self, station: u32, change: impl FnOnce(&mut CpuQuota, QuotaRules) -> T) -> Option<T> {
        let rules = self.rules_at(station).quota?;
        let throttle = &mut self.state.mechanisms.quota[station as usize];
        throttle.advance(rules, self.now);
        let result = change(throttle, rules);
        let agenda = &mut self.agendas.completions;
        match (throttle.ends.front().map(|&(end, _)| throttle.time_of(rules, end)), throttle.ticket) {
            (Some(time), Some(ticket)) => agenda.move_to(ticket, time),
            (Some(time), None) => throttle.ticket = Some(agenda.add(time, Due::Unthrottled(station))),
            (None, _) => throttle.ticket.take().into_iter().for_each(|ticket| agenda.call_off(ticket)),
        }
        Some(result)
    }

    /// The cores that an instance is using. Under a quota it is the mean since this was last asked, `time` ago.
    pub(in crate::engines::sim) fn cores_in_use(&mut self, station: u32, time: Ticks) -> f64 {
        let rules = self.rules_at(station);
        let account = &mut self.state.mechanisms.quota[station as usize];
        let Some(quota) = rules.quota else { return self.wanted_cores(station) / self.crowding(station) };
        account.advance(quota, self.now);
        std::mem::take(&mut account.used_in_all) / time as f64
    }
}
