//! The predictor: an immutable view of a model, with no training state and no allocation.

use bytemuck::{bytes_of, cast_slice};

use super::batch::{LISTS, find_starts, known, start_lines};
use super::crosses::Crosses;
use super::index::{Index, probe};
use super::kernel::gather::gather;
use super::kernel::unit::{Formula, Product, Relu};
use super::kernel::{Kernel, KernelJob, Pass, dispatch, prefetch_rows, table};
use super::sections::{self, Head};
use super::{Batch, Calibration, Connections, Extra, Kind, Weights};
use crate::file::{Emit, File};
use crate::simd::{Backend, Line, Simd, floats};
use crate::{Error, Objective};

/// Whether this build reads weights in bytes.
const BYTES: bool = cfg!(feature = "i8");

/// Scores rows. It is cheap to copy and can be shared between threads; each caller brings scratch.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'a> {
    pub(super) head: Head,
    pub(super) objective: Objective,
    /// As it was fitted, however many rows have been learned since.
    pub(super) calibration: Calibration,
    pub(super) connections: Connections<'a>,
    pub(super) parameters: &'a [Line],
    pub(super) index: Index<'a>,
    pub(super) weights: Weights<'a>,
    pub(super) crosses: Crosses<'a>,
    pub(super) backend: Backend,
}

impl<'a> Predictor<'a> {
    /// Views a model file, after verifying all of it.
    pub fn open(file: &File<'a>) -> Result<Self, Error> {
        file.verify(file.blocks())?;
        Self::open_unverified(file)
    }

    /// Views a model file without reading its index, weights and tallies. They are the caller's to verify,
    /// all at once or as [`Predictor::touched`] names them.
    pub fn open_unverified(file: &File<'a>) -> Result<Self, Error> {
        if !file.has(sections::HEAD) {
            return Err(Error::WrongFamily("sparse"));
        }
        file.check_known(&[sections::ALL, crate::schema::SECTIONS])?;
        let head: Head = *file.record(sections::HEAD)?;
        if head.flags != 0 {
            return Err(Error::Unknown);
        }
        let calibration =
            *file.section(sections::CALIBRATION)?.first().unwrap_or(&Calibration::NONE);
        // These are applied after a logit has been checked.
        if !head.offset.is_finite() || !calibration.is_sound() {
            return Err(Error::Malformed("offset"));
        }
        let layouts = file.section(sections::LAYOUTS)?;
        let units = file.section(sections::UNITS)?;
        let connections = Connections::new(head.geometry, layouts, units)?;
        let parameters = file.section(sections::PARAMETERS)?;
        let buckets = file.unverified_section(sections::BUCKETS)?;
        let index = Index::new(layouts.len(), file.section(sections::REGIONS)?, buckets)?;
        let weights = if file.has(sections::BYTE_WEIGHTS) {
            if !BYTES {
                return Err(Error::LeftOut);
            }
            Weights::Bytes(file.unverified_section(sections::BYTE_WEIGHTS)?)
        } else {
            Weights::Floats(file.unverified_section(sections::FLOAT_WEIGHTS)?)
        };
        if parameters.len() != head.geometry.parameter_lines()
            || weights.count() < connections.longest_row()
        {
            return Err(Error::Malformed("section length"));
        }
        Ok(Self {
            head,
            objective: Objective::open(file, Objective::Binary)?,
            calibration,
            connections,
            parameters,
            index,
            weights,
            crosses: Crosses::open(file, layouts.len())?,
            backend: Backend::best(),
        })
    }

    /// The same model on another back end.
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The geometry, the bias and the number of rows learned from.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// What turns a raw logit into the one that it predicts, with the offset for dropped negatives.
    #[inline]
    pub fn calibration(&self) -> Calibration {
        let left = self.calibration.after(self.head.rows);
        Calibration { shift: left.shift + self.head.offset, ..left }
    }

    /// What its logits and labels mean.
    pub fn objective(&self) -> Objective {
        self.objective.as_built()
    }

