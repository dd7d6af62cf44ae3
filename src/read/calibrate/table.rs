//! A table as spreadsheets and load testers save it: samples, percentiles, or concurrency against throughput.

use super::work::Latencies;
use crate::{
    Error, Factor, Rate, Seconds,
    base::error::quoted,
    read::sheet::{Row, Sheet, is_blank, words},
};

pub(super) enum Data {
    Latencies(Latencies),
    /// Concurrency, and requests a second.
    LoadTest(Vec<(f64, f64)>),
}

const LATENCY: &[&str] =
    &["elapsed", "latency", "duration", "response", "took", "service", "work", "rt", "value", "time", "le"];
/// Words that make a heading something other than a latency, whatever else is in it.
const OTHER: &[&str] = &[
    "code",
    "status",
    "size",
    "bytes",
    "length",
    "id",
    "count",
    "frequency",
    "percent",
    "timestamp",
    "stamp",
    "start",
    "end",
    "port",
];

/// The seconds in the unit that a heading names, as in `latency (ms)` or `duration_seconds`.
pub(super) fn unit_in(heading: &str) -> Option<f64> {
    words(heading).iter().rev().find_map(|word| match word.as_str() {
        "s" | "sec" | "secs" | "seconds" | "с" => Some(1.0),
        "ms" | "msec" | "millis" | "milliseconds" | "мс" => Some(1e-3),
        "us" | "µs" | "μs" | "micros" | "microseconds" => Some(1e-6),
        "ns" | "nanos" | "nanoseconds" => Some(1e-9),
        _ => None,
    })
}

/// The share that a label such as `p99`, `latency_p99_ms`, `99.9%` or `median` stands for.
fn percentile(label: &str) -> Option<f64> {
    let label = label.to_lowercase().replace(',', ".").replace("p(", "p");
    let words: Vec<_> = label.split([' ', '_', '(', ')', '-', ':']).collect();
    // `p99_9` has its decimals in a word of their own.
    let decimals = |place: usize| {
        words
            .get(place + 1)
            .filter(|next| next.len() < 3 && next.parse::<u8>().is_ok() && words[place].starts_with('p'))
    };
    (0..words.len()).find_map(|place| {
        share_in(&decimals(place).map_or(words[place].to_owned(), |next| format!("{}.{next}", words[place])))
    })
}

fn share_in(first: &str) -> Option<f64> {
    let digits = first
        .strip_prefix('p')
        .or(first.strip_suffix('%'))
        .or(first.strip_suffix("th"))
        .or((first == "median").then_some("50"))?;
    digits
        .parse::<f64>()
        .ok()
        .filter(|percent| percent.is_finite())
        .map(|percent| if percent > 100.0 { percent / 10f64.powi(digits.len() as i32) } else { percent / 100.0 })
}

/// Digits of any script count, so that a row of them is refused and not taken for the headings.
fn is_figure(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_numeric() || c == '-' || c == '.')
        && (cell.parse::<f64>().is_ok()
            || cell.parse::<Factor>().is_ok()
            || cell.parse::<Seconds>().is_ok()
            || cell.chars().all(|c| c.is_numeric() || c == ',' || c == '.'))
}

struct Table<'a> {
    sheet: Sheet<'a>,
    headings: Vec<String>,
    /// The one that is being read, which is at first the first.
    row: Row,
    unit: Option<f64>,
}

impl<'a> Table<'a> {
    fn new(text: &'a str, unit: Option<Seconds>) -> Result<Self, Error> {
        let sheet = Sheet::new(text, is_figure).ok_or_else(|| {
            Error::syntax(
                "there are no figures in this; expected latencies, percentiles, or concurrency and throughput",
            )
        })?;
        let row = sheet.first_row().cloned().unwrap_or_default();
        Ok(Self { headings: sheet.headings.clone(), sheet, row, unit: unit.map(Seconds::as_secs) })
    }

