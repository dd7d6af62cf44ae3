//! Asks a Prometheus which families it has, and then for their rates.

use super::{families, saved};
use crate::{
    Error, ErrorKind,
    live::diagnose::{
        Diagnose,
        metrics::{Metrics, Source},
        promql,
    },
    read::prometheus::{self, Labels, Points},
};

/// Far under the 11,000 that the API allows a series.
const MOST_POINTS: i64 = 360;
/// In seconds: the time in which scrapes are counted, and their interval if there are none to count.
const COUNTING_TIME: i64 = 120;
const USUAL_SCRAPE_INTERVAL: i64 = 15;
/// So many metrics are enough to find the longest interval.
const METRICS_COUNTED: usize = 8;
/// A rate needs a few scrapes, and more would blur the latest.
const SCRAPES_IN_A_RATE: i64 = 3;
/// Later than any real time in seconds, and early enough for arithmetic in milliseconds.
const LATEST_TIME: i64 = 1 << 40;

/// Posts a form to an endpoint under `/api/v1/`. It gives the body of any answer that is JSON, and else what went wrong.
pub type Post<'a> = dyn Fn(&str, &[(&str, String)]) -> Result<String, String> + 'a;

type Found = Vec<(Labels, Points)>;

/// Times are Unix seconds.
struct Inquiry<'a> {
    post: &'a Post<'a>,
    options: &'a Diagnose,
    start: i64,
    end: i64,
    metrics: Metrics,
    asked: Vec<String>,
}

/// The rates, with the queries that were asked.
pub(in crate::live::diagnose) fn from_prometheus(
    options: &Diagnose,
    post: &Post<'_>,
    start: i64,
    end: i64,
) -> Result<(Metrics, Vec<String>), Error> {
    let [start, end] = [start, end].map(|time| time.clamp(0, LATEST_TIME));
    if start >= end {
        return Err(Error::quantity("the time range ends before it starts").with_option("from"));
    }
    let metrics = Metrics { end: Some(end * 1000), source: Source::Live, ..Metrics::default() };
    let mut inquiry = Inquiry { post, options, start, end, metrics, asked: Vec::new() };
    let has_every_rate = options.places.len() >= 4;
    let names = if has_every_rate { Vec::new() } else { inquiry.known_metrics()? };
    let scrape_interval = inquiry.scrape_interval(&names)?;
    inquiry.metrics.scrape_interval = scrape_interval.map(|seconds| seconds * 1000);
    let scrape_interval = scrape_interval.unwrap_or(USUAL_SCRAPE_INTERVAL);
    let wanted = options.step.map_or(scrape_interval, |step| step.as_secs().ceil().min(LATEST_TIME as f64) as i64);
    let step = wanted.max((end - start + MOST_POINTS - 1) / MOST_POINTS);

    inquiry.add_own_queries(step)?;
    let window = (SCRAPES_IN_A_RATE * scrape_interval).max(step);
    let mut rates = Vec::new();
    for name in &names {
        for (mut labels, points) in inquiry.range(families::query(name, &options.only, window), step)? {
            labels.insert("__name__".to_owned(), name.clone());
            rates.push((labels, points));
        }
    }
    families::gather(&mut inquiry.metrics, &rates, options);
    if names.is_empty() && options.places.is_empty() {
        inquiry.metrics.warnings.insert("it has none of the metrics that are known, in that time".to_owned());
    }
    Ok((inquiry.metrics, inquiry.asked))
}

impl Inquiry<'_> {
    fn ask(&mut self, endpoint: &str, query: String, times: &[(&str, i64)]) -> Result<Found, Error> {
        let mut form: Vec<(&str, String)> = times.iter().map(|&(key, time)| (key, time.to_string())).collect();
        form.extend([("timeout", "20s".to_owned()), ("query", query.clone())]);
        let text = (self.post)(endpoint, &form).map_err(|why| Error::new(ErrorKind::Io, why))?;
        let answer = prometheus::answer(&text)
            .map_err(|error| Error::new(error.kind(), format!("{}; the query was {query}", error.message())))?;
        saved::heed(&answer, &mut self.metrics);
        self.asked.push(query);
        Ok(answer.series)
    }

    /// With a point at the very end.
    fn range(&mut self, query: String, step: i64) -> Result<Found, Error> {
        let start = self.end - (self.end - self.start) / step * step;
        self.ask("query_range", query, &[("start", start), ("end", self.end), ("step", step)])
    }

    /// At several times, since an exporter that is down now was there earlier.
    fn known_metrics(&mut self) -> Result<Vec<String>, Error> {
        let query =
            format!("count by (__name__) ({{__name__=~\"{}\", {}}})", families::name_pattern(), self.options.only);
        let found = self.range(query, ((self.end - self.start) / 4).max(1))?;
        let names = found.into_iter().filter_map(|(mut labels, _)| labels.remove("__name__"));
        Ok(names.filter(|name| families::is_known(name)).collect())
    }

    /// The longest among these metrics, in seconds.
    fn scrape_interval(&mut self, names: &[String]) -> Result<Option<i64>, Error> {
        if names.is_empty() {
            return Ok(None);
        }
        // The longer time is for targets that are scraped too seldom for the shorter.
        for seconds in [COUNTING_TIME, 5 * COUNTING_TIME] {
            let count = |name: &String| {
                let scrapes = format!("max(count_over_time({name}{{{}}}[{seconds}s]))", self.options.only);
                format!(r#"label_replace({scrapes}, "of", "{name}", "", "")"#)
            };
            let counts: Vec<String> = names.iter().take(METRICS_COUNTED).map(count).collect();
            let found = self.ask("query", counts.join(" or "), &[("time", self.end)])?;
            let fewest = found.iter().filter_map(|(_, points)| points.values().next().copied()).reduce(f64::min);
            if let Some(fewest) = fewest.filter(|&fewest| fewest >= 2.0) {
                return Ok(Some((seconds as f64 / fewest).ceil() as i64));
            }
        }
        Ok(None)
    }

    fn add_own_queries(&mut self, step: i64) -> Result<(), Error> {
        for (signal, query) in &self.options.places {
            let found = self.range(query.clone(), step)?;
            if found.is_empty() {
                let doubt = format!("the query for {signal} found nothing; a rate's window needs two scrapes in it");
                self.metrics.doubts.insert(doubt);
            }
            for (labels, points) in &found {
                let service = self.options.name_of(saved::service_of(labels));
                let own_part = match saved::service_label(labels) {
                    Some((label, value)) if found.len() > 1 => promql::having(query, label, value),
                    _ => query.clone(),
                };
                self.metrics.add(&service, *signal, points).query = Some(promql::total(&own_part));
            }
        }
        Ok(())
    }
}
