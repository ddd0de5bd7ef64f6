//! Rewrites CUDA executables and libraries to run on AMD GPUs.
//!
//! The product is the `refat` command. `docs/architecture.md` maps the code.

mod amdgpu;
mod api;
mod cli;
mod cycles;
mod doctor;
mod driver;
mod elf_rewrite;
mod exec;
mod fatbin;
mod files;
mod image;
mod llvm;
mod manifest;
#[cfg(test)]
mod mutation;
mod package;
mod report;
#[path = "../stub/src/services_abi.rs"]
mod services_abi;
mod stub;
#[allow(dead_code)] // The stub uses the rest.
#[path = "../stub/src/texture_abi.rs"]
mod texture_abi;
mod translate;

/// Runs the `refat` command on the process's arguments.
///
/// Call it first thing in `main`: it takes over make's jobserver descriptors, and its workers
/// are the same executable run again.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
