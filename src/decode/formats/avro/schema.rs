//! An Avro schema as the types that its bytes are read by.
//!
//! Registries accept names and defaults that the specification forbids. Neither changes the bytes,
//! so neither is checked.

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;
use serde_json::Value;

use crate::decode::formats::binary::Meaning;

pub enum Type {
    Null,
    Boolean,
    Integer,
    Date,
    /// In whichever unit.
    Time {
        is_local: bool,
    },
    Float,
    Double,
    /// With a fixed length, or one that comes first.
    Bytes(Option<usize>, Meaning),
    Enum(Vec<String>),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    Record(Vec<(String, Type)>),
    /// A position in `AvroSchema::named`.
    Named(usize),
}

pub struct AvroSchema {
    pub root: Type,
    pub named: Vec<Type>,
}

impl AvroSchema {
    pub fn parse<'a>(schema: &str, references: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut compiler = Compiler::default();
        for reference in references {
            compiler.compile(&serde_json::from_str(reference)?, "")?;
        }
        let root = compiler.compile(&serde_json::from_str(schema)?, "")?;
        Ok(Self { root, named: compiler.finish()? })
    }
}

#[derive(Default)]
struct Compiler {
    positions: HashMap<String, usize>,
    /// A name may be used before it is defined.
    named: Vec<Option<Type>>,
}

impl Compiler {
    fn compile(&mut self, schema: &Value, namespace: &str) -> Result<Type> {
        let name = match (schema, &schema["type"]) {
            (Value::Array(variants), _) => return self.union(variants, namespace),
            (Value::String(name), _) | (_, Value::String(name)) => name.as_str(),
            (_, Value::Null) => bail!("a type is missing"),
            (_, wrapped) => return self.compile(wrapped, namespace),
        };
        Ok(match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" if schema["logicalType"] == "date" => Type::Date,
            "long" if let Some(name) = schema["logicalType"].as_str().filter(|name| name.contains("timestamp-")) => {
                Type::Time { is_local: name.starts_with("local-") }
            }
            "int" | "long" => Type::Integer,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::Bytes(None, Meaning::Text),
            "bytes" => Type::Bytes(None, meaning(schema)),
            "array" if schema.is_object() => Type::Array(Box::new(self.compile(&schema["items"], namespace)?)),
            "map" if schema.is_object() => Type::Map(Box::new(self.compile(&schema["values"], namespace)?)),
            "record" | "error" | "enum" | "fixed" if schema.is_object() => self.define(name, schema, namespace)?,
            _ => Type::Named(self.position(full_name(name, namespace))),
        })
    }

    fn union(&mut self, variants: &[Value], namespace: &str) -> Result<Type> {
        let variants = variants.iter().map(|variant| self.compile(variant, namespace)).collect::<Result<Vec<_>>>()?;
        // The reader counts no depth for a union.
        ensure!(!variants.iter().any(|variant| matches!(variant, Type::Union(_))), "a union holds a union");
        Ok(Type::Union(variants))
    }

    fn define(&mut self, kind: &str, schema: &Value, namespace: &str) -> Result<Type> {
        let text = |value: &Value| value.as_str().map(String::from).context("a name is missing");
        let name = full_name(&text(&schema["name"])?, schema["namespace"].as_str().unwrap_or(namespace));
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let list = |key| schema[key].as_array().with_context(|| format!("{name} has no {key}"));
        let defined = match kind {
            "enum" => Type::Enum(list("symbols")?.iter().map(text).collect::<Result<_>>()?),
            "fixed" => {
                let size = schema["size"].as_u64().with_context(|| format!("{name} has no size"))?;
                Type::Bytes(Some(size as usize), meaning(schema))
            }
            _ => {
                let field = |field: &Value| Ok((text(&field["name"])?, self.compile(&field["type"], namespace)?));
                Type::Record(list("fields")?.iter().map(field).collect::<Result<_>>()?)
            }
        };
        let position = self.position(name);
        self.named[position] = Some(defined);
        Ok(Type::Named(position))
    }

    fn position(&mut self, name: String) -> usize {
        *self.positions.entry(name).or_insert_with(|| {
            self.named.push(None);
            self.named.len() - 1
        })
    }

    fn finish(mut self) -> Result<Vec<Type>> {
        for (name, &position) in &self.positions {
            if self.named[position].is_none() {
                // Java looks outside all namespaces next.
                let outside = name.rsplit_once('.').and_then(|(_, bare)| self.positions.get(bare));
                let outside = outside.filter(|&&outside| self.named[outside].is_some());
                self.named[position] = Some(Type::Named(*outside.with_context(|| format!("{name} is not defined"))?));
            }
        }
        Ok(self.named.into_iter().flatten().collect())
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').into()
    } else {
        format!("{namespace}.{name}")
    }
}

fn meaning(schema: &Value) -> Meaning {
    match schema["logicalType"].as_str() {
        Some("decimal") => Meaning::Decimal { scale: schema["scale"].as_u64().unwrap_or(0) as usize },
        Some("uuid") => Meaning::Uuid,
        _ => Meaning::Text,
    }
}
