//! Replaces each call's `policy` by what it says. Layers stack through services that only pass calls on.

use std::path::Path;

use crate::{
    Count, Error, Seconds,
    base::error::{counted, quoted, unknown},
    model::{FieldPath, Stage, *},
    read::stack::{self, Policy, Pool, Reader, format_one},
};

/// `folder` is what the paths of files are from.
pub(crate) fn resolve(parts: &mut Parts, folder: &Path) -> Result<(), Error> {
    let files = parts.provenance.files.clone();
    let mut reader = Reader::new(&files, false);
    for caller in Caller::all(parts).filter(|caller| !caller.call(parts).policy.is_empty()).collect::<Vec<_>>() {
        let at = |error: Error| placed(error, &caller.path(parts));
        let each = caller.call(parts).policy.iter().map(|layer| read(layer, &mut reader, folder).map_err(at));
        let policies = each.collect::<Result<_, _>>()?;
        stack(parts, caller, policies);
    }
    #[cfg(feature = "import")]
    parts.provenance.add_unread(reader.unread(&stack::Owners::new(), &[]));
    Ok(())
}

pub(super) fn placed(error: Error, call: &str) -> Error {
    if error.file().is_some() { error } else { error.at_path(format!("{call}.policy")) }
}

pub(super) fn read(layer: &Layer, reader: &mut Reader<'_>, folder: &Path) -> Result<Policy, Error> {
    let (path, with, name, attempts) = match layer {
        Layer::Preset(preset) => return Ok(stack::preset(*preset)),
        Layer::Sources => {
            return Err(Error::model("this takes the policy from the model's `sources`, and it has none"));
        }
        Layer::File { path, with, name, attempts } => (path, with, name, attempts),
    };
    let paths: Vec<_> = [path].into_iter().chain(with).map(|path| folder.join(path)).collect();
    let policies = reader.policies(&paths)?;
    let refusal = |message: String| Err(Error::model(message));
    let mut primary = policies.iter().filter(|policy| format_one::read(policy) || policies.len() == 1);
    let mut policy = match (name, primary.next().filter(|_| primary.next().is_none())) {
        (Some(name), _) => match policies.iter().find(|policy| policy.name() == name) {
            Some(found) => found.clone(),
            None => return Err(unknown("policy", name, policies.iter().map(Policy::name))),
        },
        (None, Some(only)) => only.clone(),
        (None, None) => {
            let [path, first] = [path, policies[0].name()].map(quoted);
            return refusal(format!("{path} has several policies; add a `name`, such as {first}"));
        }
    };
    #[cfg(feature = "import")]
    reader.note_acting(&policy);
    if name.is_none() && policies.len() > 1 {
        policy.not_modelled.push(format!("the other policies in {}; add a `name` to choose", quoted(path)));
    }
    if let Some(fault) = policy.fault.take() {
        return Err(reader.placed(fault));
    }
    match (attempts, policy.unknown().contains(&"attempts")) {
        (Some(attempts), true) => Ok(policy.with_attempts(attempts.get())),
        (Some(_), false) if format_one::left_attempts_open(&policy) => {
            policy.not_modelled.push("the `attempts` beside its `path`, since the annotations say how many".to_owned());
            Ok(policy)
        }
        (None, true) => refusal(format!(
            "{} does not say how many attempts there are; add `attempts` beside its `path`",
            quoted(path)
        )),
        (Some(_), false) => {
            refusal(format!("{} says how many attempts there are; remove `attempts` here", quoted(path)))
        }
        (None, false) => Ok(policy),
    }
}

