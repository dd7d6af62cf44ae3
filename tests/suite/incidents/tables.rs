//! Tables whose times, units or headings could be read in more than one way.

use tipover::{
    Error,
    diagnose::{Diagnose, Signal, State},
};

use super::{Rates, START, STUCK, USUAL, assert_stuck, csv, diagnose, of, rows};

const HEADINGS: &str = "time,requests,attempts,succeeded,completed";

/// A normal day and a collapse. `line` gets the seconds from the start.
fn table(headings: &str, line: impl Fn(usize, Rates) -> String) -> String {
    let lines = rows(&[STUCK]).into_iter().map(|(time, rates)| line(time - START, rates) + "\n");
    format!("{headings}\n{}", String::from_iter(lines))
}

fn joined(rates: Rates) -> String {
    rates.map(|rate| rate.to_string()).join(",")
}

fn refusal(text: &str) -> String {
    of(text).map_or_else(|error| error.message().to_owned(), |found| panic!("{}", found.headline()))
}

#[test]
fn a_column_has_one_date_format_and_may_run_either_way() -> Result<(), Error> {
    // Midnight is at 900 s.
    let clock = |time: usize| {
        let seconds = (time + 85_500) % 86_400;
        format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    };
    for [first, second] in
        [["12/03/2026 ", "13/03/2026 "], ["03/12/2026 ", "03/13/2026 "], ["31/01/2026 ", "01/02/2026 "], ["", ""]]
    {
        let text = table(HEADINGS, |time, rates| {
            format!("{}{},{}", if time < 900 { first } else { second }, clock(time), joined(rates))
        });
        assert_stuck(&of(&text)?);
        let newest_first =
            Vec::from_iter(text.lines().take(1).chain(text.lines().skip(1).collect::<Vec<_>>().into_iter().rev()));
        assert_stuck(&of(&newest_first.join("\n"))?);
    }
    let ago = table("minutes ago,requests,attempts,succeeded,completed", |time, rates| {
        format!("{},{}", (1200 - time) as f64 / 60.0, joined(rates))
    });
    assert_stuck(&of(&ago)?);
    Ok(())
}

#[test]
fn times_that_leave_the_order_in_doubt_are_refused() {
    let mixed = table(HEADINGS, |time, rates| {
        format!(
            "{} 02:{:02}:{:02},{}",
            if time < 900 { "2026-03-02" } else { "03/02/2026" },
            time / 60,
            time % 60,
            joined(rates)
        )
    });
    assert!(refusal(&mixed).contains("not written like the times above it"));
    let no_times = table("requests,attempts,succeeded,completed", |_, rates| joined(rates));
    assert!(refusal(&no_times).contains("no column of times"));
    let users = table("users,requests,attempts,succeeded,completed", |time, rates| {
        format!("{},{}", time * 7 % 1201, joined(rates))
    });
    assert!(refusal(&users).contains("both up and down"));
    let two_services = table(&format!("{HEADINGS},app"), |time, rates| {
        format!("{time},{},db\n{time},{},web", joined(rates), joined(USUAL))
    });
    assert!(refusal(&two_services).contains("another \"app\""));
}

#[test]
fn units_are_taken_from_headings_cells_and_a_row_of_their_own() -> Result<(), Error> {
    let by_the_minute = |time: usize, rates: Rates| format!("{time},{}", joined(rates.map(|rate| 60.0 * rate)));
    for headings in [
        "time,requests/min,attempts per minute,succeeded (rpm),completed/m",
        &format!("{HEADINGS}\ns,1/min,1/min,1/min,1/min"),
    ] {
        assert_stuck(&of(&table(headings, by_the_minute))?);
    }
    let formatted = table(HEADINGS, |time, rates| {
        format!("{time},{}", rates.map(|rate| format!("{}K msg/m", 0.06 * rate)).join(","))
    });
    assert_stuck(&of(&formatted)?);
    let counts = table("time,request count,attempts count,success count,completed count", |time, rates| {
        format!("{time},{}", joined(rates.map(|rate| 30.0 * rate)))
    });
    assert_stuck(&of(&counts)?);
    assert!(refusal(&table("time,requests/min,attempts,succeeded,completed", by_the_minute)).contains("has no unit"));
    Ok(())
}

#[test]
fn a_share_is_not_a_rate() -> Result<(), Error> {
    // 20 requests a second, of which 40% succeed in the end.
    let shares = |heading: &str, before: &str, after: &str| {
        table(&format!("time,requests,{heading}"), |time, _| {
            format!("{time},20,{}", if time < 600 { before } else { after })
        })
    };
    let cases = [
        ("success (%)", "99.9", "40"),
        ("Success Rate", "99.9", "40"),
        ("success rate", "20", "8"),
        ("successes", "100%", "40%"),
        ("availability", "1", "0.4"),
        ("error ratio", "0", "0.6"),
        ("failures", "0", "12"),
    ];
    for (heading, before, after) in cases {
        let found = of(&shares(heading, before, after))?;
        assert!(found.headline().contains("with 40% succeeding"), "{heading}: {}", found.headline());
    }
    assert!(refusal(&shares("error rate", "0", "0.6")).contains("could be a share or a rate"));
    assert_eq!(of(&shares("success", "99.9", "40"))?.state(), State::Unknown);
    Ok(())
}

