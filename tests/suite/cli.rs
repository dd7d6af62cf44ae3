//! The contract with scripts: keys, exit codes, streams, and text that stays text.

use crate::common::{command, one_service, piped, tipover};

#[test]
fn check_has_its_keys_and_exit_codes() {
    let ran = tipover("check models/checkout.ron --format json");
    let keys = "/exit_scale /tip_scale /exit_load_per_s /tip_load_per_s /bottleneck /equilibria/0/kind /equilibria/0/success \
                /equilibria/0/goodput_per_s /equilibria/0/amplification /findings/0/code /findings/0/message \
                /witness/confirmed /witness/scenario /witness/shortest_fatal_trigger_s";
    for key in keys.split_whitespace() {
        assert!(ran.json().pointer(key).is_some_and(|value| !value.is_null()), "{key}");
    }
    assert_eq!((ran.code, &ran.json()["schema"], &ran.json()["verdict"]), (1, &1.into(), &"vulnerable".into()));
    assert_eq!(tipover("check models/checkout.ron --no-witness --set clients.web.load=300/s").code, 0);
    assert_eq!(tipover("check models/none.ron").code, 2);
}

#[test]
fn simulate_has_its_keys_and_a_row_a_second() {
    let json = tipover("simulate models/checkout.ron --format json").json();
    let keys = "/totals/requests /totals/attempts /totals/succeeded /totals/failed /services/db/completed /services/db/wasted \
                /services/db/rejected /timeline/0/requests /timeline/0/attempts /timeline/0/succeeded /timeline/0/failed";
    for key in keys.split_whitespace() {
        assert!(json.pointer(key).is_some_and(|value| value.is_u64()), "{key}");
    }
    assert!(json["timeline"][119]["t_s"] == 119.0 && json["recovered"] == false && json["recovery_s"].is_null());
}

#[test]
fn one_seed_gives_one_result_on_any_number_of_threads() {
    let on = |threads: &str, seed: u32| {
        let mut command =
            command(&format!("simulate models/checkout.ron --run 5s --runs 5 --seed {seed} --format json"));
        command.env("RAYON_NUM_THREADS", threads).output().expect("it runs").stdout
    };
    assert_eq!(on("1", 3), on("4", 3));
    assert_ne!(on("1", 3), on("1", 4));
}

#[test]
fn a_limit_gives_a_warning_the_results_so_far_and_exit_3() {
    let ran = tipover("simulate models/checkout.ron --max-attempts 5k --format json");
    assert!(ran.code == 3 && ran.err.contains("--max-attempts") && ran.json()["timeline"][2]["requests"].is_u64());
}

#[test]
fn a_closed_pipe_is_no_error() {
    for format in ["table", "json", "csv", "markdown"] {
        let mut child = command(&format!("simulate models/checkout.ron --interval 50ms --format {format}"))
            .spawn()
            .expect("it starts");
        drop(child.stdout.take());
        let output = child.wait_with_output().expect("it ends");
        assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0), "{format}");
    }
}

