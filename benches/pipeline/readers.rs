//! Our readers of JSON, Avro and Protobuf beside well-kept crates, without Kafka or the engine.
//!
//! Ours also turn the values into an event. The crates only find them, which favours the crates.

use std::hint::black_box;
use std::time::Instant;

use apache_avro::reader::datum::GenericDatumReader;
use prost_reflect::DynamicMessage;
use serde::Deserialize;
use streameval::config::Config;
use streameval::decode::{Decoder, Sink};
use streameval::engine::{Event, Rejection};

use crate::contest::spread;
use crate::support::broker::Broker;
use crate::workload::{Format, Workload, registry, schemas};

const RECORDS: u64 = 2000;
const PASSES: usize = 101;
/// The magic byte and the schema's id.
const FRAME: usize = 5;

/// A struct that is known at compile time is a parser's best case. A configured path cannot have one.
#[derive(Deserialize)]
#[expect(dead_code, reason = "the fields are there to be parsed")]
struct Known<'a> {
    id: &'a str,
    model: &'a str,
    version: &'a str,
    prediction: u8,
    score: f64,
    timestamp: u64,
}

struct HasId(bool);

impl Sink for HasId {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.0 = black_box(event).id.is_some();
        Ok(())
    }
}

/// Its name, the traffic that it reads, and how.
type Reader<'a> = (&'a str, &'a Workload, Box<dyn FnMut(&[u8]) + 'a>);

fn ours<'a>(name: &'a str, workload: &'a Workload) -> Reader<'a> {
    let config = Config::parse(&(registry() + &workload.task("default", "")), &[]).unwrap();
    let task = &config.tasks[0];
    let mut decoder = Decoder::for_topic(task, &[&task.predictions], config.registry.as_ref()).unwrap();
    let read = move |record: &[u8]| {
        let mut has_id = HasId(false);
        decoder.decode(Some(record), &(), &mut has_id).unwrap();
        assert!(has_id.0);
    };
    (name, workload, Box::new(read))
}

/// The readers take turns, so that a slow spell of the machine hits them all.
fn time(mut readers: Vec<Reader>) {
    let records = Vec::from_iter(readers.iter().map(|(_, workload, _)| {
        Vec::from_iter(
            (0..RECORDS).map(|number| workload.prediction(&workload.case(number), 1_772_366_400_000 + number)),
        )
    }));
    let mut pass = |((_, _, read), records): (&mut Reader, &Vec<Vec<u8>>)| {
        let began = Instant::now();
        records.iter().for_each(|record| read(record));
        began.elapsed().as_nanos() as f64 / RECORDS as f64
    };
    let passes = Vec::from_iter((0..PASSES).map(|_| Vec::from_iter(readers.iter_mut().zip(&records).map(&mut pass))));
    for (number, (name, ..)) in readers.iter().enumerate() {
        println!("| {name} | {:.0} |", spread(passes.iter().map(|pass| pass[number]))[0]);
    }
}

pub fn readers(_: &Broker) {
    let (schemas, folder) = (schemas(), tempfile::tempdir().unwrap());
    let mut paths = sonic_rs::PointerTree::new();
    ["id", "model", "version", "prediction", "score", "timestamp"].iter().for_each(|key| paths.add_path(&[key]));
    let schema = apache_avro::Schema::parse_str(schemas[0]["schema"].as_str().unwrap()).unwrap();
    let reader = GenericDatumReader::builder(&schema).build().unwrap();
    std::fs::write(folder.path().join("event.proto"), schemas[2]["schema"].as_str().unwrap()).unwrap();
    let pool = protox::Compiler::new([folder.path()]).unwrap().open_file("event.proto").unwrap().descriptor_pool();
    let message = pool.get_message_by_name("Event").unwrap();

    let by_serde = |record: &[u8]| _ = black_box(serde_json::from_slice::<Known>(record).unwrap());
    let by_sonic = |record: &[u8]| _ = black_box(sonic_rs::from_slice::<Known>(record).unwrap());
    let by_paths = |record: &[u8]| _ = black_box(sonic_rs::get_many(record, &paths).unwrap());
    let by_avro = |record: &[u8]| _ = black_box(reader.read_value(&mut &record[FRAME..]).unwrap());
    let by_prost =
        |record: &[u8]| _ = black_box(DynamicMessage::decode(message.clone(), &record[FRAME + 1..]).unwrap());
    for features in [0, 20] {
        println!("\n| With {features} features | Nanoseconds a prediction |\n|---|---|");
        let json = Workload { features, ..Workload::new("readers", 0) };
        let shuffled = Workload { shuffled: true, ..json.clone() };
        let [avro, protobuf] = [Format::Avro, Format::Protobuf].map(|format| Workload { format, ..json.clone() });
        // Only flat records can be shuffled.
        let by_jiter =
            (features == 0).then(|| ours("JSON: ours, by jiter, since the keys are in random order", &shuffled));
        let others: [Reader; _] = [
            ours("JSON: ours, by a layout", &json),
            ("JSON: serde_json into a struct", &json, Box::new(by_serde)),
            ("JSON: sonic-rs into a struct", &json, Box::new(by_sonic)),
            ("JSON: sonic-rs by paths", &json, Box::new(by_paths)),
            ours("Avro: ours", &avro),
            ("Avro: apache-avro", &avro, Box::new(by_avro)),
            ours("Protobuf: ours", &protobuf),
            ("Protobuf: prost-reflect", &protobuf, Box::new(by_prost)),
        ];
        time(by_jiter.into_iter().chain(others).collect());
    }
}
