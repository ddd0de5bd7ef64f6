//! Tells what a file holds, reading as little as it can of files without CUDA.
//!
//! The CUDA version decides struct layouts and some signatures. It comes from the first of these
//! that the file has: the static runtime, the shared runtime's file name, an import of
//! `cudaGetDeviceProperties_v2`, either of those among its data, the fatbins' PTX version, the file
//! name of cuBLAS or cuFFT.

use super::dynamic::{Dynamic, Pointers};
use super::file::{Elf, FATBIN_SECTIONS, name_at};
use super::imports::{self, Import};
use super::static_runtime::{self, StaticRuntime};
use super::{
    Binary, Error, Function, Inspection, Linkage, NeededLibrary, Origin, Remains, Trace, Translated,
};
use super::{device_code, libraries, nvidia, traces};
use crate::api::{self, Library};
use crate::{fatbin, manifest};
use goblin::elf::dynamic::{DF_1_PIE, DT_FLAGS_1, DT_NEEDED, DT_RPATH, DT_RUNPATH};
use goblin::elf::program_header::PT_INTERP;
use memchr::memmem;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Assumed for a file that uses only the driver, which has the same interface in all versions.
const NEWEST_MAJOR: u32 = 13;

/// Real files need a few hundred libraries at most.
const MAX_NEEDED: usize = 4096;

/// What the loader's tables tell of a file that uses CUDA.
struct Linked<'a> {
    elf: Elf<'a>,
    dynamic: Dynamic<'a>,
    libraries: Vec<NeededLibrary>,
    imports: Vec<Import<'a>>,
    exposed: Vec<Library>,
    looks_up_nvrtc: bool,
}

/// What the loader needs to find a file's libraries.
pub struct Dependencies {
    pub soname: Option<String>,
    pub needed: Vec<OsString>,
    /// `DT_RUNPATH`, or else `DT_RPATH`.
    pub run_path: OsString,
    /// It is `DT_RPATH`, which also serves the libraries' own needs.
    pub is_inherited: bool,
}

/// `None` for a file that the loader would not take.
pub fn dependencies(bytes: &[u8]) -> Option<Dependencies> {
    let elf = Elf::parse_linked(bytes)
        .ok()
        .filter(|elf| !elf.is_debug_information())?;
    let dynamic = Dynamic::parse(&elf).ok()?;
    let text = |offset| OsString::from_vec(name_at(dynamic.strings, offset).to_vec());
    let needed = dynamic.entries.iter().filter(|it| it.d_tag == DT_NEEDED);
    let run_path = dynamic.value(DT_RUNPATH);
    Some(Dependencies {
        soname: dynamic.soname().map(str::to_owned),
        needed: needed.take(MAX_NEEDED).map(|it| text(it.d_val)).collect(),
        is_inherited: run_path.is_none(),
        run_path: run_path
            .or(dynamic.value(DT_RPATH))
            .map(text)
            .unwrap_or_default(),
    })
}

/// `sm` overrides the choice of PTX.
pub fn inspect(bytes: &[u8], sm: Option<u32>) -> Result<Inspection<'_>, Error> {
    classify(bytes, |linked| describe(linked, sm).map(Box::new))
}

/// As [`inspect`], reading no more than tells the kind. So it may accept a file that is refused later.
pub fn skim(bytes: &[u8]) -> Result<Inspection<'_, ()>, Error> {
    classify(bytes, |_| Ok(()))
}

