//! Tells what happened in the simulated weeks. The alerts in it are those that the detector opened on them.

use super::traffic::{BROKEN_FOR, HISTORY};
use crate::detect::Transition;
use crate::diagnosis::duration;
use crate::engine::Seconds;
use crate::export::alerts;
use crate::export::terminal::time;

/// Its paragraphs, in the order of their times.
pub fn tell(breaks_at: Seconds, transitions: &[Transition]) -> Vec<String> {
    let mut events = vec![
        (
            breaks_at + BROKEN_FOR - HISTORY,
            "Two models begin to score risky payments. What the champion flags is reviewed within minutes.\n\
             The fraud that it misses comes back days later, as chargebacks."
                .into(),
        ),
        (breaks_at, "A feature breaks for the champion, in Germany only. No chargeback shows it yet.".into()),
    ];
    events.extend(transitions.iter().map(|Transition { alert, of, at, findings }| {
        let (name, after) = (alert.name(), duration(at.saturating_sub(breaks_at)));
        let headline = match (findings.is_empty(), alert.is_warning()) {
            (true, _) => format!("{name} closes for {of}."),
            _ if *at < breaks_at => format!("{name} opens for {of}."),
            (_, true) => format!("The early warning: {name} opens for {of}, {after} after the break."),
            (_, false) => format!("The page: {name} opens for {of}, {after} after the break."),
        };
        let slices = findings.iter().map(|finding| format!("\n{}.", alerts::of_finding(*alert, finding)));
        (*at, headline + &String::from_iter(slices))
    }));
    events.sort_by_key(|&(at, _)| at);
    events.into_iter().map(|(at, text)| format!("{}\n  {}\n\n", time(at), text.replace('\n', "\n  "))).collect()
}
