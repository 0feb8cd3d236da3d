//! The objective in a model file. Only a model of amounts or counts has this section.

use bytemuck::{Pod, Zeroable, bytes_of};

use super::{AMOUNTS, Objective, Scale};
use crate::Error;
use crate::file::{Emit, File, Tag};

/// The kind of amount that a model predicts, and its [`Scale`].
pub const SECTION: Tag = *b"OBJV";

const REGRESSION: u32 = 1;
const POISSON: u32 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    kind: u32,
    /// The exposure's column, counted from 1, or 0 for none.
    exposure: u32,
    scale: Scale,
}

impl Objective {
    /// That of a model file, which is the `usual` one of its family unless it names another.
    pub(crate) fn open(file: &File, usual: Self) -> Result<Self, Error> {
        if !file.has(SECTION) {
            return Ok(usual);
        }
        if !AMOUNTS {
            return Err(Error::LeftOut);
        }
        let Record { kind, exposure, scale } = *file.record(SECTION)?;
        let objective = match kind {
            REGRESSION => Self::Regression(scale),
            POISSON => Self::Poisson { scale, exposure: (exposure as usize).checked_sub(1) },
            _ => return Err(Error::Unknown),
        };
        if objective.is_sound() { Ok(objective) } else { Err(Error::Malformed("objective")) }
    }

    /// Whether its scale gives finite predictions and losses.
    pub(crate) fn is_sound(self) -> bool {
        match self {
            Self::Binary | Self::Multiclass => true,
            Self::Regression(scale) => scale.is_sound(),
            Self::Poisson { scale, .. } => {
                scale.is_sound() && scale.mean > 0.0 && scale.dispersion().is_normal()
            }
        }
    }

    pub(crate) fn sections(self, emit: Emit) {
        let (kind, scale) = match self {
            Self::Binary | Self::Multiclass => return,
            Self::Regression(scale) => (REGRESSION, scale),
            Self::Poisson { scale, .. } => (POISSON, scale),
        };
        let exposure = self.exposure().map_or(0, |column| column as u32 + 1);
        emit(SECTION, bytes_of(&Record { kind, exposure, scale }));
    }
}
