//! A CSV of rates or counters over time, as Grafana, a spreadsheet or a load tester saves it.

mod columns;
mod load_tests;
mod numbers;
mod quantities;
mod times;

use std::{collections::BTreeMap, path::Path};

use columns::{Columns, RateColumn};
use load_tests::LoadTest;
use numbers::{DecimalMark, Unit};
use quantities::{Figures, Quantity};
use times::Times;
pub use times::unix_time;

use super::{Reader, stem};
use crate::{
    Error, Seconds,
    base::error::quoted,
    live::diagnose::{
        metrics::{add_to, usual_step},
        signal::may_be_failures,
    },
    read::{
        prometheus::{self, Points},
        sheet::{self, Row, Sheet},
    },
};

pub(super) fn sheet_of(text: &str) -> Option<Sheet<'_>> {
    Sheet::new(text, |cell| times::time(cell).is_some())
}

impl Reader<'_> {
    pub fn add_table(&mut self, file: &Path, text: &str) -> Result<(), Error> {
        let mut sheet = sheet_of(text)
            .ok_or_else(|| Error::syntax("this has no row of headings over rows that start with a time"))?;
        if let Some(test) = LoadTest::of(&sheet).filter(|_| self.options.places.is_empty()) {
            return test.read(sheet, &mut self.metrics);
        }
        let columns = self.columns(&sheet, &stem(file))?;
        let table = Table::new(&mut sheet, columns)?;
        self.metrics.unread.extend(table.columns.unread.iter().map(|&place| quoted(table.heading(place))));
        for heading in
            table.columns.unread.iter().map(|&place| table.heading(place)).filter(|text| may_be_failures(text))
        {
            let doubt =
                format!("the column {} may count failures; head it `failed` if it does, or remove it", quoted(heading));
            if self.options.places.is_empty() {
                self.metrics.doubts.insert(doubt);
            }
        }
        if !table.times.are_numbers {
            let texts = table.rows.iter().map(|row| row.cell(table.columns.time).to_owned());
            self.metrics.labels.extend(table.times.each.iter().copied().zip(texts));
        }
        self.metrics.end = self.metrics.end.max(table.times.each.iter().copied().max());
        let mut all = Vec::new();
        for (service, rows) in table.rows_by_service() {
            table.check_order(&rows)?;
            for column in &table.columns.rates {
                all.push(table.figures(column, service.unwrap_or(&column.service), &rows)?);
            }
        }
        self.add_figures(&all)
    }

    fn add_figures(&mut self, all: &[Figures]) -> Result<(), Error> {
        let stated = self.options.are_counters;
        let are_counters = stated.unwrap_or_else(|| quantities::are_counters(all));
        if are_counters && stated.is_none() {
            self.metrics.warnings.insert("the columns are read as counters, and not as rates".to_owned());
        }
        for figures in all {
            if figures.are_failures_that_stop_early(all) {
                self.metrics.doubts.insert(format!("the column {} ends early", quoted(&figures.heading)));
            }
            let service = self.options.name_of(&figures.service);
            let mut rates = Points::new();
            match figures.quantity(all)? {
                Quantity::Share { whole } => {
                    self.metrics.add_shares(service, figures.signal, &figures.points, whole);
                    continue;
                }
                _ if are_counters => rates = prometheus::rates(&figures.points),
                Quantity::Count if stated.is_none() => {
                    let seconds = usual_step(figures.points.keys().copied()).map_or(1.0, |step| step as f64 / 1e3);
                    add_to(&mut rates, &figures.points, 1.0 / seconds);
                    self.metrics.warnings.insert(format!(
                        "the counts are read as those of each row's {}; if they are by the second, give the option `rates`",
                        Seconds::computed(seconds)
                    ));
                }
                Quantity::Count | Quantity::Rate => rates.clone_from(&figures.points),
            }
            self.metrics.add(&service, figures.signal, &rates);
        }
        Ok(())
    }
}

struct Table {
    headings: Vec<String>,
    columns: Columns,
    rows: Vec<Row>,
    times: Times,
    /// `None` if nothing shows it.
    decimal_mark: Option<DecimalMark>,
}

impl Table {
    fn new(sheet: &mut Sheet<'_>, columns: Columns) -> Result<Self, Error> {
        let rows: Vec<Row> = sheet.collect();
        let headings = sheet.headings.clone();
        let times = Times::new(&rows, columns.time, headings.get(columns.time).map_or("", String::as_str))?;
        let mut cells = rows.iter().flat_map(|row| columns.rates.iter().map(|column| row.cell(column.place)));
        let decimal_mark =
            cells.find_map(DecimalMark::shown_by).or(sheet.is_comma_separated.then_some(DecimalMark::Point));
        Ok(Self { headings, columns, rows, times, decimal_mark })
    }

