//! Admission: what a service turns away before its queue.

use super::{
    Engine,
    agenda::Subject,
    clock::{Ticks, after, seconds, ticks},
    rules::DoorRules,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Door {
    /// The rate limit's bucket starts full, so this is what has been taken from it.
    taken: f64,
    refilled: Ticks,
    /// Permits that are held, in all and by client.
    inside: u64,
    by_client: Vec<u64>,
    /// The share that the controller refuses.
    refusing: f64,
}

impl Door {
    pub fn new(rules: Option<&DoorRules>) -> Self {
        Self { by_client: vec![0; rules.map_or(0, |rules| rules.caps.len())], ..Self::default() }
    }

    pub fn take_permit(&mut self, client: u32) {
        self.inside += 1;
        self.by_client[client as usize] += 1;
    }

    pub fn return_permit(&mut self, client: u32) {
        self.inside -= 1;
        self.by_client[client as usize] -= 1;
    }
}

impl<const FULL: bool> Engine<'_, FULL> {
    pub(super) fn door_admits(&mut self, station: u32, client: u32, rules: &DoorRules) -> bool {
        let door = &mut self.doors[station as usize];
        if self.dice.happens(door.refusing) {
            self.stations[station as usize].seen.tripped += 1;
            return false;
        } else if door.inside >= rules.concurrency || door.by_client[client as usize] >= rules.caps[client as usize] {
            return false;
        }
        let Some((rate, burst)) = rules.rate else { return true };
        door.taken = (door.taken - rate * seconds(self.now - std::mem::replace(&mut door.refilled, self.now))).max(0.0);
        let fits = door.taken + 1.0 <= burst + 1e-6;
        door.taken += f64::from(fits);
        fits
    }

    /// The controller looks at the queue, if there is a controller. Between its two marks it holds its course.
    pub(super) fn control(&mut self, station: u32) {
        let Some(controller) = self.rules_at(station).door.as_ref().and_then(|door| door.controller) else { return };
        let (seen, refusing) = (&mut self.stations[station as usize].seen, &mut self.doors[station as usize].refusing);
        let protecting = 1.0 - controller.admit.get();
        if seen.queued >= controller.enter_at.get() {
            seen.trips += u64::from(std::mem::replace(refusing, protecting) < protecting);
        } else if seen.queued <= controller.exit_at.get() {
            *refusing = if *refusing > controller.step.get() + 1e-9 { *refusing - controller.step.get() } else { 0.0 };
        }
        self.effort += 1;
        self.arrivals.add(after(self.now, ticks(controller.every.as_secs())), Subject::Control(station));
    }
}
