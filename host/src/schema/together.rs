//! Integers whose order matters only together with that of another column's numbers, as where the
//! label is `(a > 500) xor (b > 500)`.

/// So many rows, spread over the sample, are enough to see an effect that is large enough to count.
const MOST_ROWS: usize = 4096;
/// A column is tried with at most so many others.
const MOST_PARTNERS: usize = 128;
/// The product of two columns' ranks must explain this share of the variance of the label's.
const LEAST_SHARE: f32 = 0.005;
/// It must also be this many standard errors from 0, which chance gives one pair in 100,000.
const LEAST_ERRORS: f32 = 4.4;

/// The rank of each row's number among all rows', from -1 to 1. Equal numbers have equal ranks.
pub(super) fn ranks(numbers: &[f32]) -> Vec<f32> {
    let mut order: Vec<_> = (0..numbers.len()).collect();
    order.sort_unstable_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
    let mut ranks = vec![0.0; numbers.len()];
    let mut below = 0;
    for alike in order.chunk_by(|&a, &b| numbers[a] == numbers[b]) {
        for &row in alike {
            ranks[row] = rank(below, alike.len(), numbers.len());
        }
        below += alike.len();
    }
    ranks
}

/// The rank of a number that some rows are `alike` in, with others `below` it, among `all`.
pub(super) fn rank(below: usize, alike: usize, all: usize) -> f32 {
    (2 * below + alike) as f32 / all as f32 - 1.0
}

/// The ranks of the rows that are looked at.
pub(super) fn thinned(ranks: &[f32]) -> Vec<f32> {
    ranks.iter().copied().step_by(ranks.len().div_ceil(MOST_ROWS).max(1)).collect()
}

/// Whether a `column` predicts the `labels` together with one of the `others`. All are [`thinned`].
pub(super) fn order_matters<'a>(
    column: &[f32],
    others: impl Iterator<Item = &'a [f32]>,
    labels: &[f32],
) -> bool {
    let label_squares: f32 = labels.iter().map(|label| label * label).sum();
    others.take(MOST_PARTNERS).any(|other| {
        let products = || column.iter().zip(other).map(|(a, b)| a * b);
        let mut sum = 0.0;
        let mut squares = 0.0;
        for (product, label) in products().zip(labels) {
            sum += product * label;
            squares += product * product;
        }
        if sum * sum <= LEAST_SHARE * squares * label_squares {
            return false;
        }
        let terms = products().zip(labels).map(|(product, label)| product * label);
        sum.abs() > LEAST_ERRORS * standard_error(column.iter().copied().zip(terms).collect())
    })
}

/// The standard error of a sum of terms, each given after its row's rank. The rows of one number
/// count as one, since an id may have an effect of its own that says nothing of its neighbours.
fn standard_error(mut terms: Vec<(f32, f32)>) -> f32 {
    terms.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total = |alike: &[(f32, f32)]| alike.iter().map(|(_, term)| term).sum::<f32>();
    terms.chunk_by(|a, b| a.0 == b.0).map(|alike| total(alike).powi(2)).sum::<f32>().sqrt()
}
