//! One call from start to end: its attempts, backoff, deadline and budget. This is where amplification comes from.

use smallvec::SmallVec;

use super::{
    attempt::{Attempt, NEVER, Response, TIE},
    batches::Batches,
    budget::{Traffic, allowed_share},
    component::Component,
    persistence::Persistence,
    times::Times,
};
use crate::model::{Backoff, Cache, Call, Failure, Jitter, Service, or_never};

/// What one call amounts to, on average.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub succeeded: Times,
    pub failed: Times,
    /// Attempts that find the queue as any arrival would.
    pub fresh: f64,
    /// Retries that meet the same full queue that has just rejected them.
    pub repeats: f64,
    /// The sum over the fresh attempts of how many came before each in its call.
    earlier: f64,
    /// How long the caller would wait for the fresh attempts.
    pub patience: SmallVec<[Component; 2]>,
    /// Of the calls that fail, how many would again.
    pub persistence: Persistence,
    /// The shares of calls that end in an error that nobody retries, and in a rejection.
    pub finals: f64,
    pub refusals: f64,
    /// Of the attempts that a worker starts on, the share that fails or is too late.
    pub served_in_vain: f64,
    /// The share of calls that get past the cache.
    pub sent: f64,
    /// The share of calls that want a first retry, a second, and so on.
    wanted: SmallVec<[f64; 4]>,
}

impl Outcome {
    pub fn empty(horizon: f64) -> Self {
        let (succeeded, failed) = (Times::new(horizon), Times::new(horizon));
        Self {
            succeeded,
            failed,
            fresh: 0.0,
            repeats: 0.0,
            earlier: 0.0,
            finals: 0.0,
            refusals: 0.0,
            served_in_vain: 0.0,
            sent: 1.0,
            persistence: Persistence::default(),
            patience: SmallVec::new(),
            wanted: SmallVec::new(),
        }
    }

    /// The same call behind a cache that gets `rate` lookups a second, and that only its successes fill.
    pub fn behind(mut self, cache: &Cache, rate: f64) -> Self {
        let (answered, sent) = cache.steady(rate, self.succeeded.share(), self.mean_time());
        self.succeeded = self.succeeded.times(1.0 - answered).with([Component::at(answered, 0.0)]);
        self.failed = self.failed.times(1.0 - answered);
        self.patience.iter_mut().for_each(|patience| patience.share *= sent);
        let [fresh, repeats, earlier] = [self.fresh, self.repeats, self.earlier].map(|attempts| attempts * sent);
        let [finals, refusals] = [self.finals, self.refusals].map(|share| share * (1.0 - answered));
        Self { fresh, repeats, earlier, finals, refusals, sent, ..self }
    }

    /// How one call's attempts bunch up.
    pub fn batches(&self) -> Batches {
        Batches {
            excess_dispersion: if self.fresh > 0.0 { 2.0 * self.earlier / self.fresh } else { 0.0 },
            span: self.mean_time(),
        }
    }

    pub fn mean_time(&self) -> f64 {
        (self.succeeded.total_time() + self.failed.total_time()).max(0.0)
    }
}

/// The outcome of `call`. `time_left` is how long the calling service's own caller still waits when the call starts,
/// if that ends the call too. `horizon` is the shortest limit that the call's duration will be compared with.
/// `rate` is the calls a second from each process.
pub(super) fn outcome(
    call: &Call,
    callee: (&Service, &Response),
    time_left: Option<&Times>,
    horizon: f64,
    rate: f64,
) -> Outcome {
    let own = or_never(call.deadline).min(NEVER);
    let mut deadlines = SmallVec::<[Component; 4]>::new();
    match time_left.filter(|left| left.share() > 0.0) {
        None => deadlines.push(Component::at(1.0, own)),
        Some(left) => {
            let (weight, mut longer) = (left.share().recip(), 0.0);
            for component in left.components() {
                let (shorter, rest) = component.times(weight).split(own);
                deadlines.push(shorter);
                longer += rest.share;
            }
            deadlines.push(Component::at(longer, own));
            deadlines.retain(|deadline| deadline.matters());
        }
    }
    let horizon = horizon.min(or_never(call.deadline));
    let timeout = or_never(call.timeout).min(NEVER);
    let (service, response) = callee;
    let whole = response.attempt(service, Component::at(1.0, call.round_trip.as_secs()), timeout, &Times::new(horizon));
    let follow = |allowed: f64| {
        let served = 1.0 - response.waiting.rejected - response.waiting.stranded - whole.dropped.share();
        let served_in_vain = (1.0 - whole.succeeded.share() / served.max(1e-12)).clamp(0.0, 1.0);
        let out = Outcome { served_in_vain, ..Outcome::empty(horizon) };
        let mut chain = Chain { call, service, response, timeout, whole: &whole, allowed, out };
        deadlines.iter().for_each(|&deadline| chain.follow(deadline));
        let all = chain.out.succeeded.share() + chain.out.failed.share();
        debug_assert!((all - 1.0).abs() < 1e-4, "calls were lost");
        // Each layer of retries multiplies the rounding error of the one below by its attempts.
        if (all - 1.0).abs() > 1e-9 && all > 0.0 {
            (chain.out.succeeded, chain.out.failed) =
                (chain.out.succeeded.times(all.recip()), chain.out.failed.times(all.recip()));
        }
        Outcome { persistence: persistence(response, &whole, chain.out.failed.share()), ..chain.out }
    };
    let unlimited = follow(1.0);
    let allowed = |budget| allowed_share(budget, &unlimited.wanted, traffic(call, response, &whole, rate));
    match call.budget().map(allowed) {
        Some(allowed) if allowed < 1.0 - 1e-9 => follow(allowed),
        _ => unlimited,
    }
}

