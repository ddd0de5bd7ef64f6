//! The `refat` command.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Outcome, capture, scratch};

/// The command under test, with a cache that leaves the user's alone.
pub fn refat() -> Command {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    let binary = std::env::var_os("REFAT_BINARY");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_refat").into()));
    command.env("XDG_CACHE_HOME", cache);
    command
}

/// A translated file, alone in a directory that lasts as long as this does.
pub struct Translated {
    path: PathBuf,
    /// What `refat translate` printed.
    pub outcome: Outcome,
    _directory: tempfile::TempDir,
}

impl Deref for Translated {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

/// Runs `refat translate`, which must succeed. The output has the input's name.
#[track_caller]
pub fn translate(input: &Path, gpus: &[&str], options: &[&str]) -> Translated {
    let directory = scratch();
    let path = directory.path().join(input.file_name().unwrap());
    let mut command = refat();
    command.arg("translate").arg(input).arg("-o").arg(&path);
    command.args(["--arch", &gpus.join(",")]).args(options);
    let outcome = capture(&mut command);
    outcome.assert_success();
    Translated {
        path,
        outcome,
        _directory: directory,
    }
}
