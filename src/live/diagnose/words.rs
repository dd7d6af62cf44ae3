//! The state and its evidence, for somebody who has just been woken.

use super::{
    Signal,
    patient::Patient,
    state::{Doubt, PastCause, Sign},
};
use crate::{
    Factor, Rate,
    base::units::{about, short},
};

/// Two rates within this share of each other are the same to a reader.
const ALIKE: f64 = 0.15;

pub(super) fn rate(per_second: f64) -> Rate {
    Rate::computed(short(per_second))
}

pub(super) fn times(factor: f64) -> Factor {
    Factor::computed((factor * 10.0).round() / 10.0)
}

impl Patient {
    /// Why to go on watching one that is healthy.
    pub fn unease(&self) -> Option<String> {
        let reading = &self.reading;
        let share_of_load = reading.now.asked() / reading.before.asked();
        if reading.spells > 1 {
            Some(format!("But {} has failed {} times in this data.", self.who(), reading.spells))
        } else if share_of_load < 0.5 {
            Some(format!("But {} gets only {} of the load that it had at first.", self.who(), about(share_of_load)))
        } else {
            None
        }
    }

    /// Without the word for the state. `since` starts with a space or is empty.
    pub fn headline(&self, since: &str) -> String {
        let who = self.who();
        let reading = &self.reading;
        let now = reading.now;
        let completed = rate(now.completed.unwrap_or(0.0));
        let used_to = rate(reading.used_to.unwrap_or(0.0));
        let success = about(now.success().unwrap_or(0.0).min(1.0));
        let way_out = reading.exit().map_or(String::new(), |exit| {
            format!(" It recovers below {} (shed {}).", rate(exit), about(1.0 - exit / now.asked()))
        });
        let cannot_tell = |states: &str, needed: &str| {
            format!("{who} is failing{since}, with {success} succeeding. To tell {states} it needs {needed}.")
        };
        match &reading.sign {
            Sign::Succeeds => {
                let unease = self.unease().map_or(String::new(), |unease| format!(" {unease}"));
                format!("{success} of the requests to {who} succeed{since}.{unease}")
            }
            Sign::ExtraWork if reading.is_slower() => format!(
                "retries keep {who} down{since}.{way_out} It used to complete {used_to}, so the cause may not be gone."
            ),
            Sign::ExtraWork if self.is_cause_gone() => {
                format!("the cause is gone, and retries keep {who} down{since}.{way_out}")
            }
            Sign::ExtraWork => {
                format!(
                    "retries keep {who} down{since}.{way_out} The data does not show whether what began it has ended."
                )
            }
            Sign::TooManyRequests => {
                format!("{who} gets {} of first attempts and completes {completed}{since}.{way_out}", rate(now.asked()))
            }
            Sign::Slower => format!("{who} completes {completed}, and used to do {used_to} or more{since}."),
            Sign::KeepsUpAndFails => {
                format!("{who} keeps up with all that it is sent, and only {success} of the requests succeed{since}.")
            }
            Sign::CompletesNothing => format!(
                "{who} completes {completed}, and used to do {used_to} or more{since}. Either it is broken, or \
                 retries keep it busy with work that it drops when callers leave. Shedding will tell."
            ),
            Sign::Draining => format!(
                "{who} is failing{since}, but completes more than it is sent, so it may be working off a backlog. Look \
                 again in a minute."
            ),
            Sign::Lacks(Signal::Succeeded | Signal::Failed) => format!(
                "there is no `succeeded` for {who}: the requests that succeed, as its callers see it. Its own metrics \
                 count work for callers who have left as success."
            ),
            Sign::Lacks(Signal::Completed) => cannot_tell(
                "impaired from metastable",
                "`completed`: the attempts that it finishes, from its own metrics",
            ),
            Sign::Lacks(Signal::Attempts | Signal::Retries) => {
                cannot_tell("impaired from metastable", "`attempts` or `retries`")
            }
            Sign::Lacks(Signal::Requests) if now.attempts.is_none() => {
                format!("there is no `requests` for {who}: the first attempts that it is sent.")
            }
            Sign::Lacks(Signal::Requests) => {
                cannot_tell("overloaded from metastable", "`requests`, which are first attempts, or `retries`")
            }
            Sign::FailsByItsOwnAccount(share) => format!(
                "{who} is failing{since}: by its own count, {} of its answers are good. To tell why, it needs its \
                 callers' view.",
                about(*share)
            ),
            Sign::NoEarlierTime => {
                cannot_tell("overloaded from impaired", "`completed` from before the trouble; start the data earlier")
            }
            Sign::NoRequests => format!("the last of the data has no requests for {who}{since}."),
            Sign::Stale => format!("the data for {who} ends early; is it still scraped?"),
            Sign::InDoubt(doubt) => self.doubt(doubt, &success),
        }
    }

