//! The schemas of a Confluent-compatible registry, each fetched once.

mod client;
mod unknown;

use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use client::{Answer, Client, Reference, Registered};
use hashbrown::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::StatusCode;
use unknown::UnknownIds;
use uuid::Uuid;

use super::avro::AvroSchema;
use super::protobuf::ProtoSchema;
use crate::config;

const MAX_CACHED: usize = 10_000;
const MAX_REFERENCES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
}

pub enum Schema {
    Json,
    Avro(AvroSchema),
    Protobuf(ProtoSchema),
    Unusable,
}

pub struct Registry {
    client: Client,
    cache: HashMap<SchemaId, Schema>,
    unknown: UnknownIds,
}

impl Registry {
    pub fn new(settings: &config::Registry) -> Result<Self> {
        Ok(Self { client: Client::new(settings)?, cache: HashMap::new(), unknown: UnknownIds::default() })
    }

    /// `None` if the id names no schema. An error means that the record must wait: the registry gave
    /// no answer, or the record is `fresh` and a replica of the registry may not have its schema yet.
    pub fn schema(&mut self, id: SchemaId, fresh: bool) -> Result<Option<&Schema>> {
        if !self.cache.contains_key(&id) && self.unknown.is_worth_asking(id, fresh, Instant::now()) {
            let fetched = self.fetch(id);
            match fetched.with_context(|| format!("cannot get a schema from the registry at {}", self.client.url()))? {
                Some(schema) => {
                    if self.cache.len() >= MAX_CACHED {
                        self.cache.clear();
                    }
                    self.cache.insert(id, schema);
                    self.unknown.found(id);
                }
                None if fresh && self.unknown.waits_for(id, Instant::now()) => {
                    bail!("the registry at {} does not know the schema of a new record yet", self.client.url())
                }
                None => self.unknown.give_up(id, Instant::now()),
            }
        }
        Ok(self.cache.get(&id))
    }

    fn fetch(&mut self, id: SchemaId) -> Result<Option<Schema>> {
        let path = match id {
            SchemaId::Number(number) => format!("schemas/ids/{number}"),
            SchemaId::Guid(guid) => format!("schemas/guids/{}", Uuid::from_bytes(guid)),
        };
        let Registered { schema, kind, references } = match (self.client.get(&path)?, id) {
            (Answer::Found(registered), _) => registered,
            (Answer::Refused(StatusCode::NOT_FOUND), SchemaId::Guid(_)) => {
                self.unknown.lacks_guids(Instant::now());
                return Ok(None);
            }
            _ => return Ok(None),
        };
        if kind.as_deref() == Some("JSON") {
            return Ok(Some(Schema::Json));
        }
        let Some(references) = self.referenced(references.unwrap_or_default())? else { return Ok(None) };
        let parsed = match kind.as_deref() {
            None | Some("AVRO") => {
                AvroSchema::parse(&schema, references.values().map(String::as_str)).map(Schema::Avro)
            }
            Some("PROTOBUF") => ProtoSchema::parse(&schema, references).map(Schema::Protobuf),
            Some(other) => Err(anyhow!("its type is {other}")),
        };
        Ok(Some(parsed.unwrap_or_else(|error| {
            tracing::error!(schema = path, cause = ?error.to_string(), "a registered schema cannot be used, so its records are rejected");
            Schema::Unusable
        })))
    }

    /// The schemas that these refer to, directly or not, by name. `None` if one is missing.
    fn referenced(&mut self, mut wanted: Vec<Reference>) -> Result<Option<HashMap<String, String>>> {
        let mut schemas = HashMap::new();
        while let Some(Reference { name, subject, version }) = wanted.pop().filter(|_| schemas.len() < MAX_REFERENCES) {
            if !schemas.contains_key(&name) {
                let subject = utf8_percent_encode(&subject, NON_ALPHANUMERIC);
                let path = format!("subjects/{subject}/versions/{version}?deleted=true");
                match self.client.get(&path)? {
                    Answer::Found(referenced) => {
                        wanted.extend(referenced.references.unwrap_or_default());
                        schemas.insert(name, referenced.schema);
                    }
                    // The record is no junk, and a right can be granted.
                    Answer::Refused(StatusCode::FORBIDDEN) => {
                        bail!("it denies {path}; let the login read that subject")
                    }
                    _ => return Ok(None),
                }
            }
        }
        Ok(Some(schemas))
    }
}