pub(crate) fn stack(parts: &mut Parts, mut caller: Caller, policies: Vec<Policy>) {
    let (name, processes) = match caller {
        Caller::Client(client) => (parts.clients.name(client).to_owned(), parts.clients[client].processes),
        Caller::Service(service, _) => (parts.services.name(service).to_owned(), parts.services[service].instances),
    };
    let label = caller.call(parts).label().to_owned();
    let mut depth = 0;
    for policy in policies {
        let outer = caller.call_mut(parts);
        let layer = policy.call.clone();
        outer.policy.clear();
        let is_own_layer = depth > 0 || outer.governs_its_attempts();
        depth += 1;
        if let Some(pool) = policy.pool {
            let Some(inside) = through_pool(parts, caller, &policy, pool, (&name, processes)) else { return };
            caller = inside;
        } else if is_own_layer {
            // A client and a service may share a name, and a service may have any.
            let hop = parts.services.unused(&format!("{name}→{label} layer {depth}"));
            let outer = caller.call_mut(parts);
            let inner =
                Call { endpoint: outer.endpoint.take(), ..Call::to(std::mem::replace(&mut outer.to, hop.clone())) };
            outer.name = Some(outer.name.take().unwrap_or_else(|| inner.to.clone()));
            let proxy = Service::layer(processes, inner);
            caller = Caller::Service(parts.services.insert_full(hop, proxy).0, 0);
        }
        let call = caller.call_mut(parts);
        // With no retries of its own, the caller's limit covers all of the layer's attempts.
        let limits = [call.timeout, call.deadline, layer.deadline].into_iter().flatten();
        let deadline = limits.reduce(|a, b| if a < b { a } else { b });
        *call = Call { deadline, ..call.clone().with_attempts_as_in(layer) };
        let to = call.to.clone();
        if let Some((callee, ejection)) = parts.services.get_mut(&to).zip(policy.ejection)
            && *callee.ejection.get_or_insert(ejection) != ejection
        {
            parts
                .provenance
                .unmodelled
                .push(format!("not modelled in {}: its ejection, since {to} already has another", policy.name()));
        }
        if let Some((callee, adaptive)) = parts.services.get_mut(&to).zip(policy.adaptive) {
            callee.admission.adaptive.get_or_insert(adaptive);
            // A proxy cannot see the work that goes on after it has given up.
            callee.admission.release_when_caller_leaves = true;
        }
        let open =
            policy.unknown.iter().map(|key| format!("{} leaves {key} open, which is taken as none", policy.name()));
        parts.provenance.unmodelled.extend(
            open.chain(policy.not_modelled.iter().map(|what| format!("not modelled in {}: {what}", policy.name()))),
        );
        parts.provenance.origins.push((caller.path(parts), policy.origin));
    }
}

/// Sends a call through a service that is the pool. Returns the pool's own call, unless another caller has set that up.
pub(super) fn through_pool(
    parts: &mut Parts,
    caller: Caller,
    policy: &Policy,
    pool: Pool,
    process: (&str, Count),
) -> Option<Caller> {
    let Call { to, endpoint, .. } = caller.call(parts).clone();
    let is_private = policy.origin.system.stage == Stage::OwnPool;
    let mut name =
        if is_private { format!("{}→{to} pool", process.0) } else { format!("{to} pool of {}", policy.name()) };
    let at = path::join("services", &name);
    if !parts.provenance.origins.iter().any(|(part, origin)| *part == at && *origin == policy.origin) {
        name = parts.services.unused(&name);
        let queue = Queue { limit: pool.queue_limit.map(Count::new), max_wait: pool.max_wait, ..Queue::new() };
        let service = Service::new(pool.size, Work::fixed(Seconds::ZERO)).queue(queue);
        // A thread that gets no connection throws an error; a proxy's refusal is a rejection.
        parts.services.insert(
            name.clone(),
            if is_private {
                service.instances(process.1.get())
            } else {
                service.instances(policy.copies).on_failure(OnFailure::PassRejection)
            },
        );
        parts.provenance.origins.push((path::join("services", &name), policy.origin.clone()));
    }
    let label = endpoint.clone().unwrap_or(to.clone());
    let has_endpoints = parts.services.get(&to).is_some_and(|callee| !callee.endpoints.is_empty());
    let outer = caller.call_mut(parts);
    outer.name = Some(outer.label().to_owned());
    outer.to = name.clone();
    outer.endpoint = has_endpoints.then(|| label.clone());
    let (service, _, spec) = parts.services.get_full_mut(&name)?;
    spec.calls.iter().all(|call| call.label() != label).then_some(())?;
    if has_endpoints {
        spec.endpoints.insert(label.clone(), Endpoint::new().calls([&label]));
    }
    spec.calls.push(Call { name: endpoint.clone(), endpoint, ..Call::to(to) });
    Some(Caller::Service(service, spec.calls.len() - 1))
}

