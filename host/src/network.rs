//! What the user says about the network and its learning, and whether a saved model agrees.

use std::collections::BTreeSet;

use pairnet_core::optimizer::Method;
use pairnet_core::sparse::{Connections, Design, Group, Kind, MAX_ORDER, Settings, Size};

use crate::heap::{Heap, memory_limit};
use crate::read::Format;
use crate::schema::check_agreements;
use crate::text::bytes;
use crate::{Error, Result, Schema};

/// The shape of a sparse model. The default is the pair network with product units.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkOptions {
    /// The kind of unit, or logistic regression.
    pub kind: Option<Kind>,
    /// The hidden units for each pair: 1, 2, 4, 8 or 16. By default a weight row takes about 256 bytes.
    pub width: Option<usize>,
    /// Every group of up to this many fields has units: 2, 3 or 4.
    pub order: Option<usize>,
    /// More groups of 3 or 4 fields to give units to.
    pub interactions: Vec<Vec<String>>,
    /// The only pairs of fields to give units to, if not all.
    pub pairs: Vec<Vec<String>>,
}

/// How a sparse model learns. What is left out is the recipe's, or stays as a resumed model has it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LearningOptions {
    /// The update rule; AdaGrad by default.
    pub optimizer: Option<Method>,
    /// The learning rate of the weight rows.
    pub rate: Option<f32>,
    /// The share of AdaGrad's sums that outlives a step, such as 0.999 for a drifting stream.
    pub forget: Option<f32>,
    /// FTRL's L1 penalty.
    pub l1: Option<f32>,
    /// FTRL's L2 penalty.
    pub l2: Option<f32>,
    /// The share of the negative rows that the training data has kept.
    pub negative_rate: Option<f32>,
    /// The most values that a field keeps; 2²⁰ by default. Beyond it the rarest make room.
    pub max_values: Option<u32>,
    /// Decides the first weights, the shuffling and the holdout.
    pub seed: Option<u64>,
}

impl LearningOptions {
    /// `old`, changed as these options say.
    pub(crate) fn settings(&self, old: Settings) -> Result<Settings> {
        let method = self.optimizer.unwrap_or(old.method);
        let fault = if self.forget.is_some_and(|keep| keep < 1.0) && method != Method::AdaGrad {
            "--forget is for the adagrad optimizer"
        } else if self.forget.is_some_and(|keep| !(0.5..=1.0).contains(&keep)) {
            "--forget is the share of the past that a step keeps, from 0.5 to 1; try 0.999"
        } else if self.negative_rate.is_some_and(|rate| !(rate > 0.0 && rate <= 1.0)) {
            "--negative-rate is the share of the negatives that was kept: above 0, and at most 1"
        } else if self.l1.or(self.l2).is_some() && method != Method::Ftrl {
            "--l1 and --l2 are for the ftrl optimizer"
        } else if self.max_values == Some(0) {
            "--max-values must be at least 1"
        } else {
            return Ok(Settings {
                method,
                rate: self.rate.or(old.rate.filter(|_| method == old.method)),
                keep: self.forget.unwrap_or(old.keep),
                l1: self.l1.unwrap_or(old.l1),
                l2: self.l2.unwrap_or(old.l2),
                negative_rate: self.negative_rate.unwrap_or(old.negative_rate),
                seed: self.seed.unwrap_or(old.seed),
            });
        };
        Err(Error::usage(fault.to_owned()))
    }
}

