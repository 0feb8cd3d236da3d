//! What a sample says about one column: whether it holds numbers, their bins, and whether their
//! order predicts the label.

use pairnet_core::cell::{Cell, MISSING, Missing, hash, number};

use super::sample::Sample;
use crate::Result;

/// A column with no more distinct numbers than this is a category.
pub(crate) const FEW_NUMBERS: usize = 64;

/// One distinct number of a column.
#[derive(Clone, Copy)]
struct Tally {
    number: f64,
    rows: u32,
    positives: u32,
}

/// The distinct numbers of a column's sample, in ascending order.
#[derive(Default)]
pub(super) struct Profile(Vec<Tally>);

impl Profile {
    /// The profile of the column at `position`. `labels` are those of the sample's rows, if any.
    pub fn new(
        sample: &Sample,
        position: usize,
        labels: &[bool],
        missing: Missing,
    ) -> Result<Self> {
        let is_missing =
            |cell: Cell| missing.has_numbers() && cell.category(missing) == Ok(MISSING);
        let mut numbers = Vec::new();
        sample.for_each_number(position, |row, cell| {
            let number = exact(cell).filter(|_| !is_missing(cell));
            numbers.extend(number.map(|number| (number, labels.get(row) == Some(&true))));
        })?;
        numbers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let tally = |alike: &[(f64, bool)]| {
            let positives = alike.iter().filter(|row| row.1).count() as u32;
            Tally { number: alike[0].0, rows: alike.len() as u32, positives }
        };
        Ok(Self(numbers.chunk_by(|a, b| a.0 == b.0).map(tally).collect()))
    }

    /// Whether there are many distinct numbers, some with a fraction.
    pub fn is_continuous(&self) -> bool {
        self.0.len() > FEW_NUMBERS && self.0.iter().any(|tally| tally.number.fract() != 0.0)
    }

    /// Whether the numbers are many, and ranges of them tell the label better than as many groups
    /// drawn by lot do. Ids with effects of their own tell it through any grouping alike.
    pub fn order_predicts_label(&self) -> bool {
        const GROUPS: [usize; 2] = [4, 16];
        const DRAWS: u8 = 8;
        let beats_chance = |groups: usize| {
            let by_lot = |draw: u8| {
                let mut sums = vec![(0, 0); groups];
                for tally in &self.0 {
                    let lot = hash(&(tally.number.to_bits() ^ u64::from(draw)).to_le_bytes());
                    let sum = &mut sums[lot as usize % groups];
                    *sum = (sum.0 + tally.rows, sum.1 + tally.positives);
                }
                chi_square(&sums)
            };
            let sum = |bin: &[Tally]| {
                bin.iter().fold((0, 0), |sum, tally| (sum.0 + tally.rows, sum.1 + tally.positives))
            };
            let freedom = (groups - 1) as f64;
            let chance =
                ((0..DRAWS).map(by_lot).sum::<f64>() / f64::from(DRAWS) / freedom).max(1.0);
            // About one id column in a thousand passes this by luck.
            chi_square(&self.bins(groups).map(sum).collect::<Vec<_>>())
                > chance * (freedom + 4.0 * (2.0 * freedom).sqrt() + 3.0)
        };
        self.0.len() > FEW_NUMBERS && GROUPS.into_iter().any(beats_chance)
    }

    /// The edges of up to `bins` quantile bins, or none if the sample has too few numbers for any.
    pub fn edges(&self, bins: usize) -> Vec<f32> {
        let starts = self.bins(bins).map(|bin| bin[0].number as f32);
        let mut edges: Vec<_> = starts.collect();
        edges.dedup();
        edges.extend(self.0.last().map(|tally| tally.number as f32));
        if edges.first() == edges.last() { Vec::new() } else { edges }
    }

    /// Cuts the numbers into up to `count` runs of about equally many rows. A number that fills more
    /// than its share, such as a column's many zeros, leaves the other bins to the rest.
    fn bins(&self, mut count: usize) -> impl Iterator<Item = &[Tally]> {
        let (mut rest, mut rows) =
            (&self.0[..], self.0.iter().map(|tally| tally.rows as usize).sum::<usize>());
        std::iter::from_fn(move || {
            let share = rows.div_ceil(count.max(1));
            let mut taken = rest.first()?.rows as usize;
            let fits = |tally: &&Tally| {
                let fits = taken + tally.rows as usize / 2 < share || count <= 1;
                taken += if fits { tally.rows as usize } else { 0 };
                fits
            };
            let len = 1 + rest[1..].iter().take_while(fits).count();
            (rows, count) = (rows - taken, count.saturating_sub(1));
            rest.split_off(..len)
        })
    }
}

/// A cell's number in the precision that tells large ids apart, and the same from every source.
fn exact(cell: Cell) -> Option<f64> {
    let number = match cell {
        Cell::Text(text) => number::parse(text.trim_ascii())?,
        Cell::Integer(integer) => integer as f64,
        Cell::Unsigned(integer) => integer as f64,
        Cell::Double(double) => double,
        other => other.number()?.into(),
    };
    (number as f32).is_finite().then_some(number + 0.0)
}

/// Pearson's statistic for the label against groups, each with its rows and positives.
fn chi_square(groups: &[(u32, u32)]) -> f64 {
    let (rows, positives) = groups
        .iter()
        .fold((0.0, 0.0), |sum, group| (sum.0 + f64::from(group.0), sum.1 + f64::from(group.1)));
    let rate = positives / rows;
    let term = |&(rows, positives): &(u32, u32)| {
        let variance = f64::from(rows) * rate * (1.0 - rate);
        if variance > 0.0 {
            (f64::from(positives) - f64::from(rows) * rate).powi(2) / variance
        } else {
            0.0
        }
    };
    groups.iter().map(term).sum()
}
