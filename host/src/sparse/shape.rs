//! From the user's options to a sparse network, and whether a saved one agrees with them.

use std::collections::BTreeSet;

use pairnet_core::objective::Objective;
use pairnet_core::optimizer::Method;
use pairnet_core::sparse::crosses::MAX_CROSSES;
use pairnet_core::sparse::{self, Connections, Design, Group, MAX_ORDER, Settings, Size};

use super::{Network, width};
use crate::flag::{self, KIND, ORDER, PAIR, WIDTH};
use crate::heap::{Heap, memory_limit};
use crate::options::{Kind, LearningOptions, NetworkOptions, Unit, check_agreements};
use crate::schema::{Rows, Schema};
use crate::table::{Format, rejoin};
use crate::text::bytes;
use crate::{Error, Result};

const DEFAULT_MAX_VALUES: u32 = 1 << 20;
/// With more weights than this in a row, the number of values may decide whether a model fits.
const LONG_ROW: u64 = 1024;

impl Network {
    /// An untrained model for `schema`. `values` estimates how many values each field will have, and
    /// is asked only if the answer may matter. `large_table` has the first rows of a table that is
    /// known not to be small.
    pub fn untrained(
        schema: &Schema,
        options: &NetworkOptions,
        learning: &LearningOptions,
        large_table: Option<&Rows>,
        values: impl FnOnce() -> Result<Vec<u64>>,
    ) -> Result<Self> {
        let settings = learning.sparse_settings(Settings::default())?;
        check_negative_rate(&settings, schema.target().objective)?;
        let kind = match (options.kind, options.unit) {
            (Some(Kind::Logistic), _) => sparse::Kind::Logistic,
            (_, unit) => unit.map_or(sparse::Kind::Product, core_kind),
        };
        if kind != sparse::Kind::Logistic && schema.origin.dialect.format == Format::Libsvm {
            return Err(Error::usage(format!(
                "libsvm does not say which field a feature belongs to, so the pair network has no pairs to make; use {}, {} or {}, or write the data as libffm",
                KIND.with("logistic"),
                KIND.with("softmax"),
                KIND.with("mlp")
            )));
        }
        let mut design = Design {
            kind,
            fields: schema.fields(),
            width: 1,
            groups: &groups(options, schema)?,
            order: order(options)?,
            ftrl: settings.method == Method::Ftrl,
        };
        // A user who has shaped the network, or wants a plain baseline, gets just that.
        let is_usual =
            kind == sparse::Kind::Product && options.pairs.is_empty() && options.order.is_none();
        let max_crosses = learning.auto_crosses.unwrap_or(if is_usual { MAX_CROSSES } else { 0 });
        design.width = match (options.width, large_table) {
            (Some(width), _) => width,
            (None, Some(rows)) if is_usual && max_crosses > 0 => {
                width::for_large_table(&design, rows)
            }
            (None, _) => design.default_width(),
        };
        let max_values = learning.max_values.unwrap_or(DEFAULT_MAX_VALUES);
        check_size(&design, max_values, values)?;
        let mut core = sparse::Learner::new(&mut Heap, &design, settings, max_values)?;
        let target = schema.target();
        if target.forks.is_empty() {
            core.set_objective(target.objective)?;
        }
        core.stage.set_max_crosses(max_crosses);
        Self::new(core, target.forks.clone(), Default::default(), Default::default())
    }
}

/// Fails if negatives are said to have been dropped, where there are none.
pub(super) fn check_negative_rate(settings: &Settings, objective: Objective) -> Result<()> {
    if settings.negative_rate < 1.0 && objective != Objective::Binary {
        let binary = flag::OBJECTIVE.with("binary");
        return Err(Error::usage(format!("{} is for {binary}", flag::NEGATIVE_RATE)));
    }
    Ok(())
}

fn core_kind(unit: Unit) -> sparse::Kind {
    match unit {
        Unit::Product => sparse::Kind::Product,
        Unit::Relu => sparse::Kind::Relu,
    }
}

