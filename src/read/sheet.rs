//! A table as spreadsheets, Grafana and load testers save it. Every command that takes CSV reads it through this.

use csv::{ReaderBuilder, StringRecord, StringRecordsIntoIter, Trim};

use crate::{Error, base::error::unknown};

/// What is written where there is no value, in lower case.
const BLANK: [&str; 10] = ["", "-", "na", "n/a", "#n/a", "null", "nan", "undefined", "none", "#div/0!"];
/// What may stand in a row of units under the headings, besides anything with a slash or in brackets.
const UNITS: [&str; 11] = ["utc", "s", "sec", "ms", "us", "µs", "ns", "min", "%", "rps", "rpm"];
/// The delimiter is told from so many lines at the end, where there are no titles.
const SAMPLED_LINES: usize = 20;

pub(crate) fn is_blank(cell: &str) -> bool {
    BLANK.iter().any(|blank| blank.eq_ignore_ascii_case(cell))
}

/// The words of a heading, in lower case.
pub(crate) fn words(heading: &str) -> Vec<String> {
    heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The headings of a table, and an iterator over the rows under them.
pub(crate) struct Sheet<'a> {
    /// Each with its unit, if a row of units follows them.
    pub headings: Vec<String>,
    /// Whether a comma in a number can only be there by having been quoted.
    pub is_comma_separated: bool,
    heading_row: Row,
    first_row: Option<Row>,
    records: StringRecordsIntoIter<&'a [u8]>,
}

#[derive(Clone, Default)]
pub(crate) struct Row(StringRecord);

impl Row {
    /// Empty if the row is too short.
    pub fn cell(&self, column: usize) -> &str {
        self.0.get(column).unwrap_or_default()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.0.iter()
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    pub fn line(&self) -> usize {
        self.0.position().map_or(1, |position| position.line() as usize)
    }

    fn has_only_units(&self) -> bool {
        let is_unit = |cell: &&str| {
            let is_short_ratio = cell.split_once('/').is_some_and(|(what, _)| what.len() <= 3);
            is_short_ratio || cell.starts_with(['(', '[']) || UNITS.contains(&cell.to_lowercase().as_str())
        };
        2 * self.cells().filter(is_unit).count() > self.cells().filter(|cell| !cell.is_empty()).count()
    }
}

impl<'a> Sheet<'a> {
    /// The headings are the last row before the figures, and any above that are titles. `None` if there are no figures.
    pub fn new(text: &'a str, is_figure: impl Fn(&str) -> bool) -> Option<Self> {
        let delimiter = delimiter(text);
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .comment(Some(b'#'))
            .from_reader(text.as_bytes());
        let mut sheet = Self {
            headings: Vec::new(),
            is_comma_separated: delimiter == b',',
            heading_row: Row::default(),
            first_row: None,
            records: reader.into_records(),
        };
        loop {
            let row = sheet.next()?;
            let figures = row.cells().filter(|cell| is_figure(cell)).count();
            let is_under_headings = sheet.headings.len() >= row.width() || sheet.headings.len() > 2;
            if figures > 0 && (is_under_headings || figures + 1 >= row.width()) {
                sheet.first_row = Some(row);
                return Some(sheet);
            }
            sheet.take_as_headings(row);
        }
    }

    fn take_as_headings(&mut self, row: Row) {
        let is_as_wide = self.headings.len() == row.width();
        let is_a_gap_in_the_figures = is_as_wide && row.cells().any(|cell| !cell.is_empty() && is_blank(cell));
        if is_as_wide && row.has_only_units() {
            for (heading, unit) in self.headings.iter_mut().zip(row.cells()).filter(|(_, unit)| !is_blank(unit)) {
                *heading = format!("{heading} ({unit})");
            }
        } else if !is_a_gap_in_the_figures && !row.cells().all(is_blank) {
            self.headings = row.cells().map(str::to_owned).collect();
            self.heading_row = row;
        }
    }

    /// The first row of figures, until that has been handed out.
    pub fn first_row(&self) -> Option<&Row> {
        self.first_row.as_ref()
    }

    /// The column with this heading, in capitals or not.
    pub fn column(&self, heading: &str) -> Option<usize> {
        let exact = self.heading_row.cells().position(|cell| cell == heading);
        exact.or_else(|| self.heading_row.cells().position(|cell| cell.eq_ignore_ascii_case(heading)))
    }

    /// The same for a heading that the user gave.
    pub fn chosen_column(&self, heading: &str) -> Result<usize, Error> {
        self.column(heading).ok_or_else(|| unknown("column", heading, self.heading_row.cells()))
    }
}

impl Iterator for Sheet<'_> {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        // Files that were joined repeat their headings.
        let has_content =
            |record: &StringRecord| record.iter().any(|cell| !cell.is_empty()) && record != &self.heading_row.0;
        // Text in memory, with rows of any length, cannot fail to be read.
        self.first_row.take().or_else(|| self.records.by_ref().flatten().find(has_content).map(Row))
    }
}

fn delimiter(text: &str) -> u8 {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let sample: Vec<&str> = lines().rev().take(SAMPLED_LINES).collect();
    let is_common = |mark: u8| 2 * sample.iter().filter(|line| line.contains(char::from(mark))).count() > sample.len();
    // Under a heading with no comma, a comma in a row is a decimal one.
    let heading = lines().take_while(|line| !line.trim_start().starts_with(|c: char| c.is_ascii_digit())).last();
    let may_be = |mark: &u8| *mark != b',' || heading.is_none_or(|line| line.contains(','));
    [b';', b'\t', b',', b'|'].into_iter().filter(may_be).find(|&mark| is_common(mark)).unwrap_or(b';')
}
