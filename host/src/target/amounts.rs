//! Amounts and counts: reading them, and finding their usual size.

use pairnet_core::cell::Cell;
use pairnet_core::objective::{MAX_AMOUNT, Objective, Scale};

use crate::flag::OBJECTIVE;
use crate::text::{quoted, spelling};

/// A scale is taken from at least this many labels, if there are as many.
pub(crate) const SCALE_ROWS: usize = 200;
/// At each end, one label is taken for wild, and one more among every so many.
const ROWS_PER_WILD_LABEL: usize = 4000;
/// Fewer labels than this are all believed.
const FEWEST_TO_TRIM: usize = 8;
/// The largest error that is believed is this many times that of the furthest label that is not wild,
const REACH_OVER_FURTHEST: f64 = 2.0;
/// and at least this many deviations.
const LEAST_REACH: f64 = 8.0;

/// The amount or count in a cell that is not missing, or why it is none.
#[inline(always)]
pub(super) fn read_amount(cell: Cell, objective: Objective) -> Result<f32, String> {
    match cell.number() {
        Some(number) if number.abs() <= MAX_AMOUNT && objective.accepts(number, 1) => Ok(number),
        number => Err(misfit(cell, number)),
    }
}

#[cold]
fn misfit(cell: Cell, number: Option<f32>) -> String {
    let label = quoted(&spelling(cell));
    match number {
        Some(number) if number.abs() > MAX_AMOUNT => format!("the label {label} is beyond ±1e18"),
        Some(_) => format!(
            "the label {label} is below 0, and so no count; for any number, use {}",
            OBJECTIVE.with("regression")
        ),
        None => format!(
            "the label {label} is no plain number; for classes, use {} or {}",
            OBJECTIVE.with("binary"),
            OBJECTIVE.with("multiclass")
        ),
    }
}

/// The `objective` with the scale that suits these pairs of a label and its exposure.
pub(crate) fn with_scale(objective: Objective, labels: &[[f32; 2]]) -> Objective {
    match objective {
        _ if labels.is_empty() => objective,
        Objective::Binary | Objective::Multiclass => objective,
        Objective::Regression(_) => Objective::Regression(scale_of(labels)),
        Objective::Poisson { exposure, .. } => {
            let mut scale = scale_of(labels);
            if scale.mean == 0.0 {
                // No event yet: as if there had been one.
                scale = scale_of(&[labels, &[[1.0, labels[0][1]]]].concat());
            }
            Objective::Poisson { scale, exposure }
        }
    }
}

fn scale_of(labels: &[[f32; 2]]) -> Scale {
    let rows = labels.len() as f64;
    let [least, most] = believable_range(labels);
    let believed = || {
        labels
            .iter()
            .map(move |&[label, exposure]| [label.clamp(least, most), exposure].map(f64::from))
    };
    let mean_exposure = believed().map(|[_, exposure]| exposure).sum::<f64>() / rows;
    let mean = believed().map(|[label, _]| label).sum::<f64>() / rows / mean_exposure;
    let errors =
        believed().map(|[label, exposure]| (label - mean * exposure).abs() / mean_exposure);
    let mut deviation = (errors.clone().map(|error| error * error).sum::<f64>() / rows).sqrt();
    if deviation <= f64::from(f32::EPSILON) * mean.abs() {
        // All are alike, so their size is the only guide.
        deviation = if mean == 0.0 { 1.0 } else { mean.abs() };
    }
    let deviation = deviation.max(1e-30);
    let reach = (REACH_OVER_FURTHEST * errors.fold(0.0, f64::max)).max(LEAST_REACH * deviation);
    Scale { mean: mean as f32, deviation: deviation as f32, reach: reach as f32 }
}

/// The least and the greatest label but for any wild ones. Rare events are not wild, though.
fn believable_range(labels: &[[f32; 2]]) -> [f32; 2] {
    let mut sorted: Vec<_> = labels.iter().map(|&[label, _]| label).collect();
    sorted.sort_unstable_by(f32::total_cmp);
    let most_wild =
        if sorted.len() < FEWEST_TO_TRIM { 0 } else { 1 + sorted.len() / ROWS_PER_WILD_LABEL };
    let without = |wild: usize| [sorted[wild], sorted[sorted.len() - 1 - wild]];
    (1..=most_wild).rev().map(without).find(|[least, most]| least < most).unwrap_or(without(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wild_label_does_not_move_the_scale() {
        let mut labels: Vec<_> = (0..1000).map(|row| [(row % 2 * 10) as f32, 1.0]).collect();
        let clean = scale_of(&labels);
        labels[1][0] = 1e12;
        assert_eq!(scale_of(&labels), clean);
        assert_eq!((clean.mean, clean.deviation), (5.0, 5.0));
    }

    #[test]
    fn a_rare_event_counts() {
        let mut labels = [[0.0, 0.5]; 1000];
        labels[7][0] = 1.0;
        assert_eq!(scale_of(&labels).mean, 0.002);
    }
}
