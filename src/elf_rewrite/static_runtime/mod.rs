//! The CUDA runtime where it is linked into the file: its entry points and its version.
//!
//! Nearly every entry point first calls one function, which fetches the runtime's global state.
//! That call tells the runtime's functions from a program's own of similar names.
//! A hundred or more of them are one copy of the runtime. Function boundaries come from
//! `.eh_frame_hdr`, which `strip` keeps.
//!
//! Without symbols, a public function is known by the name that it passes to profilers. The
//! `__cuda*` ones are known by their order around `__cudaInitModule` or, before CUDA 11, by the
//! arguments at their calls.
//!
//! Then every call, jump and address-taking instruction of the file is checked. A function is the
//! runtime's if it lies among the entry points, or calls one of the runtime's core functions. If
//! code outside the runtime uses one that has no name, the file is refused. The same pass gives the
//! functions that the program really calls, and only those can cause a warning.

mod by_callers;
mod lookups;
mod reach;
mod stripped;
mod users;

use super::Error;
use super::code::Code;
use super::dynamic::Pointers;
use super::file::Elf;
use crate::api::{self, Library};
use iced_x86::{Mnemonic, OpKind};
use lookups::Lookups;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use users::{Graph, Users};

/// A message that every version of the runtime holds.
const MARKER: &[u8] = b"CUDA driver version is insufficient for CUDA runtime version";
const VERSION_FUNCTION: &str = "cudaRuntimeGetVersion";
/// `jmp rel32`
pub const JUMP_BYTES: usize = 5;
/// The oldest runtime seen has 226 public functions.
const MIN_ENTRY_POINTS: usize = 100;
const MAX_COPIES: usize = 8;

pub struct StaticRuntime<'a> {
    /// Such as 12090.
    pub version: u32,
    pub entry_points: Vec<EntryPoint<'a>>,
    /// The rest of the file may look for the driver by name too.
    pub shares_driver: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryPoint<'a> {
    pub name: &'a str,
    pub address: u64,
    /// The program calls it or takes its address.
    pub is_used: bool,
    /// That, or some bytes could be a reference to it.
    pub may_be_used: bool,
}

/// One copy of the runtime. Static libraries may each bring a private one.
struct Runtime<'a> {
    /// The address of the function that fetches the global state.
    state: u64,
    /// The names of entry points, by their index in [`Code::functions`].
    names: BTreeMap<usize, &'a str>,
}

/// Whether a file holds a runtime, even if [`find`] finds none. The message alone could be a copy.
pub fn seems_present(elf: &Elf<'_>, registers_fatbins: bool) -> bool {
    elf.data_holds(MARKER) && (registers_fatbins || elf.data_holds(b"\0__cudaInitModule\0"))
}

/// Fails if the file calls into the runtime at a place that has no name.
pub fn find<'a>(
    elf: &Elf<'a>,
    pointers: &Pointers<'_, 'a>,
) -> Result<Option<StaticRuntime<'a>>, Error> {
    if !elf.data_holds(MARKER) {
        return Ok(None);
    }
    let symbols: Vec<_> = elf
        .function_symbols()
        .filter_map(|(name, symbol)| Some((symbol.st_value, runtime_name(name)?)))
        .collect();
    let code = Code::new(elf, symbols.iter().map(|(address, _)| *address));
    let mut copies = by_symbols(&code, &symbols);
    if copies.is_empty() {
        copies = stripped::recover(elf, &code, pointers);
    }
    if copies.len() > MAX_COPIES {
        return Err(Error::Unsupported(format!(
            "it holds more than {MAX_COPIES} copies of the static CUDA runtime"
        )));
    }

    let lookups = Lookups::find(elf, pointers, copies.len())?;
    let (graph, mut seekers) = Graph::new(&code, pointers, &lookups);
    let mut found: Option<StaticRuntime<'a>> = None;
    for mut copy in copies {
        let version = version(&code, &copy).ok_or(Error::unsupported(
            "the version of its static CUDA runtime cannot be told",
        ))?;
        let users = Users::find(elf, &code, &graph, pointers, &copy);
        by_callers::name(elf, &code, pointers, &users, &mut copy);
        if let Some(function) = users.unnamed(&copy).next() {
            return Err(Error::Unsupported(format!(
                "it calls a function of its static CUDA {}.{} runtime, at {:#x}, that cannot be \
                 identified; translate a copy that has its symbols",
                version / 1000,
                version % 1000 / 10,
                code.functions[function].address
            )));
        }
        let all = found.get_or_insert(StaticRuntime {
            version,
            entry_points: Vec::new(),
            shares_driver: true,
        });
        seekers.retain(|it| !users.is_runtime[*it]);
        let (first, last) = copy.extent();
        let extent = code.functions[first].address..code.functions[last].address;
        let asked = seekers.iter().chain(copy.names.keys());
        let referenced =
            reach::referenced(elf, asked.map(|it| code.functions[*it].address), &extent);
        let is_referenced =
            |function: &usize| referenced.contains(&code.functions[*function].address);
        // The runtime has a wrapper of `dlsym` that nothing calls.
        all.shares_driver = lookups.is_in_data || seekers.iter().any(is_referenced);
        if all.version / 1000 != version / 1000 {
            return Err(Error::unsupported(
                "it holds static CUDA runtimes of different major versions",
            ));
        }
        for (function, name) in copy.names {
            let (is_used, body) = (users.uses(function), code.functions[function]);
            // Only __cudaGetProcAddress is too short for a jump, and it just returns null.
            if body.bytes.len() >= JUMP_BYTES && name != "__cudaGetProcAddress" {
                let address = body.address;
                all.entry_points.push(EntryPoint {
                    name,
                    address,
                    is_used,
                    may_be_used: is_used || is_referenced(&function),
                });
            }
        }
    }
    Ok(found)
}

