//! What the commands that send requests share: their flags, and the care that they take.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, atomic::AtomicBool},
};

use tipover::confirm::Request;

use crate::diagnostic::{BadInput, say};

#[derive(clap::Args)]
pub struct Sending {
    /// A host that is not this machine, and may be used
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Do not ask before starting
    #[arg(long, short)]
    yes: bool,
    /// The HTTP method
    #[arg(long, default_value = "GET")]
    method: String,
    /// A header, such as 'Accept: text/html'
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// The body, or @FILE
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
}

impl Sending {
    pub fn request(&self, url: &str) -> Result<Request, BadInput> {
        let mut request = Request::new(url).method(&self.method);
        for header in &self.header {
            let (name, value) =
                header.split_once(':').ok_or(BadInput::Plain("write a header like 'Accept: text/html'".to_owned()))?;
            request = request.header(name.trim(), value.trim());
        }
        let read = |file: &str| {
            std::fs::read(file).map_err(|error| BadInput::Plain(format!("cannot read {file}: {}", error.kind())))
        };
        let body = self
            .body
            .as_ref()
            .map(|body| body.strip_prefix('@').map_or(Ok(body.clone().into_bytes()), read))
            .transpose()?;
        Ok(request.body(body.unwrap_or_default()))
    }

    /// Refuses a host that is not this machine, unless it is named.
    pub fn allow(&self, host: &str, is_loopback: bool) -> Result<(), BadInput> {
        let is_named =
            self.allow_host.iter().any(|allowed| allowed.trim_matches(['[', ']']).eq_ignore_ascii_case(host));
        if is_loopback || is_named {
            return Ok(());
        }
        Err(BadInput::Plain(format!("{host} is not this machine; if it is yours to overload, add --allow-host {host}")))
    }

    pub fn ask(&self) -> Result<(), BadInput> {
        if self.yes {
            return Ok(());
        } else if !io::stdin().is_terminal() {
            return Err(BadInput::Plain(
                "nothing was sent, since there is no terminal to ask at; add --yes".to_owned(),
            ));
        }
        say("Type yes to start.");
        match io::stdin().lines().next() {
            Some(Ok(answer)) if answer.trim().eq_ignore_ascii_case("yes") => Ok(()),
            _ => Err(BadInput::Plain("nothing was sent".to_owned())),
        }
    }
}

/// A flag that is set when the program is asked to end.
pub fn watch_for_ctrl_c() -> Result<Arc<AtomicBool>, BadInput> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let mut signals = signal_hook::consts::TERM_SIGNALS.to_vec();
    #[cfg(unix)]
    signals.push(signal_hook::consts::SIGHUP);
    for signal in signals {
        signal_hook::flag::register(signal, is_interrupted.clone())
            .map_err(|error| BadInput::Plain(format!("cannot watch for Ctrl-C: {error}")))?;
    }
    Ok(is_interrupted)
}
