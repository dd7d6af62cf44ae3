//! What makes the calls, and how it is set going.

use std::{
    process::{Child, Command, Stdio},
    time::Instant,
};

use tokio::{sync::oneshot, task::JoinHandle};

use crate::{Error, ErrorKind, live::request::Request};

/// What is measured.
#[derive(Clone, Debug)]
pub enum Target {
    /// A running service, which makes the call when it gets this request.
    Service(Request),
    /// A program and its arguments. It makes the call once and ends.
    Program(Vec<String>),
}

pub(super) enum Caller {
    Service(reqwest::Client, Box<reqwest::Request>),
    Program(Vec<String>),
}

/// A request, or a run of the program. Dropping it leaves the one and kills the other.
pub(super) struct Pending {
    way: Way,
    end: Option<End>,
}

enum Way {
    Request(JoinHandle<()>, oneshot::Receiver<End>),
    Run(Child),
}

#[derive(Clone)]
pub(super) struct End {
    pub at: Instant,
    /// Such as "it answered 502 Bad Gateway".
    pub how: String,
    /// Whether the service itself answered, well or not.
    pub is_an_answer: bool,
}

impl Caller {
    pub fn new(target: Target) -> Result<Self, Error> {
        Ok(match target {
            Target::Service(request) => Self::Service(request.client()?, Box::new(request.built()?)),
            Target::Program(words) => Self::Program(words),
        })
    }

    pub fn is_a_service(&self) -> bool {
        matches!(self, Self::Service(..))
    }

    pub fn start(&self) -> Result<Pending, Error> {
        let failed = |message: String| Error::new(ErrorKind::Io, message);
        let way = match self {
            Self::Service(client, request) => {
                let request = request.try_clone().ok_or(failed("the request cannot be sent twice".to_owned()))?;
                let (tell, told) = oneshot::channel();
                let sent = client.execute(request);
                let task = tokio::spawn(async move {
                    tell.send(exchange(sent).await).ok();
                });
                Way::Request(task, told)
            }
            Self::Program(words) => {
                let (program, arguments) = words.split_first().ok_or(failed("no program is given".to_owned()))?;
                let mut command = Command::new(program);
                command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
                Way::Run(command.spawn().map_err(|error| failed(format!("cannot run {program}: {}", error.kind())))?)
            }
        };
        Ok(Pending { way, end: None })
    }
}

/// To the last byte, since a service may send its status before it makes its call.
async fn exchange(sent: impl Future<Output = reqwest::Result<reqwest::Response>>) -> End {
    let result = sent.await;
    let is_an_answer = result.is_ok();
    let how = match result {
        Ok(mut response) => {
            while let Ok(Some(_)) = response.chunk().await {}
            format!("it answered {}", response.status())
        }
        Err(error) if error.is_connect() => "nothing listens at its URL".to_owned(),
        Err(_) => "it closed the connection".to_owned(),
    };
    End { at: Instant::now(), how, is_an_answer }
}

impl Pending {
    pub fn end(&mut self) -> Option<&End> {
        if self.end.is_none() {
            self.end = match &mut self.way {
                Way::Request(_, told) => told.try_recv().ok(),
                Way::Run(child) => {
                    let status = child.try_wait().ok().flatten();
                    status.map(|status| End {
                        at: Instant::now(),
                        how: format!("it ended with {status}"),
                        is_an_answer: false,
                    })
                }
            };
        }
        self.end.as_ref()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        match &mut self.way {
            Way::Request(task, _) => task.abort(),
            Way::Run(child) => drop(child.kill().and_then(|()| child.wait())),
        }
    }
}
