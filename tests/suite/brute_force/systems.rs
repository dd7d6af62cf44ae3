//! Random systems that look like imports: Kubernetes' own times, CPU limits, and mostly queues with no limit.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};
use tipover::{Files, Model};

/// The mean of a log-normal time whose 99th percentile is four times its median, over that median.
const MEAN_OVER_MEDIAN: f64 = 1.194;

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    fn chance(&mut self, share: f64) -> bool {
        self.0.random::<f64>() < share
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }
}

struct Call {
    to: usize,
    count: f64,
    is_cached: bool,
}

/// A service before it has been sized. Times are in seconds.
struct Node {
    median_work: f64,
    calls: Vec<Call>,
    rate: f64,
    response: f64,
}

/// Two to six services, of which each calls only later ones.
pub fn system(seed: u64) -> Model {
    let mut dice = Dice::new(seed);
    let load = dice.between(8.0, 24.0).round();
    let nodes = call_graph(&mut dice, load);
    let mut services = String::new();
    for index in 0..nodes.len() {
        let fields = service(&mut dice, &nodes, index);
        writeln!(services, r#""s{index}": ({fields}),"#).expect("text");
    }
    let client = client(&mut dice, load, nodes[0].response);
    let text = format!(r#"(services: {{{services}}}, clients: {{"users": ({client})}})"#);
    Model::from_ron(&text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

/// A system with no probe, ejection or breaker, and a steady load. It gets what imports have and the others lack.
pub fn steady_system(seed: u64) -> Model {
    let mut dice = Dice::new(seed << 32);
    let mut model = serde_json::to_value(system(seed)).expect("JSON");
    for service in model["services"].as_object_mut().expect("services").values_mut() {
        let service = service.as_object_mut().expect("a service");
        service.retain(|key, _| !["liveness", "readiness", "restart_backoff", "ejection"].contains(&key.as_str()));
        for call in service.get_mut("calls").and_then(Value::as_array_mut).into_iter().flatten() {
            call.as_object_mut().expect("a call").remove("breaker");
            match dice.pick(&["", "", "", "", "", "", "", "bulkhead", "fallback", "hedge"]) {
                "bulkhead" => call["concurrency"] = dice.pick(&[10, 25]).into(),
                "fallback" if call["parallel"] != true => call["fallback"] = json!({"Local": {"Fixed": "5ms"}}),
                "hedge" if call["retry"].is_null() => call["hedge"] = json!({"after": "1s"}),
                _ => {}
            }
        }
    }
    let rate = system(seed).clients()[0].1.get_load().get_rate().map_or(15.0, |rate| rate.as_per_second());
    let mut buyers = model["clients"]["users"].clone();
    model["clients"]["users"]["load"] = json!({"Poisson": format!("{rate}/s")});
    if dice.pick(&[false, true]) {
        let first = model["services"]["s0"]["calls"][0]["to"].clone();
        model["services"]["s0"]["endpoints"] =
            json!({"browse": {"calls": [first]}, "buy": {"work": {"Fixed": "40ms"}}});
        model["clients"]["users"]["call"]["endpoint"] = "browse".into();
        buyers["call"]["endpoint"] = "buy".into();
        buyers["load"] = json!({"Poisson": format!("{}/s", rate / 4.0)});
        model["clients"]["buyers"] = buyers;
    }
    Model::from_text(&model.to_string(), &Files::denied()).expect("a model")
}

fn call_graph(dice: &mut Dice, load: f64) -> Vec<Node> {
    /// The share of lookups that is taken to miss a warm cache, for sizing what is behind it.
    const MISSED: f64 = 0.35;
    let mut nodes: Vec<Node> = Vec::new();
    for index in 0..dice.pick(&[2, 3, 3, 4, 4, 5, 6]) {
        let mut rate = load;
        if index > 0 {
            let caller = &mut nodes[dice.0.random_range(index.max(2) - 2..index)];
            let call = Call { to: index, count: dice.pick(&[0.5, 1.0, 1.0, 1.0, 2.0]), is_cached: dice.chance(0.15) };
            rate = caller.rate * call.count * if call.is_cached { MISSED } else { 1.0 };
            caller.calls.push(call);
        }
        let median_work = dice.pick(&[0.015, 0.03, 0.06, 0.12]);
        nodes.push(Node { median_work, calls: Vec::new(), rate, response: 0.0 });
    }
    for index in (0..nodes.len()).rev() {
        let calling: f64 = nodes[index].calls.iter().map(|call| call.count * nodes[call.to].response).sum();
        nodes[index].response = MEAN_OVER_MEDIAN * nodes[index].median_work + calling;
    }
    nodes
}

fn service(dice: &mut Dice, nodes: &[Node], index: usize) -> String {
    let node = &nodes[index];
    let median = node.median_work;
    let mut fields = format!(r#"work: LogNormal(p50: "{median}s", p99: "{}s"), "#, 4.0 * median);
    let utilisation = dice.between(0.3, 0.75);
    let busy_cores = node.rate * MEAN_OVER_MEDIAN * median;
    if node.calls.is_empty() && dice.chance(0.6) {
        fields += &format!("store: true, workers: {}, ", (busy_cores / utilisation).ceil().max(2.0));
    } else {
        fields += &fleet(dice, node, busy_cores, utilisation);
    }
    if dice.chance(0.35) {
        fields += &format!("queue: (limit: {}), ", dice.pick(&[20, 100, 2048]));
    }
    let is_parallel = node.calls.len() > 1 && dice.chance(0.4);
    let calls: Vec<String> =
        node.calls.iter().map(|call| inner_call(dice, call, &nodes[call.to], is_parallel)).collect();
    fields + &format!("calls: [{}]", calls.join(", "))
}

fn fleet(dice: &mut Dice, node: &Node, busy_cores: f64, utilisation: f64) -> String {
    let is_blocking = dice.chance(0.7);
    let workers = if is_blocking { dice.pick(&[4.0, 8.0, 16.0, 200.0]) } else { 1.0 };
    let cores = dice.chance(0.6).then(|| dice.pick(&[0.5, 1.0, 2.0]));
    let busy_workers = if is_blocking { node.rate * node.response } else { busy_cores };
    let full_instances = (busy_workers / workers).max(cores.map_or(0.0, |cores| busy_cores / cores));
    let instances = (full_instances / utilisation).ceil().max(2.0);
    let startup = dice.pick(&[5, 30]);
    let mut fields =
        format!(r#"instances: {instances}, workers: {workers}, blocking: {is_blocking}, startup: "{startup}s", "#);
    if let Some(cores) = cores {
        fields += &format!(r#"slowdown: (cores: {cores}, quota_period: "100ms"), "#);
        if dice.chance(0.4) {
            let most = 3.0 * instances;
            fields += &format!(
                r#"autoscale: (max: {most}, target: "70%", cpu_request: {cores}, scale_up: (), counts_unready: true), "#
            );
        }
    }
    let probe = format!(r#"(timeout: "{}s", own_worker: {})"#, dice.pick(&[1, 1, 5]), dice.chance(0.5));
    if dice.chance(0.6) {
        fields += &format!("liveness: {probe}, restart_backoff: (), ");
    }
    if dice.chance(0.4) {
        fields += &format!("readiness: {probe}, ");
    }
    if dice.chance(0.15) {
        fields += r#"warm_up: (by: 3, lasts: "30s"), "#;
    }
    if dice.chance(0.12) {
        let (most, panic_below) = dice.pick(&[("50%", "50%"), ("100%", "0%")]);
        fields += &format!(r#"ejection: (most: "{most}", rule: Envoy(panic_below: "{panic_below}")), "#);
    }
    fields + &format!("balancer: {}, ", dice.pick(&["RoundRobin", "RoundRobin", "Random", "LeastConnections"]))
}

fn inner_call(dice: &mut Dice, call: &Call, callee: &Node, is_parallel: bool) -> String {
    let mut fields =
        format!(r#"to: "s{}", count: {}, round_trip: "1ms", parallel: {is_parallel}"#, call.to, call.count);
    if dice.chance(0.65) {
        fields += &format!(r#", timeout: "{}s""#, timeout(dice, &[1.0, 3.0, 10.0], callee.response));
    }
    if dice.chance(0.45) {
        let attempts = dice.pick(&[2, 3, 3, 4]);
        let budget = if dice.chance(0.2) { r#", budget: Ratio(ratio: "20%")"# } else { "" };
        fields += &format!(r#", retry: (attempts: {attempts}, backoff: (base: "25ms", jitter: Full){budget})"#);
    }
    if dice.chance(0.15) {
        fields +=
            r#", breaker: (trip: OverCalls(failures: "50%", calls: 100, min_calls: 100), open_for: "60s", probes: 10)"#;
    }
    if call.is_cached {
        let keys = (callee.rate * dice.pick(&[100.0, 300.0])).round();
        fields += &format!(r#", cache: (keys: {keys}, ttl: "5min", jitter: "20%")"#);
    }
    format!("({fields})")
}

fn client(dice: &mut Dice, rate: f64, response: f64) -> String {
    const THINK: f64 = 20.0;
    let load = match dice.pick(&["Poisson", "Poisson", "Poisson", "Paced", "Users", "Bursty", "Periodic"]) {
        "Users" => format!(r#"Users(count: {}, think: "{THINK}s")"#, rate * THINK),
        "Bursty" => format!(r#"Bursty(rate: "{rate}/s", size: 3)"#),
        "Periodic" => format!(r#"Periodic(count: {}, every: "2s", spread: "1s")"#, 2.0 * rate),
        steady => format!(r#"{steady}("{rate}/s")"#),
    };
    let timeout = timeout(dice, &[2.0, 5.0, 15.0], response);
    let attempts = dice.pick(&[1, 1, 2, 3]);
    format!(r#"load: {load}, call: (to: "s0", timeout: "{timeout}s", retry: (attempts: {attempts}))"#)
}

/// One of the usual timeouts, in seconds, or more if the callee is too slow for it.
fn timeout(dice: &mut Dice, usual: &[f64], response: f64) -> f64 {
    dice.pick(usual).max((8.0 * response).ceil())
}
