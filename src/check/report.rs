//! Everything that a check finds out.

use super::{
    Assessment, Finding, LoopStep, Method, RequirementResult, Verdict, Witness, diagnosis, findings, headline,
    requirements::all_hold,
};
use crate::{
    fixed_point::{self, EquilibriumKind, Snapshot},
    model::Model,
    units::{Factor, Probability, Rate, Ratio, Seconds},
};

/// The result of a [`check`](crate::check()).
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub(super) verdict: Verdict,
    pub(super) method: Method,
    pub(super) headline: String,
    pub(super) load: Rate,
    pub(super) exit: Option<Threshold>,
    pub(super) tip: Option<Threshold>,
    pub(super) bottleneck: Option<String>,
    pub(super) weak_points: Vec<WeakPoint>,
    pub(super) coverage: Vec<Coverage>,
    pub(super) equilibria: Vec<Equilibrium>,
    pub(super) sustaining_loop: Vec<LoopStep>,
    pub(super) findings: Vec<Finding>,
    /// For each finding.
    at_weak_points: Vec<bool>,
    pub(super) requirements: Vec<RequirementResult>,
    pub(super) caveats: Vec<String>,
    pub(super) witness: Option<Witness>,
}

answer! {
    /// A load at which the system's behaviour changes.
    #[derive(Copy)]
    Threshold {
        /// As a factor on every client's rate, or number of users.
        scale: Factor,
        /// In requests a second. For users, the healthy throughput there.
        load: Rate,
        /// Whether the search stopped at a limit, so that the true load is this or more.
        is_lower_bound: bool,
    }
}

/// A service that can keep the system down by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct WeakPoint {
    service: String,
    exit: Threshold,
    trigger: Option<String>,
}

impl WeakPoint {
    /// Its name.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// The load below which it cannot.
    pub fn exit(&self) -> Threshold {
        self.exit
    }

    /// What left it so, if it was found by simulation.
    pub fn trigger(&self) -> Option<&str> {
        self.trigger.as_deref()
    }
}

/// How one service was judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    service: String,
    method: Method,
}

impl Coverage {
    /// Its name.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// How it was judged at the model's load.
    pub fn method(&self) -> Method {
        self.method
    }
}

answer! {
    /// A state that the whole system can rest in, at the model's load.
    Equilibrium {
        /// Whether it attracts, and whether it is healthy.
        kind: EquilibriumKind,
        /// The share of all requests that succeed.
        success: Probability,
        /// The requests that succeed.
        goodput: Rate,
        /// The mean latency of those requests, or `None` if next to none succeed.
        latency: Option<Seconds>,
        /// The bottleneck's attempts over what it would get with no retries.
        amplification: Factor,
        /// The bottleneck's attempts over what it can serve.
        utilization: Ratio,
    }
}

impl Report {
    pub(crate) fn new(model: &Model, survey: &Assessment) -> Self {
        let (verdict, bottleneck) = (Verdict::of(survey), survey.bottleneck(model));
        let at = |scale: f64, load: f64, is_lower_bound: bool| Threshold {
            scale: Factor::computed(scale),
            load: Rate::computed(load),
            is_lower_bound,
        };
        let threshold = |found: &Option<fixed_point::Threshold>| match survey.idle.healthy {
            true => found.as_ref().map(|found| at(found.scale, found.load, found.is_lower_bound)),
            false => Some(at(0.0, 0.0, false)),
        };
        // Users wait for their answers, so the load is in proportion to the scale only near the exit.
        let per_scale = survey
            .exit
            .as_ref()
            .filter(|exit| exit.scale > 0.0)
            .map_or(survey.normal().requests, |exit| exit.load / exit.scale);
        let weak_points = survey.weak_points.iter().map(|weak| WeakPoint {
            service: model.service_name(weak.service).to_owned(),
            exit: at(weak.exit, weak.exit * per_scale, false),
            trigger: weak.cause.as_ref().map(|cause| cause.describe()),
        });
        let coverage = model
            .service_names()
            .zip(&survey.coverage)
            .map(|(name, &method)| Coverage { service: name.to_owned(), method });
        let (findings, at_weak_points) = findings::all(model, survey).into_iter().unzip();
        let mut report = Self {
            verdict,
            method: survey.method,
            weak_points: weak_points.collect(),
            coverage: coverage.collect(),
            headline: String::new(),
            load: Rate::computed(survey.client_rates(model).iter().sum()),
            exit: threshold(&survey.exit),
            tip: threshold(&survey.tip),
            bottleneck: bottleneck.map(|service| model.service_name(service).to_owned()),
            equilibria: survey
                .equilibria
                .iter()
                .map(|(kind, state)| Equilibrium::new(*kind, state, bottleneck))
                .collect(),
            sustaining_loop: diagnosis::sustaining_loop(model, survey),
            findings,
            at_weak_points,
            requirements: Vec::new(),
            witness: None,
            caveats: survey.doubts.iter().chain(&survey.remarks).cloned().chain(model.assumptions()).collect(),
        };
        report.headline = headline::sentence(model, survey, &report);
        report
    }

