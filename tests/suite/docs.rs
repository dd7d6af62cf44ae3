//! Every command in a `console` block of the docs prints the lines shown under it, in that order, and every link leads somewhere.

use std::{fs, path::PathBuf};

#[test]
fn the_docs_show_what_the_commands_print() -> std::io::Result<()> {
    let (folder, mut commands) = (tempfile::tempdir()?, 0);
    let scratch = format!("{}/", folder.path().display()).replace('\\', "/");
    for page in pages()? {
        let text = fs::read_to_string(&page)?.replace("\r\n", "\n").replace("\\\n", " ");
        let blocks = text.split("```console").skip(1).filter_map(|rest| rest.split("```").next());
        for example in blocks.flat_map(|block| block.split("\n$ tipover ").skip(1)) {
            let (arguments, shown) = example.split_once('\n').unwrap_or((example, ""));
            let ran = crate::common::tipover(&arguments.replace("/tmp/", &scratch));
            // A longer path makes a line wrap elsewhere.
            let unwrapped = ran.out.replace(&scratch, "/tmp/").replace('\n', " ");
            let mut printed = ran.out.lines().chain(ran.err.lines());
            for line in shown.lines().filter(|line| !["", "..."].contains(&line.trim())) {
                assert!(
                    if line.contains("/tmp/") { unwrapped.contains(line) } else { printed.any(|found| found == line) },
                    "{}: `{arguments}` does not print\n{line}\nbut\n{}{}",
                    page.display(),
                    ran.out,
                    ran.err
                );
            }
            commands += 1;
        }
    }
    assert!(commands > 10, "only {commands} commands were found");
    Ok(())
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() -> std::io::Result<()> {
    let mut links = 0;
    for page in pages()? {
        let text = fs::read_to_string(&page)?;
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(linked.exists(), "{}: there is no {target}", page.display());
            let has_heading = anchor.is_empty() || anchors(&fs::read_to_string(&linked)?).any(|found| found == anchor);
            assert!(has_heading, "{}: there is no heading for {target}", page.display());
            links += 1;
        }
    }
    assert!(links > 100, "only {links} links were found");
    Ok(())
}

/// Those of its headings, as GitHub makes them.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    page.lines().filter(|line| line.starts_with('#')).map(|line| {
        let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.chars().filter(|&letter| letter.is_alphanumeric() || letter == '-' || letter == '_').collect()
    })
}

fn pages() -> std::io::Result<Vec<PathBuf>> {
    let mut pages = vec![PathBuf::from("README.md"), PathBuf::from("CONTRIBUTING.md"), PathBuf::from("CHANGELOG.md")];
    for entry in fs::read_dir("docs")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    Ok(pages)
}
