//! Everything that a check finds out.

use std::sync::Arc;

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{
    Assessment, Blast, Finding, LoopStep, Margin, Method, RequirementResult, Sensitivity, SolverOpinion, Verdict,
    Witness,
    headline::{self, Answer},
    requirements::all_hold,
    sensitivity::Weighed,
    sustaining::sustaining_loop,
    threshold::Threshold,
};
use crate::{
    base::{
        error::counted,
        json::{AsNumber, as_number},
        units::{Factor, Probability, Rate, Ratio, Seconds},
    },
    engines::survey::{Caveat, CaveatKind, Caveats, EquilibriumKind, Interval, Snapshot},
    model::{Accepted, Model},
    verdict::advice::findings,
};

/// The result of a [`check`](crate::check()).
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Report {
    #[field(skip)]
    name: Option<String>,
    /// The one-word answer.
    #[field(copy)]
    pub(super) verdict: Verdict,
    /// How the verdict and the thresholds were found.
    #[field(copy)]
    pub(super) method: Method,
    /// The answer in one sentence.
    pub(super) headline: String,
    /// The requests a second of all clients together.
    #[field(copy)]
    pub(super) load: Rate,
    /// The highest load at and below which only healthy states exist. `None` if no load is too much; zero if broken.
    #[field(copy)]
    pub(super) exit: Option<Threshold>,
    /// The highest load at which a healthy state exists. `None` if no load is too much; zero if broken.
    #[field(copy)]
    pub(super) tip: Option<Threshold>,
    /// The service whose capacity runs out. `None` if no service gets any load.
    pub(super) bottleneck: Option<String>,
    /// Every service that can keep the system down by itself at this load, the lowest exit load first.
    pub(super) weak_points: Vec<WeakPoint>,
    /// How each service was judged, in the order of the model.
    pub(super) coverage: Vec<Coverage>,
    /// By falling success.
    pub(super) equilibria: Vec<Equilibrium>,
    /// What keeps the system down in its worst state. Empty if it has no bad state at this load.
    pub(super) sustaining_loop: Vec<LoopStep>,
    /// Settings that invite trouble, the gravest first. They do not change the verdict.
    pub(super) findings: Vec<Finding>,
    /// For each finding.
    #[field(skip)]
    at_weak_points: Vec<bool>,
    /// One result for each entry of the model's `require` list.
    pub(super) requirements: Vec<RequirementResult>,
    #[field(skip)]
    pub(super) caveats: Caveats,
    /// The slowest recovery from a bad minute, if that was simulated.
    pub(super) bad_minute: Option<BadMinute>,
    /// The two or three guesses with which the verdict is likeliest to change.
    pub(super) hangs_on: Vec<Sensitivity>,
    /// The findings that the model accepts, which are not among the others.
    pub(super) accepted: Vec<Finding>,
    /// Up to three numbers that are within 20% of changing the verdict, the nearest first.
    pub(super) cliffs: Vec<Margin>,
    /// How far trouble in one cell spreads, if the model has cells.
    pub(super) blast_radius: Vec<Blast>,
    /// What the simulator found, unless it was not asked.
    pub(super) witness: Option<Witness>,
    /// The solver's second opinion, if the model was simulated and the solver can follow it.
    pub(super) solver: Option<SolverOpinion>,
    #[field(skip)]
    found: Found,
}

/// What a report was made from, so that further studies need not find it again.
#[derive(Clone)]
struct Found(Arc<Assessment>);

