//! A measurement held against one call of a model.

use std::path::Path;

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{
    Fault, Measurement,
    deduce::{LATENESS, rounded},
    measurement::listed,
};
use crate::{
    Error, Files, Model, Seconds, Setting,
    base::{
        error::{counted, unknown},
        units::Exact,
    },
    model::{Attempts, Call, CallSite, Failure, Retry},
};

/// Times agree within this share, and [`LATENESS`].
const TOLERANCE: f64 = 0.1;
/// With full jitter, the mean of two or more pauses is under this share of its own less than once in 200 times.
const LEAST_OF_THE_MEAN: f64 = 0.05;

/// One call of a model.
#[derive(Clone, Copy, Debug)]
pub struct ModelCall<'a> {
    model: &'a Model,
    path: &'a str,
    call: &'a Call,
    caller: &'a str,
    site: &'a CallSite,
}

/// Where a model and the code differ.
#[derive(Clone, Debug, Default, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Comparison {
    /// Each difference, in words.
    differences: Vec<String>,
    /// What the model has, and the trials could neither show nor rule out.
    unconfirmed: Vec<String>,
    /// What makes the model say what was measured.
    settings: Vec<Setting>,
    /// The paths among those that are bound to a place in the code, and would no longer follow it.
    unbound: Vec<String>,
    /// The values that were measured to be as the model has them.
    #[serde(skip)]
    #[field(skip)]
    confirmed: Vec<Setting>,
    /// Whether a difference is only a lower bound, which no setting accounts for.
    #[serde(skip)]
    #[field(skip)]
    has_a_lower_bound: bool,
}

impl<'a> ModelCall<'a> {
    /// The call at a path such as `services.gateway.calls.orders`.
    pub fn new(model: &'a Model, path: &'a str) -> Result<Self, Error> {
        let sites = &model.graph().sites;
        let paths = Vec::from_iter(sites.iter().map(|site| model.call_path(site)));
        let place = paths.iter().position(|known| known == model.provenance().as_resolved(path));
        let site =
            &sites[place.ok_or_else(|| unknown("call", path, paths.iter().map(String::as_str)).with_option("call"))?];
        Ok(Self { model, path, call: model.call(site), caller: model.caller_name(site), site })
    }

    /// The service or client that makes it.
    pub fn caller(&self) -> &str {
        self.caller
    }

    /// Compares its timeout, deadline, attempts, pauses, what it retries, and whether it ends with its caller.
    pub fn compare(&self, found: &Measurement) -> Comparison {
        let mut comparison = Comparison::default();
        self.compare_times(found, &mut comparison);
        self.compare_attempts(found, &mut comparison);
        self.compare_cancelling(found, &mut comparison);
        let guards = [
            ("budget", self.call.retries().is_some_and(|retry| retry.budget.is_some()), found.budget),
            ("breaker", self.call.breaker.is_some(), found.breaker),
            ("hedge", self.call.hedge.is_some(), None),
            ("end with its caller", self.cancels(), found.cancels.map(|_| true)),
        ];
        let unseen = guards.into_iter().filter(|&(_, is_modelled, seen)| is_modelled && seen != Some(true));
        comparison.unconfirmed.extend(unseen.map(|(name, ..)| format!("the call's {name}")));
        let changed = comparison.settings.iter().map(Setting::path);
        let bound = changed.filter(|path| self.model.provenance().bound(path).is_some());
        comparison.unbound = bound.map(str::to_owned).collect();
        comparison
    }

    /// The model with what was measured.
    pub fn as_measured(&self, comparison: &Comparison) -> Result<Model, Error> {
        self.model.with_settings(&comparison.settings)
    }

    fn setting(&self, field: &str, value: impl ToString) -> Setting {
        Setting::new(format!("{}.{field}", self.path), value.to_string())
    }

    /// The calling service, if the model has it give up its calls when its own caller leaves.
    fn cancelling_caller(&self) -> Option<usize> {
        self.site.caller.service().filter(|&service| self.model.service(service).cancels)
    }

    fn cancels(&self) -> bool {
        self.call.inherit_deadline || self.cancelling_caller().is_some()
    }

    fn compare_cancelling(&self, found: &Measurement, comparison: &mut Comparison) {
        let Some(cancels) = found.cancels.filter(|&cancels| cancels != self.cancels()) else { return };
        let does = |cancels: bool| if cancels { "stops" } else { "goes on" };
        let difference = format!("the model {} when its caller leaves and the code {}", does(!cancels), does(cancels));
        comparison.differ(difference, self.setting("inherit_deadline", cancels));
        let of_caller = |service| Setting::new(format!("{}.cancels", self.model.service_path(service)), false);
        comparison.settings.extend(self.cancelling_caller().map(of_caller));
    }

