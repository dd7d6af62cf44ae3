//! Scrapes of `/metrics` pages.

use std::{collections::BTreeMap, path::Path};

use super::{counters::Counters, families, stem};
use crate::{
    Error,
    live::diagnose::Diagnose,
    read::prometheus::{Labels, Sample},
};

const UPTIMES: [&str; 3] = ["process_uptime_seconds", "envoy_server_uptime", "haproxy_process_uptime_seconds"];

/// The counters of the known families on one page at one time.
pub(super) struct Scrape {
    file: String,
    stem: String,
    /// In milliseconds, from its samples' stamps or its uptime.
    time: Option<i64>,
    samples: BTreeMap<Labels, f64>,
}

fn metric_name(line: &str) -> &str {
    line.split(['{', ' ']).next().unwrap_or_default()
}

pub(super) fn is_scrape(text: &str) -> bool {
    let is_sample = |line: &str| metric_name(line) != line && families::is_known(metric_name(line));
    text.lines().any(|line| line.starts_with("# TYPE ") || line.starts_with(char::is_alphabetic) && is_sample(line))
}

impl Scrape {
    pub fn new(path: &Path, text: &str) -> Result<Self, Error> {
        let mut scrape =
            Self { file: path.display().to_string(), stem: stem(path), time: None, samples: BTreeMap::new() };
        // Line by line, since pieces that people cut out of a scrape have no `# TYPE`.
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            let name = metric_name(line);
            if UPTIMES.contains(&name) || families::is_known(name) {
                scrape.add(name, line).ok_or_else(|| {
                    Error::syntax("this is not a sample of a metric; was the file cut short?").on_line(number)
                })?;
            }
        }
        Ok(scrape)
    }

    fn add(&mut self, name: &str, line: &str) -> Option<()> {
        let Sample { mut labels, value, stamp, .. } = Sample::parse(line)?;
        let is_uptime = UPTIMES.contains(&name);
        self.time = stamp.or(self.time).or(is_uptime.then_some((value * 1e3) as i64));
        if value.is_finite() && !is_uptime {
            labels.insert("__name__".to_owned(), name.to_owned());
            self.samples.insert(labels, value);
        }
        Some(())
    }

    fn metrics(&self) -> impl Iterator<Item = &str> {
        self.samples.keys().filter_map(|labels| labels.get("__name__")).map(String::as_str)
    }

    /// Two scrapes of one page have a series in common.
    fn is_of_the_same_page_as(&self, other: &Self) -> bool {
        self.metrics().min() == other.metrics().min()
            && self.samples.keys().any(|labels| other.samples.contains_key(labels))
    }
}

pub(super) fn add_to(counters: &mut Counters, scrapes: Vec<Scrape>, options: &Diagnose) -> Result<(), Error> {
    let mut pages: Vec<Vec<Scrape>> = Vec::new();
    for scrape in scrapes.into_iter().filter(|scrape| !scrape.samples.is_empty()) {
        match pages.iter_mut().find(|page| page.iter().any(|earlier| earlier.is_of_the_same_page_as(&scrape))) {
            Some(page) => page.push(scrape),
            None => pages.push(vec![scrape]),
        }
    }
    for (number, page) in pages.iter().enumerate() {
        let times = times(page, options)?;
        // Prometheus would add these. A page that counts calls is a caller's, and not that of the service which it calls.
        let mut target = Labels::from([("instance".to_owned(), number.to_string())]);
        if page[0].metrics().any(families::is_a_callers_view) {
            target.insert("job".to_owned(), page[0].stem.clone());
        }
        for (turn, scrape) in page.iter().enumerate() {
            for (labels, &value) in &scrape.samples {
                let labels = target.clone().into_iter().chain(labels.clone()).collect();
                // A counter appears with the first thing that it counts.
                let zeros = || times[..turn].iter().map(|&time| (time, 0.0)).collect();
                counters.known.entry(labels).or_insert_with(zeros).insert(times[turn], value);
            }
        }
    }
    Ok(())
}

/// The milliseconds from the first scrape of a page to each.
fn times(page: &[Scrape], options: &Diagnose) -> Result<Vec<i64>, Error> {
    if page.len() < 2 {
        let message = "a scrape has only totals; give a second of the same page, taken a minute or so later";
        return Err(Error::model(message).in_file(&page[0].file));
    }
    // Taken for a restart, scrapes in the wrong order would give the totals of a whole healthy day as the present rates.
    for (earlier, later) in page.iter().zip(&page[1..]) {
        let has_fallen = |(labels, was): (&Labels, &f64)| later.samples.get(labels).is_some_and(|is| is < was);
        if earlier.samples.iter().any(has_fallen) {
            return Err(Error::model(format!(
                "counters fall from {} to {}; give the scrapes of one process in the order taken, with no restart between",
                earlier.file, later.file
            )));
        }
    }
    if let Some(apart) = options.apart.map(|apart| (apart.as_secs() * 1e3) as i64).filter(|&apart| apart > 0) {
        return Ok((0..page.len() as i64).map(|turn| apart.saturating_mul(turn)).collect());
    }
    let stated: Option<Vec<i64>> = page.iter().map(|scrape| Some(scrape.time?.saturating_sub(page[0].time?))).collect();
    stated.filter(|times| times.is_sorted_by(i64::lt)).ok_or_else(|| {
        Error::model("the scrapes do not say when they were taken; give the time between them").with_option("apart")
    })
}