/// Reports that say the same are equal.
impl PartialEq for Found {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for Found {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "summary": self.headline(),
            "name": self.name,
            "verdict": self.verdict(),
            "method": self.method(),
            "load_per_s": self.load().as_number(),
            "exit_scale": self.exit.map(|exit| exit.scale()),
            "tip_scale": self.tip.map(|tip| tip.scale()),
            "exit_scale_low": self.exit.map(|exit| exit.scale_low()),
            "exit_scale_high": self.exit.and_then(|exit| exit.scale_high()),
            "tip_scale_low": self.tip.map(|tip| tip.scale_low()),
            "tip_scale_high": self.tip.and_then(|tip| tip.scale_high()),
            "exit_is_lower_bound": self.exit.is_some_and(|exit| exit.is_lower_bound()),
            "tip_is_lower_bound": self.tip.is_some_and(|tip| tip.is_lower_bound()),
            "exit_load_per_s": self.exit.map(|exit| exit.load()).as_number(),
            "tip_load_per_s": self.tip.map(|tip| tip.load()).as_number(),
            "bad_minute": self.bad_minute(),
            "bottleneck": self.bottleneck(),
            "weak_points": self.weak_points(),
            "requirements": self.requirements(),
            "caveats": self.caveats(),
            "hangs_on": self.hangs_on(),
            "cliffs": self.cliffs(),
            "blast_radius": self.blast_radius(),
            "equilibria": self.equilibria(),
            "loop": self.sustaining_loop(),
            "witness": self.witness(),
            "solver": self.solver(),
            "findings": self.findings(),
            "accepted": self.accepted(),
            "coverage": self.coverage(),
        });
        object.serialize(serializer)
    }
}

/// The slowest recovery from one service being ten times slower for a minute.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct BadMinute {
    /// That service.
    service: String,
    /// The time from the end of that minute until the system is healthy. `None` if it never is.
    #[field(copy)]
    #[serde(rename = "recovery_s", serialize_with = "as_number")]
    recovery: Option<Seconds>,
}

/// A service that can keep the system down by itself.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct WeakPoint {
    /// Its name.
    service: String,
    /// The load below which it cannot.
    #[field(copy)]
    exit: Threshold,
    /// What left it so, if it was found by simulation.
    trigger: Option<String>,
}

impl Serialize for WeakPoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "service": self.service(),
            "exit_load_per_s": self.exit.load().as_number(),
            "exit_scale": self.exit.scale(),
            "trigger": self.trigger(),
        });
        object.serialize(serializer)
    }
}

/// How one service was judged.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Coverage {
    /// Its name.
    service: String,
    /// How it was judged at the model's load.
    #[field(copy)]
    method: Method,
}

/// A state that the whole system can rest in, at the model's load.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Equilibrium {
    /// Whether it attracts, and whether it is healthy.
    #[field(copy)]
    kind: EquilibriumKind,
    /// The share of all requests that succeed.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    success: Probability,
    /// The requests that succeed.
    #[field(copy)]
    #[serde(rename = "goodput_per_s", serialize_with = "as_number")]
    goodput: Rate,
    /// The mean latency of those requests, or `None` if next to none succeed.
    #[field(copy)]
    #[serde(rename = "latency_s", serialize_with = "as_number")]
    latency: Option<Seconds>,
    /// The bottleneck's attempts over what it can serve.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    utilization: Ratio,
    /// The bottleneck's attempts over what it would get with no retries.
    #[field(copy)]
    amplification: Factor,
}

