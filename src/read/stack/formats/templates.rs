//! Helm's charts and Kustomize's overlays, which the real tools render.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{
    tree::Node,
    yaml::{self, Allowance},
};
use crate::{Files, Template, Tool};

/// With any of these, a kustomization does not give its resources as they are written.
const CHANGING: &str = "patches patchesStrategicMerge patchesJson6902 replicas replacements components configMapGenerator \
    namePrefix nameSuffix transformers helmCharts";
/// Under these it names further folders and files.
const INCLUDING: [&str; 3] = ["resources", "bases", "components"];
/// At any depth, the keys whose values may be files.
const NAMING_FILES: &str = "resources bases components path patches patchesStrategicMerge files envs env transformers \
    generators validators configurations crds valuesFile";
/// In MiB.
const LARGEST_FILE: usize = 8;

#[derive(Default)]
pub(super) struct Rendered {
    /// Each with a name that says where it came from.
    pub texts: Vec<(String, String)>,
    /// The files that those stand for.
    pub inputs: IndexSet<PathBuf>,
    /// Those of them that git has to keep, which leaves out the charts that a chart depends on.
    pub kept: Vec<String>,
    pub doubts: Vec<String>,
    /// Whether a chart was rendered, and whether that was with values that were named.
    has_a_chart: bool,
    has_values: bool,
}

/// `all` are the files among the sources, and `named` those of them that were given by name.
pub(super) fn render(files: &Files, all: &IndexSet<PathBuf>, named: &[PathBuf]) -> Rendered {
    let mut rendered = Rendered::default();
    for chart in all.iter().filter(|file| file.ends_with("Chart.yaml")) {
        let folder = folder_of(chart);
        let is_a_dependency = folder.ancestors().nth(2).is_some_and(|above| all.contains(&above.join("Chart.yaml")));
        if !is_a_dependency {
            rendered.add_chart(files, &folder, all, named);
        }
    }
    let kustomizations: Vec<Kustomization> =
        all.iter().filter(|file| is_a_kustomization(file)).map(|file| Kustomization::read(files, file)).collect();
    for top in &kustomizations {
        let is_included = kustomizations.iter().any(|other| other.file != top.file && other.inputs.contains(&top.file));
        if !is_included && (top.changes || !top.inputs.is_subset(all) || top.remote.is_some()) {
            rendered.add_overlay(files, top);
        }
    }
    rendered
}

fn folder_of(file: &Path) -> PathBuf {
    path_clean::clean(file.parent().unwrap_or(Path::new("")))
}

fn documents(files: &Files, file: &Path) -> Vec<Node> {
    let text = files.text(file, LARGEST_FILE).unwrap_or_default();
    let before = Node::at(&file.display().to_string().into(), 0);
    yaml::documents(&text, &before, &mut Allowance::of(&text), &mut Vec::new()).unwrap_or_default()
}

fn is_a_kustomization(file: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|name| file.ends_with(name))
}

impl Rendered {
    /// Leaves a doubt if Argo CD, Flux or Helmfile installs a chart with values that it was not rendered with.
    pub fn doubt_if_installed_otherwise(&mut self, documents: &[Node]) {
        const INLINE: [&str; 5] =
            ["helm.values", "helm.valuesObject", "helm.parameters", "spec.values", "spec.valuesFrom"];
        const IN_FILES: [&str; 3] = ["helm.valueFiles", "spec.chart.spec.valuesFiles", "releases"];
        let keys = || INLINE.iter().chain(IN_FILES.iter().filter(|_| !self.has_values));
        let mut found = None;
        for document in documents.iter().filter(|document| document.word("kind").as_deref() != Some("IstioOperator")) {
            document.walk(&mut |map| {
                found = found.take().or(keys().map(|key| map.get(key)).find(Node::is_there));
                found.is_some()
            });
        }
        if let Some(place) = found.filter(|_| self.has_a_chart) {
            let advice = "give what `helm template` prints with those";
            self.doubts
                .push(format!("{}:{} installs a chart with values of its own; {advice}", place.file, place.line));
        }
    }