fn traffic(call: &Call, response: &Response, first: &Attempt, rate: f64) -> Traffic {
    let errors = first.errored.share();
    let kinds = [
        (Failure::Timeout, first.timed_out),
        (Failure::Rejected, response.waiting.rejected + first.dropped.share() + errors * response.refusals),
        (Failure::Error, errors * (1.0 - response.finals - response.refusals)),
    ];
    let retried = kinds.into_iter().filter(|&(kind, _)| call.retries().is_some_and(|retry| retry.covers(kind)));
    let answered = first.succeeded.total_time() + first.errored.total_time() + first.dropped.total_time();
    Traffic {
        rate,
        succeeding: first.succeeded.share().min(1.0),
        failing: retried.map(|(_, share)| share).sum::<f64>().max(1e-300),
        timing_out: first.timed_out,
        attempt_time: answered + first.timed_out * call.patience().min(NEVER),
        pause: pauses(call.retries().and_then(|retry| retry.backoff)).next().map_or(0.0, |pause| pause.mean),
    }
}

/// Only a call's first attempt meets what the last call met, and the call fails again only if the others fail too.
fn persistence(response: &Response, first: &Attempt, calls_failing: f64) -> Persistence {
    let firsts_failing = (1.0 - first.succeeded.share()).max(calls_failing);
    let causes = [
        (response.waiting.rejected, response.waiting.persistence_when_full()),
        (first.errored.share(), response.persistence),
    ];
    Persistence::mixed(causes, firsts_failing * firsts_failing / calls_failing)
}

/// The wait before each retry in turn.
fn pauses(backoff: Option<Backoff>) -> impl Iterator<Item = Component> {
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
        last
    })
}