impl Report {
    pub(crate) fn new(model: &Model, survey: &Assessment) -> Self {
        let verdict = Verdict::of(survey);
        let bottleneck = survey.bottleneck(model);
        let threshold = |found: &Option<crate::engines::survey::Threshold>| {
            if survey.idle.healthy {
                found.as_ref().map(|found| Threshold::new(found.scale, found.load))
            } else {
                Some(Threshold::new(Interval::solved(0.0), 0.0))
            }
        };
        // Users wait for their answers, so the load is in proportion to the scale only near the exit.
        let exit = survey.exit.as_ref().filter(|exit| exit.scale.estimate > 0.0);
        let per_scale = exit.map_or(survey.normal().requests, |exit| exit.load / exit.scale.estimate);
        let bad_minute = survey.trials.bad_minute.as_ref().map(|(service, time)| BadMinute {
            service: service.clone(),
            recovery: time.is_finite().then(|| Seconds::computed(*time)),
        });
        let weak_points = survey.weak_points.iter().map(|weak| WeakPoint {
            service: model.service_name(weak.service).to_owned(),
            exit: Threshold::new(weak.exit, weak.exit.estimate * per_scale),
            trigger: weak.causes.first().map(|cause| cause.describe()),
        });
        let covered = |(name, &method): (&str, _)| Coverage { service: name.to_owned(), method };
        let state = |(kind, state): &(_, _)| Equilibrium::new(*kind, state, bottleneck);
        let all = findings::all(model, survey, survey.weak_points.iter().map(|weak| weak.service));
        let (accepted, open): (Vec<_>, Vec<_>) = all.into_iter().partition(|(finding, _)| finding.accepted().is_some());
        let (findings, at_weak_points) = open.into_iter().unzip();
        let is_idle = |entry: &&Accepted| accepted.iter().all(|(found, _)| !entry.covers(found.code(), found.path()));
        let idle = model.parts().accept.iter().filter(is_idle).filter_map(|entry| {
            let place = entry.at.as_deref().unwrap_or("any place");
            let text = format!("it accepts {} at {place}, where there is no such finding", entry.finding?);
            Some(Caveat::new(CaveatKind::Note, text))
        });
        let assumptions: Vec<_> = model.assumptions().into_iter().chain(idle).collect();
        let mut report = Self {
            name: model.name().map(str::to_owned),
            verdict,
            method: survey.method,
            weak_points: weak_points.collect(),
            coverage: model.service_names().zip(&survey.coverage).map(covered).collect(),
            headline: String::new(),
            load: Rate::computed(survey.client_rates(model).iter().sum()),
            exit: threshold(&survey.exit),
            tip: threshold(&survey.tip),
            bottleneck: bottleneck.map(|service| model.service_name(service).to_owned()),
            equilibria: survey.equilibria.iter().map(state).collect(),
            sustaining_loop: sustaining_loop(model, survey),
            findings,
            at_weak_points,
            requirements: Vec::new(),
            hangs_on: Vec::new(),
            accepted: accepted.into_iter().map(|(finding, _)| finding).collect(),
            cliffs: Vec::new(),
            blast_radius: Vec::new(),
            witness: None,
            solver: survey.opinion.clone(),
            found: Found(Arc::new(survey.clone())),
            bad_minute,
            caveats: survey.doubts.iter().chain(&survey.remarks).cloned().chain(assumptions).collect(),
        };
        let first_caveat = report.caveats().first().map(String::as_str);
        let answer = Answer { verdict, load: report.load, exit: report.exit, tip: report.tip, first_caveat };
        report.headline = headline::sentence(model, survey, &answer);
        report
    }

    pub(crate) fn found(&self) -> &Assessment {
        &self.found.0
    }

    /// Adds what the simulator found. If the two engines cannot both be right, the verdict is unknown.
    pub(super) fn add_witness(&mut self, witness: Witness) {
        if let Some(seen) = &witness.contradiction {
            let first = if self.method == Method::Solver { "the solver" } else { "the search" };
            let alone = Caveat::new(CaveatKind::Engines, format!("{first} alone says: {}", self.headline));
            self.caveats = [alone].into_iter().chain(self.caveats.all().iter().cloned()).collect();
            self.headline = format!("Unknown: {first} says {}, but in a replay {seen}.", self.verdict);
            self.verdict = Verdict::Unknown;
        } else if !witness.confirmed() && self.load.as_per_second() > 0.0 {
            self.headline += " That was not confirmed by a replay.";
        }
        self.caveats.extend(witness.skipped.all().iter().cloned());
        self.witness = Some(witness);
    }

    /// Adds how the guesses fared. A pass has to hold over their ranges.
    pub(super) fn add_guesses(&mut self, weighed: Weighed, guesses: usize) {
        let doubt = match weighed {
            Weighed::Held => return,
            Weighed::LacksCalls(_) if !self.claims_a_pass() => return,
            Weighed::LacksCalls(guesses) => {
                self.hangs_on = guesses;
                "nothing says which services call which"
            }
            Weighed::HangsOn(guesses) if !self.claims_a_pass() => {
                self.headline += &format!(" That hangs on {}.", counted(guesses.len(), "guessed number"));
                self.hangs_on = guesses;
                return;
            }
            Weighed::HangsOn(guesses) => {
                self.hangs_on = guesses;
                "not over their ranges"
            }
            Weighed::Undecided => {
                self.caveats.push(Caveat::new(
                    CaveatKind::Effort,
                    "some guesses could not be judged at the end of their range",
                ));
                "that could not be shown over their ranges"
            }
        };
        if self.passes() == Some(true) {
            let claim = if self.requirements.is_empty() { "is stable" } else { "meets its requirements" };
            let guesses = counted(guesses, "guessed number");
            self.verdict = Verdict::Unknown;
            self.headline = format!("Unknown: it {claim} at {} on {guesses}, but {doubt}.", self.load);
        }
    }

