//! What a sample says about one column: whether it holds numbers, their bins, and whether their
//! order predicts the label.

use pairnet_core::cell::{Cell, MISSING, Missing, hash, number};

use super::sample::Sample;
use super::together;
use crate::Result;
use crate::read::quantity::Quantity;

/// A column with no more distinct numbers than this is a category.
pub(crate) const FEW_NUMBERS: usize = 64;

/// One distinct number of a column, with the rows that have it and the sum of their labels' ranks.
#[derive(Clone, Copy)]
struct Distinct {
    number: f64,
    rows: u32,
    labels: f64,
}

/// The rows of some numbers together, and the sum of their labels' ranks.
#[derive(Clone, Copy, Default)]
struct Counts {
    rows: u32,
    labels: f64,
}

impl Counts {
    fn add(&mut self, distinct: &Distinct) {
        self.rows += distinct.rows;
        self.labels += distinct.labels;
    }
}

/// The numbers of a column's sample.
#[derive(Default)]
pub(super) struct Profile {
    /// In ascending order.
    distinct: Vec<Distinct>,
    /// The variance of the ranks of their rows' labels.
    variance: f64,
    /// The [thinned](together::thinned) ranks of the rows' numbers, with 0 for a row that has none.
    /// There are none unless the numbers differ.
    pub ranks: Vec<f32>,
}

impl Profile {
    /// The profile of the column at `position`. `labels` are the ranks of the rows' labels, if any.
    pub fn new(
        sample: &Sample,
        position: usize,
        quantity: Option<Quantity>,
        labels: &[f32],
        missing: Missing,
    ) -> Result<Self> {
        let is_missing =
            |cell: Cell| missing.has_numbers() && cell.category(missing) == Ok(MISSING);
        let mut numbers = Vec::new();
        sample.for_each_number(position, quantity, |row, cell| {
            if let Some(number) = exact(cell)
                && !is_missing(cell)
            {
                numbers.push((number, row));
            }
        })?;
        numbers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let label = |&(_, row): &(f64, usize)| labels.get(row).map_or(0.0, |&rank| f64::from(rank));
        let mut distinct = Vec::new();
        let mut ranks = vec![0.0; if numbers.is_empty() { 0 } else { sample.len() }];
        let mut below = 0;
        for alike in numbers.chunk_by(|a, b| a.0 == b.0) {
            let labels = alike.iter().map(label).sum();
            distinct.push(Distinct { number: alike[0].0, rows: alike.len() as u32, labels });
            for &(_, row) in alike {
                ranks[row] = together::rank(below, alike.len(), numbers.len());
            }
            below += alike.len();
        }
        let count = numbers.len().max(1) as f64;
        let mean = numbers.iter().map(label).sum::<f64>() / count;
        let variance = numbers.iter().map(|row| (label(row) - mean).powi(2)).sum::<f64>() / count;
        let ranks = if distinct.len() > 1 { together::thinned(&ranks) } else { Vec::new() };
        Ok(Self { distinct, variance, ranks })
    }

    /// Whether there are more distinct numbers than a few.
    pub fn has_many(&self) -> bool {
        self.distinct.len() > FEW_NUMBERS
    }

    /// The values that its numbers have as categories, in ascending order, if they are few.
    pub fn few_values(&self, missing: Missing) -> Vec<u32> {
        if self.has_many() {
            return Vec::new();
        }
        let value = |distinct: &Distinct| Cell::Double(distinct.number).category(missing).ok();
        self.distinct.iter().filter_map(value).collect()
    }

    /// Whether there is no number at all.
    pub fn is_empty(&self) -> bool {
        self.distinct.is_empty()
    }

    /// Whether there are many distinct numbers, some with a fraction.
    pub fn is_continuous(&self) -> bool {
        self.has_many() && self.distinct.iter().any(|distinct| distinct.number.fract() != 0.0)
    }

    /// Whether the numbers are many, and ranges of them tell the label better than as many random
    /// groups do. Ids that each have an effect of their own do as well in random groups as in ranges.
    pub fn order_predicts_label(&self) -> bool {
        self.has_many() && (self.ranges_beat_chance(4) || self.ranges_beat_chance(16))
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
        let random: f64 = (0..DRAWS)
            .map(|draw| chi_square(&self.random_groups(groups, draw), self.variance))
            .sum();
        // How many times larger the statistic is for random groups than if no number had an effect.
        let inflation = (random / f64::from(DRAWS) / freedom).max(1.0);
        // About one id column in a thousand passes this by luck.
        let threshold = freedom + 4.0 * (2.0 * freedom).sqrt() + 3.0;
        chi_square(&ranges, self.variance) > inflation * threshold
    }

    /// Deals the numbers into `count` groups by their hashes, differently for each `draw`.
    fn random_groups(&self, count: usize, draw: u8) -> Vec<Counts> {
        let mut groups = vec![Counts::default(); count];
        for distinct in &self.distinct {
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
        edges.extend(self.distinct.last().map(|distinct| distinct.number as f32));
        if edges.first() == edges.last() { Vec::new() } else { edges }
    }

    /// Cuts the numbers into up to `count` runs of about equally many rows. A number that fills more
    /// than its share, such as a column's many zeros, leaves the other bins to the rest.
    fn bins(&self, count: usize) -> Vec<&[Distinct]> {
        let mut bins = Vec::new();
        let mut rest = &self.distinct[..];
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

/// Pearson's statistic for labels of this `variance` against some groups of rows.
fn chi_square(groups: &[Counts], variance: f64) -> f64 {
    /// Labels that are all alike vary by this much at most, through rounding.
    const NO_VARIANCE: f64 = 1e-12;
    let rows: f64 = groups.iter().map(|group| f64::from(group.rows)).sum();
    let mean = groups.iter().map(|group| group.labels).sum::<f64>() / rows;
    let mut statistic = 0.0;
    for group in groups {
        if group.rows > 0 && variance > NO_VARIANCE {
            let rows = f64::from(group.rows);
            statistic += (group.labels - rows * mean).powi(2) / (rows * variance);
        }
    }
    statistic
}
