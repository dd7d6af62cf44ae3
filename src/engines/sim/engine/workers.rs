//! A service's workers: what each takes next, and how long that takes.

use super::*;

/// An instance's workers and counts: what every attempt there touches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Station {
    pub seen: Served,
    pub service: u32,
    pub workers: u64,
    /// Its queue is a line for each priority, from this one on.
    pub first_lane: u32,
    /// The cost of rejections and errors that no worker has started on. The next free worker takes it all.
    pub owed: Ticks,
    /// Attempts at their own work, as opposed to waiting for a call.
    pub working: u64,
    pub slowdown: f64,
    pub errors: f64,
    pub paused_until: Ticks,
}

impl<'a> Engine<'a> {
    #[inline(always)]
    pub(super) fn rules_at(&self, station: u32) -> &'a ServiceRules {
        &self.rules.services[self.stations[station as usize].service as usize]
    }

    /// Stops the first `instances` of a service until `end`.
    pub fn pause(&mut self, service: usize, instances: u64, end: Ticks) {
        let members = self.members(service).iter().take(instances.try_into().unwrap_or(usize::MAX));
        self.pause_stations(&Vec::from_iter(members.copied()), end);
    }

    pub(super) fn pause_stations(&mut self, stations: &[u32], end: Ticks) {
        let mut longer = vec![0; self.stations.len()];
        for &index in stations {
            let station = &mut self.stations[index as usize];
            longer[index as usize] = end.saturating_sub(station.paused_until.max(self.now));
            station.paused_until = station.paused_until.max(end);
        }
        self.agendas.completions.retime(|due, what| match what {
            Due::Done(id) => after(due, longer[self.attempts[id].station as usize]),
            Due::Paid(station) => after(due, longer[station as usize]),
            _ => due,
        });
        for &index in stations {
            self.pause_quota(index);
        }
    }

    /// Sets free workers to whatever there is to do.
    pub(super) fn rouse(&mut self, index: u32) {
        while let station = &mut self.stations[index as usize]
            && station.seen.busy < station.workers
            && (station.seen.queued > 0 || station.owed > 0)
        {
            station.seen.busy += 1;
            self.release_worker(self.rules_at(index), index);
        }
    }

    /// When the latest pause of a caller's station ends.
    #[inline(always)]
    pub(super) fn resumes(&self, station: u32) -> Ticks {
        self.stations.get(station as usize).map_or(0, |station| station.paused_until)
    }

    #[inline(always)]
    pub(super) fn start_work(&mut self, rules: &ServiceRules, index: u32, id: u32) {
        self.stations[index as usize].working += 1;
        let work = self.varied_work(rules, id);
        let wait = if rules.times_deliveries { self.take_message(rules, id) } else { 0 };
        let station = &self.stations[index as usize];
        let work = rounded(work * station.slowdown);
        let finish = if rules.quota.is_some() {
            self.enter_quota(index, id, work)
        } else {
            let done = after(self.now.max(station.paused_until), work.saturating_add(wait));
            Finish::OnTheAgenda(self.agendas.completions.add(done, Due::Done(id)))
        };
        let attempt = &mut self.attempts[id];
        attempt.began = self.now;
        attempt.stage = Stage::Working(finish);
    }

    fn varied_work(&mut self, rules: &ServiceRules, id: u32) -> f64 {
        let Attempt { station, call, kind, .. } = self.attempts[id];
        if let Some(time) = self.instance(station).conditions.fails_in {
            return time as f64;
        } else if !rules.work_varies {
            return self.random.work(rules.work);
        }
        let asked = &self.rules.calls[self.calls[call].site as usize];
        self.work_under_load(station, asked.endpoint.work) * if kind == Kind::First { 1.0 } else { asked.retry.cost }
    }

    pub(super) fn work_under_load(&mut self, station: u32, work: ServiceTime) -> f64 {
        self.random.work(work) * self.coldness(station) * self.slowdown(station) * self.crowding(station)
    }

    /// A worker has finished something, and takes the next thing.
    #[inline(always)]
    pub(super) fn release_worker(&mut self, rules: &ServiceRules, index: u32) {
        self.worker_came_free(index);
        loop {
            let station = &mut self.stations[index as usize];
            if station.seen.busy <= station.workers && station.owed > 0 {
                let paid = after(self.now.max(station.paused_until), std::mem::take(&mut station.owed));
                self.agendas.completions.add(paid, Due::Paid(index));
                return;
            } else if station.seen.busy > station.workers || station.seen.queued == 0 {
                station.seen.busy -= 1;
                return;
            }
            let id = self.next_in_line(rules, index);
            debug_assert_ne!(id, NONE);
            self.leave_queue(id);
            let Attempt { call, leaves, arrived, .. } = self.attempts[id];
            let is_shed = rules.queue.codel.is_some_and(|codel| self.sheds(index, codel, self.now - arrived));
            if !is_shed && !rules.queue.drops(|| (self.calls[call].awaited == id).then(|| leaves - self.now)) {
                return self.start_work(rules, index, id);
            }
            self.drop_attempt(id, Answer::Rejected);
        }
    }
}
