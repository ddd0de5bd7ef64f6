//! A switch for one pass of the code generator, which LLVM takes only as a command line.

use super::Module;
use llvm_sys::core::LLVMGetModuleFlag;
use llvm_sys::support::LLVMParseCommandLineOptions;
use std::ffi::CStr;
use std::sync::{PoisonError, RwLock};

const FLAG: &str = "refat.without_sdwa";

/// The option is the whole process's, so nothing else generates code while it is changed.
static OPTION: RwLock<()> = RwLock::new(());

impl Module {
    /// Turns the SDWA peephole off. The mark is in the module, so caches tell it apart.
    pub fn forbid_sdwa(&self) {
        self.set_flag(FLAG, 1);
    }

    /// Runs `generate` with the peephole as this module wants it.
    pub(super) fn with_its_peephole<T>(&self, generate: impl FnOnce() -> T) -> T {
        // SAFETY: the key is passed with its length.
        if unsafe { LLVMGetModuleFlag(self.raw, FLAG.as_ptr().cast(), FLAG.len()) }.is_null() {
            let _shared = OPTION.read().unwrap_or_else(PoisonError::into_inner);
            return generate();
        }
        let _alone = OPTION.write().unwrap_or_else(PoisonError::into_inner);
        let set = |option: &CStr| {
            let line = [c"refat".as_ptr(), option.as_ptr()];
            // SAFETY: the strings outlive the call, and the lock keeps the option's readers out.
            unsafe { LLVMParseCommandLineOptions(2, line.as_ptr(), std::ptr::null()) };
        };
        set(c"-amdgpu-sdwa-peephole=false");
        let result = generate();
        set(c"-amdgpu-sdwa-peephole=true");
        result
    }
}
