//! A container's variables, with those that come from ConfigMaps. One that comes from a Secret has no value here.

use indexmap::{IndexMap, IndexSet};

use crate::{
    model::Quote,
    read::stack::{
        Container,
        formats::{
            kubernetes::{ByName, Name},
            tree::Node,
        },
        hosts,
    },
};

/// The most variables of one ConfigMap that are looked at, so that one which all workloads share costs each little.
const MOST: usize = 500;

pub(in crate::read::stack::formats) struct Environment(pub IndexMap<String, Node>);

impl Environment {
    pub(in crate::read::stack::formats) fn of(
        container: &Node,
        pod: &Node,
        object: &Node,
        maps: &ByName<&Node>,
    ) -> Self {
        let data = |reference: &Node| {
            maps.get(&Name::in_reference(reference, object)).map(|map| map.get("data")).unwrap_or_default()
        };
        let mut all = IndexMap::new();
        for source in container.get("envFrom").items().iter().filter(|source| source.has("configMapRef")) {
            let prefix = source.word("prefix").unwrap_or_default();
            let data = data(&source.get("configMapRef"));
            all.extend(data.entries().iter().take(MOST).map(|(key, value)| (format!("{prefix}{key}"), value.clone())));
        }
        for variable in container.get("env").items() {
            let reference = variable.get("valueFrom.configMapKeyRef");
            let field = variable.word("valueFrom.fieldRef.fieldPath");
            let label = field.as_deref().and_then(|path| path.strip_prefix("metadata.labels['")?.strip_suffix("']"));
            let from_map = reference.word("key").map(|key| data(&reference).key(&key));
            let value =
                label.map(|key| pod.get("metadata.labels").key(key)).or(from_map).unwrap_or(variable.get("value"));
            all.insert(variable.word("name").unwrap_or_default().to_string(), value);
        }
        Self(all)
    }

    /// With each `$(NAME)` as that variable's value.
    pub(in crate::read::stack::formats) fn expanded(&self, text: &str) -> String {
        let mut parts = text.split("$(").take(20);
        let value = |name: &str| self.0.get(name).and_then(Node::text).filter(|value| value.len() < 256).unwrap_or("?");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.filter_map(|part| part.split_once(')')).fold(first, |all, (name, rest)| all + value(name) + rest)
    }

    /// The name under which it sends its spans.
    pub(super) fn service_name(&self) -> Option<String> {
        let text = |key: &str| self.0.get(key)?.text().map(|text| self.expanded(text));
        let among =
            |all: String| all.split(',').find_map(|pair| Some(pair.trim().strip_prefix("service.name=")?.to_owned()));
        text("OTEL_SERVICE_NAME").or(text("OTEL_RESOURCE_ATTRIBUTES").and_then(among)).or(text("JAEGER_SERVICE_NAME"))
    }

    /// What may be the hosts that it calls. Only those that turn out to be a Service's are ever shown.
    pub(super) fn addresses(&self, container: &Node) -> Vec<String> {
        let command = container.get("command");
        let arguments = container.get("args");
        let flags = command.items().iter().chain(arguments.items()).filter_map(|word| word.text()?.split_once('='));
        let named = self.0.iter().filter_map(|(key, value)| Some((key.as_str(), value.text()?))).chain(flags);
        let host = |(key, value): (&str, &str)| hosts::in_setting(key, &self.expanded(value)).map(str::to_owned);
        let needed = container.get("dependsOn");
        let all = named.filter_map(host).chain(needed.items().iter().filter_map(Node::text).map(Into::into));
        IndexSet::<String>::from_iter(all.filter(|host| hosts::is_name(host))).into_iter().collect()
    }

    /// What that container is given.
    pub(super) fn launch(&self, container: &Node, object: &Node, maps: &ByName<&Node>) -> Container {
        let is_unseen = |source: &Node| maps.get(&Name::in_reference(&source.get("configMapRef"), object)).is_none();
        let words = |key: &str| container.get(key).items().iter().filter_map(Node::quote).collect();
        let value = |node: &Node| {
            let quote = node.quote().filter(|quote| !quote.text.contains("${"))?;
            Some(Quote { text: self.expanded(&quote.text), ..quote })
        };
        let without_tag = |image: &str| {
            let image = image.split('@').next().unwrap_or(image);
            image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name).to_owned()
        };
        Container {
            image: container.word("image").as_deref().map(without_tag),
            entrypoint: words("command"),
            arguments: words("args"),
            variables: self.0.iter().map(|(name, node)| (name.clone(), value(node))).collect(),
            mounted_at: container
                .get("volumeMounts")
                .items()
                .iter()
                .filter_map(|mount| Some(mount.word("mountPath")?.to_string()))
                .collect(),
            has_unseen_variables: container.get("envFrom").items().iter().any(is_unseen),
        }
    }
}

/// Those that a pod mounts.
pub(in crate::read::stack::formats) fn config_maps(pod: &Node, object: &Node) -> Vec<Name> {
    let mut found = Vec::new();
    pod.get("spec.volumes").walk(&mut |volume| {
        if volume.has("configMap.name") {
            found.push(Name::in_reference(&volume.get("configMap"), object));
        }
        false
    });
    found
}
