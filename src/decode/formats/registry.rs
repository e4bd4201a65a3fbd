//! Fetches schemas from a Confluent-compatible registry.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use hashbrown::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::Client;
use reqwest::{Certificate, Identity, StatusCode};
use serde::Deserialize;

use super::avro::AvroSchema;
use super::protobuf::ProtoSchema;
use crate::config;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CACHED: usize = 10_000;
const MAX_REFERENCES: usize = 1000;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
}

pub enum Schema {
    Json,
    Avro(AvroSchema),
    Protobuf(ProtoSchema),
    /// The registry said so at this time.
    Unknown(Instant),
    Unusable,
}

#[derive(Deserialize)]
struct Registered {
    schema: String,
    #[serde(rename = "schemaType")]
    kind: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

pub struct Registry {
    settings: config::Registry,
    client: Client,
    cache: HashMap<SchemaId, Schema>,
}

impl Registry {
    pub fn new(settings: &config::Registry) -> Result<Self> {
        let mut client = Client::builder().timeout(TIMEOUT);
        if let Some(path) = &settings.ca_file {
            let certificates = || Ok::<_, anyhow::Error>(Certificate::from_pem_bundle(&std::fs::read(path)?)?);
            client = client.tls_certs_only(
                certificates()
                    .with_context(|| format!("schema_registry.ca_file: expected PEM certificates in {path:?}"))?,
            );
        }
        if let Some(path) = &settings.client_certificate_file {
            let identity = || Ok::<_, anyhow::Error>(Identity::from_pem(&std::fs::read(path)?)?);
            client = client.identity(identity().with_context(|| {
                format!("schema_registry.client_certificate_file: expected a PEM certificate and its key in {path:?}")
            })?);
        }
        Ok(Self {
            settings: settings.clone(),
            client: client.build().context("schema_registry")?,
            cache: HashMap::new(),
        })
    }

    /// An error means that the registry gave no answer, so the record must wait. So must a `fresh`
    /// record with an unknown id, since a replica of the registry may not have its schema yet.
    pub fn schema(&mut self, id: SchemaId, fresh: bool) -> Result<&Schema> {
        if self
            .cache
            .get(&id)
            .is_none_or(|schema| matches!(schema, Schema::Unknown(asked) if fresh || asked.elapsed() > ASK_AGAIN_AFTER))
        {
            let schema = self
                .fetch(id)
                .with_context(|| format!("cannot get a schema from the registry at {}", self.settings.url))?;
            if fresh && matches!(schema, Schema::Unknown(_)) {
                bail!("the registry at {} does not know the schema of a new record yet", self.settings.url);
            }
            if self.cache.len() >= MAX_CACHED {
                self.cache.clear();
            }
            self.cache.insert(id, schema);
        }
        Ok(&self.cache[&id])
    }

    fn fetch(&self, id: SchemaId) -> Result<Schema> {
        let path = match id {
            SchemaId::Number(number) => format!("schemas/ids/{number}"),
            SchemaId::Guid(guid) => format!("schemas/guids/{}", apache_avro::Uuid::from_bytes(guid)),
        };
        let Some(Registered { schema, kind, references: mut wanted }) = self.get(&path)? else {
            return Ok(Schema::Unknown(Instant::now()));
        };
        if kind.as_deref() == Some("JSON") {
            return Ok(Schema::Json);
        }
        let mut references = HashMap::new();
        while let Some(Reference { name, subject, version }) =
            wanted.pop().filter(|_| references.len() < MAX_REFERENCES)
        {
            if !references.contains_key(&name) {
                let path = format!(
                    "subjects/{}/versions/{version}?deleted=true",
                    utf8_percent_encode(&subject, NON_ALPHANUMERIC)
                );
                let Some(referenced) = self.get(&path)? else { return Ok(Schema::Unknown(Instant::now())) };
                wanted.extend(referenced.references);
                references.insert(name, referenced.schema);
            }
        }
        let parsed = match kind.as_deref() {
            None | Some("AVRO") => {
                AvroSchema::parse(&schema, references.values().map(String::as_str)).map(Schema::Avro)
            }
            Some("PROTOBUF") => ProtoSchema::parse(&schema, references).map(Schema::Protobuf),
            Some(other) => Err(anyhow!("its type is {other}")),
        };
        Ok(parsed.unwrap_or_else(|error| {
            tracing::error!(schema = path, cause = ?error.to_string(), "a registered schema cannot be used, so its records are rejected");
            Schema::Unusable
        }))
    }

    /// `None` only if the registry itself says that there is no such thing. A proxy's 404 is not that.
    fn get(&self, path: &str) -> Result<Option<Registered>> {
        let mut request = self.client.get(format!("{}/{path}", self.settings.url.trim_end_matches('/')));
        if let Some((username, password)) = &self.settings.credentials {
            request = request.basic_auth(username.expose(), Some(password.expose()));
        }
        let response = request.send()?;
        match response.status() {
            status if status.is_success() => Ok(Some(response.json()?)),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!("it answered {status}; check schema_registry.username and password")
            }
            status => match response.json() {
                Ok(Refusal { error_code: 40401..=40403 }) => Ok(None),
                _ => bail!("it answered {status}"),
            },
        }
    }
}
