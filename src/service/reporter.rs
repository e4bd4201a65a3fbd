//! Writes each new diagnosis to the log.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::diagnosis::Advice;
use crate::export::terminal::printable;
use crate::status::Monitors;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(3);
/// Looking may take this fraction of the time.
const SHARE: u32 = 400;
const LONGEST_INTERVAL: Duration = Duration::from_secs(120);

pub fn log_diagnoses(monitors: &Monitors) -> ! {
    let (mut current, mut interval) = (BTreeSet::new(), SHORTEST_INTERVAL);
    loop {
        std::thread::sleep(interval);
        let (began, earlier) = (Instant::now(), std::mem::take(&mut current));
        let monitor = monitors.borrow().clone();
        for task in &monitor.tasks {
            let view = task.view();
            for diagnosis in view.diagnoses().into_iter().filter(|diagnosis| !diagnosis.is_logged_at_its_source()) {
                let subject = (view.task.name.clone(), diagnosis.subject());
                if !earlier.contains(&subject) {
                    let text = diagnosis.explain(view.task, Advice::Keys);
                    tracing::warn!(task = view.task.name, "{}", printable(&text));
                }
                current.insert(subject);
            }
        }
        interval = (began.elapsed() * SHARE).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
    }
}
