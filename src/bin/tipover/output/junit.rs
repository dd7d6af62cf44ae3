//! JUnit XML, which CI systems show as a list of tests.

use std::io::{self, Write};

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use super::{Outcome, printable};

pub struct Case {
    pub suite: String,
    pub name: String,
    pub outcome: Outcome,
    pub message: String,
}

/// The element that marks a case. What is unknown is an error, because a skipped test would pass for green.
fn mark(case: &Case) -> &'static str {
    match case.outcome {
        Outcome::Pass => "system-out",
        Outcome::Fail => "failure",
        Outcome::Unknown | Outcome::BadInput => "error",
    }
}

/// XML has no way to write these two, escaped or not.
fn text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub(super) fn write(cases: &[Case], to: &mut impl Write) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(&mut *to, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(&mut xml, "testsuites", "tipover", cases, |xml| {
        cases.chunk_by(|a, b| a.suite == b.suite).try_for_each(|suite| {
            group(xml, "testsuite", &suite[0].suite, suite, |xml| suite.iter().try_for_each(|case| one(xml, case)))
        })
    })?;
    writeln!(to)
}

fn group<W: Write>(
    xml: &mut Writer<W>,
    tag: &str,
    name: &str,
    cases: &[Case],
    inside: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let count = |kind: &str| cases.iter().filter(|case| mark(case) == kind).count().to_string();
    let attributes = [
        ("name", text(name)),
        ("tests", cases.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
    ];
    xml.create_element(tag)
        .with_attributes(attributes.iter().map(|(key, value)| (*key, value.as_str())))
        .write_inner_content(inside)
        .map(drop)
}

fn one<W: Write>(xml: &mut Writer<W>, case: &Case) -> io::Result<()> {
    let [suite, name, message] = [&case.suite, &case.name, &case.message].map(|words| text(words));
    let element =
        xml.create_element("testcase").with_attributes([("classname", suite.as_str()), ("name", name.as_str())]);
    let summary = (case.outcome != Outcome::Pass).then_some(("message", message.as_str()));
    element
        .write_inner_content(|xml| {
            xml.create_element(mark(case))
                .with_attributes(summary)
                .write_text_content(BytesText::new(&message))
                .map(drop)
        })
        .map(drop)
}
