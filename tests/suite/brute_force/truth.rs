//! A system's exit load by long simulations of the whole model, with every kind of trouble at every service.
//!
//! It uses only the public simulator, and reads the rows itself: no bound, slice, trigger or judge is `check`'s. Its
//! times are fixed, and suit Kubernetes. All times are in seconds.

use tipover::{
    Factor, Model, Probability, Seconds,
    model::{Event, Load, Probe, Scenario, Service},
    sim::{Period, Requests, Served, Simulation},
};

/// The factors on the load between which it looks.
pub const LOWEST: f64 = 0.05;
pub const HIGHEST: f64 = 2.2;
/// A run that stays down at this scale makes `stable` wrong beyond doubt.
const NEAR_THE_LOAD: f64 = 0.95;
/// The ratio between a load that passed and one that failed at which it stops.
const STEP: f64 = 1.04;
/// More load can be safer, so the short troubles are played under the exit load too: at loads this factor apart.
const LIGHTER: f64 = 1.25;
const LIGHTEST: f64 = 0.25;
/// Where luck has a say, the trouble that sets the exit load has to pass with so many seeds in a row.
const SEEDS_AT_THE_EDGE: u64 = 16;
/// For how long the load stays at its peak, in a trouble that comes then. Seeds take turns, so that it ends at several
/// points of a back-off.
const PEAK_LASTS: [f64; 8] = [1500.0, 1545.0, 1590.0, 1635.0, 1680.0, 1725.0, 1770.0, 1815.0];
const ROW: f64 = 15.0;
/// The rows at the end of a run that have to be healthy: long enough for an instance to come out of its back-off.
const LAST_ROWS: usize = 28;
/// How long after the trouble it looks. A run that is down at the first look is made again for the last.
const FIRST_LOOK: f64 = 600.0;
const LAST_LOOK: f64 = 3600.0;
const LATER_HALF: usize = (LAST_LOOK / ROW / 2.0) as usize;

/// What brute force found.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    /// The factor on the load below which every run came back. Zero if none is, and [`HIGHEST`] if all are.
    pub exit_scale: f64,
    /// Whether a run stayed down at [`NEAR_THE_LOAD`] or under.
    pub is_down_under_load: bool,
}

#[derive(Clone)]
struct Trial {
    /// From time zero. None for a normal day.
    events: Vec<Event>,
    /// The scale of a peak in the load that comes with the events, if any does.
    peak: Option<f64>,
    seed: u64,
}

/// The scales between which the exit load lies, and the trial that showed so.
struct Bracket {
    passed: f64,
    failed: f64,
    hardest: Option<Trial>,
}

impl Bracket {
    /// Plays a trial at `scale`, and moves down to the edge under that if it fails there.
    fn test(&mut self, model: &Model, trial: &Trial, scale: f64) {
        if scale > 0.0 && !comes_back(model, trial, scale) && !is_a_fluke(model, trial, scale) {
            (self.passed, self.failed) = edge_below(scale, |scale| comes_back(model, trial, scale));
            self.hardest = Some(trial.clone());
        }
    }
}

fn plain(events: Vec<Event>, seed: u64) -> Trial {
    Trial { events, peak: None, seed }
}

fn on_a_normal_day(model: &Model) -> Bracket {
    let mut bracket = Bracket { passed: HIGHEST, failed: HIGHEST, hardest: None };
    bracket.test(model, &plain(Vec::new(), 1), HIGHEST);
    bracket
}

/// The factor on the load above which it fails with no trouble, or [`HIGHEST`].
pub fn tip_scale(model: &Model) -> f64 {
    let bracket = on_a_normal_day(model);
    (bracket.passed * bracket.failed).sqrt()
}

