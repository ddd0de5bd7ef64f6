//! Linking objects into a code object, and checking that nothing went missing.

use super::aliases::{self, Alias};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashSet;
use std::process::Command;
use std::sync::LazyLock;

/// Debian's name for the linker that matches the LLVM library, then everyone else's.
const LINKERS: [&str; 2] = ["ld.lld-22", "ld.lld"];

/// Why no sound code object came out.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the linker ld.lld was not found; install the package lld-22")]
    NoLinker,
    #[error("could not run the linker: {0}")]
    Io(#[from] std::io::Error),
    #[error("ld.lld failed: {0}")]
    Failed(String),
    #[error("the linked code object cannot be read: {0}")]
    Unreadable(#[from] object::Error),
    #[error("`{0}` is missing from the linked code object")]
    Missing(String),
    #[error("the kernel whose code another shares is missing from the objects")]
    NoOriginal,
}

/// The name of the linker on this machine.
pub fn find_linker() -> Result<&'static str, LinkError> {
    static FOUND: LazyLock<Option<&str>> = LazyLock::new(|| {
        LINKERS
            .into_iter()
            .find(|name| Command::new(name).arg("--version").output().is_ok())
    });
    FOUND.ok_or(LinkError::NoLinker)
}

/// Links one GPU's relocatable objects into a code object.
pub fn link(objects: &[&[u8]], aliases: &[Alias]) -> Result<Vec<u8>, LinkError> {
    // Relative names keep the directory out of the output.
    let directory = tempfile::tempdir()?;
    let mut command = Command::new(find_linker()?);
    command.current_dir(&directory).args([
        "-shared",
        "--no-undefined",
        "--threads=1",
        "-o",
        "linked",
    ]);
    let more = aliases::linker_inputs(objects, aliases).ok_or(LinkError::NoOriginal)?;
    let inputs = objects
        .iter()
        .copied()
        .chain(more.iter().map(Vec::as_slice));
    for (index, input) in inputs.enumerate() {
        let name = format!("{index}.o");
        std::fs::write(directory.path().join(&name), input)?;
        command.arg(name);
    }
    let output = command.output()?;
    if !output.status.success() {
        return Err(LinkError::Failed(
            String::from_utf8_lossy(&output.stderr).trim().into(),
        ));
    }
    Ok(std::fs::read(directory.path().join("linked"))?)
}

/// Checks that each kernel symbol and variable is in the code object, and nothing is undefined.
pub fn check(code_object: &[u8], kernels: &[&str], variables: &[&str]) -> Result<(), LinkError> {
    let file = object::File::parse(code_object)?;
    // The loader reads `.symtab`, and only its global symbols.
    let mut defined = FxHashSet::default();
    for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
        if symbol.is_undefined() {
            return Err(LinkError::Missing(symbol.name()?.into()));
        }
        defined.insert(symbol.name()?);
    }
    let descriptors = kernels.iter().map(|kernel| format!("{kernel}.kd"));
    let mut expected = descriptors.chain(variables.iter().map(|name| name.to_string()));
    expected
        .find(|name| !defined.contains(name.as_str()))
        .map_or(Ok(()), |name| Err(LinkError::Missing(name)))
}
