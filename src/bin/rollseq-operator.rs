use std::process::ExitCode;

use clap::Parser;
use rollseq::controller::{self, Flags};

// The work is waiting on the network. A second thread keeps the Lease renewed through a big parse.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    rollseq::install_crypto();
    let flags = Flags::parse();
    flags.start_logging();
    match controller::run(flags).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
