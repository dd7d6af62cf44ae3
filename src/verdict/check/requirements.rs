//! The model's `require` list.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{
    Assessment, Method, Report, Verdict,
    odds::{self, Outlook},
};
use crate::{
    base::units::{Factor, Ratio, Seconds},
    engines::{
        fixed_point::{attempt_rates, most_attempts, visits},
        sim::{Rules, Run, Simulation},
    },
    model::{Model, Requirement},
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

/// Whether it holds, the margin, and the detail.
type Judgement = (Option<bool>, Option<f64>, String);

impl RequirementResult {
    pub(super) fn new(model: &Model, survey: &Assessment, verdict: Verdict, requirement: &Requirement) -> Self {
        let (holds, margin, detail) = judge(model, survey, verdict, requirement);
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
    all_hold(solved.into_iter().chain(simulated).map(|requirement| judge(model, &survey, verdict, requirement).0))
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

impl Report {
    /// The first requirement that fails, with its figures. For a model with no list, the verdict if it is not stable.
    pub(crate) fn shortfall(&self) -> String {
        let failed = self.requirements.iter().find(|result| result.holds == Some(false));
        failed.map_or_else(
            || self.headline.clone(),
            |result| format!("It fails \"{}\": {}.", result.requirement, result.detail),
        )
    }
}

fn judge(model: &Model, survey: &Assessment, verdict: Verdict, requirement: &Requirement) -> Judgement {
    let exit =
        if survey.idle.healthy { survey.exit.as_ref().map_or(f64::INFINITY, |exit| exit.scale.estimate) } else { 0.0 };
    let normal = survey.normal();
    let highest = |figure: &dyn Fn(usize) -> f64| {
        let figures = (0..normal.services.len()).map(|service| (figure(service), model.service_name(service)));
        figures
            .filter(|(figure, _)| !figure.is_nan())
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or((0.0, "any service"))
    };
    match requirement {
        Requirement::CollapsesRarerThan(period) => {
            let chances = by_chance(model, survey, false);
            let detail = match (chances.outlook, chances.collapse().mean()) {
                (Outlook::Safe, _) => "it has no state to collapse into".to_owned(),
                (Outlook::Hidden, _) => "with no queue, a collapse cannot be watched for".to_owned(),
                (_, Some(mean)) => format!("one in {mean}"),
                (_, None) => format!("one in over {}", chances.collapse().low()),
            };
            (chances.is_rarer_than(*period), None, detail)
        }
        Requirement::AvailabilityAtLeast(share) => {
            let chances = by_chance(model, survey, true);
            let up = Ratio::computed(1.0 - chances.most_down(odds::USUAL_REPAIR));
            (chances.is_up_for(share.get(), odds::USUAL_REPAIR), None, format!("it is up {up} of the time or more"))
        }
        Requirement::TipChanceAtMost { scenario, chance } => {
            let named = model.parts().scenarios.get(scenario);
            let work = model.allowance(ODDS_WORK);
            let estimate = named.and_then(|scenario| odds::share_recovering(model, scenario.clone(), 0, work).ok()?);
            let Some((mean, (low, high))) = estimate.and_then(|found| Some((found.mean(), found.interval()?))) else {
                return (None, None, "the scenario is too long to run many times".to_owned());
            };
            let [tips, most] = [mean, low].map(|recovers| Ratio::computed(1.0 - recovers));
            let detail = format!("{tips} of the runs tip, and it may be {most}");
            (odds::surely([low, high].map(|recovers| 1.0 - recovers <= chance.get())), None, detail)
        }
        Requirement::Survives(name) => simulated(model, name, None),
        Requirement::SurvivesLosing { service, instances } => match model.without_instances(service, instances.get()) {
            None => (Some(false), None, "none would be left".to_owned()),
            Some(rest) => stable_without("them", &rest, verdict),
        },
        Requirement::SurvivesLosingZone => match model.without_a_zone() {
            Err(service) => (Some(false), None, format!("all of {service} is in one zone")),
            Ok(rest) => stable_without("one", &rest, verdict),
        },
        Requirement::BlastRadiusAtMost(limit) => {
            let all = super::blast::all(model);
            let widest =
                all.iter().filter_map(|blast| Some((blast.share()?.get(), blast))).max_by(|a, b| a.0.total_cmp(&b.0));
            match widest.filter(|(share, _)| *share > limit.get() || all.iter().all(|blast| blast.share().is_some())) {
                Some((share, blast)) => at_most(share, limit.get(), blast.sentence()),
                None => (None, None, "its simulation reached a limit".to_owned()),
            }
        }
        Requirement::Recovers { scenario, within } => simulated(model, scenario, Some(*within)),
        Requirement::Stable
        | Requirement::ExitLoadAtLeast(_)
        | Requirement::UtilizationAtMost(_)
        | Requirement::SuccessAtLeast { .. }
            if verdict == Verdict::Unknown =>
        {
            (None, None, "the verdict is unknown".to_owned())
        }
        Requirement::Stable => {
            (Some(verdict == Verdict::Stable), finite(exit - 1.0), format!("it is {verdict}, and {}", exit_load(exit)))
        }
        Requirement::ExitLoadAtLeast(share) => {
            let holds = match survey.exit.as_ref().filter(|_| {
                survey.idle.healthy && (survey.method == Method::Simulation || Method::of(model) == Method::Simulation)
            }) {
                // The interval cannot say, so the worst states are tried at that very load.
                Some(found) if found.scale.contains(share.get()) => {
                    match Verdict::of(&super::resting_states(&model.scaled(share.get()))) {
                        Verdict::Unknown => {
                            return (None, None, "the search for the exit load ran short".to_owned());
                        }
                        verdict => verdict == Verdict::Stable,
                    }
                }
                _ => exit >= share.get(),
            };
            (Some(holds), finite(exit / share.get() - 1.0), exit_load(exit))
        }
        Requirement::AmplificationAtMost(limit) => {
            let rates = survey.client_rates(model);
            let plain = visits(model, &rates);
            let worst = attempt_rates(model, &rates, most_attempts);
            let (most, service) = highest(&|service| worst[service] / plain[service]);
            at_most(most, limit.get(), format!("{service} can get {} times its usual attempts", Factor::computed(most)))
        }
        Requirement::UtilizationAtMost(limit) => {
            let (most, service) = highest(&|service| normal.services[service].offered());
            at_most(most, limit.get(), format!("{service} is at {}", Ratio::computed(most)))
        }
        Requirement::NoFinding(code) => {
            let all = findings::all(model, survey, survey.weak_points.iter().map(|weak| weak.service));
            let found: Vec<_> = all
                .into_iter()
                .map(|(finding, _)| finding)
                .filter(|finding| finding.code() == *code && finding.accepted().is_none())
                .collect();
            let detail = found.first().map_or("there is none".to_owned(), |first| {
                format!("{} found, first at {}", found.len(), first.path())
            });
            (Some(found.is_empty()), None, detail)
        }
        Requirement::SuccessAtLeast { client, ratio } => {
            let success =
                model.parts().clients.get_index_of(client).map_or(0.0, |client| normal.clients[client].success);
            // The solver drops shares this small, which must not fail a bar of 100%.
            let failing = if success > 1.0 - 1e-8 { 0.0 } else { 1.0 - success };
            at_most(failing, 1.0 - ratio.get(), format!("{} succeed", Ratio::computed(1.0 - failing)))
        }
    }
}

fn stable_without(what: &str, rest: &Model, verdict: Verdict) -> Judgement {
    if verdict == Verdict::Unknown {
        return (None, None, "the verdict is unknown".to_owned());
    }
    let survey = super::survey(rest);
    let (holds, margin, detail) = judge(rest, &survey, Verdict::of(&survey), &Requirement::Stable);
    (holds, margin, format!("without {what} {detail}"))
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

fn finite(margin: f64) -> Option<f64> {
    Some(margin).filter(|margin| margin.is_finite())
}

fn at_most(figure: f64, limit: f64, detail: String) -> Judgement {
    (Some(figure <= limit * (1.0 + 1e-9)), finite(1.0 - figure / limit), detail)
}

fn simulated(model: &Model, scenario: &str, within: Option<Seconds>) -> Judgement {
    let run: Run = match Simulation::new(model).scenario(scenario).and_then(|simulation| simulation.run()) {
        Ok(run) => run,
        Err(error) => return (None, None, error.to_string()),
    };
    let Some(scenario) = model.parts().scenarios.get(scenario) else { return (None, None, String::new()) };
    let left = scenario.run.as_secs() - scenario.events.iter().map(|event| event.over_in(model)).fold(0.0, f64::max);
    let starts_late = scenario.events.iter().any(|event| event.at().as_secs() > 0.9 * scenario.run.as_secs());
    match (run.recovery(), run.stopped().filter(|_| run.recovered().is_none())) {
        (Some(_), _) if starts_late || run.totals().requests().ended() == 0 || (left < 0.0 && within.is_some()) => {
            (None, None, "the run ends too soon after the last event to tell; lengthen it".to_owned())
        }
        (Some(_), _) if left <= 0.0 => (Some(true), None, "healthy while the last event goes on".to_owned()),
        (Some(time), _) => {
            let most = within.map_or(left, Seconds::as_secs);
            let detail = format!("healthy {time} after the last event");
            let (holds, margin, detail) = at_most(time.as_secs(), most, detail);
            (holds.map(|holds| holds || within.is_none()), margin, detail)
        }
        (None, Some(limit)) => (None, None, format!("the run reached {limit} after {}", run.totals().length())),
        (None, None) => {
            let growing = run.growing_queue().map(|service| model.service_name(service));
            let what = growing.map_or("not healthy".to_owned(), |name| format!("the queue of {name} is still growing"));
            (Some(false), None, format!("{what} at the end of the run"))
        }
    }
}
