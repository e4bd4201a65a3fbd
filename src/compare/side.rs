//! The versions that a name stands for, added up.

use crate::engine::{Counts, Lifetime, Model, ModelVersion, Report};
use crate::quality::Moments;

pub struct Side<'a> {
    pub versions: Vec<(&'a ModelVersion, &'a Model)>,
    pub window: usize,
}

impl<'a> Side<'a> {
    /// A whole model that is held against one of its versions stands for its other versions.
    pub fn both(report: &'a Report, names: &[String; 2], window: usize) -> [Self; 2] {
        let is_version = |name: &str, of: &ModelVersion| {
            name.strip_prefix(&*of.model).and_then(|rest| rest.strip_prefix('/')) == Some(&of.version)
        };
        [0, 1].map(|side| {
            let (own, other) = (&names[side], &names[1 - side]);
            let is_meant = |of: &ModelVersion| is_version(own, of) || (*of.model == **own && !is_version(other, of));
            Self { versions: report.versions().filter(|(of, _)| is_meant(of)).collect(), window }
        })
    }

    pub fn weights(&self, pick: impl Fn(&Counts) -> f64) -> Moments {
        self.versions.iter().map(|(_, model)| model.weight_moments(self.window, &pick)).sum()
    }

    pub fn amounts(&self, pick: impl Fn(&Counts) -> f64) -> Moments {
        self.versions.iter().map(|(_, model)| model.amount_moments(self.window, &pick)).sum()
    }

    pub fn pairs(&self) -> Moments {
        self.weights(|counts| counts.confusion.pairs())
    }

    pub fn lifetime(&self) -> Lifetime {
        let mut all = Lifetime::default();
        self.versions.iter().for_each(|(_, model)| all.absorb(&model.lifetime));
        all
    }
}