    fn compare_times(&self, found: &Measurement, comparison: &mut Comparison) {
        let in_words = |time: Option<Seconds>| time.map_or("no".to_owned(), |time| format!("a {time}"));
        // The shorter of the two is what ends a first attempt.
        let patience = self.call.timeout.into_iter().chain(self.call.deadline).reduce(|a, b| if b < a { b } else { a });
        match (found.timeout, patience, found.timeout_above) {
            (Some(measured), Some(modelled), _)
                if is_near(measured.as_secs(), modelled.as_secs(), modelled.as_secs()) =>
            {
                let seen = self.call.timeout.filter(|&timeout| timeout == modelled);
                comparison.confirmed.extend(seen.map(|timeout| self.setting("timeout", timeout.exact())));
            }
            (Some(measured), ..) => {
                let difference = format!("the model has {} timeout and the code waits {measured}", in_words(patience));
                comparison.differ(difference, self.setting("timeout", measured.exact()));
            }
            (None, Some(modelled), Some(waited)) if modelled.as_secs() * (1.0 + TOLERANCE) < waited.as_secs() => {
                comparison.exceed(format!("the model has a {modelled} timeout and the code waits over {waited}"));
            }
            (None, ..) => comparison.unconfirmed.push("the timeout".to_owned()),
        }
        if found.hung.is_some_and(|hung| hung.are_unequal) {
            comparison.confirmed.clear();
            comparison.unconfirmed.push("one timeout for all attempts".to_owned());
        }
        let settings_before = comparison.settings.len();
        match (found.deadline, self.call.deadline) {
            (Some(measured), Some(modelled)) if is_near(measured.as_secs(), modelled.as_secs(), modelled.as_secs()) => {
            }
            (Some(measured), modelled) if modelled.is_some() || found.most_attempts_seen() > 1 => {
                let difference =
                    format!("the model has {} deadline and the code has one of {measured}", in_words(modelled));
                comparison.differ(difference, self.setting("deadline", measured.exact()));
            }
            (None, Some(modelled))
                if found.hung.is_some_and(|hung| hung.last_ended > modelled.as_secs() * (1.0 + TOLERANCE)) =>
            {
                let difference = format!("the model has a {modelled} deadline and the code goes on past it");
                comparison.differ(difference, self.setting("deadline", "none"));
            }
            _ => {}
        }
        // A deadline that stood for the timeout does so no longer.
        if comparison.settings.len() > settings_before && patience != self.call.timeout {
            comparison.settings.extend(found.timeout.map(|timeout| self.setting("timeout", timeout.exact())));
        }
    }

    fn compare_attempts(&self, found: &Measurement, comparison: &mut Comparison) {
        let retry = self.call.retries();
        let modelled = retry.map_or(1, |retry| retry.attempts.get());
        let seen = found.most_attempts_seen();
        let says = if modelled == Attempts::UNLIMITED.get() {
            "no limit".to_owned()
        } else {
            counted(modelled as usize, "attempt")
        };
        let setting = self.setting("retry.attempts", seen);
        match found.attempts {
            Some(attempts) if attempts == modelled => comparison.confirmed.push(setting),
            Some(attempts) if attempts < modelled && found.budget == Some(true) => {
                comparison.unconfirmed.push("the attempts, which its budget may have cut short".to_owned());
            }
            Some(attempts) => {
                comparison.differ(format!("the model says {says} and the code makes {attempts}"), setting);
            }
            None if seen > modelled => {
                comparison.exceed(format!("the model says {says} and the code makes at least {seen}"));
            }
            None => comparison.unconfirmed.push("the attempts".to_owned()),
        }
        if found.attempts.is_some_and(|attempts| attempts > 1) {
            let unwritten = Retry::attempts(seen);
            self.compare_retries(retry.unwrap_or(&unwritten), found, comparison);
        }
    }

