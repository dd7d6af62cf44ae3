//! One file, parsed as whatever its content says that it is, with the files that its ConfigMaps hold.

use std::{path::Path, rc::Rc};

use super::{
    FORMATS,
    format::Reads,
    kubernetes::{self, Name},
    nginx, signs, spring,
    tree::Node,
    yaml::{self, Allowance, Broken},
};
use crate::{
    Error,
    read::stack::{Policy, deployment::KUBERNETES},
};

#[derive(Clone, Default)]
pub(super) struct Source {
    pub documents: Vec<Node>,
    pub nginx: Vec<Rc<nginx::File>>,
    pub spring: Vec<Rc<spring::File>>,
    /// The first and last lines of each file in a ConfigMap, with the ConfigMap's name.
    pub embedded: Vec<([usize; 2], Name)>,
    /// Those that need no other file, and one for each file in a ConfigMap that cannot be read.
    pub policies: Vec<Policy>,
    pub broken: Vec<Broken>,
}

impl Source {
    pub fn new(file: &str, text: &str) -> Result<Self, Error> {
        let mut source = Self::default();
        let mut aliases = Allowance::of(text);
        source.add(Path::new(file), text, &Node::at(&file.into(), 0), &mut aliases)?;
        for map in Vec::from_iter(kubernetes::of_kind(&source.documents, "ConfigMap").cloned()) {
            let folder = format!("{file}/{}", Name::of(&map).address());
            let data = map.get("data");
            for (place, (key, value)) in data.entries().iter().enumerate() {
                let is_wanted = |text: &&str| signs::may_hold_policy(text) || spring::is_named_so(key);
                let Some(text) = value
                    .text()
                    .filter(|_| {
                        key.contains('.') || &**key == "mesh" || value.text().is_some_and(|text| text.contains('\n'))
                    })
                    .filter(is_wanted)
                else {
                    continue;
                };
                let next = data.entries().get(place + 1).map_or(usize::MAX, |(_, next)| next.line);
                let lines = [value.line + 1, (value.line + text.lines().count()).min(next)];
                source.embedded.push((lines, Name::of(&map)));
                let added = map
                    .unambiguous()
                    .and_then(|()| source.add(&Path::new(&folder).join(&**key), text, value, &mut aliases));
                // Scripts and dashboards have those words too.
                let is_configuration =
                    [".yaml", ".yml", ".json", ".conf", ".properties"].iter().any(|end| key.ends_with(end));
                if let Some(error) = added.err().filter(|_| is_configuration) {
                    let mut policy =
                        Policy::at(&KUBERNETES, format!("{} {key}", Name::of(&map).name), value, "upstream");
                    policy.read(|_| Err(error));
                    source.policies.push(policy);
                }
            }
        }
        Ok(source)
    }

    /// `before` is the line above the text, and `path` what it is or would be saved as.
    fn add(&mut self, path: &Path, text: &str, before: &Node, aliases: &mut Allowance) -> Result<(), Error> {
        if spring::is_properties(path, text) {
            self.spring.push(spring::File::from_properties(path, text, before)?.into());
        } else if let Some(policies) = in_a_syntax_of_its_own(text, before) {
            self.policies.extend(policies?);
        } else if nginx::is_nginx(text) {
            self.nginx.extend(nginx::File::all_in(path, text, before)?.into_iter().map(Rc::new));
        } else {
            let roots = yaml::documents(text, before, aliases, &mut self.broken)?;
            self.spring.push(spring::File::from_yaml(path, &roots)?.into());
            // `kubectl get` wraps its resources in a list.
            self.documents.extend(roots.iter().flat_map(|root| root.get("items").or(root.clone()).items().to_vec()));
        }
        Ok(())
    }

    pub fn extend(&mut self, other: &Self) {
        self.documents.extend_from_slice(&other.documents);
        self.nginx.extend_from_slice(&other.nginx);
        self.spring.extend_from_slice(&other.spring);
        self.policies.extend_from_slice(&other.policies);
        self.broken.extend_from_slice(&other.broken);
    }

    /// The ConfigMap that holds the file which a line is in.
    pub fn config_map_at(&self, line: usize) -> Option<&Name> {
        let before = self.embedded.partition_point(|([first, _], _)| *first <= line);
        self.embedded[..before].last().filter(|([_, last], _)| line <= *last).map(|(_, name)| name)
    }
}

/// `None` if no reader of such files knows it for one.
fn in_a_syntax_of_its_own(text: &str, before: &Node) -> Option<Result<Vec<Policy>, Error>> {
    FORMATS.iter().find_map(|format| match format.reads {
        Reads::Text { is_its_own, policies } if is_its_own(text) => Some(policies(text, before)),
        _ => None,
    })
}
