//! Timeouts, retries, queues, pools and instances for every hop at once.
//!
//! Rules of thumb give the values, a search clears any weak point that is left, and the whole check has the last word.

mod capacity;
mod draft;
mod queues;
mod retries;
mod timeouts;

use draft::Draft;
pub use draft::Tuned;
use fieldwork::Fieldwork;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Model, Probability, Rate, Seconds,
    base::{error::counted, json::AsNumber},
    engines::{fixed_point::nominal, sim::Simulation},
    model::Scenario,
    studies::fix::clear_weak_points,
    verdict::{
        advice::remedies::Approach,
        check::{Report, Verdict, judged, simulated_day},
    },
};

/// How far to go. The later ones keep more of what there is, or add more capacity.
#[derive(Clone, Copy)]
struct Style {
    /// The most that a service may be used with one instance lost.
    busiest: f64,
    /// Whether retries, and then timeouts and queues, may be cut.
    cuts_retries: bool,
    cuts_waits: bool,
}

const STYLES: [Style; 5] = [
    Style { busiest: 0.8, cuts_retries: true, cuts_waits: true },
    Style { busiest: 0.8, cuts_retries: false, cuts_waits: true },
    Style { busiest: 0.6, cuts_retries: false, cuts_waits: true },
    Style { busiest: 0.6, cuts_retries: false, cuts_waits: false },
    Style { busiest: 0.4, cuts_retries: false, cuts_waits: false },
];
/// It must also be free of weak points with this much more load.
const MARGIN: f64 = 1.1;

/// The result of a [`Tune`].
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Tuning {
    /// The answer in a sentence.
    headline: String,
    /// Whether values were found that pass. `None` if the model cannot be judged.
    #[field(copy)]
    passes: Option<bool>,
    /// Those values, each with its reason. Empty if none pass, or none is needed.
    changes: Vec<Tuned>,
    /// The verdict with them.
    #[field(copy)]
    verdict: Option<Verdict>,
    /// The load below which it then always recovers.
    #[field(copy)]
    exit_load: Option<Rate>,
    /// The share of requests that succeed on a normal day without them, and with them.
    #[field(copy)]
    success_before: Probability,
    /// The second of those.
    #[field(copy)]
    success_after: Option<Probability>,
    /// The time within which 99% of the requests then end.
    #[field(copy)]
    p99: Option<Seconds>,
}

impl Serialize for Tuning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "passes": self.passes(),
            "set": self.changes.iter().map(|change| (change.path(), change.to())).collect::<IndexMap<_, _>>(),
            "changes": self.changes(),
            "verdict": self.verdict(),
            "exit_load_per_s": self.exit_load().as_number(),
            "success_before": self.success_before().as_number(),
            "success_after": self.success_after().as_number(),
            "p99_s": self.p99().as_number(),
        });
        object.serialize(serializer)
    }
}

/// Chooses the settings of a whole system from its load and a latency objective.
///
/// ```
/// use tipover::{Model, tune::Tune};
///
/// let model = Model::from_ron(include_str!("../../../models/checkout.ron"))?;
/// let settings = Vec::from_iter(Tune::new(&model).run().changes().iter().map(|own| own.setting()));
/// assert_eq!(tipover::check(&model.with_settings(&settings)?).passes(), Some(true));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tune<'a> {
    model: &'a Model,
    load: Option<Rate>,
    latency: Option<Seconds>,
}

/// Whether a draft is known to fail, and why.
type Refusal = (Option<bool>, String);

impl<'a> Tune<'a> {
    /// For the model's own load, and within its clients' timeouts.
    pub fn new(model: &'a Model) -> Self {
        Self { model, load: None, latency: None }
    }

    setters! {
        /// The requests a second of all clients together.
        load(Rate),
        /// The time within which 99% of the requests must end.
        latency(Seconds),
    }

    /// Makes the choice, and checks it.
    pub fn run(&self) -> Tuning {
        let day = simulated_day(self.model);
        // Against a system that is down, any loss would look like a gain.
        let before = if day.healthy {
            day.success()
        } else {
            self.model.parts().clients.values().map(|client| client.healthy.get()).fold(0.0, f64::max)
        };
        let success_before = Probability::computed(day.success());
        let mut failure = Tuning {
            headline: String::new(),
            passes: Some(false),
            changes: Vec::new(),
            verdict: None,
            exit_load: None,
            success_before,
            success_after: None,
            p99: None,
        };
        let mut why =
            self.model.provenance().doubts.first().map(|doubt| (None, format!("It cannot be judged: {doubt}.")));
        let mut tried = Vec::new();
        for style in STYLES.into_iter().filter(|_| self.model.provenance().doubts.is_empty()) {
            let draft = self.draft(style);
            if tried.contains(&draft.model) {
                continue;
            }
            tried.push(draft.model.clone());
            match self.finish(draft, before) {
                Ok((draft, report, p99)) => return success(draft, &report, p99, success_before),
                Err(reason) => why = Some(reason),
            }
        }
        if let Some((passes, why)) = why {
            failure.passes = passes;
            failure.headline = format!("No settings were found that pass. {why}");
        }
        failure
    }

