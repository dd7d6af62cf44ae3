//! What can be read off a running system.

use super::{
    Ended, Engine, Latencies,
    agenda::Subject,
    attempts::Stage,
    clock::{self, Ticks},
    store::NONE,
};
use crate::sim::{Requests, Served};

impl Engine<'_> {
    /// The attempts that are waiting, being served or making calls, the rejections and errors that are still to be paid
    /// for, and the calls that are backing off.
    pub fn backlog(&self) -> u64 {
        let being_paid = self.completions.entries().filter_map(|(due, subject)| match subject {
            Subject::Paid(station) => Some((station, due.saturating_sub(self.now))),
            _ => None,
        });
        let debts = (0..).zip(&self.stations).map(|(index, station)| (index, station.owed)).chain(being_paid);
        let owed = debts.filter_map(|(station, debt)| {
            debt.checked_div(self.rules_at(station).reject_cost.max(self.rules_at(station).error_cost))
        });
        let backing_off = self.arrivals.entries().filter(|(_, subject)| matches!(subject, Subject::Backoff(_)));
        (self.attempts.len() + backing_off.count()) as u64 + owed.sum::<u64>()
    }

    /// What each client has seen so far.
    pub fn requests(&self) -> impl Iterator<Item = Requests> {
        self.sources.iter().zip(&self.sites).map(|(source, site)| Requests {
            attempts: site.attempts,
            retries: site.attempts - site.calls,
            ..source.seen
        })
    }

    /// What each service has done so far.
    pub fn served(&self) -> impl Iterator<Item = Served> {
        self.fleets.iter().zip(&self.rules.services).map(|(fleet, rules)| {
            let seen: Served = fleet.members.iter().map(|&station| self.stations[station as usize].seen).sum();
            let lag_ticks = fleet.members.iter().map(|&station| self.lag(station)).max().unwrap_or(0);
            let callers = || rules.called_from.iter().map(|&site| &self.sites[site]);
            let attempts = callers().map(|site| site.attempts).sum();
            Served { attempts, retries: attempts - callers().map(|site| site.calls).sum::<u64>(), lag_ticks, ..seen }
        })
    }

    /// For each instance of a service, what it has completed, and the seconds for which callers have waited for it.
    pub fn by_instance(&self, service: usize) -> impl Iterator<Item = (u64, f64)> {
        let members = self.fleets[service].members.iter();
        members.map(|&station| {
            (self.stations[station as usize].seen.completed, self.backends[station].waited / clock::TICKS_PER_SECOND)
        })
    }

    /// For each service, the factor that its load would put on work that started now.
    pub fn slowdowns(&self) -> impl Iterator<Item = f64> {
        let stations = self.stations.iter().zip(&self.rules.services);
        stations.map(|(station, rules)| rules.slowdown.factor(station.working as f64, station.seen.queued as f64))
    }

    /// For each call site, the calls that have sent anything so far, their attempts, and those that have ended.
    /// The last are not counted in a plain model.
    pub fn sent(&self) -> impl Iterator<Item = (u64, u64, Ended)> {
        self.sites.iter().map(|site| (site.calls, site.attempts, site.ended))
    }

    /// The latencies of the requests that have ended since the caller last emptied this.
    pub fn latencies(&mut self) -> &mut Latencies {
        &mut self.latencies
    }

    /// For each client, the seconds that its successful requests have taken in all.
    pub fn waited(&self) -> impl Iterator<Item = f64> {
        self.sources.iter().map(|source| source.waited as f64 / clock::TICKS_PER_SECOND)
    }

    /// Whether every instance is up, ready and warm.
    pub fn is_settled(&self) -> bool {
        let is_retired_or_well = |(station, instance): (u32, &super::Instance)| {
            instance.is_retired || (instance.is_up() && !instance.is_unready && self.coldness(station) == 1.0)
        };
        (0..).zip(&self.instances).all(is_retired_or_well)
    }

    /// Whether a fair share of some service's workers are still at work that they began before `time`.
    pub fn has_work_from(&self, time: Ticks) -> bool {
        let mut old = vec![0; self.fleets.len()];
        for attempt in (0..self.attempts.places() as u32).map(|id| &self.attempts[id]) {
            if attempt.station != NONE && attempt.began < time && matches!(attempt.stage, Stage::Working(_)) {
                old[self.stations[attempt.station as usize].service as usize] += 1;
            }
        }
        old.iter().zip(&self.rules.services).any(|(old, rules)| 50 * old > rules.workers * rules.instances)
    }
}
