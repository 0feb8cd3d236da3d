//! What a sample says about one column: whether it holds numbers, their bins, and whether their
//! order predicts the label.

use pairnet_core::cell::{Cell, MISSING, Missing, hash, number};

use super::sample::Sample;
use crate::Result;
use crate::read::quantity::Quantity;

/// A column with no more distinct numbers than this is a category.
pub(crate) const FEW_NUMBERS: usize = 64;

/// One distinct number of a column, with the rows that have it and the positives among them.
#[derive(Clone, Copy)]
struct Distinct {
    number: f64,
    rows: u32,
    positives: u32,
}

/// The rows of some numbers together, and the positives among them.
#[derive(Clone, Copy, Default)]
struct Counts {
    rows: u32,
    positives: u32,
}

impl Counts {
    fn add(&mut self, distinct: &Distinct) {
        self.rows += distinct.rows;
        self.positives += distinct.positives;
    }
}

/// The distinct numbers of a column's sample, in ascending order.
#[derive(Default)]
pub(super) struct Profile(Vec<Distinct>);

impl Profile {
    /// The profile of the column at `position`. `labels` are those of the sample's rows, if any.
    pub fn new(
        sample: &Sample,
        position: usize,
        quantity: Option<Quantity>,
        labels: &[bool],
        missing: Missing,
    ) -> Result<Self> {
        let is_missing =
            |cell: Cell| missing.has_numbers() && cell.category(missing) == Ok(MISSING);
        let mut numbers = Vec::new();
        sample.for_each_number(position, quantity, |row, cell| {
            if let Some(number) = exact(cell)
                && !is_missing(cell)
            {
                numbers.push((number, labels.get(row) == Some(&true)));
            }
        })?;
        numbers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let distinct = |alike: &[(f64, bool)]| {
            let positives = alike.iter().filter(|row| row.1).count() as u32;
            Distinct { number: alike[0].0, rows: alike.len() as u32, positives }
        };
        Ok(Self(numbers.chunk_by(|a, b| a.0 == b.0).map(distinct).collect()))
    }

    /// Whether there is no number at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there are many distinct numbers, some with a fraction.
    pub fn is_continuous(&self) -> bool {
        self.0.len() > FEW_NUMBERS && self.0.iter().any(|distinct| distinct.number.fract() != 0.0)
    }

    /// Whether the numbers are many, and ranges of them tell the label better than as many random
    /// groups do. Ids that each have an effect of their own do as well in random groups as in ranges.
    pub fn order_predicts_label(&self) -> bool {
        self.0.len() > FEW_NUMBERS && (self.ranges_beat_chance(4) || self.ranges_beat_chance(16))
    }

    fn ranges_beat_chance(&self, groups: usize) -> bool {
        const DRAWS: u8 = 8;
        let mut ranges = Vec::new();
        for bin in self.bins(groups) {
            let mut counts = Counts::default();
            for distinct in bin {
                counts.add(distinct);
            }
            ranges.push(counts);
        }
        let freedom = (groups - 1) as f64;
        let random: f64 =
            (0..DRAWS).map(|draw| chi_square(&self.random_groups(groups, draw))).sum();
        // How many times larger the statistic is for random groups than if no number had an effect.
        let inflation = (random / f64::from(DRAWS) / freedom).max(1.0);
        // About one id column in a thousand passes this by luck.
        let threshold = freedom + 4.0 * (2.0 * freedom).sqrt() + 3.0;
        chi_square(&ranges) > inflation * threshold
    }

    /// Deals the numbers into `count` groups by their hashes, differently for each `draw`.
    fn random_groups(&self, count: usize, draw: u8) -> Vec<Counts> {
        let mut groups = vec![Counts::default(); count];
        for distinct in &self.0 {
            let random = hash(&(distinct.number.to_bits() ^ u64::from(draw)).to_le_bytes());
            groups[random as usize % count].add(distinct);
        }
        groups
    }

    /// The edges of up to `bins` quantile bins, or none if the sample has too few numbers for any.
    pub fn edges(&self, bins: usize) -> Vec<f32> {
        let starts = self.bins(bins).into_iter().map(|bin| bin[0].number as f32);
        let mut edges: Vec<_> = starts.collect();
        edges.dedup();
        edges.extend(self.0.last().map(|distinct| distinct.number as f32));
        if edges.first() == edges.last() { Vec::new() } else { edges }
    }

    /// Cuts the numbers into up to `count` runs of about equally many rows. A number that fills more
    /// than its share, such as a column's many zeros, leaves the other bins to the rest.
    fn bins(&self, count: usize) -> Vec<&[Distinct]> {
        let mut bins = Vec::new();
        let mut rest = &self.0[..];
        let mut rows_left: usize = rest.iter().map(|distinct| distinct.rows as usize).sum();
        while !rest.is_empty() {
            let bins_left = count.saturating_sub(bins.len()).max(1);
            let share = rows_left.div_ceil(bins_left);
            let mut rows = rest[0].rows as usize;
            let mut len = 1;
            // A number joins the bin if over half of its rows fit. The last bin takes all that are left.
            while let Some(next) = rest.get(len)
                && (bins_left == 1 || rows + next.rows as usize / 2 < share)
            {
                rows += next.rows as usize;
                len += 1;
            }
            bins.push(&rest[..len]);
            rest = &rest[len..];
            rows_left -= rows;
        }
        bins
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
    // Adding zero turns -0 into 0.
    if (number as f32).is_finite() { Some(number + 0.0) } else { None }
}

/// Pearson's statistic for the label against some groups of rows.
fn chi_square(groups: &[Counts]) -> f64 {
    let rows: f64 = groups.iter().map(|group| f64::from(group.rows)).sum();
    let positives: f64 = groups.iter().map(|group| f64::from(group.positives)).sum();
    let rate = positives / rows;
    let mut statistic = 0.0;
    for group in groups {
        let expected = f64::from(group.rows) * rate;
        let variance = expected * (1.0 - rate);
        if variance > 0.0 {
            statistic += (f64::from(group.positives) - expected).powi(2) / variance;
        }
    }
    statistic
}
