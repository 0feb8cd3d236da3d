//! Many classes for a sparse model: a tree of two-way choices, which one network makes.
//!
//! Each *fork* of the tree parts some classes in two. A row's values are [renamed](value_at) for each
//! fork, so every fork has weight rows and tallies of its own. Learning a row makes only the choices
//! on the way to its class, and their losses add up to the row's cross-entropy.

use bytemuck::{Pod, Zeroable, cast_slice};

use crate::cell::ABSENT;
use crate::file::{Emit, File, Tag};
use crate::{Error, Objective};

/// The name of each class, ended by a zero byte.
pub const NAMES: Tag = *b"CLAS";
/// A [`Fork`] for each class but one.
pub const FORKS: Tag = *b"FORK";

/// A group of classes goes by the number of one of them. A fork parts the group `stays`: its positive
/// side is the new group `leaves`, and the other side keeps the number. Forks are listed from the root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Fork {
    /// The group before the fork, and its negative side.
    pub stays: u16,
    /// Its positive side.
    pub leaves: u16,
}

impl Fork {
    /// Shares a group's log-probability out between the two sides, given the `logit` of the positive
    /// one. Starting from zeros, all forks in turn give each class its log-probability.
    #[inline]
    pub fn share_out(self, logit: f32, log_probabilities: &mut [f32]) {
        let whole = log_probabilities[usize::from(self.stays)];
        for (side, label) in [(self.stays, 0.0), (self.leaves, 1.0)] {
            log_probabilities[usize::from(side)] = whole - Objective::Binary.loss(&[logit], label);
        }
    }
}

/// What a hashed value is called at the fork of this number. At the root it is itself.
#[inline(always)]
pub fn value_at(fork: usize, value: u32) -> u32 {
    // An odd factor keeps different values different, and an absent one absent.
    const { assert!(ABSENT == 0) };
    value.wrapping_mul((fork as u32).wrapping_mul(0x3C6E_F372) | 1)
}

/// The number of each fork on the way from a class to the root, and whether the class is on its
/// positive side.
pub fn path(forks: &[Fork], mut class: u16) -> impl Iterator<Item = (usize, bool)> {
    forks.iter().enumerate().rev().filter_map(move |(number, fork)| {
        let is_positive = class == fork.leaves;
        if is_positive {
            class = fork.stays;
        }
        (class == fork.stays).then_some((number, is_positive))
    })
}

/// The classes of a sparse model, and their tree. A model with one output has neither.
#[derive(Clone, Copy, Debug, Default)]
pub struct Classes<'a> {
    /// Each name, ended by a zero byte.
    pub names: &'a [u8],
    /// One fewer than there are names.
    pub forks: &'a [Fork],
}

impl<'a> Classes<'a> {
    /// Views those of a sparse model's file.
    pub fn open(file: &File<'a>) -> Result<Self, Error> {
        if !cfg!(feature = "classes") {
            return if file.has(FORKS) { Err(Error::LeftOut) } else { Ok(Self::default()) };
        }
        let classes = Self { names: file.section(NAMES)?, forks: file.section(FORKS)? };
        let count = classes.names().count();
        let is_in_range = |fork: &Fork| usize::from(fork.stays.max(fork.leaves)) < count;
        let is_valid = count == classes.forks.len() + usize::from(!classes.forks.is_empty())
            && classes.forks.iter().all(is_in_range);
        if is_valid { Ok(classes) } else { Err(Error::Malformed("classes")) }
    }

    /// The names, in the order of their probabilities.
    pub fn names(self) -> impl Iterator<Item = &'a [u8]> {
        self.names.split_inclusive(|&byte| byte == 0).filter_map(|name| name.strip_suffix(&[0]))
    }

    /// Gives their sections of a model file.
    pub fn sections(self, emit: Emit) {
        if !self.forks.is_empty() {
            emit(NAMES, self.names);
            emit(FORKS, cast_slice(self.forks));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn a_class_has_the_product_of_the_chances_on_its_path() {
        // ((0, 3), (1, 2)), where the positive sides have the chances 0.8, 0.5 and 0.25.
        let forks = [(0, 1), (0, 3), (1, 2)].map(|(stays, leaves)| Fork { stays, leaves });
        let mut outputs = [0.0; 4];
        for (fork, odds) in forks.into_iter().zip([4.0, 1.0, 1.0 / 3.0f32]) {
            fork.share_out(odds.ln(), &mut outputs);
        }
        for (output, expected) in outputs.into_iter().zip([0.1, 0.6, 0.2, 0.1]) {
            assert!((output.exp() - expected).abs() < 1e-6);
        }
        assert_eq!(Vec::from_iter(path(&forks, 2)), [(2, true), (0, true)]);
        assert_eq!(Vec::from_iter(path(&forks, 0)), [(1, false), (0, false)]);
    }
}
