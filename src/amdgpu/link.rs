//! Linking objects into a code object, and checking that nothing went missing.

use super::aliases::{self, Alias};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashSet;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Debian's name for the linker that matches the LLVM library, then everyone else's.
const LINKERS: [&str; 2] = ["ld.lld-22", "ld.lld"];
/// Where the wheel and the archive have it, from the directory of `refat`.
const OWN_LINKER: &str = "../lib/refat/ld.lld";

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

/// The linker that came with refat, or else this machine's.
pub fn find_linker() -> Result<&'static Path, LinkError> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let own = std::env::current_exe().map(|refat| refat.with_file_name(OWN_LINKER));
        let mut all = own.into_iter().chain(LINKERS.map(PathBuf::from));
        all.find(|linker| Command::new(linker).arg("--version").output().is_ok())
    });
    FOUND.as_deref().ok_or(LinkError::NoLinker)
}

/// Links one GPU's relocatable objects into a code object.
pub fn link(objects: &[&[u8]], aliases: &[Alias]) -> Result<Vec<u8>, LinkError> {
    let more = aliases::linker_inputs(objects, aliases).ok_or(LinkError::NoOriginal)?;
    let (more_objects, scripts) = more.split_at(more.len().min(1));
    let members = objects
        .iter()
        .copied()
        .chain(more_objects.iter().map(Vec::as_slice));
    run_linker(members, &scripts.concat(), &[])
}

/// Links a shared library for any machine.
pub fn run_linker<'a>(
    members: impl IntoIterator<Item = &'a [u8]>,
    script_text: &[u8],
    options: &[&str],
) -> Result<Vec<u8>, LinkError> {
    // Files without a name leave nothing behind after a signal. Objects go in one archive, since
    // there may be more of them than a process may open.
    let (mut archive, mut script) = (tempfile::tempfile()?, tempfile::tempfile()?);
    archive.write_all(b"!<arch>\n")?;
    for (index, object) in members.into_iter().enumerate() {
        let (name, size) = (format!("{index}.o/"), object.len());
        archive.write_all(
            format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).as_bytes(),
        )?;
        archive.write_all(object)?;
        archive.write_all(&b"\n"[..size % 2])?;
    }
    script.write_all(script_text)?;
    let descriptors = std::fs::canonicalize("/proc/self")?.join("fd");
    let mut command = Command::new(find_linker()?);
    command.args(options).args([
        "-shared",
        "--no-undefined",
        "--threads=1",
        "-o",
        "-",
        "--whole-archive",
    ]);
    command.args([&archive, &script].map(|file| descriptors.join(file.as_raw_fd().to_string())));
    let output = command.output()?;
    if !output.status.success() {
        return Err(LinkError::Failed(
            String::from_utf8_lossy(&output.stderr).trim().into(),
        ));
    }
    Ok(output.stdout)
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
