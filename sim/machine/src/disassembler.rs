//! LLVM's disassembler, the only part of LLVM that the simulator uses.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Once;

use llvm_sys::disassembler::{
    LLVMCreateDisasmCPUFeatures, LLVMDisasmContextRef, LLVMDisasmDispose, LLVMDisasmInstruction,
};
use llvm_sys::target;

use crate::Gpu;
use crate::gpu::Generation;

// libLLVM exports it, but llvm-sys does not declare it.
unsafe extern "C" {
    fn LLVMInitializeAMDGPUDisassembler();
}

/// A literal that LLVM prints as it is, in an operand of any type.
const STAND_IN: u32 = 0x7abc;

pub struct Disassembler {
    context: LLVMDisasmContextRef,
    generation: Generation,
}

// SAFETY: a context belongs to no thread, and every use takes `&mut self`.
unsafe impl Send for Disassembler {}

impl Disassembler {
    pub fn new(gpu: &Gpu) -> Self {
        static INITIALIZE: Once = Once::new();
        // SAFETY: these only register the target.
        INITIALIZE.call_once(|| unsafe {
            target::LLVMInitializeAMDGPUTargetInfo();
            target::LLVMInitializeAMDGPUTargetMC();
            LLVMInitializeAMDGPUDisassembler();
        });
        let cpu = CString::new(gpu.name).expect("GPU names are plain text");
        let features = if gpu.wave_size == 32 {
            c"+wavefrontsize32"
        } else {
            c"+wavefrontsize64"
        };
        let triple = c"amdgcn-amd-amdhsa";
        // SAFETY: the strings outlive the call, and the callbacks are optional.
        let context = unsafe {
            LLVMCreateDisasmCPUFeatures(
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                null_mut(),
                0,
                None,
                None,
            )
        };
        assert!(
            !context.is_null(),
            "this LLVM cannot disassemble {}",
            gpu.name
        );
        Self {
            context,
            generation: gpu.generation,
        }
    }

    /// The text and length of the instruction that starts `bytes`.
    pub fn instruction(&mut self, bytes: &[u8]) -> Option<(String, usize)> {
        let first_word = u32::from_le_bytes(*bytes.first_chunk()?);
        let Some(offset) = offset_of_k(self.generation, first_word) else {
            return self.ask_llvm(bytes);
        };
        // LLVM 22 takes a K of 0x80 to 0xff for an operand code, and crashes on 0xff.
        let k = u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?);
        let (text, length) =
            self.ask_llvm(&[&bytes[..offset], &STAND_IN.to_le_bytes()].concat())?;
        // Other sources may share the literal.
        Some((
            text.replace(&format!("{STAND_IN:#x}"), &format!("{k:#x}")),
            length,
        ))
    }

    fn ask_llvm(&mut self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 512];
        // SAFETY: LLVM only reads `bytes`, and writes at most `text.len()` bytes.
        let length = unsafe {
            let (code, size) = (bytes.as_ptr().cast_mut(), bytes.len() as u64);
            LLVMDisasmInstruction(
                self.context,
                code,
                size,
                0,
                text.as_mut_ptr().cast(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (length > 0).then(|| (text.trim().to_owned(), length))
    }
}

/// Where `fmamk`, `fmaak`, `madmk` and `madak` keep their literal K. `None` for other instructions.
fn offset_of_k(generation: Generation, first_word: u32) -> Option<usize> {
    let field = |low: u32, bits: u32| first_word >> low & ((1 << bits) - 1);
    // The VOP2 and SOP2 opcodes include the bits that name the encoding.
    let (vop2, sop2) = (field(25, 7), field(23, 9));
    let is_single = match vop2 {
        0x17 | 0x18 | 0x24 | 0x25 => generation.is_gfx9(),
        0x20 | 0x21 => generation == Generation::Rdna1,
        0x2c | 0x2d | 0x37 | 0x38 => !generation.is_gfx9(),
        _ => generation == Generation::Rdna4 && matches!(sop2, 0x145 | 0x146),
    };
    let is_dual = generation >= Generation::Rdna3
        && field(26, 6) == 0x32
        && (matches!(field(22, 4), 1 | 2) || matches!(field(17, 5), 1 | 2));
    is_single.then_some(4).or(is_dual.then_some(8))
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and not used again.
        unsafe { LLVMDisasmDispose(self.context) }
    }
}
