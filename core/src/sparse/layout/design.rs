//! Building the connection table from a description of the network.
//!
//! A weight row is its tiles, if all pairs have units, followed by one weight after another for the
//! remaining units. Its single and its optimizer state use lanes of the tiles that no pair uses.

use crate::Error;
use crate::simd::{LINE, Line};
use crate::sparse::{Geometry, Group, Kind, MAX_ORDER, RowLayout, Unit};

/// The most fields that a model can have.
pub const MAX_FIELDS: usize = 4096;

/// A network to be built.
#[derive(Clone, Copy, Debug)]
pub struct Design<'a> {
    /// The kind of unit.
    pub kind: Kind,
    /// The number of fields.
    pub fields: usize,
    /// The hidden units for each group: 1, 2, 4, 8 or 16.
    pub width: usize,
    /// Every group of up to this many fields has units; 1 gives singles alone.
    pub order: usize,
    /// More groups to give units to, each once. Those that `order` covers are passed over.
    pub groups: &'a [Group],
    /// Whether rows have room for FTRL's second sum.
    pub ftrl: bool,
}

/// What a network takes, known before anything is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The lines of the connection table.
    pub units: u64,
    /// The floats in the longest weight row.
    pub longest_row: u64,
    /// The bytes of a learner that has seen no value.
    pub fixed_bytes: u64,
}

impl Size {
    /// The longest row that the connection table can describe.
    pub const MAX_ROW: u64 = 65_520;
    /// The most lines that a connection table can have.
    pub const MAX_UNITS: u64 = 1 << 24;
}

