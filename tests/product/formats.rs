//! Avro, Protobuf and JSON Schema, through a registry on loopback.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use serde_json::json;
use streameval::decode::Envelope;
use streameval::engine::Stream::Predictions;

use crate::harness::{Kafka, NOW, Pipeline, seeded};
use crate::support::encode::{avro_long, avro_text, frame, proto_bytes, proto_double, proto_number};
use crate::support::http;
use crate::support::metrics::Metrics;

const AVRO: &str = r#"{"type": "record", "name": "Scored", "namespace": "shop", "fields": [
    {"name": "meta", "type": "shop.Meta"},
    {"name": "features", "type": {"type": "map", "values": "double"}},
    {"name": "prediction", "type": ["null", "int"]},
    {"name": "outcome", "type": {"type": "enum", "name": "Compatibility", "symbols": ["no", "yes"]}},
    {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "padding", "type": {"type": "array", "items": "null"}},
    {"name": "next", "type": ["null", "Scored"]}]}"#;
const AVRO_META: &str =
    r#"{"type": "record", "name": "Meta", "namespace": "shop", "fields": [{"name": "model_name", "type": "string"}]}"#;
const AVRO_EVOLVED: &str = r#"{"type": "record", "name": "Scored", "fields": [
    {"name": "outcome", "type": "boolean"},
    {"name": "score", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}}]}"#;
const PROTO: &str = r#"syntax = "proto3"; package shop;
    import "meta.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto"; import "google/type/latlng.proto";
    message Other { int32 x = 1; }
    message Batch { message Scored {
        Meta meta = 1; int32 prediction = 2; optional bool outcome = 3; google.protobuf.Timestamp timestamp = 4; double score = 5;
        map<string, string> tags = 6; repeated int64 rows = 7; google.protobuf.Struct extra = 8; Scored next = 9; google.type.LatLng place = 10;
    } }"#;
const PROTO_META: &str = r#"syntax = "proto3"; package shop; message Meta { string model_name = 1; }"#;

fn registry(status: Arc<AtomicU16>) -> u16 {
    http::serve(move |request, _| {
        let reference = |name, subject| json!([{ "name": name, "subject": subject, "version": 1 }]);
        let found = match request.uri.path() {
            _ if status.load(Ordering::Relaxed) != 200 => return (status.load(Ordering::Relaxed), "{}".into()),
            _ if request.headers.get("authorization").is_none_or(|login| login != "Basic bWU6MDA3") => {
                return (401, "{}".into());
            }
            "/schemas/ids/1" | "/schemas/guids/07070707-0707-0707-0707-070707070707" => {
                json!({ "schema": AVRO, "references": reference("shop.Meta", "avro/meta") })
            }
            "/schemas/ids/2" => json!({ "schema": AVRO_EVOLVED }),
            "/schemas/ids/3" => {
                json!({ "schemaType": "PROTOBUF", "schema": PROTO, "references": reference("meta.proto", "proto-meta") })
            }
            "/schemas/ids/4" => json!({ "schemaType": "JSON", "schema": "{}" }),
            "/subjects/avro%2Fmeta/versions/1" => json!({ "schema": AVRO_META }),
            "/subjects/proto%2Dmeta/versions/1" | "/subjects/proto-meta/versions/1" => json!({ "schema": PROTO_META }),
            _ => return (404, json!({ "error_code": 40403 }).to_string()),
        };
        (200, found.to_string())
    })
}

static HEALTHY: LazyLock<u16> = LazyLock::new(|| registry(Arc::new(AtomicU16::new(200))));

fn pipeline(port: u16, settings: &str) -> Pipeline {
    let registry =
        format!("schema_registry = {{ url = 'http://127.0.0.1:{port}', username = 'me', password = '007' }}");
    Pipeline::from_config(
        &format!("{registry}\n[tasks.default]\npredictions.model = 'meta.model_name'\n{settings}"),
        NOW,
    )
}

fn avro_body(padding: i64) -> Vec<u8> {
    let features = [avro_long(-1), avro_long(10), avro_text("x"), 1.5_f64.to_le_bytes().into(), avro_long(0)].concat();
    let padding = if padding > 0 { avro_long(padding) } else { Vec::new() };
    [
        avro_text("m"),
        features,
        avro_long(1),
        avro_long(0),
        avro_long(1),
        avro_long(i64::from(NOW - 1000) * 1_000_000),
        padding,
        avro_long(0),
        avro_long(0),
    ]
    .concat()
}

/// The prediction, 0, is not on the wire.
fn proto_body() -> Vec<u8> {
    let timestamp = [proto_number(1, u64::from(NOW - 1000)), proto_number(2, 5)].concat();
    let tag = [proto_bytes(1, "country"), proto_bytes(2, "DE")].concat();
    let extra = proto_bytes(1, [proto_bytes(1, "plan"), proto_bytes(2, proto_bytes(3, "pro"))].concat());
    let fields =
        [proto_bytes(1, proto_bytes(1, "m")), proto_number(3, 1), proto_bytes(4, timestamp), proto_double(5, 0.25)];
    [
        fields.concat(),
        proto_bytes(6, tag),
        proto_bytes(7, [4, 5]),
        proto_number(7, 6),
        proto_bytes(8, extra),
        proto_number(99, 1),
    ]
    .concat()
}