fn classify<'a, Cuda>(
    bytes: &'a [u8],
    read_further: impl FnOnce(Linked<'a>) -> Result<Cuda, Error>,
) -> Result<Inspection<'a, Cuda>, Error> {
    let elf = Elf::parse_linked(bytes)?;
    if elf.is_debug_information() || elf.section_named(".refat.tool").is_some() {
        return Ok(Inspection::NoCuda(Vec::new()));
    }
    let locate = |(name, kind, description)| manifest::locate(name, kind, description);
    if let Some((address, size)) = elf.notes().find_map(locate) {
        let manifest = elf
            .bytes_at(address, size)
            .ok_or(manifest::Error::Damaged)?;
        let (manifest, origin) = (manifest::read(manifest)?, Origin::find(&elf)?);
        let cuda_version = manifest.settings.cuda_version;
        let remains = origin
            .is_none()
            .then(|| remains(&elf, cuda_version).ok())
            .flatten();
        return Ok(Inspection::Translated(Box::new(Translated {
            manifest,
            origin,
            remains: remains.unwrap_or_default(),
        })));
    }
    let dynamic = Dynamic::parse(&elf)?;
    if let Some(soname) = nvidia::identify(&elf, &dynamic) {
        let soname = soname.to_owned();
        return Ok(Inspection::NvidiaLibrary { soname });
    }
    let libraries = libraries::linked(&dynamic);
    if elf.sections.is_empty() {
        check_without_sections(&elf, &libraries)?;
        return Ok(Inspection::NoCuda(traces::find(
            &elf, &dynamic, false, false,
        )));
    }
    let imports = imports::find(&dynamic);
    let exposed = libraries::exposed(&elf, &dynamic, &libraries);
    let has_fatbins = FATBIN_SECTIONS
        .iter()
        .any(|it| elf.section_named(it).is_some());
    let looks_up_nvrtc = libraries::looks_up_nvrtc(&elf, &dynamic);
    let looks_up = looks_up_nvrtc || !exposed.is_empty();
    if !has_fatbins && libraries.is_empty() && imports.is_empty() && !looks_up {
        let has_device_code = device_code::is_in_data(&elf);
        if !has_device_code || check_loadable(&elf, &dynamic).is_err() {
            let mut traces = traces::find(&elf, &dynamic, false, false);
            traces.extend(has_device_code.then_some(Trace::StrandedDeviceCode));
            return Ok(Inspection::NoCuda(traces));
        }
    }
    check_loadable(&elf, &dynamic)?;
    let linked = Linked {
        elf,
        dynamic,
        libraries,
        imports,
        exposed,
        looks_up_nvrtc,
    };
    read_further(linked).map(Inspection::Cuda)
}

/// An output keeps NVIDIA's fatbins, the names of its libraries, and its imports as local symbols.
fn remains(elf: &Elf<'_>, cuda_version: u32) -> Result<Remains, Error> {
    let dynamic = Dynamic::parse(elf)?;
    let names = dynamic
        .strings
        .split(|byte| *byte == 0)
        .filter_map(|it| str::from_utf8(it).ok());
    let libraries = names
        .filter(|name| !name.contains('/'))
        .filter_map(libraries::needed);
    let stub = elf.section_addresses(".refat.text");
    let bound = dynamic
        .symbols()
        .filter(|it| stub.contains(&it.st_value))
        .map(|it| dynamic.string(it.st_name));
    let is_missing = |name: &&str| {
        api::library_of_function(name).is_some() && !api::is_supported(name, cuda_version)
    };
    let mut functions: Vec<String> = bound.filter(is_missing).map(str::to_owned).collect();
    functions.sort();
    Ok(Remains {
        machine_code: device_code::find(elf, &Pointers::new(elf, &dynamic)?, None)?.machine_code,
        libraries: libraries.collect(),
        functions,
    })
}