/// Every group of up to this many fields gets units.
fn order(options: &NetworkOptions) -> Result<usize> {
    let has_chosen_pairs = !options.pairs.is_empty();
    match options.order {
        None if has_chosen_pairs || options.kind == Some(Kind::Logistic) => Ok(1),
        None => Ok(2),
        Some(_) if has_chosen_pairs => {
            Err(Error::usage(format!("{ORDER} gives units to all pairs, so leave out {PAIR}")))
        }
        Some(order @ 2..=MAX_ORDER) => Ok(order),
        Some(_) => Err(Error::usage("the order must be 2, 3 or 4")),
    }
}

/// The groups that are named as pairs or interactions.
fn groups(options: &NetworkOptions, schema: &Schema) -> Result<Vec<Group>> {
    let mut groups = BTreeSet::new();
    for (option, lists, most, count) in [
        (PAIR, &options.pairs, 2, "2"),
        (flag::INTERACTION, &options.interactions, MAX_ORDER, "from 2 to 4"),
    ] {
        for names in lists {
            let names = rejoin(names, |name| schema.field(name).is_ok());
            let fields: Vec<_> =
                names.iter().map(|name| schema.field(name)).collect::<Result<_>>()?;
            match Group::new(&fields) {
                Some(group) if (2..=most).contains(&group.order()) => groups.insert(group),
                _ => return Err(Error::usage(format!("{option} takes {count} different fields"))),
            };
        }
    }
    Ok(groups.into_iter().collect())
}

/// Refuses a network that would not fit, before any of it is allocated.
fn check_size(
    design: &Design,
    max_values: u32,
    values: impl FnOnce() -> Result<Vec<u64>>,
) -> Result<()> {
    let Size { units, longest_row, fixed_bytes } = design.size()?;
    let mut needed = fixed_bytes;
    if longest_row > LONG_ROW {
        for (field, values) in values()?.into_iter().enumerate() {
            let rows = values.min(max_values.into());
            needed = needed.saturating_add(rows.saturating_mul(4 * design.row_len(field)));
        }
    }
    let limit = memory_limit() as u64;
    if needed <= limit && longest_row <= Size::MAX_ROW && units <= Size::MAX_UNITS {
        return Ok(());
    }
    Err(Error::data(format!(
        "the network is too large: {units} units and {} for each value make {} or more; a value can take {} and the model {}. Lower {ORDER} or {WIDTH}, or use fewer fields",
        bytes(4 * longest_row),
        bytes(needed),
        bytes(4 * Size::MAX_ROW),
        bytes(limit),
    )))
}

/// Fails if an option contradicts a saved network. One that only repeats it does nothing.
pub(crate) fn check_shape(
    options: &NetworkOptions,
    schema: &Schema,
    saved: &Connections,
) -> Result<()> {
    let shape = saved.geometry();
    let is_logistic = shape.kind() == sparse::Kind::Logistic;
    let given = groups(options, schema)?;
    let has: BTreeSet<_> = saved.units().iter().map(|unit| unit.group).collect();
    let is_pair = |group: &&Group| group.order() == 2;
    let has_other_pairs = has.iter().filter(is_pair).count() > given.iter().filter(is_pair).count();
    let is_same_order = |order: usize| complete_order(saved) == order.min(saved.fields());
    let named = if options.pairs.is_empty() { flag::INTERACTION } else { PAIR };
    check_agreements([
        (KIND, options.kind.is_none_or(|kind| (kind == Kind::Logistic) == is_logistic)),
        (flag::UNIT, options.unit.is_none_or(|unit| core_kind(unit) == shape.kind())),
        (WIDTH, options.width.is_none_or(|width| width == shape.width())),
        (ORDER, options.order.is_none_or(is_same_order)),
        (named, given.iter().all(|group| has.contains(group))),
        (PAIR, options.pairs.is_empty() || !has_other_pairs),
    ])
}

/// The largest number of fields of which every group has units.
pub(crate) fn complete_order(connections: &Connections) -> usize {
    let fields = connections.fields();
    let all_groups = |order: usize| {
        (0..order).fold(1, |ways, picked| ways * fields.saturating_sub(picked) / (picked + 1))
    };
    let groups = |order: usize| {
        connections.units().iter().filter(|unit| unit.group.order() == order).count()
    };
    (1..=MAX_ORDER.min(fields)).take_while(|&order| groups(order) == all_groups(order)).count()
}
