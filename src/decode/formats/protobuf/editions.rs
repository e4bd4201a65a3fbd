//! Protobuf Editions, which neither protox nor prost-reflect knows.
//!
//! Such a file is passed off as proto2, whose defaults are the same. Of its features, only field
//! presence changes what a message means.

use anyhow::{Result, ensure};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, FieldDescriptor};
use protox::file::File;

const IMPLICIT_PRESENCE: i32 = 2;

pub fn parse(name: &str, source: &str) -> Result<FileDescriptorProto, protox::Error> {
    let statement = after_comments(source).strip_prefix("edition").and_then(|rest| rest.split_once(';'));
    let Some((_, body)) = statement else { return Ok(File::from_source(name, source)?.into()) };
    // Fields are written as in proto3, without labels.
    let file = File::from_source(name, &format!("syntax = \"proto3\";{body}"))?;
    Ok(FileDescriptorProto { syntax: Some("proto2".into()), ..file.into() })
}

fn after_comments(source: &str) -> &str {
    let mut rest = source.trim_start();
    while let Some((_, after)) =
        [("//", "\n"), ("/*", "*/")].into_iter().find_map(|(start, end)| rest.strip_prefix(start)?.split_once(end))
    {
        rest = after.trim_start();
    }
    rest
}

/// An encoded descriptor in a syntax that prost-reflect knows. Any other would panic it.
pub fn in_known_syntax(descriptor: &[u8]) -> Result<Vec<u8>> {
    let syntax = FileDescriptorProto::decode(descriptor)?.syntax;
    if let None | Some("proto2" | "proto3") = syntax.as_deref() {
        return Ok(descriptor.into());
    }
    ensure!(matches!(syntax.as_deref(), Some("editions" | "")), "its syntax is {:?}", syntax.unwrap_or_default());
    // Encoding it anew would lose the features, and of two values the last counts.
    let proto2 = FileDescriptorProto { syntax: Some("proto2".into()), ..Default::default() };
    Ok([descriptor, &proto2.encode_to_vec()].concat())
}

/// Whether leaving the field out differs from setting it to zero.
pub fn has_presence(field: &FieldDescriptor) -> bool {
    let presence = |options: DynamicMessage| {
        let features = options.get_field_by_name("features")?;
        features.as_message()?.get_field_by_name("field_presence")?.as_enum_number().filter(|&number| number != 0)
    };
    let stated = presence(field.options()).or_else(|| presence(field.parent_file().options()));
    field.containing_oneof().is_some() || field.supports_presence() && stated != Some(IMPLICIT_PRESENCE)
}
