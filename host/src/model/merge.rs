//! Merging sparse models that were trained apart: checking that they belong together, and walking
//! their values. The rule is the core's.

use pairnet_core::optimizer::Method;
use pairnet_core::sparse::{Kind, Merge, Trained};

use super::{Learner, Model};
use crate::flag::{BASE, RESUME};
use crate::schema::Schema;
use crate::target::class_key;
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// One learner that knows what all of `models` have learned, with the first one's settings.
///
/// `base` is the model that each of them was resumed from. It makes the result better, and keeps
/// what they share from being counted once for each. Without it they must have begun alike, with
/// the same fields, bins and seed. The order of `models` decides the last bits.
pub fn merge(models: &[&Model], base: Option<&Model>) -> Result<Learner> {
    let &first = models.first().ok_or_else(|| Error::usage("there is no model to merge"))?;
    let trained = |model| {
        let trained = open(model)?;
        match difference(first, model)? {
            Some(what) => Err(Error::data(format!(
                "{} and {} cannot be merged, since they differ in {what}; train each from one base, with {RESUME}",
                first.name(),
                model.name()
            ))),
            None => Ok(trained),
        }
    };
    let copies: Vec<_> = models.iter().copied().map(trained).collect::<Result<_>>()?;
    let merge = Merge { base: base.map(trained).transpose()?, copies: &copies };
    if let Some((base, trained)) = base.zip(merge.base)
        && let Some(at) = copies.iter().position(|copy| !copy.may_descend_from(&trained))
    {
        return Err(Error::data(format!(
            "{} was not trained from {}, which has learned more; {BASE} is the model that the others were resumed from",
            models[at].name(),
            base.name()
        )));
    }

    let mut learner = first.learner()?;
    let class_rows =
        |model: &Model| model.predictor().map(|it| it.schema.origin.class_rows.unwrap_or(0));
    let shared_rows = base.map_or(Ok(0), class_rows)?;
    for model in &models[1..] {
        learner.schema.count_learned(class_rows(model)?.saturating_sub(shared_rows));
    }
    let core = &mut learner.network.sparse_mut()?.core;
    merge.parameters(core);
    merge.tallies(core);
    let mut scratch = vec![0.0; copies[0].predictor().connections().longest_row()];
    for (at, copy) in copies.iter().enumerate() {
        for (_, field, value) in new_values(copy, &copies[..at]) {
            merge.row(core, field, value, &mut scratch)?;
        }
    }
    Ok(learner)
}

fn open(model: &Model) -> Result<Trained<'_>> {
    let named = |source| model.verifier().error(source);
    model.predictor()?.scorer().map_err(|_| named(pairnet_core::Error::WrongFamily("sparse")))?;
    model.verify()?;
    Trained::open_verified(model.file()).map_err(named)
}

/// The address, field and value of each row that no `earlier` copy has, in order of first sight.
/// That keeps frequent rows together. In the index's own order, which is that of their hashes, the
/// values would all land in one part of the new index while it is still small.
fn new_values(copy: &Trained, earlier: &[Trained]) -> Vec<(u32, usize, u32)> {
    let index = copy.predictor().index();
    let mut values = Vec::new();
    for field in 0..index.regions().len() {
        let is_new =
            |value| earlier.iter().all(|other| other.predictor().index().find(field, value) == 0);
        let entries = index.entries(field).filter(|entry| is_new(entry.value));
        values.extend(entries.map(|entry| (entry.address, field, entry.value)));
    }
    values.sort_unstable();
    values
}

/// The first thing that keeps two models' weights from meaning the same.
fn difference(a: &Model, b: &Model) -> Result<Option<String>> {
    if let Some(what) = schema_difference(a.predictor()?.schema, b.predictor()?.schema) {
        return Ok(Some(what));
    }
    Ok(network_difference(&open(a)?, &open(b)?))
}

fn network_difference(a: &Trained, b: &Trained) -> Option<String> {
    let ours = a.settings();
    let theirs = b.settings();
    let a = a.predictor().connections();
    let b = b.predictor().connections();
    let kind = a.geometry().kind();
    if kind != b.geometry().kind() {
        Some(format!("their kind ({} and {})", kind.name(), b.geometry().kind().name()))
    } else if a.geometry().width() != b.geometry().width() {
        Some(format!("their width ({} and {})", a.geometry().width(), b.geometry().width()))
    } else if (ours.method == Method::Ftrl) != (theirs.method == Method::Ftrl) {
        Some(format!("their optimizer ({} and {})", ours.method.name(), theirs.method.name()))
    } else if a.geometry() != b.geometry() || a.layouts() != b.layouts() || a.units() != b.units() {
        Some("the groups of fields that have units".to_owned())
    } else if ours.seed != theirs.seed && kind != Kind::Logistic {
        Some(format!(
            "their seed ({} and {}), which decides the first weights",
            ours.seed, theirs.seed
        ))
    } else {
        None
    }
}

fn schema_difference(a: &Schema, b: &Schema) -> Option<String> {
    let names = a.field_names();
    let other_names = b.field_names();
    if names != other_names {
        return Some(format!("their fields ({} against {})", listed(names), listed(other_names)));
    }
    for (field, name) in names.iter().enumerate() {
        for (ours, theirs) in a.readings_of(field).zip(b.readings_of(field)) {
            if ours.rule() != theirs.rule()
                || ours.spelling() != theirs.spelling()
                || a.core().edges(ours) != b.core().edges(theirs)
                || a.syntax(ours.column()) != b.syntax(theirs.column())
            {
                return Some(format!("the bins or the reading of {}", quoted(name)));
            }
        }
    }
    if a.markers() != b.markers() {
        return Some("what counts as missing".to_owned());
    }
    let ours = a.target().objective;
    let theirs = b.target().objective;
    if ours.name() != theirs.name() {
        return Some(format!("their objective ({} and {})", ours.name(), theirs.name()));
    } else if a.target().classes != b.target().classes || a.target().forks != b.target().forks {
        return Some("their classes, or the tree of those".to_owned());
    } else if ours != theirs {
        return Some("the scale or the exposure of their labels".to_owned());
    }
    let have_labels = a.target().column.is_some() && b.target().column.is_some();
    let positive = |schema: &Schema| schema.target().positive.as_deref().map(class_key);
    if have_labels && positive(a) != positive(b) {
        return Some("their positive class".to_owned());
    }
    None
}
