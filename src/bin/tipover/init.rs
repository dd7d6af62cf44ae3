//! `tipover init`.

use std::path::PathBuf;

use tipover::{Count, Model, Rate, Seconds};

use crate::{
    diagnostic::BadInput,
    files,
    output::{Block, Output, for_shell},
};

macro_rules! shipped {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../models/", $name, ".ron")))),*] };
}

const SHIPPED: &[(&str, &str)] = shipped! {
    "all-marked-down" "all-marked-down-fixed" "black-hole" "black-hole-fixed" "breaker-flapping"
    "breaker-flapping-fixed" "checkout" "checkout-fixed" "cold-cache" "cold-cache-fixed" "costly-fallback"
    "costly-fallback-fixed" "deep-probe" "deep-probe-fixed" "eager-reopen" "eager-reopen-fixed" "election-storm"
    "election-storm-fixed" "exhausted-pool" "gc-spiral" "gc-spiral-fixed" "gray-failure" "gray-failure-fixed"
    "liveness-probe" "liveness-probe-fixed" "local-budgets" "local-budgets-fixed" "lost-permit" "lost-permit-fixed"
    "metadata-storm" "more-servers-less-work" "more-servers-less-work-fixed" "nested-pool" "nested-pool-fixed"
    "network-queue" "night-incident" "node-loss" "node-loss-fixed" "out-of-memory" "out-of-memory-fixed"
    "poison-message" "poison-message-fixed"
    "poll-batch" "poll-batch-fixed" "queue-outlasts-timeout" "redelivery" "redelivery-fixed" "remirror-storm"
    "reports-starve-writes" "reports-starve-writes-fixed" "retry-chain" "retry-storm" "retry-storm-fixed"
    "shared-machine" "shared-machine-fixed" "shop" "shop-fixed" "slow-node" "slow-node-fixed" "small-pool"
    "stale-limit" "stale-limit-fixed" "standing-queue" "standing-queue-fixed"
    "status-polling" "status-polling-fixed" "synchronized-clients" "synchronized-clients-fixed" "too-many-workers"
    "too-many-workers-fixed" "ttl-herd" "ttl-herd-fixed"
};

/// Write a commented model to start from
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover init --load 500/s --workers 32 --work 40ms --timeout 1s
  tipover init cold-cache -o cache.ron
  tipover init --list")]
pub struct Args {
    /// One of the shipped models, in place of the flags
    #[arg(conflicts_with_all = ["load", "workers", "work", "timeout", "attempts"])]
    name: Option<String>,
    /// Name the shipped models
    #[arg(long)]
    list: bool,
    /// Where to write it, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "model.ron")]
    output: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// Requests at the peak
    #[arg(long, value_name = "RATE", default_value = "500/s")]
    load: Rate,
    /// Requests that the service works on at once
    #[arg(long, value_name = "COUNT", default_value = "20")]
    workers: Count,
    /// The mean time for one, with no queueing
    #[arg(long, value_name = "DURATION", default_value = "20ms")]
    work: Seconds,
    /// How long a caller waits for each attempt
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    timeout: Seconds,
    /// Attempts, the first included, or unlimited
    #[arg(long, value_name = "COUNT", default_value = "3", value_parser = attempts)]
    attempts: String,
}

