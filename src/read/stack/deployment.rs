//! All that a team's manifests and configuration say, before it is joined to a model.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::{Policy, code::CodeFile};
use crate::model::{Quote, Stage, System, Wanted};

/// That of a workload, or of a file of which only that it is in a ConfigMap is known.
pub(super) const KUBERNETES: System =
    System { noted_value: as_in_a_manifest, ..System::new("Kubernetes", Stage::Library) };

#[derive(Default)]
pub(crate) struct Deployment {
    pub policies: Vec<Policy>,
    /// What Istio would do to a call that no route is for: to each Service, and last to anything else.
    pub defaults: Vec<Policy>,
    pub workloads: Vec<Workload>,
    /// Whether there is any sign of Istio.
    pub has_mesh: bool,
    /// Why the files may not be what is deployed.
    pub doubts: Vec<String>,
    /// Which of the paths that were given had any configuration.
    pub used: Vec<usize>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// Those that went into them: a chart's, or a `.env`.
    pub inputs: Vec<String>,
    /// The code that lies beside them.
    pub code: Vec<CodeFile>,
    /// By service of a Compose file.
    pub builds: IndexMap<String, Build>,
    /// What is among the sources and is not read, in words.
    pub not_read: Vec<String>,
}

/// Where an image is built from.
#[derive(Clone)]
pub(crate) struct Build {
    pub context: PathBuf,
    /// `None` if the image that is deployed may be built from another.
    pub dockerfile: Option<PathBuf>,
    /// The stage of that, if not the last.
    pub target: Option<String>,
}

/// What the container that serves a workload's requests is given.
#[derive(Clone, Default)]
pub(crate) struct Container {
    /// Without its tag.
    pub image: Option<String>,
    pub entrypoint: Vec<Quote>,
    pub arguments: Vec<Quote>,
    /// One that has no value here comes from a secret, or from outside.
    pub variables: IndexMap<String, Option<Quote>>,
    /// Whether it gets all the keys of a Secret, or of a ConfigMap that is not in the sources.
    pub has_unseen_variables: bool,
    /// The paths in it at which something is mounted.
    pub mounted_at: Vec<String>,
}

/// How one program is run: by Kubernetes or Compose, or inside its web server.
#[derive(Clone)]
pub(crate) struct Workload {
    /// Its place, its fault, and what is to be said of it. The target is its name.
    pub notes: Policy,
    pub namespace: Option<String>,
    /// The names that it goes by.
    pub names: Vec<(Basis, String)>,
    /// Fields of a service, each with its value as a setting has it.
    pub values: Vec<(&'static str, String)>,
    /// The fewest and the most instances, if something scales it, whether or not the model can follow that.
    pub scaled: Option<[u64; 2]>,
    /// The hosts that its environment and its arguments name.
    pub addresses: Vec<String>,
    pub container: Container,
    /// The files and folders of the host that it is given.
    pub mounts: Vec<PathBuf>,
    /// Whether it has a sidecar, if it says.
    pub is_meshed: Option<bool>,
    /// Whether it is in Istio's ambient mode, where the routes act only on calls to those that have a waypoint.
    pub is_ambient: bool,
    pub has_waypoint: bool,
    /// Whether it gets no requests: it is scaled to zero, or its Service or the mesh sends all elsewhere.
    pub is_idle: bool,
}

/// Why a name is a workload's, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    Alias,
    Telemetry,
    Name,
    Selector,
    Label,
}

impl Basis {
    pub fn words(self) -> &'static str {
        match self {
            Self::Alias => "an alias",
            Self::Telemetry => "its OpenTelemetry name",
            Self::Name => "its name",
            Self::Selector => "a Service's selector",
            Self::Label => "its label",
        }
    }
}

impl Workload {
    pub fn new(notes: Policy) -> Self {
        let names = vec![(Basis::Name, notes.target.clone())];
        Self {
            notes,
            namespace: None,
            names,
            values: Vec::new(),
            scaled: None,
            addresses: Vec::new(),
            container: Container::default(),
            mounts: Vec::new(),
            is_meshed: None,
            is_ambient: false,
            has_waypoint: false,
            is_idle: false,
        }
    }

    pub fn name(&self) -> &str {
        &self.notes.target
    }

    /// Whether it is a manifest's, and not a web server's.
    pub fn is_kubernetes(&self) -> bool {
        *self.notes.origin.system == KUBERNETES
    }

    /// Whether a policy is among its own settings.
    pub fn has(&self, policy: &Policy) -> bool {
        self.is_kubernetes() && policy.scope.owners.contains(&self.address())
    }

    pub fn address(&self) -> String {
        self.namespace.as_ref().map_or(self.name().to_owned(), |namespace| format!("{}.{namespace}", self.name()))
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.notes.file(), self.notes.line())
    }

    pub fn value(&self, field: &str) -> Option<&str> {
        self.values.iter().find(|(name, _)| *name == field).map(|(_, value)| value.as_str())
    }

    pub fn count(&self, field: &str) -> Option<u64> {
        self.value(field)?.parse().ok()
    }
}

fn as_in_a_manifest(wanted: &Wanted<'_>) -> Option<String> {
    if wanted.field == "autoscale.target" {
        return Some((100.0 * wanted.share()?).round().to_string());
    }
    wanted.whole_seconds().or_else(|| wanted.unchanged())
}