    fn heading(&self, column: usize) -> &str {
        self.headings.get(column).map_or("", String::as_str)
    }

    /// Each row with its time, under the service that it names.
    fn rows_by_service(&self) -> BTreeMap<Option<&str>, Vec<(i64, &Row)>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (&time, row) in self.times.each.iter().zip(&self.rows) {
            groups.entry(self.columns.service.map(|column| row.cell(column))).or_default().push((time, row));
        }
        groups
    }

    /// One service's rows have to run one way, unless they have dates, and no time may come round again.
    fn check_order(&self, rows: &[(i64, &Row)]) -> Result<(), Error> {
        let mut latest_at = BTreeMap::new();
        for (place, &(time, row)) in rows.iter().enumerate() {
            let Some(earlier) = latest_at.insert(time, place) else { continue };
            let (_, other) = rows[earlier];
            let is_text = |cell: &str| cell.starts_with(char::is_alphabetic);
            let differs = |&&column: &&usize| is_text(row.cell(column)) && row.cell(column) != other.cell(column);
            let error = match self.columns.unread.iter().find(differs) {
                Some(&column) => Error::syntax(format!(
                    "this row has the time of an earlier one, and another {}; if that names the service, say so",
                    quoted(self.heading(column))
                ))
                .with_option("service-column"),
                // Times without their seconds repeat in rows that follow each other. Joined files repeat whole rows.
                None if earlier + 1 == place && !self.times.are_numbers || row.cells().eq(other.cells()) => continue,
                None => Error::syntax(
                    "this row has the time of an earlier one; keep one service's rows, with times in UTC if the clocks changed",
                )
                .with_option("time"),
            };
            return Err(error.on_line(row.line()));
        }
        let rises = rows.first().map(|(time, _)| time) <= rows.last().map(|(time, _)| time);
        let turn = rows.windows(2).find(|pair| pair[0].0 != pair[1].0 && (pair[0].0 < pair[1].0) != rises);
        match turn {
            Some([_, (_, row)]) if !self.times.are_absolute => {
                let heading = quoted(self.heading(self.columns.time));
                let message = format!("the times under {heading} go both up and down; is that the column of times?");
                Err(Error::syntax(message).on_line(row.line()).with_option("time"))
            }
            _ => Ok(()),
        }
    }

    /// Rows of the same time give their mean.
    fn figures(&self, column: &RateColumn, service: &str, rows: &[(i64, &Row)]) -> Result<Figures, Error> {
        let heading = self.heading(column.place);
        let mut unit = Unit::in_heading(heading);
        let mut values = BTreeMap::<i64, Vec<f64>>::new();
        for &(time, row) in rows {
            let cell = row.cell(column.place);
            if sheet::is_blank(cell) || cell.trim_start_matches('+').eq_ignore_ascii_case("inf") {
                continue;
            }
            let refusal =
                |why| Error::syntax(format!("{} under {} {why}", quoted(cell), quoted(heading))).on_line(row.line());
            let mark = self.decimal_mark_for(cell).ok_or_else(|| {
                refusal("could be thousands or a fraction; save the numbers without separators of thousands")
            })?;
            let (number, stated) = numbers::figure(cell, mark).ok_or_else(|| refusal("is not a rate or a count"))?;
            unit = stated.or(unit);
            let seconds = if let Some(Unit::Per(seconds)) = unit { seconds } else { 1.0 };
            values.entry(time).or_default().push(number / seconds);
        }
        let mean = |(time, values): (i64, Vec<f64>)| (time, values.iter().sum::<f64>() / values.len() as f64);
        let points = values.into_iter().map(mean).collect();
        Ok(Figures { service: service.to_owned(), signal: column.signal, heading: heading.to_owned(), unit, points })
    }

    /// `None` if the cell has a mark that the table leaves in doubt, or contradicts.
    fn decimal_mark_for(&self, cell: &str) -> Option<DecimalMark> {
        match self.decimal_mark {
            None => (!cell.contains(['.', ','])).then_some(DecimalMark::Point),
            Some(mark) => DecimalMark::shown_by(cell).is_none_or(|shown| shown == mark).then_some(mark),
        }
    }
}