/// The name, if it has the form of one of the runtime's.
fn runtime_name(name: &[u8]) -> Option<&str> {
    let has_prefix = name.starts_with(b"cuda") || name.starts_with(b"__cuda");
    let is_plain = || {
        name.iter()
            .all(|it| it.is_ascii_alphanumeric() || *it == b'_')
    };
    let name = (has_prefix && is_plain()).then(|| str::from_utf8(name).ok())??;
    (api::library_of_function(name) == Some(Library::Runtime)).then_some(name)
}

/// Sorts named functions into copies of the runtime by their first call, and drops the rest.
fn group<'a>(code: &Code<'a>, named: &BTreeMap<usize, &'a str>) -> Vec<Runtime<'a>> {
    let mut groups: FxHashMap<u64, BTreeMap<usize, &str>> = FxHashMap::default();
    for (&function, &name) in named {
        if let Some(state) = code.first_call(function) {
            groups.entry(state).or_default().insert(function, name);
        }
    }
    let mut copies: Vec<_> = (groups.into_iter())
        .map(|(state, names)| Runtime { state, names })
        .filter(|it| it.names.len() >= MIN_ENTRY_POINTS && !is_import(code, it.state))
        .filter(|it| it.function(VERSION_FUNCTION).is_some())
        .collect();
    copies.sort_by_key(|copy| copy.state);
    copies
}

/// Wrappers that look the runtime's functions up by name also share a first call, but to a library.
fn is_import(code: &Code<'_>, address: u64) -> bool {
    let instructions = code.function_at(address).map(|it| code.instructions(it));
    let mut instructions = instructions.into_iter().flatten();
    let first = instructions.find(|it| it.mnemonic() != Mnemonic::Endbr64);
    first.is_none_or(|it| it.mnemonic() == Mnemonic::Jmp || it.op0_kind() == OpKind::Memory)
}

fn by_symbols<'a>(code: &Code<'a>, symbols: &[(u64, &'a str)]) -> Vec<Runtime<'a>> {
    let named: BTreeMap<usize, &str> = (symbols.iter())
        .filter_map(|&(address, name)| Some((code.function_at(address)?, name)))
        .collect();
    let mut copies = group(code, &named);
    for copy in copies.iter_mut().take(MAX_COPIES) {
        // The few entry points that start otherwise lie among the rest, or right beside them.
        let (mut first, mut last) = copy.extent();
        while first > 0 && named.contains_key(&(first - 1)) {
            first -= 1;
        }
        while named.contains_key(&(last + 1)) {
            last += 1;
        }
        copy.names.extend(named.range(first..=last));
    }
    copies
}

impl Runtime<'_> {
    /// The first and last entry points.
    fn extent(&self) -> (usize, usize) {
        let mut functions = self.names.keys().copied();
        let first = functions.next().unwrap_or_default();
        (first, functions.next_back().unwrap_or(first))
    }

    fn function(&self, name: &str) -> Option<usize> {
        let found = self.names.iter().find(|(_, it)| **it == name);
        found.map(|(function, _)| *function)
    }
}

/// `cudaRuntimeGetVersion` or a direct callee stores the version as an immediate.
fn version(code: &Code<'_>, runtime: &Runtime<'_>) -> Option<u32> {
    let entry = runtime.function(VERSION_FUNCTION)?;
    let functions: BTreeSet<_> = code.callees(entry).chain([entry]).collect();
    let mut versions = (functions.into_iter().flat_map(|it| code.instructions(it)))
        .filter(|it| it.mnemonic() == Mnemonic::Mov && it.op0_kind() == OpKind::Memory)
        .filter(|it| it.op1_kind() == OpKind::Immediate32)
        .map(|it| it.immediate32())
        .filter(|it| (7000..30_000).contains(it) && it % 10 == 0 && it % 1000 < 200);
    let version = versions.next()?;
    versions.all(|other| other == version).then_some(version)
}