    fn doubt(&self, doubt: &Doubt, success: &str) -> String {
        let who = self.who();
        match doubt {
            Doubt::TooManySuccesses => format!(
                "more requests to {who} succeed than are made, so the two are not counted alike. If the successes are a \
                 share, put % in their heading."
            ),
            Doubt::CompletesTooLittle => format!(
                "few requests to {who} fail, but it completes only {} of the {} that it is sent. They may be hanging.",
                rate(self.reading.now.completed.unwrap_or(0.0)),
                rate(self.reading.now.sent())
            ),
            Doubt::BreakerOpen(refused) => {
                format!("a circuit breaker refuses {} of the calls to {who}.", rate(*refused))
            }
            Doubt::MayBeRefusals(share) => format!(
                "{} of the answers from {who} are 4xx, and this proxy does not say how many of those are refusals (429).",
                about(share.min(1.0))
            ),
            Doubt::Disputed { by, success: other } => format!(
                "the metrics of {who} disagree: {success} of the requests succeed by one family, and {} by {by}.",
                about(*other)
            ),
            Doubt::OneCallerFails { caller, success: own_share } => {
                format!(
                    "{success} of the requests to {who} succeed, but only {} of those from {caller}.",
                    about(*own_share)
                )
            }
            Doubt::Data(why) => format!("{success} of the requests to {who} succeed, but {why}."),
        }
    }

    /// Whether the data shows it.
    pub fn is_cause_gone(&self) -> bool {
        self.reading.past_cause.is_some() && !self.reading.is_slower()
    }

    pub fn evidence(&self) -> Vec<String> {
        let reading = &self.reading;
        let now = reading.now;
        let compared = |is: f64, was: Option<f64>| match was {
            None => rate(is).to_string(),
            Some(was) if (is - was).abs() <= ALIKE * was => format!("{}, as before ({})", rate(is), rate(was)),
            Some(was) => format!("{}, and {} before", rate(is), rate(was)),
        };
        let mut lines = Vec::new();
        if let Some(requests) = now.requests {
            lines.push(format!("First attempts: {}.", compared(requests, reading.before.requests)));
        }
        lines.extend(self.combined.inferences.iter().map(|inference| {
            format!(
                "Those of {} are inferred: its own requests, times the {} calls that it made for each while healthy.",
                inference.caller,
                Factor::computed((inference.calls_per_request * 100.0).round() / 100.0)
            )
        }));
        if let Some(attempts) = now.attempts {
            let amplification = now.amplification().filter(|&factor| factor >= 1.05);
            let more = amplification.map_or(String::new(), |factor| format!(", {} times as many", times(factor)));
            lines.push(format!("With retries: {}{more}.", rate(attempts)));
        }
        if let Some(completed) = now.completed {
            lines.push(format!("Completed: {}.", compared(completed, reading.before.completed)));
        }
        if let Some(succeeded) = now.succeeded {
            let share = now.success().filter(|_| now.requests.is_some());
            let share =
                share.map_or(String::new(), |share| format!(", which is {} of the requests", about(share.min(1.0))));
            lines.push(format!("Succeeded: {}{share}.", rate(succeeded)));
        }
        lines.extend(reading.past_cause.filter(|_| reading.sign == Sign::ExtraWork).map(|cause| match cause {
            PastCause::Spike(peak) => format!("It began with a spike to {}, which is over.", rate(peak)),
            PastCause::SlowSpell(low) => format!("It began with a slow spell, down to {}, which is over.", rate(low)),
        }));
        lines
    }
}