const NESTED_MESSAGE: [u8; 3] = [4, 2, 0];

#[track_caller]
fn assert_missed_positives(metrics: &Metrics, pairs: u64) {
    assert_eq!(metrics.cells(r#"window="1h""#), [(("m".into(), 1, 0), pairs)].into());
    assert_eq!((metrics.sum(r#"pairs{window="5m"}"#), metrics.sum("rejected_total")), (0.0, 0.0));
}

#[test]
fn avro_is_read_with_references_unions_and_the_id_in_either_place() {
    let mut pipeline = pipeline(*HEALTHY, "predictions.format = 'avro'");
    pipeline.predict([frame(1), avro_body(0)].concat());
    for header in [frame(1), [&[1][..], &[7; 16]].concat()] {
        pipeline.send(
            Predictions,
            avro_body(3),
            &Kafka { headers: &[("__value_schema_id", &header)], ..Kafka::default() },
        );
    }
    assert_missed_positives(&pipeline.metrics(), 3);
    let evolved = pipeline.predict([frame(2), vec![1], avro_long(1), vec![75]].concat()).metrics();
    assert_eq!(evolved.get(r#"brier{window="5m",model="default"}"#), Some(0.0625));
}

#[test]
fn protobuf_is_read_with_nested_messages_zeros_maps_and_well_known_types() {
    let mut pipeline =
        pipeline(*HEALTHY, "predictions.format = 'protobuf'\nsegments = ['tags.country', 'extra.plan', 'rows[2]']");
    let header = [frame(3), NESTED_MESSAGE.into()].concat();
    pipeline.predict([header.clone(), proto_body()].concat());
    let metrics = pipeline
        .send(Predictions, proto_body(), &Kafka { headers: &[("__value_schema_id", &header)], ..Kafka::default() })
        .metrics();
    assert_missed_positives(&metrics, 2);
    assert_eq!(
        ["DE", "pro", "6"].map(|value| metrics.sum(&format!(r#"segment_confusion{{window="1h",value="{value}"}}"#))),
        [2.0; 3]
    );
}

#[test]
fn protobuf_is_read_from_a_local_file_or_descriptor_set() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("meta.proto"), PROTO_META).unwrap();
    std::fs::write(
        path("scored.proto"),
        PROTO.replace("import \"google/type/latlng.proto\";", "").replace("google.type.LatLng place = 10;", ""),
    )
    .unwrap();
    let mut compiler = protox::Compiler::new([folder.path()]).unwrap();
    std::fs::write(
        path("scored.desc"),
        compiler.include_imports(true).open_file("scored.proto").unwrap().encode_file_descriptor_set(),
    )
    .unwrap();
    for file in ["scored.proto", "scored.desc"] {
        let mut pipeline = Pipeline::new(&format!(
            "[tasks.default.predictions]\nformat = 'protobuf'\nproto = {:?}\nmessage = 'shop.Batch.Scored'\nmodel = 'meta.modelName'",
            path(file)
        ));
        assert_missed_positives(
            &pipeline.predict(proto_body()).predict([frame(9), NESTED_MESSAGE.into(), proto_body()].concat()).metrics(),
            2,
        );
    }
}

#[test]
fn json_schema_records_need_no_registry() {
    let metrics = Pipeline::new("").predict([&frame(4)[..], br#"{"prediction":1,"outcome":1}"#].concat()).metrics();
    assert_eq!(metrics.get(r#"pairs{window="5m"}"#), Some(1.0));
}

#[test]
fn a_registry_outage_holds_a_record_and_an_unknown_id_rejects_it() {
    let status = Arc::new(AtomicU16::new(200));
    let (mut pipeline, record) =
        (pipeline(registry(status.clone()), "predictions.format = 'avro'"), [frame(1), avro_body(0)].concat());
    for outage in [500, 503, 404, 401, 429] {
        status.store(outage, Ordering::Relaxed);
        assert!(pipeline.try_send(Predictions, Some(&record), &Kafka::default()).is_err(), "{outage}");
    }
    status.store(200, Ordering::Relaxed);
    assert_missed_positives(&pipeline.predict(&record).metrics(), 1);

    assert!(pipeline.try_send(Predictions, Some(&frame(99)), &Kafka { fresh: true, ..Kafka::default() }).is_err());
    assert_eq!(pipeline.predict(frame(99)).metrics().sum(r#"rejected_total{reason="malformed"}"#), 1.0);
}

#[test]
fn records_that_claim_endless_work_are_rejected() {
    let mut pipeline = pipeline(*HEALTHY, "predictions.format = 'avro'\nsegments = ['next.next.score']");
    let level = avro_body(0);
    let chain = [&level[..level.len() - 1], &avro_long(1)].concat().repeat(1000);
    pipeline
        .predict([frame(1), avro_body(i64::MAX)].concat())
        .predict([frame(1), chain].concat())
        .predict([frame(3), avro_long(i64::MAX)].concat());
    assert_eq!(pipeline.metrics().sum(r#"rejected_total{reason="malformed"}"#), 3.0);
}

fn mutated(record: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"\0\x01\x7f\x80\xff[]{}\",:\\e-.9"[..])];
    prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, prop::collection::vec(byte, 0..12)), 0..4)
        .prop_map(move |edits| {
            let mut record = record.clone();
            for (place, removed, inserted) in edits {
                let start = place.index(record.len() + 1);
                record.splice(start..(start + removed).min(record.len()), inserted);
            }
            record
        })
}

#[test]
fn no_bytes_make_a_decoder_panic_hang_or_allocate_much() {
    let json = br#"{"meta":{"model_name":"m\u00e9"},"rows":[1,[2]],"score":1e-3,"outcome":true,"timestamp":"2026-03-01 06:58:00 -0500"}"#.to_vec();
    for (format, prefix, body) in [
        ("json", Vec::new(), json),
        ("avro", frame(1), avro_body(2)),
        ("protobuf", frame(3), [NESTED_MESSAGE.into(), proto_body()].concat()),
    ] {
        let mut pipeline = pipeline(
            *HEALTHY,
            &format!(
                "predictions.format = '{format}'\nsegments = ['rows[1]', 'extra.plan', 'next.score', 'features.x']"
            ),
        );
        pipeline.predict([&prefix[..], &body].concat());
        let pipeline = std::cell::RefCell::new(pipeline);
        proptest!(seeded(3000), |(body in prop_oneof![4 => mutated(body), 1 => any::<Vec<u8>>()])| {
            let used = allocation_counter::measure(|| { pipeline.borrow_mut().predict([&prefix[..], &body].concat()); });
            prop_assert!(used.bytes_max < 1 << 20, "{used:?}");
        });
        assert_eq!(pipeline.borrow_mut().metrics().sum("events_total"), 3001.0, "{format}");
    }
}

#[test]
fn no_bytes_make_the_readers_of_lists_tensors_and_inner_json_panic() {
    let record = br#"{"y":[1,[0]],"t":{"shape":[2,3],"data":[0.1,0.2,0.7,1,0,0]},"log":"{\"p\":[{\"label\":\"1\",\"score\":0.5}],\"at\":\"01/03/2026\"}","set":"['0', '2']","outcome":[1]}"#;
    for settings in [
        "predictions = { each = 'y', scores = 't.data[$row]', where = { 'y[*]' = 1 } }",
        "predictions = { scores = 'log.p', timestamp = 'log.at', timestamp_format = '%d/%m/%Y', class_map = { 1 = '2' } }",
        "multilabel = true\npredictions = { prediction = 'set', outcome = 'log.p[*].label', scores = 't' }",
    ] {
        let pipeline = std::cell::RefCell::new(Pipeline::new(&format!("classes = [0, 1, 2]\n{settings}")));
        proptest!(seeded(3000), |(body in mutated(record.to_vec()))| {
            let used = allocation_counter::measure(|| { pipeline.borrow_mut().predict(&body); });
            prop_assert!(used.bytes_max < 1 << 20, "{used:?}");
        });
        assert!(pipeline.borrow_mut().metrics().sum("events_total") >= 3000.0);
    }
}

#[test]
fn a_path_goes_into_an_avro_key_and_lists_come_from_avro_and_protobuf() {
    struct Keyed(Vec<u8>);

    impl Envelope for Keyed {
        fn key(&self) -> Option<&[u8]> {
            Some(&self.0)
        }
    }
    let mut keyed = pipeline(*HEALTHY, "predictions.id = '$key.meta.model_name'");
    let record = format!(r#"{{"prediction":1,"timestamp":{NOW}}}"#);
    keyed.decode(0, Some(record.as_bytes()), &Keyed([frame(1), avro_body(0)].concat())).unwrap();
    assert_eq!(keyed.resolve(r#"{"id":"m","outcome":1}"#).metrics().sum(r#"pairs{window="5m"}"#), 1.0);

    for (format, field, record, likeliest) in [
        ("avro", "features", [frame(1), avro_body(0)].concat(), "x"),
        ("protobuf", "rows", [frame(3), NESTED_MESSAGE.into(), proto_body()].concat(), "2"),
    ] {
        let fields = format!("format = '{format}'\npredictions.scores = '{field}'\npredictions.prediction = 'none'");
        let metrics = pipeline(*HEALTHY, &format!("classes = 'auto'\npredictions.{fields}")).predict(record).metrics();
        assert_eq!(metrics.sum(&format!(r#"predictions{{window="1h",class="{likeliest}"}}"#)), 1.0, "{format}");
    }
}
