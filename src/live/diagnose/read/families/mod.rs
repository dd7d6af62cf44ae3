//! Makes each service's rates from the rates of the counters that proxies and libraries export.

mod catalogue;
mod names;
mod recipe;

use std::collections::{BTreeMap, BTreeSet};

use catalogue::FAMILIES;
use indexmap::IndexSet;
pub(super) use names::service_in;
use names::{CLUSTER, Directory, Name};
use recipe::{Family, Label, Matcher, Recipe, Term, find};

use crate::{
    live::diagnose::{
        Diagnose,
        metrics::{Metrics, Series, Witness, add_to},
        promql,
    },
    read::prometheus::{Labels, Points},
};

/// Monitoring's own counters, which have names like any application's.
const MONITORING: [&str; 6] =
    ["prometheus_", "promhttp_", "alertmanager_", "grafana_", "otelcol_", "haproxy_frontend_"];

type Counted = (Labels, Points);

fn families_of(metric: &str) -> impl Iterator<Item = &'static Family> {
    let is_ours = !MONITORING.iter().any(|prefix| metric.starts_with(prefix));
    FAMILIES.iter().filter(move |family| is_ours && family.terms().any(|term| term.counter.is(metric)))
}

pub(super) fn is_known(metric: &str) -> bool {
    families_of(metric).next().is_some()
}

pub(super) fn is_a_callers_view(metric: &str) -> bool {
    families_of(metric).any(|family| family.witness != Witness::Itself)
}

/// A regular expression for the name of every known metric.
pub(super) fn name_pattern() -> String {
    let patterns: IndexSet<String> =
        FAMILIES.iter().flat_map(Family::terms).map(|term| term.counter.pattern()).collect();
    Vec::from_iter(patterns).join("|")
}

/// PromQL for a known metric's rate over so many seconds, by every label that is looked at.
pub(super) fn query(metric: &str, only: &str, window: i64) -> String {
    let mut labels: IndexSet<&str> = CLUSTER.iter().copied().collect();
    for family in families_of(metric) {
        let namings = [&family.service, &family.caller];
        labels.extend(namings.iter().flat_map(|naming| naming.name.iter().chain(naming.namespace)));
        let of_terms =
            family.terms().filter(|term| term.counter.is(metric)).flat_map(|term| [term.scope, term.outcome]);
        labels.extend(of_terms.chain([family.scope]).flatten().flat_map(|matcher| matcher.label()));
    }
    format!("sum by ({}) (rate({metric}{{{only}}}[{window}s]))", Vec::from_iter(labels).join(", "))
}

fn metric_of(labels: &Labels) -> &str {
    labels.get("__name__").map_or("", String::as_str)
}

/// One series, as a family reads it.
struct Member<'a> {
    family: usize,
    service: Name<'a>,
    caller: Option<Name<'a>>,
    counted: &'a Counted,
}

pub(super) fn gather(metrics: &mut Metrics, rates: &[Counted], options: &Diagnose) {
    let members: Vec<Member<'_>> = rates.iter().flat_map(members).collect();
    let directory =
        Directory::new(options, members.iter().map(|member| (FAMILIES[member.family].witness, member.service)));
    let mut groups = BTreeMap::<(usize, String, String), Vec<&Counted>>::new();
    for member in &members {
        let caller = member.caller.map_or(String::new(), |caller| directory.resolve(caller));
        groups.entry((member.family, directory.resolve(member.service), caller)).or_default().push(member.counted);
    }
    for ((family, service, caller), counted) in groups {
        let family = &FAMILIES[family];
        let group = Group { family, counted, only: &options.only, scrape_interval: metrics.scrape_interval };
        for &Recipe(measure, terms) in family.recipes {
            if let Some(series) = group.series(terms) {
                metrics.measures(&service, family.witness, &caller).entry(measure).or_insert(series);
            }
        }
        if !caller.is_empty() && caller != service {
            metrics.calls.insert((caller, service));
        }
    }
}

