//! `bench`: ratios taken side by side, which `docs/performance.md` explains.

mod code_object;
mod kernels;
mod scaling;
mod translation;

use xtask::Result;

use crate::arguments::select;
use crate::packages::{self, PACKAGES};
use crate::setup;

const KERNEL_GPUS: &[&str] = &["gfx1100", "gfx942"];
const TIMED_PACKAGES: &[&str] = &["astra", "bitsandbytes", "gromacs", "lightgbm"];
/// Its largest binary is a single module of 35 MB.
const SCALED_PACKAGES: &[&str] = &["cupy"];

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: all parts]
    part: Option<Part>,
    /// Packages of the corpus, for `translation` and `scaling`
    names: Vec<String>,
    /// The parts other than `kernels` take the first
    #[arg(long, value_name = "GPU[,GPU]", value_delimiter = ',', default_values = KERNEL_GPUS)]
    arch: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Kernels,
    Translation,
    Scaling,
}

pub fn run(Arguments { part, names, arch }: Arguments) -> Result {
    let runs = |other| part.is_none_or(|part| part == other);
    let named_or = |usual: &[&str]| {
        let usual: Vec<_> = usual.iter().map(|&name| name.to_owned()).collect();
        let names = if names.is_empty() { &usual } else { &names };
        select(PACKAGES, |package| package.name, names)
    };
    let (timed, scaled) = (named_or(TIMED_PACKAGES)?, named_or(SCALED_PACKAGES)?);
    let gpus = Vec::from_iter(arch.iter().map(String::as_str));
    setup::system_packages()?;
    setup::install(&xtask::tools::CUDA_13)?;
    let refat = packages::refat()?;
    if runs(Part::Kernels) {
        kernels::compare(&refat, &gpus)?;
    }
    if runs(Part::Translation) {
        translation::compare(&refat, &timed, gpus[0])?;
    }
    if runs(Part::Scaling) {
        scaling::compare(&refat, &scaled, gpus[0])?;
    }
    Ok(())
}