impl NetworkOptions {
    /// An untrained model for `schema`. `values` estimates how many values a field will have, and is
    /// asked only if rows are so long that the answer may matter.
    pub(crate) fn build(
        &self,
        schema: &Schema,
        learning: &LearningOptions,
        values: impl FnOnce() -> Result<Vec<u64>>,
    ) -> Result<pairnet_core::sparse::Learner<Heap>> {
        const LONG_ROW: u64 = 1024;
        let (settings, groups) = (learning.settings(Settings::default())?, self.groups(schema)?);
        let kind = self.kind.unwrap_or_default();
        if kind == Kind::Logistic && *self != (Self { kind: self.kind, ..Self::default() }) {
            return Err(Error::usage(
                "logistic regression has no hidden units to shape; see --cross",
            ));
        } else if kind != Kind::Logistic && schema.origin.dialect.format == Format::Libsvm {
            return Err(Error::usage(
                "libsvm does not say which field a feature belongs to, so the pair network has no pairs to make; use --kind logistic, softmax or mlp, or write the data as libffm",
            ));
        }
        let order = match (self.order, &self.pairs[..]) {
            (None, []) if kind != Kind::Logistic => 2,
            (None, _) => 1,
            (Some(order @ 2..=MAX_ORDER), []) => order,
            (Some(_), []) => return Err(Error::usage("the order must be 2, 3 or 4")),
            (Some(_), _) => {
                return Err(Error::usage("--order gives units to all pairs, so leave out --pair"));
            }
        };
        let ftrl = settings.method == Method::Ftrl;
        let mut design =
            Design { kind, fields: schema.fields(), width: 1, order, groups: &groups, ftrl };
        design.width = self.width.unwrap_or_else(|| design.default_width());
        let Size { units, longest_row, fixed_bytes } = design.size()?;
        let max_values = learning.max_values.unwrap_or(1 << 20);
        let values = if longest_row > LONG_ROW { values()? } else { Vec::new() };
        let row_bytes = |(field, &values): (usize, &u64)| {
            values.min(max_values.into()).saturating_mul(4 * design.row_len(field))
        };
        let needed =
            values.iter().enumerate().map(row_bytes).fold(fixed_bytes, u64::saturating_add);
        if needed > memory_limit() as u64 || longest_row > Size::MAX_ROW || units > Size::MAX_UNITS
        {
            return Err(Error::data(format!(
                "the network is too large: {units} units and {} for each value make {} or more; a value can take {} and the model {}. Lower --order or --width, or use fewer fields",
                bytes(4 * longest_row),
                bytes(needed),
                bytes(4 * Size::MAX_ROW),
                bytes(memory_limit() as u64),
            )));
        }
        Ok(pairnet_core::sparse::Learner::new(&mut Heap, &design, settings, max_values)?)
    }

    /// Fails if an option contradicts a saved network. One that only repeats it does nothing.
    pub(crate) fn check_against(&self, schema: &Schema, saved: &Connections) -> Result<()> {
        let (shape, given) = (saved.shape(), self.groups(schema)?);
        let groups: BTreeSet<_> = saved.units().iter().map(|unit| unit.group).collect();
        let pairs = |groups: &mut dyn Iterator<Item = &Group>| {
            groups.filter(|group| group.order() == 2).count()
        };
        let same_order =
            |order: usize| complete_order(saved).min(saved.fields()) == order.min(saved.fields());
        check_agreements([
            ("--kind or --unit", self.kind.is_none_or(|kind| kind == shape.kind())),
            ("--width", self.width.is_none_or(|width| width == shape.width())),
            ("--order", self.order.is_none_or(same_order)),
            ("--interaction or --pair", given.iter().all(|group| groups.contains(group))),
            (
                "--pair",
                self.pairs.is_empty() || pairs(&mut given.iter()) == pairs(&mut groups.iter()),
            ),
        ])
    }

    fn groups(&self, schema: &Schema) -> Result<Vec<Group>> {
        let mut groups = BTreeSet::new();
        for (option, lists, orders) in
            [("--pair", &self.pairs, 2..=2), ("--interaction", &self.interactions, 2..=MAX_ORDER)]
        {
            for names in lists {
                let names = crate::table::rejoin(names, |name| schema.field(name).is_ok());
                let fields: Vec<_> =
                    names.iter().map(|name| schema.field(name)).collect::<Result<_>>()?;
                let count = if *orders.end() == 2 { "2" } else { "from 2 to 4" };
                let group = Group::new(&fields).filter(|group| orders.contains(&group.order()));
                groups.insert(group.ok_or_else(|| {
                    Error::usage(format!("{option} takes {count} different fields"))
                })?);
            }
        }
        Ok(groups.into_iter().collect())
    }
}

/// The largest number of fields of which every group has units.
pub fn complete_order(connections: &Connections) -> usize {
    let fields = connections.fields();
    let all_groups = |order: usize| {
        (0..order).fold(1, |ways, picked| ways * fields.saturating_sub(picked) / (picked + 1))
    };
    let groups = |order: usize| {
        connections.units().iter().filter(|unit| unit.group.order() == order).count()
    };
    (1..=MAX_ORDER.min(fields)).take_while(|&order| groups(order) == all_groups(order)).count()
}
