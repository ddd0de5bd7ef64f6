//! What each kernel of an object needs, from the object's metadata.

use object::{Object, ObjectSection};
use rmpv::Value;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub lds_bytes: u32,
    pub stack_bytes: u32,
    pub dynamic_stack: bool,
    pub spills: bool,
}

/// Three words and the name `AMDGPU`, padded.
pub const NOTE_HEADER_BYTES: usize = 20;

/// The note of an object that LLVM wrote, and the metadata in it.
pub fn metadata<'a>(file: &object::File<'a>) -> Option<(&'a [u8], Value)> {
    let note = file.section_by_name(".note")?.data().ok()?;
    let metadata = rmpv::decode::read_value(&mut note.get(NOTE_HEADER_BYTES..)?);
    Some((note, metadata.ok()?))
}

/// The resources of each kernel of an object that LLVM just wrote, by name.
pub fn resources(object: &[u8]) -> Option<FxHashMap<String, Resources>> {
    let (_, metadata) = metadata(&object::File::parse(object).ok()?)?;
    metadata["amdhsa.kernels"]
        .as_array()?
        .iter()
        .map(kernel_resources)
        .collect()
}

fn kernel_resources(kernel: &Value) -> Option<(String, Resources)> {
    let number = |key: &str| u32::try_from(kernel[key].as_u64()?).ok();
    let resources = Resources {
        lds_bytes: number(".group_segment_fixed_size")?,
        stack_bytes: number(".private_segment_fixed_size")?,
        dynamic_stack: kernel[".uses_dynamic_stack"].as_bool()?,
        spills: number(".vgpr_spill_count")? > 0,
    };
    Some((kernel[".name"].as_str()?.into(), resources))
}
