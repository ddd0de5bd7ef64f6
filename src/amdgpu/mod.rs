//! AMD's side: the table of GPUs, code generation, linking, and checking the result.

mod aliases;
mod codegen;
mod early_loads;
mod gpu;
mod idioms;
mod link;
pub mod mode;
mod read_only;
mod resources;
mod workarounds;

pub use aliases::{ALIAS_FLAG, Alias};
pub use codegen::Compiler;
pub use gpu::{Family, GPUS, Gpu};
pub use link::{check, find_linker, link, run_linker};
pub use read_only::mark_read_only;
pub use resources::resources;
pub use workarounds::WITHOUT_WORKAROUNDS;
