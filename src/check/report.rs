//! Everything that a check finds out.

use super::{
    Finding, LoopStep, Method, RequirementResult, Verdict, Witness, diagnosis, findings, headline,
    requirements::all_hold,
};
use crate::{
    fixed_point::{self, EquilibriumKind, Snapshot, Survey},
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
    pub(super) equilibria: Vec<Equilibrium>,
    pub(super) sustaining_loop: Vec<LoopStep>,
    pub(super) findings: Vec<Finding>,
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
    pub(crate) fn new(model: &Model, survey: &Survey) -> Self {
        let verdict = Verdict::of(survey);
        let bottleneck = diagnosis::bottleneck(model, survey);
        let threshold = |found: &Option<fixed_point::Threshold>| {
            let found =
                if survey.idle.healthy { found.as_ref().map(|at| (at.scale, at.load)) } else { Some((0.0, 0.0)) };
            found.map(|(scale, load)| Threshold { scale: Factor::computed(scale), load: Rate::computed(load) })
        };
        let mut report = Self {
            verdict,
            method: Method::of(model),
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
            findings: findings::all(model, survey),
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
                Method::Simulation => ("one simulated search", "in another"),
            };
            self.caveats.insert(0, format!("{first} alone says: {}", self.headline));
            self.headline = format!("Unknown: {first} says {}, but {second} {seen}.", self.verdict);
            self.verdict = Verdict::Unknown;
        } else if self.verdict == Verdict::Stable && !witness.skipped().is_empty() && self.method == Method::Solver {
            self.headline += " The simulator could not test all of that.";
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
