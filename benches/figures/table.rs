//! The figures, each against its goal.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

#[derive(Default)]
pub struct Table {
    rows: Vec<String>,
    missed: usize,
}

impl Table {
    /// `goal` is its words, and whether it is met.
    pub fn row(&mut self, figure: &str, measured: String, goal: Option<(&str, bool)>) {
        let goal = match goal {
            None => String::new(),
            Some((goal, true)) => goal.to_owned(),
            Some((goal, false)) => {
                self.missed += 1;
                format!("{goal}: MISSED")
            }
        };
        self.rows.push(format!("| {figure} | {measured} | {goal} |"));
        eprintln!("{figure}: {measured}");
    }

    pub fn race(&mut self, figure: &str, ours: Duration, gcloud: Duration) {
        let times = gcloud.div_duration_f64(ours);
        self.row(
            figure,
            format!("{}; gcloud {}: {times:.0} times", millis(ours), millis(gcloud)),
            Some(("20 times", times >= 20.0)),
        );
    }

    pub fn at_most(&mut self, figure: &str, measured: f64, limit: f64, unit: &str) {
        self.row(figure, format!("{measured:.1} {unit}"), Some((&format!("{limit} {unit}"), measured <= limit)));
    }

    pub fn print(&self) -> ExitCode {
        assert!(!self.rows.is_empty(), "no such part");
        println!("\n| Figure | Measured | Goal |\n|---|---|---|\n{}", self.rows.join("\n"));
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

pub fn millis(duration: Duration) -> String {
    format!("{:.1} ms", duration.as_secs_f64() * 1000.0)
}

pub fn median(samples: impl Iterator<Item = Duration>) -> Duration {
    let mut samples: Vec<_> = samples.collect();
    samples.sort();
    samples[samples.len() / 2]
}

/// The median of 11 runs, or of as many as begin within 15 s.
pub fn timed(mut run: impl FnMut()) -> Duration {
    let first = Instant::now();
    median((0..11).take_while(|_| first.elapsed() < Duration::from_secs(15)).map(|_| {
        let start = Instant::now();
        run();
        start.elapsed()
    }))
}
