//! `tipover tune`.

use tipover::{
    Rate, Seconds,
    tune::{Tune, Tuned},
};

use crate::{
    diagnostic::BadInput,
    input::ModelArgs,
    output::{Output, as_flags},
};

/// Choose timeouts, retries, queues, pools and instances for every hop
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover tune models/checkout.ron
  tipover tune models/shop.ron --load 2000/s --latency 800ms

Exits 1 if nothing passes, and 3 if that is not known. The file is not changed.")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The requests of all clients together [default: the model's]
    #[arg(long, value_name = "RATE")]
    load: Option<Rate>,
    /// The time within which 99% of the requests must end
    #[arg(long, visible_alias = "p99", value_name = "DURATION")]
    latency: Option<Seconds>,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let model = self.model.read()?;
        let mut tune = Tune::new(&model);
        if let Some(load) = self.load {
            tune = tune.load(load);
        }
        if let Some(latency) = self.latency {
            tune = tune.latency(latency);
        }
        let found = crate::output::while_waiting(|| tune.run());
        let mut output = Output::of(found.headline(), &found);
        output.outcome = found.passes().into();
        let item = |change: &Tuned| {
            let lines = [format!("{}: {} → {}", change.path(), change.from(), change.to()), change.reason().to_owned()];
            lines.into_iter().chain(change.in_source().map(str::to_owned)).collect()
        };
        output.list("Changes", found.changes().iter().map(item));
        if let Some(after) = found.success_after().filter(|_| !found.changes().is_empty()) {
            let before = found.success_before();
            output.heading(format!("All else is good as it is. On a normal day {after} of the requests succeed, and {before} did. To try it:"));
            output.code(
                as_flags(&Vec::from_iter(found.changes().iter().map(Tuned::setting))).replace(" --set ", " \\\n--set "),
            );
        }
        output.rows("changes", found.changes());
        Ok(output)
    }
}
