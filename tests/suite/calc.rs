//! `tipover calc` against answers from hand arithmetic and 50-digit evaluation.

use serde_json::Value;

use crate::common::tipover;

/// Whether `got` holds everything in `want`, numbers to a millionth.
fn matches(want: &Value, got: &Value) -> bool {
    match (want, got) {
        (Value::Object(want), _) => want.iter().all(|(key, want)| got.get(key).is_some_and(|got| matches(want, got))),
        (Value::Array(want), Value::Array(got)) => {
            want.len() == got.len() && want.iter().zip(got).all(|(a, b)| matches(a, b))
        }
        _ => want.as_f64().zip(got.as_f64()).map_or(want == got, |(want, got)| (want - got).abs() <= 1e-6 * want.abs()),
    }
}

#[test]
fn every_worked_example_is_right_in_every_format() {
    let examples: Vec<Value> = serde_json::from_str(include_str!("../worked.json")).expect("valid JSON");
    for example in examples {
        let arguments = example["args"].as_str().expect("text");
        let ran = tipover(&format!("{arguments} --format json"));
        assert!(matches(&example["expect"], &ran.json()), "{arguments}: {}", ran.out);
        assert_eq!(ran.json()["ok"] == false, example["exit"] == 1, "{arguments}");
        for format in ["table", "json", "csv", "markdown"] {
            let ran = tipover(&format!("{arguments} --format {format}"));
            assert!(
                example["exit"] == ran.code && ran.err.is_empty() && !ran.out.contains("NaN"),
                "{arguments} as {format}"
            );
        }
    }
}

#[test]
fn exactly_full_is_a_no() {
    let full = [
        "pool --slots 120 --rate 300/s --timeout 400ms",
        "drain --backlog 1 --capacity 300/s --rate 18000/min",
        "retries --attempts 3 --rate 0.1/s --capacity 0.3/s",
        "headroom --nodes 5 --utilization 80%",
    ];
    for question in full {
        assert_eq!(tipover(&format!("calc {question}")).code, 1, "{question}");
    }
}

#[test]
fn the_whole_curve_marks_one_knee() {
    let curve = tipover("calc latency --service-time 1ms --format json").json();
    let knees: Vec<_> =
        curve["points"].as_array().expect("rows").iter().filter(|point| point["knee"] == true).collect();
    assert!(matches!(knees[..], [knee] if knee["utilization"] == 0.5));
}

#[test]
fn a_meaningless_question_is_refused_with_what_to_try() {
    let refusals = [
        ("little --rate 300/s", "exactly two"),
        ("little --rate 300/s --latency 30", r#"write "30ms" or "30s""#),
        ("little --rate -3/s --latency 1s", "negative"),
        ("latency --service-time 1ms --rate 1,200/s", "1200/s"),
        ("pool --slots 0 --rate 1/s", "above zero"),
        ("pool --slots 1,000 --rate 1/s", "1000"),
        ("headroom --nodes 3 --utilization 70", r#""70%""#),
        ("headroom --nodes 3 --lose 4 --utilization 70%", "cannot lose"),
        ("equilibria --capacity 1/s --rate 1/s --amplification '1 + x'", "only variable is rho"),
        ("equilibria --capacity 1/s --rate 1/s --points 0.9", "RHO:A"),
    ];
    for (question, advice) in refusals {
        let ran = tipover(&format!("calc {question}"));
        assert!(ran.code == 2 && ran.out.is_empty() && ran.err.contains(advice), "{question}: {}", ran.err);
    }
}

#[test]
fn lists_of_loads_and_availabilities_are_read_as_people_mean_them() {
    for (rates, expected) in [("50,100", &[50.0, 100.0][..]), ("1/s,200/s", &[1.0, 200.0]), ("1,200,000/s", &[1.2e6])] {
        let found = tipover(&format!("calc latency --service-time 1ms --rate {rates} --format json")).json();
        let read = found["points"].as_array().into_iter().flatten().filter_map(|point| point["rate_per_s"].as_f64());
        assert_eq!(Vec::from_iter(read.map(f64::round)), expected);
    }
    assert_eq!(tipover("calc slo --target 99.9 --window 30d").out, tipover("calc slo --target 99.9% --window 30d").out);
}