    fn draft(&self, style: Style) -> Draft<'a> {
        let mut draft = Draft::new(self.model);
        if let Some(load) = self.load {
            draft.set_load(load);
        }
        retries::choose(&mut draft, style.cuts_retries);
        capacity::size(&mut draft, style.busiest);
        if style.cuts_waits {
            timeouts::nest(&mut draft, self.latency);
            queues::limit(&mut draft);
        }
        draft
    }

    fn finish(&self, mut draft: Draft<'a>, before: f64) -> Result<(Draft<'a>, Report, Option<Seconds>), Refusal> {
        let keeps_success = |success: f64| {
            if success >= before - chance_in(before) {
                Ok(())
            } else {
                Err((
                    Some(false),
                    format!(
                        "The best lets {} of the requests succeed, and {} do now.",
                        Probability::computed(success),
                        Probability::computed(before)
                    ),
                ))
            }
        };
        let is_quick = |model: &Model| match (self.latency, self.latency.and_then(|_| p99(model))) {
            (Some(most), Some(seen)) if seen > most => Err((
                Some(false),
                format!(
                    "99% of the requests take up to {seen} even with room to spare, and the objective is {most}. The work itself has to be quicker."
                ),
            )),
            (Some(_), None) => Err((None, "Its latency could not be simulated within the effort allowed.".to_owned())),
            (_, seen) => Ok(seen),
        };
        keeps_success(simulated_day(&draft.model).success())?;
        let mut seen = is_quick(&draft.model)?;
        let changes = [Approach::Retries, Approach::Capacity]
            .into_iter()
            .find_map(|approach| clear_weak_points(&draft.model, MARGIN, approach));
        for change in changes.into_iter().flatten() {
            let reason = format!("With the rest in place, a slow spell still left it down: {}.", change.action);
            for setting in &change.settings {
                draft.set(setting.path(), setting.value(), &reason);
            }
            seen = None;
        }
        let report = judged(&draft.model);
        match (report.passes(), report.verdict()) {
            (Some(true), Verdict::Stable) => keeps_success(report.equilibria()[0].success().get())?,
            (passes, _) => return Err((passes.map(|_| false), report.shortfall())),
        }
        let seen = seen.map_or_else(|| is_quick(&draft.model), |time| Ok(Some(time)))?;
        Ok((draft, report, seen))
    }
}

/// How far two simulated days can differ in their share of successes by chance: three deviations, and three requests.
fn chance_in(success: f64) -> f64 {
    const REQUESTS_IN_A_DAY: f64 = 10_000.0;
    3.0 * (2.0 * success * (1.0 - success) / REQUESTS_IN_A_DAY).sqrt() + 3.0 / REQUESTS_IN_A_DAY
}

fn success(draft: Draft<'_>, report: &Report, p99: Option<Seconds>, success_before: Probability) -> Tuning {
    let changes = draft.changes();
    let exit_load = report.exit().map(|exit| exit.load());
    let room = exit_load.map_or(String::new(), |load| format!(", and recovers below {load}"));
    let quick = p99.map_or(String::new(), |time| format!(" 99% of the requests take under {time}."));
    let headline = match changes.len() {
        0 => format!("Nothing to change: it is stable at {}{room}.{quick}", report.load()),
        count => format!("With {} it is stable at {}{room}.{quick}", counted(count, "change"), report.load()),
    };
    let success_after = report.equilibria().first().map(|state| state.success());
    Tuning {
        headline,
        passes: Some(true),
        changes,
        verdict: Some(report.verdict()),
        exit_load,
        success_before,
        success_after,
        p99,
    }
}

/// In the second half of a run, when caches are warm.
fn p99(model: &Model) -> Option<Seconds> {
    let idle = nominal(model);
    let slowest = idle.services.iter().map(|service| service.response).fold(1e-6, f64::max);
    let half = (20_000.0 / idle.requests).max(30.0 * slowest).min(1e6);
    let scenario = Scenario::new(Seconds::computed(2.0 * half));
    let run = Simulation::new(model)
        .play(scenario)
        .ok()?
        .interval(Seconds::computed(half))
        .max_attempts(50_000_000)
        .run()
        .ok()?;
    run.timeline().get(1).filter(|_| run.stopped().is_none())?.latency().map(|latency| latency.p99())
}
