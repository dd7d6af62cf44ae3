//! How long a million spans take to import, and in how much memory, beside a parse of the same file that keeps nothing.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Write},
    path::Path,
    process::ExitCode,
    time::Instant,
};

use serde::de::IgnoredAny;
use serde_json::json;
use support::{Targets, measured};

/// Traces of 20 spans each among 40 services, with the attributes that an SDK writes.
fn write(file: &Path, spans: u64) -> io::Result<()> {
    let mut to = BufWriter::new(File::create(file)?);
    let attribute = |(key, value): (&str, String)| json!({ "key": key, "value": { "stringValue": value } });
    for trace in 0..spans / 20 {
        let resource = |place: u64| {
            // A chain in which each server's span has a client's below it.
            let (service, start) =
                ((trace % 4) * 10 + place / 2, 1_700_000_000_000_000_000 + trace * 50_000_000 + place * 400_000);
            let tags = [
                ("http.request.method", "GET".to_owned()),
                ("url.path", format!("/v1/kind{}/{trace}", trace % 3)),
                ("server.address", format!("s{}", service + place % 2)),
                ("network.protocol.version", "1.1".to_owned()),
                ("http.response.status_code", "200".to_owned()),
            ];
            let span = json!({ "traceId": format!("{:032x}", trace + 1), "spanId": format!("{:016x}", place + 1),
                "parentSpanId": if place == 0 { String::new() } else { format!("{place:016x}") }, "name": "GET", "kind": 2 + place % 2,
                "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + (20 - place) * 900_000 + trace % 7 * 10_000).to_string(),
                "attributes": tags.map(attribute) });
            json!({ "resource": { "attributes": [attribute(("service.name", format!("s{service}")))] }, "scopeSpans": [{ "spans": [span] }] })
        };
        writeln!(to, "{}", json!({ "resourceSpans": Vec::from_iter((0..20).map(resource)) }))?;
    }
    to.flush()
}

fn main() -> io::Result<ExitCode> {
    let (folder, mut targets) = (tempfile::tempdir()?, Targets::default());
    let file = folder.path().join("traces.jsonl");
    let mut times = Vec::new();
    for spans in [250_000, 1_000_000] {
        write(&file, spans)?;
        let start = Instant::now();
        serde_json::Deserializer::from_reader(BufReader::new(File::open(&file)?))
            .into_iter::<IgnoredAny>()
            .try_for_each(|parsed| parsed.map(drop))?;
        let (parse, megabytes) = (start.elapsed().as_secs_f64(), file.metadata()?.len() / 1_000_000);
        let (took, memory) = measured(&["import", &file.to_string_lossy()])?;
        targets.under(&format!("{spans} spans, {megabytes} MB (a parse: {parse:.1} s)"), took, 10.0);
        targets.report("  its memory", format!("{memory:.0} MiB"), "under 476 MiB", memory < 476.0);
        times.push(took);
    }
    targets.report(
        "four times the spans",
        format!("{:.1} times", times[1] / times[0]),
        "under 5",
        times[1] < 5.0 * times[0],
    );
    Ok(targets.exit_code())
}
