mod brute_force;
#[test]
#[ignore]
fn dump() {
    use std::io::Write;
    let from: u64 = std::env::var("FROM").unwrap().parse().unwrap();
    let to: u64 = std::env::var("TO").unwrap().parse().unwrap();
    let mut out = std::fs::File::options().create(true).append(true).open("/tmp/r/truth").unwrap();
    for seed in from..to {
        let model = crate::random_model::random_system(seed);
        std::fs::write(format!("/tmp/r/{seed}.ron"), model.to_ron()).unwrap();
        let start = std::time::Instant::now();
        let [exit, tip] = brute_force::thresholds(&model);
        out.write_all(format!("{seed} {exit} {tip} {:.1}\n", start.elapsed().as_secs_f64()).as_bytes()).unwrap();
    }
}