    /// The connection table.
    pub fn connections(&self) -> &Connections<'a> {
        &self.connections
    }

    /// The output weights, then any biases of the hidden units.
    pub fn parameters(&self) -> &'a [Line] {
        self.parameters
    }

    /// The value index.
    pub fn index(&self) -> &Index<'a> {
        &self.index
    }

    /// The weight block.
    pub fn weights(&self) -> Weights<'a> {
        self.weights
    }

    /// The automatic crosses.
    pub fn crosses(&self) -> &Crosses<'a> {
        &self.crosses
    }

    /// Gives the first sections of a model file: the head, the connection table and the parameters.
    pub fn fixed_sections(&self, emit: Emit) {
        emit(sections::HEAD, bytes_of(&self.head));
        self.objective().sections(emit);
        emit(sections::LAYOUTS, cast_slice(self.connections.layouts));
        emit(sections::UNITS, cast_slice(self.connections.units));
        emit(sections::PARAMETERS, cast_slice(self.parameters));
        if self.calibration.after(self.head.rows) != Calibration::NONE {
            emit(sections::CALIBRATION, bytes_of(&self.calibration));
        }
    }

    /// The scratch that predicting needs. Float models need less if no batch has `extras`.
    pub fn scratch_lines(&self, extras: bool) -> usize {
        let gathers = extras || BYTES && matches!(self.weights, Weights::Bytes(_));
        start_lines(self.connections.fields())
            + if gathers { self.connections.gathered_lines } else { 0 }
    }

    /// Gives each row of a batch its logit.
    pub fn predict(
        &self,
        batch: &mut Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        self.locate(batch)?;
        self.score(batch, scratch, logits)
    }

    /// The first half of [`Predictor::predict`]: fills in the addresses, 0 for an unseen value.
    pub fn locate(&self, batch: &mut Batch) -> Result<(), Error> {
        batch.rows(self.connections.fields())?;
        self.index.locate(self.backend, batch);
        // Scoring a row prefetches the weights of later ones, which leaves out the first.
        if let Weights::Floats(weights) = self.weights
            && let Some(first) = batch.addresses.get(..self.connections.fields())
        {
            prefetch_rows(&self.connections, weights, first, self.head.geometry.granule());
        }
        Ok(())
    }

    /// Fails unless every address of a located batch leads to a row.
    #[inline(always)]
    pub(super) fn check_addresses(&self, batch: &Batch) -> Result<(), Error> {
        self.connections.check_address(batch.greatest_address(0), self.weights.count())
    }

    /// The second half of [`Predictor::predict`]: gives each row of a located batch its logit.
    pub fn score(
        &self,
        batch: &Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        self.score_raw(batch, scratch, logits)?;
        self.calibrate(logits);
        Ok(())
    }

    #[inline]
    pub(super) fn calibrate(&self, logits: &mut [f32]) {
        let calibration = self.calibration();
        for logit in logits {
            *logit = calibration.apply(*logit);
        }
    }

    /// Like [`Predictor::score`], but uncalibrated: the raw logits that learning works with.
    pub fn score_raw(
        &self,
        batch: &Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        self.score_network(batch, scratch, logits)?;
        self.crosses.correct(self.backend, batch.values, self.connections.fields(), logits)
    }

    /// Like [`Predictor::score_raw`], but without the crosses: the network's own logits.
    pub fn score_network(
        &self,
        batch: &Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        if batch.addresses.len() != logits.len() * self.connections.fields() {
            return Err(Error::BadBatch);
        }
        let scratch = self.split_scratch(scratch, !batch.extras().is_empty())?;
        dispatch(
            self.backend,
            self.head.geometry,
            Scoring { predictor: self, batch, scratch, logits },
        )
    }

    /// Names every part of the index, weights and tallies on which the logits of a batch depend.
    pub fn touched(&self, batch: &Batch, mut visit: impl FnMut(&'a [u8])) {
        let plain = (0..self.connections.fields()).cycle().zip(batch.values.iter().copied());
        let extras = batch.extras.iter().map(|extra| (extra.field as usize, extra.value));
        visit(self.weights.bytes(0, self.connections.longest_row()));
        for values in batch.values.chunks_exact(self.connections.fields()) {
            self.crosses.touched(values, &mut visit);
        }
        for (field, value) in plain.chain(extras) {
            let table = self.index.table(field);
            if let Some((at, slot)) = probe(table, value, |bucket| visit(bytes_of(bucket))) {
                let start = (table[at].addresses[slot] as usize)
                    .saturating_mul(self.head.geometry.granule());
                visit(self.weights.bytes(start, self.connections.layouts[field].len.into()));
            }
        }
    }

    /// What the lines of the connection table from `first` on add to the logit of one located row.
    /// Those of all lines, with the calibrated bias, make up the logit.
    pub fn contributions(
        &self,
        first: usize,
        addresses: &[u32],
        extras: &[Extra],
        scratch: &mut [Line],
        contributions: &mut [f32],
    ) -> Result<(), Error> {
        let mut scratch = self.split_scratch(scratch, !extras.is_empty())?;
        let (pass, weights) = self.prepare(addresses, extras, &mut scratch);
        let scale = self.calibration().scale;
        for (unit, sum) in self.connections.units.iter().skip(first).zip(contributions) {
            let line = core::slice::from_ref(unit);
            let width = self.connections.width_of(unit);
            *sum = match self.head.geometry.kind() {
                Kind::Relu => table::forward::<Relu>(pass, line, width, floats(weights)),
                Kind::Product | Kind::Logistic => {
                    table::forward::<Product>(pass, line, width, floats(weights))
                }
            };
            *sum *= scale;
        }
        Ok(())
    }

    pub(super) fn split_scratch<'s>(
        &self,
        scratch: &'s mut [Line],
        extras: bool,
    ) -> Result<Scratch<'s>, Error> {
        let scratch =
            scratch.get_mut(..self.scratch_lines(extras)).ok_or(Error::Full("scratch"))?;
        let (starts, gathered) = scratch.split_at_mut(start_lines(self.connections.fields()));
        Ok(Scratch { starts: bytemuck::cast_slice_mut(starts), gathered })
    }

    /// One row as a kernel takes it: where its weight rows start, and the block that they are in.
    #[inline(always)]
    fn prepare<'s>(
        &'s self,
        addresses: &[u32],
        extras: &[Extra],
        scratch: &'s mut Scratch,
    ) -> (Pass<'s>, &'s [Line]) {
        find_starts(&self.connections, addresses, scratch.starts);
        let weights = match self.weights {
            Weights::Floats(lines) if !LISTS || extras.is_empty() => lines,
            _ if !BYTES && !LISTS => unreachable!("refused at open"),
            weights => {
                gather(&self.connections, weights, scratch.starts, extras, scratch.gathered, known);
                &*scratch.gathered
            }
        };
        (Pass::new(&self.connections, self.parameters, scratch.starts), weights)
    }
}

