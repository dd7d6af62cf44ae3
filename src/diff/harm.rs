//! The ways in which one model is worse than another, without those that may be the simulator's noise.

use std::cell::Cell;

use super::Cause;
use crate::{
    Model, Rate,
    check::{Goal, Method, Report, Threshold, Verdict, assess, busiest, passes_cheaply, strain},
    fixed_point::nominal,
    model::Requirement,
    survey::{Caveat, CaveatKind, Caveats},
};

/// A load this many times the model's is too far off to matter.
const FAR: f64 = 2.0;
/// Two simulated searches of one system seldom differ by more than this factor. A smaller fall counts only if a change
/// at the service itself, or in the load on it or its callees, of at least `ENOUGH` as a logarithm, can account for it.
const NOISE: f64 = 0.75;
const ENOUGH: f64 = 0.05;
/// The trials for finding the cause and a fix: about what a replay costs.
const SIMULATED_TRIALS: u64 = 14;
const SOLVED_TRIALS: u64 = 600;

#[derive(Clone, Copy)]
pub(super) struct Side<'a>(pub &'a Model, pub &'a Report);

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Broken,
    Overloaded,
    WeakPoint,
    Exit,
    Tip,
    Requirement(Requirement, String),
}

pub(super) struct Harm {
    pub kind: Kind,
    /// Where it shows, in the worse model.
    pub service: usize,
}

fn rate(threshold: Option<Threshold>) -> f64 {
    threshold.map_or(f64::INFINITY, |own| own.load().as_per_second())
}

fn rank(verdict: Verdict) -> Option<usize> {
    [Verdict::Stable, Verdict::Vulnerable, Verdict::Overloaded, Verdict::Broken].iter().position(|&own| own == verdict)
}

