use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::support::broker::{Broker, Extras};
use crate::support::process::{free_port, output};
use crate::support::service::{Service, config};
use crate::support::{http, now};

const TOKEN_SECONDS: u32 = 10;

#[test]
fn every_kind_of_login_works_and_a_wrong_one_is_said_once() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem";
    output(Command::new("openssl").current_dir(&folder).args(openssl.split(' ')));
    let [key, certificate, both, password] = ["key.pem", "certificate.pem", "both.pem", "password"]
        .map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&both, [&key, &certificate].map(|path| std::fs::read_to_string(path).unwrap()).concat()).unwrap();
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
        let parts = [
            r#"{"alg":"none"}"#.into(),
            format!(r#"{{"sub":"me","iat":{},"exp":{}}}"#, now() - 5, now() + TOKEN_SECONDS),
        ];
        (200, format!(r#"{{"access_token":"{}."}}"#, parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")))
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
    let log = refused.stop();
    assert_eq!(log.matches("WARN").count() + log.matches("ERROR").count(), 1, "{log}");
    assert!(page.contains("refused the login") && !(log + &page).contains("hunter2"));
}
