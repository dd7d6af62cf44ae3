//! `tipover init`.

use std::path::PathBuf;

use tipover::{Count, Rate, Seconds};

use crate::{
    diagnostic::BadInput,
    files,
    output::{Block, Output},
};

macro_rules! shipped {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../models/", $name, ".ron")))),*] };
}

const SHIPPED: &[(&str, &str)] = shipped! {
    "black-hole" "black-hole-fixed" "breaker-flapping" "breaker-flapping-fixed"
    "checkout" "checkout-fixed" "cold-cache" "cold-cache-fixed"
    "costly-fallback" "costly-fallback-fixed" "eager-reopen" "eager-reopen-fixed"
    "exhausted-pool" "gc-spiral" "gc-spiral-fixed" "gray-failure"
    "gray-failure-fixed" "liveness-probe" "liveness-probe-fixed" "local-budgets"
    "local-budgets-fixed" "lost-permit" "lost-permit-fixed" "metadata-storm"
    "more-servers-less-work" "more-servers-less-work-fixed" "network-queue" "night-incident"
    "node-loss" "node-loss-fixed" "poison-message" "poison-message-fixed"
    "queue-outlasts-timeout" "remirror-storm" "reports-starve-writes" "reports-starve-writes-fixed"
    "retry-chain" "retry-storm" "retry-storm-fixed" "slow-node"
    "slow-node-fixed" "small-pool" "synchronized-clients" "synchronized-clients-fixed"
    "too-many-workers" "too-many-workers-fixed" "ttl-herd" "ttl-herd-fixed"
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
    /// Where to write it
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
    /// Attempts, the first included
    #[arg(long, value_name = "COUNT", default_value = "3")]
    attempts: Count,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let names: Vec<&str> = SHIPPED.iter().map(|&(name, _)| name).collect();
        if self.list {
            let mut output = Output::new(format!("There are {} shipped models.", names.len()));
            output.show(Block::Paragraph(names.join(", ")));
            output.key("models", names);
            return Ok(output);
        }
        let text = match self
            .name
            .as_deref()
            .map(|name| (name, SHIPPED.iter().find(|(other, _)| *other == name.trim_end_matches(".ron"))))
        {
            None => self.starter(),
            Some((_, Some((_, text)))) => (*text).to_owned(),
            Some((name, None)) => {
                return Err(BadInput::Plain(format!(
                    "no shipped model is named {name}; --list names them, and -o names your file"
                )));
            }
        };
        files::write_model(&self.output, &text, self.force)?;
        let file = self.output.display().to_string();
        let mut output = Output::new(format!("Wrote {file}. Next: tipover check {file}"));
        output.key("file", file);
        Ok(output)
    }

    fn starter(&self) -> String {
        let Self { load, workers, work, timeout, attempts, .. } = self;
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
    scenarios: {{ "slow": (run: "2min", events: [Slow(service: "api", by: 5, at: "10s", lasts: "20s")]) }},
)
"#
        )
    }
}