    fn find(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| self.headings.iter().position(|heading| words(heading).iter().any(|word| word == name)))
    }

    /// The one column that can have the latencies, of those that start with `figures` and those that start `blank`.
    fn latency_among(&self, figures: &[usize], blank: &[usize]) -> Result<usize, Error> {
        let heading = |column: usize| self.headings.get(column).map_or("", String::as_str);
        let has =
            |column: usize, names: &[&str]| words(heading(column)).iter().any(|word| names.contains(&word.as_str()));
        // A time of day can have a unit too, but is no duration.
        let is_other = |column: usize| {
            has(column, OTHER)
                || self.cell(column).parse::<f64>().is_ok_and(|number| number > 1e9 && !has(column, &["ns", "nanos"]))
        };
        let is_plausible = |&column: &usize| {
            let has_unit = unit_in(heading(column)).is_some()
                || self.cell(column).parse::<Seconds>().is_ok_and(|time| time > Seconds::ZERO);
            !is_other(column) && (has_unit || has(column, LATENCY))
        };
        let plausible: Vec<_> = figures.iter().chain(blank).copied().filter(is_plausible).collect();
        // Beside a column that says what it is, a bare `time` is when.
        let is_when = |&column: &usize| {
            plausible.len() > 1 && words(heading(column)).iter().all(|word| ["time", "t", "s"].contains(&word.as_str()))
        };
        match (&Vec::from_iter(plausible.iter().copied().filter(|column| !is_when(column)))[..], figures) {
            (&[only], _) => Ok(only),
            (&[], &[only]) if !has(only, &["count", "frequency"]) => Ok(only),
            (several, _) => {
                let choices = if several.is_empty() {
                    self.headings.clone()
                } else {
                    several.iter().map(|&column| heading(column).to_owned()).collect()
                };
                let message = format!(
                    "it is not clear which column has the latencies; add headings, or choose among: {}",
                    choices.join(", ")
                );
                Err(Error::syntax(message).with_option("column"))
            }
        }
    }

    fn at_row(&self, error: Error) -> Error {
        Error::syntax(error.message()).on_line(self.row.line())
    }

    fn cell(&self, column: usize) -> &str {
        self.row.cell(column)
    }

    /// The unit that a column's bare numbers are in.
    fn unit(&self, column: usize) -> Option<f64> {
        self.unit.or(self.headings.get(column).and_then(|heading| unit_in(heading)))
    }

    fn number(&self, column: usize) -> Result<f64, Error> {
        let plain = self.cell(column).parse().ok().filter(|number: &f64| (0.0..1e18).contains(number));
        plain.map_or_else(|| self.cell(column).parse().map(Factor::get).map_err(|error| self.at_row(error)), Ok)
    }

    fn time(&self, column: usize, unit: Option<f64>) -> Result<f64, Error> {
        match (self.cell(column).ends_with(char::is_alphabetic), unit) {
            (true, _) => self.cell(column).parse().map(Seconds::as_secs).map_err(|error| self.at_row(error)),
            (false, Some(unit)) => Ok(self.number(column)? * unit),
            (false, None) => Err(self
                .at_row(Error::syntax(format!(
                    "{} has no unit; put one such as ms in the heading, or give it",
                    quoted(self.cell(column))
                )))
                .with_option("unit")),
        }
    }

    fn rows<T>(&mut self, column: usize, read: impl Fn(&Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        while let Some(row) = self.sheet.next() {
            self.row = row;
            let is_summary = self.cell(0).len() < 9
                && ["total", "sum", "average", "mean", "max", "min", "count"]
                    .iter()
                    .any(|word| self.cell(0).eq_ignore_ascii_case(word));
            if !is_summary && !is_blank(self.cell(column)) {
                rows.push(read(self)?);
            }
        }
        Ok(rows)
    }
}

pub(super) fn read(text: &str, column: Option<&str>, unit: Option<Seconds>) -> Result<Data, Error> {
    let mut table = Table::new(text, unit)?;
    let chosen = column.map(|heading| table.sheet.chosen_column(heading)).transpose()?;
    let test = table
        .find(&["concurrency", "threads", "connections", "vus", "users", "clients", "workers", "n"])
        .zip(table.find(&["throughput", "rps", "qps", "tps", "ops", "req", "requests", "rate"]));
    if let (Some((concurrency, throughput)), None) = (test, chosen) {
        let per = if table.find(&["min", "minute", "rpm"]) == Some(throughput) { 60.0 } else { 1.0 };
        let rate = |table: &Table<'_>| {
            table
                .number(throughput)
                .or_else(|error| table.cell(throughput).parse().map(Rate::as_per_second).map_err(|_| error))
        };
        return table
            .rows(throughput, |table| Ok((table.number(concurrency)?, rate(table)? / per)))
            .map(Data::LoadTest);
    }
    let across: Vec<(usize, f64)> = table
        .headings
        .iter()
        .enumerate()
        .filter_map(|(column, heading)| Some((column, percentile(heading)?)))
        .collect();
    let mut shares: Vec<_> = across.iter().map(|(_, share)| share.to_bits()).collect();
    shares.sort_unstable();
    if chosen.is_none() && shares.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(Error::syntax("the columns are percentiles of several things; keep only those of one"));
    } else if across.len() > 1 && chosen.is_none() {
        let point =
            |table: &Table<'_>, (column, share): (usize, f64)| Ok((table.time(column, table.unit(column))?, share));
        let rows = table
            .rows(across[0].0, |table| across.iter().map(|&cell| point(table, cell)).collect::<Result<Vec<_>, _>>())?;
        return Ok(Data::Latencies(Latencies { points: rows.concat(), ..Latencies::default() }));
    }
    one_column(table, chosen).map(Data::Latencies)
}

/// That of a percentile.
enum Label {
    Share(f64),
    /// A share or a percentage, as the others in its column are.
    Bare(f64),
}

