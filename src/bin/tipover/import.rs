//! `tipover import`.

use std::path::PathBuf;

use tipover::{
    Count, Probability, Rate, Seconds,
    import::{Draft, Import, Imported, Policy, Program, Unmatched},
};

use crate::{
    diagnostic::BadInput,
    files,
    output::{Block, Output, Value},
};

/// Build a model from traces, manifests and configuration
#[derive(clap::Args)]
#[command(after_help = after_help())]
pub struct Args {
    /// The files and folders, which are read together
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write a model here. One that an import wrote is refreshed, and keeps your edits
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Replace that file if it exists, edits and all
    #[arg(long, requires = "output")]
    force: bool,
    /// The requests from outside: in all or, with policies alone, under each [default: a guess]
    #[arg(long, value_name = "RATE")]
    load: Option<Rate>,
    /// The share of the requests that were traced, from which the load follows
    #[arg(long, value_name = "SHARE", conflicts_with = "load")]
    sampled: Option<Probability>,
    /// Say that a name in the files means this service
    #[arg(long, value_name = "NAME=SERVICE", value_parser = crate::input::pair)]
    same: Vec<(String, String)>,
    /// The workers of each instance, where no file says [default: a guess]
    #[arg(long, requires = "output", value_name = "COUNT")]
    workers: Option<Count>,
    /// The mean work for a request, if there are no traces [default: a guess]
    #[arg(long, requires = "output", value_name = "DURATION")]
    work: Option<Seconds>,
    /// Only the policies with this in their name, and no whole system
    #[arg(long, value_name = "TEXT")]
    policy: Option<String>,
    #[cfg(feature = "live")]
    #[command(flatten)]
    metrics: crate::observe::Args,
}

