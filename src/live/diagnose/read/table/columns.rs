//! Which column of a table has what.

use super::super::Reader;
use crate::{
    Error,
    live::diagnose::{Signal, signal::Named},
    read::sheet::{self, Sheet},
};

/// A heading that is made of these words alone is of the times.
const TIME_WORDS: [&str; 12] =
    ["time", "timestamp", "date", "datetime", "t", "ts", "s", "utc", "elapsed", "seconds", "minute", "minutes"];

pub(super) struct Columns {
    pub time: usize,
    /// The one that names each row's service.
    pub service: Option<usize>,
    pub rates: Vec<RateColumn>,
    pub unread: Vec<usize>,
}

pub(super) struct RateColumn {
    pub place: usize,
    pub signal: Signal,
    /// As its heading has it.
    pub service: String,
}

impl Reader<'_> {
    /// `stem` is the file's name, which may say what all of its columns are.
    pub(super) fn columns(&mut self, sheet: &Sheet<'_>, stem: &str) -> Result<Columns, Error> {
        let options = self.options;
        let chosen = |heading: &Option<String>, option| {
            heading
                .as_ref()
                .map(|heading| sheet.chosen_column(heading).map_err(|error| error.with_option(option)))
                .transpose()
        };
        let time = chosen(&options.time, "time")?.unwrap_or_else(|| time_column(sheet));
        let service = chosen(&options.service_column, "service-column")?.or(sheet.column("service"));
        let mut rates = Vec::new();
        for (signal, heading) in &options.places {
            // Each of several files may have one of them.
            if let Some(place) = sheet.column(heading) {
                rates.push(RateColumn { place, signal: *signal, service: String::new() });
                self.found.push(*signal);
            }
        }
        let heading_of_times = sheet.headings.get(time).map_or("", String::as_str);
        if rates.iter().any(|column| column.place == time) || Signal::named_in(heading_of_times).is_some() {
            return Err(Error::syntax("this has no column of times; add one, in seconds from the start if need be")
                .with_option("time"));
        }
        let mut unread = Vec::new();
        let has_named_columns = sheet.headings.iter().any(|heading| Signal::named_in(heading).is_some());
        for (place, heading) in sheet.headings.iter().enumerate() {
            if place == time || Some(place) == service || rates.iter().any(|column| column.place == place) {
                continue;
            }
            let by_file = || {
                let rest = if sheet.headings.len() > 2 && service.is_none() { heading.clone() } else { String::new() };
                Some(Named { rest, ..Signal::named_by_file(stem)? })
            };
            let named = if has_named_columns { Signal::named_in(heading) } else { by_file() };
            match named.filter(|named| options.places.iter().all(|(signal, _)| *signal != named.signal)) {
                Some(Named { signal, rest }) => rates.push(RateColumn { place, signal, service: rest }),
                None => unread.push(place),
            }
        }
        if rates.is_empty() {
            return Err(no_rates(sheet));
        }
        forget_descriptions(&mut rates);
        Ok(Columns { time, service, rates, unread })
    }
}

fn time_column(sheet: &Sheet<'_>) -> usize {
    let is_of_times = |heading: &String| {
        let words = sheet::words(heading);
        !words.is_empty() && words.iter().all(|word| TIME_WORDS.contains(&word.as_str()))
    };
    sheet.column("time").or(sheet.headings.iter().position(is_of_times)).unwrap_or(0)
}

/// Words in the headings name services only if some rate has a column for each. Otherwise they describe the columns.
fn forget_descriptions(rates: &mut [RateColumn]) {
    let is_repeated = |column: &RateColumn| {
        let is_its_like = |other: &RateColumn| other.signal == column.signal && other.service != column.service;
        // A service has one rate of requests, and may have failures of several kinds.
        column.signal != Signal::Failed && rates.iter().any(is_its_like)
    };
    let have_one_name = rates.iter().all(|column| column.service == rates[0].service);
    let are_all_failures = rates.iter().all(|column| column.signal == Signal::Failed);
    if !rates.iter().any(is_repeated) && !have_one_name && !are_all_failures {
        for column in rates.iter_mut() {
            column.service.clear();
        }
    }
}

fn no_rates(sheet: &Sheet<'_>) -> Error {
    let message = match &sheet.headings[..] {
        [] => "this has no row of headings over rows that start with a time".to_owned(),
        headings => format!(
            "no column is named requests, attempts, succeeded, failed or completed; say which is which among: {}",
            headings.join(", ")
        ),
    };
    Error::syntax(message).with_option("requests")
}
