//! Random settings for what proxies, Kubernetes, brokers and shared machines do to a service.

use rand::RngExt;

use super::{Place, Random, short};

impl Random {
    /// Those that the solver knows.
    pub(super) fn tuning(&mut self, Place { call, service, workers, timeout, rate, .. }: &Place) -> Vec<String> {
        let (kind, share) = (self.0.random_range(0..5), short(self.scale(0.2, 0.9)));
        let backoff = format!(r#"{call}.retry.backoff=(base: "{}s", jitter: Full)"#, short(timeout / 10.0));
        match kind {
            0 => vec![backoff, format!("{call}.retry.backoff.floor={}s", short(timeout * share))],
            1 => vec![backoff, format!("{call}.retry.backoff.base_if_rejected={}s", short(timeout * 2.0 * share))],
            2 => vec![format!("{call}.retry.budget=Aws(cost: 14, timeout_cost: 14, rejected_cost: 5)")],
            3 => vec![format!("{service}.slowdown.cores={}", short(workers * share).max(1.5))],
            _ => {
                let (keys, ttl) = ((rate * timeout * 5.0).ceil(), short(timeout * 20.0));
                vec![format!(
                    r#"{call}.cache=(keys: {keys}, size: {}, ttl: "{ttl}s", skew: {share})"#,
                    (keys * share / 2.0).ceil()
                )]
            }
        }
    }

    /// Those that only the simulator does.
    #[expect(clippy::too_many_lines, reason = "one arm for each mechanism, which share their random draws")]
    pub(super) fn platform(&mut self, place: &Place) -> Vec<String> {
        let Place { call, service, workers, work, timeout, rate } = place;
        let (heads, few) = (self.chance(0.5), self.scale(1.0, 4.0).round());
        let (name, caller) = (service.trim_start_matches("services."), call.split(".calls.").next().unwrap_or(call));
        let probe = format!(
            r#"(every: "{}s", timeout: "{}s", failures: 2, own_worker: true)"#,
            short(2.0 * timeout),
            short(timeout / 2.0)
        );
        let starts = format!("startup={}s", short(4.0 * timeout));
        match self.0.random_range(0..14) {
            0 => {
                let (most, panic) = (if heads { 1.0 } else { 0.5 }, if few > 2.0 { 0.5 } else { 0.0 });
                let rule = format!(r#"Envoy(panic_below: {panic}, every: "2s", longest: "20s")"#);
                vec![format!(r#"{service}.ejection=(lasts: "4s", most: {most}, rule: {rule})"#)]
            }
            1 => vec![format!(
                r#"{service}.ejection=(after: {}, lasts: "3s", on_errors: false, rule: Nginx)"#,
                few * few
            )],
            2 => vec![format!("{call}.concurrency={}", workers * few * 4.0), format!("{call}.retry.if_not_sent=false")],
            3 => vec![format!(
                r#"{service}.slowdown=(cores: {}, quota_period: "100ms")"#,
                short((rate * work * (1.0 + few)).min(workers * 0.8))
            )],
            4 => vec![
                format!("{caller}.{}={probe}", if heads { "liveness" } else { "readiness" }),
                format!("{call}.in_{}=true", if heads { "liveness" } else { "readiness" }),
                format!("{caller}.{starts}"),
                format!(r#"{caller}.warm_up=(by: {few}, lasts: "8s")"#),
                format!(r#"{caller}.restart_backoff=(base: "2s", cap: "16s", reset_after: "30s")"#),
            ],
            5 => vec![format!(
                r#"{service}.autoscale=(max: 9, every: "5s", delay: "10s", cool_down: "40s", tolerance: 0.2, scale_up: (instances: 1), counts_unready: true, cpu_request: {})"#,
                short(workers / few)
            )],
            6 => vec![
                format!(
                    r#"{service}.consumer=(visibility_timeout: "{}s", dead_letter_after: 4)"#,
                    short(work * few * 5.0)
                ),
                format!("{service}.{starts}"),
            ],
            7 => vec![
                format!(
                    r#"{service}.consumer=(poll: (records: {}, limit: "{}s", rebalance: "1s"), dead_letter_after: 2)"#,
                    few * few * 4.0,
                    short(work * 40.0)
                ),
                format!("{service}.{starts}"),
                format!("{service}.blocking=true"),
            ],
            8 => vec![
                format!(r#"{service}.endpoints={{"in": (), "back": (calls: [])}}"#),
                format!(
                    r#"{service}.calls=[(to: "{name}", endpoint: "back", count: 0.3, timeout: "{}s")]"#,
                    short(timeout * few)
                ),
            ],
            9 => {
                let cores = short((workers * few).max(2.0));
                vec![
                    format!(r#"machines={{"m": (cores: {cores})}}"#),
                    format!("{service}.machine=m"),
                    format!("{caller}.machine=m"),
                ]
            }
            10 => vec![
                format!("{service}.queue.by_priority=true"),
                format!("{service}.queue.promote_after={}s", short(timeout / few)),
                "clients.web.priority=1".into(),
            ],
            11 => vec![format!(
                r#"{call}.retry=(attempts: {}, asks_status: true, cost: 0.2, backoff: (base: "{}s", factor: 1))"#,
                few * 4.0,
                short(timeout / 4.0)
            )],
            12 => vec![format!(
                r#"{service}.leader=(every: "{}s", timeout: "{}s", election: "{}s")"#,
                short(timeout / 4.0),
                short(timeout * few / 2.0),
                short(*timeout)
            )],
            _ => vec![
                format!("{call}.retry=none"),
                format!(
                    r#"{call}.hedge=(after: "{}s", after_error: false, after_rejection: {heads})"#,
                    short(timeout / 3.0)
                ),
            ],
        }
    }
}
