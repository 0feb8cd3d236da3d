//! Which classes are taken for which.

use serde::Serialize;

/// The rows of each class, by the class that they were given.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Confusion(pub Vec<Vec<u64>>);

/// How one class fares, counting every row once.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Class {
    /// Its name.
    pub class: String,
    /// The rows that belong to it.
    pub rows: u64,
    /// The share of the rows given this class that belong to it, if any were.
    pub precision: Option<f64>,
    /// The share of its rows that were given it, if it has any.
    pub recall: Option<f64>,
}

impl Confusion {
    pub(crate) fn new(classes: usize) -> Self {
        Self(vec![vec![0; classes]; classes])
    }

    /// Whether there are no classes, as with a model that gives one probability.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The measures of every class.
    pub(crate) fn classes(&self, names: &[String]) -> Vec<Class> {
        let class = |(at, name): (usize, &String)| {
            let rows = self.0[at].iter().sum();
            let given = self.0.iter().map(|counts| counts[at]).sum();
            let share = |of: u64| (of > 0).then(|| self.0[at][at] as f64 / of as f64);
            Class { class: name.clone(), rows, precision: share(given), recall: share(rows) }
        };
        names.iter().enumerate().map(class).collect()
    }
}
