//! Types, values and constants.
//!
//! SAFETY, for every block here: a handle is valid for as long as it borrows its module.

use super::{Module, raw_slice};
use llvm_sys::LLVMTypeKind;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Type<'m>(pub(super) LLVMTypeRef, PhantomData<&'m ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Value<'m>(pub(super) LLVMValueRef, PhantomData<&'m ()>);

impl Module {
    pub fn void(&self) -> Type<'_> {
        Type::new(unsafe { LLVMVoidTypeInContext(self.context) })
    }

    pub fn int(&self, bits: u32) -> Type<'_> {
        Type::new(unsafe { LLVMIntTypeInContext(self.context, bits) })
    }

    /// The IEEE type of 16, 32 or 64 bits.
    pub fn float(&self, bits: u32) -> Type<'_> {
        Type::new(match bits {
            16 => unsafe { LLVMHalfTypeInContext(self.context) },
            32 => unsafe { LLVMFloatTypeInContext(self.context) },
            64 => unsafe { LLVMDoubleTypeInContext(self.context) },
            _ => panic!("there is no float of {bits} bits"),
        })
    }

    pub fn bfloat(&self) -> Type<'_> {
        Type::new(unsafe { LLVMBFloatTypeInContext(self.context) })
    }

    pub fn pointer(&self, address_space: u32) -> Type<'_> {
        Type::new(unsafe { LLVMPointerTypeInContext(self.context, address_space) })
    }

    pub fn structure<'m>(&'m self, fields: &[Type<'m>]) -> Type<'m> {
        let (fields, count) = raw_slice(fields);
        Type::new(unsafe { LLVMStructTypeInContext(self.context, fields, count, 0) })
    }

    pub fn byte_array(&self, length: u64) -> Type<'_> {
        self.int(8).array(length)
    }

    pub fn constant_bytes(&self, bytes: &[u8]) -> Value<'_> {
        let start = bytes.as_ptr().cast();
        Value::new(unsafe { LLVMConstStringInContext2(self.context, start, bytes.len(), 1) })
    }

    /// Constants laid end to end, without padding.
    pub fn constant_record<'m>(&'m self, fields: &[Value<'m>]) -> Value<'m> {
        assert!(fields.iter().all(|field| field.is_constant()));
        let (fields, count) = raw_slice(fields);
        Value::new(unsafe { LLVMConstStructInContext(self.context, fields, count, 1) })
    }
}

impl<'m> Type<'m> {
    pub(super) fn new(raw: LLVMTypeRef) -> Self {
        Type(raw, PhantomData)
    }

    fn kind(self) -> LLVMTypeKind {
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub fn vector(self, lanes: u32) -> Type<'m> {
        Type::new(unsafe { LLVMVectorType(self.0, lanes) })
    }

    pub fn array(self, length: u64) -> Type<'m> {
        Type::new(unsafe { LLVMArrayType2(self.0, length) })
    }

    pub fn function(self, parameters: &[Type<'m>]) -> Type<'m> {
        let (parameters, count) = raw_slice(parameters);
        Type::new(unsafe { LLVMFunctionType(self.0, parameters, count, 0) })
    }

    /// The length of a vector.
    pub fn lanes(self) -> Option<u32> {
        let is_vector = self.kind() == LLVMTypeKind::LLVMVectorTypeKind;
        is_vector.then(|| unsafe { LLVMGetVectorSize(self.0) })
    }

    /// A vector's element, or the type itself.
    pub fn scalar(self) -> Type<'m> {
        self.lanes()
            .map_or(self, |_| Type::new(unsafe { LLVMGetElementType(self.0) }))
    }

    /// `scalar`, in as many lanes as this type has.
    pub fn with_scalar(self, scalar: Type<'m>) -> Type<'m> {
        self.lanes().map_or(scalar, |lanes| scalar.vector(lanes))
    }

    /// The width of a number, or of one lane of a vector.
    pub fn bits(self) -> u32 {
        let scalar = self.scalar();
        match scalar.kind() {
            LLVMTypeKind::LLVMIntegerTypeKind => unsafe { LLVMGetIntTypeWidth(scalar.0) },
            LLVMTypeKind::LLVMHalfTypeKind | LLVMTypeKind::LLVMBFloatTypeKind => 16,
            LLVMTypeKind::LLVMFloatTypeKind => 32,
            LLVMTypeKind::LLVMDoubleTypeKind => 64,
            kind => panic!("{kind:?} is not a number"),
        }
    }

    /// An integer or a float, or a vector of them.
    pub fn is_number(self) -> bool {
        use LLVMTypeKind::*;
        matches!(
            self.scalar().kind(),
            LLVMIntegerTypeKind
                | LLVMHalfTypeKind
                | LLVMBFloatTypeKind
                | LLVMFloatTypeKind
                | LLVMDoubleTypeKind
        )
    }

    pub fn address_space(self) -> u32 {
        assert_eq!(self.kind(), LLVMTypeKind::LLVMPointerTypeKind);
        unsafe { LLVMGetPointerAddressSpace(self.0) }
    }

    pub fn is_integer(self) -> bool {
        self.scalar().kind() == LLVMTypeKind::LLVMIntegerTypeKind
    }

    /// An integer, truncated or sign-extended to this type, in every lane.
    pub fn constant(self, value: i64) -> Value<'m> {
        assert!(self.is_integer());
        let unused = 64u32.saturating_sub(self.bits());
        let value = (value << unused) >> unused;
        self.splat(unsafe { LLVMConstInt(self.scalar().0, value as u64, 1) })
    }

    /// A number, rounded to this type, in every lane.
    pub fn real(self, value: f64) -> Value<'m> {
        assert!(!self.is_integer());
        self.splat(unsafe { LLVMConstReal(self.scalar().0, value) })
    }

    fn splat(self, scalar: LLVMValueRef) -> Value<'m> {
        Value::new(self.lanes().map_or(scalar, |lanes| unsafe {
            LLVMConstVector(vec![scalar; lanes as usize].as_mut_ptr(), lanes)
        }))
    }

    pub fn zero(self) -> Value<'m> {
        Value::new(unsafe { LLVMConstNull(self.0) })
    }

    /// Any value of the type. Unlike poison, it does not spread to the bits around it.
    pub fn undefined(self) -> Value<'m> {
        Value::new(unsafe { LLVMGetUndef(self.0) })
    }
}

