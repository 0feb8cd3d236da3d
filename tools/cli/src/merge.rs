//! `pairnet merge`.

use std::path::PathBuf;

use clap::Args;
use pairnet::text::{bytes, printable};
use pairnet::{Model, Result};

use crate::show;

const EXAMPLES: &str = "Example:
  pairnet train east.csv --resume base.pnet -o east.pnet
  pairnet train west.csv --resume base.pnet -o west.pnet
  pairnet merge east.pnet west.pnet --base base.pnet -o base.pnet";

/// Combine sparse models that were trained from one base on different data
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Merge {
    /// The models; the result has the first one's settings
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Where to save the merged model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The model that each was resumed from [default: each began untrained]
    #[arg(long, value_name = "MODEL")]
    base: Option<PathBuf>,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        pairnet::model::check_model_output(&self.output, &[])?;
        let models: Vec<_> = self.models.iter().map(Model::open).collect::<Result<_>>()?;
        let base = self.base.as_ref().map(Model::open).transpose()?;
        let learner = pairnet::merge(&Vec::from_iter(&models), base.as_ref())?;
        if base.is_none() {
            show::tell(
                "note: if these were resumed from one model, name it with --base, or it counts once for each",
            );
        }
        // Windows cannot replace a file that is mapped.
        drop((models, base));
        let size = learner.save(&self.output)?;
        show::tell(format_args!(
            "saved {} ({}), which has learned from {} rows",
            printable(&self.output.to_string_lossy()),
            bytes(size),
            learner.info().rows
        ));
        Ok(())
    }
}