pub fn measure(model: &Model) -> Truth {
    let mut bracket = on_a_normal_day(model);
    let peak = bracket.passed;

    // The hardest come first, so that the rest are played under less load.
    let mut trials: Vec<Trial> = Vec::new();
    if has_luck(model) {
        trials.extend(long_troubles(model).into_iter().map(|events| plain(events, 103)));
        trials.extend(long_troubles(model).into_iter().map(|events| Trial { events, peak: Some(peak), seed: 107 }));
        trials.extend(troubles(model).into_iter().map(|events| plain(events, 102)));
    }
    trials.extend(troubles(model).into_iter().map(|events| plain(events, 101)));
    for trial in &trials {
        bracket.test(model, trial, bracket.passed);
    }

    let mut lighter = bracket.passed / LIGHTER;
    while lighter > LIGHTEST {
        for events in short_troubles(model) {
            bracket.test(model, &plain(events, 104), lighter.min(bracket.passed));
        }
        lighter = lighter.min(bracket.passed) / LIGHTER;
    }
    // More load also keeps a fleet large, so a system that scales is tried again near its own.
    if has_autoscaler(model) && bracket.failed > NEAR_THE_LOAD {
        for trial in trials.iter().filter(|trial| trial.peak.is_none()) {
            bracket.test(model, trial, bracket.passed.min(NEAR_THE_LOAD));
        }
    }
    if let Some(hardest) = bracket.hardest.clone().filter(|trial| has_luck(model) && !trial.events.is_empty()) {
        let mut in_a_row = 0;
        for seed in 200.. {
            let before = bracket.passed;
            bracket.test(model, &Trial { seed, ..hardest.clone() }, before);
            in_a_row = if bracket.passed < before { 0 } else { in_a_row + 1 };
            if in_a_row == SEEDS_AT_THE_EDGE {
                break;
            }
        }
    }
    Truth { exit_scale: (bracket.passed * bracket.failed).sqrt(), is_down_under_load: bracket.failed <= NEAR_THE_LOAD }
}

/// Whether the order in which instances go and come can decide a run.
fn has_luck(model: &Model) -> bool {
    let is_fallible = |probe: Option<&Probe>| probe.is_some_and(|probe| !probe.get_own_worker());
    model.services().iter().any(|(_, service)| {
        is_fallible(service.get_liveness().as_ref())
            || is_fallible(service.get_readiness().as_ref())
            || service.get_ejection().is_some()
    })
}

fn has_autoscaler(model: &Model) -> bool {
    model.services().iter().any(|(_, service)| service.get_autoscale().is_some())
}

/// Of a run that is down at the last look: whether it is back an hour later, and at that look with three other seeds.
fn is_a_fluke(model: &Model, trial: &Trial, scale: f64) -> bool {
    let with_other_seed =
        |number: u64| comes_back(model, &Trial { seed: 1001 * number + trial.seed, ..trial.clone() }, scale);
    has_luck(model)
        && !trial.events.is_empty()
        && (1..=3).all(with_other_seed)
        && play_trial(model, trial, scale, 2.0 * LAST_LOOK).is_some_and(|rows| is_back(&rows))
}

/// The highest scale that passed and the lowest that failed, given one that fails.
fn edge_below(mut failed: f64, passes: impl Fn(f64) -> bool) -> (f64, f64) {
    let mut stride = STEP;
    let mut passed = failed / stride;
    while !passes(passed) {
        if passed <= LOWEST {
            return (0.0, passed);
        }
        failed = passed;
        stride = (stride * stride).min(2.0);
        passed = (failed / stride).max(LOWEST);
    }
    while failed > 1.001 * STEP * passed {
        let middle = (passed * failed).sqrt();
        if passes(middle) { passed = middle } else { failed = middle }
    }
    (passed, failed)
}

fn time(seconds: f64) -> Seconds {
    format!("{seconds}s").parse().expect("a time")
}

fn factor(value: f64) -> Factor {
    Factor::new(value).expect("a factor")
}

/// The event, with every cache emptied as it begins.
fn when_cold(model: &Model, event: Event) -> Vec<Event> {
    let services = model.services();
    let cached = services.iter().flat_map(|(_, service)| service.get_calls()).filter(|call| call.get_cache().is_some());
    cached.map(|call| Event::flush(call.get_to(), Seconds::ZERO)).chain([event]).collect()
}

fn slowdown(service: &str, by: f64, lasts: f64) -> Event {
    Event::slow(service, factor(by), Seconds::ZERO, time(lasts))
}

