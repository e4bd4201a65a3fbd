//! Protobuf descriptors as tables that are quick to read by.

use std::path::Path;

use anyhow::{Result, bail};
use hashbrown::HashMap;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::{editions, files};

#[derive(Debug, PartialEq)]
pub enum Type {
    Double,
    Float,
    Signed,
    Unsigned,
    Zigzag,
    Fixed32,
    Fixed64,
    SignedFixed32,
    SignedFixed64,
    Bool,
    Text,
    Null,
    Enum(Vec<(i32, String)>),
    /// A position in `ProtoSchema::messages`.
    Message(usize),
}

pub struct Field {
    pub number: u32,
    pub name: String,
    /// Only where it differs from the name.
    pub json_name: Option<String>,
    pub of: Type,
    pub repeated: bool,
    pub is_map: bool,
    /// Whether leaving it out means zero, as it does for plain proto3 fields.
    pub zero_if_absent: bool,
}

pub struct Message {
    /// By rising number.
    pub fields: Vec<Field>,
    /// A well-known type that stands for its content, as it does in JSON.
    pub transparent: bool,
}

pub struct ProtoSchema {
    pub messages: Vec<Message>,
    /// The messages of the root file by their path of indexes.
    pub roots: HashMap<Vec<usize>, usize>,
}

impl ProtoSchema {
    pub fn parse(schema: &str, references: HashMap<String, String>) -> Result<Self> {
        let file = files::registered(schema, references)?;
        let (mut compiler, mut roots) = (Compiler::default(), HashMap::new());
        let mut unvisited: Vec<_> =
            file.messages().enumerate().map(|(index, message)| (vec![index], message)).collect();
        while let Some((path, message)) = unvisited.pop() {
            let nested =
                message.child_messages().enumerate().map(|(index, child)| ([&path[..], &[index]].concat(), child));
            unvisited.extend(nested);
            roots.insert(path, compiler.position(message));
        }
        Ok(Self { messages: compiler.finish(), roots })
    }

    /// From a `.proto` file or a descriptor set. The message becomes the first of `messages`.
    pub fn load(path: &Path, message: Option<&str>) -> Result<Self> {
        let file = files::local(path)?;
        let named = |name: &str| {
            file.parent_pool()
                .get_message_by_name(name)
                .or_else(|| file.messages().find(|message| message.name() == name))
        };
        let Some(root) = message.map_or_else(|| file.messages().next().filter(|_| file.messages().len() == 1), named)
        else {
            bail!(
                "set `message` to one of {}",
                file.messages().map(|message| message.full_name().to_owned()).collect::<Vec<_>>().join(", ")
            );
        };
        let mut compiler = Compiler::default();
        compiler.position(root);
        Ok(Self { messages: compiler.finish(), roots: HashMap::new() })
    }
}

/// Works through a list, since a chain of messages can be longer than the stack is deep.
#[derive(Default)]
struct Compiler {
    positions: HashMap<String, usize>,
    listed: Vec<MessageDescriptor>,
}

impl Compiler {
    fn position(&mut self, message: MessageDescriptor) -> usize {
        *self.positions.entry(message.full_name().into()).or_insert_with(|| {
            self.listed.push(message);
            self.listed.len() - 1
        })
    }

    fn finish(mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        while let Some(message) = self.listed.get(messages.len()).cloned() {
            messages.push(self.message(&message));
        }
        messages
    }

    fn message(&mut self, message: &MessageDescriptor) -> Message {
        let well_known = message.full_name().strip_prefix("google.protobuf.").unwrap_or("");
        // Times are kept to the second.
        let read =
            message.fields().filter(|field| !field.is_group() && (well_known, field.name()) != ("Timestamp", "nanos"));
        let mut fields: Vec<_> = read.map(|field| self.field(&field)).collect();
        fields.sort_by_key(|field| field.number);
        Message { fields, transparent: matches!(well_known, "Timestamp" | "Struct") || well_known.ends_with("Value") }
    }

    fn field(&mut self, field: &FieldDescriptor) -> Field {
        let of = match field.kind() {
            Kind::Double => Type::Double,
            Kind::Float => Type::Float,
            Kind::Int32 | Kind::Int64 => Type::Signed,
            Kind::Uint32 | Kind::Uint64 => Type::Unsigned,
            Kind::Sint32 | Kind::Sint64 => Type::Zigzag,
            Kind::Fixed32 => Type::Fixed32,
            Kind::Fixed64 => Type::Fixed64,
            Kind::Sfixed32 => Type::SignedFixed32,
            Kind::Sfixed64 => Type::SignedFixed64,
            Kind::Bool => Type::Bool,
            Kind::String | Kind::Bytes => Type::Text,
            Kind::Enum(names) if names.full_name() == "google.protobuf.NullValue" => Type::Null,
            Kind::Enum(names) => {
                Type::Enum(names.values().map(|value| (value.number(), value.name().into())).collect())
            }
            Kind::Message(message) => Type::Message(self.position(message)),
        };
        let repeated = field.is_list() || field.is_map();
        Field {
            number: field.number(),
            name: field.name().into(),
            json_name: (field.json_name() != field.name()).then(|| field.json_name().into()),
            zero_if_absent: !repeated && !matches!(of, Type::Message(_)) && !editions::has_presence(field),
            of,
            repeated,
            is_map: field.is_map(),
        }
    }
}
