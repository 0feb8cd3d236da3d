//! The parts that a logit splits into: one for each group of fields that has units or a cross.

use pairnet_core::simd::Line;
use pairnet_core::sparse::Group;
use pairnet_core::sparse::crosses::Split;

use crate::Result;
use crate::schema::Rows;
use crate::sparse::Scorer;

pub(super) struct Parts<'a> {
    scorer: Scorer<'a>,
    /// Those of the connection table, and then those of the crosses that it does not have.
    pub groups: Vec<Group>,
    /// Each cross's place among them.
    crosses: Vec<usize>,
}

impl<'a> Parts<'a> {
    pub fn new(scorer: Scorer<'a>) -> Self {
        let units = scorer.core.connections().units();
        let mut groups: Vec<_> = units.iter().map(|unit| unit.group).collect();
        let mut crosses = Vec::new();
        for group in scorer.core.crosses().groups() {
            let place = groups.iter().position(|&other| other == group).unwrap_or(groups.len());
            if place == groups.len() {
                groups.push(group);
            }
            crosses.push(place);
        }
        Self { scorer, groups, crosses }
    }

    /// What the crosses make of each of some located rows.
    pub fn splits(&self, rows: &mut Rows) -> Result<Vec<Split>> {
        let core = &self.scorer.core;
        let mut logits = vec![0.0; rows.len()];
        core.score_network(&rows.batch(), self.scorer.scratch(&mut Vec::new()), &mut logits)?;
        let split = |(row, &logit)| core.crosses().split(rows.values_of(row), logit);
        Ok(logits.iter().enumerate().map(split).collect())
    }

    /// What the parts from `first` on add to the logit of a `row`, given its `split`.
    pub fn contributions(
        &self,
        first: usize,
        rows: &Rows,
        row: usize,
        split: &Split,
        lines: &mut Vec<Line>,
        out: &mut [f32],
    ) -> Result<()> {
        let core = &self.scorer.core;
        out.fill(0.0);
        let scratch = self.scorer.scratch(lines);
        core.contributions(first, rows.addresses_of(row), rows.extras_of(row), scratch, out)?;
        for contribution in &mut *out {
            *contribution *= split.network_scale;
        }
        let scale = core.calibration().scale;
        for (&place, part) in self.crosses.iter().zip(split.crosses) {
            if (first..first + out.len()).contains(&place) {
                out[place - first] += scale * part;
            }
        }
        Ok(())
    }

    /// What a row's logit has besides its parts.
    pub fn bias(&self, split: &Split) -> f32 {
        let core = &self.scorer.core;
        core.calibration().apply(split.network_scale * core.head().bias + split.constant)
    }
}
