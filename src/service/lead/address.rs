//! The replica that leads stores its address, so that the others' pages can point to it.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::checkpoint::object;
use crate::service::TaskContext;
use crate::status::Replica;

const NAME: &str = "leader.address";
const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct LeaderAddress {
    is_announced: bool,
    tried_at: Option<Instant>,
}

impl LeaderAddress {
    pub fn announce(&mut self, context: &TaskContext) {
        if !self.is_announced && self.is_due() {
            // A store that fails is reported by the checkpoints.
            self.is_announced = object::put(&*context.store, NAME, &this_replica(context)).is_ok();
        }
    }

    pub fn look_up(&mut self, context: &TaskContext) {
        self.is_announced = false;
        if self.is_due() {
            let leader: Result<Option<Replica>> = object::get(&*context.store, NAME);
            context.monitor.status.lock().leader = leader.ok().flatten();
        }
    }

    fn is_due(&mut self) -> bool {
        let is_due = self.tried_at.is_none_or(|at| at.elapsed() > INTERVAL);
        self.tried_at = if is_due { Some(Instant::now()) } else { self.tried_at };
        is_due
    }
}

fn this_replica(context: &TaskContext) -> Replica {
    let (host, listen) = (sysinfo::System::host_name().unwrap_or_default(), context.config.listen);
    let authority = if listen.ip().is_unspecified() { format!("{host}:{}", listen.port()) } else { listen.to_string() };
    Replica { url: format!("http://{authority}/"), host }
}
