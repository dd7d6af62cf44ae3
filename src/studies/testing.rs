//! Strategies and assertions for property-testing your own configuration. Needs the `proptest` feature.
//!
//! A retry policy that is safe at today's load and latency may not be at next month's. Generate the values that you
//! are unsure of, build a model from your real configuration, and let proptest shrink a failure to the edge.
//!
//! ```
//! use proptest::{prelude::*, test_runner::TestRunner};
//! use tipover::{Model, model::*, testing};
//!
//! let db = Service::new(20, Work::exponential("20ms".parse()?)).queue(Queue::new().limit(2000));
//! let call = Call::to("db").timeout("500ms".parse()?).retry(Retry::attempts(3).budget(Budget::ratio("10%".parse()?)));
//! TestRunner::default().run(&testing::loads("10/s".parse()?, "800/s".parse()?), |load| {
//!     let web = Client::new(load, call.clone());
//!     testing::assert_stable(&Model::builder().service("db", db.clone()).client("web", web).build()?)
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use proptest::{option, prelude::*, sample::subsequence};

use crate::{
    Error, Rate, Ratio, Seconds,
    model::*,
    read::model_file::settings,
    verdict::{
        check::{Report, Verdict, assessed},
        lab::tidy,
    },
};

/// Fails unless the solver finds the model stable. The message explains the collapse. An unknown verdict fails too.
///
/// It takes milliseconds, unless only the simulator can decide the model. [`check`](crate::check()) also tests the verdict in the simulator.
pub fn assert_stable(model: &Model) -> Result<(), TestCaseError> {
    assert_requirements(&model.with(["require=none"])?)
}

/// Fails unless the model meets its `require` list or, with no list, is stable.
pub fn assert_requirements(model: &Model) -> Result<(), TestCaseError> {
    let report = assessed(model);
    if report.passes() == Some(true) { Ok(()) } else { Err(TestCaseError::fail(explanation(&report))) }
}

fn explanation(report: &Report) -> String {
    let unmet = report.requirements().iter().filter(|result| result.holds() != Some(true));
    let unmet = unmet.map(|result| format!("Not met: {} ({}).", result.requirement(), result.detail()));
    let steps = report.sustaining_loop().iter().map(|step| step.text().to_owned());
    let advice = report.findings().iter().take(2).filter(|_| report.verdict() != Verdict::Stable);
    let advice = advice.map(|finding| format!("{}: {}", finding.path(), finding.advice()));
    let lines = [report.headline().to_owned()].into_iter().chain(unmet).chain(steps).chain(advice);
    lines.collect::<Vec<_>>().join("\n  ").trim_end_matches('.').to_owned()
}

/// Values from `from` to `to`, even in the logarithm, that shrink towards `from`.
fn between(from: f64, to: f64) -> impl Strategy<Value = f64> {
    (0..=1000u32).prop_map(move |step| {
        let share = f64::from(step) / 1000.0;
        let value = if from > 0.0 && to > 0.0 { from * (to / from).powf(share) } else { from + (to - from) * share };
        format!("{value:.2e}").parse().unwrap_or(value).clamp(from.min(to), from.max(to))
    })
}

/// Durations between two, that shrink towards the first.
pub fn durations(from: Seconds, to: Seconds) -> impl Strategy<Value = Seconds> {
    between(from.as_secs(), to.as_secs()).prop_map(Seconds::computed)
}

/// Random arrivals at a rate between two, that shrinks towards the first.
pub fn loads(from: Rate, to: Rate) -> impl Strategy<Value = Load> {
    between(from.as_per_second(), to.as_per_second()).prop_map(|rate| Load::poisson(Rate::computed(rate)))
}

/// Work with a median between two durations, and a 99th percentile up to ten times that.
pub fn work(from: Seconds, to: Seconds) -> impl Strategy<Value = Work> {
    (durations(from, to), between(1.0, 10.0))
        .prop_map(|(p50, tail)| Work::log_normal(p50, Seconds::computed(tidy(p50.as_secs() * tail).max(p50.as_secs()))))
}

/// Policies of up to `most_attempts`, with and without backoff and budget. They shrink towards no retries.
pub fn retry_policies(most_attempts: u64) -> impl Strategy<Value = Retry> {
    let jitter = prop::sample::select(&[Jitter::Off, Jitter::Full, Jitter::Equal, Jitter::Decorrelated][..]);
    let backoff = (between(0.01, 1.0), jitter).prop_map(|(base, jitter)| {
        Backoff::new(Seconds::computed(base)).cap(Seconds::computed(tidy(10.0 * base))).jitter(jitter)
    });
    let budget = between(0.05, 1.0).prop_map(|ratio| Budget::ratio(Ratio::computed(ratio)));
    let on = subsequence(vec![Failure::Timeout, Failure::Rejected, Failure::Error], 1..=3);
    let parts = (1..=most_attempts.clamp(1, 1000), option::of(backoff), option::of(budget), on);
    parts.prop_map(|(attempts, backoff, budget, on)| Retry { backoff, budget, on, ..Retry::attempts(attempts) })
}

/// Chains of one to three services, loaded to between 10% and 95% of the last one's capacity.
pub fn models() -> impl Strategy<Value = Model> {
    let work = work(Seconds::computed(0.001), Seconds::computed(0.05));
    let layer = (work, 1..=64u64, option::of(0..5000u64), between(5.0, 50.0), retry_policies(5), any::<bool>());
    (prop::collection::vec(layer, 1..=3), between(0.1, 0.95)).prop_filter_map("an invalid model", |(layers, used)| {
        let mut builder = Model::builder();
        let mut call = None::<Call>;
        let mut response = 0.0;
        let rate = tidy(used * layers[0].1 as f64 / layers[0].0.mean());
        for (depth, (work, spare, limit, patience, retry, blocking)) in layers.into_iter().enumerate() {
            response += work.mean();
            let workers = spare + if depth > 0 { (1.5 * rate * response) as u64 } else { 0 };
            let queue = limit.map_or(Queue::new(), |limit| Queue::new().limit(limit));
            let name = ["db", "backend", "frontend"][depth];
            let mut service = Service::new(workers, work).queue(queue).blocking(blocking);
            if let Some(call) = call {
                service = service.call(call);
            }
            builder = builder.service(name, service);
            call = Some(Call::to(name).timeout(Seconds::computed(tidy(patience * response))).retry(retry));
        }
        builder.client("web", Client::new(Load::poisson(Rate::computed(rate)), call?)).build().ok()
    })
}

/// The model with each of its `ranges` at some value. They shrink towards the model's own values.
pub fn within_ranges(model: &Model) -> Result<impl Strategy<Value = Model> + use<>, Error> {
    let ranges = model.ranges()?;
    let model = model.clone();
    Ok(prop::collection::vec(-1000..=1000, ranges.len()).prop_filter_map("an invalid model", move |steps| {
        let value = |(range, step): (&crate::read::model_file::Range, i32)| {
            let end = if step < 0 { range.low } else { range.high };
            range.rounded(range.home() + (end - range.home()) * f64::from(step.abs()) / 1000.0)
        };
        model.with_settings(&settings(&ranges, &ranges.iter().zip(steps).map(value).collect::<Vec<_>>())).ok()
    }))
}
