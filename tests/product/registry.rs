//! Ids that name no schema, and schemas that only a registry would accept.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use streameval::engine::Stream::Predictions;

use crate::harness::{Kafka, NOW, Pipeline};
use crate::support::encode::{avro_long, avro_text, frame, proto_bytes, proto_number};
use crate::support::http;

const PLAIN_404: (u16, &str) = (404, r#"{"error_code": 404, "message": "HTTP 404 Not Found"}"#);
const NO_SUCH_SCHEMA: (u16, &str) = (404, r#"{"error_code": 40403}"#);
const PAIR: &str = r#"{"type": "record", "name": "Pair", "fields": [{"name": "prediction", "type": "int"}, {"name": "outcome", "type": "int"}]}"#;

fn pipeline(answer: impl Fn(&str) -> (u16, String) + Send + Sync + 'static) -> Pipeline {
    let port = http::serve(move |request, _| answer(request.uri.path()));
    let config = format!("schema_registry.url = 'http://127.0.0.1:{port}'\ntasks.default.predictions.format = 'avro'");
    Pipeline::from_config(&config, NOW)
}

/// The registry knows the id 1, and refuses the rest. Also gives the count of its requests.
fn knowing_one((status, refusal): (u16, &'static str)) -> (Pipeline, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let pipeline = pipeline(move |path| {
        count.fetch_add(1, Ordering::Relaxed);
        match path {
            "/schemas/ids/1" => (200, json!({ "schema": PAIR, "references": null }).to_string()),
            "/subjects" => (200, "[]".into()),
            _ => (status, refusal.into()),
        }
    });
    (pipeline, requests)
}

fn pair() -> Vec<u8> {
    [frame(1), avro_long(1), avro_long(1)].concat()
}

fn guid(number: u128) -> Vec<u8> {
    [&[1][..], &number.to_be_bytes()].concat()
}

fn waits(pipeline: &mut Pipeline, record: &[u8], fresh: bool) -> bool {
    pipeline.try_send(Predictions, Some(record), &Kafka { fresh, ..Kafka::default() }).is_err()
}

fn pairs_and_rejected(pipeline: &mut Pipeline) -> (f64, f64) {
    let metrics = pipeline.metrics();
    (metrics.sum(r#"pairs{window="1h"}"#), metrics.sum("rejected_total"))
}

#[test]
fn whatever_a_working_registry_refuses_for_good_is_rejected() {
    for refusal in [PLAIN_404, (404, ""), (400, "{}"), (405, ""), (422, r#"{"error_code": 42201}"#), (200, "{}")] {
        let (mut pipeline, _) = knowing_one(refusal);
        pipeline.predict(guid(7)).predict(frame(2)).predict(frame(u32::MAX)).predict(pair()).predict(frame(3));
        assert_eq!(pairs_and_rejected(&mut pipeline), (1.0, 4.0), "{refusal:?}");
    }
}

#[test]
fn a_denied_id_waits_until_another_shows_that_the_login_works() {
    let (mut pipeline, _) = knowing_one((403, r#"{"error_code": 40301}"#));
    assert!(waits(&mut pipeline, &frame(2), false));
    assert_eq!(pairs_and_rejected(pipeline.predict(pair()).predict(frame(2))), (1.0, 1.0));
}

#[test]
fn records_wait_for_a_proxy_or_a_registry_in_trouble() {
    for (status, body) in [PLAIN_404, (404, "<html>"), (200, "<html>"), (200, "{}"), (400, ""), (403, "")] {
        let mut pipeline = pipeline(move |_| (status, body.into()));
        assert!(waits(&mut pipeline, &pair(), false) && waits(&mut pipeline, &guid(7), false), "{status} {body}");
    }
    for status in [401, 408, 429, 500, 503] {
        assert!(waits(&mut knowing_one((status, "{}")).0, &frame(2), false), "{status}");
    }
}

#[test]
fn a_registry_that_has_just_come_back_costs_no_record() {
    let requests = AtomicUsize::new(0);
    let mut pipeline = pipeline(move |path| match (requests.fetch_add(1, Ordering::Relaxed), path) {
        (0, _) => (404, String::new()),
        (_, "/schemas/types") => (200, r#"["AVRO"]"#.into()),
        _ => (200, json!({ "schema": PAIR }).to_string()),
    });
    assert_eq!(pairs_and_rejected(pipeline.predict(pair())), (1.0, 0.0));
}

#[test]
fn a_flood_of_junk_ids_takes_few_requests_and_no_good_schema() {
    let ((mut pipeline, requests), mut rng) = (knowing_one(PLAIN_404), fastrand::Rng::with_seed(1));
    for _ in 0..15_000 {
        pipeline.predict(frame(rng.u32(..))).predict(guid(rng.u128(..)));
    }
    assert_eq!(pairs_and_rejected(pipeline.predict(pair())), (1.0, 30_000.0));
    assert!(requests.load(Ordering::Relaxed) < 2000, "{requests:?}");

    let (mut pipeline, requests) = knowing_one(NO_SUCH_SCHEMA);
    (1..11_000).fold(pipeline.predict(pair()), |pipeline, id| pipeline.predict(frame(id + 1)));
    let before = requests.load(Ordering::Relaxed);
    pipeline.predict(pair());
    assert_eq!((before, requests.load(Ordering::Relaxed)), (11_000, 11_000));
}

#[test]
fn fresh_junk_is_waited_for_once() {
    let (mut pipeline, _) = knowing_one(NO_SUCH_SCHEMA);
    assert!(!waits(&mut pipeline, &frame(2_000_000_000), true));
    assert!(waits(&mut pipeline, &frame(2), true) && waits(&mut pipeline, &frame(2), true));
    assert!(!waits(&mut pipeline, &frame(2), false));
    assert!((2..20).all(|id| !waits(&mut pipeline, &frame(id), true)));
}

/// What becomes of one record of this schema.
fn read(registered: Value, body: &[u8]) -> (f64, f64) {
    let mut pipeline = pipeline(move |_| (200, registered.to_string()));
    pairs_and_rejected(pipeline.predict([&frame(1), body].concat()))
}

fn read_proto(schema: &str, body: &[u8]) -> (f64, f64) {
    read(json!({ "schemaType": "PROTOBUF", "schema": schema }), &[&[0], body].concat())
}

const COUNTED: (f64, f64) = (1.0, 0.0);
const REJECTED: (f64, f64) = (0.0, 1.0);

#[test]
fn avro_names_and_defaults_are_not_checked() {
    let schema = json!({ "type": "record", "name": "1st", "namespace": "my-shop.eu", "fields": [
        { "name": "trace-id", "type": { "type": "string", "logicalType": "uuid" }, "default": "" },
        { "name": "größe", "type": ["null", "long"], "default": "null" },
        { "name": "price", "type": { "type": "bytes", "logicalType": "decimal" }, "default": null },
        { "name": "tier", "type": { "type": "enum", "name": "Tier", "symbols": ["top-1", "n/a"], "default": "?" } },
        { "name": "again", "type": { "type": "my-shop.eu.Tier" } },
        { "name": "tag", "type": { "type": "fixed", "name": "Tag", "namespace": "", "size": 1 } },
        { "name": "other-tag", "type": "Tag" },
        { "name": "prediction", "type": { "type": "int", "logicalType": "unheard-of" }, "default": "one" },
        { "name": "outcome", "type": "boolean", "default": null }] });
    let body = [avro_text("a"), avro_long(0), avro_text("b"), vec![2, 0, 9, 9], avro_long(1), vec![1]].concat();
    assert_eq!(read(json!({ "schema": schema.to_string() }), &body), COUNTED);
}

#[test]
fn avro_schemas_that_cannot_be_read_by_reject_their_records() {
    let nested = format!("{}\"int\"{}", r#"{"type":"array","items":"#.repeat(20_000), "}".repeat(20_000));
    let endless = r#"{"type": "record", "name": "A", "fields": [{"name": "a", "type": "A"}]}"#;
    for schema in ["", "7", r#""Undefined""#, r#"[["int"]]"#, r#"{"type": "fixed", "name": "F"}"#, &nested, endless] {
        assert_eq!(read(json!({ "schema": schema }), &[0, 0, 0]), REJECTED);
    }
}

/// With `prediction` left out, a record counts only if that means zero.
#[test]
fn protobuf_editions_are_read_with_their_field_presence() {
    let (explicit, implicit, body) = (1, 2, proto_number(2, 1));
    for (of_file, of_field, wanted) in
        [(0, 0, REJECTED), (implicit, 0, COUNTED), (0, implicit, COUNTED), (implicit, explicit, REJECTED)]
    {
        let option = |presence, before, after| match presence {
            0 => String::new(),
            _ => {
                format!("{before}features.field_presence = {}{after}", ["EXPLICIT", "IMPLICIT"][presence as usize - 1])
            }
        };
        let source = format!(
            "// Scores.\nedition = \"2023\"; {} message Pair {{ int32 prediction = 1 {}; int32 outcome = 2; }}",
            option(of_file, "option ", ";"),
            option(of_field, "[", "]")
        );
        assert_eq!(read_proto(&source, &body), wanted, "{source}");

        let options = |features, presence| proto_bytes(8, proto_bytes(features, proto_number(1, presence)));
        let int32 = |name, number, presence| {
            let field = [proto_bytes(1, name), proto_number(3, number), proto_number(4, 1), proto_number(5, 5)];
            proto_bytes(2, [field.concat(), options(21, presence)].concat())
        };
        let message = [proto_bytes(1, "Pair"), int32("prediction", 1, of_field), int32("outcome", 2, 0)].concat();
        let edition = [proto_bytes(12, "editions"), proto_number(14, 1000)].concat();
        let file = [proto_bytes(1, "pair.proto"), proto_bytes(4, message), options(50, of_file), edition].concat();
        assert_eq!(read_proto(&BASE64_STANDARD.encode(&file), &body), wanted, "descriptor of {source}");

        let set = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&set, proto_bytes(1, file)).unwrap();
        let mut local = Pipeline::new(&format!("predictions = {{ format = 'protobuf', proto = {:?} }}", set.path()));
        assert_eq!(pairs_and_rejected(local.predict(&body)), wanted, "descriptor set of {source}");
    }
    assert_eq!(read_proto(&BASE64_STANDARD.encode(proto_bytes(12, "proto9")), &body), REJECTED);
}

fn proto_pair(imports: &str, fields: &str, rest: &str) -> String {
    format!(
        "syntax = \"proto3\"; {imports} message Pair {{ int32 prediction = 1; int32 outcome = 2; {fields} }} {rest}"
    )
}

#[test]
fn protobuf_may_use_confluents_types_and_undefined_options() {
    let fields = r#"confluent.type.Variant extra = 3 [(confluent.field_meta) = { doc: "x" }]; confluent.type.Decimal price = 4;"#;
    let imports = r#"import "confluent/type/variant.proto"; import "confluent/types/decimal.proto";"#;
    assert_eq!(read_proto(&proto_pair(imports, fields, "option (acme.owner) = 1;"), &[]), COUNTED);
}

#[test]
fn no_protobuf_schema_overflows_the_stack() {
    let chain: String = (0..20_000).map(|n| format!("message M{n} {{ M{} next = 1; }}\n", (n + 1) % 20_000)).collect();
    assert_eq!(read_proto(&proto_pair("", "M0 chain = 3;", &chain), &[]), COUNTED);

    let nest = |open: &str| open.repeat(50_000) + &"}".repeat(50_000);
    assert_eq!(read_proto(&proto_pair("", "", &nest("message M {\n")), &[]), REJECTED);
    let option =
        format!("extend google.protobuf.FileOptions {{ Pair deep = 5000; }} option (deep) = {{ {} }};", nest("next {"));
    let source = proto_pair(r#"import "google/protobuf/descriptor.proto";"#, "Pair next = 3;", &option);
    assert_eq!(read_proto(&source, &[]), COUNTED);

    let mut importing = pipeline(|path| {
        let next = path.split('/').nth(2).unwrap().parse().unwrap_or(0) + 1;
        let references = [json!({ "name": format!("{next}.proto"), "subject": next.to_string(), "version": 1 })];
        let (schema, references) = match next {
            1 => (proto_pair(r#"import "1.proto";"#, "", ""), &references[..]),
            900 => (String::new(), &[][..]),
            _ => (format!("import \"{next}.proto\";"), &references[..]),
        };
        (200, json!({ "schemaType": "PROTOBUF", "schema": schema, "references": references }).to_string())
    });
    assert_eq!(pairs_and_rejected(importing.predict([frame(1), vec![0]].concat())), COUNTED);
}
