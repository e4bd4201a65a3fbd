//! Protobuf descriptors from wherever they come, as tables that are quick to read by.

use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use hashbrown::HashMap;
use prost_reflect::{DescriptorPool, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver, IncludeFileResolver};

const ROOT: &str = "registered.proto";

/// Files that a registry knows without being given them: each one's name, package and body.
const BUILT_IN: [(&str, &str, &str); 6] = [
    (
        "confluent/meta.proto",
        "confluent",
        r#"import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "confluent.type",
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("google/type/date.proto", "google.type", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("google/type/decimal.proto", "google.type", "message Decimal { string value = 1; }"),
    (
        "google/type/money.proto",
        "google.type",
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/postal_address.proto",
        "google.type",
        "message PostalAddress { string region_code = 2; string language_code = 3; }",
    ),
];

/// The rest of `google/type`, which can be skipped but not read.
const OPAQUE: [(&str, &str); 13] = [
    ("calendar_period", "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; }"),
    ("color", "message Color {}"),
    ("datetime", "message DateTime {} message TimeZone {}"),
    ("dayofweek", "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; }"),
    ("expr", "message Expr {}"),
    ("fraction", "message Fraction {}"),
    ("interval", "message Interval {}"),
    ("latlng", "message LatLng {}"),
    ("localized_text", "message LocalizedText {}"),
    ("month", "enum Month { MONTH_UNSPECIFIED = 0; }"),
    ("phone_number", "message PhoneNumber {}"),
    ("quaternion", "message Quaternion {}"),
    ("timeofday", "message TimeOfDay {}"),
];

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

struct Sources(HashMap<String, String>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let built_in = BUILT_IN.iter().find(|(file, ..)| *file == name).map(|&(_, package, body)| (package, body));
        let opaque = OPAQUE
            .iter()
            .find(|(file, _)| name == format!("google/type/{file}.proto"))
            .map(|&(_, body)| ("google.type", body));
        match (self.0.get(name), built_in.or(opaque)) {
            // Some serializers register a schema as its descriptor.
            (Some(source), _) if let Ok(descriptor) = BASE64_STANDARD.decode(source) => {
                let file = File::decode_file_descriptor_proto(&descriptor[..]).map_err(protox::Error::new)?;
                let mut descriptor = file.file_descriptor_proto().clone();
                descriptor.name = Some(name.into());
                Ok(File::from_file_descriptor_proto(descriptor))
            }
            (Some(source), _) => File::from_source(name, source),
            (None, Some((package, body))) => {
                File::from_source(name, &format!("syntax = \"proto3\"; package {package}; {body}"))
            }
            (None, None) => Err(protox::Error::file_not_found(name)),
        }
    }
}

fn compile(name: &str, mut resolver: ChainFileResolver, sources: HashMap<String, String>) -> Result<FileDescriptor> {
    resolver.add(GoogleFileResolver::new());
    resolver.add(Sources(sources));
    let pool = protox::Compiler::with_file_resolver(resolver).open_file(name)?.descriptor_pool();
    pool.get_file_by_name(name).context("the file is missing from its own descriptors")
}

impl ProtoSchema {
    pub fn parse(schema: &str, mut references: HashMap<String, String>) -> Result<Self> {
        references.insert(ROOT.into(), schema.into());
        let file = compile(ROOT, ChainFileResolver::new(), references)?;
        let mut schema = Self { messages: Vec::new(), roots: HashMap::new() };
        let mut positions = HashMap::new();
        let mut unvisited: Vec<_> =
            file.messages().enumerate().map(|(index, message)| (vec![index], message)).collect();
        while let Some((path, message)) = unvisited.pop() {
            let nested =
                message.child_messages().enumerate().map(|(index, child)| ([&path[..], &[index]].concat(), child));
            unvisited.extend(nested);
            let position = schema.add(&message, &mut positions);
            schema.roots.insert(path, position);
        }
        Ok(schema)
    }

    /// From a `.proto` file or a descriptor set. The message becomes the first of `messages`.
    pub fn load(path: &Path, message: Option<&str>) -> Result<Self> {
        let bytes = std::fs::read(path)?;
        let file = match (path.extension().is_some_and(|extension| extension == "proto"), path.file_name()) {
            (true, Some(name)) => {
                // Imports are written from the root of a source tree, which may be any folder above.
                let mut resolver = ChainFileResolver::new();
                path.canonicalize()?
                    .ancestors()
                    .skip(1)
                    .for_each(|folder| resolver.add(IncludeFileResolver::new(folder.into())));
                compile(&name.to_string_lossy(), resolver, HashMap::new())?
            }
            _ => {
                let mut pool = DescriptorPool::global();
                pool.decode_file_descriptor_set(&bytes[..])
                    .context("it is not a descriptor set made with --include_imports")?;
                pool.files().last().context("it holds no file")?
            }
        };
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
        let mut schema = Self { messages: Vec::new(), roots: HashMap::new() };
        schema.add(&root, &mut HashMap::new());
        Ok(schema)
    }

    fn add(&mut self, message: &MessageDescriptor, positions: &mut HashMap<String, usize>) -> usize {
        if let Some(&position) = positions.get(message.full_name()) {
            return position;
        }
        let position = self.messages.len();
        positions.insert(message.full_name().into(), position);
        let well_known = message.full_name().strip_prefix("google.protobuf.").unwrap_or("");
        self.messages.push(Message {
            fields: Vec::new(),
            transparent: matches!(well_known, "Timestamp" | "Struct") || well_known.ends_with("Value"),
        });
        // Times are kept to the second.
        let read =
            message.fields().filter(|field| !field.is_group() && (well_known, field.name()) != ("Timestamp", "nanos"));
        let mut fields: Vec<_> = read.map(|field| self.field(&field, positions)).collect();
        fields.sort_by_key(|field| field.number);
        self.messages[position].fields = fields;
        position
    }

    fn field(&mut self, field: &FieldDescriptor, positions: &mut HashMap<String, usize>) -> Field {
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
            Kind::Message(message) => Type::Message(self.add(&message, positions)),
        };
        let repeated = field.is_list() || field.is_map();
        Field {
            number: field.number(),
            name: field.name().into(),
            json_name: (field.json_name() != field.name()).then(|| field.json_name().into()),
            zero_if_absent: !repeated && (!field.supports_presence() || field.parent_message().is_map_entry()),
            of,
            repeated,
            is_map: field.is_map(),
        }
    }
}