impl Design<'_> {
    /// The default network: all pairs, with product units of the given width.
    pub const fn pairs(fields: usize, width: usize) -> Self {
        Self { kind: Kind::Product, fields, width, order: 2, groups: &[], ftrl: false }
    }

    /// Logistic regression.
    pub const fn logistic(fields: usize) -> Self {
        Self { kind: Kind::Logistic, order: 1, ..Self::pairs(fields, 1) }
    }

    /// Checks the description, and measures the network.
    pub fn size(&self) -> Result<Size, Error> {
        if let Some(fault) = self.fault() {
            return Err(Error::Design(fault));
        }
        let complete: u64 = (0..self.order).map(|partners| choose(self.fields, partners + 1)).sum();
        let units = complete + self.chosen().count() as u64;
        let longest_row = (0..self.fields).map(|field| self.row_len(field)).max().unwrap_or(0);
        // Each parameter has a sum and a pending gradient, and a ReLU unit has two parameters.
        let floats_per_unit = if self.kind == Kind::Relu { 6 } else { 3 };
        let unit_bytes = size_of::<Unit>() + floats_per_unit * self.width * size_of::<f32>();
        Ok(Size { units, longest_row, fixed_bytes: units * unit_bytes as u64 })
    }

    /// Why no network fits the description, if none does.
    fn fault(&self) -> Option<&'static str> {
        let in_range =
            |group: &Group| group.fields().iter().all(|&field| usize::from(field) < self.fields);
        let logistic = self.kind == Kind::Logistic;
        if !(1..=MAX_FIELDS).contains(&self.fields) {
            Some("a model has from 1 to 4096 fields")
        } else if !self.width.is_power_of_two() || self.width > LINE {
            Some("the width must be 1, 2, 4, 8 or 16")
        } else if !(1..=MAX_ORDER).contains(&self.order) || !self.groups.iter().all(in_range) {
            Some("a unit takes from 1 to 4 of the model's fields")
        } else if logistic && (self.order > 1 || !self.groups.is_empty()) {
            Some("logistic regression has no hidden units")
        } else if self.ftrl && !logistic {
            Some("FTRL is for logistic regression only")
        } else {
            None
        }
    }

    /// The floats in a weight row of one field.
    pub fn row_len(&self, field: usize) -> u64 {
        let complete: u64 = (2..self.order).map(|partners| choose(self.fields - 1, partners)).sum();
        let chosen = self.chosen().filter(|group| group.fields().contains(&(field as u16))).count();
        let untiled = (complete + chosen as u64) * self.width as u64;
        (u64::from(self.base_layout(field).len) + untiled).next_multiple_of(self.granule() as u64)
    }

    /// Fills in a layout for each field and [`Size::units`] units, and returns the geometry.
    pub(crate) fn build(&self, layouts: &mut [RowLayout], units: &mut [Unit]) -> Geometry {
        let mut geometry = Geometry {
            kind: self.kind as u32,
            width: self.width as u32,
            tiled: self.is_tiled().into(),
            granule: self.granule() as u32,
            output_lines: 0,
        };
        let mut next_output = (geometry.tile_output_lines(self.fields) * LINE).max(self.fields);
        for (field, layout) in layouts.iter_mut().enumerate() {
            *layout = self.base_layout(field);
        }
        let mut units = units.iter_mut();
        for order in 1..=MAX_ORDER {
            if order == 3 {
                for layout in &mut *layouts {
                    layout.higher = layout.len;
                }
            }
            self.for_each_group(order, |group| {
                let mut offsets = [0; MAX_ORDER];
                let output = match *group.fields() {
                    [field] => {
                        offsets[0] = layouts[usize::from(field)].single;
                        if self.is_tiled() {
                            self.tile_output(field.into(), field.into())
                        } else {
                            field.into()
                        }
                    }
                    [low, high] if self.is_tiled() => {
                        let low = low.into();
                        let high = high.into();
                        offsets[..2].copy_from_slice(&[self.lane(low, high), self.lane(high, low)]);
                        self.tile_output(low, high)
                    }
                    ref fields => {
                        for (&field, offset) in fields.iter().zip(&mut offsets) {
                            *offset = layouts[usize::from(field)].len;
                            layouts[usize::from(field)].len += self.width as u16;
                        }
                        next_output += self.width;
                        next_output - self.width
                    }
                };
                if let Some(unit) = units.next() {
                    *unit = Unit { group, offsets, output: output as u32 };
                }
            });
        }
        for layout in layouts {
            layout.len = layout.len.next_multiple_of(self.granule() as u16);
        }
        geometry.output_lines = (next_output * size_of::<f32>()).div_ceil(size_of::<Line>()) as u32;
        geometry
    }

    fn is_tiled(&self) -> bool {
        self.order >= 2
    }

    fn granule(&self) -> usize {
        match self.kind {
            _ if self.is_tiled() => LINE,
            Kind::Logistic if self.ftrl => 1,
            _ => 2,
        }
    }

    /// The named groups that `order` does not already cover.
    fn chosen(&self) -> impl Iterator<Item = Group> {
        self.groups.iter().copied().filter(|group| group.order() > self.order)
    }

    /// A row's layout before any untiled unit is added.
    fn base_layout(&self, field: usize) -> RowLayout {
        if !self.is_tiled() {
            return RowLayout { len: 2 + u16::from(self.ftrl), single: 0, state: 1, higher: 0 };
        }
        let tiles_end =
            (self.fields * self.width).next_multiple_of(LINE).min(usize::from(u16::MAX) - 1);
        let single = self.lane(field, field);
        let state = if self.width > 1 {
            single + 1
        } else if self.fields < tiles_end {
            self.lane(field, self.fields)
        } else {
            tiles_end as u16
        };
        RowLayout { len: (tiles_end as u16).max(state + 1), single, state, higher: 0 }
    }

    /// Where a row of `field` has its weights for `partner`: in the line of the partner's tile, at
    /// the XOR of the two.
    fn lane(&self, field: usize, partner: usize) -> u16 {
        let side = LINE / self.width;
        (partner / side * LINE + (field ^ partner) % side * self.width) as u16
    }

    /// Where a tiled pair's output weights are: in the lanes of the lower field's weights, within
    /// the upper triangle of tiles.
    fn tile_output(&self, low: usize, high: usize) -> usize {
        let side = LINE / self.width;
        let row = low / side;
        let column = high / side;
        let tiles = self.fields.div_ceil(side);
        let tile = row * (2 * tiles - row + 1) / 2 + column - row;
        let line = tile * side + low % side;
        line * LINE + usize::from(self.lane(low, high)) % LINE
    }

    /// Visits the groups of `order` fields that have units, in lexical order if that is all of
    /// them.
    fn for_each_group(&self, order: usize, mut visit: impl FnMut(Group)) {
        if order > self.order {
            for &group in self.groups.iter().filter(|group| group.order() == order) {
                visit(group);
            }
            return;
        }
        if order > self.fields {
            return;
        }
        let fields = &mut [0, 1, 2, 3][..order];
        while let Some(group) = Group::new(fields) {
            visit(group);
            // The last member that can still rise does so, and those after it follow it closely.
            let can_rise = |member: &usize| fields[*member] + order - member < self.fields;
            let Some(member) = (0..order).rev().find(can_rise) else { break };
            fields[member] += 1;
            for later in member + 1..order {
                fields[later] = fields[later - 1] + 1;
            }
        }
    }
}

/// The number of ways to pick `k` of `n` things.
fn choose(n: usize, k: usize) -> u64 {
    (0..k).fold(1, |ways, picked| ways * n.saturating_sub(picked) as u64 / (picked as u64 + 1))
}
