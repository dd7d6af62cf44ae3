//! Whether a failed attempt is tried again, and when.

use crate::{
    engines::sim::engine::*,
    model::{Backoff, Failure, Jitter, Retry},
};

#[derive(Debug)]
pub struct RetryRules {
    attempts: u32,
    /// By [`Answer`].
    retried: [bool; 7],
    /// Whether a rejection is retried with nothing to delay or stop it.
    hammers: bool,
    backoff: Option<Backoff>,
    /// The least wait after a rejection.
    stays_away: Ticks,
    window: Ticks,
    /// The callee's work for a retry over that for a first attempt.
    pub cost: f64,
    pub asks_status: bool,
}

/// A call's wait before its latest retry, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastBackoff(f64);

/// Whether an operator has turned retries off.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetriesOff(bool);

impl RetryRules {
    pub fn new(call: &model::Call, callee: &model::Service, is_guarded: bool) -> Self {
        let once = Retry::attempts(1);
        let retry @ &Retry {
            attempts,
            backoff,
            budget: _,
            on: _,
            if_not_sent,
            asks_status,
            window,
            obey_retry_after,
            cost,
        } = call.retries().unwrap_or(&once);
        let [timeouts, rejections, errors] =
            [Failure::Timeout, Failure::Rejected, Failure::Error].map(|kind| retry.covers(kind));
        let stays_away = callee.retry_after.filter(|_| obey_retry_after).map_or(0, span);
        let is_at_once = backoff.is_none() && !is_guarded && stays_away == 0 && call.round_trip.as_secs() == 0.0;
        let meets_the_same = callee.admission == Default::default()
            && callee.instances.get() == 1
            && callee.autoscale.is_none()
            && !callee.ejects();
        Self {
            attempts: attempts.get().min(u32::MAX.into()) as u32,
            retried: [false, false, timeouts, rejections, rejections && if_not_sent, errors, false],
            hammers: attempts.get() > 1 && rejections && is_at_once && meets_the_same,
            backoff,
            stays_away,
            window: limit(window),
            cost: cost.get(),
            asks_status,
        }
    }

    #[inline(always)]
    pub fn covers(&self, answer: Answer) -> bool {
        self.retried[answer as usize]
    }

    /// Nothing changes within an instant, so if one attempt is refused, so are all that follow at once: this many.
    #[inline(always)]
    pub fn refused_in_a_row(&self, made: u32) -> Option<u32> {
        // A call may have made more than a reload has since allowed.
        self.hammers.then(|| self.attempts.saturating_sub(made).max(1))
    }
}

impl LastBackoff {
    /// The wait before retry number `retry`.
    fn next(&mut self, backoff: Backoff, retry: u32, random: &mut Random) -> Ticks {
        let wait = backoff.before(retry.into());
        let base = backoff.base.as_secs();
        let mut between = |low: f64, high: f64| low + (high - low) * random.share();
        self.0 = match backoff.jitter {
            Jitter::Off => wait,
            Jitter::Full => between(0.0, wait),
            Jitter::Equal => between(wait / 2.0, wait),
            Jitter::Around(share) => between(wait * (1.0 - share.get()), wait * (1.0 + share.get())),
            Jitter::Decorrelated => between(base, 3.0 * self.0.max(base)).min(backoff.longest()),
        };
        ticks(self.0.max(backoff.floor.unwrap_or_default().as_secs()))
    }
}

impl Engine<'_> {
    /// While retries are off, those that were already backing off are not sent either.
    pub fn set_retries_off(&mut self, are_off: bool) {
        self.state.mechanisms.retry = RetriesOff(are_off);
    }

    #[inline(always)]
    pub(in crate::engines::sim) fn retries_are_off(&self) -> bool {
        self.state.mechanisms.retry.0
    }

    /// When to retry, if the policy, the time and the budget allow.
    #[inline(always)]
    pub(in crate::engines::sim) fn next_try(&mut self, id: u32, answer: Answer) -> Option<Ticks> {
        let are_off = self.retries_are_off();
        let call = &mut self.calls[id];
        let rules = &self.rules.calls[call.site as usize].retry;
        (rules.covers(answer) && call.made < rules.attempts && !are_off).then_some(())?;
        let backoff = rules.backoff.as_ref().map_or(0, |&backoff| {
            let backoff = if answer == Answer::Rejected { backoff.after_rejection() } else { backoff };
            call.backoff.next(backoff, call.made, &mut self.random)
        });
        let resend = after(self.now, backoff.max(if answer == Answer::Rejected { rules.stays_away } else { 0 }));
        let is_in_time = resend < call.deadline && (resend - call.began < rules.window);
        (is_in_time && (!self.is_guarded(id) || self.may_retry(id, answer)))
            .then(|| resend.max(self.resumes(self.calls[id].caller)))
    }

    pub(in crate::engines::sim) fn back_off(&mut self, id: u32, until: Ticks) {
        self.calls[id].timer = Timer::Backoff(self.agendas.arrivals.add(until, Due::Backoff(id)));
    }

    pub(in crate::engines::sim) fn backoff_over(&mut self, id: u32) {
        self.calls[id].timer = Timer::Off;
        if self.now >= self.calls[id].deadline || self.retries_are_off() {
            self.end_call(id, Answer::Timeout);
        } else if let resumes = self.resumes(self.calls[id].caller)
            && resumes > self.now
        {
            self.back_off(id, resumes);
        } else {
            self.send(id);
        }
    }
}
