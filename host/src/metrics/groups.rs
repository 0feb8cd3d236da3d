//! How well rows are ranked within groups, such as the results of one query.

use serde::Serialize;

use super::Metrics;

/// The NDCG of one group: the gain of its positives, discounted by their ranks, over that of the best
/// order. Rows count once each, and tied ones share their ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Ndcg {
    /// Over all ranks, if there is a positive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ndcg: Option<f64>,
    /// Over the first ten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ndcg_at_10: Option<f64>,
}

/// Means over the groups that have rows of both classes. In any other, all orders are as good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct GroupSummary {
    /// All groups.
    pub groups: u64,
    /// Those with both classes.
    pub ranked_groups: u64,
    /// Their mean AUC.
    pub auc: f64,
    /// The same, with each group counted by its rows.
    pub auc_by_rows: f64,
    /// Their mean NDCG.
    pub ndcg: f64,
    /// The same over the first ten ranks.
    pub ndcg_at_10: f64,
}

impl GroupSummary {
    /// The summary, unless no group has both classes.
    pub(crate) fn new<'a>(groups: impl Iterator<Item = (&'a Metrics, Ndcg)>) -> Option<Self> {
        let mut sums = Self::default();
        let mut rows = 0.0;
        for (metrics, gains) in groups {
            sums.groups += 1;
            let Some(auc) = metrics.auc else { continue };
            sums.ranked_groups += 1;
            sums.auc += auc;
            sums.auc_by_rows += auc * metrics.rows as f64;
            sums.ndcg += gains.ndcg?;
            sums.ndcg_at_10 += gains.ndcg_at_10?;
            rows += metrics.rows as f64;
        }
        let count = sums.ranked_groups as f64;
        (count > 0.0).then(|| Self {
            auc: sums.auc / count,
            auc_by_rows: sums.auc_by_rows / rows,
            ndcg: sums.ndcg / count,
            ndcg_at_10: sums.ndcg_at_10 / count,
            ..sums
        })
    }
}
