//! A switch for one pass of the code generator, which LLVM takes only as a command line.

use super::Module;
use llvm_sys::support::LLVMParseCommandLineOptions;
use std::ffi::CStr;

fn set(option: &CStr) {
    let line = [c"refat".as_ptr(), option.as_ptr()];
    // SAFETY: the strings outlive the call. A worker compiles on one thread.
    unsafe { LLVMParseCommandLineOptions(2, line.as_ptr(), std::ptr::null()) };
}

/// Runs `generate` with the SDWA peephole off. The module is marked, so caches tell it apart.
pub fn without_sdwa<T>(module: Module, generate: impl FnOnce(Module) -> T) -> T {
    module.set_flag("refat.without_sdwa", 1);
    set(c"-amdgpu-sdwa-peephole=false");
    let result = generate(module);
    set(c"-amdgpu-sdwa-peephole=true");
    result
}
