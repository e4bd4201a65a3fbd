//! `streameval import`, and what a shard then finds. `tests/e2e` has it beside Kafka.

use std::fs::{self, File};
use std::path::Path;

use streameval::checkpoint::{Archive, open_store};
use streameval::engine::Stream;
use tempfile::TempDir;

use crate::harness::{Kafka, Pipeline};
use crate::store::restored;
use crate::support::model::{Event, Setting, traffic};
use crate::support::now;
use crate::support::service::command;

const DAY: u32 = 86_400;
const FRAUD: Setting = Setting { horizon: 60 * DAY, wait: Some(10 * DAY), default_outcome: Some(0) };

struct Site {
    folder: TempDir,
    config: String,
}

impl Site {
    fn new(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config =
            format!("state = {:?}\n[tasks.default]\nwindows = ['90d']\n{settings}", folder.path().join("state"));
        Self { folder, config }
    }

    /// Whether it succeeded, and all that it said.
    fn import(&self, files: &[String]) -> (bool, String) {
        let (mut import, _config) = command("import", &format!("max_memory = '1MB'\n{}", self.config));
        for (number, content) in files.iter().enumerate() {
            let path = self.folder.path().join(number.to_string());
            fs::write(&path, content).unwrap();
            import.arg(path);
        }
        let done = import.output().unwrap();
        (done.status.success(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn import_events(&self, events: &[Event]) -> String {
        let lines = |predictions| events.iter().filter(move |event| event.model.is_some() == predictions);
        let (succeeded, said) =
            self.import(&[true, false].map(|stream| lines(stream).map(|event| event.json() + "\n").collect()));
        assert!(succeeded, "{said}");
        said
    }

    fn task_folder(&self) -> impl AsRef<Path> {
        self.folder.path().join("state/streameval/default")
    }

    fn stored(&self) -> Vec<(String, Vec<u8>)> {
        let paths = fs::read_dir(self.task_folder()).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.map(|path| (path.display().to_string(), fs::read(path).unwrap())).collect();
        files.sort();
        files
    }

    fn shard(&self) -> Pipeline {
        let mut pipeline = Pipeline::from_config(&self.config, 0);
        let store = open_store(self.folder.path().join("state").to_str().unwrap(), "streameval", "default").unwrap();
        pipeline.engine = restored(&mut Archive::new(store, None), &pipeline.task.rules, usize::MAX).1;
        pipeline
    }
}

/// Its outcomes begin with its predictions.
fn history(ids: u32, end: u32) -> Vec<Event> {
    let mut events = traffic(&mut fastrand::Rng::with_seed(4), 0..ids, end - 80 * DAY..=end, 20 * DAY, 2);
    events.push(Event { id: ids, at: end - 80 * DAY, class: 1, model: None });
    events
}

#[test]
fn history_beyond_memory_counts_once_however_often_it_is_imported_or_read() {
    let (site, end) = (Site::new(&FRAUD.toml()), now() - 60);
    let events = history(15_000, end);
    let early: Vec<_> = events.iter().filter(|event| event.at < end - 30 * DAY).cloned().collect();
    site.import_events(&early);
    site.import_events(&events);
    let said = site.import_events(&events);
    assert_eq!(said.split_whitespace().skip_while(|&word| word != "predictions").nth(1), Some("0"), "{said}");
    assert_eq!(site.stored().iter().filter(|(name, _)| name.ends_with(".detector")).count(), 1);

    let mut shard = site.shard();
    assert!(shard.engine.disk_bytes() > 0);
    assert_eq!(shard.metrics().cells(""), FRAUD.cells(&events, 0..=end));
    events.iter().filter(|event| event.at > end - 3 * DAY).for_each(|event| shard.feed(event));
    shard.engine.advance(end + 10 * DAY);
    assert_eq!(shard.metrics().cells(""), FRAUD.cells(&events, 0..=end + 10 * DAY));
}

#[test]
fn pairs_without_an_id_count_once_by_their_times() {
    let (site, end) = (Site::new("outcomes.topic = ''"), now() - 600);
    let file = format!("prediction,outcome,timestamp\n1,1,{}\n0,1,{end}\n", end - DAY);
    assert!(site.import(std::slice::from_ref(&file)).0 && site.import(&[file]).0);
    let mut shard = site.shard();
    for at in [end, end + 1] {
        shard.send(
            Stream::Predictions,
            r#"{"prediction":0,"outcome":1}"#,
            &Kafka { timestamp: Some(at), ..Kafka::default() },
        );
    }
    assert_eq!(shard.metrics().sum("pairs"), 3.0);
}

#[test]
fn an_import_that_fails_or_is_refused_changes_nothing() {
    let (site, end) = (Site::new(""), now() - 60);
    site.import_events(&history(100, end));
    let before = site.stored();
    let rows = |class: &str| (0..40_000).map(|id| format!("n{id},{class},{end}\n")).collect::<String>();
    for (files, cause) in [
        (vec![format!("id,prediction,timestamp\n{}{}", rows("1"), rows("maybe"))], "class"),
        (vec![format!("id,prediction,timestamp\n{}\"\n{}", rows("1"), rows("1"))], "quote"),
        (vec!["id,prediction\n1,1\n".into()], "timestamp"),
        (vec!["id,prediction,timestamp\n1,1,2001-01-01\n".into()], "too old"),
    ] {
        let (succeeded, said) = site.import(&files);
        assert!(!succeeded && said.contains(cause), "{said}");
        assert!(site.stored() == before, "{cause}");
    }
    let service = File::open(site.task_folder()).unwrap();
    service.lock_shared().unwrap();
    assert!(site.import(&[format!("id,prediction,timestamp\n1,1,{end}\n")]).1.contains("stop every replica first"));
}