fn describe(linked: Linked<'_>, sm: Option<u32>) -> Result<Binary<'_>, Error> {
    let Linked {
        elf,
        dynamic,
        mut libraries,
        imports,
        mut exposed,
        looks_up_nvrtc,
    } = linked;
    let pointers = Pointers::new(&elf, &dynamic)?;
    let device_code = device_code::find(&elf, &pointers, sm)?;
    let static_runtime = static_runtime::find(&elf, &pointers)?;
    let runtime = match static_runtime {
        Some(_) => Linkage::Static,
        None if imports.iter().any(|it| it.library == Library::Runtime) => Linkage::Shared,
        None if static_runtime::seems_present(&elf, device_code.has_wrappers) => {
            return Err(Error::unsupported(
                "the entry points of its static CUDA runtime cannot be found; translate a copy \
                 that has its symbols",
            ));
        }
        None => Linkage::None,
    };
    let cuda_version = match &static_runtime {
        Some(runtime) => runtime.version,
        None => api::newest_version(major_version(
            &elf,
            &libraries,
            &imports,
            device_code.ptx_version,
        )),
    };
    let is_linked = libraries.iter().any(|it| it.library == Library::Driver);
    if !is_linked && static_runtime.as_ref().is_some_and(|it| !it.shares_driver) {
        exposed.retain(|it| *it != Library::Driver);
    }
    // A static runtime has its functions' names, for profilers.
    let names_runtime = || {
        elf.data()
            .iter()
            .any(|it| api::libraries_named_in(it.bytes).contains(&Library::Runtime))
    };
    if static_runtime.is_some() && !names_runtime() {
        exposed.retain(|it| *it != Library::Runtime);
    }
    // A static runtime names the driver itself, and may name the shared runtime.
    let is_own = |it: &Library| {
        runtime != Linkage::Static || !matches!(it, Library::Runtime | Library::Driver)
    };
    libraries::add_opened(
        &elf,
        &dynamic,
        exposed.iter().copied().filter(is_own),
        &mut libraries,
    );
    let has_runtime = match (runtime, device_code.has_wrappers) {
        (Linkage::Static, _) | (Linkage::Shared, false) => true,
        _ => {
            exposed.contains(&Library::Runtime)
                || imports
                    .iter()
                    .any(|it| it.name == "__cudaRegisterFatBinary")
        }
    };
    let mut traces = traces::find(&elf, &dynamic, has_runtime, device_code.has_wrappers);
    // Its list of libraries tells of those.
    let is_listed = |stem: &str| libraries.iter().any(|it| it.soname.contains(stem));
    traces.retain(
        |trace| !matches!(trace, Trace::Opens(it) | Trace::Holds(it) if is_listed(it.stem)),
    );
    Ok(Binary {
        traces,
        looks_up_nvrtc,
        is_beside_interpreter: memmem::find(dynamic.strings, b"PyInit_").is_some(),
        lowest_sm: device_code
            .units
            .iter()
            .flat_map(|unit| &unit.parts)
            .map(|part| part.sm)
            .min(),
        units: device_code.units,
        machine_code: device_code.machine_code,
        cuda_version,
        runtime,
        libraries,
        functions: called_functions(&imports, static_runtime.as_ref(), cuda_version),
        entry_points: static_runtime.map(|it| it.entry_points).unwrap_or_default(),
        elf,
        dynamic,
        imports,
        exposed,
    })
}

/// Only a file with no trace of CUDA may lack section headers.
fn check_without_sections(elf: &Elf<'_>, linked: &[NeededLibrary]) -> Result<(), Error> {
    let holds = |text: &[u8]| memmem::find(elf.bytes, text).is_some();
    if linked.is_empty() && !holds(&fatbin::HEADER_MAGIC) && !holds(b"libcuda.so") {
        return Ok(());
    }
    Err(Error::unsupported(
        "it has no section headers (sstrip and some packers remove them), and rewriting needs them",
    ))
}

/// The stub needs the dynamic loader, to find the C library and later HIP.
fn check_loadable(elf: &Elf<'_>, dynamic: &Dynamic<'_>) -> Result<(), Error> {
    let is_pie = dynamic
        .value(DT_FLAGS_1)
        .is_some_and(|it| it & DF_1_PIE != 0);
    let is_executable = is_pie || elf.has_fixed_addresses();
    match dynamic.entries.is_empty() || is_executable && elf.segment(PT_INTERP).is_none() {
        true => Err(Error::unsupported(
            "it is linked statically, so it could not load the HIP runtime",
        )),
        false => Ok(()),
    }
}

/// The runtime's file name tells it best. Files that lack one still give hints.
fn major_version(
    elf: &Elf<'_>,
    libraries: &[NeededLibrary],
    imports: &[Import<'_>],
    ptx: Option<u16>,
) -> u32 {
    let from_soname = |library| {
        let needed = libraries.iter().find(|it| it.library == library)?;
        let major = needed.soname.split_once(".so.")?.1.split('.').next()?;
        major.parse::<u32>().ok().filter(|major| *major < 100)
    };
    let is_cuda_12 = imports
        .iter()
        .any(|it| it.name == "cudaGetDeviceProperties_v2");
    let opened = || {
        let mut named = (11..=NEWEST_MAJOR)
            .filter(|major| elf.data_holds(format!("libcudart.so.{major}").as_bytes()));
        let only = named.next().filter(|_| named.next().is_none());
        only.or_else(|| {
            elf.data_holds(b"cudaGetDeviceProperties_v2\0")
                .then_some(12)
        })
    };
    from_soname(Library::Runtime)
        .or(is_cuda_12.then_some(12))
        .or_else(opened)
        .or(ptx
            .filter(|major| *major < 96)
            .map(|major| u32::from(major) + 4))
        .or_else(|| from_soname(Library::Blas))
        .or_else(|| from_soname(Library::Fft).map(|major| major + 1))
        .unwrap_or(NEWEST_MAJOR)
}

fn called_functions(
    imports: &[Import<'_>],
    runtime: Option<&StaticRuntime<'_>>,
    cuda_version: u32,
) -> Vec<Function> {
    let entry_points = runtime.iter().flat_map(|runtime| &runtime.entry_points);
    let used = entry_points
        .filter(|it| it.is_used)
        .map(|it| (it.name, Library::Runtime));
    let called = imports.iter().map(|it| (it.name, it.library)).chain(used);
    let mut functions: Vec<_> = called
        .map(|(name, library)| Function {
            name: name.to_owned(),
            library,
            forwarded: api::is_supported(name, cuda_version),
        })
        .collect();
    functions.sort();
    functions.dedup();
    functions
}
