//! A call from attempt to attempt, with its backoff and its deadline. This is where amplification comes from.

use smallvec::SmallVec;

use super::balancer::same_queue;
use crate::{
    Seconds,
    engines::fixed_point::{
        attempt::{Attempt, Response},
        component::Component,
        outcome::{Outcome, add_patience},
        serving::Serving,
        times::{NEVER, TIE, Times},
    },
    model::{Backoff, Call, Failure, Jitter, or_never},
};

/// The wait before each retry in turn.
pub fn pauses(backoff: Option<Backoff>) -> impl Iterator<Item = Component> {
    let mut last = Component::at(1.0, backoff.map_or(0.0, |backoff| backoff.base.as_secs()));
    (1..).map(move |retry| {
        let Some(backoff) = backoff else { return last };
        let wait = backoff.before(retry);
        last = match backoff.jitter {
            Jitter::Off => Component::at(1.0, wait),
            Jitter::Full => Component::uniform(0.0, wait),
            Jitter::Equal => Component::uniform(wait / 2.0, wait),
            Jitter::Around(share) => Component::uniform(wait * (1.0 - share.get()), wait * (1.0 + share.get())),
            Jitter::Decorrelated => {
                let mut drawn = Component::uniform(backoff.base.as_secs(), 3.0 * last.mean);
                drawn.variance += 3.0 * last.variance;
                drawn.at_most(backoff.longest())
            }
        };
        at_least(last, backoff.floor)
    })
}

fn at_least(pause: Component, floor: Option<Seconds>) -> Component {
    floor.map_or(pause, |floor| {
        let (shorter, longer) = pause.split(floor.as_secs());
        Component::at(shorter.share, floor.as_secs()).merged(longer)
    })
}

/// Follows a call from attempt to attempt. Every time is measured from the call's start.
pub struct Chain<'a> {
    pub call: &'a Call,
    pub response: Response<'a>,
    pub timeout: f64,
    /// An attempt that gets its whole timeout.
    pub whole: &'a Attempt,
    /// The chance that the budget allows a retry.
    pub allowed: f64,
    /// The chance that the bulkhead refuses an attempt.
    pub blocked: f64,
    pub out: Outcome,
}

/// When the attempts of one round fail, by what happens next.
struct Failures {
    /// Calls whose every attempt has timed out. Kept apart because their time is exact, and often ties a deadline.
    always_late: Component,
    late: Times,
    errored: Times,
    dropped: Times,
    rejected: Times,
}

/// A share of calls that is about to send an attempt.
#[derive(Clone, Copy)]
struct Sending {
    at: Component,
    always_late: bool,
    /// The share that is sure to be rejected again.
    repeat: f64,
    /// Of the rest, the share that meets the long queue that the last attempt timed out in.
    late_again: f64,
    /// Or the share that meets the trouble further down that made the last attempt an error.
    error_again: f64,
}

