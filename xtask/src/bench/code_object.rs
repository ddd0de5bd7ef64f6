//! What a code object says of its kernels, as LLVM's own tools read it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use xtask::Result;
use xtask::process::output;

#[derive(Debug, PartialEq)]
pub struct Resources {
    pub vector_registers: u64,
    pub scratch_bytes: u64,
    /// Instructions that find their address space at run time. Callees are not counted.
    pub flat_accesses: usize,
}

pub fn resources(object: &Path) -> Result<BTreeMap<String, Resources>> {
    let notes = output(Command::new("llvm-readelf-22").arg("--notes").arg(object))?;
    let code = output(Command::new("llvm-objdump-22").arg("-d").arg(object))?;
    parse(&notes, &code).ok_or_else(|| format!("{} has odd metadata", object.display()).into())
}

fn parse(notes: &str, code: &str) -> Option<BTreeMap<String, Resources>> {
    // A near variant has no code of its own, and the listing shows either name.
    let code = code.replace(".near>:", ">:");
    let kernel = |entry: &str| {
        let field = |key| Some(entry.split_once(key)?.1.lines().next()?.trim());
        let name = field(".symbol:")?.strip_suffix(".kd")?;
        let body = code
            .split_once(&format!("<{}>:\n", name.trim_end_matches(".near")))?
            .1;
        let resources = Resources {
            vector_registers: field(".vgpr_count:")?.parse().ok()?,
            scratch_bytes: field(".private_segment_fixed_size:")?.parse().ok()?,
            flat_accesses: body.split(">:\n").next()?.matches("\tflat_").count(),
        };
        Some((name.to_owned(), resources))
    };
    notes.split("\n  - .").skip(1).map(kernel).collect()
}

#[test]
fn flat_accesses_belong_to_their_own_kernel() {
    let notes = "amdhsa.kernels:\n  - .args:\n      - .offset: 0\n    \
        .private_segment_fixed_size: 36\n    .symbol: a.kd\n    .vgpr_count: 7\n";
    let code = "0 <a>:\n\tflat_load_b32\n\tglobal_load_b32\n\n8 <b>:\n\tflat_store_b32\n";
    let expected = Resources {
        vector_registers: 7,
        scratch_bytes: 36,
        flat_accesses: 1,
    };
    assert_eq!(parse(notes, code).unwrap()["a"], expected);
}
