//! A message is hidden for a while when a worker takes it, and delivered again if it has not been deleted by then.

use std::collections::BTreeMap;

use crate::engines::sim::engine::*;

/// By call, the messages that have been taken and not deleted.
#[derive(Clone, Debug, Default)]
pub struct Hidden(BTreeMap<u32, Message>);

#[derive(Clone, Copy, Debug)]
struct Message {
    latest: u32,
    deliveries: u64,
    timer: Option<Ticket>,
}

impl Engine<'_> {
    pub(in crate::engines::sim) fn hide(&mut self, id: u32, time: Ticks) {
        let call = self.attempts[id].call;
        // What its sender has sent again takes the place of the first.
        let earlier =
            self.forget_message(call).inspect(|&(attempt, _)| self.attempts[attempt].delivery = Delivery::Earlier);
        let timer = Some(self.agendas.timeouts.add(after(self.now, time), Due::Visible(id)));
        let deliveries = 1 + earlier.map_or(0, |(_, deliveries)| deliveries);
        self.state.mechanisms.visibility.0.insert(call, Message { latest: id, deliveries, timer });
        self.attempts[id].delivery = Delivery::Latest;
    }

    pub(in crate::engines::sim) fn become_visible(&mut self, id: u32) {
        let Attempt { station, call, .. } = self.attempts[id];
        let Some(Message { deliveries, .. }) = self.state.mechanisms.visibility.0.remove(&call) else { return };
        let most = self.rules_at(station).spec.consumer.and_then(|consumer| consumer.dead_letter_after);
        if most.is_none_or(|most| deliveries < most.get()) {
            let next = self.any_instance(station);
            let latest = self.deliver_again(id, next);
            self.state.mechanisms.visibility.0.insert(call, Message { latest, deliveries, timer: None });
            return self.rouse(next);
        }
        self.attempts[id].delivery = Delivery::Earlier;
        if self.calls[call].awaited == id {
            self.calls[call].awaited = NONE;
            self.answer(call, Answer::Final);
        }
    }

    /// A copy is done, and answers for the latest. That is not started if it is still waiting.
    pub(in crate::engines::sim) fn delete_message(&mut self, id: u32) {
        let call = self.attempts[id].call;
        let Some((latest, _)) = self.forget_message(call).filter(|&(latest, _)| latest != id) else { return };
        self.attempts[latest].delivery = Delivery::Earlier;
        if self.calls[call].awaited == latest {
            self.calls[call].awaited = id;
        }
        if let Attempt { station, stage: Stage::Queued { .. }, .. } = self.attempts[latest] {
            self.stations[station as usize].seen.cancelled += 1;
            self.leave_queue(latest);
            self.remove(latest);
        }
    }

    /// Returns its latest copy, and how often it was taken.
    pub(in crate::engines::sim) fn forget_message(&mut self, call: u32) -> Option<(u32, u64)> {
        self.stop_visibility_timer(call);
        self.state.mechanisms.visibility.0.remove(&call).map(|message| (message.latest, message.deliveries))
    }

    pub(in crate::engines::sim) fn stop_visibility_timer(&mut self, call: u32) {
        let timer = self.state.mechanisms.visibility.0.get_mut(&call).and_then(|message| message.timer.take());
        if let Some(timer) = timer {
            self.agendas.timeouts.call_off(timer);
        }
    }
}