    fn add_chart(&mut self, files: &Files, folder: &Path, all: &IndexSet<PathBuf>, named: &[PathBuf]) {
        let name = documents(files, &folder.join("Chart.yaml")).first().and_then(|chart| chart.word("name"));
        let name = name.as_deref().unwrap_or("release");
        let is_inside = |file: &&PathBuf| folder == Path::new(".") || file.starts_with(folder);
        let mut inputs: Vec<PathBuf> = all.iter().filter(is_inside).cloned().collect();
        let is_a_template = |file: &PathBuf| {
            ["templates", "charts"].iter().any(|part| file.starts_with(path_clean::clean(folder.join(part))))
        };
        // What it was rendered to has the values that are deployed. Its own are then looked at for changes alone.
        let heading = format!("# Source: {name}/templates/");
        let is_its_output = |file: &PathBuf| {
            file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml")
                && files.text(file, LARGEST_FILE).is_ok_and(|text| text.contains(&heading))
        };
        if all.iter().any(is_its_output) {
            self.inputs.extend(inputs.into_iter().filter(is_a_template));
            return;
        }
        let values = self.values_for(files, folder, all, named);
        self.has_a_chart = true;
        self.has_values |= !values.is_empty();
        inputs.extend(values.iter().cloned());
        let template = Template { tool: Tool::Helm, name: name.to_owned(), folder: folder.to_owned(), inputs, values };
        // A template is no YAML, so it is left out even if it cannot be rendered.
        self.inputs.extend(template.inputs.iter().cloned());
        for piece in self.run(files, &template).unwrap_or_default().split("\n---\n") {
            let source = piece.lines().find_map(|line| line.strip_prefix("# Source: ")?.split_once('/'));
            let file = source.map_or(folder.to_owned(), |(_, inside)| path_clean::clean(folder.join(inside)));
            self.add_text(&file, piece);
        }
    }

    /// The files of values that were named. Any other that may be deployed leaves a doubt.
    fn values_for(&mut self, files: &Files, chart: &Path, all: &IndexSet<PathBuf>, named: &[PathBuf]) -> Vec<PathBuf> {
        const NO_VALUES: [&str; 5] = ["Chart.yaml", "templates", "charts", "crds", "ci"];
        let chart_of =
            |file: &Path| file.ancestors().find(|above| all.contains(&above.join("Chart.yaml"))).map(path_clean::clean);
        let usual = path_clean::clean(chart.join("values.yaml"));
        let defaults = documents(files, &usual).into_iter().next().unwrap_or_default();
        let overrides =
            |root: &Node| !root.has("kind") && root.entries().iter().any(|(key, _)| defaults.key(key).is_there());
        let may_be_values = |file: &&PathBuf| {
            let is_yaml = file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml");
            let is_a_part = NO_VALUES.iter().any(|part| file.starts_with(path_clean::clean(chart.join(part))));
            match chart_of(file) {
                Some(owner) => is_yaml && owner == chart && !is_a_part,
                None => {
                    let is_named_so = file.file_name().is_some_and(|name| name.to_string_lossy().contains("values"));
                    is_yaml && (is_named_so || documents(files, file).iter().any(overrides))
                }
            }
        };
        let values: Vec<PathBuf> = named.iter().filter(may_be_values).cloned().collect();
        if let Some(unused) = all.iter().filter(may_be_values).find(|file| **file != usual && values.is_empty()) {
            let [unused, usual] = [unused, &usual].map(|file| file.display());
            self.doubts.push(format!(
                "{unused} may be deployed; add the values that are to the sources by name, or {usual} if it is the only one"
            ));
        }
        let mut charts = all
            .iter()
            .filter(|file| file.ends_with("Chart.yaml") && !file.starts_with(chart) && chart != Path::new("."));
        if let Some((other, shared)) = charts.next_back().zip(values.iter().find(|file| chart_of(file).is_none())) {
            let [shared, other] = [shared, other].map(|file| file.display());
            self.doubts
                .push(format!("{shared} may be for {other} or for another chart; keep it in the folder of its own"));
        }
        values
    }

