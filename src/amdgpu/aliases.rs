//! Further names for compiled kernels. Each gets a descriptor and metadata of its own, so HIP and
//! profilers see a separate kernel, but no code.

use super::resources::{NOTE_HEADER_BYTES, metadata};
use object::write::{self, Relocation, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, Object, ObjectSection, ObjectSymbol, elf};
use object::{RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope};
use rmpv::Value;
use rustc_hash::FxHashMap;

const DESCRIPTOR_BYTES: u64 = 64;
/// A descriptor holds the distance from itself to the code here.
const ENTRY_FIELD: u64 = 16;
const R_AMDGPU_REL64: elf::RelocationType = elf::RelocationType(5);
const KERNELS: &str = "amdhsa.kernels";

pub struct Alias {
    pub name: String,
    pub original: String,
    /// Under this name the code finds that [`ALIAS_FLAG`] is not 0.
    pub is_flagged: bool,
}

/// The offset among the hidden arguments of 16 bits that tell a kernel by which name it was launched.
/// HIP writes each hidden argument where the metadata says. Usually this is the grid's offset along x,
/// which HIP never sets; a flagged alias has the grid's number of dimensions here.
pub const ALIAS_FLAG: i64 = 40;

fn raise_flag(kernel: &mut Value) -> Option<()> {
    let Value::Array(arguments) = field(kernel, ".args")? else {
        return None;
    };
    let place = |all: &[Value], kind| {
        all.iter()
            .position(|it| it[".value_kind"].as_str() == Some(kind))
    };
    // A kernel that reads no hidden argument lists none.
    if let Some(usual) = place(arguments, "hidden_global_offset_x") {
        let mut flag = arguments.remove(place(arguments, "hidden_grid_dims")?);
        *field(&mut flag, ".offset")? = arguments[usual][".offset"].clone();
        arguments[usual] = flag;
    }
    Some(())
}

/// An object and a script that define the aliases. `None` if the objects lack an original.
pub fn linker_inputs(objects: &[&[u8]], aliases: &[Alias]) -> Option<Vec<Vec<u8>>> {
    if aliases.is_empty() {
        return Some(Vec::new());
    }
    let originals = Originals::find(objects, aliases)?;
    let mut object =
        write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let (mut kernels, mut script) = (Vec::new(), String::new());
    for Alias {
        name,
        original,
        is_flagged,
    } in aliases
    {
        add_descriptor(
            &mut object,
            name,
            originals.descriptors.get(original.as_str())?,
        )?;
        let mut kernel = originals.kernels.get(original.as_str())?.clone();
        *field(&mut kernel, ".name")? = name.as_str().into();
        *field(&mut kernel, ".symbol")? = format!("{name}.kd").into();
        if *is_flagged {
            raise_flag(&mut kernel)?;
        }
        kernels.push(kernel);
        script += &format!("\"{name}\" = \"{original}\";\n");
    }
    add_note(&mut object, objects[0], kernels)?;

    // The writer knows no AMD GPU, so the ABI, machine and flags are those of a compiled object.
    let mut bytes = object.write().ok()?;
    for range in [7..9, 18..20, 48..52] {
        bytes[range.clone()].copy_from_slice(objects[0].get(range)?);
    }
    Some(vec![bytes, script.into_bytes()])
}

#[derive(Default)]
struct Originals<'a> {
    descriptors: FxHashMap<&'a str, &'a [u8]>,
    /// The metadata of each.
    kernels: FxHashMap<&'a str, Value>,
}

impl<'a> Originals<'a> {
    fn find(objects: &[&'a [u8]], aliases: &'a [Alias]) -> Option<Self> {
        let wanted = rustc_hash::FxHashSet::from_iter(aliases.iter().map(|it| &*it.original));
        let mut originals = Originals::default();
        for &object in objects {
            let file = object::File::parse(object).ok()?;
            for symbol in file.symbols() {
                let name = symbol.name().ok()?.strip_suffix(".kd");
                if let Some(name) = name.filter(|name| wanted.contains(name)) {
                    let section = file.section_by_index(symbol.section_index()?).ok()?;
                    let bytes = section.data_range(symbol.address(), DESCRIPTOR_BYTES);
                    originals.descriptors.insert(name, bytes.ok()??);
                }
            }
            for kernel in metadata(&file)?.1[KERNELS].as_array()? {
                if let Some(name) = wanted.get(kernel[".name"].as_str()?) {
                    originals.kernels.insert(name, kernel.clone());
                }
            }
        }
        Some(originals)
    }
}

fn field<'v>(map: &'v mut Value, key: &str) -> Option<&'v mut Value> {
    let Value::Map(pairs) = map else { return None };
    let pair = pairs.iter_mut().find(|(it, _)| it.as_str() == Some(key));
    pair.map(|(_, value)| value)
}

fn add_symbol(object: &mut write::Object<'_>, name: String, kind: SymbolKind) -> SymbolId {
    object.add_symbol(Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::Elf {
            st_info: elf::SymbolInfo::new(
                elf::STB_GLOBAL,
                if kind == SymbolKind::Text {
                    elf::STT_FUNC
                } else {
                    elf::STT_OBJECT
                },
            ),
            st_other: elf::SymbolOther::from(elf::STV_PROTECTED),
        },
    })
}

fn add_descriptor(object: &mut write::Object<'_>, name: &str, original: &[u8]) -> Option<()> {
    let section = object.section_id(StandardSection::ReadOnlyData);
    let descriptor = add_symbol(object, format!("{name}.kd"), SymbolKind::Data);
    let start = object.add_symbol_data(descriptor, section, original, DESCRIPTOR_BYTES);
    let to_code = Relocation {
        offset: start + ENTRY_FIELD,
        symbol: add_symbol(object, name.into(), SymbolKind::Text),
        addend: ENTRY_FIELD as i64,
        flags: RelocationFlags::Elf {
            r_type: R_AMDGPU_REL64,
        },
    };
    object.add_relocation(section, to_code).ok()
}

/// Adds a note like that of `compiled`, for these kernels.
fn add_note(object: &mut write::Object<'_>, compiled: &[u8], kernels: Vec<Value>) -> Option<()> {
    let (note, mut whole) = metadata(&object::File::parse(compiled).ok()?)?;
    *field(&mut whole, KERNELS)? = kernels.into();
    let mut note = note[..NOTE_HEADER_BYTES].to_vec();
    rmpv::encode::write_value(&mut note, &whole).ok()?;
    let size = u32::try_from(note.len() - NOTE_HEADER_BYTES).ok()?;
    note[4..8].copy_from_slice(&size.to_le_bytes());
    note.resize(note.len().next_multiple_of(4), 0);
    let section = object.add_section(Vec::new(), b".note".into(), SectionKind::Note);
    object.set_section_data(section, note, 4);
    *object.section_flags_mut(section) = object::SectionFlags::Elf {
        sh_type: elf::SHT_NOTE,
        sh_flags: elf::SHF_ALLOC,
    };
    Some(())
}
