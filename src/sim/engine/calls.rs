//! The caller's side of a call: sending attempts, giving up on them, backing off and retrying.

use super::{
    Engine,
    agenda::{Subject, Ticket},
    clock::{NEVER, Ticks, after},
    rules::CallRules,
    store::{Line, NONE},
};
use crate::model::Failure;

#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    site: u32,
    origin: Origin,
    deadline: Ticks,
    /// When the caller gives up on the latest attempt.
    leaves: Ticks,
    /// The attempt that the caller is waiting for, if any.
    pub awaited: u32,
    timer: Timer,
    made: u32,
    last_backoff: f64,
    /// The caller until it is done, and each attempt still at the service. The record lasts as long as any does.
    pub holders: u16,
    /// Attempts whose work the service has done.
    pub executed: u16,
}

/// Who is waiting for a call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Client { began: Ticks, calls_left: u32 },
    Attempt(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timer {
    Off,
    /// In its site's line.
    Usual,
    /// On the agenda by itself, because a deadline cuts the attempt short.
    Deadline(Ticket),
    Backoff(Ticket),
}

/// What all calls from one place share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub attempts: u64,
    /// Those that sent any.
    pub calls: u64,
    tokens: f64,
    /// Attempts with the usual timeout expire in the order sent, so only the oldest needs to be on the agenda.
    waiting: Line,
    is_on_agenda: bool,
}

impl Site {
    pub fn new(rules: &CallRules) -> Self {
        let tokens = rules.budget.map_or(0.0, |(_, burst)| burst);
        Self { attempts: 0, calls: 0, tokens, waiting: Line::EMPTY, is_on_agenda: false }
    }
}

