//! A broker that delivers messages again: after a crash, or because they are not done in time.

use crate::engines::sim::engine::*;

/// A service's requests that are still to be poisoned.
#[derive(Clone, Copy, Debug, Default)]
pub struct PendingPoison(u64);

/// If a call is poison, how often it has crashed its service.
#[derive(Clone, Copy, Debug, Default)]
pub struct Poison(Option<u16>);

/// What an attempt is to a broker that times its deliveries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Nothing, or nothing yet.
    Untimed,
    /// The copy of a message that would be delivered again.
    Latest,
    /// One that has been already, or whose message is done.
    Earlier,
}

impl Poison {
    /// Whether the end of its work is a crash.
    #[inline(always)]
    pub fn crashes(&mut self) -> bool {
        self.0.as_mut().map(|crashes| *crashes = crashes.saturating_add(1)).is_some()
    }
}

impl Engine<'_> {
    /// The next request to reach a service crashes whichever instance works on it.
    pub fn poison(&mut self, service: usize) {
        self.state.mechanisms.consumer[service].0 += 1;
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn take_poison(&mut self, station: u32, call: u32) {
        if let PendingPoison(left @ 1..) =
            &mut self.state.mechanisms.consumer[self.stations[station as usize].service as usize]
            && let Poison(crashes @ None) = &mut self.calls[call].poison
        {
            *left -= 1;
            *crashes = Some(0);
        }
    }

    /// Puts back a message whose consumer has crashed, unless it has had all its tries.
    pub(in crate::engines::sim) fn redeliver(&mut self, id: u32, consumer: model::Consumer) {
        let Attempt { call, delivery, .. } = self.attempts[id];
        let crashes = self.calls[call].poison.0.unwrap_or(0);
        let is_dead = consumer.dead_letter_after.is_some_and(|most| u64::from(crashes) >= most.get());
        if delivery == Delivery::Latest {
            self.stop_visibility_timer(call);
        }
        if is_dead || delivery == Delivery::Earlier { self.expel(id, Answer::Final) } else { self.requeue(id) }
    }

    /// A worker starts on a message. Returns how long it has to wait first.
    pub(in crate::engines::sim) fn take_message(&mut self, rules: &ServiceRules, id: u32) -> Ticks {
        if let Some(timeout) = rules.spec.visibility_timeout() {
            self.hide(id, span(timeout));
        }
        rules.spec.poll().map_or(0, |poll| self.fetch_batch(rules, id, poll))
    }

    /// A worker is done with a message. Returns false if that does not count until the rest of its batch is.
    pub(in crate::engines::sim) fn acknowledge(&mut self, rules: &ServiceRules, id: u32, answer: Answer) -> bool {
        if rules.spec.poll().is_some() {
            self.next_in_batch(rules, id, answer);
        } else if answer.is_good() {
            self.delete_message(id);
        }
        rules.spec.poll().is_none()
    }

    /// Puts a copy of a message that a worker has at the head of a station's queue. The caller then waits for that.
    pub(in crate::engines::sim) fn deliver_again(&mut self, id: u32, station: u32) -> u32 {
        let Attempt { call, leaves, arrived, kind, .. } = self.attempts[id];
        let awaited = self.calls[call].awaited;
        let copy = self.new_attempt(self.rules_at(station), station, call, leaves);
        self.calls[call].awaited = if awaited == id { copy } else { awaited };
        self.attempts[copy] = Attempt { arrived, kind, delivery: Delivery::Latest, ..self.attempts[copy] };
        self.attempts[id].delivery = Delivery::Earlier;
        self.stations[station as usize].seen.redelivered += 1;
        self.effort += 1;
        self.requeue(copy);
        copy
    }
}