fn short_troubles(model: &Model) -> Vec<Vec<Event>> {
    model.services().iter().map(|(name, _)| when_cold(model, slowdown(name, 10.0, 60.0))).collect()
}

/// Long enough for every instance to back off. Each comes into it at its own time, as in a slow rollout.
fn long_troubles(model: &Model) -> Vec<Vec<Event>> {
    const ROLLOUT: f64 = 360.0;
    let at_service = |(name, service): (&str, &Service)| {
        let instances = service.get_instances().get();
        let loss = |lost: u64| {
            let lasts = ROLLOUT * (instances - lost) as f64 / instances as f64;
            Event::lose(name, Seconds::ZERO, time(lasts)).instances(lost)
        };
        (1..instances).map(loss).chain(when_cold(model, slowdown(name, 30.0, 1080.0))).collect()
    };
    model.services().into_iter().map(at_service).collect()
}

fn troubles(model: &Model) -> Vec<Vec<Event>> {
    let now = Seconds::ZERO;
    let all: Probability = "100%".parse().expect("a share");
    let mut troubles = vec![
        vec![Event::load(factor(6.0), now, time(60.0))],
        vec![Event::load(factor(0.01), now, time(600.0))],
        vec![Event::ramp(factor(4.0), factor(1.0), now, time(240.0))],
    ];
    troubles.extend(short_troubles(model));
    for (name, service) in model.services() {
        troubles.push(when_cold(model, Event::pause(name, now, time(20.0))));
        troubles.push(vec![slowdown(name, 30.0, 300.0)]);
        troubles.push(vec![Event::errors(name, all, now, time(90.0))]);
        let instances = service.get_instances().get();
        if instances > 1 {
            troubles.push(when_cold(model, Event::restart(name, now)));
            troubles.push(vec![Event::lose(name, now, time(600.0)).instances((2 * instances / 3).max(1))]);
        }
    }
    troubles
}

pub fn scaled(model: &Model, scale: f64) -> Model {
    model.with([load_setting(model, scale)]).expect("a load")
}

/// As a number of users or jobs, or else in requests a second.
pub fn load(model: &Model) -> f64 {
    match model.clients()[0].1.get_load() {
        Load::Users { count, .. } | Load::Periodic { count, .. } => count.get() as f64,
        open => open.get_rate().expect("a rate").as_per_second(),
    }
}

pub fn load_setting(model: &Model, scale: f64) -> String {
    let load = load(model) * scale;
    match model.clients()[0].1.get_load() {
        Load::Users { .. } | Load::Periodic { .. } => format!("clients.users.load.count={}", load.round().max(1.0)),
        Load::Bursty { .. } => format!("clients.users.load.rate={load}/s"),
        _ => format!("clients.users.load={load}/s"),
    }
}

/// The events after a warm-up, in which load rises slowly enough for the autoscalers.
fn scenario(model: &Model, events: &[Event], watch: f64) -> Scenario {
    let start = if has_autoscaler(model) { 600.0 } else { 60.0 };
    let rise = Event::ramp(factor(0.3), factor(1.0), Seconds::ZERO, time(0.7 * start));
    let lasts = events.iter().map(|event| event.until().as_secs()).fold(0.0, f64::max);
    let later = |event: &Event| {
        let mut event = serde_json::to_value(event).expect("JSON");
        let fields = event.as_object_mut().and_then(|variant| variant.values_mut().next()).expect("fields");
        fields["at"] = format!("{start}s").into();
        serde_json::from_value(event).expect("an event")
    };
    let run = ROW * ((start + lasts + watch) / ROW).ceil();
    events.iter().map(later).fold(Scenario::new(time(run)).event(rise), Scenario::event)
}

fn play_trial(model: &Model, trial: &Trial, scale: f64, watch: f64) -> Option<Vec<Period>> {
    let model = scaled(model, scale);
    let peak_lasts = time(PEAK_LASTS[trial.seed as usize % PEAK_LASTS.len()]);
    let peak = trial.peak.map(|peak| Event::load(factor(peak / scale), Seconds::ZERO, peak_lasts));
    let events: Vec<Event> = trial.events.iter().cloned().chain(peak).collect();
    play(&model, scenario(&model, &events, watch), trial.seed)
}

