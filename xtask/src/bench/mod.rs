//! `bench`: ratios taken side by side, which `docs/performance.md` explains.

mod code_object;
mod kernels;
mod scaling;
mod translation;

use xtask::Result;

use crate::arguments::{Arguments, select, usage_error};
use crate::packages::{self, PACKAGES};
use crate::setup;

const KERNEL_GPUS: &[&str] = &["gfx1100", "gfx942"];
const TIMED_PACKAGES: &[&str] = &["astra", "bitsandbytes", "gromacs", "lightgbm"];
/// Its largest binary is a single module of 35 MB.
const SCALED_PACKAGES: &[&str] = &["cupy"];

pub fn run(mut arguments: Arguments) -> Result {
    let arch = arguments.value("--arch")?;
    let mut names = arguments.names();
    arguments.finish()?;
    let part = (!names.is_empty()).then(|| names.remove(0));
    match part.as_deref() {
        None | Some("translation" | "scaling") => {}
        Some("kernels") if names.is_empty() => {}
        _ => {
            return usage_error(
                "give `kernels`, `translation [NAME...]`, `scaling [NAME...]` or none",
            );
        }
    }
    let runs = |name: &str| part.as_deref().is_none_or(|part| part == name);
    let named_or = |usual: &[&str]| {
        let usual: Vec<_> = usual.iter().map(|&name| name.to_owned()).collect();
        let names = if names.is_empty() { &usual } else { &names };
        select(PACKAGES, |package| package.name, names)
    };
    let (timed, scaled) = (named_or(TIMED_PACKAGES)?, named_or(SCALED_PACKAGES)?);
    let gpus = arch
        .as_deref()
        .map_or(KERNEL_GPUS.to_vec(), |list| list.split(',').collect());
    setup::system_packages()?;
    setup::install(&xtask::tools::CUDA_13)?;
    let refat = packages::refat()?;
    if runs("kernels") {
        kernels::compare(&refat, &gpus)?;
    }
    if runs("translation") {
        translation::compare(&refat, &timed, gpus[0])?;
    }
    if runs("scaling") {
        scaling::compare(&refat, &scaled, gpus[0])?;
    }
    Ok(())
}
