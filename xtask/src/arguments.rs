//! What the commands' arguments have in common.

use clap::builder::PossibleValuesParser;
use xtask::{Result, SIMULATED_GPUS};

pub fn simulated_gpu() -> PossibleValuesParser {
    PossibleValuesParser::new(SIMULATED_GPUS)
}

/// The rows that `names` asks for, or all of them if it is empty.
pub fn select<'a, T>(
    rows: &'a [T],
    name_of: fn(&T) -> &str,
    names: &[String],
) -> Result<Vec<&'a T>> {
    if names.is_empty() {
        return Ok(rows.iter().collect());
    }
    let find = |name: &String| {
        rows.iter().find(|row| name_of(row) == name).ok_or_else(|| {
            let choices: Vec<_> = rows.iter().map(name_of).collect();
            format!("`{name}` is not one of {}", choices.join(", ")).into()
        })
    };
    names.iter().map(find).collect()
}
