//! Keeps an NVIDIA GPU's results in `REFAT_CASES_RECORDINGS`, so that references can be corrected
//! on a machine without one.

use super::trial::Trial;
use std::fs;
use std::path::{Path, PathBuf};

/// A file is named by all that decides its contents, which the reference does not.
fn path(trial: &Trial) -> Option<PathBuf> {
    let directory = std::env::var_os("REFAT_CASES_RECORDINGS")?;
    let mut hasher = blake3::Hasher::new();
    let form = &trial.form;
    for text in [&form.name, &form.code]
        .into_iter()
        .chain(&form.declarations)
    {
        hasher.update(text.as_bytes());
    }
    let name = hasher.update(&trial.bytes).finalize().to_hex();
    Some(Path::new(&directory).join(&name[..16]))
}

/// Saves a trial's share of the buffer, without its inputs.
pub fn write(trial: &Trial, share: &[u8]) {
    if let Some(path) = path(trial) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, &share[trial.output_offset(0)..]).unwrap();
    }
}

pub fn read(trial: &Trial) -> Result<Vec<u8>, String> {
    let path = path(trial).expect("REFAT_CASES_RECORDINGS names a directory");
    let results = fs::read(path).map_err(|error| format!("no recording: {error}"))?;
    Ok([&trial.bytes[..trial.output_offset(0)], &results].concat())
}
