//! Follows `include` among the files that were given. No other is opened.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::Path,
    rc::Rc,
};

use super::syntax::{DEEPEST, Directive, File};
use crate::Error;

/// The bytes that includes may add to what was read.
const MOST_ADDED: usize = 32 << 20;

/// A directive, with every `include` in its block replaced by what that names. One that names nothing here stays.
pub(super) struct Spliced<'a> {
    pub directive: &'a Directive,
    pub block: Vec<Self>,
}

struct Includes<'a> {
    files: &'a [Rc<File>],
    by_name: HashMap<&'a OsStr, Vec<usize>>,
    /// By the file that was read and the pattern.
    matches: HashMap<(&'a str, &'a str), Rc<[usize]>>,
    used: HashSet<usize>,
    left: usize,
}

/// Each file that no other includes, with its directives.
pub(super) fn roots(files: &[Rc<File>]) -> Result<Vec<(&File, Vec<Spliced<'_>>)>, Error> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    // A main file is nobody's part, whatever a star would match.
    for (index, file) in
        files.iter().enumerate().filter(|(_, file)| file.directives.iter().all(|directive| directive.name != "events"))
    {
        by_name.entry(file.path.file_name().unwrap_or_default()).or_default().push(index);
    }
    let mut includes = Includes { files, by_name, matches: HashMap::new(), used: HashSet::new(), left: MOST_ADDED };
    let mut all = Vec::new();
    for (index, file) in files.iter().enumerate() {
        if !includes.used.contains(&index) {
            all.push((index, includes.spliced(&file.directives, &mut vec![index], 0)?));
        }
    }
    all.retain(|(index, _)| !includes.used.contains(index));
    Ok(all.into_iter().map(|(index, directives)| (&*files[index], directives)).collect())
}

impl<'a> Includes<'a> {
    /// `open` are the files that lead here.
    fn spliced(
        &mut self,
        directives: &'a [Directive],
        open: &mut Vec<usize>,
        depth: usize,
    ) -> Result<Vec<Spliced<'a>>, Error> {
        let mut all = Vec::new();
        for directive in directives {
            let cost = if open.len() > 1 { 64 + directive.name.len() + directive.text().len() } else { 0 };
            let Some(left) = self.left.checked_sub(cost).filter(|_| depth <= DEEPEST) else {
                let message = "with its includes, this is beyond the limit of 32 MiB or 100 levels";
                return Err(Error::limit(message).on_line(directive.value.line).in_file(&*directive.value.file));
            };
            self.left = left;
            let named = if directive.name == "include" { self.named_by(directive) } else { Rc::default() };
            if named.is_empty() {
                all.push(Spliced {
                    directive,
                    block: self.spliced(directive.block.as_deref().unwrap_or_default(), open, depth + 1)?,
                });
            }
            for &file in named.iter() {
                if open.contains(&file) {
                    return Err(directive
                        .value
                        .error("this includes a file that leads here, which nginx could not load either"));
                }
                self.used.insert(file);
                self.left = self.left.saturating_sub(64);
                open.push(file);
                all.extend(self.spliced(&self.files[file].directives, open, depth + 1)?);
                open.pop();
            }
        }
        Ok(all)
    }

    /// A dump has the server's own paths. Files that were copied from it keep only their names, and perhaps their folder's.
    fn named_by(&mut self, include: &'a Directive) -> Rc<[usize]> {
        let files = self.files;
        let by_name = &self.by_name;
        let pattern = Path::new(include.text());
        let found = self.matches.entry((&include.value.file, include.text())).or_insert_with(|| {
            let name = pattern.file_name().unwrap_or_default();
            let has_star = name.as_encoded_bytes().contains(&b'*');
            let mut found: Vec<usize> = if has_star {
                by_name.iter().filter(|(other, _)| fits(name, other)).flat_map(|(_, named)| named.clone()).collect()
            } else {
                by_name.get(name).cloned().unwrap_or_default()
            };
            let is_only = !has_star && found.len() == 1;
            found.retain(|&index| {
                let File { path, start, is_dumped, .. } = &*files[index];
                let mut parts = pattern.iter().rev().zip(path.iter().rev()).map(|(wanted, part)| fits(wanted, part));
                if *is_dumped {
                    start.file == include.value.file && parts.all(|fits| fits)
                } else {
                    is_only || parts.take(2).filter(|&fits| fits).count() == pattern.iter().take(2).count()
                }
            });
            found.sort_by_key(|&index| &files[index].path);
            found.into()
        });
        found.clone()
    }
}

fn fits(pattern: &OsStr, name: &OsStr) -> bool {
    let pattern = pattern.to_string_lossy();
    let name = name.to_string_lossy();
    match (pattern.split_once('*'), pattern.rsplit_once('*')) {
        (Some((start, _)), Some((_, end))) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        _ => pattern == name,
    }
}
