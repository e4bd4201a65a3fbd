//! Agreement with other people's implementations.

use crate::python;
use crate::support::broker::Broker;
use crate::support::process::{Process, free_port, output};
use crate::support::service::{Service, config};
use crate::support::{BINARY, eventually, expect, http};

#[test]
fn scores_agree_with_scikit_learn() {
    print!("{}", output(python("scikit.py").arg(BINARY)));
}

#[test]
fn trained_models_score_as_in_scikit_learn_from_parquet_and_json() {
    output(python("trained.py").arg(BINARY));
}

#[test]
fn confluents_avro_and_protobuf_count_as_their_json_twins_even_after_a_registry_outage() {
    const FORMATS: [(&str, &str); 6] = [
        ("plain", "json"),
        ("avro", "avro"),
        ("avro-header", "avro"),
        ("protobuf", "protobuf"),
        ("protobuf-header", "protobuf"),
        ("schema", "json"),
    ];
    let (broker, folder, port) = (Broker::start(), tempfile::tempdir().unwrap(), free_port());
    broker.create_topics(&FORMATS.map(|(topic, _)| (topic, 2)));
    let openssl = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out certificate.pem";
    output(std::process::Command::new("openssl").current_dir(&folder).args(openssl.split(' ')));
    let outage = folder.path().join("outage");
    let serializers =
        Process::spawn(python("serializers.py").current_dir(&folder).args([&broker.address, &port.to_string()]));
    serializers.wait_for_log("produced");

    std::fs::write(&outage, "").unwrap();
    let tasks = FORMATS.map(|(topic, format)| {
        format!("[tasks.{topic}]\nsegments = ['country']\npredictions = {{ topic = '{topic}', format = '{format}', model = 'meta.model' }}\noutcomes.topic = ''\n")
    });
    let registry = format!(
        "schema_registry = {{ url = 'https://127.0.0.1:{port}', username = 'me', password = '007', ca_file = {:?} }}\n",
        folder.path().join("certificate.pem")
    );
    let service = Service::spawn(&config(&broker.address, folder.path().join("state"), &(registry + &tasks.concat())));
    service.process.wait_for_log("cannot get a schema");
    eventually("the other tasks", || expect(service.scrape().sum("events_total"), 2000.0));
    assert_eq!(http::get(service.port, "/readyz").unwrap().0, 503);

    std::fs::remove_file(&outage).unwrap();
    let metrics = service.ready().scrape();
    let figures = |task: &str| {
        let names = ["confusion", "segment_confusion", "roc_auc", "brier", "threshold_pairs"]
            .map(|name| metrics.select(&format!(r#"{name}{{task="{task}"}}"#)));
        names
            .concat()
            .into_iter()
            .map(|(labels, value)| (labels.iter().filter(|(name, _)| *name != "task").collect::<Vec<_>>(), value))
            .collect::<Vec<_>>()
    };
    assert_eq!((metrics.sum(r#"pairs{model="gbm",window="1h"}"#), metrics.sum(r#"pairs{window="5m"}"#)), (6000.0, 0.0));
    for (task, _) in FORMATS {
        assert!(figures(task) == figures("plain"), "{task} differs from JSON");
    }
}
