//! Walks over the blocks of finished functions.
//!
//! SAFETY, for every block here: the handles come from a live module, and nothing is removed
//! from it during a walk.

use super::{Module, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMOpcode, LLVMTypeKind};
use rustc_hash::FxHashMap;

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

fn is_arithmetic(instruction: LLVMValueRef) -> bool {
    use LLVMOpcode::{LLVMFAdd, LLVMFMul, LLVMFSub};
    let opcode = unsafe { LLVMGetInstructionOpcode(instruction) };
    matches!(opcode, LLVMFAdd | LLVMFSub | LLVMFMul)
        || Value::new(instruction).is_call_of("llvm.fma")
}

fn is_arithmetic_on_singles(instruction: LLVMValueRef) -> bool {
    let kind = unsafe { LLVMGetTypeKind(LLVMTypeOf(instruction)) };
    kind == LLVMTypeKind::LLVMFloatTypeKind && is_arithmetic(instruction)
}

/// Whether it negates a vector of singles for something other than arithmetic.
fn is_bare_negation(instruction: LLVMValueRef) -> bool {
    let ty = || Value::new(instruction).ty();
    let uses = || list(unsafe { LLVMGetFirstUse(instruction) }, LLVMGetNextUse);
    (unsafe { LLVMGetInstructionOpcode(instruction) }) == LLVMOpcode::LLVMFNeg
        && ty().lanes().is_some()
        && ty().bits() == 32
        && !uses().all(|each| is_arithmetic(unsafe { LLVMGetUser(each) }))
}

/// Whether a value is an instruction that may cost nothing, or that the back end cuts into such.
fn may_be_free(value: LLVMValueRef) -> bool {
    use LLVMOpcode::*;
    if unsafe { LLVMIsAInstruction(value) }.is_null() {
        return false;
    }
    let kind = unsafe { LLVMGetTypeKind(LLVMTypeOf(value)) };
    kind == LLVMTypeKind::LLVMVectorTypeKind
        || !unsafe { LLVMIsACastInst(value) }.is_null()
        || Value::new(value).is_call_of("llvm.fabs")
        || matches!(
            unsafe { LLVMGetInstructionOpcode(value) },
            LLVMExtractElement
                | LLVMExtractValue
                | LLVMInsertValue
                | LLVMGetElementPtr
                | LLVMFNeg
                | LLVMFreeze
        )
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

    /// LLVM 22 negates two singles by a packed addition, which may flush and quiet them. So where
    /// no arithmetic would do that anyway, each is negated on its own.
    pub fn split_negations(&self) {
        let instructions = self.functions().flat_map(blocks).flatten();
        for negation in instructions.filter(|&each| is_bare_negation(each)) {
            unsafe { LLVMPositionBuilderBefore(self.builder, negation) };
            let source = Value::new(unsafe { LLVMGetOperand(negation, 0) });
            let lanes = 0..source.ty().lanes().unwrap_or(1);
            let negated = lanes.map(|lane| self.negate_float(self.lane(source, lane)));
            unsafe { LLVMReplaceAllUsesWith(negation, self.vector(&Vec::from_iter(negated)).0) };
        }
    }

    /// Ties the free operands of phis to the blocks that they come from. LLVM 22's structuriser
    /// would hoist them out of an `else`, and then leave them undefined on all ways into it but
    /// one. It does not hoist what depends on another instruction of the block.
    pub fn pin_phi_operands(&self) {
        let first = |function| unsafe { LLVMGetFirstBasicBlock(function) };
        let all = |function| list(first(function), LLVMGetNextBasicBlock);
        for block in self.functions().flat_map(all) {
            let first = unsafe { LLVMGetFirstInstruction(block) };
            list(first, LLVMGetNextInstruction)
                .take_while(|&instruction| !unsafe { LLVMIsAPHINode(instruction) }.is_null())
                .for_each(|phi| self.pin_operands(phi));
        }
    }

    fn pin_operands(&self, phi: LLVMValueRef) {
        let count = unsafe { LLVMCountIncoming(phi) };
        // A block that is listed twice must give the same value twice.
        let mut pinned = FxHashMap::default();
        for index in 0..count {
            unsafe {
                let value = LLVMGetIncomingValue(phi, index);
                let end = LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, index));
                // Otherwise this is a loop's latch, or the branch of an `if` without an `else`.
                let may_be_else = count > 2 || LLVMGetNumSuccessors(end) == 1;
                if may_be_else && may_be_free(value) {
                    LLVMPositionBuilderBefore(self.builder, end);
                    let copy = |value| LLVMBuildFreeze(self.builder, value, c"".as_ptr());
                    let copy = pinned.entry(end).or_insert_with(|| copy(copy(value)));
                    LLVMSetOperand(phi, index, *copy);
                }
            }
        }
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
