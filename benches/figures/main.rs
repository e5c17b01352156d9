//! `make bench`: the release build and gcloud, against the same emulator. `ONLY=scale` runs one part.

#[path = "../../tests/support/mod.rs"]
mod support;

mod commands;
mod crowd;
mod scale;
mod table;

use std::process::ExitCode;

use table::Table;

fn main() -> ExitCode {
    assert!(std::env::var_os("ROLLSEQ_BIN").is_some(), "run `make bench`, which times the release build");
    type Part = fn(&mut Table);
    let parts: [(&str, Part); 4] = [
        ("commands", commands::against_gcloud),
        ("lint", commands::lint),
        ("large", scale::large),
        ("scale", scale::convergence),
    ];
    let only: Vec<_> = std::env::args().skip(1).collect();
    let mut table = Table::default();
    for (_, part) in parts.iter().filter(|(name, _)| only.is_empty() || only.iter().any(|chosen| chosen == name)) {
        part(&mut table);
    }
    table.print()
}
