//! Making the target from the options and a sample of the labels.

use std::collections::BTreeMap;

use pairnet_core::cell::{MISSING, Missing};
use pairnet_core::objective::{self, Objective, Scale};

use super::sample::{Sample, single_cell};
use crate::flag::CLASSES;
use crate::options::{ObjectiveKind, SchemaOptions};
use crate::table::Header;
use crate::target::{LabelReader, Target, with_scale};
use crate::text::spelling;
use crate::{Error, Result};

/// The target of a sparse model, whose label is the column at `position`, if it has one. Its exposure
/// is yet to be placed among the schema's columns.
pub(super) fn infer_target(
    options: &SchemaOptions,
    sample: &Sample,
    position: Option<usize>,
    missing: Missing,
) -> Result<Target> {
    let kind = options.objective.unwrap_or(ObjectiveKind::Binary);
    options.check_options_of(kind)?;
    let objective = match (kind, position) {
        (ObjectiveKind::Binary, None) => return Ok(Target::default()),
        (ObjectiveKind::Binary, Some(position)) => {
            return two_classes(sample, position, options.positive.as_deref(), missing);
        }
        (ObjectiveKind::Multiclass, _) => return many_classes(options, sample, position, missing),
        (ObjectiveKind::Regression, _) => Objective::Regression(Scale::UNIT),
        (ObjectiveKind::Poisson, _) => Objective::Poisson { scale: Scale::UNIT, exposure: None },
    };
    let column = position.map(|position| sample.header.names[position].clone());
    let mut target = Target { column, objective, ..Target::default() };
    let labels = sample_labels(&target, sample, position, missing)?;
    let mut exposures = vec![Some(1.0); labels.len()];
    if let Some(name) = &options.exposure {
        exposures = sample.entries(sample.header.position(name)?, |entries| {
            entries.map(|entry| objective::exposure(single_cell(entry)).ok()).collect()
        })?;
    }
    let pairs = labels.into_iter().zip(exposures);
    let pairs: Vec<_> = pairs.filter_map(|(label, exposure)| Some([label?, exposure?])).collect();
    target.objective = with_scale(objective, &pairs);
    target.first_amounts = pairs.is_empty().then(Vec::new);
    Ok(target)
}

/// The classes that the options name, or else those of the sample.
fn many_classes(
    options: &SchemaOptions,
    sample: &Sample,
    position: Option<usize>,
    missing: Missing,
) -> Result<Target> {
    let column = position.map_or("label", |position| &sample.header.names[position]);
    let mut target = Target::of_many_classes(column.to_owned(), &options.classes, None);
    if target.classes.is_empty() {
        let reader = LabelReader::new(&target, missing);
        if let Some(position) = position {
            sample.entries(position, |entries| {
                for entry in entries {
                    // Training will report a label that is missing.
                    _ = reader.read(single_cell(entry));
                }
            })?;
        }
        let found = reader.found_names();
        if found.is_empty() {
            return Err(Error::usage(format!(
                "no label has been read yet, so name the classes with {CLASSES}"
            )));
        }
        target.check_found(found.len(), sample.len())?;
        target.classes = found;
    }
    target.check_classes()?;
    Ok(target)
}

/// The label of each of the sample's rows, if it has a sound one.
pub(super) fn sample_labels(
    target: &Target,
    sample: &Sample,
    position: Option<usize>,
    missing: Missing,
) -> Result<Vec<Option<f32>>> {
    let Some(position) = position else { return Ok(Vec::new()) };
    let reader = LabelReader::new(target, missing);
    sample.entries(position, |entries| {
        entries.map(|entry| reader.read(single_cell(entry)).ok()).collect()
    })
}

/// The two classes in the column at `position`.
fn two_classes(
    sample: &Sample,
    position: usize,
    positive: Option<&str>,
    missing: Missing,
) -> Result<Target> {
    let mut counts = BTreeMap::new();
    if positive.is_some() {
        sample.entries(position, |entries| {
            for cell in entries.map(single_cell) {
                let value = cell.category(missing).unwrap_or_default();
                if value != MISSING {
                    counts.entry(value).or_insert_with(|| (0, spelling(cell))).0 += 1;
                }
            }
        })?;
    }
    let Header { source, names, .. } = &*sample.header;
    Target::of_two_classes(
        names[position].clone(),
        positive,
        counts.into_values().collect(),
        source,
    )
}