#[test]
fn failures_stand_in_for_successes() -> Result<(), Error> {
    let text = table("time,requests,attempts,bad,completed", |time, [requests, attempts, succeeded, completed]| {
        format!("{time},{requests},{attempts},{},{completed}", requests - succeeded)
    });
    assert_stuck(&diagnose(&Diagnose::new().signal(Signal::Failed, "bad"), &[("a.csv", &text)])?);
    Ok(())
}

#[test]
fn locusts_history_shows_failures_and_users_who_wait() -> Result<(), Error> {
    let headings = "Timestamp,User Count,Type,Name,Requests/s,Failures/s,50%,Total Request Count,Total Failure Count";
    let history = |requests: u32, failures: u32| {
        table(headings, |time, _| {
            let (requests, failures) = if time < 600 { (50, 0) } else { (requests, failures) };
            let time = START + time;
            format!("{time},50,GET,/health,900,0,3,{time},0\n{time},50,,Aggregated,{requests},{failures},12,{time},0")
        })
    };
    assert_eq!(of(&history(50, 1))?.state(), State::Healthy);
    assert!(of(&history(50, 45))?.headline().contains("with 10% succeeding"));
    assert!(of(&history(5, 0))?.headline().contains("they are waiting"));
    Ok(())
}

#[test]
fn an_unfinished_last_row_changes_nothing() -> Result<(), Error> {
    for share in [0.0, 0.4] {
        assert_stuck(&of(&format!("{}{},{}\n", csv(&[STUCK]), START + 1200, joined(STUCK.map(|rate| share * rate))))?);
    }
    Ok(())
}

#[test]
fn the_service_that_changed_is_named_and_not_one_that_always_failed() -> Result<(), Error> {
    let text = table("time,service,requests,succeeded", |time, _| {
        format!("{time},archive,5,1\n{time},cart,50,{}", if time < 600 { 50 } else { 35 })
    });
    let found = of(&text)?;
    let parts = Vec::from_iter(found.services().iter().map(|affected| (affected.service(), affected.always_failed())));
    assert_eq!(parts, [("cart", false), ("archive", true)]);
    Ok(())
}

#[test]
fn the_cause_is_said_to_be_gone_only_if_the_data_shows_it_ending() -> Result<(), Error> {
    let spike = [400.0, 1200.0, 0.0, 150.0];
    let slow = [100.0, 300.0, 0.0, 40.0];
    for (later, is_shown) in [(&[spike, STUCK][..], true), (&[slow, STUCK], true), (&[STUCK], false)] {
        assert_eq!(of(&csv(later))?.headline().contains("the cause is gone"), is_shown, "{later:?}");
    }
    Ok(())
}

#[test]
fn a_blank_or_a_hopeful_column_does_not_hide_what_another_shows() -> Result<(), Error> {
    // Only the last three rows show the outage.
    let ending = |headings: &str, calm: &str, outage: &str| {
        table(headings, |time, _| format!("{time},{}", if time < 1110 { calm } else { outage }))
    };
    let tables = [
        ending(HEADINGS, "500,500,500,500", "500,1500,0,"),
        ending(HEADINGS, "500,500,500,500", ",1500,0,600"),
        ending(HEADINGS, "500,500,500,500", "500,1500,,600"),
        ending("time,requests,timeouts,error %", "500,0,0", "500,0,99"),
        ending("time,requests,errors,503", "500,0,0", "500,0,480"),
        ending("time,requests,succeeded,failed", "500,500,0", "500,499,450"),
        ending("time,requests,success (%),availability", "500,100,100", "500,50,50"),
        ending("time,requests,errors,timeouts", "500,0,0", "500,1,"),
        ending("time,requests,errors,queue rejected", "500,0,0", "500,0,480"),
        ending("time,a requests,a succeeded,b requests,b succeeded", "500,500,500,", "500,500,500,"),
        ending("time,requests,failed,completed", "500,0,500", "500,0,3"),
    ];
    for text in tables {
        let found = of(&text)?;
        assert_eq!(found.state(), State::Unknown, "{}\n{text}", found.headline());
    }
    let sparse =
        table("time,requests,failed", |time, _| format!("{time},500,{}", if time % 240 == 0 { "1" } else { "" }));
    assert_eq!(of(&sparse)?.state(), State::Healthy);
    Ok(())
}
