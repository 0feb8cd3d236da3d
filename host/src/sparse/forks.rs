//! Many classes: growing their [tree](pairnet_core::classes), and the rows of its two-way choices.

use pairnet_core::classes::{Fork, path, value_at};
use pairnet_core::sparse::Extra;

use crate::schema::Rows;

/// Of more groups of classes than this, the rarest are joined without comparing them.
const MOST_COMPARED: usize = 48;
/// A field's values are counted in this many slots, for up to so many fields.
const SLOTS: usize = 128;
const MOST_FIELDS: usize = 128;

/// Some classes that are on one side of a fork.
struct Group {
    /// One of them.
    class: u16,
    rows: f64,
    /// Its rows by `[field][slot]`.
    counts: Vec<f32>,
}

/// The tree for so many `classes`, given some labelled `rows`.
///
/// It grows from the leaves, by joining the two groups that the fields can least tell apart. Each fork
/// then has a question that is worth asking, and rare classes lie deepest, which saves time.
pub(crate) fn grow(classes: usize, rows: &Rows) -> Vec<Fork> {
    let mut groups: Vec<_> =
        (0..classes as u16).map(|class| Group { class, rows: 1.0, counts: Vec::new() }).collect();
    for &label in &rows.labels {
        groups[label as usize].rows += 1.0;
    }
    let mut forks = Vec::new();
    while groups.len() > MOST_COMPARED {
        groups.sort_by(|a, b| b.rows.total_cmp(&a.rows));
        let last = groups.len() - 1;
        forks.push(join(&mut groups, last - 1, last));
    }
    count_values(&mut groups, &forks, rows);
    // `[higher position][lower position]`
    let costs_of = |groups: &[Group], at: usize| -> Vec<f64> {
        groups[..at].iter().map(|other| cost(&groups[at], other)).collect()
    };
    let mut costs: Vec<_> = (0..groups.len()).map(|at| costs_of(&groups, at)).collect();
    loop {
        let pairs = (0..groups.len()).flat_map(|high| (0..high).map(move |low| (low, high)));
        let Some((low, high)) = pairs.min_by(|a, b| costs[a.1][a.0].total_cmp(&costs[b.1][b.0]))
        else {
            break;
        };
        forks.push(join(&mut groups, low, high));
        costs.remove(high);
        for later in &mut costs[high..] {
            later.remove(high);
        }
        costs[low] = costs_of(&groups, low);
        for later in low + 1..groups.len() {
            costs[later][low] = cost(&groups[later], &groups[low]);
        }
    }
    forks.reverse();
    forks
}

/// Moves the group at `high` into that at `low`, and gives the fork that parts them.
fn join(groups: &mut Vec<Group>, low: usize, high: usize) -> Fork {
    let leaving = groups.remove(high);
    let staying = &mut groups[low];
    staying.rows += leaving.rows;
    for (count, more) in staying.counts.iter_mut().zip(leaving.counts) {
        *count += more;
    }
    Fork { stays: staying.class, leaves: leaving.class }
}

/// Fills in the counts of the `groups` that these `joins` have left.
fn count_values(groups: &mut [Group], joins: &[Fork], rows: &Rows) {
    let mut position_of = vec![0; groups.len() + joins.len()];
    for (position, group) in groups.iter_mut().enumerate() {
        position_of[usize::from(group.class)] = position;
        group.counts = vec![0.0; rows.fields.min(MOST_FIELDS) * SLOTS];
    }
    for fork in joins.iter().rev() {
        position_of[usize::from(fork.leaves)] = position_of[usize::from(fork.stays)];
    }
    for (row, &label) in rows.labels.iter().enumerate() {
        let counts = &mut groups[position_of[label as usize]].counts;
        for (slots, &value) in counts.chunks_mut(SLOTS).zip(rows.values_of(row)) {
            slots[value as usize % SLOTS] += 1.0;
        }
    }
}

/// The information about the fields, in nats, that is lost by not telling two groups apart.
fn cost(a: &Group, b: &Group) -> f64 {
    /// Without data, this joins the rarest groups first.
    const COST_OF_ROW: f64 = 1e-3;
    let mixing = |a: f64, b: f64| {
        if a == 0.0 || b == 0.0 { 0.0 } else { a * ((a + b) / a).ln() + b * ((a + b) / b).ln() }
    };
    let fields = (a.counts.len() / SLOTS) as f64;
    let unexplained: f64 =
        a.counts.iter().zip(&b.counts).map(|(&a, &b)| mixing(a.into(), b.into())).sum();
    fields * mixing(a.rows, b.rows) - unexplained + COST_OF_ROW * (a.rows + b.rows)
}

impl Rows {
    /// For each labelled row, a row of two classes for each fork on the way to its class. `visit` is told
    /// each new row's position, after that of the row which it is from.
    pub(crate) fn choices(&self, forks: &[Fork], mut visit: impl FnMut(usize, usize)) -> Self {
        let mut choices =
            Self { fields: self.fields, skipped: self.skipped.clone(), ..Self::default() };
        choices.values.reserve(self.values.len() * (forks.len().max(1).ilog2() as usize + 1));
        for (row, &class) in self.labels.iter().enumerate() {
            for (fork, is_positive) in path(forks, class as u16) {
                visit(row, choices.labels.len());
                choices.push_at_fork(self, row, fork);
                choices.labels.push(is_positive.into());
                choices.weights.extend(self.weights.get(row));
            }
        }
        choices
    }

    /// The rows that the core learns for these: their choices, or without `forks` they themselves.
    pub(crate) fn into_learned(self, forks: &[Fork]) -> Self {
        if forks.is_empty() { self } else { self.choices(forks, |_, _| {}) }
    }

    /// Appends the values of a `row` of another batch, as they are called at a `fork`.
    #[inline]
    pub(crate) fn push_at_fork(&mut self, from: &Self, row: usize, fork: usize) {
        self.fields = from.fields;
        if !from.extras.is_empty() {
            let position = self.len() as u32;
            let renamed = |&extra: &Extra| Extra {
                row: position,
                value: value_at(fork, extra.value),
                ..extra
            };
            self.extras.extend(from.extras_of(row).iter().map(renamed));
        }
        self.values.extend(from.values_of(row).iter().map(|&value| value_at(fork, value)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_that_look_alike_are_parted_last() {
        let labels: Vec<_> = (0..400).map(|row| (row % 4) as f32).collect();
        let values = labels.iter().map(|&label| 1 + label as u32 % 2).collect();
        let forks = grow(4, &Rows { fields: 1, values, labels, ..Rows::default() });
        let side_at_root = |class| path(&forks, class).last().unwrap().1;
        assert_eq!([0, 1, 2, 3].map(side_at_root), [false, true, false, true]);
    }

    #[test]
    fn without_data_the_tree_is_balanced() {
        let forks = grow(128, &Rows::default());
        assert!((0..128).all(|class| path(&forks, class).count() == 7));
    }
}
