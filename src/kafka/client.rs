//! What every Kafka client of ours has in common: its properties, and how it reports trouble.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::client::{Client, ClientContext};
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;

use super::msk;
use super::native::set_token;
use super::oauth::{self, Login, Token};
use crate::config::Kafka;

/// Users may override these.
const DEFAULTS: [(&str, &str); 2] = [("client.id", "streameval"), ("reconnect.backoff.max.ms", "2000")];

/// Whether partitions are gained or given up, and which.
type Move = (bool, Vec<u32>);

pub struct Context {
    /// Values that a broker's or the library's words might repeat.
    secrets: Vec<String>,
    trouble: Mutex<Option<(RDKafkaErrorCode, String)>>,
    group_denied: AtomicBool,
    login: Option<Login>,
    /// The one that the client has been given.
    token: Mutex<Option<Arc<Token>>>,
    /// For the group's member to act on in its own time.
    pub rebalances: Mutex<Option<VecDeque<Move>>>,
}

impl Context {
    /// The latest reason why the brokers could not be used.
    pub fn trouble(&self) -> Option<(RDKafkaErrorCode, String)> {
        self.trouble.lock().clone()
    }

    pub fn is_group_denied(&self) -> bool {
        self.group_denied.load(Ordering::Relaxed)
    }

    pub fn forget_trouble(&self) {
        self.trouble.lock().take();
    }

    pub fn redact(&self, text: &str) -> String {
        redact(&self.secrets, text)
    }
}

fn redact(secrets: &[String], text: &str) -> String {
    secrets.iter().fold(text.into(), |text, secret| text.replace(secret, "[secret]"))
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message = ?self.redact(message), "librdkafka");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let reason = self.redact(reason);
        tracing::debug!(?reason, "librdkafka");
        let Some(code) = error.rdkafka_error_code().filter(|&code| code != RDKafkaErrorCode::AllBrokersDown) else {
            return;
        };
        self.group_denied.fetch_or(code == RDKafkaErrorCode::GroupAuthorizationFailed, Ordering::Relaxed);
        // A refused login is followed by a closed connection, which says less.
        let mut trouble = self.trouble.lock();
        if code != RDKafkaErrorCode::BrokerTransportFailure || trouble.as_ref().is_none_or(|(known, _)| *known == code)
        {
            *trouble = Some((code, reason));
        }
    }
}

impl ConsumerContext for Context {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let gained = kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        match &mut *self.rebalances.lock() {
            Some(queue) => queue
                .push_back((gained, partitions.elements().iter().map(|element| element.partition() as u32).collect())),
            None => acknowledge(consumer, gained),
        }
    }
}

/// Hands the client the latest OAuth token.
pub fn stay_logged_in(client: &Client<Context>) {
    let context = client.context();
    let Some(login) = &context.login else { return };
    let mut given = context.token.lock();
    let refusal = match login.token() {
        Ok(token) if given.as_ref().is_some_and(|given| Arc::ptr_eq(given, &token)) => return,
        Ok(token) => {
            let expires_at_ms = token.expires_at.saturating_mul(1000);
            if set_token(client, &token.value, expires_at_ms, &login.client_id, &login.extensions) {
                *given = Some(token);
                return;
            }
            "the OAuth token has expired, or it or its extensions cannot be used with this mechanism".into()
        }
        Err(why) => why,
    };
    *context.trouble.lock() = Some((RDKafkaErrorCode::Authentication, refusal));
}

/// Ends a step of a rebalance. The member itself fetches nothing, so it takes on no partition.
pub fn acknowledge(consumer: &BaseConsumer<Context>, gained: bool) {
    let none = TopicPartitionList::new();
    if let Err(error) = if gained { consumer.incremental_assign(&none) } else { consumer.incremental_unassign(&none) } {
        tracing::warn!(%error, "cannot complete a rebalance");
    }
}

/// The user's properties win over `tuning`, and `fixed` over both.
pub fn create<T: FromClientConfigAndContext<Context>>(
    kafka: &Kafka,
    tuning: &[(&str, &str)],
    fixed: &[(&str, &str)],
    log_level: RDKafkaLogLevel,
) -> Result<T> {
    let users = kafka
        .properties
        .iter()
        .map(|(name, value)| (name.as_str(), value.expose()))
        .filter(|(name, _)| !oauth::is_ours(name));
    let mut config = ClientConfig::new();
    if users.clone().any(msk::is_mechanism) {
        config.set("security.protocol", "SASL_SSL");
    }
    let users = users.map(|property| if msk::is_mechanism(property) { (property.0, "OAUTHBEARER") } else { property });
    // The OpenSSL that is built in heeds these, but does not know where the system keeps its CA certificates.
    if ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .into_iter()
        .all(|name| std::env::var_os(name).is_none_or(|path| path.is_empty()))
    {
        config.set("ssl.ca.location", "probe");
    }
    for (name, value) in DEFAULTS.into_iter().chain(tuning.iter().copied()).chain(users).chain(fixed.iter().copied()) {
        config.set(name, value);
    }
    config.set("bootstrap.servers", &kafka.brokers).set_log_level(log_level);

    let is_secret = |name: &str| {
        ["password", "secret", "passphrase", ".pem", ".config", "assertion"].iter().any(|word| name.contains(word))
    };
    let secrets = kafka.properties.iter().filter(|(name, value)| is_secret(name) && !value.expose().is_empty());
    let secrets: Vec<String> = secrets.map(|(_, value)| value.expose().into()).collect();
    let context = Context {
        secrets: secrets.clone(),
        trouble: Mutex::new(None),
        group_denied: AtomicBool::new(false),
        login: Login::new(kafka)?,
        token: Mutex::new(None),
        rebalances: Mutex::new(None),
    };
    config.create_with_context(context).map_err(|error| match error {
        // This variant's own message quotes the value.
        KafkaError::ClientConfig(_, why, name, _) => anyhow!(
            "kafka.properties.{name:?}: {}; librdkafka's CONFIGURATION.md lists the properties",
            redact(&secrets, &why)
        ),
        KafkaError::ClientCreation(why) => anyhow!("kafka.properties: {}", redact(&secrets, &why)),
        _ => anyhow!("kafka.properties: a name or a value holds a NUL character"),
    })
}