fn comes_back(model: &Model, trial: &Trial, scale: f64) -> bool {
    let rows = |watch: f64| play_trial(model, trial, scale, watch);
    if trial.events.is_empty() {
        return rows(LAST_LOOK)
            .is_some_and(|rows| is_healthy(last(&rows, LATER_HALF)) && !sheds_for_good(last(&rows, LATER_HALF)));
    }
    rows(FIRST_LOOK).is_some_and(|rows| is_healthy(last(&rows, LAST_ROWS)))
        || rows(LAST_LOOK).is_some_and(|rows| is_back(&rows))
}

/// Whether somebody else's trigger, with seed 0, leaves the system down by the rules of this file.
pub fn stays_down(model: &Model, events: &[Event]) -> bool {
    let over = events.iter().map(|event| event.until().as_secs()).fold(0.0, f64::max);
    let run = Scenario::new(time(ROW * ((over + LAST_LOOK) / ROW).ceil()));
    let Some(rows) = play(model, events.iter().cloned().fold(run, Scenario::event), 0) else { return true };
    !is_back(&rows)
}

/// Of a run that ends at the last look. One that came back late has only its last rows to show for it.
fn is_back(rows: &[Period]) -> bool {
    let later_half = last(rows, LATER_HALF);
    is_healthy(later_half) || is_healthy(last(rows, 2 * LAST_ROWS)) || drains(later_half)
}

fn last(rows: &[Period], count: usize) -> &[Period] {
    &rows[rows.len() - count..]
}

/// Until arrivals stop. `None` if the backlog outgrew the simulator.
fn play(model: &Model, scenario: Scenario, seed: u64) -> Option<Vec<Period>> {
    let end = scenario.run();
    let simulation = Simulation::new(model).play(scenario).expect("a scenario");
    let run = simulation.seed(seed).interval(time(ROW)).run().expect("a run");
    run.recovered().map(|_| run.timeline().iter().filter(|row| row.start() < end).cloned().collect())
}

fn served(rows: &[Period], service: usize) -> Served {
    rows.iter().map(|row| row.services()[service]).sum()
}

fn mean_backlog(rows: &[Period]) -> f64 {
    let waiting: u64 = rows.iter().flat_map(Period::services).map(Served::queued).sum();
    waiting as f64 / rows.len() as f64
}

fn is_healthy(rows: &[Period]) -> bool {
    let seen: Requests = rows.iter().map(Period::requests).sum();
    let ended = seen.succeeded() + seen.failed();
    let succeeds = 10 * seen.succeeded() >= 9 * ended && 2 * ended >= seen.requests() && ended > 0;
    let (earlier, later) = rows.split_at(rows.len() / 2);
    let grows = mean_backlog(later) - mean_backlog(earlier) > 3.0 * (seen.requests() as f64).sqrt();
    let is_switching = (0..rows[0].services().len())
        .map(|service| served(rows, service))
        .any(|seen| 100 * seen.tripped() > seen.attempts() + seen.blocked() || seen.restarts() > 2);
    succeeds && !grows && !is_switching
}

/// Whether a service always has a queue and turns work away, and so gets more than it can serve.
fn sheds_for_good(rows: &[Period]) -> bool {
    (0..rows[0].services().len()).any(|service| {
        let seen = served(rows, service);
        let idle_rows = rows.iter().filter(|row| row.services()[service].queued() == 0).count();
        50 * seen.rejected() > seen.attempts() && 10 * idle_rows < rows.len()
    })
}

/// Whether the backlog is lower in each quarter than in the one before.
fn drains(rows: &[Period]) -> bool {
    let quarters: Vec<f64> = rows.chunks(rows.len().div_ceil(4)).map(mean_backlog).collect();
    quarters.windows(2).all(|pair| pair[1] < 0.995 * pair[0]) && quarters[0] - quarters[3] > 200.0
}
