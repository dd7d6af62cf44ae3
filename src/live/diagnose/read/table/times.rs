//! A column of times. It has one format and one direction, so no cell is read by itself.

use jiff::{Timestamp, civil, tz::Offset};

use crate::{
    Error,
    base::error::quoted,
    live::diagnose::metrics::EARLIEST_DATE,
    read::sheet::{self, Row},
};

const DAY: i64 = 86_400_000;
const CLOCKS: [&str; 5] = ["%H:%M:%S%.f", "%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// A number from this one up is a Unix time in seconds.
const EARLIEST_UNIX_TIME: f64 = (EARLIEST_DATE / 1000) as f64;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// A Unix time, or the time from the start.
    Number,
    Iso,
    /// A date in this form, and a clock.
    Date(&'static str),
    Clock,
}

const FORMATS: [Format; 9] = [
    Format::Number,
    Format::Iso,
    Format::Date("%m/%d/%Y"),
    Format::Date("%d/%m/%Y"),
    Format::Date("%d.%m.%Y"),
    Format::Date("%d-%m-%Y"),
    Format::Date("%m-%d-%Y"),
    Format::Date("%Y/%m/%d"),
    Format::Clock,
];

/// The Unix time in seconds of a text such as `2026-03-02T02:00:00Z`. One with no zone is in UTC.
pub fn unix_time(text: &str) -> Option<i64> {
    time(text).map(|time| time / 1000)
}

/// In milliseconds, by the first format that fits.
pub(super) fn time(text: &str) -> Option<i64> {
    FORMATS.iter().find_map(|format| format.parse(text))
}

impl Format {
    /// In milliseconds. A time with no zone is taken as UTC, which changes no difference between two.
    fn parse(self, text: &str) -> Option<i64> {
        let clock = |text: &str| CLOCKS.iter().find_map(|form| civil::Time::strptime(form, text).ok());
        let in_utc = |time: civil::DateTime| Offset::UTC.to_timestamp(time).ok();
        let time = match self {
            Self::Number => {
                let number: f64 = text.trim_end_matches([' ', 's']).replace(',', ".").parse().ok()?;
                // Seconds, or else the milliseconds, microseconds or nanoseconds of a date.
                let scales = [1e3, 1.0, 1e-3, 1e-6].map(|scale| number * scale);
                return scales.into_iter().find(|time| time.abs() < 1e3 * EARLIEST_DATE as f64).map(|time| time as i64);
            }
            Self::Iso => {
                text.parse::<Timestamp>().ok().or_else(|| in_utc(text.trim_end_matches(" UTC").parse().ok()?))?
            }
            Self::Date(form) => {
                // A spreadsheet leaves midnight out.
                let (date, rest) = text.split_once(' ').unwrap_or((text, "00:00"));
                let date = civil::Date::strptime(form, date.trim_end_matches(',')).ok()?;
                in_utc(date.to_datetime(clock(rest.trim())?))?
            }
            Self::Clock => in_utc(civil::date(1970, 1, 1).to_datetime(clock(text)?))?,
        };
        Some(time.as_millisecond())
    }
}

/// The times of a table's rows, in milliseconds.
pub(super) struct Times {
    pub each: Vec<i64>,
    /// Whether they are dates or Unix times, which leave no doubt about their order.
    pub are_absolute: bool,
    pub are_numbers: bool,
}

impl Times {
    pub fn new(rows: &[Row], column: usize, heading: &str) -> Result<Self, Error> {
        let read = |format: Format| {
            let each: Vec<i64> = rows.iter().map(|row| format.parse(row.cell(column))).collect::<Option<_>>()?;
            Some((format, each))
        };
        // Across midnight, 01/03 to 02/03 is a day in one format and a month in the other.
        let span = |each: &[i64]| each.iter().max().zip(each.iter().min()).map(|(last, first)| last.abs_diff(*first));
        let found = FORMATS.into_iter().filter_map(read).min_by_key(|(_, each)| span(each));
        let (format, mut each) = found.ok_or_else(|| misfit(rows, column))?;
        let are_absolute = match format {
            Format::Number => each.iter().all(|&time| time as f64 / 1e3 >= EARLIEST_UNIX_TIME),
            Format::Clock => false,
            Format::Iso | Format::Date(_) => true,
        };
        if format == Format::Clock {
            go_round_at_midnight(&mut each);
        } else if !are_absolute {
            let scale = scale_in(heading);
            for time in &mut each {
                *time = (*time as f64 * scale) as i64;
            }
        }
        Ok(Self { each, are_absolute, are_numbers: format == Format::Number })
    }
}

/// The seconds in one unit of a column such as `minute` or `minutes ago`.
fn scale_in(heading: &str) -> f64 {
    let words = sheet::words(heading);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let units = [(&["min", "minute", "minutes"][..], 60.0), (&["hour", "hours"], 3600.0), (&["ms"], 1e-3)];
    let seconds = units.into_iter().find(|(names, _)| has(names)).map_or(1.0, |(_, seconds)| seconds);
    if has(&["ago"]) { -seconds } else { seconds }
}

/// Puts each time of day within twelve hours of the one before, whichever way they run.
fn go_round_at_midnight(times: &mut [i64]) {
    for place in 1..times.len() {
        let change = (times[place] - times[place - 1] + DAY / 2).rem_euclid(DAY) - DAY / 2;
        times[place] = times[place - 1] + change;
    }
}

/// The row at which the format that lasts longest stops fitting.
fn misfit(rows: &[Row], column: usize) -> Error {
    let fitting = |format: Format| rows.iter().take_while(|row| format.parse(row.cell(column)).is_some()).count();
    let Some(row) = FORMATS.into_iter().map(fitting).max().and_then(|count| rows.get(count)) else {
        return Error::syntax("there are no rows in this");
    };
    let cell = row.cell(column);
    let fault = if time(cell).is_some() { "is not written like the times above it" } else { "is not a time" };
    let message = format!("{} {fault}; write each like 2026-03-02 02:00:00, or in seconds", quoted(cell));
    Error::syntax(message).on_line(row.line()).with_option("time")
}
