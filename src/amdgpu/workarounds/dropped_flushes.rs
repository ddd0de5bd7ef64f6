//! The optimiser ignores that arithmetic flushes. It drops `x * 1` and `x - 0`, however late it finds
//! the constant, and `x + 0` where `x` is no -0 but may flush to one. It turns `c ? x + y : x` into
//! `x + (c ? y : -0)`. So while it runs, results and terms are flushed explicitly, and afterwards that
//! is kept only where the arithmetic has gone.

use super::values::flushes;
use super::{Cure, Gpu};
use crate::amdgpu::codegen::is_float_arithmetic;
use crate::llvm::{Binary, Cast, Module, Opcode, Value};

pub const CURE: Cure = Cure::Around(add, remove);

const FLUSH: &str = "llvm.canonicalize";

fn add(b: &Module, _: Gpu) {
    for function in b.functions().filter(|&function| flushes(function)) {
        let at_risk = function.instructions().filter(|&it| may_pass_subnormal(it));
        for result in Vec::from_iter(at_risk) {
            b.wrap(result, || b.math(FLUSH, &[result]));
            let is_sum = result.opcode() != Opcode::Binary(Binary::FMul);
            for (index, term) in Vec::from_iter(result.operands().enumerate()) {
                // Nothing is known of what was loaded.
                if is_sum && !is_flushed(term) && origin(term).opcode() != Opcode::Load {
                    b.insert_before(result);
                    b.set_operand(result, index, b.math(FLUSH, &[term]));
                }
            }
        }
    }
}

fn remove(b: &Module, _: Gpu) {
    for flush in b.calls_of(FLUSH) {
        let is_done_anyway = is_float_arithmetic(flush.operand(0))
            || (flush.ty().bits() == 32 && flush.users().all(is_float_arithmetic));
        if is_done_anyway && flushes(flush.block().function()) {
            b.replace(flush, flush.operand(0));
        }
    }
}

fn origin(mut operand: Value<'_>) -> Value<'_> {
    while matches!(operand.opcode(), Opcode::Cast(Cast::Bits) | Opcode::Negate) {
        operand = operand.operand(0);
    }
    operand
}

fn is_flushed(operand: Value<'_>) -> bool {
    let origin = origin(operand);
    // Lowering flushes constants.
    origin.is_constant()
        || ((is_float_arithmetic(origin) || origin.is_call_of(FLUSH))
            && origin.ty() == operand.ty())
}

fn may_pass_subnormal(value: Value<'_>) -> bool {
    let always_changes = |operand: Value<'_>| {
        let real = operand.as_real();
        real.is_some_and(|real| real != 0.0 && real.abs() != 1.0)
    };
    is_float_arithmetic(value)
        && value.ty().bits() == 32
        && !value.operands().all(is_flushed)
        && !(value.operands().len() == 2 && value.operands().any(always_changes))
}