fn members(counted: &Counted) -> impl Iterator<Item = Member<'_>> {
    let (labels, _) = counted;
    let is_ours = is_known(metric_of(labels));
    FAMILIES.iter().enumerate().filter_map(move |(index, family)| {
        let is_of_it = is_ours && family.terms().any(|term| term.counter.is(metric_of(labels)));
        if !is_of_it || !takes(family.scope, labels) {
            return None;
        }
        // A page of a server's own does not name it.
        let unnamed = (family.witness == Witness::Itself).then(Name::default);
        let service = Name::of(&family.service, labels).or(unnamed)?;
        Some(Member { family: index, service, caller: Name::of(&family.caller, labels), counted })
    })
}

fn takes(matchers: &[Matcher], labels: &Labels) -> bool {
    matchers.iter().all(|matcher| matcher.takes(labels))
}

/// One family's series of one service and one caller.
struct Group<'a> {
    family: &'static Family,
    counted: Vec<&'a Counted>,
    /// Matchers that every query had.
    only: &'a str,
    scrape_interval: Option<i64>,
}

impl Group<'_> {
    /// `None` if the data lacks the first term.
    fn series(&self, terms: &[Term]) -> Option<Series> {
        let mut points = Points::new();
        let mut of_this_caller = String::new();
        let mut of_all_callers = String::new();
        for (place, term) in terms.iter().enumerate() {
            let in_scope = self.in_scope(term);
            if place == 0 {
                points.extend(in_scope.iter().flat_map(|(_, rates)| rates.keys()).map(|&time| (time, 0.0)));
            }
            if in_scope.is_empty() || points.is_empty() {
                continue;
            }
            for (_, rates) in in_scope.iter().filter(|(labels, _)| takes(term.outcome, labels)) {
                let mut rates = rates.clone();
                rates.retain(|time, _| points.contains_key(time));
                add_to(&mut points, &rates, term.sign);
            }
            let operator = if place == 0 {
                ""
            } else if term.sign < 0.0 {
                " - "
            } else {
                " + "
            };
            of_this_caller += &format!("{operator}{}", self.query(term, &in_scope, self.family.caller.name));
            of_all_callers += &format!("{operator}{}", self.query(term, &in_scope, &[]));
        }
        let family = Some(self.family.name);
        (!points.is_empty()).then_some(Series {
            points,
            query: Some(of_this_caller),
            query_of_all: Some(of_all_callers),
            family,
        })
    }

    /// Those of one metric only, since a process may export a counter under two of its names.
    fn in_scope(&self, term: &Term) -> Vec<&Counted> {
        let is_in_scope = |(labels, _): &&Counted| term.counter.is(metric_of(labels)) && takes(term.scope, labels);
        let all = || self.counted.iter().copied().filter(is_in_scope);
        let metric = all().map(|(labels, _)| metric_of(labels)).max();
        all().filter(|(labels, _)| Some(metric_of(labels)) == metric).collect()
    }

    /// PromQL for a term, narrowed to this service and by the label `caller`.
    fn query(&self, term: &Term, in_scope: &[&Counted], caller: Label) -> String {
        let name_in_use =
            |label: Label| in_scope.iter().find_map(|(labels, _)| find(label, labels)).map(|(name, _)| name);
        let mut matchers = Vec::new();
        for name in [self.family.service.name, self.family.service.namespace, CLUSTER, caller]
            .into_iter()
            .filter_map(name_in_use)
        {
            let values: BTreeSet<&str> =
                in_scope.iter().map(|(labels, _)| labels.get(name).map_or("", String::as_str)).collect();
            matchers.push(promql::one_of(name, values.into_iter()));
        }
        let scope = self.family.scope.iter().chain(term.scope);
        matchers.extend(scope.filter_map(|matcher| Some(matcher.promql(name_in_use(matcher.label())?))));
        // The label of an outcome may be yet to appear.
        let outcome = |matcher: &Matcher| matcher.promql(name_in_use(matcher.label()).unwrap_or(matcher.label()[0]));
        matchers.extend(term.outcome.iter().map(outcome));
        matchers.extend(Some(self.only.to_owned()).filter(|only| !only.is_empty()));
        let metric = in_scope.first().map_or("", |(labels, _)| metric_of(labels));
        promql::total_rate(&format!("{metric}{{{}}}", matchers.join(", ")), self.scrape_interval)
    }
}