    /// Whether it says that the model is stable, or that it meets its requirements.
    pub(super) fn claims_a_pass(&self) -> bool {
        self.verdict == Verdict::Stable || self.passes() == Some(true)
    }

    /// Adds how the `require` list fared, and says so at once where the verdict alone would mislead.
    pub(super) fn add_requirements(&mut self, requirements: Vec<RequirementResult>) {
        self.requirements = requirements;
        match (self.verdict, self.passes()) {
            (Verdict::Stable, Some(false)) => {
                self.headline = format!("{} Otherwise it is stable at {}.", self.shortfall(), self.load);
            }
            (Verdict::Stable, None) => self.headline += " It is not known whether it meets its requirements.",
            (Verdict::Stable, _) | (_, None | Some(false)) => {}
            (_, Some(true)) => self.headline += " It meets its requirements.",
        }
    }

    /// What could not be established, the reasons for an unknown verdict first.
    pub fn caveats(&self) -> &[String] {
        self.caveats.texts()
    }

    /// The same, each with its kind.
    pub fn typed_caveats(&self) -> &[Caveat] {
        self.caveats.all()
    }

    /// Whether the model meets its `require` list or, with no list, is stable. `None` if that is not known.
    pub fn passes(&self) -> Option<bool> {
        match self.verdict {
            Verdict::Unknown => None,
            verdict if self.requirements.is_empty() => Some(verdict == Verdict::Stable),
            _ => all_hold(self.requirements.iter().map(RequirementResult::holds)),
        }
    }

    /// Those of the findings that are at a weak point, or at a call to one.
    pub fn findings_at_weak_points(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().zip(&self.at_weak_points).filter(|(_, is_at)| **is_at).map(|(finding, _)| finding)
    }
}

impl Equilibrium {
    fn new(kind: EquilibriumKind, state: &Snapshot, bottleneck: Option<usize>) -> Self {
        let service = bottleneck.map(|service| state.services[service]);

        Self {
            kind,
            success: Probability::computed(state.success()),
            goodput: Rate::computed(state.goodput),
            latency: state.latency().map(Seconds::computed),
            amplification: Factor::computed(service.map_or(1.0, |service| service.amplification)),
            utilization: Ratio::computed(service.map_or(0.0, |service| service.offered())),
        }
    }
}

impl Report {
    /// The first requirement that fails, with its figures. For a model with no list, the verdict if it is not stable.
    pub(crate) fn shortfall(&self) -> String {
        let failed = self.requirements.iter().find(|result| result.holds() == Some(false));
        failed.map_or_else(
            || self.headline.clone(),
            |result| format!("It fails \"{}\": {}.", result.requirement(), result.detail()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, verdict::check::Checker};

    #[test]
    fn a_verdict_that_the_witness_contradicts_is_unknown() -> Result<(), Error> {
        let mut report = Checker::new(&Model::from_file("models/checkout-fixed.ron")?).without_witness().run();
        let mut witness = Witness::default();
        witness.contradiction = Some("it stays down".to_owned());
        report.add_witness(witness);
        assert_eq!((report.verdict(), report.passes()), (Verdict::Unknown, None));
        assert_eq!(report.headline(), "Unknown: the solver says stable, but in a replay it stays down.");
        Ok(())
    }

    #[test]
    fn a_witness_that_confirms_nothing_is_said_unless_there_is_no_load() -> Result<(), Error> {
        for (load, is_said) in [("700/s", true), ("100/s", true), ("0/s", false)] {
            let model = Model::from_file_with("models/checkout.ron", [format!("clients.web.load={load}")])?;
            let mut report = Checker::new(&model).without_witness().run();
            report.add_witness(Witness::default());
            assert_eq!(report.headline().ends_with("That was not confirmed by a replay."), is_said, "{load}");
        }
        Ok(())
    }
}
