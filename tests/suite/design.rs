//! The questions of a design review: margins, tuning, zones and cells.

use tipover::{
    Error, Files, Model,
    check::{Trouble, Verdict},
    margins::margins,
    tune::Tune,
};

use crate::common::{assert_near, base, play, served, shipped, solve, tipover};

#[test]
fn a_margin_is_where_the_arithmetic_puts_it_and_the_verdict_does_change_there() -> Result<(), Error> {
    // With no retries and no timeout it is overloaded from 20 ÷ 20 ms = 1,000/s on.
    let model = base("db.queue.limit=none web.call.retry=none web.call.timeout=none web.load=690/s")?;
    let found = margins(&model);
    let of = |path: &str| found.all().iter().find(|margin| margin.path() == path).and_then(|margin| margin.flips_at());
    assert_near(of("clients.web.load").unwrap_or(0.0), 1000.0, 0.01);
    assert_near(of("services.db.work").unwrap_or(0.0), 20.0 / 690.0, 0.01);
    assert_eq!(of("services.db.workers"), Some(13.0));
    for margin in margins(&base("db.queue.limit=200")?).all().iter().filter(|margin| margin.flips_at().is_some()) {
        let moved = base("db.queue.limit=200")?.with([format!(
            "{}={}",
            margin.path(),
            margin.flips_at_text().unwrap_or_default()
        )])?;
        assert_eq!(Some(solve(&moved).verdict()), margin.becomes(), "{margin:?}");
    }
    Ok(())
}

#[test]
fn check_mentions_a_cliff_only_within_a_fifth() -> Result<(), Error> {
    let limit = "services.db.queue.limit";
    let edge = margins(&base("db.queue.limit=200")?)
        .all()
        .iter()
        .find(|margin| margin.path() == limit)
        .and_then(|margin| margin.flips_at())
        .unwrap_or(0.0);
    // A full queue of 500 takes as long as a caller waits.
    assert!((350.0..520.0).contains(&edge), "{edge}");
    for (share, is_near) in [(0.95, true), (0.5, false)] {
        let report = tipover::check(&base(&format!("db.queue.limit={}", (share * edge).round()))?);
        assert_eq!(report.cliffs().iter().any(|cliff| cliff.path() == limit), is_near, "{:?}", report.cliffs());
    }
    Ok(())
}

#[test]
fn a_star_is_every_service_or_call_that_has_the_part() -> Result<(), Error> {
    let model = shipped("shop")?.with([
        "services.*.calls.*.retry.attempts=2",
        "services.*.liveness.failures=9",
        "services.*.calls.seats.timeout=1s",
    ])?;
    let values = [
        "orders.calls.mail.retry.attempts",
        "search.liveness.failures",
        "mail.liveness",
        "orders.calls.seats.timeout",
        "orders.calls.mail.timeout",
    ];
    assert_eq!(
        values.map(|path| model.get(&format!("services.{path}")).unwrap_or_default()),
        ["2", "9", "none", "1s", "300ms"]
    );
    assert!(model.with(["services.*.wrokers=3"]).is_err());
    Ok(())
}

#[test]
fn tuning_follows_littles_law_and_n_plus_one_and_keeps_what_is_good() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {
            "api": (instances: 2, workers: 10, work: Fixed("10ms"), blocking: false, calls: [(to: "db", timeout: "9s", retry: (attempts: 3))]),
            "db": (workers: 5, work: Fixed("4ms"))},
        clients: {"web": (load: Poisson("100/s"), call: (to: "api", timeout: "1s", retry: (attempts: 3)))})"#,
    )?;
    let found = Tune::new(&model).load("2000/s".parse()?).latency("100ms".parse()?).run();
    let tuned = model.with_settings(&Vec::from_iter(found.changes().iter().map(|change| change.setting())))?;
    let of = |path: &str| tuned.get(path).unwrap_or_default();
    // Each instance serves 1,000/s, so three carry it at under 80%. And 2,000/s × 4 ms keep 8 busy, which is 80% of 10.
    assert_eq!(
        [of("services.api.instances"), of("services.db.workers"), of("clients.web.call.retry.attempts")],
        ["4", "10", "1"],
        "{found:#?}"
    );
    assert!(of("services.api.calls.db.retry.budget").contains("10%") && of("clients.web.call.timeout") == "1s");
    assert!(of("services.api.calls.db.timeout").parse::<tipover::Seconds>()?.as_secs() <= 1.0 / 3.0);
    assert_eq!(tipover::check(&tuned).verdict(), Verdict::Stable);
    assert!(Tune::new(&tuned).latency("100ms".parse()?).run().changes().is_empty());
    // The work alone takes 14 ms.
    assert_eq!(Tune::new(&model).latency("10ms".parse()?).run().passes(), Some(false));
    Ok(())
}