impl Model {
    /// The source that gives the value at a path, or would, with the rest of the path.
    pub(crate) fn source_of<'a>(&self, at: &'a str) -> Option<(&Origin, &'a str)> {
        self.provenance().origins.iter().find_map(|(part, origin)| {
            let field = at.strip_prefix(part)?.strip_prefix('.')?;
            let is_within = |overruled: &&str| {
                field == *overruled || field.strip_prefix(overruled).is_some_and(|rest| rest.starts_with('.'))
            };
            let has_say = !is_service(part) || !field.starts_with("calls.") && origin.place(field).is_some();
            (has_say && !origin.overruled.iter().any(is_within)).then_some((origin, field))
        })
    }

    /// The same field of the other calls that get it from the same route, and so can change only together with it.
    pub(crate) fn sharing_a_source(&self, at: &str) -> Vec<String> {
        let Some((origin, field)) = self.source_of(at).filter(|(origin, _)| !origin.file.is_empty()) else {
            return Vec::new();
        };
        let is_same =
            |other: &Origin| (&other.file, other.line, &other.name) == (&origin.file, origin.line, &origin.name);
        let calls = self.provenance().origins.iter().filter(|(part, other)| !is_service(part) && is_same(other));
        let paths = Vec::from_iter(calls.map(|(part, _)| format!("{part}.{field}")));
        let is_call = paths.iter().any(|path| path == at);
        paths.into_iter().filter(|path| is_call && path != at && self.source_of(path).is_some()).collect()
    }

    /// A setting that this model has been given, in the words of the file that the value comes from, if there is one.
    pub(crate) fn in_source_terms(&self, setting: &super::Setting) -> Option<String> {
        let provenance = self.provenance();
        let at_home = provenance.home_of(setting.path()).map(|home| home.advice(setting.value()));
        let source = self.source_of(setting.path()).filter(|_| provenance.bound(setting.path()).is_none());
        let Some((origin, field)) = source else { return at_home };
        let attempts = self.get(&format!("{}retry.attempts", setting.path().strip_suffix(field)?));
        let retries = attempts.is_ok_and(|attempts| attempts != "1" && attempts != "none");

        let field =
            if field == "timeout" && origin.system.timeout_needs_retries && !retries { "deadline" } else { field };
        let others = match self.sharing_a_source(setting.path()).len() {
            0 => String::new(),
            count => format!(" (which also governs {})", counted(count, "other call")),
        };
        let in_source = stack::in_own_terms(origin, field, setting.value()).map(|change| change + &others);
        Some(in_source.or(at_home).unwrap_or_else(|| stack::has_no_term(origin, field)))
    }

    /// Whether the model comes from a team's own files, and nothing that is known of those can make this change.
    pub(crate) fn lacks_a_setting_for(&self, setting: &super::Setting) -> bool {
        let provenance = self.provenance();
        let has_term = |(origin, field)| stack::in_own_terms(origin, field, setting.value()).is_some();
        let has_a_stack = !provenance.origins.is_empty() || !provenance.homes.is_empty();
        has_a_stack
            && provenance.home_of(setting.path()).is_none()
            && !self.source_of(setting.path()).is_some_and(has_term)
    }
}

fn is_service(part: &str) -> bool {
    FieldPath::new(part).is_a_whole_service()
}