/// The working memory of predicting.
pub(super) struct Scratch<'a> {
    /// Where each field's weight row starts.
    pub starts: &'a mut [usize],
    /// A weight block for one row of data, if its weight rows cannot be read in place.
    pub gathered: &'a mut [Line],
}

struct Scoring<'a> {
    predictor: &'a Predictor<'a>,
    batch: &'a Batch<'a>,
    scratch: Scratch<'a>,
    logits: &'a mut [f32],
}

impl KernelJob for Scoring<'_> {
    type Output = Result<(), Error>;

    #[inline(always)]
    fn run<S: Simd, F: Formula, const P: usize>(mut self, kernel: Kernel<S, F, P>) -> Self::Output {
        let predictor = *self.predictor;
        let batch = self.batch;
        let connections = &predictor.connections;
        predictor.check_addresses(batch)?;
        let mut extras = 0..0;
        for (row, logit) in self.logits.iter_mut().enumerate() {
            let addresses = &batch.addresses[row * connections.fields()..];
            extras = batch.extras_of(row, extras.end);
            if let Weights::Floats(weights) = predictor.weights {
                kernel.prefetch_ahead(connections, weights, batch, row, &extras);
            }
            let (pass, weights) =
                predictor.prepare(addresses, &batch.extras[extras.clone()], &mut self.scratch);
            // SAFETY: the greatest address has been checked, and a gathered block has every row.
            *logit = predictor.head.bias + unsafe { kernel.forward(connections, pass, weights) };
            if !logit.is_finite() {
                return Err(Error::NotFinite(row));
            }
        }
        Ok(())
    }
}
