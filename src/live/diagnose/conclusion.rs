//! From the rates that were read to the diagnosis.

use indexmap::IndexSet;

use super::{
    Affected, Diagnose, Diagnosis, State,
    advice::{Advice, Restart},
    cascade::{Suspect, Suspicion, line_up},
    gaps,
    metrics::{Metrics, Witness},
    modelled::{self, Limit},
    patient::Patient,
    state::Sign,
};
use crate::{
    Error, Factor, Model, Rate,
    base::error::{some_of, unknown},
};

pub(super) fn conclude(options: &Diagnose, mut metrics: Metrics, asked: Vec<String>) -> Result<Diagnosis, Error> {
    if !metrics.apply_shares() {
        return Err(Error::model("there is a share of successes or failures, and no `requests` that it is a share of")
            .with_option("requests"));
    }
    metrics.calls.extend(options.model.iter().flat_map(modelled::calls));
    name_the_unnamed(options, &mut metrics)?;
    if metrics.services.is_empty() {
        metrics.services.insert(String::new(), Default::default());
    }
    let end = metrics.last_time();
    let patients = chosen(options, &metrics)?.into_iter().map(|name| Patient::new(&metrics, name, options.bar(), end));
    let suspects = line_up(patients.collect(), &metrics.calls);
    let patient = &suspects[0].patient;
    let reading = &patient.reading;

    let mut warnings = warnings(&suspects, &metrics);
    let (limits, restart) = match &options.model {
        Some(model) => by_the_model(model, patient, &metrics, &mut warnings),
        None => (Vec::new(), Restart::NotTried),
    };
    let missing = match reading.sign {
        Sign::Lacks(signal) => Some(signal),
        Sign::FailsByItsOwnAccount(_) => Some(super::Signal::Succeeded),
        _ => None,
    };
    let mut advice = Advice::new(patient, &restart);
    // The limits follow the line that says how much to admit.
    let after_shedding = if reading.sign == Sign::Slower { 2 } else { 1 }.min(advice.to_do.len());
    advice.to_do.splice(after_shedding..after_shedding, limits.iter().map(Limit::advice));
    advice.to_do.splice(..0, missing.into_iter().flat_map(|signal| gaps::how_to_add(signal, patient, &metrics)));

    let affected = |suspect: &Suspect| Affected {
        service: suspect.patient.name.clone(),
        state: suspect.patient.reading.sign.state(),
        since: suspect.patient.since.map(|time| metrics.label(time)),
        only_suffers: suspect.only_suffers,
        always_failed: suspect.patient.is_chronic,
    };
    let measures = &patient.combined.measures;
    let used = suspects.iter().flat_map(|suspect| suspect.patient.combined.measures.values());
    let families: IndexSet<&str> = used.filter_map(|series| series.family).collect();
    Ok(Diagnosis {
        headline: headline(&suspects, &metrics),
        state: reading.sign.state(),
        service: Some(patient.name.clone()).filter(|name| !name.is_empty()),
        since: patient.since.map(|time| metrics.label(time)),
        load: reading.now.requests.map(Rate::computed),
        amplification: reading.now.amplification().map(Factor::computed),
        capacity: reading.capacity().map(Rate::computed),
        exit_load: reading.exit().map(Rate::computed),
        admit: reading.admit().map(Rate::computed),
        limits,
        missing,
        evidence: patient.evidence(),
        advice: advice.to_do,
        useless: advice.useless,
        services: suspects.iter().filter(|suspect| suspect.suspicion < Suspicion::Healthy).map(affected).collect(),
        families: families.into_iter().map(str::to_owned).collect(),
        asked,
        warnings,
        span: patient.rows.first().into_iter().chain(patient.rows.last()).map(|row| metrics.label(row.time)).collect(),
        rows: patient.rows.clone(),
        queries: measures.iter().map(|(&measure, series)| (measure, series.query.clone())).collect(),
        scrape_interval: metrics.scrape_interval,
    })
}

/// Rates with no service's name belong to the one that was asked for, or to the only one that they can be for.
fn name_the_unnamed(options: &Diagnose, metrics: &mut Metrics) -> Result<(), Error> {
    if !metrics.services.contains_key("") {
        return Ok(());
    }
    let named = || metrics.services.iter().filter(|(name, _)| !name.is_empty());
    let called: Vec<&String> = named()
        .filter(|(_, accounts)| accounts.keys().any(|witness| *witness != Witness::Itself))
        .map(|(name, _)| name)
        .collect();
    let is_failing = |name: &&String| {
        let patient = Patient::new(metrics, name, options.bar(), None);
        patient.reading.now.success().is_some_and(|success| success < options.bar())
    };
    let failing: Vec<&String> = called.iter().copied().filter(is_failing).collect();
    let all: Vec<&String> = named().map(|(name, _)| name).collect();
    let only = [&failing, &called, &all].into_iter().find(|names| names.len() == 1).map(|names| names[0]);
    let only_of_the_model = options.model.as_ref().and_then(|model| {
        let names: Vec<&str> = model.service_names().collect();
        (names.len() == 1 && all.is_empty()).then(|| names[0].to_owned())
    });
    let Some(name) = options.service.as_ref().or(only).cloned().or(only_of_the_model) else {
        if !all.is_empty() {
            let warning = format!(
                "some rates name no service; if they are of one of {}, say which with the option `service`",
                some_of(&all)
            );
            metrics.warnings.insert(warning);
        }
        return Ok(());
    };
    for (witness, account) in metrics.services.remove("").unwrap_or_default() {
        for (caller, measures) in account {
            let known = metrics.measures(&name, witness, &caller);
            for (measure, series) in measures {
                known.entry(measure).or_insert(series);
            }
        }
    }
    Ok(())
}

