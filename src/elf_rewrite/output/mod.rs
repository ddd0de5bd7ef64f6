//! Writes the translated file: the original, with the stub and the new loader tables appended.
//!
//! These rules keep the output safe for `strip`, `objcopy`, `patchelf` and linkers:
//!
//! 1. The program headers grow in place, behind the ELF header. GNU strip corrupts a file that has
//!    them elsewhere. The tables and notes that they overwrite move to the new segments.
//! 2. All new content has a section, since GNU strip lays a file out again from its sections.
//! 3. A segment that patchelf added keeps a `.refat.unused` section where its tables were. GNU strip
//!    would make an empty one misaligned.
//! 4. An executable that is not PIE has such a section behind its program headers too. Otherwise
//!    patchelf puts `.dynamic` in a read-only segment.

mod frames;
mod layout;
mod loader;
mod symbols;

use super::file::{Dyn, Elf, Rela, encode, has_flag};
use super::origin::{self, Unsealed};
use super::static_runtime::JUMP_BYTES;
use super::{Binary, Error, Trace};
use crate::image::TranslatedModule;
use crate::manifest::{Provenance, Settings};
use crate::stub;
use goblin::elf::dynamic::*;
use goblin::elf::program_header::{PF_R, PF_W, PF_X};
use goblin::elf::section_header::*;
use layout::Layout;
use loader::{LoaderTables, NVRTC_RESULTS, Table};
use rustc_hash::FxHashMap;

/// The C library's functions through which a file can reach NVIDIA's libraries.
const HOOKED: [&str; 3] = ["dlopen", "dlsym", "dlclose"];
const DT_RELR: u64 = 36;
/// The dynamic entries that hold the address of a table which may move.
const TABLE_TAGS: [u64; 10] = [
    DT_SYMTAB,
    DT_STRTAB,
    DT_HASH,
    DT_GNU_HASH,
    DT_VERSYM,
    DT_VERNEED,
    DT_VERDEF,
    DT_RELA,
    DT_JMPREL,
    DT_RELR,
];

/// `modules` has one item for each of the binary's units. The same inputs give the same bytes.
/// `memo` is kept in the file's [`origin::Origin`].
pub fn rewrite<'a>(
    binary: &Binary<'a>,
    modules: &[Option<TranslatedModule>],
    (settings, provenance): (Settings, Provenance),
    memo: &[u8],
) -> Result<Unsealed<'a>, Error> {
    assert_eq!(modules.len(), binary.units.len());
    let elf = &binary.elf;
    let mut layout = Layout::new(elf)?;
    let code = layout.free_address();

    let mut builder = stub::Builder::new(settings, provenance);
    for (unit, module) in binary.units.iter().zip(modules) {
        if let Some(module) = module {
            builder.module(&unit.keys, &unit.digest(), module);
        }
    }
    if binary.is_beside_interpreter {
        builder.watch_for_nvrtc();
    }
    for &library in &binary.exposed {
        builder.expose(library);
    }
    let hooks = binary.dynamic.imports();
    let looks_up = !binary.exposed.is_empty() || binary.looks_up_nvrtc;
    let hooks = hooks.filter(|(_, name)| looks_up && HOOKED.contains(name));
    let imports = binary.imports.iter().map(|it| (it.symbol, it.name));
    let bound: FxHashMap<usize, u64> = (imports.chain(hooks))
        .map(|(symbol, name)| (symbol, code + builder.entry(name)))
        .collect();
    for entry_point in &binary.entry_points {
        let offset = elf.offset_of(entry_point.address);
        let offset = offset.ok_or(Error::Malformed("its code lies outside its segments"))?;
        let target = match entry_point.may_be_used {
            true => code + builder.entry(entry_point.name),
            false => code + builder.unused_entry(),
        };
        layout.patch(offset, jump(entry_point.address, target)?);
    }
    for (from, to) in static_nvrtc_jumps(binary) {
        let offset = elf
            .offset_of(from)
            .ok_or(Error::Malformed("its code lies outside its segments"))?;
        layout.patch(offset, jump(from, to)?);
    }
    let finaliser = code + builder.finaliser();
    let runtime = builder.finish()?;

    let code_section = layout.add_section(".refat.text", SHT_PROGBITS, SHF_EXECINSTR, 16);
    let data_section = layout.add_section(".refat.data", SHT_PROGBITS, SHF_WRITE, 16);
    let manifest_section = layout.add_section(".refat.manifest", SHT_PROGBITS, 0, 8);
    let note_section = layout.add_section(".note.refat", SHT_NOTE, 0, 4);
    let displaced = layout.displaced()?;
    let dynamic_section = elf.sections.iter().position(|it| it.sh_type == SHT_DYNAMIC);
    let dynamic_section = dynamic_section.ok_or(Error::Malformed("it has no dynamic section"))?;

    // The manifest's address is needed first, so the dynamic section has room whether it moves or not.
    let dynamic_room = (binary.dynamic.entries.len() + MAX_ADDED_ENTRIES) * size_of::<Dyn>();
    let data = code + runtime.data_offset;
    let manifest = (data + (runtime.data_len() + dynamic_room) as u64).next_multiple_of(4096);
    let placed = runtime.place(code, manifest, binary.dynamic.value(DT_FINI));
    let loader = LoaderTables::new(
        elf,
        &binary.dynamic,
        &bound,
        code_section as u16,
        &placed.relocations,
        finaliser,
    )?;

    layout.begin_segment(code, PF_R | PF_X);
    layout.place(code_section, runtime.code.clone());
    layout.begin_segment(data, PF_R | PF_W);
    layout.place(data_section, placed.data);
    let dynamic_bytes = (loader.entries.len() + 1) * size_of::<Dyn>();
    if displaced.contains(&dynamic_section)
        || elf.content(&elf.sections[dynamic_section]).len() < dynamic_bytes
    {
        let section = &mut layout.sections[dynamic_section];
        (section.sh_flags, section.sh_addralign) = ((SHF_ALLOC | SHF_WRITE).into(), 8);
        layout.place(dynamic_section, vec![0; dynamic_bytes]);
    }
    layout.begin_segment(manifest, PF_R);
    layout.place(manifest_section, runtime.manifest);
    layout.place(note_section, placed.note);
    let entries = place_tables(elf, &mut layout, loader, &displaced)?;
    let mut entries = encode(entries);
    entries.resize(layout.sections[dynamic_section].sh_size as usize, 0);
    layout.overwrite(dynamic_section, entries);
    // No byte of the original changes after this.
    let origin_section = layout.add_section(origin::SECTION, SHT_PROGBITS, 0, 8);
    layout.place(
        origin_section,
        origin::record(elf.bytes, &layout.replaced(), memo),
    );
    let record_offset = layout.sections[origin_section].sh_offset;
    if elf.section_named(frames::SECTION).is_none() {
        layout.append_unloaded(
            frames::SECTION,
            frames::describe(code, runtime.code.len() as u64),
        );
    }
    Ok(Unsealed {
        file: layout.finish(note_section)?,
        record_offset,
    })
}

