//! Streams a file of spans, and tells its format by how it starts.

mod jaeger;
mod json;
mod limits;
mod otlp;
mod protobuf;
mod zipkin;
mod zstd;

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use limits::Metered;

use super::Spans;
use crate::{Error, Files, base::files::unreadable};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Otlp,
    Jaeger,
    Zipkin,
    Protobuf,
    /// As a collector's file exporter writes it, with a length before each message.
    Framed,
}

/// The start of a stream, and all of the stream.
fn peek(mut stream: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    stream.by_ref().take(1 << 16).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

fn open(files: &Files, path: &Path) -> io::Result<Option<(Format, Box<dyn Read>)>> {
    let (mut head, mut stream) = peek(files.open(path)?)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        (head, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
    } else if zstd::Frames::are_at(&head) {
        (head, stream) = peek(Box::new(zstd::Frames::new(&head, stream)))?;
    }
    let is_binary = || head.iter().any(|byte| matches!(byte, 1..=8 | 0x10..=0x1a));
    match head[..] {
        [0x0a, 1..=0xff, ..] if is_binary() => return Ok(Some((Format::Protobuf, stream))),
        [0..=3, _, _, _, 0x0a, ..] if is_binary() => return Ok(Some((Format::Framed, stream))),
        _ => {}
    }
    let (head, stream) = peek(Box::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(stream)))?;
    let head = String::from_utf8_lossy(&head);
    // A quote with a backslash before it is inside some text, as in a ConfigMap.
    let has = |keys: &str| keys.split(' ').any(|key| head.contains(&format!("\"{key}\"")));
    let format = if !head.trim_start().starts_with(['{', '[']) {
        None
    } else if has("resourceSpans resource_spans batches resourceLogs resourceMetrics") {
        Some(Format::Otlp)
    } else if has("spanID") {
        Some(Format::Jaeger)
    } else if has("traceId") && has("id") {
        Some(Format::Zipkin)
    } else {
        None
    };
    Ok(format.map(|format| (format, stream)))
}

/// Whether a file starts as one of spans does.
pub(crate) fn has_spans(files: &Files, path: &Path) -> bool {
    matches!(open(files, path), Ok(Some(_)))
}

impl Spans {
    /// Adds those of a file. Returns false, and adds none, if it is something else.
    pub(crate) fn read(&mut self, files: &Files, path: &Path) -> Result<bool, Error> {
        let placed = |error: Error| error.in_file(path.display().to_string());
        let Some((format, stream)) = open(files, path).map_err(unreadable).map_err(placed)? else { return Ok(false) };
        let since_span = Cell::new(0);
        let mut stream = BufReader::with_capacity(1 << 16, Metered { stream, since_span: &since_span });
        match format {
            Format::Protobuf | Format::Framed => {
                protobuf::read(self, &mut stream, format == Format::Framed, &since_span)
            }
            _ => json::read(self, stream, format, &since_span),
        }
        .map(|()| true)
        .map_err(placed)
    }
}
