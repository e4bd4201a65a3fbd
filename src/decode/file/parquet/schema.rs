//! The way from a row to each of its plain values. Parquet stores one column for each such way.

use anyhow::{Result, anyhow};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use crate::decode::walk::{Pick, Place, deeper};

/// A value's definition level says how many of the links that may be empty are there. Its repetition
/// level says which of the repeated ones has gone on to its next element.
#[derive(Clone)]
pub enum Link {
    Member(String),
    Nullable {
        defined_from: i16,
    },
    /// Of a map, with the column of its keys.
    Repeated {
        defined_from: i16,
        repetition: i16,
        keys: Option<usize>,
    },
}

#[derive(Clone, Default)]
pub struct Chain {
    pub column: usize,
    pub links: Vec<Link>,
    definition: i16,
    repetition: i16,
}

impl Chain {
    pub fn may_be_wanted(&self, root: Pick) -> bool {
        let before_lists = self.links.iter().take_while(|link| !matches!(link, Link::Repeated { .. }));
        let names = before_lists.filter_map(|link| if let Link::Member(name) = link { Some(name) } else { None });
        names.fold(root, |place, name| place.key(name.as_bytes())).is_wanted()
    }

    fn member(&self, field: &Type) -> Self {
        Self { links: [&self.links[..], &[Link::Member(field.name().into())]].concat(), ..*self }
    }

    fn repeat(&mut self, keys: Option<usize>) {
        (self.definition, self.repetition) = (self.definition + 1, self.repetition + 1);
        self.links.push(Link::Repeated { defined_from: self.definition, repetition: self.repetition, keys });
    }
}

pub fn chains(root: &Type) -> Result<Vec<Chain>> {
    let mut found = Found::default();
    root.get_fields().iter().try_for_each(|field| found.add(field, Chain::default().member(field), 0))?;
    Ok(found.chains)
}

#[derive(Default)]
struct Found {
    chains: Vec<Chain>,
    columns: usize,
}

impl Found {
    fn add(&mut self, field: &Type, mut chain: Chain, depth: usize) -> Result<()> {
        let (info, depth) = (field.get_basic_info(), deeper(depth).map_err(|why| anyhow!("a column {}", why.detail))?);
        match info.has_repetition().then(|| info.repetition()) {
            Some(Repetition::REPEATED) => chain.repeat(None),
            Some(Repetition::OPTIONAL) => {
                chain.definition += 1;
                chain.links.push(Link::Nullable { defined_from: chain.definition });
            }
            _ => {}
        }
        if field.is_primitive() {
            self.chains.push(Chain { column: self.columns, ..chain });
            self.columns += 1;
            return Ok(());
        }
        let inner =
            field.get_fields().first().filter(|inner| inner.is_group()).map_or(&[][..], |inner| inner.get_fields());
        match (info.converted_type(), field.get_fields(), inner) {
            // By the format's rules, these two names mark the element itself, as older writers have it.
            (ConvertedType::LIST, [list], [element]) if list.name() != "array" && !list.name().ends_with("_tuple") => {
                chain.repeat(None);
                self.add(element, chain, depth)
            }
            (ConvertedType::LIST, [element], _) => self.add(element, chain, depth),
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [_], [key, value]) if key.is_primitive() => {
                chain.repeat(Some(self.columns));
                self.columns += 1;
                self.add(value, chain, depth)
            }
            (_, members, _) => members.iter().try_for_each(|member| self.add(member, chain.member(member), depth)),
        }
    }
}
