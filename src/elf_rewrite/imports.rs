//! Which of a file's imports are NVIDIA's.
//!
//! An import is NVIDIA's if its symbol version names one of NVIDIA's libraries. One without a
//! version is NVIDIA's if the stub declares its name, or if it has the prefix of a needed library
//! that uses no versions. So a `cudaResize` from the program's own library stays as it is.

use super::dynamic::Dynamic;
use crate::api::{self, Library};
use rustc_hash::FxHashMap;

/// What follows `cu` in the driver's functions. The driver has no symbol versions, and other
/// libraries have functions such as `cuHelper` too.
const DRIVER_FAMILIES: &str = "Array Checkpoint Coredump Ctx DestroyExternal Dev Driver EGL Event \
    External Flush Func GL Get Graph GreenCtx ImportExternal Init Ipc Kernel Launch Library Link \
    Logs Mem Mipmapped Module Multicast Occupancy Param Pointer Profiler SignalExternal Stream \
    Surf TensorMap Tex Thread UserObject VDPAU WaitExternal";

/// An undefined symbol that the stub will define.
pub struct Import<'a> {
    /// Its index in `.dynsym`.
    pub symbol: usize,
    pub name: &'a str,
    pub library: Library,
}

pub fn find<'a>(dynamic: &Dynamic<'a>) -> Vec<Import<'a>> {
    let mut providers = FxHashMap::default();
    for need in &dynamic.version_needs {
        let library = api::library_of_soname(dynamic.string(need.library));
        providers.extend(need.indexes().map(|index| (index, library)));
    }
    // Only a library without versions can supply an import that has none.
    let mut unversioned: Vec<_> = dynamic
        .needed()
        .filter_map(api::library_of_soname)
        .collect();
    unversioned.sort();
    unversioned.dedup();
    unversioned.retain(|it| *it == Library::Other || !providers.values().any(|p| *p == Some(*it)));

    let imports = dynamic.imports().filter_map(|(symbol, name)| {
        let version = dynamic.version_of(symbol).map(|version| version & 0x7fff);
        let library = match version.and_then(|version| providers.get(&version)) {
            Some(provider) => (*provider)?,
            None => owner_of_unversioned(name, &unversioned)?,
        };
        Some(Import {
            symbol,
            name,
            library,
        })
    });
    imports.collect()
}

fn owner_of_unversioned(name: &str, needed: &[Library]) -> Option<Library> {
    let library = api::library_of_function(name)?;
    let plausible = match library {
        Library::Driver => {
            (DRIVER_FAMILIES.split_whitespace()).any(|family| name[2..].starts_with(family))
        }
        _ => !name.starts_with("__cudaRegisterLinkedBinary"),
    };
    // A library may leave it to the program to link NVIDIA's.
    let is_known = || (11..=13).any(|major| api::is_supported(name, api::newest_version(major)));
    (plausible && needed.contains(&library) || is_known()).then_some(library)
}
