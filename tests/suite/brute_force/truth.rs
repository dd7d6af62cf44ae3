//! A system's exit load by long simulations of the whole model, with every kind of trouble at every service.
//!
//! It uses only the public simulator, and reads the rows itself: no bound, slice, trigger or judge is `check`'s. Its
//! times are fixed, and suit Kubernetes. All times are in seconds.

use tipover::{
    Factor, Model, Probability, Seconds,
    model::{Event, Load, Scenario},
    sim::{Period, Requests, Served, Simulation},
};

/// The factors on the load between which it looks.
pub const LOWEST: f64 = 0.05;
pub const HIGHEST: f64 = 2.2;
/// The ratio between a load that passed and one that failed at which it stops.
const STEP: f64 = 1.04;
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
    /// Whether a run stayed down at 95% of the model's load, so that `stable` is wrong beyond doubt.
    pub is_down_under_load: bool,
}

#[derive(Clone)]
struct Trial {
    /// From time zero. None for a normal day.
    events: Vec<Event>,
    seed: u64,
}

pub fn measure(model: &Model) -> Truth {
    let trials = trials(model);
    let mut passed = HIGHEST;
    let mut failed = HIGHEST;
    for trial in &trials {
        if passed > 0.0 && !comes_back(model, trial, passed) {
            (passed, failed) = edge_below(passed, |scale| comes_back(model, trial, scale));
        }
    }
    let exit_scale = (passed * failed).sqrt();
    // More load can be safer, as where it keeps a fleet large, so a system that can switch is tried again near its own.
    let can_switch = model.services().iter().any(|(_, service)| service.get_autoscale().is_some());
    let is_down_under_load =
        failed <= 0.95 || (can_switch && trials.iter().any(|trial| !comes_back(model, trial, 0.95)));
    Truth { exit_scale: if is_down_under_load { exit_scale.min(0.95) } else { exit_scale }, is_down_under_load }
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

fn trials(model: &Model) -> Vec<Trial> {
    let day = Trial { events: Vec::new(), seed: 1 };
    let switches = model.services().iter().any(|(_, service)| {
        service.get_liveness().is_some_and(|probe| !probe.get_own_worker()) || service.get_ejection().is_some()
    });
    let seeds = if switches { 101..103 } else { 101..102 };
    let troubles = troubles(model);
    let troubled = seeds.flat_map(|seed| troubles.iter().map(move |events| Trial { events: events.clone(), seed }));
    [day].into_iter().chain(troubled).collect()
}

fn troubles(model: &Model) -> Vec<Vec<Event>> {
    let now = Seconds::ZERO;
    let all: Probability = "100%".parse().expect("a share");
    let services = model.services();
    let calls = services.iter().flat_map(|(_, service)| service.get_calls());
    let flushes: Vec<Event> =
        calls.filter(|call| call.get_cache().is_some()).map(|call| Event::flush(call.get_to(), now)).collect();
    let mut troubles = vec![
        vec![Event::load(factor(6.0), now, time(60.0))],
        vec![Event::load(factor(0.01), now, time(600.0))],
        vec![Event::ramp(factor(4.0), factor(1.0), now, time(240.0))],
    ];
    for (name, service) in &services {
        let cold = |event: Event| flushes.iter().cloned().chain([event]).collect::<Vec<_>>();
        troubles.push(cold(Event::slow(*name, factor(10.0), now, time(60.0))));
        troubles.push(cold(Event::pause(*name, now, time(20.0))));
        troubles.push(vec![Event::slow(*name, factor(30.0), now, time(300.0))]);
        troubles.push(vec![Event::errors(*name, all, now, time(90.0))]);
        let instances = service.get_instances().get();
        if instances > 1 {
            troubles.push(cold(Event::restart(*name, now)));
            troubles.push(vec![Event::lose(*name, now, time(600.0)).instances((2 * instances / 3).max(1))]);
        }
    }
    troubles
}

pub fn scaled(model: &Model, scale: f64) -> Model {
    let setting = match model.clients()[0].1.get_load() {
        Load::Users { count, .. } | Load::Periodic { count, .. } => {
            format!("clients.users.load.count={}", (count.get() as f64 * scale).round().max(1.0))
        }
        open => format!("clients.users.load={}/s", open.get_rate().expect("a rate").as_per_second() * scale),
    };
    let setting = match model.clients()[0].1.get_load() {
        Load::Bursty { .. } => setting.replace("load=", "load.rate="),
        _ => setting,
    };
    model.with([setting]).expect("a load")
}

/// The trial after a warm-up, in which load rises slowly enough for the autoscalers.
fn scenario(model: &Model, trial: &Trial, watch: f64) -> Scenario {
    let scales = model.services().iter().any(|(_, service)| service.get_autoscale().is_some());
    let start = if scales { 600.0 } else { 60.0 };
    let rise = Event::ramp(factor(0.3), factor(1.0), Seconds::ZERO, time(0.7 * start));
    let lasts = trial.events.iter().map(|event| event.until().as_secs()).fold(0.0, f64::max);
    let later = |event: &Event| {
        let mut event = serde_json::to_value(event).expect("JSON");
        let fields = event.as_object_mut().and_then(|variant| variant.values_mut().next()).expect("fields");
        fields["at"] = format!("{start}s").into();
        serde_json::from_value(event).expect("an event")
    };
    let run = ROW * ((start + lasts + watch) / ROW).ceil();
    trial.events.iter().map(later).fold(Scenario::new(time(run)).event(rise), Scenario::event)
}

fn comes_back(model: &Model, trial: &Trial, scale: f64) -> bool {
    let model = scaled(model, scale);
    let rows = |watch: f64| play(&model, scenario(&model, trial, watch), trial.seed);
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
