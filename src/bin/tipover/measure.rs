//! `tipover measure`.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
    sync::atomic::Ordering,
};

use tipover::{
    Model, Seconds,
    measure::{Comparison, Measure, Measurement, ModelCall, Target},
};

use crate::{
    diagnostic::{BadInput, say},
    fault::Fault,
    files,
    output::{Case, Outcome, Output, while_waiting},
    sending::{Sending, watch_for_ctrl_c},
};

/// Find a service's real timeouts and retries, by failing its calls
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tipover measure --listen 127.0.0.1:9000 --url http://127.0.0.1:8080/orders/1
  tipover measure --listen 127.0.0.1:9000 -- python one_call.py
  tipover measure model.ron --call services.gateway.calls.orders \\
      --listen 127.0.0.1:9000 --url http://127.0.0.1:8080/ -- npm start

It makes requests fail on purpose. Never aim it at production.
With a model, exits 1 if the code differs, and 3 if it could not tell.")]
pub struct Args {
    /// A model to compare with
    #[arg(requires = "call")]
    model: Option<PathBuf>,
    /// The call in it, such as services.gateway.calls.orders
    #[arg(long, value_name = "PATH", requires = "model")]
    call: Option<String>,
    /// Write what was measured into the model, with its comments
    #[arg(long, requires = "model")]
    write: bool,
    /// Where the service looks for its dependency
    #[arg(long, value_name = "ADDRESS")]
    listen: String,
    /// A request to the service that makes it call
    #[arg(long, required_unless_present = "command")]
    url: Option<String>,
    /// The real dependency, for a protocol that is not HTTP or gRPC
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["path", "answer"])]
    relay: Option<String>,
    /// The start of the path to fail [default: a request's first call]
    #[arg(long, value_name = "PREFIX")]
    path: Option<String>,
    /// The body of the dependency's good answers [default: {}]
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// The longest timeout or pause to wait for [default: 10s]
    #[arg(long, value_name = "DURATION")]
    wait: Option<Seconds>,
    /// The most requests to send at once [default: 256]
    #[arg(long, value_name = "N")]
    most_open: Option<u64>,
    #[command(flatten)]
    sending: Sending,
    /// The service to start and stop or, without --url, a program that makes the call once
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let model = self.model.as_ref().map(|file| Model::from_file_in(&files::disk(), file, [""; 0])).transpose()?;
        let call =
            model.as_ref().zip(self.call.as_ref()).map(|(model, path)| ModelCall::new(model, path)).transpose()?;
        let found = self.measure()?;
        let mut output = match (&self.model, call) {
            (Some(file), Some(call)) => self.compared(file, &call, &found)?,
            _ => {
                let caller = if self.url.is_some() { "The service" } else { "The program" };
                self.output(&found.headline(caller), &found, Outcome::Pass)
            }
        };
        output.tabled(found.reactions().iter().map(|reaction| {
            let attempts = format!("{}{}", reaction.attempts(), if reaction.gave_up() { "" } else { " or more" });
            vec![("on", reaction.fault().to_string().into()), ("attempts", attempts.into())]
        }));
        output.labelled([
            ("Path", found.path().into()),
            ("Jitter", found.jitter().into()),
            ("Obeys Retry-After", found.obeys_retry_after().into()),
        ]);
        output.list("Not seen", found.not_seen().iter().map(|line| vec![line.clone()]));
        Ok(output)
    }

    fn measure(&self) -> Result<Measurement, BadInput> {
        let listen = self.allowed(&self.listen)?;
        let relay = self.relay.as_deref().map(|address| self.allowed(address)).transpose()?;
        let mut is_all_loopback = relay.iter().chain([&listen]).all(|address| address.ip().is_loopback());
        let target = match &self.url {
            Some(url) => {
                let request = self.sending.request(url)?;
                let (host, is_loopback) = request.host()?;
                self.sending.allow(&host, is_loopback)?;
                is_all_loopback &= is_loopback;
                Target::Service(request)
            }
            None => Target::Program(self.command.clone()),
        };
        let starts_the_service = self.url.is_some() && !self.command.is_empty();
        let mut measure = Measure::listen(listen, target)?.is_starting(starts_the_service);
        if let Some(relay) = relay {
            measure = measure.relay(relay);
        }
        if let Some(path) = &self.path {
            measure = measure.path(path.clone());
        }
        if let Some(answer) = &self.answer {
            measure = measure.answer(answer.clone());
        }
        if let Some(wait) = self.wait {
            measure = measure.wait(wait);
        }
        if let Some(most_open) = self.most_open {
            measure = measure.most_open(most_open);
        }
        say(&format!("Standing in at {listen}. {}", measure.plan()));
        if !is_all_loopback {
            self.sending.ask()?;
        }

        let is_interrupted = watch_for_ctrl_c()?;
        let mut service = starts_the_service.then(|| self.start_the_service()).transpose()?;
        let mut has_failed = false;
        let found = measure.run(&mut || {
            has_failed |= service.as_mut().is_some_and(|service| service.error().is_some());
            has_failed || is_interrupted.load(Ordering::Relaxed)
        });
        if has_failed {
            return Err(BadInput::Plain(format!("{} failed; see that it runs by itself", self.command[0])));
        }
        Ok(found?)
    }

    /// A name is only looked up once it is allowed.
    fn allowed(&self, address: &str) -> Result<SocketAddr, BadInput> {
        let malformed = || BadInput::Plain(format!("{address} is not an address such as 127.0.0.1:9000"));
        let (host, _) = address
            .rsplit_once(':')
            .filter(|(host, _)| !host.is_empty() && !host.contains('/'))
            .ok_or_else(malformed)?;
        let host = host.trim_matches(['[', ']']);
        let is_loopback = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback());
        self.sending.allow(host, is_loopback)?;
        address.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6)).ok_or_else(malformed)
    }

    /// It is run as a fault's command is, so that all its processes end however this program does.
    fn start_the_service(&self) -> Result<Fault, BadInput> {
        let line = shlex::try_join(self.command.iter().map(String::as_str)).unwrap_or_default();
        Fault::start(&line, "exit 0")
            .map_err(|error| BadInput::Plain(format!("cannot run {}: {error}", self.command[0])))
    }

    fn output(&self, headline: &str, found: &Measurement, outcome: Outcome) -> Output {
        let mut output = Output::of(headline, found);
        output.outcome = outcome;
        let name = self.call.clone().unwrap_or(self.listen.clone());
        output.cases.push(Case { suite: "measure".to_owned(), name, outcome, message: headline.to_owned() });
        output
    }

    fn compared(&self, file: &Path, call: &ModelCall<'_>, found: &Measurement) -> Result<Output, BadInput> {
        let comparison = call.compare(found);
        let mut outcome = Outcome::from(comparison.agrees());
        let mut headline = match comparison.agrees() {
            Some(true) => "Agrees: the code has the model's timeout and retries.".to_owned(),
            Some(false) => format!("Differs: {}.", comparison.differences().join("; ")),
            None => format!("Unknown: the trials did not show {}.", comparison.unconfirmed().join(", or ")),
        };
        if !comparison.settings().is_empty() {
            headline += &format!(" {}", consequence(call, &comparison)?);
        }
        if self.write {
            let text = comparison.written_into(&files::disk(), file)?;
            files::may_update(file);
            files::write_model(file, &text, true)?;
            headline += &format!(" Wrote {}.", file.display());
            outcome = if comparison.is_complete() { Outcome::Pass } else { Outcome::Unknown };
        }
        let mut output = self.output(&headline, found, outcome);
        output.paragraph(found.headline(call.caller()));
        output.key("agrees", comparison.agrees());
        output.key("comparison", &comparison);
        let unconfirmed = comparison.unconfirmed().iter().filter(|_| comparison.agrees().is_some());
        output.list("In the model, and not confirmed", unconfirmed.map(|what| vec![what.clone()]));
        let heading = if self.write { "Written" } else { "What --write puts into the model" };
        output.list(heading, comparison.settings().iter().map(|setting| vec![setting.to_string()]));
        let unbound = comparison.unbound().iter().filter(|_| self.write);
        output.list(
            "No longer bound, so `diff` will not see a change in the code",
            unbound.map(|path| vec![path.clone()]),
        );
        Ok(output)
    }
}

fn consequence(call: &ModelCall<'_>, comparison: &Comparison) -> Result<String, BadInput> {
    let model = call.as_measured(comparison)?;
    let report = while_waiting(|| tipover::check(&model));
    let lead = if comparison.is_complete() { "As measured, it is" } else { "With only what was seen whole, it is" };
    let headline = report.headline();
    Ok(format!("{lead} {}{}", headline[..1].to_lowercase(), &headline[1..]))
}
