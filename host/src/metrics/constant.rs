//! The loss of the best constant prediction, which a model is measured against.

use pairnet_core::objective::Objective;

/// The log loss of the best constant, for classes of these weights.
pub fn constant_log_loss(by_class: &[f64]) -> f64 {
    let total: f64 = by_class.iter().sum();
    let shares = by_class.iter().filter(|&&weight| weight > 0.0).map(|weight| weight / total);
    shares.map(|share| -share * share.ln()).sum::<f64>().abs()
}

/// Weighted sums over some labels.
#[derive(Clone, Debug)]
pub(crate) struct LabelSums {
    objective: Objective,
    pub weight: f64,
    labels: f64,
    /// Of each amount's or count's [`LabelSums::convex_part`].
    convex_parts: f64,
    /// The weight of each of many classes.
    by_class: Vec<f64>,
}

impl LabelSums {
    pub fn new(objective: Objective) -> Self {
        Self { objective, weight: 0.0, labels: 0.0, convex_parts: 0.0, by_class: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, label: f32, weight: f32) {
        let weight = f64::from(weight);
        self.weight += weight;
        self.labels += weight * f64::from(label);
        match self.objective {
            Objective::Binary => {}
            Objective::Multiclass => {
                self.by_class.resize(self.by_class.len().max(label as usize + 1), 0.0);
                self.by_class[label as usize] += weight;
            }
            _ => self.convex_parts += weight * self.convex_part(label.into()),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.weight += other.weight;
        self.labels += other.labels;
        self.convex_parts += other.convex_parts;
        self.by_class.resize(self.by_class.len().max(other.by_class.len()), 0.0);
        for (sum, more) in self.by_class.iter_mut().zip(&other.by_class) {
            *sum += more;
        }
    }

    /// The mean label.
    pub fn mean(&self) -> f64 {
        self.labels / self.weight.max(f64::MIN_POSITIVE)
    }

    /// The mean loss of the best constant.
    pub fn constant_loss(&self) -> f64 {
        match self.objective {
            Objective::Binary => constant_log_loss(&[self.labels, self.weight - self.labels]),
            Objective::Multiclass => constant_log_loss(&self.by_class),
            _ => {
                let mean_part = self.convex_parts / self.weight.max(f64::MIN_POSITIVE);
                let loss = mean_part - self.convex_part(self.mean());
                // Equal labels leave only rounding.
                if loss > 1e-12 * mean_part.abs() { loss } else { 0.0 }
            }
        }
    }

    /// The function whose mean over the labels, less its value at their mean, is that loss.
    #[inline]
    fn convex_part(&self, label: f64) -> f64 {
        match self.objective {
            Objective::Regression(scale) => {
                0.5 * ((label - f64::from(scale.mean)) / f64::from(scale.deviation)).powi(2)
            }
            Objective::Poisson { scale, .. } if label > 0.0 => {
                label * label.ln() / f64::from(scale.dispersion())
            }
            _ => 0.0,
        }
    }
}
