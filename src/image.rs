//! What translation hands to the ELF rewriter: device code, and what the stub must know of it.

use crate::amdgpu::Gpu;
use crate::files::spool::Spooled;
use serde::{Deserialize, Serialize};

/// One unit of device code: a fatbin, a device link of several, or a PTX string.
pub struct TranslatedModule {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    /// One for each GPU, in the order that they were asked for.
    pub code: Vec<DeviceCode>,
}

/// What holds for a kernel on every GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// The name that host code registers it by.
    pub name: String,
    /// Which of the unit's parts defines it. Two parts may each have a static kernel of one name.
    pub part: usize,
    /// How many parts define it: 1, unless it is weak.
    pub definitions: u32,
    pub parameters: Vec<Parameter>,
    /// The SM number of its PTX, such as 80.
    pub sm: u32,
    /// The threads a block may have, from `.maxntid` or `.reqntid`; 1024 without them.
    pub max_threads: u32,
    /// The only block shape allowed, from `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    pub static_shared_bytes: u32,
    /// Such kernels share one code object with the variables, since a pointer names one copy of its function.
    pub uses_function_pointers: bool,
}

/// A parameter's place in the argument buffer, which is the same in PTX and in the code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// Where a pointer is among a kernel's parameters, which may be structs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PointerParameter {
    pub index: u32,
    pub offset: u32,
}

/// A `.global` or `.const` variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    /// The name that host code registers it by.
    pub name: String,
    pub part: usize,
    /// Its symbol in the code object: the name, unless two parts' static variables clash.
    pub symbol: String,
    pub size: u64,
    /// For a managed variable, its initial bytes (the rest is zero). `symbol` is then an 8-byte
    /// slot, which the stub points at the managed allocation.
    pub managed: Option<Vec<u8>>,
}

pub struct DeviceCode {
    pub gpu: Gpu,
    /// A linked code object, version 5. Without one, all is compiled at its first use.
    pub code_object: Option<Spooled>,
    /// For each of the module's kernels, its variants, or why it cannot be translated. One without
    /// variants is compiled at its first use.
    pub kernels: Vec<Result<Vec<Variant>, String>>,
}

/// One compiled form of a kernel. A launch takes the first variant that fits it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub symbol: String,
    /// The largest CUDA block that it runs.
    pub max_threads: u32,
    /// The most dynamic shared memory that it runs with.
    pub max_dynamic_shared_bytes: u32,
    /// It fits only a block whose width is a multiple of 32, in a grid with under 2^31 threads along x.
    pub needs_whole_warps: bool,
    /// If all of these point to the GPU's own memory, it takes the place of the variant that is like it
    /// without them. Such variants come last, and are other names for that one's code.
    pub near_pointers: Vec<PointerParameter>,
    /// Each warp has a wave64 wave to itself. A CUDA block of shape (x, y, z) is launched as
    /// (64 * ceil(x*y*z / 32), 1, 1), with one more `u32` argument: `x | y << 10 | z << 20`.
    pub wave_per_warp: bool,
    /// Shared memory is a slot of the stub's pool. It is launched with no dynamic LDS and one more
    /// `u32` argument, after that of `wave_per_warp`: the dynamic shared bytes asked for.
    pub software_shared: bool,
    /// With `software_shared`, the bytes of a slot that it needs beside the dynamic ones.
    pub static_slot_bytes: u32,
    /// The `services_abi::NEEDS_*` bits of the stub services that it may use.
    pub services: u32,
    /// It recurses, calls through pointers or uses `alloca`, so the stack limit must be raised.
    pub dynamic_stack: bool,
    /// The stack bytes for each thread that are known ahead of time.
    pub fixed_stack_bytes: u32,
}

impl Variant {
    pub const NEAR_SUFFIX: &str = ".near";

    /// The symbol under which its code was compiled.
    pub fn compiled_symbol(&self) -> &str {
        self.symbol
            .strip_suffix(Self::NEAR_SUFFIX)
            .unwrap_or(&self.symbol)
    }
}
