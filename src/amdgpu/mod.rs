//! AMD's side: the table of GPUs, code generation, linking, and checking the result.

mod aliases;
mod codegen;
mod gpu;
mod link;
mod resources;
pub mod sdwa;

pub use aliases::Alias;
pub use codegen::Compiler;
pub use gpu::{Family, GPUS, Gpu};
pub use link::{check, find_linker, link};
pub use resources::resources;
