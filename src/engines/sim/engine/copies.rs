//! Copies of a running system that go their own way, for rare-event estimates.

use super::*;

impl Engine<'_> {
    /// Draws other numbers from now on, and draws the next arrivals and the rest of the work in hand again.
    ///
    /// Otherwise all copies of one state would share its long pieces of work, and a few lucky states would decide the
    /// estimate. Work that may have been stretched is left as it is. No event may have been played.
    pub fn reseed(&mut self, seed: u64) {
        self.random = Random::new(seed);
        self.redraw_arrivals(Random::new(!seed));
        let fails_fast: Vec<bool> = (0..self.stations.len() as u32)
            .map(|station| self.instance(station).conditions.fails_in.is_some())
            .collect();
        let Self { rules, now, agendas, attempts, stations, random, .. } = self;
        agendas.completions.retime(|due, what| {
            let Due::Done(id) = what else { return due };
            let attempt = &attempts[id];
            let station = &stations[attempts[id].station as usize];
            let service = &rules.services[station.service as usize];
            let is_as_drawn = matches!(attempt.stage, Stage::Working(_))
                && !service.work_varies
                && station.slowdown == 1.0
                && station.paused_until <= attempt.began
                && !fails_fast[attempt.station as usize];
            let rest = is_as_drawn.then(|| random.rest_of_work(service.work, (*now - attempt.began) as f64));
            rest.flatten().map_or(due, |rest| after(*now, rounded(rest)))
        });
    }

    /// What a copy costs, in attempts.
    pub fn weight(&self) -> u64 {
        let records =
            self.attempts.places() + self.calls.places() + self.state.joins.places() + self.state.clients.put_off();
        (25 + records / 12 + self.stations.len() + self.state.guards.len() / 4 + self.cached_keys() / 100) as u64
    }
}
