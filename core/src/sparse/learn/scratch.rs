//! The working memory of a step, carved out of lines that the caller owns.

use bytemuck::cast_slice_mut;

use crate::Error;
use crate::simd::{LINE, Line, floats_mut};
use crate::sparse::Connections;
use crate::sparse::batch::start_lines;

/// The first four slices have a number for each field, and are padded with zeros to whole lines.
pub(super) struct StepScratch<'a> {
    /// Where the field's weight row starts.
    pub starts: &'a mut [usize],
    /// Where in that row its sum of squared gradients is.
    pub states: &'a mut [u32],
    /// That sum, after this step.
    pub sums: &'a mut [f32],
    /// How far its weights move for each unit of ∂logit/∂weight.
    pub steps: &'a mut [f32],
    /// For a row with extras, the gathered weight block.
    pub gathered: &'a mut [Line],
    /// A copy of that block from before the backward pass.
    pub before: &'a mut [Line],
}

/// The scratch for learning from rows without extras.
pub(crate) fn step_lines(fields: usize) -> usize {
    start_lines(fields) + 3 * fields.div_ceil(LINE)
}

impl<'a> StepScratch<'a> {
    pub fn lines(connections: &Connections, extras: bool) -> usize {
        step_lines(connections.fields()) + if extras { 2 * connections.gathered_lines } else { 0 }
    }

    pub fn new(
        connections: &Connections,
        lines: &'a mut [Line],
        extras: bool,
    ) -> Result<Self, Error> {
        let fields = connections.fields();
        let padded = connections.fields().next_multiple_of(LINE);
        let lines =
            lines.get_mut(..Self::lines(connections, extras)).ok_or(Error::Full("scratch"))?;
        let (by_field, blocks) = lines.split_at_mut(step_lines(fields));
        by_field.fill(Line::ZERO);
        let (starts, rest) = by_field.split_at_mut(start_lines(fields));
        let (states, rest) = floats_mut(rest).split_at_mut(padded);
        let (sums, steps) = rest.split_at_mut(padded);
        let (gathered, before) = blocks.split_at_mut(blocks.len() / 2);
        let starts = cast_slice_mut(starts);
        let states = cast_slice_mut::<_, u32>(states);
        for (state, layout) in states.iter_mut().zip(connections.layouts) {
            *state = layout.state.into();
        }
        Ok(Self { starts, states, sums, steps, gathered, before })
    }
}
