//! The caller's side of a call: sending its attempts, and passing on its answer.

use super::*;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub site: u32,
    origin: Origin,
    /// The client that it is on behalf of, the station that makes it if one does, and which of the caller's processes.
    pub client: u32,
    pub caller: u32,
    pub process: u32,
    pub began: Ticks,
    pub deadline: Ticks,
    /// When the caller gives up on the latest attempt.
    pub leaves: Ticks,
    /// The attempt that the caller is waiting for, if any.
    pub awaited: u32,
    pub made: u32,
    /// The caller until it is done, and each attempt still at the service. The record lasts as long as any does.
    pub holders: u32,
    /// Attempts whose work the service has done.
    pub executed: u8,
    pub timer: Timer,
    pub backoff: LastBackoff,
    pub connection: Connection,
    pub permits: guards::Permits,
    pub poison: Poison,
    pub written: Written,
}

/// Who is waiting for a call.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Client {
        client: u32,
        began: Ticks,
        calls_left: u32,
        is_degraded: bool,
    },
    Attempt(u32),
    /// A join, and the call's place in it.
    Join(u32, u32),
    Probe(ProbeSent),
    /// As for a call that refreshes a cache.
    Nobody,
}

/// What an origin is waiting for.
#[derive(Clone, Copy, Debug)]
pub enum Awaited {
    Call(u32),
    Join(u32),
}

/// Who makes a call.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    pub client: u32,
    /// Which of the caller's processes, and its station if it is a service.
    pub process: u32,
    pub station: u32,
    /// When its own caller leaves.
    pub leaves: Ticks,
}

/// By call site, the calls that sent any attempt, their attempts, and the calls that have ended.
#[derive(Clone, Debug)]
pub(super) struct Sites(Vec<(u64, u64, Ended)>);

/// The calls from one place that have ended, and the sums of their times and of the squares of those, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ended {
    pub calls: f64,
    pub failed: f64,
    pub time: f64,
    pub squares: f64,
}

impl Sites {
    pub fn new(rules: &Rules) -> Self {
        Self(vec![Default::default(); rules.calls.len()])
    }
}

