//! A service and a call as advice names them, and what it can say of one.

use std::fmt;

use crate::{
    Setting,
    model::{Call, Caller, Model, Service},
};

/// Prints as its name or, for a proxy's layer, as that of the service behind it.
#[derive(Clone, Copy)]
pub(super) struct ServiceAt<'a> {
    model: &'a Model,
    pub index: usize,
    pub spec: &'a Service,
}

/// Prints as "web → api".
#[derive(Clone, Copy)]
pub(super) struct CallAt<'a> {
    pub index: usize,
    pub spec: &'a Call,
    pub by: Caller,
    pub caller: &'a str,
    pub callee: ServiceAt<'a>,
    /// Those of the caller.
    pub processes: f64,
}

/// What a rule finds: the path of the setting, what is wrong with the arithmetic, and what to change.
pub(super) type Flaw = Option<[String; 3]>;

#[derive(Clone)]
pub(crate) struct Change {
    /// In the imperative, such as "give db 25 workers".
    pub action: String,
    pub settings: Vec<Setting>,
}

pub(super) trait Place {
    fn path(&self) -> String;

    fn flaw(&self, field: &str, message: String, advice: impl ToString) -> Flaw {
        Some([format!("{}.{field}", self.path()), message, advice.to_string()])
    }

    fn setting(&self, field: &str, value: impl ToString) -> Setting {
        Setting::new(format!("{}.{field}", self.path()), value)
    }

    fn set(&self, field: &str, value: impl ToString, action: String) -> Change {
        Change { action, settings: vec![self.setting(field, value)] }
    }
}

/// One field set to one value in several calls.
pub(super) fn set_all(calls: &[CallAt<'_>], field: &str, value: impl ToString, action: String) -> Change {
    Change { action, settings: calls.iter().map(|call| call.setting(field, value.to_string())).collect() }
}

impl<'a> ServiceAt<'a> {
    pub fn new(model: &'a Model, index: usize) -> Self {
        Self { model, index, spec: model.service(index) }
    }

    /// The calls that it makes.
    pub fn outgoing(self) -> impl Iterator<Item = CallAt<'a>> {
        self.model.graph().outgoing[self.index].clone().map(|site| CallAt::new(self.model, site))
    }

    /// The calls that reach it.
    pub fn incoming(self) -> impl Iterator<Item = CallAt<'a>> {
        self.model.graph().incoming[self.index].iter().map(|&site| CallAt::new(self.model, site))
    }
}

impl<'a> CallAt<'a> {
    pub fn new(model: &'a Model, index: usize) -> Self {
        let site = &model.graph().sites[index];
        let caller = model.real_caller_name(site);
        let callee = ServiceAt::new(model, site.to);
        Self { index, spec: model.call(site), by: site.caller, caller, callee, processes: model.processes(site) }
    }

    /// The service that makes it, unless a client does.
    pub fn from(&self) -> Option<ServiceAt<'a>> {
        self.by.service().map(|service| ServiceAt::new(self.callee.model, service))
    }

    pub fn retries(&self) -> bool {
        self.spec.retries().is_some()
    }

    /// Whether it stops when the calling service's own caller leaves.
    pub fn ends_with_caller(&self) -> bool {
        self.spec.inherit_deadline || self.from().is_some_and(|caller| caller.spec.cancels)
    }
}

impl Place for ServiceAt<'_> {
    fn path(&self) -> String {
        self.model.service_path(self.index)
    }
}

impl Place for CallAt<'_> {
    fn path(&self) -> String {
        self.by.path(self.callee.model.parts())
    }
}

/// A path as it is.
impl Place for String {
    fn path(&self) -> String {
        self.clone()
    }
}

impl fmt::Display for ServiceAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.model.service_name(self.model.behind_layers(self.index)))
    }
}

impl fmt::Display for CallAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} → {}", self.caller, self.callee)
    }
}
