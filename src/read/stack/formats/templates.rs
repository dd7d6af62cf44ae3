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
    fn add_chart(&mut self, files: &Files, folder: &Path, all: &IndexSet<PathBuf>, named: &[PathBuf]) {
        let name = documents(files, &folder.join("Chart.yaml")).first().and_then(|chart| chart.word("name"));
        let name = name.as_deref().unwrap_or("release");
        let is_inside = |file: &&PathBuf| folder == Path::new(".") || file.starts_with(folder);
        let is_values = |file: &&PathBuf| {
            let is_named_so = file.file_name().is_some_and(|name| name.to_string_lossy().contains("values"));
            is_named_so && file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml")
        };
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
        // Those inside another chart are that one's.
        let is_its_own =
            |file: &&PathBuf| is_inside(file) || !file.ancestors().any(|above| all.contains(&above.join("Chart.yaml")));
        let values: Vec<PathBuf> = named.iter().filter(is_values).filter(is_its_own).cloned().collect();
        let usual = path_clean::clean(folder.join("values.yaml"));
        let unused = inputs.iter().filter(is_values).find(|file| **file != usual && folder_of(file) == folder);
        if let Some(unused) = unused.filter(|_| values.is_empty()) {
            let [unused, usual] = [unused, &usual].map(|file| file.display());
            self.doubts
                .push(format!("{unused} may be deployed; name the values that are among the sources, be that {usual}"));
        }
        inputs.extend(values.iter().cloned());
        let template = Template { tool: Tool::Helm, name: name.to_owned(), folder: folder.to_owned(), inputs, values };
        for piece in self.run(files, &template).split("\n---\n") {
            let source = piece.lines().find_map(|line| line.strip_prefix("# Source: ")?.split_once('/'));
            let file = source.map_or(folder.to_owned(), |(_, inside)| path_clean::clean(folder.join(inside)));
            self.add_text(&file, piece);
        }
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
        let text = self.run(files, &template);
        self.add_text(&folder, &text);
    }

    /// Empty if it fails.
    fn run(&mut self, files: &Files, template: &Template) -> String {
        let is_fetched = |file: &&PathBuf| file.starts_with(path_clean::clean(template.folder.join("charts")));
        self.kept
            .extend(template.inputs.iter().filter(|file| !is_fetched(file)).map(|file| file.display().to_string()));
        self.inputs.extend(template.inputs.iter().cloned());
        files.render(template).unwrap_or_else(|error| {
            let folder = template.folder.display();
            self.doubts.push(format!("{folder} has to be rendered with `{}`, and {error}", template.tool.command()));
            String::new()
        })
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
            let path = path_clean::clean(folder.join(value.text()?.rsplit('=').next()?));
            let candidates = ["kustomization.yaml", "kustomization.yml", "Kustomization"].map(|name| path.join(name));
            let is_a_file = |file: &PathBuf| files.text(file, LARGEST_FILE).is_ok();
            candidates.into_iter().chain([path]).map(path_clean::clean).find(is_a_file)
        };
        for key in INCLUDING {
            self.remote =
                self.remote.take().or(document.get(key).items().iter().find(|item| on_disk(item).is_none()).cloned());
        }
        document.walk(&mut |map| {
            let values = map.entries().iter().flat_map(|(_, value)| value.items().iter().chain([value]));
            self.inputs.extend(
                values.filter(|value| value.text().is_some_and(|text| !text.contains('\n'))).filter_map(on_disk),
            );
            false
        });
    }
}
