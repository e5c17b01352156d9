use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Error, Result};
use clap::Parser;
use jiff::Timestamp;
use rollseq::emulator::{Hub, World, parse_speed, serve};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

/// A stand-in for GKE Hub's rollout sequences, with a metadata server that issues its tokens.
#[derive(Parser)]
#[command(name = "rollseq-emulator", version)]
struct Flags {
    /// Where to serve. Port 0 takes a free one. Whoever can connect controls the emulator.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8470")]
    listen: SocketAddr,
    /// A YAML file of projects, clusters, versions, timings and switches [default: fleets in
    /// acme-dev, acme-staging and acme-prod on 1.34, with 1.35 on offer]
    #[arg(long, value_name = "FILE")]
    world: Option<PathBuf>,
    /// Emulated seconds for each real one. At 0 the clock moves only when it is stepped.
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_speed)]
    speed: f64,
}

fn load(path: Option<&PathBuf>) -> Result<Hub> {
    let world = match path {
        Some(path) => World::from_yaml(&std::fs::read_to_string(path)?).map_err(Error::msg)?,
        None => World::default(),
    };
    Hub::new(world, Timestamp::now()).map_err(Error::msg)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let flags = Flags::parse();
    let hub = load(flags.world.as_ref())
        .with_context(|| format!("cannot use the world file {:?}", flags.world.unwrap_or_default()))?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = TcpListener::bind(flags.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --listen", flags.listen))?;
    println!("listening on http://{}", listener.local_addr()?);
    tokio::select! {
        served = serve(listener, hub, flags.speed) => served?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}
