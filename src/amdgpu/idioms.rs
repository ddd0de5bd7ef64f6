//! Cheaper forms of common code. They are written once the optimiser is done, since it would undo them.

use super::Gpu;
use super::workarounds::hidden;
use crate::llvm::{Binary, Cast, FloatTest, IntTest, Module, Opcode, Value};

pub fn simplify(b: &Module, gpu: Gpu) {
    plain_conversions(b);
    for instruction in b.instructions() {
        let cheaper = match instruction.opcode() {
            Opcode::Binary(Binary::Or) => rotation(b, instruction),
            Opcode::CompareFloats(test) if !gpu.is_wave64() => nan_test(b, instruction, test),
            _ => None,
        };
        if let Some(cheaper) = cheaper {
            b.replace(instruction, cheaper);
        }
    }
}

/// AMD's conversions to 32-bit integers saturate and give 0 for a NaN, but LLVM does not know it.
fn plain_conversions(b: &Module) {
    for (name, cast) in [
        ("llvm.fptosi.sat.i32.", Cast::ToSigned),
        ("llvm.fptoui.sat.i32.", Cast::ToUnsigned),
    ] {
        for call in b.calls_of(name) {
            b.insert_before(call);
            // Where the code generator can fold a plain conversion, it takes it to be in range.
            let source = hidden(b, call.operand(0));
            b.replace(call, b.freeze(b.cast(cast, source, call.ty())));
        }
    }
}

/// nvcc folds the left shift of a rotated product into a second product, as in most hash functions.
fn rotation<'m>(b: &'m Module, or: Value<'m>) -> Option<Value<'m>> {
    let with_constant = |value: Value<'m>, operation| {
        let is_it = value.opcode() == Opcode::Binary(operation) && value.ty() == b.int(32);
        let constant = is_it.then(|| value.operand(1).as_integer())??;
        Some((value.operand(0), constant as u32))
    };
    [0, 1].into_iter().find_map(|side| {
        let (product, right) = with_constant(or.operand(side), Binary::LShr)?;
        let (factor, constant) = with_constant(product, Binary::Mul)?;
        let shifted = (1..32).contains(&right).then(|| constant << (32 - right))?;
        (with_constant(or.operand(1 - side), Binary::Mul)? == (factor, shifted)).then(|| {
            b.insert_before(or);
            b.math("llvm.fshr", &[product, product, b.u32(right)])
        })
    })
}

/// RDNA compares doubles at a sixteenth of the rate of 64-bit integers, or less.
fn nan_test<'m>(b: &'m Module, comparison: Value<'m>, test: FloatTest) -> Option<Value<'m>> {
    let test = match test {
        FloatTest::Unordered => IntTest::Ugt,
        FloatTest::Ordered => IntTest::Ule,
        _ => return None,
    };
    let [value, other] = [0, 1].map(|index| comparison.operand(index));
    (value.ty() == b.float(64) && (other == value || other == value.ty().zero())).then(|| {
        b.insert_before(comparison);
        let magnitude = b.and(b.bits_of(value), i64::MAX);
        b.test(magnitude, test, f64::INFINITY.to_bits() as i64)
    })
}