    /// Adds what the simulator found. If the two engines cannot both be right, the verdict is unknown.
    pub(super) fn add_witness(&mut self, witness: Witness) {
        if let Some(seen) = &witness.contradiction {
            let (first, second) = match self.method {
                Method::Solver => ("the solver", "in simulation"),
                _ => ("the search by slices", "on the whole model"),
            };
            self.caveats.insert(0, format!("{first} alone says: {}", self.headline));
            self.headline = format!("Unknown: {first} says {}, but {second} {seen}.", self.verdict);
            self.verdict = Verdict::Unknown;
        } else if self.verdict == Verdict::Stable && !witness.skipped().is_empty() {
            self.headline += " The simulator could not test all of that.";
        } else if self.verdict != Verdict::Unknown && !witness.confirmed() && self.load.as_per_second() > 0.0 {
            self.headline += " That was not confirmed by a replay.";
        }
        self.witness = Some(witness);
    }

    /// Adds how the `require` list fared, and says so at once where the verdict alone would mislead.
    pub(super) fn add_requirements(&mut self, requirements: Vec<RequirementResult>) {
        self.requirements = requirements;
        match (self.verdict, self.passes()) {
            (Verdict::Stable, Some(false)) => {
                self.headline = format!("{} Otherwise it is stable at {}.", self.shortfall(), self.load)
            }
            (Verdict::Stable, _) | (_, None | Some(false)) => {}
            (_, Some(true)) => self.headline += " It meets its requirements.",
        }
    }

    /// The one-word answer.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// How the verdict and the thresholds were found.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The answer in one sentence.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// Whether the model meets its `require` list or, with no list, is stable. `None` if that is not known.
    pub fn passes(&self) -> Option<bool> {
        match self.verdict {
            Verdict::Unknown => None,
            verdict if self.requirements.is_empty() => Some(verdict == Verdict::Stable),
            _ => all_hold(self.requirements.iter().map(RequirementResult::holds)),
        }
    }

    /// The requests a second of all clients together.
    pub fn load(&self) -> Rate {
        self.load
    }

    /// The highest load at and below which only healthy states exist. `None` if no load is too much; zero if broken.
    pub fn exit(&self) -> Option<Threshold> {
        self.exit
    }

    /// The highest load at which a healthy state exists. `None` if no load is too much; zero if broken.
    pub fn tip(&self) -> Option<Threshold> {
        self.tip
    }

    /// The service whose capacity runs out. `None` if no service gets any load.
    pub fn bottleneck(&self) -> Option<&str> {
        self.bottleneck.as_deref()
    }

    /// Every service that can keep the system down by itself at this load, the lowest exit load first.
    pub fn weak_points(&self) -> &[WeakPoint] {
        &self.weak_points
    }

    /// How each service was judged, in the order of the model.
    pub fn coverage(&self) -> &[Coverage] {
        &self.coverage
    }

    /// By falling success.
    pub fn equilibria(&self) -> &[Equilibrium] {
        &self.equilibria
    }

    /// What keeps the system down in its worst state. Empty if it has no bad state at this load.
    pub fn sustaining_loop(&self) -> &[LoopStep] {
        &self.sustaining_loop
    }

    /// What the simulator found, unless it was not asked.
    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    /// Settings that invite trouble, the gravest first. They do not change the verdict.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Those of the findings that are at a weak point, or at a call to one.
    pub fn findings_at_weak_points(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().zip(&self.at_weak_points).filter(|(_, is_at)| **is_at).map(|(finding, _)| finding)
    }

    /// One result for each entry of the model's `require` list.
    pub fn requirements(&self) -> &[RequirementResult] {
        &self.requirements
    }

    /// What the check could not establish, the reasons for an unknown verdict first.
    pub fn caveats(&self) -> &[String] {
        &self.caveats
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
