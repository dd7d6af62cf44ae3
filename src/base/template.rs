//! Manifests that another program has to render. The library runs none, and asks its [`Files`](crate::Files).

use std::path::PathBuf;

use fieldwork::Fieldwork;

/// A program that renders manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// For a chart.
    Helm,
    /// For a folder with a kustomization.
    Kustomize,
}

impl Tool {
    /// How its command begins.
    pub fn command(self) -> &'static str {
        match self {
            Self::Helm => "helm template",
            Self::Kustomize => "kubectl kustomize",
        }
    }
}

/// A chart or an overlay among a model's sources.
#[derive(Clone, Debug, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Template {
    /// What renders it.
    #[field(copy)]
    pub(crate) tool: Tool,
    /// The name of a chart's release, which is that of the chart.
    pub(crate) name: String,
    /// Where it is.
    pub(crate) folder: PathBuf,
    /// Every file that the tool reads.
    pub(crate) inputs: Vec<PathBuf>,
    /// The files of values for a chart, of which the later win.
    pub(crate) values: Vec<PathBuf>,
}
