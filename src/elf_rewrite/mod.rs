//! Finds the CUDA in an ELF file, and writes a file that has the stub and AMD code in its place.
//!
//! `docs/binaries.md` gives the formats.

mod code;
mod device_code;
mod device_links;
mod dynamic;
mod error;
mod file;
mod images;
mod imports;
mod inspect;
mod libraries;
mod nvidia;
mod origin;
mod output;
mod ptx_strings;
mod stand_in;
mod static_runtime;
#[cfg(test)]
mod tests;
mod traces;

pub use error::Error;
pub use file::is_elf;
pub use images::{ImageError, parts_of};
pub use inspect::{Dependencies, dependencies, inspect, skim};
pub use nvidia::is_nvidia_name;
pub use origin::{Origin, Seal};
pub use output::rewrite;
pub use stand_in::stand_in;
pub use traces::{Trace, run_time_compiler};

use crate::api::Library;
use crate::fatbin::Ptx;
use crate::manifest::{self, Key};
use std::fmt;

pub enum Inspection<'a, Cuda = Box<Binary<'a>>> {
    NoCuda(Vec<Trace>),
    /// Such a library is forwarded to AMD's or left out, never translated.
    NvidiaLibrary {
        soname: String,
    },
    Translated(Box<Translated<'a>>),
    Cuda(Cuda),
}

/// One of refat's outputs.
pub struct Translated<'a> {
    pub manifest: manifest::Contents<'a>,
    /// The first release wrote none.
    pub origin: Option<Origin<'a>>,
    /// Empty if there is an origin, whose memo tells more.
    pub remains: Remains,
}

/// What an output still shows of the things that it lacks.
#[derive(Default)]
pub struct Remains {
    pub machine_code: Vec<MachineCode>,
    /// NVIDIA's libraries that its original needed.
    pub libraries: Vec<NeededLibrary>,
    /// The functions that it calls and that are not forwarded, in name order.
    pub functions: Vec<String>,
}

/// An executable or library that uses CUDA.
pub struct Binary<'a> {
    pub units: Vec<Unit<'a>>,
    pub machine_code: Vec<MachineCode>,
    /// Such as 12090. Only a static runtime tells the minor version.
    pub cuda_version: u32,
    pub runtime: Linkage,
    pub libraries: Vec<NeededLibrary>,
    /// NVIDIA's functions that it calls, in name order.
    pub functions: Vec<Function>,
    pub traces: Vec<Trace>,
    elf: file::Elf<'a>,
    dynamic: dynamic::Dynamic<'a>,
    imports: Vec<imports::Import<'a>>,
    entry_points: Vec<static_runtime::EntryPoint<'a>>,
    /// The libraries that its `dlopen` must find in the stub.
    exposed: Vec<Library>,
    /// Its `dlsym` must give NVRTC's functions for PTX in place of those for machine code.
    looks_up_nvrtc: bool,
    /// It runs beside an interpreter, which may open libraries itself.
    is_beside_interpreter: bool,
    /// The lowest target of its own PTX.
    pub lowest_sm: Option<u32>,
}

/// The PTX that becomes one code object: a fatbin, the parts of a device link, or a string.
pub struct Unit<'a> {
    /// Only a device link has more than one.
    pub parts: Vec<Ptx<'a>>,
    /// How the stub recognises each part.
    keys: Vec<Key>,
    /// What each key stands for.
    images: Vec<&'a [u8]>,
}

impl<'a> Unit<'a> {
    /// What a program has made, and given to the driver.
    pub fn of_image(
        image: &'a [u8],
        number: usize,
        sm: Option<u32>,
    ) -> Result<Unit<'a>, ImageError> {
        Ok(Unit {
            parts: parts_of(image, number, sm)?,
            keys: vec![Key::content(image)],
            images: vec![image],
        })
    }

    pub fn digest(&self) -> String {
        manifest::digest(self.images.iter().copied())
    }

    pub fn ptx_bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.size).sum()
    }
}

/// A module that has kernels and no PTX.
#[derive(Clone, Debug)]
pub struct MachineCode {
    /// Its place among the file's modules, from 1.
    pub number: usize,
    pub targets: Vec<String>,
    /// Empty if their names cannot be read.
    pub kernels: Vec<String>,
    pub has_lto_ir: bool,
}

/// How a file has the CUDA runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    None,
    Shared,
    Static,
}

impl fmt::Display for Linkage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Linkage::None => "none",
            Linkage::Shared => "shared",
            Linkage::Static => "static",
        })
    }
}

#[derive(Clone, Debug)]
pub struct NeededLibrary {
    pub soname: String,
    pub library: Library,
    /// The file may open it with `dlopen`, and is not linked to it.
    pub opened: bool,
    /// The stub knows none of its functions, so the output still needs it.
    pub stays: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    pub name: String,
    pub library: Library,
    pub forwarded: bool,
}