fn after_help() -> String {
    format!(
        "\
Examples:
  tipover import . traces.pb.gz --load 25/s -o model.ron
  tipover import traces.json k8s/ mesh/ --load 2000/s -o shop.ron
  tipover import mesh/*.yaml
  tipover import nginx.conf -o model.ron --load 500/s --workers 32

Reads OTLP, Jaeger, Zipkin and Tempo traces, Kubernetes manifests, Helm charts, Kustomize overlays, Compose files,
Dockerfiles, Procfiles and, also from ConfigMaps, {}. It looks in code for the settings of known libraries.",
        tipover::import::systems_read()
    )
}

impl Args {
    pub fn run(self) -> Result<Output, BadInput> {
        let mut import = Import::new();
        for (name, service) in &self.same {
            import = import.same(name, service);
        }
        if let Some(load) = self.load {
            import = import.load(load);
        }
        if let Some(sampled) = self.sampled {
            import = import.sampled(sampled);
        }
        if let Some(work) = self.work {
            import = import.work(work);
        }
        if let Some(workers) = self.workers {
            import = import.workers(workers.get());
        }
        if self.force || self.policy.is_some() {
            import = import.afresh();
        }
        let found = import.run_in(&files::disk(), &self.files, self.output.as_deref())?;
        let is_a_system = found.is_system() && self.policy.is_none();
        let output = if is_a_system { self.system(&found) } else { self.policies(&found) }?;
        #[cfg(feature = "live")]
        if let Some(model) = &self.output {
            return self.metrics.update(model, &self.same, output);
        }
        Ok(output)
    }

    fn system(&self, found: &Imported) -> Result<Output, BadInput> {
        let mut output = Output::of(&found.headline(), found);
        output.rows("services", found.services());
        output.tabled(found.services().iter().map(|program| row(program, found)));
        output.list("Joined", found.matches().iter().map(|line| vec![line.clone()]));
        output.list("Matched nothing", unmatched(found.unmatched()));
        let of_policy = |policy: &Policy| {
            Vec::from_iter(
                policy
                    .warnings()
                    .iter()
                    .map(|text| format!("{} ({}:{}): {text}", policy.name(), policy.file(), policy.line())),
            )
        };
        let warnings = found.warnings().iter().cloned().chain(found.policies().iter().flat_map(of_policy));
        output.list("Warnings", warnings.map(|warning| vec![warning]));
        if let Some(load) = found.load().filter(|_| !self.asks_a_prometheus()) {
            let how = if found.is_load_guessed() {
                " That is a guess, since traces may be a sample; give the real load with --load or --sampled."
            } else {
                ""
            };
            let messages = if found.calls().iter().any(|call| !call.awaited()) {
                ", and the messages that they lead to count on top"
            } else {
                ""
            };
            output.paragraph(format!("Requests come from outside at {load}{messages}.{how}"));
        }
        let Some(file) = &self.output else {
            output.paragraph("Nothing was written; -o MODEL saves the model.");
            return Ok(output);
        };
        let changes = found.changes();
        if changes.is_some() {
            files::may_update(file);
        }
        files::may_write(file, self.force || changes.is_some())?;
        files::write_model(file, found.model_text()?, self.force || changes.is_some())?;
        // A pipe or a device has no folder of its own.
        if let Some((record, text)) = found.record().filter(|_| file.is_file()) {
            files::may_update(record);
            files::write(record, text, true)?;
        }
        output.paragraph(match changes {
            Some([]) => format!("{} is up to date.", file.display()),
            Some(_) => format!("Refreshed {}, and kept your edits and comments.", file.display()),
            None => format!("Wrote {}. `tipover check` on it says which of its guesses matter.", file.display()),
        });
        let rest = changes
            .filter(|all| all.len() > 20)
            .map(|all| format!("and {} more, which --format json lists", all.len() - 20));
        output.list("Changes", changes.into_iter().flatten().take(20).cloned().chain(rest).map(|change| vec![change]));
        Ok(output)
    }

    fn asks_a_prometheus(&self) -> bool {
        #[cfg(feature = "live")]
        return self.metrics.prometheus.is_some();
        #[cfg(not(feature = "live"))]
        false
    }

    fn draft(&self) -> Draft {
        let mut draft = Draft::new();
        if let Some(load) = self.load {
            draft = draft.load(load);
        }
        if let Some(work) = self.work {
            draft = draft.work(work);
        }
        if let Some(workers) = self.workers {
            draft = draft.workers(workers.get());
        }
        draft
    }

    fn policies(&self, found: &Imported) -> Result<Output, BadInput> {
        const MOST_IN_A_MODEL: usize = 50;
        let mut policies = found.policies().to_vec();
        policies.retain(|policy| self.policy.as_ref().is_none_or(|wanted| policy.name().contains(wanted)));
        let warned = policies.iter().filter(|policy| !policy.warnings().is_empty()).count();
        let mut output = Output::new(match &policies[..] {
            [] => {
                return Err(BadInput::Plain(
                    "no policy has that in its name; leave --policy out to see them all".to_owned(),
                ));
            }
            [only] => only.summary(),
            all => format!("{} policies, {warned} of them with warnings.", all.len()),
        });
        for policy in &policies {
            let name = policy.name();
            let system = policy.system();
            output.heading(format!("{name} ({system}, {}:{})", policy.file(), policy.line()));
            let warnings = policy.warnings().iter().map(|warning| format!("Warning: {warning}"));
            let left_out = policy.not_modelled().iter().map(|what| format!("Not modelled: {what}."));
            let summary = (policies.len() > 1).then(|| policy.summary());
            output.show(Block::List(
                summary.into_iter().chain(warnings).chain(left_out).map(|line| vec![line]).collect(),
            ));
        }
        output.tabled(found.services().iter().filter(|_| self.policy.is_none()).map(|program| row(program, found)));
        if let Some(file) = &self.output {
            if policies.len() > MOST_IN_A_MODEL {
                return Err(BadInput::Plain(format!(
                    "{} policies are too many for one model; choose some with --policy",
                    policies.len()
                )));
            }
            let draft = self.draft();
            let write = if files::is_json(file) { Draft::to_json } else { Draft::to_ron };
            files::may_write(file, self.force)?;
            files::write_model(file, &write(&draft, &policies, found.files(), files::folder_of(file)), self.force)?;
            output.paragraph(format!("Wrote {}. Replace what it lists as assumed, and check it.", file.display()));
        }
        output.rows("policies", policies);
        output.key("services", found.services());
        Ok(output)
    }
}

fn row(program: &Program, found: &Imported) -> Vec<(&'static str, Value)> {
    let calls = found.calls().iter().filter(|call| call.from() == program.name());
    let calls = Vec::from_iter(calls.map(|call| match (call.awaited(), call.count().get() == 1.0) {
        (false, _) => format!("{} (messages)", call.to()),
        (_, true) => call.to().to_owned(),
        _ => format!("{} ×{}", call.to(), call.count()),
    }));
    let shown = if calls.len() > 3 {
        format!("{} and {} more", calls[..2].join(", "), calls.len() - 2)
    } else {
        calls.join(", ")
    };
    let any = |has: fn(&Program) -> bool, label| if found.services().iter().any(has) { label } else { "" };
    vec![
        ("service", program.name().into()),
        (any(|program| program.instances().is_some(), "instances"), Value::or(program.instances(), "-")),
        (
            any(|program| program.cores().is_some(), "cores"),
            Value::or(program.cores().map(|cores| cores.get().to_string()), "-"),
        ),
        (any(|program| program.workers().is_some(), "workers"), Value::or(program.workers(), "-")),
        (any(|program| program.queue_limit().is_some(), "queue"), Value::or(program.queue_limit(), "-")),
        (any(|program| !program.controls().is_empty(), "controls"), program.controls().into()),
        (if found.calls().is_empty() { "" } else { "calls" }, shown.into()),
    ]
}

fn unmatched(all: &[Unmatched]) -> Vec<Vec<String>> {
    let kinds = [
        ("service", "No manifest runs these, so each has one instance"),
        ("workload", "These workloads are none of the services"),
        ("policy", "These policies govern no call"),
    ];
    let names = |kind: &str| {
        Vec::from_iter(all.iter().filter(|unmatched| unmatched.kind() == kind).map(Unmatched::name)).join(", ")
    };
    let mut lines: Vec<_> = kinds
        .iter()
        .filter(|(kind, _)| !names(kind).is_empty())
        .map(|(kind, what)| vec![format!("{what}: {}", names(kind))])
        .collect();
    let likely: Vec<_> = all
        .iter()
        .filter_map(|unmatched| {
            Some(format!("--same {}", crate::output::for_shell(&format!("{}={}", unmatched.name(), unmatched.like()?))))
        })
        .collect();
    if !lines.is_empty() {
        lines.push(if likely.is_empty() {
            vec!["If two names are one service, say so with --same NAME=SERVICE".to_owned()]
        } else {
            vec![format!("If these are the same, say so: {}", likely.join(" "))]
        });
    }
    lines
}
