//! Figures in Prometheus's text format.

use std::io::{self, Write};

use indexmap::IndexMap;

pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
    pub labels: Vec<(&'static str, String)>,
    pub value: f64,
}

/// The format wants all series of one name together, and each only once.
pub(super) fn write(gauges: &[Gauge], to: &mut impl Write) -> io::Result<()> {
    let mut families = IndexMap::<(&str, &str), IndexMap<String, f64>>::new();
    for gauge in gauges {
        let labels = Vec::from_iter(gauge.labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))));
        families.entry((gauge.name, gauge.help)).or_default().insert(labels.join(","), gauge.value);
    }
    for ((name, help), series) in families {
        writeln!(to, "# HELP {name} {help}\n# TYPE {name} gauge")?;
        for (labels, value) in series {
            writeln!(to, "{name}{{{labels}}} {value}")?;
        }
    }
    Ok(())
}

fn escaped(value: &str) -> String {
    super::printable(value).replace('\\', r"\\").replace('"', "\\\"")
}
