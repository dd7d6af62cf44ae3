//! The model's `require` list.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{
    Assessment, Method, Verdict,
    odds::{self, Outlook},
};
use crate::{
    base::units::{Factor, Ratio, Seconds},
    engines::{
        fixed_point::{attempt_rates, most_attempts, visits},
        sim::{Rules, Run, Simulation},
    },
    model::{FindingCode, Model, Requirement},
    verdict::{advice::findings, lab::Study},
};

/// How one entry of the model's `require` list fared.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct RequirementResult {
    /// What was required.
    requirement: Requirement,
    /// Whether it holds, or `None` if that is not known.
    #[field(copy)]
    holds: Option<bool>,
    /// The room to spare as a share of the limit, negative if it fails. `None` if there is no figure, or no limit.
    #[field(copy)]
    margin: Option<f64>,
    /// The figures behind the result, in words.
    detail: String,
}

impl Serialize for RequirementResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "requirement": self.requirement.to_string(),
            "holds": self.holds(),
            "margin": self.margin(),
            "detail": self.detail(),
        });
        object.serialize(serializer)
    }
}

/// See [`RequirementResult`].
struct Judgement {
    holds: Option<bool>,
    margin: Option<f64>,
    detail: String,
}

impl Judgement {
    fn new(holds: Option<bool>, detail: impl Into<String>) -> Self {
        Self { holds, margin: None, detail: detail.into() }
    }

    fn unknown(why: impl Into<String>) -> Self {
        Self::new(None, why)
    }

    fn fails(why: impl Into<String>) -> Self {
        Self::new(Some(false), why)
    }

    fn at_most(figure: f64, limit: f64, detail: String) -> Self {
        Self::with_margin(figure <= limit * (1.0 + 1e-9), 1.0 - figure / limit, detail)
    }

    fn with_margin(holds: bool, margin: f64, detail: String) -> Self {
        Self { holds: Some(holds), margin: margin.is_finite().then_some(margin), detail }
    }
}

impl RequirementResult {
    pub(super) fn new(model: &Model, survey: &Assessment, verdict: Verdict, requirement: &Requirement) -> Self {
        let Judgement { holds, margin, detail } = judge(model, survey, verdict, requirement);
        Self { requirement: requirement.clone(), holds, margin, detail }
    }
}

/// What a model is held to: its `require` list or, with none, to be stable.
pub(crate) fn required(model: &Model) -> &[Requirement] {
    if model.parts().require.is_empty() { &[Requirement::Stable] } else { &model.parts().require }
}

/// Whether the model meets those, by the cheapest analysis that can tell. `None` if that is not known.
pub(crate) fn passes_cheaply(model: &Model) -> Option<bool> {
    passes_by(model, super::resting_states)
}

/// The same for a candidate that is yet to get a whole check, so that the solver's word will do where it is clear.
pub(crate) fn seems_to_pass(model: &Model) -> Option<bool> {
    passes_by(model, super::screened)
}

fn passes_by(model: &Model, resting_states: fn(&Model) -> Assessment) -> Option<bool> {
    let needs_thresholds = required(model)
        .iter()
        .any(|requirement| matches!(requirement, Requirement::ExitLoadAtLeast(_)) || requirement.is_about_odds());
    let survey = if needs_thresholds { super::survey(model) } else { resting_states(model) };
    let verdict = Some(Verdict::of(&survey)).filter(|&verdict| verdict != Verdict::Unknown)?;
    let (simulated, solved): (Vec<_>, Vec<_>) =
        required(model).iter().partition(|requirement| requirement.scenario().is_some() || requirement.is_about_odds());
    all_hold(solved.into_iter().chain(simulated).map(|requirement| judge(model, &survey, verdict, requirement).holds))
}

/// False at the first that fails; otherwise unknown if any is.
pub(super) fn all_hold(results: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut all = Some(true);
    for holds in results {
        match holds {
            Some(false) => return holds,
            None => all = None,
            Some(true) => {}
        }
    }
    all
}

