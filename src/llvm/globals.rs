//! Functions and variables, with their linkage and attributes.
//!
//! SAFETY, for every block here: a handle is valid for as long as it borrows its module, and
//! `checked` confirms the kind of value that a call needs.

use super::{Block, Module, Type, UNNAMED, Value, c_string};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv, LLVMLinkage, LLVMVisibility};
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Internal,
    /// Seen by the loader, and bound within the code object. Hidden symbols would be lost.
    Protected,
}

fn checked(
    value: Value<'_>,
    is_a: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
) -> LLVMValueRef {
    let raw = unsafe { is_a(value.0) };
    assert!(!raw.is_null(), "the wrong kind of LLVM value");
    raw
}

fn set_visibility(global: LLVMValueRef, visibility: Visibility) {
    match visibility {
        Visibility::Internal => unsafe { LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage) },
        Visibility::Protected => unsafe {
            LLVMSetVisibility(global, LLVMVisibility::LLVMProtectedVisibility)
        },
    }
}

impl Module {
    pub fn add_function<'m>(&'m self, name: &str, ty: Type<'m>) -> Value<'m> {
        let function = unsafe { LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty.0) };
        set_visibility(function, Visibility::Internal);
        Value::new(function)
    }

    pub fn add_kernel<'m>(&'m self, name: &str, ty: Type<'m>) -> Value<'m> {
        let kernel = unsafe { LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty.0) };
        unsafe { LLVMSetFunctionCallConv(kernel, LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32) };
        set_visibility(kernel, Visibility::Protected);
        Value::new(kernel)
    }

    pub fn parameter<'m>(&'m self, function: Value<'m>, index: usize) -> Value<'m> {
        let function = checked(function, LLVMIsAFunction);
        assert!(index < unsafe { LLVMCountParams(function) } as usize);
        Value::new(unsafe { LLVMGetParam(function, index as u32) })
    }

    pub fn add_block<'m>(&'m self, function: Value<'m>) -> Block<'m> {
        let function = checked(function, LLVMIsAFunction);
        let block = unsafe { LLVMAppendBasicBlockInContext(self.context, function, UNNAMED) };
        Block(block, PhantomData)
    }

    /// Sets one of LLVM's own attributes, such as `nounwind`, on a function or a call.
    pub fn mark(&self, function_or_call: Value<'_>, name: &str) {
        let attribute = unsafe { LLVMCreateEnumAttribute(self.context, attribute_kind(name), 0) };
        let index = LLVMAttributeFunctionIndex;
        if function_or_call.is_instruction() {
            let call = checked(function_or_call, LLVMIsACallInst);
            unsafe { LLVMAddCallSiteAttribute(call, index, attribute) };
        } else {
            let function = checked(function_or_call, LLVMIsAFunction);
            unsafe { LLVMAddAttributeAtIndex(function, index, attribute) };
        }
    }

    /// Says that a call writes no memory that the module's code reads.
    pub fn hide_writes(&self, call: Value<'_>) {
        /// `memory(read, inaccessiblemem: readwrite)`, with two bits for each kind of memory.
        const EFFECTS: u64 = 0b01_01_11_01;
        let call = checked(call, LLVMIsACallInst);
        unsafe {
            let attribute =
                LLVMCreateEnumAttribute(self.context, attribute_kind("memory"), EFFECTS);
            LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn set_attribute(&self, function: Value<'_>, key: &str, value: &str) {
        let (function, index) = (
            checked(function, LLVMIsAFunction),
            LLVMAttributeFunctionIndex,
        );
        unsafe {
            let (key_length, value_length) = (key.len() as u32, value.len() as u32);
            let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
            let attribute =
                LLVMCreateStringAttribute(self.context, key, key_length, value, value_length);
            LLVMAddAttributeAtIndex(function, index, attribute);
        }
    }

    /// Makes a kernel's pointer parameter stand for `bytes` bytes of its argument buffer.
    pub fn pass_by_reference(&self, kernel: Value<'_>, index: usize, bytes: u64, align: u32) {
        let (kernel, index) = (checked(kernel, LLVMIsAFunction), index as u32 + 1);
        let pointee = self.byte_array(bytes).0;
        unsafe {
            let by_reference =
                LLVMCreateTypeAttribute(self.context, attribute_kind("byref"), pointee);
            let align =
                LLVMCreateEnumAttribute(self.context, attribute_kind("align"), align.into());
            LLVMAddAttributeAtIndex(kernel, index, by_reference);
            LLVMAddAttributeAtIndex(kernel, index, align);
        }
    }

    /// Declares a variable. [`Module::initialise`] turns that into a definition.
    pub fn add_variable<'m>(
        &'m self,
        name: &str,
        ty: Type<'m>,
        address_space: u32,
        align: u32,
        visibility: Visibility,
    ) -> Value<'m> {
        let name = c_string(name);
        let raw =
            unsafe { LLVMAddGlobalInAddressSpace(self.raw, ty.0, name.as_ptr(), address_space) };
        unsafe { LLVMSetAlignment(raw, align) };
        set_visibility(raw, visibility);
        Value::new(raw)
    }

    /// `by_host` says that the value may have been replaced before any kernel runs.
    pub fn initialise<'m>(&'m self, variable: Value<'m>, value: Value<'m>, by_host: bool) {
        let variable = checked(variable, LLVMIsAGlobalVariable);
        unsafe {
            LLVMSetInitializer(variable, checked(value, LLVMIsAConstant));
            LLVMSetExternallyInitialized(variable, by_host.into());
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
    assert_ne!(kind, 0, "LLVM has no attribute {name}");
    kind
}