#[test]
fn calls_that_share_a_route_are_tuned_together_in_terms_that_istio_accepts() -> Result<(), Error> {
    let route = "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: db}\nspec:\n  hosts: [db]
  http: [{retries: {attempts: 0}, route: [{destination: {host: db}}]}]";
    let model = Model::from_text(
        r#"(sources: ["mesh.yaml"], services: {
            "api": (workers: 400, work: Fixed("1ms"), calls: [
                (name: "quick", to: "db", endpoint: "quick"), (name: "slow", to: "db", endpoint: "slow")]),
            "db": (workers: 100, work: Fixed("2ms"), endpoints: {"quick": (), "slow": (work: Fixed("200ms"))})},
        clients: {"web": (load: Poisson("100/s"), call: (to: "api", timeout: "2s"))})"#,
        &Files::in_memory([("mesh.yaml", route)]),
    )?;
    let found = Tune::new(&model).run();
    let of = |call: &str| {
        found.changes().iter().find(|change| change.path() == format!("services.api.calls.{call}.timeout"))
    };
    let [quick, slow] = ["quick", "slow"].map(|call| of(call).unwrap_or_else(|| panic!("{found:#?}")));
    assert!(quick.to() == slow.to() && quick.to().parse::<tipover::Seconds>()?.as_secs() > 0.2, "{found:#?}");
    assert!(
        slow.in_source().is_some_and(|terms| terms.contains("): timeout: ") && terms.ends_with("1 other call)")),
        "{slow:?}"
    );
    Ok(())
}

#[test]
fn a_zone_goes_from_every_service_at_once() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {
            "api": (instances: 6, zones: 3, workers: 10, work: Fixed("10ms"), blocking: false, calls: [(to: "db")]),
            "db": (instances: 4, zones: 3, workers: 1, work: Fixed("10ms"))},
        clients: {"web": (load: Poisson("150/s"), call: (to: "api"))},
        scenarios: {"s": (run: "30s", events: [LoseZone(at: "10s", lasts: "20s")])}, require: [SurvivesLosingZone])"#,
    )?;
    let run = play(&model, "s")?;
    assert_eq!(
        [0, 1].map(|service| [served(&run, service, 5.0, 6.0).serving(), served(&run, service, 20.0, 21.0).serving()]),
        [[6, 4], [4, 2]]
    );
    // Two of db's four are in one zone, which leaves 200/s.
    for (setting, holds) in
        [("clients.web.load=150/s", true), ("clients.web.load=250/s", false), ("services.db.zones=1", false)]
    {
        assert_eq!(solve(&model.with([setting])?).passes(), Some(holds), "{setting}");
    }
    assert!(model.with(["services.*.zones=none"]).is_err_and(|error| error.message().contains("zones: 3")));
    Ok(())
}

#[test]
fn a_shared_dependency_carries_a_bad_tenant_across_cells() -> Result<(), Error> {
    let model = Model::from_ron(
        r#"(services: {
            "router": (workers: 100, work: Fixed("0.1ms"), blocking: false, calls: [(to: "api", timeout: "1s")]),
            "api": (instances: 8, workers: 4, work: Exponential("10ms"), queue: (limit: 10), blocking: false, calls: [(to: "db", timeout: "300ms")]),
            "db": (workers: 100, work: Exponential("5ms"), queue: (limit: 100))},
        clients: {"web": (load: Poisson("800/s"), call: (to: "router", timeout: "2s"))},
        cells: (count: 8, services: ["api"]))"#,
    )?;
    let shares = |settings: &[&str]| {
        let report = tipover::check(&model.with(settings)?);
        Ok::<_, Error>(Vec::from_iter(report.blast_radius().iter().map(|row| {
            (row.trouble(), row.share().map(|share| (56.0 * share.get()).round()), row.carried_by().map(str::to_owned))
        })))
    };
    let contained = |tenant: f64, collapse: f64| {
        [
            (Trouble::Tenant, Some(tenant), None),
            (Trouble::Poison, Some(tenant), None),
            (Trouble::Collapse, Some(collapse), None),
        ]
    };
    // In 56ths: one cell in 8, and then one pair in 28, of which none has only the one cell that collapses.
    assert_eq!(shares(&[])?, contained(7.0, 7.0));
    assert_eq!(
        shares(&[
            "cells.shard=2",
            "services.router.calls.api.retry.attempts=2",
            "services.router.calls.api.timeout=100ms"
        ])?[1..],
        contained(2.0, 0.0)[1..]
    );
    // The flooded cell passes on 400/s, and with the others' 700/s that is more than the 1,000/s of five workers.
    let shared = shares(&["services.db.workers=5", "services.db.queue.limit=none"])?;
    assert_eq!(shared[0], (Trouble::Tenant, Some(56.0), Some("db".to_owned())));
    assert_eq!(tipover("calc blast-radius --cells 8 --shard 2 --format json").json()["shards"], 28.0);
    Ok(())
}

#[test]
fn an_accepted_finding_needs_a_reason_and_fails_no_requirement() -> Result<(), Error> {
    let with = |accept: &str| {
        Model::from_ron(&base("")?.to_ron().replacen(
            '(',
            &format!(r#"(require: [NoFinding("no-retry-budget")], accept: [{accept}],"#),
            1,
        ))
    };
    assert_eq!(solve(&with("")?).passes(), Some(false));
    let report = solve(&with(r#"(finding: "no-retry-budget", at: "clients.*", reason: "The SDK has none")"#)?);
    assert_eq!((report.passes(), report.accepted()[0].accepted()), (Some(true), Some("The SDK has none")));
    let elsewhere = solve(&with(r#"(finding: "no-retry-budget", at: "services.db", reason: "?")"#)?);
    assert!(
        elsewhere.passes() == Some(false)
            && elsewhere.caveats().iter().any(|caveat| caveat.contains("no such finding"))
    );
    assert!(with(r#"(finding: "no-retry-budget", reason: " ")"#).is_err());
    Ok(())
}
