//! How a loss is shown: as the log loss, the RMSE or the mean Poisson deviance.

use pairnet_core::objective::Objective;

/// Turns a mean loss in nats into the measure that users of its objective know.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Measure {
    /// The loss itself.
    #[default]
    LogLoss,
    /// The root of the mean squared error, which is this factor times the loss.
    Rmse(f64),
    /// The mean Poisson deviance of a row, which is this factor times the loss.
    Deviance(f64),
}

impl Measure {
    /// That of an `objective`, for rows of this mean `exposure`.
    pub(crate) fn new(objective: Objective, exposure: f64) -> Self {
        match objective {
            Objective::Binary | Objective::Multiclass => Self::LogLoss,
            Objective::Regression(scale) => Self::Rmse(2.0 * f64::from(scale.deviation).powi(2)),
            Objective::Poisson { scale, .. } => {
                Self::Deviance(2.0 * f64::from(scale.dispersion()) * exposure)
            }
        }
    }

    /// Its name in text.
    pub fn name(self) -> &'static str {
        match self {
            Self::LogLoss => "log loss",
            Self::Rmse(_) => "RMSE",
            Self::Deviance(_) => "deviance",
        }
    }

    /// Its name in JSON.
    pub fn key(self) -> String {
        self.name().to_lowercase().replace(' ', "_")
    }

    /// Its value for a mean `loss`.
    pub fn of(self, loss: f64) -> f64 {
        match self {
            Self::LogLoss => loss,
            Self::Rmse(factor) => (factor * loss).sqrt(),
            Self::Deviance(factor) => factor * loss.max(0.0),
        }
    }
}
