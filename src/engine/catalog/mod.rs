//! Small numbers for the names of classes, model versions and segment values, each set bounded.

mod classes;
mod segments;
mod versions;

use std::sync::Arc;

pub use classes::{Classes, MAX_CLASSES, TRUTH_WORDS};
pub use segments::{MISSING, MISSING_NAME, OTHER, Segment, UNRECORDED};
pub use versions::{MAX_VERSIONS, ModelVersion, NumberedVersion, Versions};

use super::{Part, Reason, Rejection};

pub type Name = Arc<str>;

pub const MAX_NAME_BYTES: usize = 256;

/// What is past a limit counts under this name.
pub const OTHER_NAME: &str = "__other__";

pub fn checked_name(bytes: &[u8], part: Part) -> Result<&str, Rejection> {
    if bytes.len() > MAX_NAME_BYTES {
        return Err(Reason::TooLarge.at(part, "is longer than 256 bytes"));
    }
    str::from_utf8(bytes).map_err(|_| Reason::Malformed.at(part, "is not UTF-8 text"))
}