impl Chain<'_> {
    pub fn follow(&mut self, deadline: Component) {
        // An uncertain deadline is the same as a certain one with an uncertain start.
        let (start, expired) = Component::at(1.0, deadline.mean).minus(deadline).split(deadline.mean);
        let deadline = deadline.mean;
        self.out.ends.failed.add(Component::at(expired.share, 0.0));
        let mut round = SmallVec::<[Sending; 6]>::new();
        round.push(Sending {
            at: start,
            always_late: true,
            repeat: 0.0,
            late_again: self.after_success(),
            error_again: 0.0,
        });
        let retry = self.call.retries();
        let backoff = retry.and_then(|retry| retry.backoff);
        let both_pauses = pauses(backoff).zip(pauses(backoff.map(Backoff::after_rejection)));
        for (made, (pause, pause_if_rejected)) in (1..=self.call.attempts()).zip(both_pauses) {
            let blank = self.out.ends.failed.blank();
            let [late, errored, dropped] = [(); 3].map(|()| blank.blank());
            let mut failures =
                Failures { always_late: Component::EMPTY, late, errored, dropped, rejected: blank.blank() };
            let sent_before = self.out.fresh;
            for sending in round.drain(..) {
                self.send(sending, deadline, &mut failures);
            }
            self.out.earlier += (self.out.fresh - sent_before) * (made - 1) as f64;

            let policy = retry.filter(|_| made < self.call.attempts());
            let waiting = self.response.waiting;
            let same_queue = same_queue(self.response.service);
            let away = self.response.service.retry_after.filter(|_| retry.is_some_and(|retry| retry.obey_retry_after));
            let pause_if_rejected = at_least(pause_if_rejected, away);
            let repeat = same_queue * waiting.still_full(pause_if_rejected.mean + self.call.round_trip.as_secs());
            let late_again = same_queue * self.whole.for_waiting * waiting.still_long(self.timeout + pause.mean);
            let error_again = self.response.serving.persistence.after(pause.mean).share;
            self.sort_errors(&mut failures);
            let mut again = |at: Component, failure: Failure| {
                let is_rejection = failure == Failure::Rejected;
                let next = if policy.is_some_and(|retry| retry.covers(failure)) && at.matters() {
                    self.retry(at, if is_rejection { pause_if_rejected } else { pause }, deadline, made)
                } else {
                    self.out.ends.failed.add(at);
                    Component::EMPTY
                };
                self.out.refusals += if is_rejection { at.share - next.share } else { 0.0 };
                next
            };
            round.push(Sending {
                at: again(failures.always_late, Failure::Timeout),
                always_late: true,
                repeat: 0.0,
                late_again,
                error_again: 0.0,
            });
            let kinds = [
                (&failures.late, Failure::Timeout, 0.0, late_again),
                (&failures.errored, Failure::Error, 0.0, 0.0),
                (&failures.dropped, Failure::Rejected, 0.0, 0.0),
                (&failures.rejected, Failure::Rejected, repeat, 0.0),
            ];
            for (times, failure, repeat, late_again) in kinds {
                let error_again = if failure == Failure::Error { error_again } else { 0.0 };
                let sending =
                    |at| Sending { at: again(at, failure), always_late: false, repeat, late_again, error_again };
                round.extend(times.components().map(sending));
            }
            round.retain(|sending| sending.at.matters());
            if round.is_empty() {
                break;
            }
        }
    }

    /// Some of a service's errors end the call, and some reach the caller as rejections.
    fn sort_errors(&mut self, failures: &mut Failures) {
        let Serving { finals, refusals, .. } = *self.response.serving;
        if finals + refusals > 0.0 {
            for errors in failures.errored.components() {
                self.out.ends.failed.add(errors.times(finals));
                self.out.finals += errors.share * finals;
                failures.dropped.add(errors.times(refusals));
            }
            failures.errored = failures.errored.times((1.0 - finals - refusals).max(0.0));
        }
    }

    /// A call that is repeated follows a success, and so meets a queue that was short a moment ago. That is the
    /// reverse of a retry after a timeout: a negative share that is sure to be late, averaged over the repeats.
    fn after_success(&self) -> f64 {
        let waiting = self.response.waiting;
        let late = self.whole.timed_out * self.whole.for_waiting / (1.0 - waiting.rejected).max(1e-9);
        let repeats = if self.call.parallel { 0.0 } else { (self.call.count.get() - 1.0).max(0.0) };
        if repeats == 0.0 {
            return 0.0;
        }
        let carried = waiting.still_long(self.whole.succeeded.whole().mean);
        -carried * same_queue(self.response.service) * late * repeats / (1.0 + repeats * (1.0 - late).max(0.0))
    }

    /// Takes out those that the bulkhead refuses. One that is retried with no pause only meets the same again.
    fn past_bulkhead(&mut self, sending: Sending, failures: &mut Failures) -> Sending {
        let refused = sending.at.times(self.blocked);
        self.out.blocked += refused.share;
        if self.call.retries().is_some_and(|retry| retry.if_not_sent && retry.backoff.is_some()) {
            failures.dropped.add(refused);
        } else {
            self.out.ends.failed.add(refused);
            self.out.refusals += refused.share;
        }
        Sending { at: sending.at.times(1.0 - self.blocked), ..sending }
    }

    fn send(&mut self, sending: Sending, deadline: f64, failures: &mut Failures) {
        let sending = self.past_bulkhead(sending, failures);
        let fresh = sending.at.times(1.0 - sending.repeat);
        self.out.fresh += fresh.share;
        self.out.repeats += sending.at.share * sending.repeat;
        let rejected = sending.at.times(sending.repeat + (1.0 - sending.repeat) * self.response.waiting.rejected);
        failures.rejected.add(rejected.later(self.call.round_trip.as_secs()));

        let errs = fresh.times(sending.error_again * (1.0 - self.response.waiting.rejected));
        if errs.matters() {
            let (in_time, late) = errs.then(Component { share: 1.0, ..self.whole.errored.whole() }).split(deadline);
            failures.errored.add(in_time);
            self.out.ends.failed.add(Component::at(late.share, deadline));
            self.note_patience(Component::at(
                fresh.share * sending.error_again,
                self.timeout.min(deadline - errs.mean),
            ));
        }
        let fresh = fresh.times(1.0 - sending.error_again);
        let stuck = sending.late_again * (1.0 - self.response.waiting.rejected);
        let has_no_limit = deadline >= NEVER;
        let (early, cut_short) =
            if has_no_limit { (fresh, Component::EMPTY) } else { fresh.split(deadline - self.timeout) };
        if early.matters() {
            self.note_patience(Component::at(early.share, self.timeout));
            let late =
                early.then(Component::at(stuck + (1.0 - sending.late_again) * self.whole.timed_out, self.timeout));
            let early = early.times(1.0 - sending.late_again);
            for time in self.whole.succeeded.components() {
                self.out.ends.succeeded.add(early.then(time));
            }
            for time in self.whole.errored.components() {
                failures.errored.add(early.then(time));
            }
            for time in self.whole.dropped.components() {
                failures.dropped.add(early.then(time));
            }
            if sending.always_late { failures.always_late = late } else { failures.late.add(late) }
        }
        if cut_short.matters() {
            self.note_patience(Component::at(1.0, deadline).minus(cut_short));
            let last = self.response.attempt(
                cut_short.times(1.0 - sending.late_again).later(self.call.round_trip.as_secs()),
                deadline,
                &self.out.ends.failed,
            );
            for time in last.succeeded.components() {
                self.out.ends.succeeded.add(time);
            }
            for time in last.errored.components() {
                failures.errored.add(time);
            }
            for time in last.dropped.components() {
                failures.dropped.add(time);
            }
            self.out.ends.failed.add(Component::at(last.timed_out + stuck * cut_short.share, deadline));
        }
    }

    /// When the calls that failed `at` send their next attempt. Those that the deadline or the budget stop end here.
    fn retry(&mut self, at: Component, pause: Component, deadline: f64, made: u64) -> Component {
        let window = or_never(self.call.retries().and_then(|retry| retry.window));
        let (wanted, too_late) = at.then(pause).split(deadline.min(window) * (1.0 - TIE));
        let index = made as usize - 1;
        if self.out.wanted.len() <= index {
            self.out.wanted.resize(index + 1, 0.0);
        }
        self.out.wanted[index] += wanted.share;
        let stopped = too_late.share + wanted.share * (1.0 - self.allowed);
        self.out.ends.failed.add(Component { share: stopped, ..at });
        wanted.times(self.allowed)
    }

    fn note_patience(&mut self, patience: Component) {
        add_patience(&mut self.out.patience, patience.later(-self.call.round_trip.as_secs()));
    }
}
