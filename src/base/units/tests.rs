use std::{fmt::Debug, str::FromStr};

use proptest::prelude::*;

use super::*;

fn read<T: FromStr<Err = Error>>(text: &str) -> T {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn refusal<T: FromStr<Err = Error> + Debug>(text: &str) -> String {
    text.parse::<T>().expect_err(text).to_string()
}

#[test]
fn durations_read_as_people_type_them() {
    let spellings = [
        ("300ms", 0.3),
        ("0.3s", 0.3),
        ("0,3 s", 0.3),
        ("0,300\u{a0}s", 0.3),
        (".3 S", 0.3),
        ("300 мс", 0.3),
        ("1m30s", 90.0),
        ("1 min 30 s", 90.0),
        ("2 min", 120.0),
        ("1h", 3600.0),
        ("30d", 2_592_000.0),
        ("250us", 0.00025),
        ("250µs", 0.00025),
        ("250μs", 0.00025),
        ("1 500 ms", 1.5),
        ("1e3ms", 1.0),
        ("0", 0.0),
    ];
    for (text, seconds) in spellings {
        assert_eq!(read::<Seconds>(text).as_secs(), seconds, "{text}");
    }
}

#[test]
fn rates_read_as_people_type_them() {
    for text in ["300/s", "300 rps", "300 QPS", "18000/min", "0.3k/s", "300/с", "300", "300 req/s", "300 per second"] {
        assert_eq!(read::<Rate>(text).as_per_second(), 300.0, "{text}");
    }
    assert_eq!(read::<Rate>("200/h").as_per_second(), 200.0 / 3600.0);
    assert_eq!(read::<Rate>("50/10s").as_per_second(), 5.0);
}

#[test]
fn ratios_and_counts_read_as_people_type_them() {
    for text in ["70%", "70 %", "0.7", "0,7"] {
        assert_eq!(read::<Ratio>(text).get(), 0.7, "{text}");
    }
    for text in ["4000000", "4_000_000", "4 000 000", "4\u{202f}000\u{202f}000", "4,000,000", "4.000.000", "4M", "4e6"]
    {
        assert_eq!(read::<Count>(text).get(), 4_000_000, "{text}");
    }
    assert_eq!(read::<Count>("1.1k").get(), 1100);
    assert_eq!(read::<Factor>("1.234,5").get(), 1234.5);
}

#[test]
fn ambiguous_text_is_refused_with_its_readings() {
    assert_eq!(refusal::<Seconds>("300"), r#""300" has no unit; write "300ms" or "300s""#);
    assert_eq!(refusal::<Rate>("1,000/s"), r#""1,000/s" can be read two ways; write "1000/s" or "1/s""#);
    assert_eq!(refusal::<Count>("2.500"), r#""2.500" can be read two ways; write "2500" or "2.5""#);
    assert!(refusal::<Ratio>("70").contains(r#"write "70%""#));
    assert!(Rate::from_file_text("700").is_err());
}

#[test]
fn nonsense_is_refused() {
    for text in ["", "-1s", "−1s", "NaN", "inf s", "1e999s", "1e-999s", "5 parsecs", "1M", "1m30", "1 2s", "1..2s"] {
        refusal::<Seconds>(text);
    }
    for text in ["5/0s", "5m/s", "5ms", "5/"] {
        refusal::<Rate>(text);
    }
    refusal::<Probability>("101%");
    refusal::<Count>("2.5");
}

#[test]
fn display_rounds_but_keeps_the_nines() {
    assert_eq!(read::<Seconds>("0.40004s").to_string(), "400 ms");
    assert_eq!(read::<Seconds>("2000s").to_string(), "33.3 min");
    assert_eq!(read::<Rate>("333.33").to_string(), "333/s");
    assert_eq!(read::<Rate>("6/min").to_string(), "6/min");
    assert_eq!(read::<Ratio>("0.999999").to_string(), "99.9999%");
    assert_eq!(read::<Ratio>("0.5238").to_string(), "52.4%");
}

#[test]
fn a_unit_cannot_take_a_number_out_of_range() {
    assert!("1e30min".parse::<Seconds>().is_err() && "1e-30ms".parse::<Seconds>().is_err());
    assert!("1e30/ms".parse::<Rate>().is_err() && "1e-30/h".parse::<Rate>().is_err());
    assert!("1e-30%".parse::<Ratio>().is_err() && "1e30k".parse::<Factor>().is_err());
}

proptest! {
    #![proptest_config(crate::tests::seeded(512))]

    #[test]
    fn exact_text_reads_back_unchanged(digits in 0.0..1.0f64, exponent in -9..9i32) {
        let value = digits * 10f64.powi(exponent);
        prop_assert_eq!(read::<Seconds>(&Seconds::computed(value).exact()).as_secs(), value);
        prop_assert_eq!(read::<Rate>(&Rate::computed(value).exact()).as_per_second(), value);
        prop_assert_eq!(read::<Probability>(&Probability::computed(digits).exact()).get(), digits);
    }

    #[test]
    fn any_text_is_refused_or_gives_a_finite_quantity(text in "[0-9.,_ 'eE+%/kMmsµс-]{0,12}") {
        let values = [
            text.parse().map(Seconds::as_secs),
            text.parse().map(Rate::as_per_second),
            text.parse().map(Ratio::get),
            text.parse().map(Count::as_f64),
        ];
        prop_assert!(values.iter().flatten().all(|value| value.is_finite() && *value >= 0.0));
    }
}