    fn compare_retries(&self, retry: &Retry, found: &Measurement, comparison: &mut Comparison) {
        // A fault that was not followed to its end, or met an empty budget, may yet be retried.
        let may_be_retried = |failure: Failure| {
            let mut reactions = found.reactions.iter().filter(|reaction| failure_of(reaction.fault) == failure);
            reactions.any(|reaction| {
                reaction.attempts > 1 || (retry.covers(failure) && (!reaction.gave_up || found.budget == Some(true)))
            })
        };
        let all = [Failure::Timeout, Failure::Rejected, Failure::Error];
        if all.iter().any(|&failure| may_be_retried(failure) != retry.covers(failure)) {
            let retried = Vec::from_iter(all.into_iter().filter(|&failure| may_be_retried(failure)));
            let difference =
                format!("the model retries on {:?} and the code on {}", retry.on, listed(&found.retries_on));
            comparison.differ(difference, self.setting("retry.on", format!("{retried:?}")));
        }

        let is_overrun =
            |window: &Seconds| found.hung.is_some_and(|hung| !is_near(hung.last_began, 0.0, window.as_secs()));
        if let Some(window) = retry.window.filter(is_overrun) {
            let difference = format!("the model retries for {window} and the code for longer");
            comparison.differ(difference, self.setting("retry.window", "none"));
        }
        let is_asked_to_wait = self.model.service(self.model.behind_layers(self.site.to)).retry_after.is_some();
        if is_asked_to_wait && retry.obey_retry_after && found.obeys_retry_after == Some(false) {
            let difference = "the model obeys Retry-After and the code does not".to_owned();
            comparison.differ(difference, self.setting("retry.obey_retry_after", false));
        }

        let pauses = Vec::from_iter(found.backoff.iter().map(|pause| pause.as_secs()));
        let total: f64 = pauses.iter().sum();
        let extremes = || (1..=pauses.len() as u64).map(|number| retry.pause(number));
        let least: f64 = extremes().map(|(least, _)| least).sum();
        let most: f64 = extremes().map(|(_, most)| most).sum();
        // Full jitter allows any short pause, but not next to none every time.
        let is_all_too_short = total < LEAST_OF_THE_MEAN * f64::midpoint(least, most) - LATENESS;
        if is_all_too_short || !is_near(total, least, most + LATENESS * pauses.len() as f64) {
            let [modelled, measured] = [f64::midpoint(least, most), total].map(rounded);
            let difference = format!("the model pauses {modelled} in all and the code {measured}");
            comparison.differ(difference, self.setting("retry.backoff", backoff(&pauses, found.jitter == Some(true))));
        }
    }
}

fn is_near(measured: f64, least: f64, most: f64) -> bool {
    (least * (1.0 - TOLERANCE) - LATENESS..=most * (1.0 + TOLERANCE) + LATENESS).contains(&measured)
}

fn failure_of(fault: Fault) -> Failure {
    match fault {
        Fault::Hang => Failure::Timeout,
        Fault::Unavailable | Fault::TooMany => Failure::Rejected,
        Fault::Error | Fault::BadGateway | Fault::GatewayTimeout | Fault::Reset => Failure::Error,
    }
}

/// As RON, the backoff that grows from the first of these pauses to the last, and takes as long in all.
fn backoff(pauses: &[f64], has_jitter: bool) -> String {
    /// A few samples do not give the spread. This is the narrowest that the common libraries have.
    const JITTER: &str = ", jitter: Around(\"20%\")";
    let total: f64 = pauses.iter().sum();
    let factor = match pauses {
        _ if total == 0.0 => return "none".to_owned(),
        [first, .., last] if *first > 0.0 => libm::pow(last / first, 1.0 / (pauses.len() - 1) as f64).max(1.0),
        _ => 1.0,
    };
    let factor = (10.0 * factor).round() / 10.0;
    let in_bases: f64 = (0..pauses.len()).map(|number| libm::pow(factor, number as f64)).sum();
    format!("(base: {:?}, factor: {factor}{})", rounded(total / in_bases).exact(), if has_jitter { JITTER } else { "" })
}

impl Comparison {
    fn differ(&mut self, difference: String, setting: Setting) {
        self.differences.push(difference);
        self.settings.push(setting);
    }

    fn exceed(&mut self, difference: String) {
        self.differences.push(difference);
        self.has_a_lower_bound = true;
    }

    /// `None` if nothing differs but something is unconfirmed.
    pub fn agrees(&self) -> Option<bool> {
        let agrees = self.differences.is_empty();
        (!agrees || self.unconfirmed.is_empty()).then_some(agrees)
    }

    /// Whether the model with these settings is all as it was measured.
    pub fn is_complete(&self) -> bool {
        !self.has_a_lower_bound && self.unconfirmed.is_empty()
    }

    /// The text of a model file with what was measured, its comments kept, and those guesses ended.
    pub fn written_into(&self, files: &Files, file: &Path) -> Result<String, Error> {
        Model::with_facts(files, file, &self.settings, &self.confirmed)
    }
}
