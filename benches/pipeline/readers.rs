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

struct Events(u64);

impl Sink for Events {
    fn event(&mut self, event: &Event) -> Result<(), Rejection> {
        self.0 += u64::from(black_box(event).id.is_some());
        Ok(())
    }
}

fn time(name: &str, records: &[Vec<u8>], mut read: impl FnMut(&[u8])) {
    let pass = |_| {
        let began = Instant::now();
        records.iter().for_each(|record| read(record));
        began.elapsed().as_nanos() as f64 / records.len() as f64
    };
    println!("| {name} | {:.0} |", spread((0..301).map(pass))[0]);
}

/// Times our reader, and returns the records.
fn ours(name: &str, workload: &Workload) -> Vec<Vec<u8>> {
    let records = Vec::from_iter(
        (0..RECORDS).map(|number| workload.prediction(&workload.case(number), 1_772_366_400_000 + number)),
    );
    let config = Config::parse(&(registry() + &workload.task("default", "")), &[]).unwrap();
    let task = &config.tasks[0];
    let mut decoder = Decoder::for_topic(task, &[&task.predictions], config.registry.as_ref()).unwrap();
    let mut events = Events(0);
    time(name, &records, |record| decoder.decode(Some(record), &(), &mut events).unwrap());
    assert_eq!(events.0, 301 * RECORDS);
    records
}

pub fn readers(_: &Broker) {
    println!("\n| | Nanoseconds a prediction |\n|---|---|");
    let (usual, schemas) = (Workload::new("readers", 0), schemas());
    let json = ours("JSON: ours, by a layout", &usual);
    ours("JSON: ours, by jiter, since the keys are in random order", &Workload { shuffled: true, ..usual.clone() });
    time("JSON: serde_json into a struct", &json, |record| {
        _ = black_box(serde_json::from_slice::<Known>(record).unwrap())
    });
    time("JSON: sonic-rs into a struct", &json, |record| _ = black_box(sonic_rs::from_slice::<Known>(record).unwrap()));
    let mut paths = sonic_rs::PointerTree::new();
    ["id", "model", "version", "prediction", "score", "timestamp"].iter().for_each(|key| paths.add_path(&[key]));
    time("JSON: sonic-rs by paths", &json, |record| _ = black_box(sonic_rs::get_many(record, &paths).unwrap()));

    let avro = ours("Avro: ours", &Workload { format: Format::Avro, ..usual.clone() });
    let schema = apache_avro::Schema::parse_str(schemas[0]["schema"].as_str().unwrap()).unwrap();
    let reader = GenericDatumReader::builder(&schema).build().unwrap();
    time("Avro: apache-avro", &avro, |record| _ = black_box(reader.read_value(&mut &record[FRAME..]).unwrap()));

    let protobuf = ours("Protobuf: ours", &Workload { format: Format::Protobuf, ..usual });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("event.proto"), schemas[2]["schema"].as_str().unwrap()).unwrap();
    let pool = protox::Compiler::new([folder.path()]).unwrap().open_file("event.proto").unwrap().descriptor_pool();
    let message = pool.get_message_by_name("Event").unwrap();
    time("Protobuf: prost-reflect", &protobuf, |record| {
        black_box(DynamicMessage::decode(message.clone(), &record[FRAME + 1..]).unwrap());
    });
}