impl<'m> Value<'m> {
    pub(super) fn new(raw: LLVMValueRef) -> Self {
        Value(raw, PhantomData)
    }

    pub fn ty(self) -> Type<'m> {
        Type::new(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn is_constant(self) -> bool {
        unsafe { LLVMIsConstant(self.0) != 0 }
    }

    pub fn is_instruction(self) -> bool {
        unsafe { !LLVMIsAInstruction(self.0).is_null() }
    }

    /// Whether it is the result of an intrinsic, named without suffixes.
    pub fn is_call_of(self, intrinsic: &str) -> bool {
        unsafe {
            !LLVMIsAIntrinsicInst(self.0).is_null()
                && LLVMGetIntrinsicID(LLVMGetCalledValue(self.0))
                    == LLVMLookupIntrinsicID(intrinsic.as_ptr().cast(), intrinsic.len())
        }
    }

    /// A term and a constant whose sum has the same low 32 bits as this integer.
    pub fn split_sum(self) -> (Value<'m>, u64) {
        use llvm_sys::LLVMOpcode::{LLVMAdd, LLVMSExt, LLVMTrunc, LLVMZExt};
        let (mut term, mut sum) = (self, 0_u64);
        // The limit keeps a long chain of sums from taking quadratic time.
        for _ in 0..8 {
            let operand = |index| Value::new(unsafe { LLVMGetOperand(term.0, index) });
            let opcode = || unsafe { LLVMGetInstructionOpcode(term.0) };
            let constant = match term.is_instruction().then(opcode) {
                Some(LLVMTrunc) => Some(0),
                Some(LLVMSExt | LLVMZExt) if operand(0).ty().bits() >= 32 => Some(0),
                Some(LLVMAdd) => operand(1).as_integer(),
                _ => None,
            };
            let Some(constant) = constant else { break };
            (term, sum) = (operand(0), sum.wrapping_add(constant));
        }
        (term, sum)
    }

    /// The value of a constant scalar integer, zero-extended.
    pub fn as_integer(self) -> Option<u64> {
        let fits = unsafe { !LLVMIsAConstantInt(self.0).is_null() }
            && self.ty().lanes().is_none()
            && self.ty().bits() <= 64;
        fits.then(|| unsafe { LLVMConstIntGetZExtValue(self.0) })
    }

    pub fn as_real(self) -> Option<f64> {
        let is_real =
            unsafe { !LLVMIsAConstantFP(self.0).is_null() } && self.ty().lanes().is_none();
        is_real.then(|| unsafe { LLVMConstRealGetDouble(self.0, &mut 0) })
    }

    /// The constant address `bytes` past this constant pointer.
    pub fn constant_offset(self, module: &'m Module, bytes: i64) -> Value<'m> {
        assert!(self.is_constant());
        let mut index = module.int(64).constant(bytes).0;
        Value::new(unsafe { LLVMConstGEP2(module.int(8).0, self.0, &mut index, 1) })
    }

    /// This constant pointer, as a flat one.
    pub fn constant_flat(self, module: &'m Module) -> Value<'m> {
        assert!(self.is_constant());
        Value::new(unsafe { LLVMConstPointerCast(self.0, module.pointer(0).0) })
    }
}