#[test]
fn a_name_stays_text_in_every_format() {
    let model = one_service(
        r#"workers: 1, work: Fixed("10ms")"#,
        r#"Poisson("60/s")"#,
        r#"timeout: "200ms", retry: (attempts: 3)"#,
    );
    let model = model.replace(r#""db""#, r#""=<b>|\u{1b}[31m\n""#);
    for arguments in ["check -", "simulate -"] {
        for format in ["table", "json", "csv", "markdown"] {
            let ran = piped(&format!("{arguments} --format {format}"), &model);
            assert!(ran.code < 2 && !ran.out.contains('\u{1b}') && !ran.out.contains(",="), "{arguments} as {format}");
            let prose = ran.out.lines().filter(|line| !line.starts_with("    "));
            assert!(format != "markdown" || prose.into_iter().all(|line| !line.contains("<b>")), "{}", ran.out);
        }
    }
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_answer() {
    let clean = include_str!("../../models/checkout.ron");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let want = piped("check - --no-witness", clean).out;
    assert_eq!(
        [piped("check - --no-witness", windows).out, piped("check - --no-witness", wide).out],
        [want.clone(), want]
    );
}

#[test]
fn a_slip_in_a_model_is_shown_in_its_line_with_a_correction() {
    let slips = [
        ("workers: 120", "wrokers: 120", 10, r#"did you mean "workers"?"#),
        ("workers: 20,", "workers: 0,", 18, "at least one worker"),
        ("workers: 20,", "workers: -2,", 18, "negative"),
        ("workers: 20,", "workers: NaN,", 18, "NaN"),
        ("workers: 20,", "workers: 20, workers: 30,", 18, "twice"),
        ("workers: 20,", "workers: 20000000,", 18, "limit of 10,000,000 workers"),
        (r#"to: "db""#, r#"to: "bd""#, 14, r#"did you mean "db"?"#),
        (r#"to: "db""#, r#"to: "api""#, 14, "cycle: api → api"),
        (r#""500ms""#, r#""500""#, 14, r#"write "500ms" or "500s""#),
        (r#""500ms""#, "500ms", 14, "needs quotes"),
        (r#""500ms""#, "“500ms”", 14, "plain double quotes"),
        ("jitter: Full", "jitter: full", 14, r#"did you mean "Full"?"#),
        (r#""700/s""#, r#""700""#, 21, r#"write "700/s""#),
        ("(attempts: 3))", "(attempts: 1001))", 21, "limit of 1,000 attempts"),
        (r#"p99: "80ms""#, r#"p99: "8ms""#, 18, "swapped"),
        (r#"at: "10s""#, r#"at: "10min""#, 24, "after the run"),
    ];
    for (right, wrong, line, advice) in slips {
        let ran = piped("check -", include_str!("../../models/checkout.ron").replacen(right, wrong, 1));
        let is_placed = ran.err.contains(&format!("line {line},"))
            && ran.err.contains(&format!("{line} |"))
            && ran.err.contains('^');
        assert!(ran.code == 2 && ran.out.is_empty() && is_placed && ran.err.contains(advice), "{wrong}: {}", ran.err);
    }
}

#[test]
fn a_slip_in_a_flag_gets_a_correction() {
    let slips = [
        ("check --set services.db.worker=3", "did you mean services.db.workers?"),
        ("check --set services.db.workers", "PATH=VALUE"),
        ("check --set services.db.workers=none", "cannot be unset"),
        ("check --set services.db.work=5ms", "p50, p99"),
        ("simulate --scenario slowdb", r#"did you mean "slow-db"?"#),
        ("simulate --service bd", r#"did you mean "db"?"#),
        ("simulate --interval 1us", "limit"),
        ("simulate --runs 0", "from 1"),
    ];
    for (arguments, advice) in slips {
        let ran = tipover(&format!("{arguments} models/checkout.ron"));
        assert!(ran.code == 2 && ran.err.contains(advice), "{arguments}: {}", ran.err);
    }
}

#[test]
fn the_limits_on_a_model_are_named() {
    let chain = |length: usize, calls: bool| {
        let call = |next: usize| if calls && next < length { format!(r#"(to: "s{next}")"#) } else { String::new() };
        let service =
            |index: usize| format!(r#""s{index}": (workers: 9, work: Fixed("1ms"), calls: [{}]),"#, call(index + 1));
        format!(
            r#"(services: {{{}}}, clients: {{"c": (load: Poisson("1/s"), call: (to: "s0"))}})"#,
            (0..length).map(service).collect::<String>()
        )
    };
    let endless = one_service(r#"workers: 1, work: Fixed("0s")"#, r#"Users(count: 1, think: "0s")"#, "");
    let refused = [
        (chain(65, true), "64"),
        (chain(2001, false), "2,000"),
        (" ".repeat(9 << 20), "8 MiB"),
        (endless, "no time passes"),
    ];
    for (model, limit) in refused {
        let ran = piped("check -", model);
        assert!(ran.code == 2 && ran.err.contains(limit), "{limit}: {}", ran.err);
    }
    assert_eq!(piped("check - --no-witness", chain(64, true)).code, 0);
}
