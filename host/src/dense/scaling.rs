//! Choosing how to scale each input, so that columns of any size and unit train alike.

use pairnet_core::dense::{Input, Scaling};

/// A column with at least this share of zeros is not centred, if its mean is within a standard
/// deviation of zero anyway: its zeros stay zeros, which cost nothing, and a rare number does not
/// become a huge one.
const SPARSE_SHARE: f64 = 0.1;

/// What is known about the numbers of one column that are not zero.
#[derive(Clone, Copy, Default)]
struct ColumnSums {
    missing: f64,
    count: f64,
    /// The first one. Sums of differences from it keep their precision far from zero.
    first: f64,
    sum: f64,
    squares: f64,
}

/// One factor for all of an image's numbers, which brings the largest to 1.
pub(super) fn for_images<'a>(rows: impl Iterator<Item = &'a [Input]>) -> Scaling {
    let largest = rows.flatten().fold(0f32, |largest, input| largest.max(input.value.abs()));
    Scaling { offset: 0.0, factor: reciprocal(largest.into()).unwrap_or(1.0) }
}

/// A scaling for each of `width` columns: to mean 0 and standard deviation 1 if it `may_centre` and
/// is not sparse, and otherwise so that its other numbers have a root mean square of 1.
pub(super) fn for_columns<'a>(
    rows: impl Iterator<Item = &'a [Input]>,
    width: usize,
    may_centre: bool,
) -> Vec<Scaling> {
    let mut columns = vec![ColumnSums::default(); width];
    let mut count = 0.0;
    for row in rows {
        count += 1.0;
        for input in row {
            columns[input.index as usize].add(input.value.into());
        }
    }
    let fitted: Vec<_> = columns.iter().map(|column| column.scaling(count, may_centre)).collect();
    // A column of zeros may have numbers later, which should not then drown out the rest.
    let least = fitted.iter().flatten().map(|scaling| scaling.factor).reduce(f32::min);
    let unseen = Scaling { offset: 0.0, factor: least.unwrap_or(1.0) };
    fitted.into_iter().map(|scaling| scaling.unwrap_or(unseen)).collect()
}

impl ColumnSums {
    fn add(&mut self, number: f64) {
        if number.is_nan() {
            self.missing += 1.0;
        } else if number != 0.0 {
            if self.count == 0.0 {
                self.first = number;
            }
            self.count += 1.0;
            self.sum += number - self.first;
            self.squares += (number - self.first).powi(2);
        }
    }

    fn scaling(&self, rows: f64, may_centre: bool) -> Option<Scaling> {
        let present = rows - self.missing;
        let zeros = present - self.count;
        let shift = (self.sum - zeros * self.first) / present;
        let variance = (self.squares + zeros * self.first.powi(2)) / present - shift * shift;
        let mean = self.first + shift;
        let is_sparse = zeros >= SPARSE_SHARE * present && mean * mean <= variance;
        if may_centre
            && !is_sparse
            && let Some(factor) = reciprocal(variance.sqrt())
        {
            return Some(Scaling { offset: mean as f32, factor });
        }
        let mean_square =
            (self.squares + 2.0 * self.first * self.sum) / self.count + self.first.powi(2);
        Some(Scaling { offset: 0.0, factor: reciprocal(mean_square.sqrt())? })
    }
}

/// A count of scaled numbers that are not zero. Those of training are about 1 in size, so if most
/// are far from that, they are in another unit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sizes {
    all: usize,
    tiny: usize,
    huge: usize,
}

impl Sizes {
    pub fn of(inputs: &[Input]) -> Self {
        let count = |is: fn(f32) -> bool| {
            inputs.iter().map(|input| u32::from(is(input.value.abs()))).sum::<u32>() as usize
        };
        Self {
            all: count(|size| size > 0.0),
            tiny: count(|size| (size > 0.0) & (size < 0.01)),
            huge: count(|size| size > 20.0),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.all += more.all;
        self.tiny += more.tiny;
        self.huge += more.huge;
    }

    pub fn warning(self) -> Option<String> {
        const FEWEST: usize = 50;
        if self.all < FEWEST {
            return None;
        }
        let how = if 2 * self.tiny > self.all {
            "smaller"
        } else if 2 * self.huge > self.all {
            "larger"
        } else {
            return None;
        };
        Some(format!(
            "most numbers are far {how} than in training; give them in the same unit, since the model scales them itself"
        ))
    }
}

fn reciprocal(size: f64) -> Option<f32> {
    Some((1.0 / size) as f32).filter(|factor| factor.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_far_from_zero_is_centred_despite_some_zeros() {
        let rows = [0.0, 110.0, 120.0, 130.0, 140.0].map(|value| [Input { index: 0, value }]);
        assert_eq!(for_columns(rows.iter().map(|row| &row[..]), 1, true)[0].offset, 100.0);
    }

    #[test]
    fn full_columns_are_centred_and_zeros_stay_zeros() {
        let table =
            [[1e7 + 2.0, 0.0, 5.0, 0.0], [1e7 - 2.0, 8.0, 5.0, 0.0], [f32::NAN, -8.0, 5.0, 0.0]];
        let list =
            |row: [f32; 4]| (0..).zip(row).map(|(index, value)| Input { index, value }).collect();
        let rows: [Vec<_>; 3] = table.map(list);
        let scalings = for_columns(rows.iter().map(Vec::as_slice), 4, true);
        let pairs: Vec<_> =
            scalings.iter().map(|scaling| (scaling.offset, scaling.factor)).collect();
        assert_eq!(pairs, [(1e7, 0.5), (0.0, 0.125), (0.0, 0.2), (0.0, 0.125)]);
    }
}
