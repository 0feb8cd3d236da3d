//! How much a value matters: an estimate of the loss that dropping its weight row would add.
//!
//! Near a minimum, moving a row's logit by δ adds about `p(1 − p) · δ² / 2`. A weight row's sum of
//! squared gradients estimates `Σ p(1 − p)` over the rows that had its value, and δ is what its weights
//! add to the logit with partners drawn at random. So no data is needed.

use pairnet_core::simd::floats;
use pairnet_core::sparse::{Kind, Predictor};

/// The mean and the mean square of a number that varies from row to row of the data.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    mean: f64,
    square: f64,
}

impl Moments {
    fn constant(number: f64) -> Self {
        Self { mean: number, square: number * number }
    }

    /// Of the product with an independent number.
    fn times(self, other: Self) -> Self {
        Self { mean: self.mean * other.mean, square: self.square * other.square }
    }
}

/// For each lane of each field's rows, ∂logit/∂weight; `None` for a lane that feeds no unit.
pub(super) struct Slopes(Vec<Vec<Option<Moments>>>);

impl Slopes {
    /// `rows` has every value's field, sum of squared gradients and weight row.
    pub fn new<'a>(model: &Predictor, rows: impl Iterator<Item = (usize, f64, &'a [f32])>) -> Self {
        /// The slope of a ReLU unit that is on half of the time.
        const GATE: Moments = Moments { mean: 0.5, square: 0.5 };
        let connections = model.connections();
        let outputs = floats(model.parameters());
        let lens = connections.layouts().iter().map(|layout| usize::from(layout.len));
        let mut sums: Vec<_> = lens.clone().map(|len| vec![Moments::default(); len]).collect();
        let mut totals = vec![f64::MIN_POSITIVE; connections.fields()];
        for (field, evidence, row) in rows {
            totals[field] += evidence;
            for (sum, &weight) in sums[field].iter_mut().zip(row) {
                sum.mean += evidence * f64::from(weight);
                sum.square += evidence * f64::from(weight).powi(2);
            }
        }
        let typical = |(field, lane): (usize, usize)| {
            let Moments { mean, square } = sums[field][lane];
            Moments { mean: mean / totals[field], square: square / totals[field] }
        };
        let mut slopes: Vec<_> = lens.map(|len| vec![None; len]).collect();
        for unit in connections.units() {
            for lane in 0..connections.width_of(unit) {
                let members = (unit.group.fields().iter().zip(unit.offsets))
                    .map(|(&field, offset)| (usize::from(field), usize::from(offset) + lane));
                let output = Moments::constant(outputs[unit.output as usize + lane].into());
                for member in members.clone() {
                    let partners = members.clone().filter(|&other| other != member).map(typical);
                    slopes[member.0][member.1] = Some(match connections.geometry().kind() {
                        Kind::Relu => output.times(GATE),
                        Kind::Product | Kind::Logistic => partners.fold(output, Moments::times),
                    });
                }
            }
        }
        Self(slopes)
    }

    /// The mean square of what a weight row adds to the logit.
    pub fn effect(&self, field: usize, row: &[f32]) -> f64 {
        let mut mean = 0.0;
        let mut variance = 0.0;
        for (slope, &weight) in self.0[field].iter().zip(row) {
            let term = slope.unwrap_or_default().times(Moments::constant(weight.into()));
            mean += term.mean;
            variance += term.square - term.mean * term.mean;
        }
        mean * mean + variance.max(0.0)
    }

    /// A row with zeros in the lanes that feed no unit.
    pub fn used(&self, field: usize, row: &[f32]) -> impl Iterator<Item = f32> + Clone {
        self.0[field]
            .iter()
            .zip(row)
            .map(|(slope, &weight)| if slope.is_some() { weight } else { 0.0 })
    }
}
