//! The two engines compared on random models.

mod measure;

use rayon::prelude::*;

use crate::random_model::random_model;

#[test]
#[ignore = "dev"]
fn dump() {
    use std::io::Write;
    let range = std::env::var("RANGE").unwrap();
    let (a, b) = range.split_once("..").unwrap();
    let (a, b): (u64, u64) = (a.parse().unwrap(), b.parse().unwrap());
    (a..b).into_par_iter().for_each(|seed| {
        let file = format!("/tmp/rm/{seed}.ron");
        let model = if seed < 9000 {
            let m = random_model(seed);
            std::fs::write(&file, m.to_ron()).unwrap();
            m
        } else {
            crate::Model::from_file(&file).unwrap()
        };
        let t = std::time::Instant::now();
        let m = measure::thresholds(&model);
        let mut f = std::fs::File::create(format!("/tmp/rm/{seed}.sim")).unwrap();
        writeln!(f, "{} {} {}", m.exit, m.tip, t.elapsed().as_secs_f64()).unwrap();
    });
}