/// The latencies in one column: samples, percentiles with their labels beside them, or the bounds of buckets.
fn one_column(mut table: Table<'_>, chosen: Option<usize>) -> Result<Latencies, Error> {
    let labels = table.find(&["percentile", "quantile"]).or(percentile(table.cell(0)).map(|_| 0));
    let starts_blank = |column: usize| {
        is_blank(table.cell(column)) && table.headings.get(column).is_some_and(|heading| !heading.is_empty())
    };
    let figures: Vec<usize> =
        (0..table.row.width()).filter(|&column| Some(column) != labels && is_figure(table.cell(column))).collect();
    let column = match chosen {
        Some(column) => column,
        None => table
            .latency_among(&figures, &Vec::from_iter((0..table.row.width()).filter(|&column| starts_blank(column))))?,
    };
    if let Some(heading) =
        table.headings.get(column).filter(|heading| labels.is_none() && percentile(heading).is_some())
    {
        let message = format!(
            "{} is a percentile and not samples; a fit needs two percentiles or more, in columns of their own",
            quoted(heading)
        );
        return Err(Error::syntax(message));
    }
    let unit = table.unit(column);
    if let Some(heading) =
        table.headings.get(column).filter(|heading| unit_in(heading).is_some_and(|written| Some(written) != unit))
    {
        return Err(Error::syntax(format!(
            "the unit that was given contradicts the heading {}; leave it out",
            quoted(heading)
        ))
        .with_option("unit"));
    } else if table.find(&["metric"]).is_some_and(|metric| !figures.contains(&metric)) {
        return Err(Error::syntax(
            "the rows are of several metrics; keep the heading and only those of the latency, and drop that column",
        ));
    } else if let Some(counts) =
        table.find(&["count", "frequency"]).filter(|&counts| counts != column && labels.is_none())
    {
        return histogram(table, column, counts);
    } else if table.find(&["le"]) == Some(column) {
        return Err(Error::syntax("these are the bounds of buckets; head the column that has their counts `count`"));
    }
    Ok(match labels {
        None => Latencies::from_samples(table.rows(column, |table| table.time(column, unit))?),
        Some(labels) => {
            let row = |table: &Table<'_>| {
                let label = percentile(table.cell(labels))
                    .map_or_else(|| table.number(labels).map(Label::Bare), |share| Ok(Label::Share(share)));
                Ok((table.time(column, unit)?, label?))
            };
            let rows = table.rows(column, row)?;
            let are_percents = rows.iter().any(|(_, label)| matches!(label, Label::Bare(number) if *number > 1.0));
            let point = |(time, label)| match label {
                Label::Bare(percent) if are_percents => (time, percent / 100.0),
                Label::Bare(share) | Label::Share(share) => (time, share),
            };
            Latencies { points: rows.into_iter().map(point).collect(), ..Latencies::default() }
        }
    })
}

/// Times with how many took each or, as Prometheus counts, how many took no longer.
fn histogram(mut table: Table<'_>, column: usize, counts: usize) -> Result<Latencies, Error> {
    let unit = table.unit(column);
    let is_cumulative = table.find(&["le", "cumulative"]).is_some_and(|found| found == column || found == counts);
    let time = |table: &Table<'_>| match table.cell(column) {
        "+Inf" | "Inf" if is_cumulative => Ok(f64::INFINITY),
        _ => table.time(column, unit),
    };
    let mut buckets = table.rows(column, |table| Ok((time(table)?, table.number(counts)?)))?;
    buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rises = buckets.is_sorted_by_key(|&(_, count)| count);
    let most = buckets.iter().map(|&(_, count)| count).fold(0.0, f64::max);
    if most == 0.0 {
        return Err(Error::syntax("every count is zero, so there is nothing to fit"));
    } else if is_cumulative && rises {
        let points = buckets
            .iter()
            .filter(|&&(_, below)| below > 0.0 && below < most)
            .map(|&(time, below)| (time, below / most));
        return Ok(Latencies { points: points.collect(), count: Some(most), ..Latencies::default() });
    } else if is_cumulative {
        return Err(Error::syntax(
            "cumulative counts cannot fall; if each is of its own bucket alone, head the times `latency`",
        ));
    } else if rises && buckets.len() > 3 && most > 2.0 * buckets[0].1 && table.find(&["frequency"]) != Some(counts) {
        let message =
            "the counts never fall; head them `cumulative count` if each includes those before, or else `frequency`";
        return Err(Error::syntax(message));
    }
    let count = buckets.iter().map(|&(_, count)| count).sum::<f64>();
    let mut below = 0.0;
    let mean = buckets.iter().map(|(time, many)| time * many).sum::<f64>() / count;
    // Each time stands for the middle of those that were counted at it.
    let points = buckets.iter().map(|&(time, many)| {
        below += many;
        (time, (below - many / 2.0) / count)
    });
    Ok(Latencies { points: points.collect(), mean: Some(mean), count: Some(count), memory: 0.0 })
}
