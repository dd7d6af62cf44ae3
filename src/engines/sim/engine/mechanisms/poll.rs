//! Batches that are committed at their end, and delivered again if that comes too late.

use std::collections::BTreeMap;

use crate::engines::sim::engine::*;

#[derive(Clone, Debug, Default)]
pub struct Batches {
    /// By their first message, and that by the message that each has got to.
    open: BTreeMap<u32, Batch>,
    at_work: BTreeMap<u32, u32>,
    /// By service, when its latest rebalance ends.
    rebalanced: BTreeMap<u32, Ticks>,
}

#[derive(Clone, Debug)]
struct Batch {
    messages: Vec<u32>,
    /// Of those that are done.
    answers: Vec<Answer>,
    timer: Option<Ticket>,
}

impl Engine<'_> {
    /// Takes what is waiting behind a message, unless that is in a batch. Returns how long a rebalance still lasts.
    pub(in crate::engines::sim) fn fetch_batch(&mut self, rules: &ServiceRules, id: u32, poll: model::Poll) -> Ticks {
        if self.state.mechanisms.poll.at_work.contains_key(&id) {
            return 0;
        }
        let station = self.attempts[id].station;
        let mut messages = vec![id];
        while let next = self.next_in_line(rules, station)
            && next != NONE
            && (messages.len() as u64) < poll.records.get()
        {
            self.leave_queue(next);
            self.attempts[next].stage = Stage::Fetched;
            messages.push(next);
        }
        for &message in &messages {
            self.attempts[message].delivery = Delivery::Latest;
        }
        let polls = &mut self.state.mechanisms.poll;
        let starts =
            polls.rebalanced.get(&self.stations[station as usize].service).map_or(self.now, |&end| end.max(self.now));
        let timer = Some(self.agendas.timeouts.add(after(starts, span(poll.limit)), Due::PollMissed(id)));
        polls.open.insert(id, Batch { messages, answers: Vec::new(), timer });
        polls.at_work.insert(id, id);
        starts - self.now
    }

    /// A message is done. Its worker starts on the next, or commits them all.
    pub(in crate::engines::sim) fn next_in_batch(&mut self, rules: &ServiceRules, id: u32, answer: Answer) {
        let station = self.attempts[id].station;
        let polls = &mut self.state.mechanisms.poll;
        let Some((first, batch)) =
            polls.at_work.remove(&id).and_then(|first| Some((first, polls.open.get_mut(&first)?)))
        else {
            return;
        };
        batch.answers.push(answer);
        self.attempts[id].stage = Stage::Fetched;
        if let Some(&next) = batch.messages.get(batch.answers.len()) {
            polls.at_work.insert(next, first);
            return self.start_work(rules, station, next);
        }
        for (message, answer) in self.close_batch(first) {
            self.attempts[message].delivery = Delivery::Untimed;
            self.complete(rules, message, answer, false);
        }
        self.release_worker(rules, station);
    }

    fn close_batch(&mut self, first: u32) -> Vec<(u32, Answer)> {
        let Some(Batch { messages, answers, timer }) = self.state.mechanisms.poll.open.remove(&first) else {
            return Vec::new();
        };
        if let Some(timer) = timer {
            self.agendas.timeouts.call_off(timer);
        }
        messages.into_iter().zip(answers).collect()
    }

    pub(in crate::engines::sim) fn poll_missed(&mut self, first: u32) {
        let station = self.attempts[first].station;
        let polls = &mut self.state.mechanisms.poll;
        let (Station { service, seen, .. }, Some(batch)) =
            (&mut self.stations[station as usize], polls.open.get_mut(&first))
        else {
            return;
        };
        let rebalance = self.rules.services[*service as usize].spec.poll().map_or(0, |poll| span(poll.rebalance));
        polls.rebalanced.insert(*service, after(self.now, rebalance));
        batch.timer = None;
        seen.rebalances += 1;
        let messages = batch.messages.clone();
        let next = self.any_instance(station);
        for message in messages.into_iter().rev() {
            self.deliver_again(message, next);
        }
        self.rouse(next);
    }

    /// An instance has crashed, and none of its batches will be committed.
    pub(in crate::engines::sim) fn drop_batches(&mut self, station: u32) {
        let at_work = std::mem::take(&mut self.state.mechanisms.poll.at_work).into_iter();
        let (here, others): (BTreeMap<_, _>, _) = at_work.partition(|&(id, _)| self.attempts[id].station == station);
        self.state.mechanisms.poll.at_work = others;
        for first in here.into_values() {
            drop(self.close_batch(first));
        }
    }
}
