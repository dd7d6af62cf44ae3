//! What can be read off a running system as a whole.

use super::*;

impl Engine<'_> {
    /// The attempts that are waiting, being served or making calls, the rejections and errors that are still to be paid
    /// for, and the calls that are backing off.
    pub fn backlog(&self) -> u64 {
        let backing_off = self.agendas.arrivals.entries().filter(|(_, what)| matches!(what, Due::Backoff(_)));
        (self.attempts.len() + backing_off.count()) as u64 + self.unpaid()
    }

    /// What each service has done so far.
    pub fn served(&self) -> impl Iterator<Item = Served> {
        self.rules.services.iter().enumerate().map(|(service, rules)| {
            let seen: Served = self.members(service).iter().map(|&station| self.stations[station as usize].seen).sum();
            let lag_ticks = self.members(service).iter().map(|&station| self.lag(station)).max().unwrap_or(0);
            let sent = rules.called_from.iter().map(|&site| self.sent()[site]);
            let (calls, attempts) = sent.fold((0, 0), |sum, (calls, attempts, _)| (sum.0 + calls, sum.1 + attempts));
            Served { attempts: attempts + seen.redelivered, retries: attempts - calls, lag_ticks, ..seen }
        })
    }

    /// Whether a fair share of some service's workers are still at work that they began before `time`.
    pub fn has_work_from(&self, time: Ticks) -> bool {
        let mut old = vec![0; self.rules.services.len()];
        for attempt in (0..self.attempts.places() as u32).map(|id| &self.attempts[id]) {
            if attempt.station != NONE && attempt.began < time && matches!(attempt.stage, Stage::Working(_)) {
                old[self.stations[attempt.station as usize].service as usize] += 1;
            }
        }
        old.iter().zip(&self.rules.services).any(|(old, rules)| 50 * old > rules.spec.all_workers() as u64)
    }
}