impl Engine<'_> {
    /// For each call site, the calls that have sent anything so far, their attempts, and those that have ended.
    /// The last are not counted in a plain model.
    pub fn sent(&self) -> &[(u64, u64, Ended)] {
        &self.state.sites.0
    }

    #[inline(always)]
    pub(super) fn start_call(&mut self, site: u32, origin: Origin, sender: Sender) {
        match &self.rules.calls[site as usize].cache {
            Some(cache) => self.look_up(site, cache, origin, sender),
            _ => self.call_past_cache(site, origin, sender),
        }
    }

    #[inline(always)]
    pub(super) fn call_past_cache(&mut self, site: u32, origin: Origin, sender: Sender) {
        let rules = &self.rules.calls[site as usize];
        let deadline = rules.timeout.deadline(self.now, sender);
        match rules.hedge {
            Some(hedge) if !self.retries_are_off() => self.start_hedged(hedge, site, origin, sender, deadline),
            _ => self.start_copy(site, origin, sender, deadline, 0),
        }
    }

    /// Starts a call, or the copy of a hedged one that comes after `made` others.
    #[inline(always)]
    pub(super) fn start_copy(&mut self, site: u32, origin: Origin, sender: Sender, deadline: Ticks, made: u32) {
        let (timer, backoff, connection, permits, poison, written) = Default::default();
        let id = self.calls.insert(Call {
            site,
            origin,
            client: sender.client,
            caller: sender.station,
            process: sender.process,
            began: self.now,
            deadline,
            leaves: NEVER,
            awaited: NONE,
            made,
            holders: 1,
            executed: 0,
            timer,
            backoff,
            connection,
            permits,
            poison,
            written,
        });
        self.wait_for(origin, Awaited::Call(id));
        if deadline <= self.now {
            self.end_call(id, Answer::Timeout);
        } else if self.is_guarded(id) && !self.may_call(id) {
            self.effort += 1;
            self.end_call(id, Answer::Blocked);
        } else {
            self.send(id);
        }
    }

    #[inline(always)]
    pub(super) fn wait_for(&mut self, origin: Origin, awaited: Awaited) {
        match origin {
            Origin::Client { .. } | Origin::Probe(_) | Origin::Nobody => {}
            Origin::Attempt(attempt) => self.attempts[attempt].stage = Stage::Calling(awaited),
            Origin::Join(join, _) => self.state.joins.add_part(join, awaited),
        }
    }

    /// Sends attempts until one is accepted, or the call has to wait or end.
    #[inline(always)]
    pub(super) fn send(&mut self, id: u32) {
        loop {
            let Call { site, made, deadline, .. } = self.calls[id];
            let rules = &self.rules.calls[site as usize];
            if self.is_guarded(id) && !self.may_send(id) {
                self.calls[id].made = made + 1;
                self.effort += 1;
                if self.retries_at_once(id, Answer::Blocked) {
                    continue;
                }
                return;
            }
            let leaves = rules.timeout.leaves(self.now, deadline);
            let in_a_row = rules.retry.refused_in_a_row(made).filter(|_| !self.retries_are_off());
            let if_refused = in_a_row.unwrap_or(1);
            let target = self.connect(id, rules.to);
            let accepted = if target == NONE {
                self.stations[rules.to as usize].seen.rejected += u64::from(if_refused);
                false
            } else if rules.round_trip > 0 {
                self.dispatch(target, id, leaves, rules.round_trip);
                true
            } else {
                self.offer(target, id, leaves, if_refused.into())
            };
            let sent = if accepted { 1 } else { if_refused };
            let call = &mut self.calls[id];
            let (calls, attempts, _) = &mut self.state.sites.0[site as usize];
            call.made = made + sent;
            call.leaves = leaves;
            *calls += u64::from(made == 0);
            *attempts += u64::from(sent);
            self.effort += u64::from(sent);
            if accepted {
                return self.start_timer(id, site, leaves);
            } else if in_a_row.is_some() {
                self.disconnect(id, Some(Answer::Rejected));
                return self.end_call(id, Answer::Rejected);
            } else if !self.retries_at_once(id, Answer::Rejected) {
                return;
            }
        }
    }

    #[inline(always)]
    pub(super) fn stop_waiting(&mut self, id: u32) {
        self.stop_timer(id);
        let attempt = std::mem::replace(&mut self.calls[id].awaited, NONE);
        if attempt != NONE {
            self.caller_left(attempt);
        }
    }

    /// Whoever was waiting for this has been cancelled, or has all that it needs.
    pub(super) fn abandon(&mut self, awaited: Awaited) {
        let id = match awaited {
            Awaited::Join(id) => return self.abandon_join(id),
            Awaited::Call(id) => id,
        };
        self.stop_waiting(id);
        self.disconnect(id, None);
        if self.is_guarded(id) {
            self.call_over(id, None);
        }
        self.let_go(id);
    }

    /// The attempt that the caller was waiting for has ended, and is gone.
    #[inline(always)]
    pub(super) fn answer(&mut self, id: u32, answer: Answer) {
        self.stop_timer(id);
        if self.retries_at_once(id, answer) {
            self.send(id);
        }
    }

    /// Decides what follows an attempt. Unless that is another right now, it has been seen to.
    #[inline(always)]
    pub(super) fn retries_at_once(&mut self, id: u32, answer: Answer) -> bool {
        self.disconnect(id, Some(answer));
        if self.is_guarded(id) {
            self.attempt_over(id, Some(answer));
        }
        match self.next_try(id, answer) {
            Some(resend) if resend == self.now => return true,
            Some(resend) => self.back_off(id, resend),
            None => self.end_call(id, answer),
        }
        false
    }

    #[inline(always)]
    pub(super) fn end_call(&mut self, id: u32, answer: Answer) {
        let Call { site, origin, began, .. } = self.calls[id];
        let time = (self.now - began) as i64 as f64 * 1e-9;
        let ended = &mut self.state.sites.0[site as usize].2;
        ended.calls += 1.0;
        ended.failed += f64::from(!answer.is_good());
        ended.time += time;
        ended.squares += time * time;
        if self.is_guarded(id) {
            self.call_over(id, Some(answer));
        }
        self.let_go(id);
        self.deliver(origin, answer);
    }

    #[inline(always)]
    pub(super) fn deliver(&mut self, origin: Origin, answer: Answer) {
        match origin {
            Origin::Client { client, began, calls_left, is_degraded } => {
                let answer = if is_degraded && answer.is_good() { Answer::Degraded } else { answer };
                if answer.is_good() && calls_left > 0 {
                    self.continue_request(client, began, calls_left, answer == Answer::Degraded);
                } else {
                    self.end_request(client, began, answer);
                }
            }
            Origin::Nobody => {}
            Origin::Probe(probe) => self.probe_answered(probe, answer),
            Origin::Attempt(attempt) => self.call_ended(attempt, answer),
            Origin::Join(join, slot) => self.part_ended(join, slot, answer),
        }
    }

    #[inline(always)]
    pub(super) fn let_go(&mut self, id: u32) {
        self.calls[id].holders -= 1;
        if self.calls[id].holders == 0 {
            self.calls.remove(id);
        }
    }
}