    fn add_overlay(&mut self, files: &Files, overlay: &Kustomization) {
        let folder = folder_of(&overlay.file);
        let inputs = Vec::from_iter(overlay.inputs.iter().cloned());
        if let Some(place) = &overlay.remote {
            let advice = "give what `kubectl kustomize` prints in its place";
            self.doubts
                .push(format!("{}:{} names something that is not on the disk; {advice}", place.file, place.line));
            return;
        }
        let template =
            Template { tool: Tool::Kustomize, name: String::new(), folder: folder.clone(), inputs, values: Vec::new() };
        if let Some(text) = self.run(files, &template) {
            self.add_text(&folder, &text);
            self.inputs.extend(template.inputs);
        }
    }

    /// A failure leaves a doubt.
    fn run(&mut self, files: &Files, template: &Template) -> Option<String> {
        let is_fetched = |file: &&PathBuf| file.starts_with(path_clean::clean(template.folder.join("charts")));
        self.kept
            .extend(template.inputs.iter().filter(|file| !is_fetched(file)).map(|file| file.display().to_string()));
        let rendered = files.render(template);
        if let Err(error) = &rendered {
            let folder = template.folder.display();
            self.doubts.push(format!("{folder} has to be rendered with `{}`, and {error}", template.tool.command()));
        }
        rendered.ok()
    }

    fn add_text(&mut self, source: &Path, text: &str) {
        let name = format!("{} (rendered)", source.display());
        match self.texts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, earlier)) => *earlier += &format!("\n---\n{text}"),
            None if text.trim().is_empty() => {}
            None => self.texts.push((name, text.to_owned())),
        }
    }
}

/// One with all that it includes.
struct Kustomization {
    file: PathBuf,
    inputs: IndexSet<PathBuf>,
    changes: bool,
    /// A resource that would have to be fetched.
    remote: Option<Node>,
}

impl Kustomization {
    fn read(files: &Files, file: &Path) -> Self {
        let mut whole =
            Self { file: file.to_owned(), inputs: IndexSet::from([file.to_owned()]), changes: false, remote: None };
        let mut next = 0;
        while let Some(input) = whole.inputs.get_index(next).cloned() {
            next += 1;
            for document in is_a_kustomization(&input).then(|| documents(files, &input)).into_iter().flatten() {
                whole.add(files, &folder_of(&input), &document);
            }
        }
        whole
    }

    fn add(&mut self, files: &Files, folder: &Path, document: &Node) {
        self.changes |= CHANGING.split(' ').any(|key| document.has(key));
        // A generator's file may have its key before it.
        let on_disk = |value: &Node| {
            let written = value.text()?.rsplit('=').next().filter(|written| !written.contains('\n'))?;
            let path = path_clean::clean(folder.join(Some(Path::new(written)).filter(|path| path.is_relative())?));
            let candidates = ["kustomization.yaml", "kustomization.yml", "Kustomization"].map(|name| path.join(name));
            let is_a_file = |file: &PathBuf| files.text(file, LARGEST_FILE).is_ok();
            candidates.into_iter().chain([path]).map(path_clean::clean).find(is_a_file)
        };
        for key in INCLUDING {
            self.remote =
                self.remote.take().or(document.get(key).items().iter().find(|item| on_disk(item).is_none()).cloned());
        }
        let mut values = Vec::new();
        document.walk(&mut |map| {
            let naming_files =
                map.entries().iter().filter(|(key, _)| NAMING_FILES.split(' ').any(|known| **key == *known));
            values.extend(naming_files.flat_map(|(_, value)| value.items().iter().chain([value])).cloned());
            false
        });
        let is_a_url = |value: &&Node| value.text().is_some_and(|text| text.contains("://") && !text.contains('\n'));
        self.remote = self.remote.take().or(values.iter().find(is_a_url).cloned());
        self.inputs.extend(values.iter().filter_map(on_disk));
    }
}
