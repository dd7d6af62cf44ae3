//! Timeouts and deadlines, and the one timer that a call has running.

use crate::engines::sim::engine::*;

#[derive(Debug)]
pub struct TimeoutRules {
    each: Ticks,
    whole: Ticks,
    inherits: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timer {
    #[default]
    Off,
    /// In its site's line.
    Usual,
    /// On the agenda by itself, because a deadline cuts the attempt short.
    Deadline(Ticket),
    Backoff(Ticket),
}

/// The calls from one site whose attempts have the usual timeout. They expire in the order sent, so only the oldest
/// needs to be on the agenda.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expiring {
    line: Line,
    is_on_agenda: bool,
}

impl TimeoutRules {
    pub fn new(call: &model::Call) -> Self {
        Self { each: limit(call.timeout), whole: limit(call.deadline), inherits: call.inherit_deadline }
    }

    /// Of a call that starts now.
    #[inline(always)]
    pub fn deadline(&self, now: Ticks, sender: Sender) -> Ticks {
        now.saturating_add(self.whole).min(if self.inherits { sender.leaves } else { NEVER })
    }

    /// When the caller gives up on an attempt that it sends now.
    #[inline(always)]
    pub fn leaves(&self, now: Ticks, deadline: Ticks) -> Ticks {
        now.saturating_add(self.each).min(deadline)
    }
}

impl Engine<'_> {
    #[inline(always)]
    pub(in crate::engines::sim) fn start_timer(&mut self, id: u32, index: u32, leaves: Ticks) {
        let rules = &self.rules.calls[index as usize].timeout;
        let site = &mut self.state.mechanisms.timeout[index as usize];
        if leaves == NEVER {
            return;
        }
        self.calls[id].timer = if leaves - self.now == rules.each.min(rules.whole) {
            self.calls.join(&mut site.line, id);
            if !std::mem::replace(&mut site.is_on_agenda, true) {
                self.agendas.timeouts.add(leaves, Due::Oldest(index));
            }
            Timer::Usual
        } else {
            Timer::Deadline(self.agendas.timeouts.add(leaves, Due::Deadline(id)))
        };
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn stop_timer(&mut self, id: u32) {
        let call = &mut self.calls[id];
        match (std::mem::replace(&mut call.timer, Timer::Off), call.site) {
            (Timer::Usual, site) => self.calls.leave(&mut self.state.mechanisms.timeout[site as usize].line, id),
            (Timer::Deadline(ticket), _) => self.agendas.timeouts.call_off(ticket),
            (Timer::Backoff(ticket), _) => self.agendas.arrivals.call_off(ticket),
            (Timer::Off, _) => {}
        }
    }

    /// Empties a site's line, for attempts with another timeout would not expire in its order.
    pub(in crate::engines::sim) fn time_each_by_itself(&mut self, site: usize) {
        while let id = self.state.mechanisms.timeout[site].line.first
            && id != NONE
        {
            self.stop_timer(id);
            self.calls[id].timer = Timer::Deadline(self.agendas.timeouts.add(self.calls[id].leaves, Due::Deadline(id)));
        }
        // The line's turn on the agenda may be too late for the next to join it.
        let now = self.now;
        self.agendas
            .timeouts
            .retime(|due, what| if matches!(what, Due::Oldest(of) if of as usize == site) { now } else { due });
    }

    pub(in crate::engines::sim) fn oldest_due(&mut self, index: u32) {
        let oldest = self.state.mechanisms.timeout[index as usize].line.first;
        if oldest != NONE && self.calls[oldest].leaves <= self.now {
            self.time_out(oldest);
        }
        let site = &mut self.state.mechanisms.timeout[index as usize];
        site.is_on_agenda = site.line.first != NONE;
        if site.is_on_agenda {
            self.agendas.timeouts.add(self.calls[site.line.first].leaves, Due::Oldest(index));
        }
    }

    pub(in crate::engines::sim) fn deadline_due(&mut self, id: u32) {
        self.calls[id].timer = Timer::Off;
        self.time_out(id);
    }

    #[inline(always)]
    fn time_out(&mut self, id: u32) {
        self.stop_waiting(id);
        if self.retries_at_once(id, Answer::Timeout) {
            self.send(id);
        }
    }
}
