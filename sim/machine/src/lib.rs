//! Loads AMDGPU code objects and executes their machine code on the host.
//!
//! It knows nothing of PTX, CUDA or the translator. Its semantics come from AMD's instruction-set
//! manuals and, where those are silent, from what LLVM assumes. `docs/simulator.md` says
//! what it checks.

mod block;
mod breakage;
mod bundle;
mod code;
mod code_object;
mod disassembler;
mod dispatch;
mod fault;
mod float;
mod gpu;
mod hazard;
mod identity;
mod isa;
mod kernel;
mod memory;
mod syntax;
mod time;
mod wave;

pub use breakage::Breakage;
pub use bundle::{BundleEntry, bundle_entries};
pub use code_object::{CodeObject, LoadError, Variable};
pub use dispatch::{Launch, dispatch, dispatch_timed};
pub use fault::{Fault, FaultKind};
pub use gpu::{GPUS, Generation, Gpu};
pub use identity::COMPUTE_UNITS;
pub use kernel::{Argument, Kernel};
pub use memory::{Memory, Region, RegionKind};
pub use time::Estimate;
