//! Which measures and charts a report has.

use serde::Serialize;

use super::chart::{Axis, Chart, Point, Style, line};
use crate::metrics::Curves;
use crate::model::score::Evaluation;
use crate::schema::Rows;

/// Predicted numbers are compared with observed ones in so many groups of rows.
const GROUPS: usize = 12;
/// The bars of the residuals' histogram.
const BARS: usize = 40;
/// The share of the residuals that the histogram leaves out at each end.
const TAIL: f64 = 0.005;

const LOWER: &str = "lower is better";
const HIGHER: &str = "higher is better";

#[derive(Serialize)]
pub(super) struct Measure {
    name: &'static str,
    value: f64,
    constant: Option<f64>,
    /// How to read it.
    best: &'static str,
}

/// Those of the measures that the model and the data have.
pub(super) fn measures(Evaluation { metrics, curves, classes, .. }: &Evaluation) -> Vec<Measure> {
    let positive_share = positive_share(curves);
    let commonest = classes.iter().map(|class| class.rows as f64 / metrics.rows as f64);
    let constant_accuracy =
        positive_share.map(|share| share.max(1.0 - share)).or(commonest.reduce(f64::max));
    let loss = metrics.measure.of(metrics.log_loss);
    let constant_loss = metrics.measure.of(metrics.constant_log_loss);
    let accuracy = if metrics.accuracy.is_nan() { None } else { Some(metrics.accuracy) };
    let all = [
        (metrics.measure.name(), Some(loss), Some(constant_loss), LOWER),
        ("MAE", metrics.mae, None, LOWER),
        ("AUC", metrics.auc, Some(0.5), HIGHER),
        ("Average precision", metrics.average_precision, positive_share, HIGHER),
        ("Accuracy", accuracy, constant_accuracy, HIGHER),
        ("Calibration", metrics.calibration, Some(1.0), "predicted ÷ observed"),
    ];
    let measure = |(name, value, constant, best): (_, Option<f64>, _, _)| {
        Some(Measure { name, value: value?, constant, best })
    };
    all.into_iter().filter_map(measure).collect()
}

/// The precision of flagging every row.
fn positive_share(curves: &Curves) -> Option<f64> {
    curves.precision_recall.last().map(|&[_, precision]| precision)
}

/// The ROC, precision–recall and calibration curves, as far as the rows have them.
pub(super) fn of_two_classes(curves: &Curves) -> Vec<Chart> {
    let mut charts = Vec::new();
    if let Some(share) = positive_share(curves) {
        let x = Axis::of_shares("False positive rate");
        let y = Axis::of_shares("Recall");
        charts.push(Chart {
            title: "ROC",
            caption: "The positives that are caught, against the negatives that are flagged with them. Dashed: a constant.",
            style: Style::Area,
            line: line(&x, &y, &curves.roc),
            guide: line(&x, &y, &[[0.0; 2], [1.0; 2]]),
            x,
            y,
        });
        let mut points = curves.precision_recall.clone();
        points.insert(0, [0.0, points[0][1]]);
        let x = Axis::of_shares("Recall");
        let y = Axis::of_shares("Precision");
        charts.push(Chart {
            title: "Precision and recall",
            caption: "The share of flagged rows that are positive, as more positives are caught. Dashed: a constant.",
            style: Style::Area,
            line: line(&x, &y, &points),
            guide: line(&x, &y, &[[0.0, share], [1.0, share]]),
            x,
            y,
        });
    }
    let bins: Vec<_> =
        curves.calibration_bins.iter().map(|bin| [bin.predicted, bin.observed]).collect();
    if !bins.is_empty() {
        charts.push(calibration(&bins));
    }
    charts
}

/// `points` have the mean prediction and the mean label of some groups of rows.
fn calibration(points: &[Point]) -> Chart {
    let x = Axis::new("Predicted", points.as_flattened().iter().copied());
    let y = Axis::new("Observed", points.as_flattened().iter().copied());
    Chart {
        title: "Calibration",
        caption: "Rows grouped by their predictions. On the dashed line, a group is right on average.",
        style: Style::Dots,
        line: line(&x, &y, points),
        guide: line(&x, &y, &[[x.range.start; 2], [x.range.end; 2]]),
        x,
        y,
    }
}

/// The charts of a model that predicts numbers, given its `predictions` for labelled `rows`.
pub(super) fn of_numbers(predictions: &[f32], rows: &Rows) -> Vec<Chart> {
    let mut order = Vec::from_iter((0..rows.len()).filter(|&row| rows.weight(row) > 0.0));
    if order.is_empty() {
        return Vec::new();
    }
    order.sort_by(|&a, &b| predictions[a].total_cmp(&predictions[b]));
    let weight = |row: usize| f64::from(rows.weight(row));
    let mean = |group: &[usize], numbers: &[f32]| {
        let sum: f64 = group.iter().map(|&row| weight(row) * f64::from(numbers[row])).sum();
        sum / group.iter().map(|&row| weight(row)).sum::<f64>()
    };
    let groups = order.chunks(order.len().div_ceil(GROUPS));
    let means: Vec<_> =
        groups.map(|group| [mean(group, predictions), mean(group, &rows.labels)]).collect();
    let residual = |&row: &usize| f64::from(rows.labels[row]) - f64::from(predictions[row]);
    let residuals = order.iter().map(|row| (residual(row), weight(*row))).collect();
    vec![calibration(&means), histogram(residuals)]
}

/// The histogram of some `residuals`, each with its weight.
fn histogram(mut residuals: Vec<(f64, f64)>) -> Chart {
    residuals.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let total: f64 = residuals.iter().map(|(_, weight)| weight).sum();
    let tail = (TAIL * residuals.len() as f64) as usize;
    let ends = [residuals[tail].0, 0.0, residuals[residuals.len() - 1 - tail].0];
    let x = Axis::new("Observed − predicted", ends);
    let width = (x.range.end - x.range.start) / BARS as f64;
    let mut shares = [0.0; BARS];
    for (residual, weight) in residuals {
        if (x.range.start..=x.range.end).contains(&residual) {
            let bar = ((residual - x.range.start) / width) as usize;
            shares[bar.min(BARS - 1)] += weight / total;
        }
    }
    let y = Axis::new("Share of rows", shares.into_iter().chain([0.0]));
    let mut outline = Vec::new();
    for (bar, share) in shares.into_iter().enumerate() {
        let left = x.range.start + bar as f64 * width;
        outline.extend([[left, share], [left + width, share]]);
    }
    Chart {
        title: "Residuals",
        caption: "How far the labels lie from their predictions, apart from the furthest few. Right of the dashed line, the prediction was too low.",
        style: Style::Area,
        line: line(&x, &y, &outline),
        guide: line(&x, &y, &[[0.0, 0.0], [0.0, y.range.end]]),
        x,
        y,
    }
}