impl Engine<'_> {
    /// While retries are off, those that were already backing off are not sent either.
    pub fn set_retries_off(&mut self, are_off: bool) {
        self.retries_are_off = are_off;
    }

    #[inline(always)]
    pub(super) fn start_call(&mut self, site: u32, origin: Origin) {
        let rules = &self.rules.calls[site as usize];
        let deadline = self.now.saturating_add(rules.deadline);
        let (awaited, timer) = (NONE, Timer::Off);
        let call = Call {
            site,
            origin,
            deadline,
            leaves: NEVER,
            awaited,
            timer,
            made: 0,
            last_backoff: 0.0,
            holders: 1,
            executed: 0,
        };
        let id = self.calls.insert(call);
        if let Origin::Attempt(attempt) = origin {
            let caller_leaves = self.attempts[attempt].wait_for(id);
            if rules.inherits {
                self.calls[id].deadline = deadline.min(caller_leaves);
                if caller_leaves <= self.now {
                    return self.end_call(id, false);
                }
            }
        }
        if let Some((ratio, burst)) = rules.budget {
            let tokens = &mut self.sites[site as usize].tokens;
            *tokens = (*tokens + ratio).min(burst);
        }
        self.send(id);
    }

    /// Sends attempts until one is accepted, or the call has to wait or end.
    #[inline(always)]
    fn send(&mut self, id: u32) {
        loop {
            let call = &mut self.calls[id];
            let (index, made) = (call.site, call.made);
            let rules = &self.rules.calls[index as usize];
            let leaves = self.now.saturating_add(rules.timeout).min(call.deadline);
            // Nothing changes within an instant, so if one attempt is refused, so are all that follow at once.
            let hammers = rules.hammers && !self.retries_are_off;
            let if_refused = if hammers { rules.attempts - made } else { 1 };
            let accepted = self.offer(rules.to, id, leaves, if_refused.into());
            let sent = if accepted { 1 } else { if_refused };
            let (call, site) = (&mut self.calls[id], &mut self.sites[index as usize]);
            (call.made, call.leaves) = (made + sent, leaves);
            site.attempts += u64::from(sent);
            site.calls += u64::from(made == 0);
            self.effort += u64::from(sent);
            if accepted {
                return self.start_timer(id, index, leaves);
            } else if hammers {
                return self.end_call(id, false);
            } else if !self.retries_at_once(id, Failure::Rejected) {
                return;
            }
        }
    }

    #[inline(always)]
    fn start_timer(&mut self, id: u32, index: u32, leaves: Ticks) {
        let (rules, site) = (&self.rules.calls[index as usize], &mut self.sites[index as usize]);
        if leaves == NEVER {
            return;
        }
        self.calls[id].timer = if leaves - self.now == rules.timeout.min(rules.deadline) {
            self.calls.join(&mut site.waiting, id);
            if !std::mem::replace(&mut site.is_on_agenda, true) {
                self.timeouts.add(leaves, Subject::Shared(index));
            }
            Timer::Usual
        } else {
            Timer::Deadline(self.timeouts.add(leaves, Subject::One(id)))
        };
    }

    #[inline(always)]
    fn stop_timer(&mut self, id: u32) {
        let call = &mut self.calls[id];
        match (std::mem::replace(&mut call.timer, Timer::Off), call.site) {
            (Timer::Usual, site) => self.calls.leave(&mut self.sites[site as usize].waiting, id),
            (Timer::Deadline(ticket), _) => self.timeouts.call_off(ticket),
            (Timer::Backoff(ticket), _) => self.arrivals.call_off(ticket),
            (Timer::Off, _) => {}
        }
    }

    pub(super) fn oldest_due(&mut self, index: u32) {
        let oldest = self.sites[index as usize].waiting.first;
        if oldest != NONE && self.calls[oldest].leaves <= self.now {
            self.time_out(oldest);
        }
        let site = &mut self.sites[index as usize];
        site.is_on_agenda = site.waiting.first != NONE;
        if site.is_on_agenda {
            self.timeouts.add(self.calls[site.waiting.first].leaves, Subject::Shared(index));
        }
    }

    pub(super) fn deadline_due(&mut self, id: u32) {
        self.calls[id].timer = Timer::Off;
        self.time_out(id);
    }

    pub(super) fn backoff_over(&mut self, id: u32) {
        self.calls[id].timer = Timer::Off;
        if self.now >= self.calls[id].deadline || self.retries_are_off {
            self.end_call(id, false);
        } else if self.resumes(id) > self.now {
            self.back_off(id, self.resumes(id));
        } else {
            self.send(id);
        }
    }

    #[inline(always)]
    fn time_out(&mut self, id: u32) {
        self.stop_waiting(id);
        if self.retries_at_once(id, Failure::Timeout) {
            self.send(id);
        }
    }

    #[inline(always)]
    fn stop_waiting(&mut self, id: u32) {
        self.stop_timer(id);
        let attempt = std::mem::replace(&mut self.calls[id].awaited, NONE);
        if attempt != NONE {
            self.caller_left(attempt);
        }
    }

    /// The attempt that made this call has been cancelled.
    pub(super) fn abandon_call(&mut self, id: u32) {
        self.stop_waiting(id);
        self.let_go(id);
    }

    /// The attempt that the caller was waiting for has ended, and is gone.
    #[inline(always)]
    pub(super) fn answer(&mut self, id: u32, result: Result<(), Failure>) {
        self.stop_timer(id);
        match result {
            Ok(()) => self.end_call(id, true),
            Err(failure) if self.retries_at_once(id, failure) => self.send(id),
            Err(_) => {}
        }
    }

    /// Decides what follows a failure. Unless that is an attempt right now, it has been seen to.
    #[inline(always)]
    fn retries_at_once(&mut self, id: u32, failure: Failure) -> bool {
        /// Ten tenths must make a whole token.
        const ONE_TOKEN: f64 = 1.0 - 1e-9;
        let call = &mut self.calls[id];
        let (rules, site) = (&self.rules.calls[call.site as usize], &mut self.sites[call.site as usize]);
        if call.made < rules.attempts && !self.retries_are_off && rules.retried[failure as usize] {
            let backoff = rules
                .backoff
                .as_ref()
                .map_or(0, |backoff| self.dice.backoff(backoff, call.made, &mut call.last_backoff));
            let resend = after(self.now, backoff);
            if resend < call.deadline && (rules.budget.is_none() || site.tokens >= ONE_TOKEN) {
                site.tokens -= 1.0;
                let resend = resend.max(self.resumes(id));
                if resend > self.now {
                    self.back_off(id, resend);
                }
                return resend == self.now;
            }
        }
        self.end_call(id, false);
        false
    }

    /// When the caller's latest pause ends.
    #[inline(always)]
    fn resumes(&self, id: u32) -> Ticks {
        match self.calls[id].origin {
            Origin::Attempt(attempt) => self.paused_until(attempt),
            Origin::Client { .. } => 0,
        }
    }

    fn back_off(&mut self, id: u32, until: Ticks) {
        self.calls[id].timer = Timer::Backoff(self.arrivals.add(until, Subject::One(id)));
    }

    #[inline(always)]
    fn end_call(&mut self, id: u32, succeeded: bool) {
        let Call { site, origin, .. } = self.calls[id];
        self.let_go(id);
        match origin {
            Origin::Client { began, calls_left } if succeeded => self.continue_request(site, began, calls_left),
            Origin::Client { began, .. } => self.end_request(site, began, false),
            Origin::Attempt(attempt) => self.call_ended(attempt, succeeded),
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