/// As a model file has them. With no backoff, endless retries of an instant failure would take no time.
fn attempts(typed: &str) -> Result<String, tipover::Error> {
    if typed.trim().eq_ignore_ascii_case("unlimited") {
        Ok(r#""unlimited", on: [Timeout]"#.to_owned())
    } else {
        typed.parse().map(|count: Count| count.get().to_string())
    }
}

impl Args {
    /// The model itself, if that is to be printed in place of an answer.
    pub fn to_print(&self) -> Result<Option<String>, BadInput> {
        if self.list || self.output.as_os_str() != "-" {
            return Ok(None);
        }
        let text = self.text()?;
        // Not by its line, in a text that the user has not seen.
        let refusal = |error: tipover::Error| format!("{}: {}", error.path().unwrap_or("the model"), error.message());
        Model::from_ron(&text).map_err(|error| BadInput::Plain(refusal(error)))?;
        Ok(Some(text))
    }

    pub fn run(self) -> Result<Output, BadInput> {
        if self.list {
            return Ok(list());
        }
        files::write_model(&self.output, &self.text()?, self.force)?;
        let file = self.output.display().to_string();
        let mut output = Output::new(format!("Wrote {file}. Next: tipover check {}", for_shell(&file)));
        output.key("file", file);
        Ok(output)
    }

    fn text(&self) -> Result<String, BadInput> {
        let Some(name) = self.name.as_deref().map(|name| name.trim_end_matches(".ron")) else {
            return Ok(self.starter());
        };
        let likeness = |(other, _): &&(&str, &str)| strsim::normalized_damerau_levenshtein(name, other);
        let hint = match SHIPPED.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(&(same, text)) if same == name => return Ok(text.to_owned()),
            Some(near) if likeness(&near) > 0.6 => format!("did you mean {}?", near.0),
            _ => "--list names them, and -o names your file".to_owned(),
        };
        Err(BadInput::Plain(format!("no shipped model is named {name}; {hint}")))
    }

    pub fn starter(&self) -> String {
        let Self { load, workers, work, timeout, attempts, .. } = self;
        // The scenario keeps the system's own pace, to the nearest power of ten.
        let pace = timeout.as_secs().max(50.0 * work.as_secs()).max((5.0 / load.as_per_second()).min(1e4));
        let [run, at, lasts] = [120, 10, 20].map(|beats| {
            let seconds = format!("{beats}e{}", pace.log10().round().clamp(-6.0, 5.0) as i32).parse().ok();
            seconds.and_then(|seconds| Seconds::from_secs(seconds).ok()).unwrap_or_default()
        });
        format!(
            r#"// One service and its callers. Put in your own numbers, and run `tipover check` on this file.
(
    services: {{
        "api": (
            // Requests that it works on at once: threads, connections or permits.
            workers: {workers},
            // Its own time for one, measured at a light load. Or LogNormal(p50: "15ms", p99: "80ms").
            work: Exponential("{work:?}"),
            // Without a limit the queue is unbounded, as most are unless someone has set one.
            // queue: (limit: 100),
            // What it calls in turn, each with an entry of its own under `services`.
            // calls: [(to: "db", timeout: "200ms")],
        ),
    }},
    clients: {{
        "web": (
            load: Poisson("{load:?}"),
            // The timeout is for each attempt, and the attempts include the first.
            call: (to: "api", timeout: "{timeout:?}", retry: (attempts: {attempts})),
        ),
    }},
    // For `tipover simulate`.
    scenarios: {{ "slow": (run: "{run:?}", events: [Slow(service: "api", by: 5, at: "{at:?}", lasts: "{lasts:?}")]) }},
)
"#
        )
    }
}

fn list() -> Output {
    let names: Vec<&str> = SHIPPED.iter().map(|&(name, _)| name).collect();
    let item = |&(name, text): &(&str, &str)| {
        let comment = text.lines().map_while(|line| line.strip_prefix("// ")).collect::<Vec<_>>().join(" ");
        let fixed = if names.contains(&format!("{name}-fixed").as_str()) { " (and -fixed)" } else { "" };
        vec![format!("{name}{fixed}: {}", comment.split_inclusive(". ").next().unwrap_or_default().trim_end())]
    };
    let mut output = Output::new(format!("There are {} shipped models. NAME-fixed is NAME made safe.", names.len()));
    output.show(Block::List(SHIPPED.iter().filter(|(name, _)| !name.ends_with("-fixed")).map(item).collect()));
    output.rows("models", names.iter().map(|name| serde_json::json!({ "name": name })).collect::<Vec<_>>());
    output
}
