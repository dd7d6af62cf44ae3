//! `tipover confirm`.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tipover::{
    Factor, Rate, Seconds,
    confirm::{Confirm, Confirmation, Controls, Experiment, Observed, Phase, Second},
};

use crate::{
    diagnostic::{BadInput, say},
    fault::Fault,
    files,
    input::ModelArgs,
    output::{Outcome, Output, printable, sparklines},
    sending::{Sending, watch_for_ctrl_c},
};

/// Try the verdict on a running service, by overloading it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover confirm model.ron --url http://127.0.0.1:8080/items
  tipover confirm model.ron --url https://staging.example/items \\
      --allow-host staging.example --max-rate 5000/s
  tipover confirm model.ron --url http://127.0.0.1:8080/items --k6 test.js

It overloads the service on purpose. Never aim it at production.
Exits 0 if it recovered, 1 if it stayed down, and 3 if the run is invalid.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Where to send the requests
    #[arg(long)]
    url: String,
    #[command(flatten)]
    sending: Sending,
    /// The most attempts a second, retries included [default: what the plan needs]
    #[arg(long, value_name = "RATE")]
    max_rate: Option<Rate>,
    /// The client to play [default: the only one]
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// The factor on the load in the spike [default: twice what tips the model]
    #[arg(long, value_name = "FACTOR", conflicts_with = "start_fault")]
    spike: Option<Factor>,
    /// How long the spike or the fault lasts [default: from the timeout]
    #[arg(long, value_name = "DURATION")]
    spike_for: Option<Seconds>,
    /// How long each other load is held [default: 20 timeouts]
    #[arg(long, value_name = "DURATION")]
    hold: Option<Seconds>,
    /// A shell command that starts a fault, in place of the spike
    #[arg(long, value_name = "COMMAND", requires = "stop_fault")]
    start_fault: Option<String>,
    /// The one that ends it, which is run whatever happens
    #[arg(long, value_name = "COMMAND", requires = "start_fault")]
    stop_fault: Option<String>,
    /// Write a page with plots here
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Send nothing, and write the experiment here as a script for k6
    #[arg(long, value_name = "FILE", conflicts_with_all = ["start_fault", "report"])]
    k6: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let request = self.sending.request(&self.url)?;
        let model = self.model.read()?;
        let (host, is_loopback) = request.host()?;
        self.sending.allow(&host, is_loopback)?;
        let mut plan = Confirm::new(&model).has_fault(self.start_fault.is_some());
        if let Some(client) = &self.client {
            plan = plan.client(client);
        }
        if let Some(max_rate) = self.max_rate {
            plan = plan.max_rate(max_rate);
        }
        if let Some(spike) = self.spike {
            plan = plan.spike(spike);
        }
        if let Some(spike_for) = self.spike_for {
            plan = plan.spike_for(spike_for);
        }
        if let Some(hold) = self.hold {
            plan = plan.hold(hold);
        }
        let experiment = plan.plan()?;
        if let Some(file) = &self.k6 {
            files::write(file, &experiment.to_k6(&request)?, self.force)?;
            let mut output = Output::new(format!(
                "Wrote {0}. Run `k6 run --out csv=result.csv {0}`, and then `tipover diagnose result.csv`.",
                file.display()
            ));
            let variables = request.k6_variables();
            if !variables.is_empty() {
                output.paragraph(format!("What may be secret is left out of it. First set {}.", variables.join(", ")));
            }
            return Ok(output);
        }
        // Before the run, so that its result cannot be lost for want of a place.
        self.report.iter().try_for_each(|file| files::may_write(file, self.force))?;
        self.ask(&experiment, &host)?;
        let mut operator = Operator::new(self.start_fault.clone().zip(self.stop_fault.clone()))?;
        let found = experiment.run(&request, &mut operator)?;
        let mut output = output(&found);
        if let Some(file) = &self.report {
            files::write(file, &found.to_html(), self.force)?;
            output.paragraph(format!("Wrote {}.", file.display()));
        }
        Ok(output)
    }

    fn ask(&self, experiment: &Experiment, host: &str) -> Result<(), BadInput> {
        say(&printable(&format!(
            "This will overload {host} on purpose, with up to {} for up to {}.",
            experiment.peak(),
            experiment.longest()
        )));
        for (number, step) in (1..).zip(experiment.steps()) {
            say(&format!("  {number}. {}", printable(&step)));
        }
        self.sending.ask()
    }
}

/// Shows progress, and runs the user's commands beside the load.
struct Operator {
    /// To start the fault, and to stop it.
    commands: Option<(String, String)>,
    fault: Option<Fault>,
    error: Option<String>,
    is_interrupted: Arc<AtomicBool>,
    last: Option<(Phase, Rate)>,
    seconds: u64,
}

impl Operator {
    fn new(commands: Option<(String, String)>) -> Result<Self, BadInput> {
        Ok(Self { commands, fault: None, error: None, is_interrupted: watch_for_ctrl_c()?, last: None, seconds: 0 })
    }
}

impl Controls for Operator {
    fn progress(&mut self, second: &Second) {
        self.seconds += 1;
        if self.last.replace((second.phase(), second.load())) != self.last || self.seconds.is_multiple_of(5) {
            let phase = second.phase().to_string().replace('_', " ");
            let [requests, attempts, succeeded] = [second.requests(), second.attempts(), second.succeeded()];
            say(&format!(
                "{:>5} s  {phase:<9} {requests:>6} requests {attempts:>6} attempts {succeeded:>6} succeeded",
                self.seconds
            ));
        }
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    fn set_fault(&mut self, is_on: bool) {
        match (is_on, &self.commands) {
            (true, Some((start, stop))) => match Fault::start(start, stop) {
                Ok(fault) => self.fault = Some(fault),
                Err(error) => self.error = Some(format!("a command for the fault could not be run: {error}")),
            },
            _ => self.fault.iter_mut().for_each(Fault::stop),
        }
    }

    fn fault_error(&mut self) -> Option<String> {
        self.error.clone().or_else(|| self.fault.as_mut()?.error())
    }

    fn wait_for_the_fault_to_end(&mut self) {
        self.fault = None;
    }
}

fn output(found: &Confirmation) -> Output {
    let mut output = Output::of(found.headline(), found);
    output.outcome = match found.observed() {
        Observed::Recovered => Outcome::Pass,
        Observed::StayedDown => Outcome::Fail,
        _ => Outcome::Unknown,
    };
    output.tabled(found.side_by_side().into_iter().map(|[what, predicted, measured]| {
        vec![(" ", what.into()), ("predicted", predicted.into()), ("measured", measured.into())]
    }));
    let all = found.timeline();
    let each = found.timeline().len().div_ceil(48).max(1);
    let curve = |name: &str, counts: Vec<u64>| {
        (
            name.to_owned(),
            Vec::from_iter(
                counts.chunks(each).map(|chunk| Some(chunk.iter().sum::<u64>() as f64 / chunk.len() as f64)),
            ),
        )
    };
    let seen = |of: fn(&Second) -> u64| Vec::from_iter(all.iter().map(of));
    let curves = [
        curve("requests", seen(Second::requests)),
        curve("attempts", seen(Second::attempts)),
        curve("succeeded", seen(Second::succeeded)),
        curve("predicted", found.predicted_timeline().to_vec()),
    ];
    if let Some(plot) = sparklines(&curves, &format!("0 s to {} s", all.len())) {
        output.code(plot);
    }
    output.list("Likeliest to be wrong in the model", found.suspects().iter().map(|suspect| vec![suspect.clone()]));
    output.rows("timeline", found.timeline());
    output
}
