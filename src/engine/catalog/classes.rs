//! The classes of a task, however records spell them.

use hashbrown::HashMap;

use super::{Name, checked_name};
use crate::engine::{NO_LABEL, Part, Reason, Rejection, Rules, bare_class};

pub const MAX_CLASSES: usize = 2000;
const MAX_SPELLINGS: usize = 4 * MAX_CLASSES;

/// What these words mean in a task whose classes are 0 and 1.
pub const TRUTH_WORDS: [(&str, &str); 4] = [("false", "0"), ("no", "0"), ("true", "1"), ("yes", "1")];

pub struct Classes {
    /// By number. The name of a number that is free is empty.
    names: Vec<Name>,
    free: Vec<u16>,
    numbers: HashMap<Box<[u8]>, u16>,
    /// The same for spellings of one digit, which most binary tasks have.
    digits: [Option<u16>; 10],
    declared: bool,
    /// Of a multilabel task, the number of each class in the order of the rules. `NO_LABEL` has 0.
    labels: Vec<u16>,
    /// Set when an event adds a class, for the caller to clear.
    pub discovered: bool,
}

impl Classes {
    /// The `known` classes keep their numbers, whatever the order in which `rules` declares them.
    pub fn new(rules: &Rules, known: &[Name]) -> Self {
        let mut classes = Self {
            names: Vec::new(),
            free: Vec::new(),
            numbers: HashMap::new(),
            digits: [None; 10],
            declared: rules.classes.is_some(),
            labels: Vec::new(),
            discovered: false,
        };
        let declared = || rules.classes.iter().flatten();
        for name in known {
            let respelt = declared().find(|class| class.to_lowercase() == name.to_lowercase());
            classes.add(respelt.map_or(name, |class| class));
        }
        classes.retain(|number| !known[usize::from(number)].is_empty());
        let no_label = rules.multilabel.then(|| NO_LABEL.to_owned());
        for name in no_label.iter().chain(declared()).chain(&rules.default_outcome).chain(&rules.only_outcome) {
            if classes.find(name).is_none() {
                classes.add(name);
            }
        }
        let numbers = Vec::from_iter(declared().filter_map(|name| classes.find(name)));
        for (name, &number) in declared().zip(&numbers) {
            classes.numbers.entry(bare_class(name).as_bytes().into()).or_insert(number);
        }
        classes.labels = if rules.multilabel { numbers } else { Vec::new() };
        if let (2, Some(_), Some(_)) = (declared().count(), classes.find("0"), classes.find("1")) {
            for (word, class) in TRUTH_WORDS {
                classes.numbers.insert(word.as_bytes().into(), classes.numbers[class.as_bytes()]);
            }
        }
        classes
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    /// Moves each bit from its class's position in the rules to its number, less one.
    #[inline(always)]
    pub fn label_set(&self, labels: u64) -> u64 {
        let given = self.labels.iter().enumerate().filter(|&(position, _)| labels >> position & 1 == 1);
        given.fold(0, |set, (_, number)| set | 1 << (number - 1))
    }

    pub fn is_full(&self) -> bool {
        self.names.len() - self.free.len() >= MAX_CLASSES
    }

    /// Frees the numbers that are not `needed`. The lowest are reused first, since only they have a matrix.
    pub fn retain(&mut self, needed: impl Fn(u16) -> bool) {
        self.free = (0..self.names.len() as u16).rev().filter(|&number| !needed(number)).collect();
        self.free.iter().for_each(|&number| self.names[usize::from(number)] = Name::default());
        self.digits = [None; 10];
        self.numbers.retain(|_, &mut number| needed(number));
    }

    pub fn find(&self, name: &str) -> Option<u16> {
        let number = |name: &str| self.numbers.get(name.as_bytes()).copied();
        number(name).or_else(|| self.declared.then(|| number(&name.to_lowercase()))?)
    }

    #[inline(always)]
    pub fn number(&mut self, name: &[u8], part: Part) -> Result<u16, Rejection> {
        let &[digit @ b'0'..=b'9'] = name else { return self.look_up(name, part) };
        let digit = usize::from(digit - b'0');
        match self.digits[digit] {
            Some(class) => Ok(class),
            None => self.look_up(name, part).inspect(|&class| self.digits[digit] = Some(class)),
        }
    }

    #[inline]
    fn look_up(&mut self, name: &[u8], part: Part) -> Result<u16, Rejection> {
        match self.numbers.get(name) {
            Some(&class) => Ok(class),
            None => self.number_of_new_spelling(name, part),
        }
    }

    #[cold]
    fn number_of_new_spelling(&mut self, spelling: &[u8], part: Part) -> Result<u16, Rejection> {
        let written = checked_name(spelling, part)?.trim();
        let name = &*bare_class(written);
        match self.find(written).or_else(|| self.find(name)) {
            Some(class) => {
                if self.numbers.len() < MAX_SPELLINGS {
                    self.numbers.insert(spelling.into(), class);
                }
                Ok(class)
            }
            None if self.declared => {
                Err(Reason::UnknownClass.at(part, "is not one of the task's `classes`, nor in `class_map`"))
            }
            None if name.is_empty() => Err(Reason::MissingField.at(part, "is missing or empty")),
            None if self.is_full() => Err(Reason::Limit.at(part, "would be class number 2,001")),
            None => {
                self.discovered = true;
                Ok(self.add(name))
            }
        }
    }

    fn add(&mut self, name: &str) -> u16 {
        let class = self.free.pop().unwrap_or(self.names.len() as u16);
        self.names.resize(self.names.len().max(usize::from(class) + 1), Name::default());
        self.names[usize::from(class)] = name.into();
        self.numbers.insert(name.as_bytes().into(), class);
        if self.declared {
            self.numbers.insert(name.to_lowercase().as_bytes().into(), class);
        }
        class
    }
}