/// Every service, or the one that was asked for in each of its namespaces.
fn chosen<'a>(options: &Diagnose, metrics: &'a Metrics) -> Result<Vec<&'a str>, Error> {
    let names = || metrics.services.keys().map(String::as_str);
    let Some(wanted) = options.service.as_deref() else { return Ok(names().collect()) };
    let is_wanted =
        |name: &&str| name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let chosen: Vec<&str> = names().filter(is_wanted).collect();
    if chosen.is_empty() { Err(unknown("service", wanted, names()).with_option("service")) } else { Ok(chosen) }
}

fn by_the_model(
    model: &Model,
    patient: &Patient,
    metrics: &Metrics,
    warnings: &mut Vec<String>,
) -> (Vec<Limit>, Restart) {
    let Ok(service) = model.service_index(&patient.name) else {
        let flag =
            if patient.name.is_empty() { "--service NAME".to_owned() } else { format!("--same {}=NAME", patient.name) };
        let names = some_of(&Vec::from_iter(model.service_names()));
        warnings.push(format!("{} is not in the model; say with {flag} which of {names} it is", patient.who()));
        return (Vec::new(), Restart::NotTried);
    };
    let limits = modelled::limits(model, service, patient, metrics);
    if patient.reading.sign != Sign::ExtraWork {
        return (limits, Restart::NotTried);
    }
    let restart = modelled::restart(model);
    if restart.is_none() {
        warnings.push("no such collapse was found in the model, so check its numbers against these".to_owned());
    }
    (limits, restart.unwrap_or(Restart::NotTried))
}

fn headline(suspects: &[Suspect], metrics: &Metrics) -> String {
    let patient = &suspects[0].patient;
    let healthy = suspects.iter().filter(|suspect| suspect.suspicion == Suspicion::Healthy).count();
    let state = patient.reading.sign.state();
    if suspects.iter().all(|suspect| suspect.patient.rows.is_empty() && suspect.suspicion == Suspicion::Unseen) {
        return "Unknown: there are no rates in this. It needs `requests`, `attempts`, `succeeded` and `completed`."
            .to_owned();
    } else if state == State::Healthy && healthy > 1 {
        let unease = patient.unease().map_or(String::new(), |unease| format!(" {unease}"));
        return format!("Healthy: requests succeed at {healthy} services.{unease}");
    }
    let word = match state {
        State::Healthy => "Healthy",
        State::Overloaded => "Overloaded",
        State::Impaired => "Impaired",
        State::Metastable => "Metastable",
        State::Unknown => "Unknown",
    };
    let or_earlier = if patient.is_chronic { " or earlier" } else { "" };
    let since = patient.since.map_or(String::new(), |time| format!(" (since {}{or_earlier})", metrics.label(time)));
    let rivals: Vec<&str> =
        suspects[1..].iter().filter(|other| other.is_alike(&suspects[0])).map(|other| other.patient.who()).collect();
    let doubt = if rivals.is_empty() || !metrics.calls.is_empty() {
        String::new()
    } else {
        format!(" The figures of {} are the same, so the bottom may be there.", some_of(&rivals))
    };
    format!("{word}: {}{doubt}", patient.headline(&since))
}

fn warnings(suspects: &[Suspect], metrics: &Metrics) -> Vec<String> {
    let mut warnings: Vec<String> = metrics.warnings.iter().cloned().collect();
    let patient = &suspects[0].patient;
    if !matches!(patient.reading.sign, Sign::InDoubt(_)) {
        warnings.extend(metrics.doubts.iter().cloned());
    }
    if matches!(patient.reading.sign.state(), State::Unknown | State::Healthy) && !metrics.unread.is_empty() {
        warnings.push(format!("nothing is read from {}", some_of(&Vec::from_iter(&metrics.unread))));
    }
    let taken_as_first: Vec<&str> = (patient.combined.taken_as_first.iter())
        .map(|caller| if caller.is_empty() { "callers outside the mesh" } else { caller })
        .collect();
    if !taken_as_first.is_empty() {
        let callers = some_of(&taken_as_first);
        warnings
            .push(format!("the retries of {callers} are not counted, so each of their attempts is taken as a first"));
    }
    let unseen: Vec<&str> = (suspects[1..].iter())
        .filter(|suspect| suspect.suspicion == Suspicion::Unseen && !suspect.patient.name.is_empty())
        .map(|suspect| suspect.patient.who())
        .collect();
    if !unseen.is_empty() {
        warnings.push(format!("no caller's view of these was found, so they are not judged: {}", some_of(&unseen)));
    }
    let in_trouble = suspects.iter().filter(|suspect| suspect.suspicion < Suspicion::InDoubt).count();
    if in_trouble > 1 && metrics.calls.is_empty() {
        warnings.push(
            "the data does not say who calls whom, so the bottom is inferred from the states and their times; a `model` \
             would say"
                .to_owned(),
        );
    }
    warnings
}
