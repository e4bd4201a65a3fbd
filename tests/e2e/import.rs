//! History from files, and the last days of it from Kafka too.

use fastrand::Rng;

use crate::support::model::{Event, Setting};
use crate::support::process::output;
use crate::support::service::{Service, command};
use crate::support::{eventually, expect, now};
use crate::{LITTLE_MEMORY, World};

const DAY: u32 = 86_400;
const FRAUD: Setting = Setting { horizon: 60 * DAY, wait: Some(5 * DAY), default_outcome: Some(0) };

#[test]
fn after_an_import_old_predictions_wait_and_a_drop_pages_on_the_first_day() {
    let (mut world, mut rng, end) = (World::new(2, 2), Rng::with_seed(2), now() - 600);
    let mut events = Vec::new();
    for (id, at) in (0..).zip((end - 30 * DAY..end).step_by(30)) {
        let (is_fraud, recall) = (id % 2 == 0, if at > end - DAY / 2 { 0.3 } else { 0.8 });
        events.push(Event { id, at, class: (is_fraud && rng.f64() < recall).into(), model: Some(0) });
        events.extend(is_fraud.then_some(Event { id, at: at + 60, class: 1, model: None }));
    }
    events.sort_by_key(|event| event.at);
    let config = LITTLE_MEMORY.to_owned() + &world.config(&format!("windows = ['60d']\n{}", FRAUD.toml()));
    let import = || {
        let (mut import, file) = command("import", &config);
        for is_prediction in [true, false] {
            let exported = events.iter().filter(|event| event.model.is_some() == is_prediction && event.at < end - DAY);
            let path = world.state.path().join(is_prediction.to_string());
            std::fs::write(&path, exported.map(|event| event.json() + "\n").collect::<String>()).unwrap();
            import.arg(path);
        }
        (import, file)
    };
    let [(mut first, _first), (mut second, _second)] = [import(), import()];
    assert!(output(&mut first).contains("Imported into"));

    // Retention has removed all but three days.
    world.send(&events[..100]);
    world.delete_records();
    let recent = events.partition_point(|event| event.at < end - 3 * DAY);
    world.send(&events[recent..]);
    let chargeback = Event { id: 1001, at: end + 60, class: 1, model: None };
    world.send(std::slice::from_ref(&chargeback));
    events.push(chargeback);

    let service = Service::start(&config);
    eventually("exact counts", || {
        let metrics = service.scrape();
        let clock = metrics.sum("clock_timestamp_seconds") as u32;
        expect((clock > end - DAY / 4, metrics.cells("")), (true, FRAUD.cells(&events, 0..=clock)))
    });
    assert_eq!(service.scrape().sum("withheld_defaults"), 0.0);
    assert!(String::from_utf8(second.output().unwrap().stderr).unwrap().contains("stop every replica first"));
    eventually("the alert", || {
        let metrics = service.scrape();
        expect(
            metrics.get(r#"alert_baseline{alert="RecallDrop"}"#).map(|baseline| (baseline * 10.0).round()),
            Some(8.0),
        )
    });
}
