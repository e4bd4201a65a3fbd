//! Protobuf files from a registry or from disk, compiled to descriptors.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hashbrown::HashMap;
use prost_reflect::prost::{Message, encoding};
use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption};
use prost_reflect::{DescriptorPool, FileDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::super::binary::Bytes;
use super::{built_in, editions, next_field, sized};

const ROOT: &str = "registered.proto";
/// protox follows imports by recursion. Only the part that it touches takes memory.
const STACK_BYTES: usize = 64 << 20;

pub fn registered(schema: &str, mut references: HashMap<String, String>) -> Result<FileDescriptor> {
    references.insert(ROOT.into(), schema.into());
    guarded(|| compile(ROOT, Sources { folders: Vec::new(), registered: references }))
}

/// A `.proto` file, or the last file of a descriptor set.
pub fn local(path: &Path) -> Result<FileDescriptor> {
    let bytes = std::fs::read(path)?;
    guarded(|| match (path.extension().is_some_and(|extension| extension == "proto"), path.file_name()) {
        (true, Some(name)) => {
            // Imports are written from the root of a source tree, which may be any folder above.
            let folders = path.canonicalize()?.ancestors().skip(1).map(PathBuf::from).collect();
            compile(&name.to_string_lossy(), Sources { folders, registered: HashMap::new() })
        }
        _ => {
            let pool = descriptor_set(&bytes).context("it is not a descriptor set made with --include_imports")?;
            pool.files().last().context("it holds no file")
        }
    })
}

/// Keeps whatever a schema does to the compiler away from the caller's thread.
fn guarded(compile: impl FnOnce() -> Result<FileDescriptor> + Send) -> Result<FileDescriptor> {
    std::thread::scope(|scope| {
        let compiler = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile)?;
        compiler.join().map_err(|_| anyhow!("the Protobuf compiler fails on it"))?
    })
}

fn compile(name: &str, sources: Sources) -> Result<FileDescriptor> {
    let pool = protox::Compiler::with_file_resolver(sources).open_file(name)?.descriptor_pool();
    pool.get_file_by_name(name).context("the file is missing from its own descriptors")
}

fn descriptor_set(bytes: &[u8]) -> Result<DescriptorPool> {
    let (mut files, mut set, mut pool) = (Bytes(bytes), Vec::new(), DescriptorPool::global());
    let not_protobuf = |_| anyhow!("it is not Protobuf");
    while let Some((number, _, mut file)) = next_field(&mut files).map_err(not_protobuf)? {
        encoding::bytes::encode(number, &editions::in_known_syntax(sized(&mut file).map_err(not_protobuf)?)?, &mut set);
    }
    pool.decode_file_descriptor_set(&set[..])?;
    Ok(pool)
}

struct Sources {
    folders: Vec<PathBuf>,
    registered: HashMap<String, String>,
}

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Some(path) = self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()) {
            return from_source(name, &std::fs::read_to_string(path).map_err(protox::Error::new)?);
        }
        GoogleFileResolver::new().open_file(name).or_else(|not_found| match self.registered.get(name) {
            // Some serializers register a schema as its descriptor.
            Some(source) if let Ok(descriptor) = BASE64_STANDARD.decode(source) => {
                from_descriptor(name, &descriptor).map_err(protox::Error::new)
            }
            Some(source) => from_source(name, source),
            None => from_source(name, &built_in::source(name).ok_or(not_found)?),
        })
    }
}

fn from_descriptor(name: &str, descriptor: &[u8]) -> Result<File> {
    let renamed = FileDescriptorProto { name: Some(name.into()), ..Default::default() };
    let descriptor = [editions::in_known_syntax(descriptor)?, renamed.encode_to_vec()].concat();
    Ok(File::decode_file_descriptor_proto(&descriptor[..])?)
}

fn from_source(name: &str, source: &str) -> Result<File, protox::Error> {
    let mut file = editions::parse(name, source)?;
    file.service.clear();
    file.extension.clear();
    file.options.iter_mut().for_each(|options| options.uninterpreted_option.retain(matters));
    file.enum_type.iter_mut().for_each(trim_enum);
    file.message_type.iter_mut().for_each(trim_message);
    Ok(file.into())
}

/// Other options do not change how bytes are read. A registry lets them be undefined, or nest without end.
fn matters(option: &UninterpretedOption) -> bool {
    let name: Vec<_> = option.name.iter().map(|part| part.name_part.as_str()).collect();
    let is_flat = option.aggregate_value.as_ref().is_none_or(|value| !value.contains(['{', '<']));
    is_flat && matches!(name[..], ["map_entry" | "allow_alias" | "features"] | ["features", "field_presence"])
}

fn trim_message(message: &mut DescriptorProto) {
    message.extension.clear();
    message.extension_range.clear();
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.options.iter_mut().for_each(|options| options.uninterpreted_option.retain(matters));
    for options in message.field.iter_mut().filter_map(|field| field.options.as_mut()) {
        options.uninterpreted_option.retain(matters);
    }
    message.enum_type.iter_mut().for_each(trim_enum);
    message.nested_type.iter_mut().for_each(trim_message);
}

fn trim_enum(names: &mut EnumDescriptorProto) {
    names.options.iter_mut().for_each(|options| options.uninterpreted_option.retain(matters));
    names.value.iter_mut().for_each(|value| value.options = None);
}
