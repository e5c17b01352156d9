//! A loopback TCP proxy that can fail the way networks do.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::process::RUNTIME;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Cut,
    Frozen,
}

pub struct Proxy {
    /// `127.0.0.1:port`.
    pub address: String,
    link: watch::Sender<Link>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Forwards to `host:port`, such as [`super::Cluster::address`] or [`super::Hub::address`].
    pub fn to(upstream: &str) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let link = watch::Sender::new(Link::Up);
        let (upstream, changes) = (upstream.to_owned(), link.clone());
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, upstream.clone(), changes.subscribe()));
            }
        });
        Self { address, link, task }
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.link.send_replace(Link::Cut);
    }

    /// Leaves every connection, and each new one, open and silent.
    pub fn freeze(&self) {
        self.link.send_replace(Link::Frozen);
    }

    /// Lets new connections through. Frozen ones stay silent for good, as when a NAT has
    /// forgotten them, so `freeze` and `restore` together make a watch that never ends.
    pub fn restore(&self) {
        self.link.send_replace(Link::Up);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn forward(mut client: TcpStream, upstream: String, mut link: watch::Receiver<Link>) {
    let mut server = None;
    if *link.borrow_and_update() == Link::Up {
        let Ok(connected) = TcpStream::connect(upstream).await else {
            return;
        };
        let server = server.insert(connected);
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        tokio::select! {
            biased;
            // Any change ends forwarding, so that a freeze counts however soon it is lifted.
            _ = link.changed() => {}
            _ = copy_bidirectional(&mut client, server) => return,
        }
    }
    let _ = link.wait_for(|link| *link == Link::Cut).await;
}
