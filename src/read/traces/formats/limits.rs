//! What keeps a file of traces from filling the memory.

use std::{
    cell::Cell,
    io::{self, Read},
};

use crate::read::traces::spans::{MOST_SPANS, Spans};

/// In MiB, so that no one value can fill the memory.
const LARGEST_SPAN: u64 = 64;

/// Whether a reader that has failed did so for the size of one span, or for their number.
pub(super) fn is_beyond_a_limit(spans: &Spans, since_span: &Cell<u64>) -> bool {
    since_span.get() > LARGEST_SPAN << 20 || spans.all.len() == MOST_SPANS
}

/// Fails when too much has been read with no span in it. The reader resets the count.
pub(super) struct Metered<'a> {
    pub stream: Box<dyn Read>,
    pub since_span: &'a Cell<u64>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.since_span.set(self.since_span.get() + length as u64);
        if self.since_span.get() > LARGEST_SPAN << 20 {
            Err(io::Error::other(format!("one span is beyond the limit of {LARGEST_SPAN} MiB")))
        } else {
            Ok(length)
        }
    }
}