/// Follows a call from attempt to attempt. Every time is measured from the call's start.
struct Chain<'a> {
    call: &'a Call,
    service: &'a Service,
    response: &'a Response,
    timeout: f64,
    /// An attempt that gets its whole timeout.
    whole: &'a Attempt,
    /// The chance that the budget allows a retry.
    allowed: f64,
    out: Outcome,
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
    fn follow(&mut self, deadline: Component) {
        // An uncertain deadline is the same as a certain one with an uncertain start.
        let (start, expired) = Component::at(1.0, deadline.mean).minus(deadline).split(deadline.mean);
        let deadline = deadline.mean;
        self.out.failed.add(Component::at(expired.share, 0.0));
        let mut round = SmallVec::<[Sending; 6]>::new();
        round.push(Sending {
            at: start,
            always_late: true,
            repeat: 0.0,
            late_again: self.after_success(),
            error_again: 0.0,
        });
        let retry = self.call.retries();
        for (made, pause) in (1..=self.call.attempts()).zip(pauses(retry.and_then(|retry| retry.backoff))) {
            let blank = self.out.failed.blank();
            let [late, errored, dropped] = [(); 3].map(|()| blank.blank());
            let mut failures =
                Failures { always_late: Component::EMPTY, late, errored, dropped, rejected: blank.blank() };
            let sent_before = self.out.fresh;
            round.drain(..).for_each(|sending| self.send(sending, deadline, &mut failures));
            self.out.earlier += (self.out.fresh - sent_before) * (made - 1) as f64;

            let policy = retry.filter(|_| made < self.call.attempts());
            let waiting = &self.response.waiting;
            let same_queue = super::plan::group(self.service) / self.service.instances.as_f64();
            let away = self.service.retry_after.filter(|_| retry.is_some_and(|retry| retry.obey_retry_after));
            let pause_if_rejected = away.map_or(pause, |away| {
                let (shorter, longer) = pause.split(away.as_secs());
                Component::at(shorter.share, away.as_secs()).merged(longer)
            });
            let (repeat, late_again) = (
                same_queue * waiting.still_full(pause_if_rejected.mean + self.call.round_trip.as_secs()),
                same_queue * self.whole.for_waiting * waiting.still_long(self.timeout + pause.mean),
            );
            let error_again = self.response.persistence.after(pause.mean).share;
            self.sort_errors(&mut failures);
            let mut again = |at: Component, failure: Failure| {
                let is_rejection = failure == Failure::Rejected;
                let next = if policy.is_some_and(|retry| retry.covers(failure)) && at.matters() {
                    self.retry(at, if is_rejection { pause_if_rejected } else { pause }, deadline, made)
                } else {
                    self.out.failed.add(at);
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
        let Response { finals, refusals, .. } = *self.response;
        if finals + refusals > 0.0 {
            for errors in failures.errored.components() {
                self.out.failed.add(errors.times(finals));
                self.out.finals += errors.share * finals;
                failures.dropped.add(errors.times(refusals));
            }
            failures.errored = failures.errored.times((1.0 - finals - refusals).max(0.0));
        }
    }

    /// A call that is repeated follows a success, and so meets a queue that was short a moment ago. That is the
    /// reverse of a retry after a timeout: a negative share that is sure to be late, averaged over the repeats.
    fn after_success(&self) -> f64 {
        let waiting = &self.response.waiting;
        let late = self.whole.timed_out * self.whole.for_waiting / (1.0 - waiting.rejected).max(1e-9);
        let repeats = (self.call.count.get() - 1.0).max(0.0);
        if repeats == 0.0 {
            return 0.0;
        }
        let carried = waiting.still_long(self.whole.succeeded.whole().mean);
        -carried * super::plan::group(self.service) / self.service.instances.as_f64() * late * repeats
            / (1.0 + repeats * (1.0 - late).max(0.0))
    }

    fn send(&mut self, sending: Sending, deadline: f64, failures: &mut Failures) {
        let fresh = sending.at.times(1.0 - sending.repeat);
        self.out.fresh += fresh.share;
        self.out.repeats += sending.at.share * sending.repeat;
        let rejected = sending.at.times(sending.repeat + (1.0 - sending.repeat) * self.response.waiting.rejected);
        failures.rejected.add(rejected.later(self.call.round_trip.as_secs()));

        let errs = fresh.times(sending.error_again * (1.0 - self.response.waiting.rejected));
        if errs.matters() {
            let (in_time, late) = errs.then(Component { share: 1.0, ..self.whole.errored.whole() }).split(deadline);
            failures.errored.add(in_time);
            self.out.failed.add(Component::at(late.share, deadline));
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
            self.whole.succeeded.components().for_each(|time| self.out.succeeded.add(early.then(time)));
            self.whole.errored.components().for_each(|time| failures.errored.add(early.then(time)));
            self.whole.dropped.components().for_each(|time| failures.dropped.add(early.then(time)));
            if sending.always_late { failures.always_late = late } else { failures.late.add(late) }
        }
        if cut_short.matters() {
            self.note_patience(Component::at(1.0, deadline).minus(cut_short));
            let last = self.response.attempt(
                self.service,
                cut_short.times(1.0 - sending.late_again).later(self.call.round_trip.as_secs()),
                deadline,
                &self.out.failed,
            );
            last.succeeded.components().for_each(|time| self.out.succeeded.add(time));
            last.errored.components().for_each(|time| failures.errored.add(time));
            last.dropped.components().for_each(|time| failures.dropped.add(time));
            self.out.failed.add(Component::at(last.timed_out + stuck * cut_short.share, deadline));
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
        self.out.failed.add(Component { share: stopped, ..at });
        wanted.times(self.allowed)
    }

    fn note_patience(&mut self, patience: Component) {
        add_patience(&mut self.out.patience, patience.later(-self.call.round_trip.as_secs()));
    }
}

/// Adds to a short list of callers' patience. Equal ones merge, and when the list is full, the two closest.
pub(super) fn add_patience(list: &mut SmallVec<[Component; 2]>, patience: Component) {
    const MOST: usize = 8;
    let position = list.partition_point(|other| other.mean < patience.mean);
    match list.get_mut(position) {
        Some(same) if same.mean == patience.mean => *same = same.merged(patience),
        _ => list.insert(position, patience),
    }
    if list.len() > MOST {
        let blur = |&index: &usize| {
            let (a, b) = (list[index], list[index + 1]);
            ((b.mean - a.mean) / b.mean.abs().max(f64::MIN_POSITIVE)).powi(2) * a.share.min(b.share)
        };
        let closest = (0..MOST).min_by(|a, b| blur(a).total_cmp(&blur(b))).unwrap_or(0);
        let next = list.remove(closest + 1);
        list[closest] = list[closest].merged(next);
    }
}
