//! The wire formats. Each passes through a payload once and reports the values that it meets.

mod avro;
pub mod binary;
pub mod json;
mod layout;
mod protobuf;
mod registry;

use anyhow::{Context, Result};
use binary::Bytes;
use layout::Layouts;
use protobuf::ProtoSchema;
use registry::{Registry, Schema, SchemaId};

use super::paths::Node;
use super::values::Values;
use super::walk::{Pick, Place, malformed};
use super::{Envelope, MAX_RECORD_BYTES, TOO_LARGE};
use crate::config::{self, Format};
use crate::engine::Rejection;

const SCHEMA_HEADER: &str = "__value_schema_id";
const MAX_MESSAGE_INDEXES: usize = 64;

pub enum Fault {
    Rejected(Rejection),
    /// The record may be good, but cannot be read yet.
    Unavailable(anyhow::Error),
}

impl From<Rejection> for Fault {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

pub enum Reader {
    Json(Layouts),
    LocalProtobuf(ProtoSchema),
    Registered(Box<Registry>),
}

impl Reader {
    pub fn new(format: &Format, registry: Option<&config::Registry>) -> Result<Self> {
        Ok(match format {
            Format::Json => Self::Json(Layouts::default()),
            Format::Protobuf { file: Some(path), message } => Self::LocalProtobuf(
                ProtoSchema::load(path, message.as_deref()).with_context(|| format!("proto: cannot use {path:?}"))?,
            ),
            _ => Self::Registered(Box::new(Registry::new(
                registry.context("format: it needs schema_registry.url, or for Protobuf a local `proto` file")?,
            )?)),
        })
    }

    /// Replaces `values` with those at the paths of `tree`.
    #[inline]
    pub fn pick(
        &mut self,
        payload: &[u8],
        envelope: &impl Envelope,
        tree: &Node,
        values: &mut Values,
    ) -> Result<(), Fault> {
        if let Self::Json(layouts) = self {
            if layouts.read(payload, values) {
                return Ok(());
            }
            let mut body = Bytes(payload);
            schema_id(&mut body);
            layouts.missed(payload, body.0, tree);
        }
        values.clear();
        self.read(payload, envelope, &Pick::root(tree), values)
    }

    #[inline(never)]
    pub fn read<P: Place>(
        &mut self,
        payload: &[u8],
        envelope: &impl Envelope,
        root: &P,
        found: &mut P::Found,
    ) -> Result<(), Fault> {
        if payload.len() > MAX_RECORD_BYTES {
            return Err(TOO_LARGE.into());
        }
        // Neither JSON nor Protobuf can start with a byte that starts a schema's id.
        let mut body = Bytes(payload);
        let read = match self {
            Self::Json(_) if schema_id(&mut body).is_some() => json::read(body.0, root, found)
                .map_err(|_| malformed("has a schema's id but is not JSON; set the stream's `format`")),
            Self::Json(_) => json::read(payload, root, found),
            Self::LocalProtobuf(schema) => {
                if schema_id(&mut body).is_some() {
                    message_indexes(&mut body, &mut [0; MAX_MESSAGE_INDEXES])?;
                }
                schema.read(0, body.0, root, found)
            }
            Self::Registered(registry) => return read_registered(registry, payload, envelope, root, found),
        };
        Ok(read?)
    }
}

fn read_registered<P: Place>(
    registry: &mut Registry,
    payload: &[u8],
    envelope: &impl Envelope,
    root: &P,
    found: &mut P::Found,
) -> Result<(), Fault> {
    let header = envelope.header(SCHEMA_HEADER);
    let mut frame = Bytes(header.unwrap_or(payload));
    let id = schema_id(&mut frame)
        .ok_or(malformed("has no schema id, neither in front nor in a header; check the stream's `format`"))?;
    let body = |frame: Bytes<'_>| &payload[if header.is_some() { 0 } else { payload.len() - frame.0.len() }..];
    let schema = registry.schema(id, envelope.is_fresh()).map_err(Fault::Unavailable)?;
    Ok(match schema.ok_or(malformed("has a schema id that the registry does not know or give out"))? {
        Schema::Json => json::read(body(frame), root, found),
        Schema::Avro(schema) => schema.read(body(frame), root, found),
        Schema::Protobuf(schema) => {
            let mut indexes = [0; MAX_MESSAGE_INDEXES];
            let message = schema
                .roots
                .get(message_indexes(&mut frame, &mut indexes)?)
                .ok_or(malformed("names a message that its schema lacks"))?;
            schema.read(*message, body(frame), root, found)
        }
        Schema::Unusable => Err(malformed("has a schema that cannot be used; the log says why")),
    }?)
}

fn schema_id(frame: &mut Bytes) -> Option<SchemaId> {
    let (id, rest) = match frame.0.split_first()? {
        (0, rest) => {
            rest.split_first_chunk().map(|(number, rest)| (SchemaId::Number(u32::from_be_bytes(*number)), rest))?
        }
        (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (SchemaId::Guid(*guid), rest))?,
        _ => return None,
    };
    frame.0 = rest;
    Some(id)
}

/// The path to the record's message through those of its file. An empty one means the first.
fn message_indexes<'a>(frame: &mut Bytes, indexes: &'a mut [usize]) -> Result<&'a [usize], Rejection> {
    let count = frame.count()?;
    for index in indexes.get_mut(..count).ok_or(binary::mismatch())? {
        *index = frame.count()?;
    }
    Ok(&indexes[..count.max(1)])
}
