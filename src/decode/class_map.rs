//! What a stream's spellings of classes mean.

use hashbrown::HashMap;

use crate::config::{Source, Task};
use crate::engine::{Classes, bare_class};

/// By spellings in lower case. An empty class is not known yet.
#[derive(Clone, Default)]
pub struct ClassMap(HashMap<Box<[u8]>, String>);

fn folded(spelling: &str) -> String {
    bare_class(spelling).to_lowercase()
}

impl ClassMap {
    pub fn of(source: &Source) -> Self {
        let entries = source.class_map.iter().flat_map(|(spelling, class)| {
            [spelling.clone(), folded(spelling)].map(|spelling| (spelling.into_bytes().into(), class.clone()))
        });
        Self(entries.collect())
    }

    /// For the outcomes that predictions carry. A map that gives one of the task's classes another meaning is
    /// the model's own code, so it does not serve them.
    pub fn of_complete_pairs(task: &Task) -> Self {
        let classes = Classes::new(&task.rules, &[]);
        let redefines = |(spelling, class): &(String, String)| {
            task.rules.classes.is_some() && classes.find(spelling).is_some_and(|own| Some(own) != classes.find(class))
        };
        let is_shared = task.outcomes[0].class_map.is_empty() && !task.predictions.class_map.iter().any(redefines);
        Self::of(if is_shared { &task.predictions } else { &task.outcomes[0] })
    }

    #[inline(always)]
    pub fn apply<'a>(&'a self, spelling: &'a [u8]) -> &'a [u8] {
        if self.0.is_empty() { spelling } else { self.find(spelling).map_or(spelling, String::as_bytes) }
    }

    #[inline(never)]
    fn find(&self, spelling: &[u8]) -> Option<&String> {
        let is_folded = spelling.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || *byte == b'_');
        self.0
            .get(spelling)
            .or_else(|| self.0.get(folded(str::from_utf8(spelling).ok().filter(|_| !is_folded)?).as_bytes()))
    }
}
