//! One service as a Markov chain over the attempts in it and the retries that are on their way.
//!
//! An attempt that finds n ahead times out with the exact chance for that n, and its retry comes after an exponential
//! time. That ignores that neighbours time out together, which matters little on the way up and greatly on the way down.
//! So the chain gives only the time to collapse.

use std::fmt::Write;

use statrs::function::gamma::checked_gamma_ur;

use super::banded::mean_time;
use crate::{Error, ErrorKind, Model, Rate, Seconds, model::*};

/// Products of states and the square of the band: some seconds of work.
const MOST_WORK: f64 = 1e10;

/// A model as a continuous-time Markov chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    arrivals: f64,
    /// By the number inside: the rate of completions, and the chances that a first attempt and a retry which
    /// arrive then lead to a further retry.
    inside: Vec<(f64, [f64; 2])>,
    /// The rate at which each pending retry comes.
    returning: f64,
    most_pending: usize,
    pub(super) mean: f64,
    /// How much the answer changed when `most_pending` was last raised.
    pub(super) unsettled: f64,
}

answer! {
    /// Where the chain tends to go from one state.
    Drift {
        /// The attempts at the service.
        inside: u64,
        /// The retries on their way.
        pending: u64,
        /// The mean change in the first, a second.
        inside_change: f64,
        /// The same for the second.
        pending_change: f64,
    }
}

fn refuse(model: &Model) -> Result<(Rate, Seconds), Error> {
    let refusal = |path: String| {
        Error::new(ErrorKind::Model, "the chain cannot express this; use --method simulation").at_path(path)
    };
    let (parts, service, client) = (model.parts(), model.service(0), &model.parts().clients[0]);
    let (at, call) = (model.service_path(0), model.call_path(&model.graph().sites[0]));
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
    match (
        unfit.chain(model.settings_beyond_bounds().into_iter().map(|(path, _)| path)).next(),
        client.load,
        service.work,
    ) {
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
    let own = (0..200).map(|step| -(1.0 - (f64::from(step) + 0.5) / 200.0).ln());
    (own.map(|own| erlang(turns, workers * (time - own))).sum::<f64>() / 200.0).max((-time).exp())
}

impl Chain {
    /// Solves it for `collapsed_at` waiting. Without `most_pending`, that is raised until it makes no difference.
    pub(super) fn new(model: &Model, collapsed_at: u64, most_pending: Option<u64>) -> Result<Self, Error> {
        let ((rate, work), call, workers) =
            (refuse(model)?, &model.parts().clients[0].call, model.service(0).workers.as_f64());
        let (size, timeout) = (workers + collapsed_at as f64, call.patience());
        let affords =
            |pending: usize| size * (pending + 1) as f64 * (size.min(pending as f64) + 2.0).powi(2) <= MOST_WORK;
        if size > 100_000.0 || !affords(most_pending.unwrap_or(0).min(1 << 30) as usize) {
            return Err(Error::new(ErrorKind::Limit, "the chain would be too large; use --method simulation"));
        }
        let retry = call.retries().filter(|retry| retry.covers(Failure::Timeout) && timeout.is_finite());
        let retries = retry.map_or(0, |_| call.attempts() - 1);
        let pauses = retry
            .and_then(|retry| retry.backoff)
            .into_iter()
            .flat_map(|backoff| (1..=retries).map(move |retry| backoff.extremes(retry)));
        let pause = pauses.map(|(least, most)| (least + most) / 2.0).sum::<f64>() / retries.max(1) as f64;
        let state =
            |inside: f64| {
                let late = outlasts((inside + 1.0 - workers).max(0.0), workers, timeout / work.as_secs());
                // Of the retries that there are while this share times out, those that are not the last.
                let (last, all) = (0..retries).fold((0.0, 0.0), |(last, all), retry| {
                    if retry == 0 { (1.0, 1.0) } else { (last * late, all + last * late) }
                });
                (
                    inside.min(workers) / work.as_secs(),
                    if retries > 0 { [late, late * (1.0 - last / all)] } else { [0.0; 2] },
                )
            };
        let mut chain = Self {
            arrivals: rate.as_per_second(),
            inside: (0..size as u32).map(|inside| state(inside.into())).collect(),
            returning: (timeout + pause).recip(),
            most_pending: most_pending.unwrap_or(8 * retries.min(1)) as usize,
            mean: 0.0,
            unsettled: 0.0,
        };
        chain.mean = chain.solve();
        while most_pending.is_none() && retries > 0 && affords(chain.most_pending * 3 / 2) {
            chain.most_pending = chain.most_pending * 3 / 2;
            let mean = chain.solve();
            chain.unsettled = (std::mem::replace(&mut chain.mean, mean) / mean - 1.0).abs();
            if chain.unsettled < 1e-4 || !mean.is_finite() {
                break;
            }
        }
        Ok(chain)
    }

    /// The changes in the two counts that can happen, with their rates. Beyond the cut-off, a retry is forgotten.
    fn moves(&self, inside: usize, pending: usize) -> impl Iterator<Item = (isize, isize, f64)> + use<> {
        let ((completing, [first, again]), returning) = (self.inside[inside], self.returning * pending as f64);
        let first = first * f64::from(pending < self.most_pending);
        let moves = [
            (1, 0, self.arrivals * (1.0 - first) + returning * again),
            (1, 1, self.arrivals * first),
            (1, -1, returning * (1.0 - again)),
            (-1, 0, completing),
        ];
        moves.into_iter().filter(|&(.., rate)| rate > 0.0)
    }

    fn solve(&self) -> f64 {
        let (long, wide) = (self.inside.len(), self.most_pending + 1);
        // The shorter side varies fastest, which makes the band narrow.
        let [across, along] = if wide <= long { [wide, 1] } else { [1, long] };
        mean_time(long * wide, across + along, |state| {
            let (inside, pending) = (state / across % long, state / along % wide);
            self.moves(inside, pending).map(move |(more, retries, rate)| {
                let to = state.wrapping_add_signed(more * across as isize + retries * along as isize);
                ((more < 0 || inside + 1 < long).then_some(to), rate)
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
            "ctmc\n\nmodule service\n  n : [0..{top}] init 0; // attempts inside\n  r : [0..{}] init 0; // retries on their way\n",
            most.max(&1)
        );
        let mut line = |guard: String, rate: f64, times: &str, update: &str| {
            // Writing to a string cannot fail.
            let _ = (rate > 1e-200).then(|| writeln!(text, "  [] {guard} -> {rate:e}{times} : {update};"));
        };
        for (n, &(completing, [first, again])) in self.inside.iter().enumerate() {
            line(format!("n={n}"), completing, "", "(n'=n-1)");
            line(format!("n={n} & r<{most}"), arrivals * (1.0 - first), "", "(n'=n+1)");
            line(format!("n={n} & r<{most}"), arrivals * first, "", "(n'=n+1) & (r'=r+1)");
            line(format!("n={n} & r={most}"), *arrivals, "", "(n'=n+1)");
            line(format!("n={n} & r>0"), returning * again, "*r", "(n'=n+1)");
            line(format!("n={n} & r>0"), returning * (1.0 - again), "*r", "(n'=n+1) & (r'=r-1)");
        }
        text + &format!(
            "  [] n={top} -> 1 : true;\nendmodule\n\nlabel \"collapsed\" = n={top};\n\nrewards \"time\"\n  true : 1;\nendrewards\n"
        )
    }
}