/// From the functions of a static NVRTC that give machine code, to those that give PTX.
fn static_nvrtc_jumps(binary: &Binary<'_>) -> Vec<(u64, u64)> {
    let address_of = |wanted: &str| {
        let mut symbols = binary.elf.function_symbols();
        symbols
            .find(|(name, it)| *name == wanted.as_bytes() && it.st_shndx != 0)
            .map(|(_, it)| it.st_value)
    };
    let has_compiler = binary.traces.iter().any(|it| matches!(it, Trace::Holds(_)));
    let pairs = NVRTC_RESULTS.iter().filter(|_| has_compiler);
    pairs
        .filter_map(|(from, to)| address_of(from).zip(address_of(to)))
        .collect()
}

/// Three libraries, four entries that describe tables, `DT_FINI`, the terminator, and padding.
const MAX_ADDED_ENTRIES: usize = 11;

fn jump(from: u64, to: u64) -> Result<Vec<u8>, Error> {
    let distance = i32::try_from(to as i64 - (from as i64 + JUMP_BYTES as i64)).map_err(|_| {
        Error::unsupported("over 2 GiB of code and static data follow its static CUDA runtime")
    })?;
    Ok([0xe9].into_iter().chain(distance.to_le_bytes()).collect())
}

/// Places the changed and the displaced tables. Returns the dynamic entries that find them.
fn place_tables<'a>(
    elf: &Elf<'a>,
    layout: &mut Layout<'_, 'a>,
    loader: LoaderTables,
    displaced: &[usize],
) -> Result<Vec<Dyn>, Error> {
    let mut entries = loader.entries;
    let address_of = |tag| entries.iter().find(|it| it.d_tag == tag).map(|it| it.d_val);
    let section_at = |address: Option<u64>, kind| {
        let mut sections = elf.sections.iter();
        // An empty table has the address of the next.
        sections.position(|it| {
            let is_there = address.is_none_or(|address| it.sh_addr == address && it.sh_size > 0);
            it.sh_type == kind && has_flag(it, SHF_ALLOC) && is_there
        })
    };
    let mut addresses = FxHashMap::default();
    let lazy = address_of(DT_JMPREL).and_then(|address| section_at(Some(address), SHT_RELA));
    for Table {
        tag,
        section_type,
        info,
        bytes,
    } in loader.tables
    {
        let found = section_at(address_of(tag), section_type).filter(|it| Some(*it) != lazy);
        let index = match found {
            Some(index) => index,
            None if tag == DT_RELA => add_relocation_section(elf, layout),
            None => return Err(Error::Malformed("a loader table has no section")),
        };
        layout.sections[index].sh_info = info.unwrap_or(layout.sections[index].sh_info);
        addresses.insert(tag, layout.place(index, bytes));
    }
    for &index in displaced {
        if layout.has_moved(index) {
            continue;
        }
        let section = &elf.sections[index];
        let address = layout.place(index, elf.content(section));
        for tag in TABLE_TAGS
            .into_iter()
            .filter(|it| address_of(*it) == Some(section.sh_addr))
        {
            addresses.entry(tag).or_insert(address);
        }
    }
    match lazy {
        Some(index) => layout.overwrite(index, loader.lazy_relocations),
        None if loader.lazy_relocations.is_empty() => {}
        None => return Err(Error::Malformed("a loader table has no section")),
    }
    for entry in &mut entries {
        entry.d_val = addresses.get(&entry.d_tag).copied().unwrap_or(entry.d_val);
    }
    Ok(entries)
}

fn add_relocation_section(elf: &Elf<'_>, layout: &mut Layout<'_, '_>) -> usize {
    let index = layout.add_section(".rela.refat", SHT_RELA, 0, 8);
    let symbols = elf.sections.iter().position(|it| it.sh_type == SHT_DYNSYM);
    layout.sections[index].sh_link = symbols.unwrap_or(0) as u32;
    layout.sections[index].sh_entsize = size_of::<Rela>() as u64;
    index
}
