use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use crate::page::assert_banner;
use crate::python;
use crate::support::broker::{Broker, Extras};
use crate::support::process::{Process, free_port, output};
use crate::support::service::{Service, command, config};
use crate::support::{BINARY, eventually, expect, http, now};

const TOKEN_SECONDS: u32 = 10;

/// The paths of a key, of its certificate for loopback, and of both in one file.
fn self_signed(folder: &Path) -> [String; 3] {
    let openssl = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out certificate.pem";
    output(Command::new("openssl").current_dir(folder).args(openssl.split(' ')));
    let [key, certificate, both] =
        ["key.pem", "certificate.pem", "both.pem"].map(|name| folder.join(name).display().to_string());
    std::fs::write(&both, [&key, &certificate].map(|path| std::fs::read_to_string(path).unwrap()).concat()).unwrap();
    [key, certificate, both]
}

fn send_pair(broker: &Broker) {
    let producer = broker.producer(&[]);
    producer.send("predictions", None, r#"{"prediction":1,"outcome":1}"#, now());
    producer.flush();
}

/// An unsigned token, which the broker's default validator takes.
fn token(claims: &str) -> String {
    [r#"{"alg":"none"}"#, claims, ""].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")
}

#[test]
fn every_kind_of_login_works_and_a_wrong_one_is_said_once() {
    let folder = tempfile::tempdir().unwrap();
    let [key, certificate, both] = self_signed(folder.path());
    let password = folder.path().join("password").display().to_string();
    std::fs::write(&password, "hunter2\n").unwrap();

    let (sasl, mutual, security) = (free_port(), free_port(), "org.apache.kafka.common.security");
    let properties = format!(
        "ssl.keystore.type=PEM\nssl.keystore.location={both}\nssl.truststore.type=PEM\nssl.truststore.location={certificate}
        listener.name.mutual.ssl.client.auth=required
        connections.max.reauth.ms=60000
        sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN,OAUTHBEARER
        listener.name.login.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
        listener.name.login.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_me=\"hunter2\";
        listener.name.login.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\";"
    );
    let broker = Broker::with(&Extras {
        listeners: &[("LOGIN", "SASL_SSL", sasl), ("MUTUAL", "SSL", mutual)],
        properties: &properties,
        format_options: &["--add-scram", "SCRAM-SHA-512=[name=me,password=007]"],
        ..Extras::default()
    });
    broker.create_topics(&[("predictions", 1), ("outcomes", 1)]);
    let producer = broker.producer(&[]);
    producer.send("predictions", None, r#"{"prediction":1,"outcome":1}"#, now());
    producer.flush();

    let tokens = http::serve(|_, _| {
        // As Google's Managed Kafka writes it.
        let claims = format!(r#"{{"sub":"me","iat":{},"exp":{}.25}}"#, now() - 5, now() + TOKEN_SECONDS);
        (200, json!({ "access_token": token(&claims) }).to_string())
    });
    let start = |port: u16, properties: &str, environment: &[(&str, &str)]| {
        let properties = format!("ssl.ca.location = {certificate:?}\n{properties}")
            .lines()
            .map(|line| format!("kafka.properties.{}\n", line.trim()))
            .collect::<String>();
        let config =
            config(&format!("127.0.0.1:{port}"), folder.path().join(fastrand::u64(..).to_string()), &properties);
        Service::with("run", &config, &[&[("RUST_LOG", "debug")], environment].concat())
    };
    let login = |mechanism: &str| format!("security.protocol = 'SASL_SSL'\nsasl.mechanism = '{mechanism}'");
    let (scram, variable) =
        (login("SCRAM-SHA-512") + "\nsasl.username = 'me'", "STREAMEVAL_KAFKA__PROPERTIES__SASL_PASSWORD");
    let oidc = format!(
        "{}\nsasl.oauthbearer.method = 'oidc'\nsasl.oauthbearer.client.id = 'me'\nsasl.oauthbearer.client.secret = 'hunter2'\nsasl.oauthbearer.token.endpoint.url = 'http://127.0.0.1:{tokens}/token'",
        login("OAUTHBEARER")
    );
    for (port, properties, environment) in [
        (sasl, scram.clone(), &[(variable, "007")][..]),
        (sasl, format!("{}\nsasl.username = 'me'\nsasl.password = {{ file = {password:?} }}", login("PLAIN")), &[]),
        (
            mutual,
            format!(
                "security.protocol = 'SSL'\nssl.certificate.location = {certificate:?}\nssl.key.location = {key:?}"
            ),
            &[],
        ),
    ] {
        let service = start(port, &properties, environment).ready();
        assert_eq!(service.scrape().get(r#"pairs{window="1h"}"#), Some(1.0));
        assert!(!service.stop().contains("hunter2"));
    }

    // The broker ends a session when its token expires, so only a renewed one reads on.
    let service = start(sasl, &oidc, &[("NO_PROXY", "127.0.0.1")]).ready();
    std::thread::sleep(std::time::Duration::from_secs(u64::from(TOKEN_SECONDS) + 5));
    producer.send("predictions", None, r#"{"prediction":1,"outcome":1}"#, now());
    producer.flush();
    service.wait_for(r#"pairs{window="1h"}"#, 2.0);
    assert!(!service.stop().contains("hunter2"));

    let refused = start(sasl, &scram, &[(variable, "hunter2"), ("RUST_LOG", "info")]);
    refused.process.wait_for_log("refused the login");
    std::thread::sleep(std::time::Duration::from_secs(8));
    let page = http::get_ok(refused.port, "/status.json").unwrap();
    assert_banner(&refused, "default", "cannot read", "refused the login");
    let log = refused.stop();
    assert_eq!(log.matches("WARN").count() + log.matches("ERROR").count(), 1, "{log}");
    assert!(page.contains("refused the login") && !(log + &page).contains("hunter2"));
}

#[test]
fn the_documented_rights_are_enough() {
    let (port, state) = (free_port(), tempfile::tempdir().unwrap());
    let broker = Broker::with(&Extras {
        listeners: &[("LOGIN", "SASL_PLAINTEXT", port)],
        properties: "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            sasl.enabled.mechanisms=PLAIN
            listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_me=\"007\";",
        ..Extras::default()
    });
    broker.create_topics(&[("predictions", 2), ("outcomes", 2)]);
    output(python("grant.py").args([&broker.address, "me", "streameval.fraud", "predictions", "outcomes"]));
    let producer = broker.producer(&[]);
    for id in (0..100).map(|id| id.to_string()) {
        producer.send("predictions", Some(&id), format!(r#"{{"id":{id},"prediction":1}}"#), now() - 60);
        producer.send("outcomes", Some(&id), format!(r#"{{"id":{id},"outcome":1}}"#), now() - 30);
    }
    producer.flush();

    let settings = "kafka.properties.security.protocol = 'SASL_PLAINTEXT'
        kafka.properties.sasl = { mechanism = 'PLAIN', username = 'me', password = '007' }
        tasks.fraud.co_partitioned = true";
    let config = config(&format!("127.0.0.1:{port}"), &state, settings);
    let (mut check, _file) = command("check", &config);
    let report = output(&mut check);
    assert!(report.contains("100 of 100"), "{report}");
    let service = Service::start(&config);
    service.wait_for(r#"pairs{window="1h"}"#, 100.0);
    eventually("a commit", || expect(broker.committed("streameval.fraud", "outcomes"), 100));
    let log = service.stop();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}

#[test]
fn the_systems_ca_certificates_are_trusted_unless_others_are_named() {
    let (folder, elsewhere, port) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), free_port());
    let ([_, certificate, both], [_, stranger, _]) = (self_signed(folder.path()), self_signed(elsewhere.path()));
    let broker = Broker::with(&Extras {
        listeners: &[("TLS", "SSL", port)],
        properties: &format!("ssl.keystore.type=PEM\nssl.keystore.location={both}"),
        ..Extras::default()
    });
    broker.create_topics(&[("predictions", 1), ("outcomes", 1)]);
    send_pair(&broker);

    // The store is replaced for this one process.
    let check = |store: &str, settings: &str, environment: &[(&str, &str)]| {
        let (file, settings) =
            (folder.path().join("config.toml"), format!("kafka.properties.security.protocol = 'SSL'\n{settings}"));
        std::fs::write(&file, config(&format!("127.0.0.1:{port}"), folder.path().join("state"), &settings)).unwrap();
        let script = r#"mount --bind "$1" /etc/ssl/certs/ca-certificates.crt && exec "$2" check --config "$3""#;
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", script, "sh", store, BINARY]).arg(file);
        command.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR").envs(environment.iter().copied());
        let mut process = Process::spawn(&mut command);
        (process.wait().success(), process.log())
    };
    for (passes, log) in [check(&certificate, "", &[]), check(&stranger, "", &[("SSL_CERT_FILE", &certificate)])] {
        assert!(passes, "{log}");
    }
    let named = format!("kafka.properties.ssl.ca.location = {stranger:?}");
    for (passes, log) in [check(&stranger, "", &[]), check(&certificate, &named, &[])] {
        assert!(!passes && log.contains("TLS with Kafka"), "{log}");
    }
}

#[test]
fn tokens_come_from_a_slow_endpoint_with_a_private_ca_and_any_spelling_of_their_expiry() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let [_, certificate, both] = self_signed(folder.path());
    let broker = Broker::with(&Extras {
        listeners: &[("LOGIN", "SASL_PLAINTEXT", port)],
        properties: "sasl.enabled.mechanisms=OAUTHBEARER
            listener.name.login.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\";",
        ..Extras::default()
    });
    broker.create_topics(&[("predictions", 1), ("outcomes", 1)]);
    send_pair(&broker);

    // The broker reads claims after a byte order mark. We do not, so `expires_in` decides.
    let access_token = token(&format!("\u{feff}{}", json!({ "sub": "me", "iat": now() - 5, "exp": now() + 3600 })));
    for (expires_in, delay, ca) in [(json!(3599.5), "4", Path::new(&certificate)), (json!("3599"), "0", folder.path())]
    {
        let (endpoint, grant) = (free_port(), json!({ "access_token": access_token, "expires_in": expires_in }));
        let server =
            Process::spawn(python("tokens.py").args([&endpoint.to_string(), &both, delay, &grant.to_string()]));
        server.wait_for_log("listening");
        let settings = format!(
            "[kafka.properties.security]\nprotocol = 'SASL_PLAINTEXT'
            [kafka.properties.https]\nca.location = {ca:?}
            [kafka.properties.sasl]\nmechanism = 'OAUTHBEARER'
            oauthbearer.client = {{ id = 'me', secret = 'hunter2' }}
            oauthbearer.token.endpoint.url = 'https://127.0.0.1:{endpoint}/token'"
        );
        let config = config(&format!("127.0.0.1:{port}"), folder.path().join(delay), &settings);
        let service = Service::with("run", &config, &[("NO_PROXY", "127.0.0.1")]).ready();
        service.wait_for(r#"pairs{window="1h"}"#, 1.0);
        let log = service.stop();
        assert!(!log.contains("OAuth"), "{log}");
    }
}
