//! Changing finished functions. Nothing is freed, so that handles stay valid: `dce` clears up.
//!
//! SAFETY, for every block here: a handle is valid for as long as it borrows its module, and the
//! kind of value that a call needs is confirmed first.

use super::{Module, Opcode, Ordering, Value};
use llvm_sys::core::*;

impl Module {
    /// Makes the builder add its instructions just before this one.
    pub fn insert_before(&self, instruction: Value<'_>) {
        instruction.block();
        unsafe { LLVMPositionBuilderBefore(self.builder, instruction.0) };
    }

    /// Makes the builder add its instructions after this one, and after its block's phis.
    pub fn insert_after(&self, instruction: Value<'_>) {
        assert!(instruction != instruction.block().terminator());
        let next = |each: &Value<'_>| Some(Value::new(unsafe { LLVMGetNextInstruction(each.0) }));
        let mut later = std::iter::successors(next(&instruction), |each| {
            (each.opcode() == Opcode::Phi).then(|| next(each))?
        });
        let place = later.find(|each| each.opcode() != Opcode::Phi);
        self.insert_before(place.expect("a block ends with its terminator"));
    }

    /// Moves an instruction that is no phi or terminator.
    pub fn move_before<'m>(&'m self, instruction: Value<'m>, place: Value<'m>) {
        assert!(instruction != place && instruction != instruction.block().terminator());
        self.insert_before(place);
        unsafe {
            LLVMInstructionRemoveFromParent(instruction.0);
            LLVMInsertIntoBuilder(self.builder, instruction.0);
        }
    }

    pub fn set_operand<'m>(&'m self, instruction: Value<'m>, index: usize, value: Value<'m>) {
        assert_eq!(instruction.operand(index).ty(), value.ty());
        unsafe { LLVMSetOperand(instruction.0, index as u32, value.0) };
    }

    /// Makes everything that uses an instruction use `new`, and takes the instruction out.
    pub fn replace<'m>(&'m self, instruction: Value<'m>, new: Value<'m>) {
        assert!(instruction.ty() == new.ty() && instruction != new);
        assert!(instruction != instruction.block().terminator());
        // The builder must not be left pointing at what is taken out.
        self.insert_after(instruction);
        unsafe {
            LLVMReplaceAllUsesWith(instruction.0, new.0);
            for index in 0..LLVMGetNumOperands(instruction.0) as u32 {
                LLVMSetOperand(instruction.0, index, std::ptr::null_mut());
            }
            LLVMInstructionRemoveFromParent(instruction.0);
        }
    }

    /// Makes an instruction's users use what `build` makes of its result.
    pub fn wrap<'m>(&'m self, instruction: Value<'m>, build: impl FnOnce() -> Value<'m>) {
        let users: Vec<_> = instruction.users().collect();
        self.insert_after(instruction);
        let wrapped = build();
        for user in users {
            for (index, _) in (0..)
                .zip(user.operands())
                .filter(|&(_, it)| it == instruction)
            {
                self.set_operand(user, index, wrapped);
            }
        }
    }

    /// Sets the ordering of an atomic update. For a compare-and-swap, that of its success.
    pub fn set_ordering(&self, update: Value<'_>, ordering: Ordering) {
        match update.opcode() {
            Opcode::CompareExchange => unsafe {
                LLVMSetCmpXchgSuccessOrdering(update.0, ordering.raw())
            },
            Opcode::ReadModifyWrite(_) => unsafe { LLVMSetOrdering(update.0, ordering.raw()) },
            other => panic!("{other:?} is no atomic update"),
        }
    }

    fn metadata_kind(&self, name: &str) -> u32 {
        unsafe { LLVMGetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as u32) }
    }

    /// Attaches metadata, such as `invariant.load`, to an instruction.
    pub fn annotate<'m>(&'m self, instruction: Value<'m>, kind: &str, operands: &[Value<'m>]) {
        assert!(instruction.is_instruction());
        let node = self.metadata(operands);
        unsafe { LLVMSetMetadata(instruction.0, self.metadata_kind(kind), node.0) };
    }

    pub fn is_annotated(&self, instruction: Value<'_>, kind: &str) -> bool {
        instruction.is_instruction()
            && unsafe { !LLVMGetMetadata(instruction.0, self.metadata_kind(kind)).is_null() }
    }

    pub fn remove_annotation(&self, instruction: Value<'_>, kind: &str) {
        assert!(instruction.is_instruction());
        unsafe {
            LLVMSetMetadata(
                instruction.0,
                self.metadata_kind(kind),
                std::ptr::null_mut(),
            )
        };
    }

    /// A node of metadata, whose operands are constants or metadata.
    pub fn metadata<'m>(&'m self, operands: &[Value<'m>]) -> Value<'m> {
        let as_metadata = |value: &Value<'_>| unsafe { LLVMValueAsMetadata(value.0) };
        let mut operands: Vec<_> = operands.iter().map(as_metadata).collect();
        Value::new(unsafe {
            let node = LLVMMDNodeInContext2(self.context, operands.as_mut_ptr(), operands.len());
            LLVMMetadataAsValue(self.context, node)
        })
    }

    pub fn metadata_text(&self, text: &str) -> Value<'_> {
        Value::new(unsafe {
            let text = LLVMMDStringInContext2(self.context, text.as_ptr().cast(), text.len());
            LLVMMetadataAsValue(self.context, text)
        })
    }
}
