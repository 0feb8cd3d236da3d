//! The connection table: which weights of which fields meet in each hidden unit.
//!
//! Units are listed singles first, then the pairs that are laid out in tiles, then
//! all others. The table describes every unit, so it alone is enough to run any model.

use bytemuck::{Pod, Zeroable};

use crate::Error;
use crate::simd::LINE;
use crate::sparse::MAX_FIELDS;

/// The most fields that meet in one unit.
pub const MAX_ORDER: usize = 4;

/// What a hidden unit does with the weights that meet in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// It multiplies them.
    #[default]
    Product,
    /// It adds them and a bias, and cuts off below zero, as in the paper.
    Relu,
    /// There are only singles, with output weights of 1: logistic regression.
    Logistic,
}

impl Kind {
    /// The name that users see.
    pub fn name(self) -> &'static str {
        ["product", "relu", "logistic"][self as usize]
    }

    /// Fails if this build has left out the code for it.
    pub(crate) fn check_built(self) -> Result<(), Error> {
        match self {
            Self::Relu if !cfg!(feature = "relu") => Err(Error::LeftOut),
            Self::Logistic if !cfg!(feature = "logistic") => Err(Error::LeftOut),
            _ => Ok(()),
        }
    }
}

/// The fields that meet in a unit, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Group([u16; MAX_ORDER]);

impl Group {
    const UNUSED: u16 = u16::MAX;

    /// A group of from 1 to [`MAX_ORDER`] different fields, given in any order.
    pub fn new(fields: &[usize]) -> Option<Self> {
        let mut group = Self([Self::UNUSED; MAX_ORDER]);
        for &field in fields {
            if field >= MAX_FIELDS {
                return None;
            }
            let rank = fields.iter().filter(|&&other| other < field).count();
            *group.0.get_mut(rank)? = field as u16;
        }
        // A field that was given twice has left a place unused.
        (group.order() == fields.len() && !fields.is_empty()).then_some(group)
    }

    /// How many fields it has.
    #[inline(always)]
    pub fn order(self) -> usize {
        self.0.iter().take_while(|&&field| field != Self::UNUSED).count()
    }

    #[inline(always)]
    pub(crate) fn field(&self, member: usize) -> usize {
        self.0[member].into()
    }

    /// Its fields.
    #[inline(always)]
    pub fn fields(&self) -> &[u16] {
        &self.0[..self.order()]
    }
}

/// One line of the connection table. It stands for *width* hidden units side by side, or for one if
/// it is a single.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Unit {
    /// The fields that feed it.
    pub group: Group,
    /// Where its first weight is in the row of each of those fields.
    pub offsets: [u16; MAX_ORDER],
    /// Where its first output weight is.
    pub output: u32,
}

/// Where things are in the weight rows of one field, in floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RowLayout {
    /// The length of a row.
    pub len: u16,
    /// The weight of the field's single.
    pub single: u16,
    /// The row's sum of squared gradients; in an 8-bit row, its scale.
    pub state: u16,
    /// The first weight for a unit of three or more fields, or `len`.
    pub higher: u16,
}

/// The sizes that hold for a whole network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Geometry {
    pub(crate) kind: u32,
    pub(crate) width: u32,
    pub(crate) tiled: u32,
    /// A row starts at its address × this many floats.
    pub(crate) granule: u32,
    /// The lines of output weights. ReLU units have as many lines of biases after them.
    pub(crate) output_lines: u32,
}

impl Geometry {
    /// The kind of unit.
    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.kind {
            1 if cfg!(feature = "relu") => Kind::Relu,
            2 if cfg!(feature = "logistic") => Kind::Logistic,
            _ => Kind::Product,
        }
    }

    /// The hidden units for each pair.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.width as usize
    }

    /// Whether all pairs are laid out in tiles.
    #[inline(always)]
    pub fn is_tiled(self) -> bool {
        self.tiled != 0
    }

    /// A row starts at its address × this many floats.
    #[inline(always)]
    pub fn granule(self) -> usize {
        self.granule as usize
    }

    /// The lines of output weights and biases together.
    pub fn parameter_lines(self) -> usize {
        self.output_lines as usize * if self.kind() == Kind::Relu { 2 } else { 1 }
    }

    /// The fields along one side of a tile.
    #[inline(always)]
    pub(crate) fn tile_side(self) -> usize {
        LINE / self.width()
    }

    /// The lines of output weights for the tiles of `fields` fields.
    pub(crate) fn tile_output_lines(self, fields: usize) -> usize {
        let tiles = if self.is_tiled() { fields.div_ceil(self.tile_side()) } else { 0 };
        tiles * (tiles + 1) / 2 * self.tile_side()
    }
}

/// A checked connection table.
#[derive(Clone, Copy, Debug)]
pub struct Connections<'a> {
    pub(crate) geometry: Geometry,
    pub(crate) layouts: &'a [RowLayout],
    pub(crate) units: &'a [Unit],
    pub(crate) longest_row: u16,
    /// The lines that a null row and one row of each field take.
    pub(crate) gathered_lines: usize,
}

