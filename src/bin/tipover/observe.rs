//! `tipover import --prometheus`.

use std::path::{Path, PathBuf};

use tipover::{Model, Seconds, diagnose::Diagnose};

use crate::{diagnostic::BadInput, files, output::Output, prometheus::Prometheus};

#[derive(clap::Args)]
#[group(id = "metrics")]
#[command(next_help_heading = "Prometheus")]
pub struct Args {
    /// Take the peak load, the instances and the CPU from this Prometheus
    #[arg(long, value_name = "URL", requires = "output", conflicts_with_all = ["load", "sampled"])]
    pub prometheus: Option<String>,
    /// How far back to look
    #[arg(long, value_name = "DURATION", default_value = "24h")]
    last: Seconds,
    /// Labels that every series must have, such as cluster="eu"
    #[arg(long, value_name = "MATCHERS", requires = "prometheus")]
    only: Option<String>,
    /// A file with a bearer token
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    token_file: Option<PathBuf>,
}

impl Args {
    /// Puts what the Prometheus shows into a model that has just been written, and adds that to the output.
    pub fn update(&self, file: &Path, same: &[(String, String)], mut output: Output) -> Result<Output, BadInput> {
        let Some(url) = &self.prometheus else { return Ok(output) };
        let server = Prometheus::new(url, self.token_file.as_deref())?;
        let question = self.only.iter().fold(Diagnose::new(), Diagnose::only);
        let question = same.iter().fold(question, |question, (name, service)| question.same(name, service));
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64);
        let from = now.saturating_sub(self.last.as_secs() as i64);
        let model = Model::from_file_in(&files::disk(), file, [""; 0])?;
        let observed = question.observe(&model, &|endpoint, form| server.post(endpoint, form), from, now)?;

        let text = observed.written_into(&files::disk(), file)?;
        files::may_update(file);
        files::write_model(file, &text, true)?;
        let settings = observed.settings().iter().map(ToString::to_string);
        output.list("From Prometheus", settings.chain(observed.notes().iter().cloned()).map(|line| vec![line]));
        output.key("observed", &observed);
        Ok(output)
    }
}
