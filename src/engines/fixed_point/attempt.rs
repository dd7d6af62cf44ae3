//! How one attempt ends, given the state of the service that it is sent to.

use super::{
    component::Component,
    mechanisms::queue::Waiting,
    serving::Serving,
    times::{TIE, Times},
    work,
};
use crate::model::Service;

/// A service as the callers of one of its endpoints see it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Response<'a> {
    pub service: &'a Service,
    pub waiting: &'a Waiting,
    pub serving: &'a Serving,
}

/// The ends of a share of attempts, and when they come.
pub(super) struct Attempt {
    pub succeeded: Times,
    pub errored: Times,
    /// Rejected after waiting, for want of time left.
    pub dropped: Times,
    pub timed_out: f64,
    /// The share of the timeouts that would not have happened without the wait.
    pub for_waiting: f64,
}

impl Response<'_> {
    /// The attempts in `sent` that the queue accepts, if their caller leaves at `leaves`. `blank` gives the cells.
    pub fn attempt(&self, sent: Component, leaves: f64, blank: &Times) -> Attempt {
        let Self { service, serving, .. } = *self;
        let limit = leaves * (1.0 + TIE);
        let mut succeeded = blank.blank();
        let mut errored = blank.blank();
        let mut dropped = blank.blank();
        let mut timed_out = sent.share * self.waiting.stranded;
        let mut late_anyway = 0.0;
        if let Some(max_wait) = service.queue.max_wait {
            let (in_time, late) = sent.then(Component::at(self.waiting.expired, max_wait.as_secs())).split(limit);
            dropped.add(in_time);
            timed_out += late.share;
        }
        for wait in self.waiting.all_waits() {
            let mut end = |ends: &mut Times, (in_time, late): (Component, Component)| {
                ends.add(in_time);
                timed_out += late.share;
                if wait.mean == 0.0 {
                    late_anyway += late.share / wait.share * (1.0 - self.waiting.rejected);
                }
            };
            let mut taken = sent.then(wait);
            if let Some(needed) = service.queue.min_time_left {
                let (served, refused) = taken.split(limit - needed.as_secs());
                end(&mut dropped, refused.split(limit));
                taken = served;
            }
            if !taken.matters() {
                continue;
            }
            // The one case that a user can check by hand, and that decides `broken`, is worked out exactly.
            if taken.variance == 0.0 && service.calls.is_empty() {
                let in_time = work::between(serving.work, f64::NEG_INFINITY, limit - taken.mean);
                let (in_time, late) = (taken.then(in_time), taken.times(1.0 - in_time.share));
                end(&mut succeeded, (in_time.times(service.spared()), late));
                end(&mut errored, (in_time.times(1.0 - service.spared()), Component::EMPTY));
            } else {
                let least = if taken.variance == 0.0 { taken.mean } else { 0.0 };
                for rest in serving.ends.succeeded.components() {
                    end(&mut succeeded, taken.then(rest).split_above(least, limit));
                }
                for rest in serving.ends.failed.components() {
                    end(&mut errored, taken.then(rest).split_above(least, limit));
                }
            }
        }
        let for_waiting = if timed_out > late_anyway { 1.0 - late_anyway / timed_out } else { 0.0 };
        Attempt { succeeded, errored, dropped, timed_out, for_waiting }
    }
}
