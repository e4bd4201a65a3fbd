//! Passes the signals that the service obeys to its main thread.

use std::sync::mpsc::{Receiver, channel};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Terminate,
    Interrupt,
    HangUp,
}

pub fn listen() -> Result<Receiver<Signal>> {
    let (runtime, (sender, signals)) = (tokio::runtime::Builder::new_current_thread().enable_io().build()?, channel());
    for (kind, name) in [
        (SignalKind::terminate(), Signal::Terminate),
        (SignalKind::interrupt(), Signal::Interrupt),
        (SignalKind::hangup(), Signal::HangUp),
    ] {
        let (mut stream, sender) = (runtime.block_on(async { signal(kind) })?, sender.clone());
        runtime.spawn(async move { while stream.recv().await.is_some() && sender.send(name).is_ok() {} });
    }
    std::thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(signals)
}