fn judge(model: &Model, survey: &Assessment, verdict: Verdict, requirement: &Requirement) -> Judgement {
    match requirement {
        Requirement::CollapsesRarerThan(period) => collapses_rarer_than(model, survey, *period),
        Requirement::AvailabilityAtLeast(share) => {
            let chances = by_chance(model, survey, true);
            let up = Ratio::computed(1.0 - chances.most_down(odds::USUAL_REPAIR));
            Judgement::new(
                chances.is_up_for(share.get(), odds::USUAL_REPAIR),
                format!("it is up {up} of the time or more"),
            )
        }
        Requirement::TipChanceAtMost { scenario, chance } => tip_chance_at_most(model, scenario, chance.get()),
        Requirement::Survives(scenario) => simulated(model, scenario, None),
        Requirement::Recovers { scenario, within } => simulated(model, scenario, Some(*within)),
        Requirement::SurvivesLosing { service, instances } => match model.without_instances(service, instances.get()) {
            None => Judgement::fails("none would be left"),
            Some(rest) => stable_without("them", &rest, verdict),
        },
        Requirement::SurvivesLosingZone => match model.without_a_zone() {
            Err(service) => Judgement::fails(format!("all of {service} is in one zone")),
            Ok(rest) => stable_without("one", &rest, verdict),
        },
        Requirement::BlastRadiusAtMost(limit) => blast_radius_at_most(model, limit.get()),
        Requirement::AmplificationAtMost(limit) => {
            let rates = survey.client_rates(model);
            let plain = visits(model, &rates);
            let worst = attempt_rates(model, &rates, most_attempts);
            let (most, service) = highest(model, |service| worst[service] / plain[service]);
            Judgement::at_most(
                most,
                limit.get(),
                format!("{service} can get {} times its usual attempts", Factor::computed(most)),
            )
        }
        Requirement::NoFinding(code) => no_finding(model, survey, *code),
        Requirement::Stable
        | Requirement::ExitLoadAtLeast(_)
        | Requirement::UtilizationAtMost(_)
        | Requirement::SuccessAtLeast { .. }
            if verdict == Verdict::Unknown =>
        {
            Judgement::unknown("the verdict is unknown")
        }
        Requirement::Stable => {
            let exit = exit_scale(survey);
            Judgement::with_margin(
                verdict == Verdict::Stable,
                exit - 1.0,
                format!("it is {verdict}, and {}", exit_load(exit)),
            )
        }
        Requirement::ExitLoadAtLeast(share) => exit_load_at_least(model, survey, share.get()),
        Requirement::UtilizationAtMost(limit) => {
            let (most, service) = highest(model, |service| survey.normal().services[service].offered());
            Judgement::at_most(most, limit.get(), format!("{service} is at {}", Ratio::computed(most)))
        }
        Requirement::SuccessAtLeast { client, ratio } => {
            let client = model.parts().clients.get_index_of(client);
            let success = client.map_or(0.0, |client| survey.normal().clients[client].success);
            // The solver drops shares this small, which must not fail a bar of 100%.
            let failing = if success > 1.0 - 1e-8 { 0.0 } else { 1.0 - success };
            Judgement::at_most(failing, 1.0 - ratio.get(), format!("{} succeed", Ratio::computed(1.0 - failing)))
        }
    }
}

/// Zero if it is broken, and infinite if no load is too much.
fn exit_scale(survey: &Assessment) -> f64 {
    if survey.idle.healthy { survey.exit.as_ref().map_or(f64::INFINITY, |exit| exit.scale.estimate) } else { 0.0 }
}

/// The highest of a figure over the services, with that service's name.
fn highest(model: &Model, figure: impl Fn(usize) -> f64) -> (f64, &str) {
    let figures = model.service_names().enumerate().map(|(service, name)| (figure(service), name));
    figures
        .filter(|(figure, _)| !figure.is_nan())
        .max_by(|(a, _), (b, _)| a.total_cmp(b))
        .unwrap_or((0.0, "any service"))
}

fn collapses_rarer_than(model: &Model, survey: &Assessment, period: Seconds) -> Judgement {
    let chances = by_chance(model, survey, false);
    let detail = match (chances.outlook, chances.collapse().mean()) {
        (Outlook::Safe, _) => "it has no state to collapse into".to_owned(),
        (Outlook::Hidden, _) => "with no queue, a collapse cannot be watched for".to_owned(),
        (_, Some(mean)) => format!("one in {mean}"),
        (_, None) => format!("one in over {}", chances.collapse().low()),
    };
    Judgement::new(chances.is_rarer_than(period), detail)
}

fn tip_chance_at_most(model: &Model, scenario: &str, chance: f64) -> Judgement {
    let named = model.parts().scenarios.get(scenario);
    let work = model.allowance(ODDS_WORK);
    let estimate = named.and_then(|scenario| odds::share_recovering(model, scenario.clone(), 0, work).ok()?);
    let Some((mean, (low, high))) = estimate.and_then(|found| Some((found.mean(), found.interval()?))) else {
        return Judgement::unknown("the scenario is too long to run many times");
    };
    let detail =
        format!("{} of the runs tip, and it may be {}", Ratio::computed(1.0 - mean), Ratio::computed(1.0 - low));
    Judgement::new(odds::surely([low, high].map(|recovers| 1.0 - recovers <= chance)), detail)
}