impl<'a> Connections<'a> {
    /// Checks that every weight that a kernel will touch lies within its row or block.
    pub fn new(
        geometry: Geometry,
        layouts: &'a [RowLayout],
        units: &'a [Unit],
    ) -> Result<Self, Error> {
        let fields = layouts.len();
        let width = geometry.width();
        let kind = [Kind::Product, Kind::Relu, Kind::Logistic].get(geometry.kind as usize);
        kind.ok_or(Error::Malformed("shape"))?.check_built()?;
        let least_granule = if geometry.is_tiled() { LINE } else { 1 };
        let valid_geometry = (1..=MAX_FIELDS).contains(&fields)
            && width.is_power_of_two()
            && width <= LINE
            && geometry.granule().is_power_of_two()
            && (least_granule..=LINE).contains(&geometry.granule())
            && geometry.output_lines < 1 << 26
            && geometry.output_lines as usize >= geometry.tile_output_lines(fields)
            && !(geometry.kind() == Kind::Logistic
                && (geometry.is_tiled() || units.len() > fields));
        if !valid_geometry {
            return Err(Error::Malformed("shape"));
        }
        let tile_floats =
            if geometry.is_tiled() { fields.div_ceil(geometry.tile_side()) * LINE } else { 0 };
        let valid_layout = |layout: &RowLayout| {
            layout.single.max(layout.state) < layout.len
                && layout.higher <= layout.len
                && (geometry.kind() != Kind::Logistic || (layout.single, layout.state) == (0, 1))
                && usize::from(layout.len) >= tile_floats
                && usize::from(layout.len).is_multiple_of(geometry.granule())
        };
        let valid_unit = |(position, unit): (usize, &Unit)| {
            let width = if position < fields { 1 } else { width };
            let within_row = |(&field, &offset): (&u16, &u16)| {
                let layout = layouts.get(usize::from(field));
                layout.is_some_and(|layout| usize::from(offset) + width <= layout.len.into())
            };
            (unit.group.order() == 1) == (position < fields)
                && unit.group.fields().iter().zip(&unit.offsets).all(within_row)
                && (unit.output as usize) < geometry.output_lines as usize * LINE + 1 - width
        };
        let least_units = if geometry.is_tiled() { fields * (fields + 1) / 2 } else { fields };
        let valid = layouts.iter().all(valid_layout)
            && units.len() >= least_units
            && units.iter().enumerate().all(valid_unit);
        if valid {
            Ok(Self::trusted(geometry, layouts, units))
        } else {
            Err(Error::Malformed("connection table"))
        }
    }

    /// Views a table that has been checked before, or was built here.
    pub(crate) fn trusted(geometry: Geometry, layouts: &'a [RowLayout], units: &'a [Unit]) -> Self {
        let lens = layouts.iter().map(|layout| layout.len);
        let longest_row = lens.clone().max().unwrap_or(0);
        let gathered: usize = lens.chain([longest_row]).map(usize::from).sum();
        Self { geometry, layouts, units, longest_row, gathered_lines: gathered.div_ceil(LINE) }
    }

    /// Fails unless a row of any field at `address` would lie within a block of so many `weights`.
    #[inline(always)]
    pub(crate) fn check_address(&self, address: u32, weights: usize) -> Result<(), Error> {
        match weights.checked_sub(self.longest_row()) {
            Some(last) if address as usize <= last >> self.geometry.granule.trailing_zeros() => {
                Ok(())
            }
            _ => Err(Error::Malformed("row address")),
        }
    }

    /// The sizes that hold for the whole network.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The number of fields.
    #[inline(always)]
    pub fn fields(&self) -> usize {
        self.layouts.len()
    }

    /// The layout of each field's rows.
    pub fn layouts(&self) -> &'a [RowLayout] {
        self.layouts
    }

    /// The table's lines, starting with each field's single.
    pub fn units(&self) -> &'a [Unit] {
        self.units
    }

    /// The length of the longest row. The null row has it, and so has the slack that ends the
    /// block.
    pub fn longest_row(&self) -> usize {
        self.longest_row.into()
    }

    /// How many hidden units a line of the table stands for.
    #[inline(always)]
    pub fn width_of(&self, unit: &Unit) -> usize {
        if unit.group.order() == 1 { 1 } else { self.geometry.width() }
    }

    /// The difference between the addresses of neighbouring rows of `len` floats.
    #[inline(always)]
    pub fn stride(&self, len: u16) -> u32 {
        u32::from(len) >> self.geometry.granule.trailing_zeros()
    }

    /// Where in the weight block the row at `address` starts.
    #[inline(always)]
    pub(crate) fn start(&self, address: u32) -> usize {
        (address as usize) << self.geometry.granule.trailing_zeros()
    }

    /// Each field's single.
    #[inline(always)]
    pub(crate) fn singles(&self) -> &'a [Unit] {
        &self.units[..self.fields()]
    }

    /// The units of two or more fields, less all pairs if `tiles` have done those.
    #[inline(always)]
    pub(crate) fn groups_after_tiles(&self, tiles: bool) -> &'a [Unit] {
        let fields = self.fields();
        self.units.get(if tiles { fields * (fields + 1) / 2 } else { fields }..).unwrap_or_default()
    }
}
