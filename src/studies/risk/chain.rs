//! One service as a Markov chain over the attempts in it and the retries that are waiting out their backoff.
//!
//! A long queue is mostly the result of slow work, so the chance of a timeout cannot be read forwards from the queue that
//! an attempt finds. It can be read backwards: a queue looks the same in reversed time, so with n inside, attempts
//! reach the age of the timeout at the rate at which those n would still be leaving one timeout from now. That is an
//! Erlang tail. It ignores that neighbours time out together, which matters little on the way up and greatly on the way
//! down. So the chain gives only the time to collapse.

use std::fmt::Write;

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;
use statrs::function::gamma::checked_gamma_ur;

use super::{MeanTime, banded::mean_time};
use crate::{Error, Model, Rate, Seconds, model::*};

/// Products of states and the square of the band: some seconds of work.
const MOST_WORK: f64 = 1e10;
/// With retries, the real time has been up to so many times shorter, and longer. `benches/chain.rs` measures this.
const ERROR: [f64; 2] = [7.0, 4.0];

/// A model as a continuous-time Markov chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    arrivals: f64,
    /// By the number inside: the rates of completions, and of timeouts that are retried.
    inside: Vec<(f64, f64)>,
    /// The rate at which each pending retry comes.
    returning: f64,
    most_pending: usize,
    mean: f64,
    /// How much the answer changed when `most_pending` was last raised. It is 1 if that was fixed.
    unsettled: f64,
}

impl Serialize for Chain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "states": self.states(),
            "drift": self.drift(),
        });
        object.serialize(serializer)
    }
}

/// Where the chain tends to go from one state.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Drift {
    /// The attempts at the service.
    inside: u64,
    /// The retries in their backoff.
    pending: u64,
    /// The mean change in the first, a second.
    #[serde(rename = "inside_per_s")]
    inside_change: f64,
    /// The same for the second.
    #[serde(rename = "pending_per_s")]
    pending_change: f64,
}

fn refuse(model: &Model) -> Result<(Rate, Seconds), Error> {
    let refusal = |path: String| {
        Error::model("the chain cannot express this; use simulation").with_option("method").at_path(path)
    };
    let parts = model.parts();
    let service = model.service(0);
    let client = &model.parts().clients[0];
    let at = model.service_path(0);
    let call = model.call_path(&model.graph().sites[0]);
    let unfit = [
        (parts.services.len() > 1, "services".to_owned()),
        (parts.clients.len() > 1, "clients".to_owned()),
        (service.errors.get() > 0.0, format!("{at}.errors")),
        (service.cancels, format!("{at}.cancels")),
        (service.queue.order != Order::Fifo, format!("{at}.queue.order")),
        (service.queue.min_time_left.is_some(), format!("{at}.queue.min_time_left")),
        (client.call.deadline.is_some(), format!("{call}.deadline")),
        (client.call.count.get() != 1.0, format!("{call}.count")),
        (client.call.budget().is_some(), format!("{call}.retry.budget")),
    ];
    let unfit = unfit.into_iter().filter(|(is_so, _)| *is_so).map(|(_, path)| path);
    let mut unfit = unfit.chain(model.settings_beyond_bounds().into_iter().map(|(path, _)| path));
    match (unfit.next(), client.load, service.work) {
        (Some(path), ..) => Err(refusal(path)),
        (_, Load::Poisson(rate), Work::Exponential(mean)) if mean > Seconds::ZERO => Ok((rate, mean)),
        (_, Load::Poisson(_), _) => Err(refusal(format!("{at}.work"))),
        _ => Err(refusal(path::join("clients", parts.clients.name(0)) + ".load")),
    }
}

/// The chance that `turns` departures from full workers, and then one's own work, outlast `time` mean works.
fn outlasts(turns: f64, workers: f64, time: f64) -> f64 {
    let erlang = |stages: f64, time: f64| if time > 0.0 { checked_gamma_ur(stages, time).unwrap_or(0.0) } else { 1.0 };
    if turns == 0.0 || time.is_infinite() {
        return (-time).exp();
    } else if workers == 1.0 {
        return erlang(turns + 1.0, time);
    }
    // Over the quantiles of the own work, since the closed form subtracts.
    let works = (0..200).map(|step| -(1.0 - (f64::from(step) + 0.5) / 200.0).ln());
    (works.map(|work| erlang(turns, workers * (time - work))).sum::<f64>() / 200.0).max((-time).exp())
}

impl Chain {
    /// Solves it for `collapsed_at` waiting. Without `most_pending`, that is raised until it makes no difference.
    pub(super) fn new(model: &Model, collapsed_at: u64, most_pending: Option<u64>) -> Result<Self, Error> {
        let (rate, work) = refuse(model)?;
        let call = &model.parts().clients[0].call;
        let workers = model.service(0).workers.as_f64();
        let size = workers + collapsed_at as f64;
        let timeout = call.patience();
        let affords =
            |pending: usize| size * (pending + 1) as f64 * (size.min(pending as f64) + 2.0).powi(2) <= MOST_WORK;
        if size > 100_000.0 || !affords(most_pending.unwrap_or(0).min(1 << 30) as usize) {
            return Err(Error::limit("the chain would be too large; use simulation").with_option("method"));
        }
        let retry = call.retries().filter(|retry| retry.covers(Failure::Timeout) && timeout.is_finite());
        let retries = retry.map_or(0, |_| call.attempts() - 1);
        // On the way up nearly every retry is a first retry.
        let pause = retry.and_then(|retry| retry.backoff).map(|backoff| backoff.extremes(1));
        let pause = pause.map_or(0.0, |(least, most)| (least + most) / 2.0);
        let state = |inside: f64| {
            let completing = inside.min(workers) / work.as_secs();
            let late = outlasts((inside - workers).max(0.0), workers, timeout / work.as_secs());
            (completing, (completing * late).min(rate.as_per_second() * retries as f64))
        };
        let has_backoff = pause > 0.0;
        let mut chain = Self {
            arrivals: rate.as_per_second(),
            inside: (0..size as u32).map(|inside| state(inside.into())).collect(),
            returning: if has_backoff { pause.recip() } else { 0.0 },
            most_pending: if has_backoff { most_pending.unwrap_or(8) as usize } else { 0 },
            mean: 0.0,
            unsettled: f64::from(has_backoff),
        };
        chain.mean = chain.solve();
        while most_pending.is_none() && has_backoff && affords(chain.most_pending * 3 / 2) {
            chain.most_pending = chain.most_pending * 3 / 2;
            let mean = chain.solve();
            chain.unsettled = (std::mem::replace(&mut chain.mean, mean) / mean - 1.0).abs();
            if chain.unsettled < 1e-4 || !mean.is_finite() {
                break;
            }
        }
        Ok(chain)
    }