fn blast_radius_at_most(model: &Model, limit: f64) -> Judgement {
    let all = super::blast::all(model);
    let are_all_known = all.iter().all(|blast| blast.share().is_some());
    let known = all.iter().filter_map(|blast| Some((blast.share()?.get(), blast)));
    match known.max_by(|(a, _), (b, _)| a.total_cmp(b)) {
        Some((share, widest)) if share > limit || are_all_known => Judgement::at_most(share, limit, widest.sentence()),
        _ => Judgement::unknown("its simulation reached a limit"),
    }
}

fn no_finding(model: &Model, survey: &Assessment, code: FindingCode) -> Judgement {
    let all = findings::all(model, survey, survey.weak_points.iter().map(|weak| weak.service));
    let open = all.iter().filter(|(finding, _)| finding.code() == code && finding.accepted().is_none());
    let paths: Vec<&str> = open.map(|(finding, _)| finding.path()).collect();
    match paths.first() {
        Some(first) => Judgement::fails(format!("{} found, first at {first}", paths.len())),
        None => Judgement::new(Some(true), "there is none"),
    }
}

fn exit_load_at_least(model: &Model, survey: &Assessment, share: f64) -> Judgement {
    let exit = exit_scale(survey);
    let is_simulated = || survey.method == Method::Simulation || Method::of(model) == Method::Simulation;
    let is_within_the_interval = survey.exit.as_ref().is_some_and(|exit| exit.scale.contains(share));
    let holds = if survey.idle.healthy && is_within_the_interval && is_simulated() {
        // The interval cannot say, so the worst states are tried at that very load.
        match Verdict::of(&super::resting_states(&model.scaled(share))) {
            Verdict::Unknown => return Judgement::unknown("the search for the exit load ran short"),
            verdict => verdict == Verdict::Stable,
        }
    } else {
        exit >= share
    };
    Judgement::with_margin(holds, exit / share - 1.0, exit_load(exit))
}

fn stable_without(what: &str, rest: &Model, verdict: Verdict) -> Judgement {
    if verdict == Verdict::Unknown {
        return Judgement::unknown("the verdict is unknown");
    }
    let survey = super::survey(rest);
    let stable = judge(rest, &survey, Verdict::of(&survey), &Requirement::Stable);
    Judgement { detail: format!("without {what} {}", stable.detail), ..stable }
}

/// The attempts for a requirement about odds: a second or two.
const ODDS_WORK: u64 = 20_000_000;

fn by_chance(model: &Model, survey: &Assessment, recovers: bool) -> odds::Chances {
    let watch = odds::Watch::of(model, survey);
    let rules = &Rules::new(model);
    let work = model.allowance(ODDS_WORK) / watch.levels.len() as u64;
    watch.chances(|levels| Study { rules, levels, seed: 0, work, deadline: None, progress: &|_| {} }.run(recovers))
}

fn exit_load(scale: f64) -> String {
    if scale.is_finite() {
        format!("the exit load is {} of the load", crate::base::units::about(scale))
    } else {
        "no load is too much".to_owned()
    }
}

fn simulated(model: &Model, scenario: &str, within: Option<Seconds>) -> Judgement {
    let run: Run = match Simulation::new(model).scenario(scenario).and_then(|simulation| simulation.run()) {
        Ok(run) => run,
        Err(error) => return Judgement::unknown(error.to_string()),
    };
    let Some(scenario) = model.parts().scenarios.get(scenario) else {
        return Judgement::unknown("there is no such scenario");
    };
    let left = scenario.run.as_secs() - scenario.events.iter().map(|event| event.over_in(model)).fold(0.0, f64::max);
    let starts_late = scenario.events.iter().any(|event| event.at().as_secs() > 0.9 * scenario.run.as_secs());
    match (run.recovery(), run.stopped().filter(|_| run.recovered().is_none())) {
        (Some(_), _) if starts_late || run.totals().requests().ended() == 0 || (left < 0.0 && within.is_some()) => {
            Judgement::unknown("the run ends too soon after the last event to tell; lengthen it")
        }
        (Some(_), _) if left <= 0.0 => Judgement::new(Some(true), "healthy while the last event goes on"),
        (Some(time), _) => {
            let most = within.map_or(left, Seconds::as_secs);
            let detail = format!("healthy {time} after the last event");
            let in_time = Judgement::at_most(time.as_secs(), most, detail);
            if within.is_some() { in_time } else { Judgement { holds: Some(true), ..in_time } }
        }
        (None, Some(limit)) => Judgement::unknown(format!("the run reached {limit} after {}", run.totals().length())),
        (None, None) => {
            let growing = run.growing_queue().map(|service| model.service_name(service));
            let what = growing.map_or("not healthy".to_owned(), |name| format!("the queue of {name} is still growing"));
            Judgement::fails(format!("{what} at the end of the run"))
        }
    }
}
