//! Copies of a running system that go their own way, for rare-event estimates.

use super::{
    Engine,
    agenda::Subject,
    attempts::Stage,
    caches::Shelf,
    clock::{after, rounded},
    dice::Dice,
};

impl Engine<'_> {
    /// Draws other numbers from now on, and draws the next arrivals and the rest of the work in hand again.
    ///
    /// Otherwise all copies of one state would share its long pieces of work, and a few lucky states would decide the
    /// estimate. Work that may have been stretched is left as it is. No event may have been played.
    pub fn reseed(&mut self, seed: u64) {
        (self.dice, self.arrival_dice) = (Dice::new(seed), Dice::new(!seed));
        (0..self.sources.len()).for_each(|client| self.pace_changed(client as u32));
        let Self { rules, now, completions, attempts, stations, instances, dice, .. } = self;
        completions.retime(|due, subject| {
            let Subject::Done(id) = subject else { return due };
            let (attempt, station) = (&attempts[id], &stations[attempts[id].station as usize]);
            let service = &rules.services[station.service as usize];
            let is_as_drawn = matches!(attempt.stage, Stage::Working(_))
                && !service.work_varies
                && station.slowdown == 1.0
                && station.paused_until <= attempt.began
                && instances[attempt.station as usize].conditions.fails_in.is_none();
            let rest = is_as_drawn.then(|| dice.rest_of_work(service.work, (*now - attempt.began) as f64));
            rest.flatten().map_or(due, |rest| after(*now, rounded(rest)))
        });
    }

    /// What a copy costs, in attempts.
    pub fn weight(&self) -> u64 {
        let keys: usize = self.shelves.iter().flatten().map(Shelf::keys).sum();
        let guards: usize = self.guards.iter().map(Vec::len).sum();
        (25 + (self.attempts.places() + self.calls.places() + self.joins.places() + self.put_off) / 12
            + self.stations.len()
            + guards / 4
            + keys / 100) as u64
    }
}