    fn has_retries(&self) -> bool {
        self.inside.iter().any(|&(_, retried)| retried > 1e-12 * self.arrivals)
    }

    /// The mean time to collapse, with the measured error as its interval.
    pub(super) fn time(&self) -> MeanTime {
        match self.mean {
            ..1e300 if self.has_retries() => MeanTime::roughly(self.mean, ERROR),
            ..1e300 => MeanTime::exactly(self.mean),
            _ => MeanTime::at_least(1e100),
        }
    }

    pub(super) fn caveats(&self) -> impl Iterator<Item = String> {
        let [shorter, longer] = ERROR;
        let error = format!(
            "with retries the chain is approximate: simulation has given from {shorter} times shorter to {longer} times longer"
        );
        let cut = "the cut-off on pending retries may matter; those beyond it come at once";
        [self.has_retries().then_some(error), (self.unsettled > 0.01).then(|| cut.to_owned())].into_iter().flatten()
    }

    /// The changes in the two counts that can happen, with their rates. Beyond the cut-off, a retry comes at once.
    fn moves(&self, inside: usize, pending: usize) -> impl Iterator<Item = (isize, isize, f64)> + use<> {
        let (completing, retried) = self.inside[inside];
        let [waits, comes] = if pending < self.most_pending { [retried, 0.0] } else { [0.0, retried] };
        let moves = [
            (1, 0, self.arrivals + comes),
            (0, 1, waits),
            (1, -1, self.returning * pending as f64),
            (-1, 0, completing),
        ];
        moves.into_iter().filter(|&(.., rate)| rate > 0.0)
    }

    fn solve(&self) -> f64 {
        let long = self.inside.len();
        let wide = self.most_pending + 1;
        // The shorter side varies fastest, which makes the band narrow.
        let [across, along] = if wide <= long { [wide, 1] } else { [1, long] };
        mean_time(long * wide, across + along, |state| {
            let inside = state / across % long;
            let pending = state / along % wide;
            self.moves(inside, pending).map(move |(more, retries, rate)| {
                let to = state.wrapping_add_signed(more * across as isize + retries * along as isize);
                ((more <= 0 || inside + 1 < long).then_some(to), rate)
            })
        })
    }

    /// How many it has, short of the collapse.
    pub fn states(&self) -> u64 {
        (self.inside.len() * (self.most_pending + 1)) as u64
    }

    /// The drift on a grid of at most 21 by 21 states.
    pub fn drift(&self) -> Vec<Drift> {
        let grid = |last: usize| (0..=last).step_by(last.div_ceil(20).max(1));
        let at = |inside: usize, pending: usize| {
            let change = |sum: (f64, f64), (more, retries, rate): (isize, isize, f64)| {
                (sum.0 + more as f64 * rate, sum.1 + retries as f64 * rate)
            };
            let (inside_change, pending_change) = self.moves(inside, pending).fold((0.0, 0.0), change);
            Drift { inside: inside as u64, pending: pending as u64, inside_change, pending_change }
        };
        grid(self.inside.len() - 1)
            .flat_map(|inside| grid(self.most_pending).map(move |pending| at(inside, pending)))
            .collect()
    }

    /// In the PRISM language. The time to collapse is `R=? [F "collapsed"]`.
    pub fn to_prism(&self) -> String {
        let Self { arrivals, returning, most_pending: most, .. } = self;
        let top = self.inside.len();
        let mut text = format!(
            "ctmc\n\nmodule service\n  n : [0..{top}] init 0; // attempts inside\n  r : [0..{}] init 0; // retries in their backoff\n",
            most.max(&1)
        );
        let mut line = |guard: String, rate: f64, times: &str, update: &str| {
            // Writing to a string cannot fail.
            let _ = (rate > 1e-200).then(|| writeln!(text, "  [] {guard} -> {rate:e}{times} : {update};"));
        };
        for (n, &(completing, retried)) in self.inside.iter().enumerate() {
            line(format!("n={n}"), completing, "", "(n'=n-1)");
            line(format!("n={n} & r<{most}"), *arrivals, "", "(n'=n+1)");
            line(format!("n={n} & r<{most}"), retried, "", "(r'=r+1)");
            line(format!("n={n} & r={most}"), arrivals + retried, "", "(n'=n+1)");
            line(format!("n={n} & r>0"), *returning, "*r", "(n'=n+1) & (r'=r-1)");
        }
        text + &format!(
            "  [] n={top} -> 1 : true;\nendmodule\n\nlabel \"collapsed\" = n={top};\n\nrewards \"time\"\n  true : 1;\nendrewards\n"
        )
    }
}