fn has_fallen(sides: [Side<'_>; 2], of: fn(&Report) -> Option<Threshold>, tolerance: f64) -> bool {
    let [was, is] = sides.map(|own| rate(of(own.1)));
    is < (1.0 - tolerance) * was && is < FAR * sides[1].1.load().as_per_second()
}

pub(super) fn is_undecided(sides: [Side<'_>; 2], tolerance: f64) -> bool {
    let is_short = |of: fn(&Report) -> Option<Threshold>| {
        has_fallen(sides, of, tolerance) && of(sides[1].1).is_some_and(|threshold| threshold.is_cut_short())
    };
    // A search of a collapse that was cut short is no evidence of a gain either.
    let is_unproven_gain = sides.iter().all(|own| own.1.verdict() == Verdict::Vulnerable)
        && has_fallen([sides[1], sides[0]], Report::exit, tolerance)
        && sides.iter().any(|own| own.1.exit().is_some_and(|exit| exit.is_cut_short()));
    let is_open = sides[1].1.passes().is_none() && sides[0].1.passes().is_some();
    sides.iter().any(|own| rank(own.1.verdict()).is_none())
        || is_short(Report::exit)
        || is_short(Report::tip)
        || is_unproven_gain
        || is_open
}

pub(super) fn why_undecided(sides: [Side<'_>; 2]) -> String {
    let why = |side: Side<'_>| side.1.headline().trim_start_matches("Unknown: ").to_owned();
    match sides.map(|own| own.1.verdict()) {
        [_, Verdict::Unknown] => format!("the changed model cannot be judged: {}", why(sides[1])),
        [Verdict::Unknown, _] => format!("the earlier model cannot be judged: {}", why(sides[0])),
        _ => "a requirement or a threshold of the changed model could not be settled within the effort allowed."
            .to_owned(),
    }
}

/// The gravest first. `causes` may be from either model to the other.
pub(super) fn between(
    sides @ [Side(old, before), Side(new, after)]: [Side<'_>; 2],
    causes: &[Cause],
    tolerance: f64,
    caveats: &mut Caveats,
) -> Vec<Harm> {
    let (Some(was), Some(is)) = (rank(before.verdict()), rank(after.verdict())) else { return Vec::new() };
    let index = |name: &str| new.service_index(name).unwrap_or(0);
    let (weakest, fullest) = (after.bottleneck().map_or(0, index), busiest(new, &nominal(new))[0]);
    let [exit, tip] = [Report::exit, Report::tip]
        .map(|of| rate(of(after)) / rate(of(before)) * before.load().as_per_second() / after.load().as_per_second());
    // Each with the share of its room that is left.
    let mut found = match after.verdict() {
        Verdict::Broken if is > was => vec![(Kind::Broken, weakest, 0.0)],
        Verdict::Overloaded if is > was => vec![(Kind::Overloaded, weakest, tip)],
        Verdict::Vulnerable if is > was => vec![(Kind::WeakPoint, weakest, exit)],
        _ => Vec::new(),
    };
    let is_known = |name: &str| match old.service_index(name) {
        Ok(_) => before.weak_points().iter().any(|own| own.service() == name),
        // It may only have a new name.
        Err(_) => after.weak_points().len() <= before.weak_points().len(),
    };
    // Under an overload, weak points are looked for at another load.
    for weak in after.weak_points().iter().filter(|own| is == 1 && was <= 1 && !is_known(own.service())) {
        let service = index(weak.service());
        found.extend(found.iter().all(|own| own.1 != service).then_some((
            Kind::WeakPoint,
            service,
            weak.exit().scale().get(),
        )));
    }
    for (kind, of, service, left) in
        [(Kind::Exit, Report::exit as fn(&Report) -> _, weakest, exit), (Kind::Tip, Report::tip, fullest, tip)]
    {
        let is_said = found
            .iter()
            .any(|own| own.1 == service && (kind == Kind::Exit || own.0 != Kind::WeakPoint && own.0 != Kind::Exit));
        let is_sure = of(after).is_some_and(|own| !own.is_lower_bound());
        found.extend((has_fallen(sides, of, tolerance) && is_sure && !is_said).then_some((kind, service, left)));
    }
    let (is_simulated, strains) =
        ([before, after].iter().any(|own| own.method() != Method::Solver), [strain(old), strain(new)]);
    let is_real = |(_, service, left): &(Kind, usize, f64)| {
        let (name, graph) = (new.service_name(*service), new.graph());
        let (above, below) = (graph.upstream_of(*service), graph.downstream_of(*service));
        let growth = |at: usize| {
            old.service_index(new.service_name(at)).map_or(1.0, |own| (strains[1][at] / strains[0][own]).ln())
        };
        // A service that waits for its callees suffers from any that retries can overload.
        let is_felt = |&at: &usize| at == *service || below[at] && FAR * strains[1][at] > 1.0;
        let busier = (0..below.len()).filter(is_felt).map(growth).fold(0.0, f64::max);
        let bears = |own: &&Cause| match new.service_at(own.path()) {
            Some(at) if *left > NOISE => at == *service,
            at => at.is_none_or(|at| {
                above[at] || below[at] || new.service(at).machine.is_some() || graph.callers(at).any(|own| above[own])
            }),
        };
        let weight = busier + causes.iter().filter(bears).map(Cause::size).sum::<f64>();
        let is_real =
            !is_simulated || is > was || causes.is_empty() || weight >= if *left > NOISE { ENOUGH } else { 1e-9 };
        caveats.extend((!is_real).then(|| {
            Caveat::new(
                CaveatKind::Note,
                format!("the figures for {name} differ, but no change can account for that, so it is taken as noise"),
            )
        }));
        is_real
    };
    let mut harms = Vec::from_iter(found.into_iter().filter(is_real).map(|(kind, service, _)| Harm { kind, service }));
    let held = |requirement: &Requirement| {
        before.requirements().iter().any(|own| own.requirement() == requirement && own.holds() == Some(true))
    };
    for own in after.requirements().iter().filter(|own| own.holds() == Some(false) && held(own.requirement())) {
        let is_said = *own.requirement() == Requirement::Stable;
        harms.extend((!is_said).then(|| Harm {
            kind: Kind::Requirement(own.requirement().clone(), own.detail().to_owned()),
            service: weakest,
        }));
    }
    harms
}

fn exit_of(report: &Report, service: &str) -> Option<Threshold> {
    report.weak_points().iter().find(|own| own.service() == service).map(|own| own.exit()).or(report.exit())
}

fn shown(threshold: Option<Threshold>) -> String {
    threshold.map_or("any load".to_owned(), |own| own.load().to_string())
}

impl Harm {
    pub fn as_loss(&self, [Side(_, before), Side(new, after)]: [Side<'_>; 2]) -> String {
        let (name, tips) = (new.service_name(self.service), [before, after].map(|own| shown(own.tip())));
        let exit = exit_of(after, name).filter(|own| own.load() > Rate::default());
        let recovers = exit.map_or("stays down at any load once it is tipped".to_owned(), |own| {
            format!("recovers only below {}", own.load())
        });
        match &self.kind {
            Kind::Broken => "requests fail even with no load".to_owned(),
            Kind::Overloaded => {
                format!("{name} cannot carry {}: it falls over above {} (was {})", after.load(), tips[1], tips[0])
            }
            Kind::WeakPoint if before.verdict() != Verdict::Stable => {
                format!("{name} is a new weak point, and {recovers}")
            }
            Kind::WeakPoint | Kind::Exit => format!("{name} {recovers} (was {})", shown(before.exit())),
            Kind::Tip => format!("{name} falls over above {} (was {})", tips[1], tips[0]),
            Kind::Requirement(requirement, detail) => format!("it no longer meets \"{requirement}\": {detail}"),
        }
    }

    /// For one that the earlier model has against the later.
    pub fn as_gain(&self, [Side(old, before), Side(_, after)]: [Side<'_>; 2]) -> String {
        match &self.kind {
            Kind::Broken => "requests can succeed".to_owned(),
            Kind::WeakPoint if after.verdict() != Verdict::Stable => {
                format!("{} is no longer a weak point", old.service_name(self.service))
            }
            Kind::WeakPoint | Kind::Exit => {
                format!("it recovers below {} (was {})", shown(after.exit()), shown(before.exit()))
            }
            Kind::Overloaded | Kind::Tip => {
                format!("it carries up to {} (was {})", shown(after.tip()), shown(before.tip()))
            }
            Kind::Requirement(requirement, _) => format!("it now meets \"{requirement}\""),
        }
    }

    pub fn trials(&self, [Side(_, before), Side(new, after)]: [Side<'_>; 2], tolerance: f64) -> Trials {
        let of = if matches!(self.kind, Kind::Tip | Kind::Overloaded) { Report::tip } else { Report::exit };
        let [was, is] = [before, after].map(|own| rate(of(own)) / after.load().as_per_second());
        let is_at_load = !matches!(self.kind, Kind::Exit | Kind::Tip);
        let enough = ((1.0 - tolerance / 2.0) * was).min(1.02 * FAR);
        let services = new.graph().order.len() as u64;
        let trials = Trials {
            kind: self.kind.clone(),
            service: new.service_name(self.service).to_owned(),
            shows_at: if is_at_load { 1.0 } else { (is * was.min(2.0 * is)).sqrt().max(0.5 * was.min(FAR)) },
            mended_at: if is_at_load { enough.max(1.02) } else { enough },
            in_whole: Cell::new(false),
            left: Cell::new(new.allowance(if after.method() == Method::Solver {
                (SOLVED_TRIALS / services).max(SIMULATED_TRIALS)
            } else {
                SIMULATED_TRIALS
            })),
        };
        // What only a spike on the whole brings about does not show in a slice.
        trials.in_whole.set(
            matches!(self.kind, Kind::WeakPoint | Kind::Exit) && trials.shows(new, trials.shows_at) == Some(false),
        );
        trials
    }
}

/// Tries other models for one harm, until its allowance is used up.
pub(super) struct Trials {
    kind: Kind,
    service: String,
    /// The factors on the load at which the changed model has it and the earlier has not, and at which a fix must not.
    pub shows_at: f64,
    pub mended_at: f64,
    in_whole: Cell<bool>,
    pub left: Cell<u64>,
}

impl Trials {
    /// `None` if that is not known.
    pub fn shows(&self, model: &Model, scale: f64) -> Option<bool> {
        self.left.set(self.left.get().checked_sub(if self.in_whole.get() { 2 } else { 1 })?);
        let goal = match &self.kind {
            Kind::Requirement(own, _) => return passes_cheaply(&model.held_to(own.clone())).map(|passes| !passes),
            Kind::Tip => Goal::NormalDay,
            _ if self.in_whole.get() => Goal::ServiceInWhole(&self.service),
            _ => Goal::Service(&self.service),
        };
        let found = assess(&model.scaled(scale), goal);
        let is_weak = found.weak_points.iter().any(|own| model.service_name(own.service) == self.service);
        let is_enough = matches!(self.kind, Kind::Broken | Kind::Overloaded) && scale == self.shows_at;
        found.doubts.is_empty().then(|| !found.normal().healthy || is_weak && !is_enough)
    }
}
