//! `kubectl-rollseq`, the plugin. `docs/plugin.md` is its manual.

mod act;
mod cluster;
mod completion;
mod export;
mod google;
mod lint;
mod manifest;
mod output;
mod plan;
mod status;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::cluster::Connection;

/// See, check and steer GKE rollout sequences.
#[derive(Debug, Parser)]
#[command(name = "kubectl-rollseq", bin_name = "kubectl rollseq", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Show where each rollout is, what holds it, and what to run next
    Status(status::Flags),
    /// Check manifests offline, by the cluster's own rules
    Lint(lint::Flags),
    /// Say what applying manifests would do on Hub, and write nothing
    #[command(after_help = plan::EXIT_CODES)]
    Plan(plan::Flags),
    /// Print a manifest that adopts a sequence as it is on Hub
    Export(export::Flags),
    #[command(flatten)]
    Act(act::Verb),
    /// Print a completion script
    Completion { shell: completion::Shell },
    /// Answer kubectl's completion
    #[command(name = "complete-words", hide = true)]
    CompleteWords {
        #[arg(last = true)]
        words: Vec<String>,
    },
}

/// Every error is exit code 1, a wrong flag included: `plan` gives 2 and 3 a meaning.
pub async fn run() -> ExitCode {
    let Cli { command, connection } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            drop(usage.print());
            return u8::from(usage.use_stderr()).into();
        }
    };
    let succeeded = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::Status(flags) => status::run(flags, &connection).await.map(succeeded),
        Command::Lint(flags) => lint::run(&flags, &connection),
        Command::Plan(flags) => plan::run(&flags, &connection).await,
        Command::Export(flags) => export::run(&flags, &connection).await.map(succeeded),
        Command::Act(verb) => act::run(&verb, &connection).await.map(succeeded),
        Command::Completion { shell } => completion::script(shell).map(succeeded),
        Command::CompleteWords { words } => completion::answer_kubectl(&words).map(succeeded),
    };
    outcome.unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::FAILURE
    })
}
