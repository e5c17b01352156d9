//! Completion, for shells and for kubectl.

use clap::{CommandFactory, ValueEnum};
use clap_complete::{Shell as Known, generate};

use super::{Cli, output};

const PROGRAM: &str = "kubectl-rollseq";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    /// For `kubectl rollseq` in any shell: save it on your PATH as kubectl_complete-rollseq
    Kubectl,
}

pub fn script(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    let mut write = |shell| generate(shell, &mut Cli::command(), PROGRAM, &mut script);
    match shell {
        Shell::Bash => write(Known::Bash),
        Shell::Zsh => write(Known::Zsh),
        Shell::Fish => write(Known::Fish),
        Shell::Kubectl => script = format!("#!/bin/sh\nexec {PROGRAM} complete-words -- \"$@\"\n").into(),
    }
    // clap_complete spells a name with a hyphen in two ways, and bash then matches no subcommand.
    output::print(&String::from_utf8(script)?.replace("kubectl__subcmd__rollseq", "kubectl__rollseq"))?;
    Ok(())
}

/// A line for each candidate, then Cobra's directive: 0 lets the shell offer files, and 4 does not.
pub fn answer_kubectl(words: &[String]) -> anyhow::Result<()> {
    let (partial, before) = words.split_last().map_or(("", words), |(last, before)| (last, before));
    let mut root = Cli::command();
    root.build();
    let command = before.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let awaiting_value = command.get_arguments().filter(|flag| flag.get_action().takes_values()).find(|flag| {
        let spellings =
            [flag.get_long().map(|long| format!("--{long}")), flag.get_short().map(|short| format!("-{short}"))];
        spellings.iter().flatten().any(|spelling| before.last() == Some(spelling))
    });
    let values = |flag: &clap::Arg| {
        flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect::<Vec<_>>()
    };
    let candidates: Vec<String> = match awaiting_value {
        Some(flag) => values(flag),
        None if partial.starts_with('-') => command
            .get_arguments()
            .filter_map(|flag| Some(format!("--{}\t{}", flag.get_long()?, flag.get_help()?)))
            .collect(),
        None => {
            let verbs = command.get_subcommands().filter(|verb| !verb.is_hide_set());
            let verbs = verbs.filter_map(|verb| Some(format!("{}\t{}", verb.get_name(), verb.get_about()?)));
            verbs.chain(command.get_positionals().flat_map(values)).collect()
        }
    };
    let lines: String =
        candidates.iter().filter(|line| line.starts_with(partial)).map(|line| format!("{line}\n")).collect();
    let files = awaiting_value.is_some_and(|flag| flag.get_value_hint() == clap::ValueHint::AnyPath);
    output::print(&format!("{lines}:{}\n", if files { 0 } else { 4 }))?;
    Ok(())
}
