use std::process::ExitCode;

// A command lasts milliseconds, so it starts no worker threads.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    rollseq::install_crypto();
    rollseq::cli::run().await
}
