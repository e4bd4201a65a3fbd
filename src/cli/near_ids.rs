//! Finds two ids that are surely one, though they do not match.

use base64::prelude::{BASE64_STANDARD, Engine};
use hashbrown::HashMap;

use crate::engine::{Id, Stream};

/// Of each stream. Even files of millions of rows in different orders then have some in common.
pub const SAMPLE: usize = 20_000;

#[derive(Default)]
pub struct NearIds {
    sample: [Vec<(Id, String)>; 2],
}

/// What is left of an id without its case, its punctuation and its leading zeros, and the decimal that it is in base64.
fn likenesses(id: &str) -> impl Iterator<Item = String> {
    let plain = id.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let bytes = BASE64_STANDARD.decode(id).ok().filter(|bytes| bytes.len() < 16 && id.parse::<u128>().is_err());
    let decimal =
        bytes.map(|bytes| bytes.iter().fold(0_u128, |number, &byte| number << 8 | u128::from(byte)).to_string());
    decimal.into_iter().chain([plain.trim_start_matches('0').into()])
}

impl NearIds {
    #[inline]
    pub fn note(&mut self, stream: Stream, id: Id, text: impl FnOnce() -> String) {
        let sample = &mut self.sample[stream as usize];
        if sample.len() < SAMPLE {
            sample.push((id, text().chars().take(80).collect()));
        }
    }

    /// The first id of each stream.
    pub fn examples(&self) -> Option<[String; 2]> {
        Some([self.sample[0].first()?.1.clone(), self.sample[1].first()?.1.clone()])
    }

    /// A prediction's id, and that of an outcome that `is_matched` by none.
    pub fn pair(&self, mut is_matched: impl FnMut(Id) -> bool) -> Option<[String; 2]> {
        let [predictions, outcomes] = &self.sample;
        let lone = Vec::from_iter(outcomes.iter().filter(|(id, _)| !is_matched(*id)));
        let lone: HashMap<_, _> =
            lone.iter().flat_map(|(_, text)| likenesses(text).map(move |key| (key, text))).collect();
        let near = |(_, text): &(Id, String)| {
            Some([text.clone(), likenesses(text).find_map(|key| lone.get(&key))?.to_string()])
        };
        predictions.iter().take_while(|_| !lone.is_empty()).filter_map(near).find(|[one, other]| one != other)
    }
}
