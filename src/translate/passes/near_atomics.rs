//! Marks the atomics that are known to be in the GPU's own memory.
//!
//! Most GPUs cannot send every atomic across PCIe to managed or host memory, so there such an atomic
//! is a compare-and-swap loop unless it has a mark.

use crate::amdgpu::{Family, Gpu};
use crate::image::PointerParameter;
use crate::translate::analysis::origins::Origins;
use crate::translate::ir::*;
use std::sync::Arc;

pub const ALWAYS: &str = "refat::near";
/// It is near if the kernel was launched by the name of a near variant.
pub const IF_TOLD: &str = "refat::near_if_told";

fn would_gain(instruction: &Instruction, gpu: Gpu) -> bool {
    let form = &instruction.form;
    if !matches!(form.op(), Op::Atom | Op::Red)
        || form.space() == Some(Space::Shared)
        || form.has("sys")
    {
        return false;
    }
    let is_float = form.types().any(Type::is_float);
    match gpu.family {
        Family::Cdna3 | Family::Rdna4 => false,
        _ if !is_float => !form.has_any(&["add", "exch", "cas"]),
        Family::Cdna2 => form.has("add") && form.has_any(&["f32", "f64", "f16x2"]),
        Family::Rdna3 => form.has("add") && form.has("f32"),
        Family::Cdna1 | Family::Rdna2 => false,
    }
}

/// The atomics that can be marked, by their statements, each with the parameters that must then
/// point to the GPU's memory.
pub fn candidates(
    module: &Module,
    kernel: FunctionId,
    gpu: Gpu,
) -> Vec<(usize, Vec<PointerParameter>)> {
    let kernel = module.function(kernel);
    let origins = std::cell::LazyCell::new(|| Origins::new(kernel, &module.variables));
    let candidate = |(at, statement): (usize, &Statement)| {
        let atomic = statement.instruction().filter(|it| would_gain(it, gpu))?;
        Some((at, origins.parameters_behind(atomic.address()?)?))
    };
    kernel
        .body
        .iter()
        .enumerate()
        .filter_map(candidate)
        .collect()
}

/// The parameters that a launch must check before it picks a near variant.
pub fn pointers(module: &Module, kernel: FunctionId, gpu: Gpu) -> Vec<PointerParameter> {
    let mut all = Vec::from_iter(
        candidates(module, kernel, gpu)
            .into_iter()
            .flat_map(|it| it.1),
    );
    all.sort();
    all.dedup();
    all
}

pub fn mark(kernel: &mut Function, statement: usize, behind: &[PointerParameter]) {
    let mark = if behind.is_empty() { ALWAYS } else { IF_TOLD };
    if let Statement::Instruction(atomic) = &mut kernel.body[statement] {
        atomic.form = Arc::new(atomic.form.with_modifier(mark, &[]));
    }
}
