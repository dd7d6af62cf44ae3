//! Sorts the files that were named into traces, rates and configuration, and reads each.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::rates::{self, Series};
use crate::{
    Error, Files,
    base::files::unreadable,
    read::{
        stack::{Deployment, Reader},
        traces::Spans,
    },
};

#[derive(Default)]
pub(super) struct Inputs {
    pub spans: Option<Spans>,
    /// The files that those are from.
    pub trace_files: Vec<PathBuf>,
    pub rates: Vec<Series>,
    pub deployment: Deployment,
    /// The paths that have any configuration.
    pub sources: Vec<PathBuf>,
    /// Files that lie beside traces and are named like them, but have nothing in them that is known.
    pub unread: Vec<String>,
}

impl Inputs {
    pub fn read(files: &Files, reader: &mut Reader<'_>, paths: &[PathBuf]) -> Result<Self, Error> {
        let mut inputs = Self::default();
        let mut spans = Spans::default();
        let mut seen = HashSet::new();
        let mut others = HashSet::new();
        for path in paths {
            let inside = files.list(path).map_err(|error| unreadable(error).in_file(path.display().to_string()))?;
            // A model may be kept beside its sources.
            let is_model = |file: &Path| file != path && file.extension().is_some_and(|ending| ending == "ron");
            for file in inside.iter().filter(|&file| !is_model(file) && seen.insert(path_clean::clean(file))) {
                let is_traces =
                    (file == path || crate::read::traces::has_spans(files, file)) && spans.read(files, file)?;
                // A folder may have any query's answer, so only one that is named counts.
                let series = if file == path && !is_traces { rates::read(files, file)? } else { None };
                if is_traces || series.is_some() {
                    others.insert(path_clean::clean(file));
                }
                inputs.rates.extend(series.into_iter().flatten());
                inputs.trace_files.extend(is_traces.then(|| file.clone()));
            }
        }
        let is_other = |file: &Path| others.contains(&path_clean::clean(file));
        inputs.deployment = reader.deployment(paths, is_other)?;
        inputs.sources = inputs.deployment.used.iter().map(|&place| paths[place].clone()).collect();
        let Deployment { policies, workloads, .. } = &inputs.deployment;
        let known: HashSet<PathBuf> = policies
            .iter()
            .chain(workloads.iter().map(|workload| &workload.notes))
            .map(|notes| path_clean::clean(notes.file()))
            .chain(inputs.deployment.code.iter().map(|file| file.path.clone()))
            .collect();
        let kinds: HashSet<_> = others.iter().map(|file| (file.parent(), file.extension())).collect();
        let is_unread = |file: &&PathBuf| {
            kinds.contains(&(file.parent(), file.extension())) && !others.contains(*file) && !known.contains(*file)
        };
        inputs.unread = seen.iter().filter(is_unread).map(|file| file.display().to_string()).collect();
        inputs.unread.sort();
        let has_spans = !inputs.trace_files.is_empty();
        if !has_spans {
            reader.refuse_empty(&inputs.deployment, paths)?;
        }
        Ok(Self { spans: has_spans.then_some(spans), ..inputs })
    }
}
