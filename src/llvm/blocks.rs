//! Walks over the blocks of finished functions.
//!
//! SAFETY, for every block here: the handles come from a live module, and nothing is removed
//! from it during a walk.

use super::{Module, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMOpcode, LLVMTypeKind};

fn list<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let some = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(some(first), move |&item| some(unsafe { next(item) }))
}

/// The instructions of each block, without its phis.
fn blocks(function: LLVMValueRef) -> impl Iterator<Item = Vec<LLVMValueRef>> {
    let first = unsafe { LLVMGetFirstBasicBlock(function) };
    list(first, LLVMGetNextBasicBlock).map(|block| {
        let first = unsafe { LLVMGetFirstInstruction(block) };
        list(first, LLVMGetNextInstruction)
            .filter(|&instruction| unsafe { LLVMIsAPHINode(instruction) }.is_null())
            .collect()
    })
}

fn is_arithmetic_on_singles(instruction: LLVMValueRef) -> bool {
    use LLVMOpcode::{LLVMFAdd, LLVMFMul, LLVMFSub};
    let kind = unsafe { LLVMGetTypeKind(LLVMTypeOf(instruction)) };
    let opcode = unsafe { LLVMGetInstructionOpcode(instruction) };
    kind == LLVMTypeKind::LLVMFloatTypeKind
        && (matches!(opcode, LLVMFAdd | LLVMFSub | LLVMFMul)
            || Value::new(instruction).is_call_of("llvm.fma"))
}

impl Module {
    fn functions(&self) -> impl Iterator<Item = LLVMValueRef> + use<> {
        let first = unsafe { LLVMGetFirstFunction(self.raw) };
        list(first, LLVMGetNextFunction)
    }

    /// The functions with a block that `accepts`, given its sums and products of singles and its length.
    pub(super) fn functions_by_arithmetic(
        &self,
        accepts: impl Fn(usize, usize) -> bool,
    ) -> Vec<LLVMValueRef> {
        let is_accepted = |block: Vec<LLVMValueRef>| {
            let arithmetic = block.iter().filter(|&&each| is_arithmetic_on_singles(each));
            accepts(arithmetic.count(), block.len())
        };
        self.functions()
            .filter(|&function| blocks(function).any(is_accepted))
            .collect()
    }

    /// Calls `build` about every `stretch` instructions in each block of more than `longest`,
    /// with the builder in place.
    pub fn break_long_blocks(&self, longest: usize, stretch: usize, build: impl Fn()) {
        for block in self
            .functions()
            .flat_map(blocks)
            .filter(|block| block.len() > longest)
        {
            let distance = block.len().div_ceil(block.len().div_ceil(stretch));
            for &first in block.iter().step_by(distance).skip(1) {
                unsafe { LLVMPositionBuilderBefore(self.builder, first) };
                build();
            }
        }
    }
}
