//! Loads of data that no other thread writes while the kernel runs.
//!
//! Programs often overwrite what they read this way, so such a load may move up but never down.
//! LLVM's `invariant.load` allows both, and so is granted only to the pass that joins loads.

use crate::llvm::{Module, Opcode, Value};

/// A scope that nothing is said to be apart from. Unlike other marks, it survives when loads merge.
const MARK: &str = "alias.scope";
const INVARIANT: &str = "invariant.load";

pub fn mark_read_only<'m>(module: &'m Module, load: Value<'m>) {
    let name = module.metadata_text("read only");
    let scope = module.metadata(&[name, module.metadata(&[name])]);
    module.annotate(load, MARK, &[scope]);
}

pub fn is_read_only(module: &Module, instruction: Value<'_>) -> bool {
    instruction.opcode() == Opcode::Load && module.is_annotated(instruction, MARK)
}

fn marked(module: &Module) -> impl Iterator<Item = Value<'_>> {
    let all = module.instructions().into_iter();
    all.filter(|&each| is_read_only(module, each))
}

/// Lets them pass any store.
pub fn release(module: &Module) {
    marked(module).for_each(|load| module.annotate(load, INVARIANT, &[]));
}

/// Keeps them before later stores. From a uniform address they may still be scalar loads.
pub fn confine(module: &Module) {
    for load in marked(module) {
        module.remove_annotation(load, INVARIANT);
        module.annotate(load, "amdgpu.noclobber", &[]);
    }
}

/// How many of the loads that follow a store are told apart from it, in runs between stores.
const LOOKAHEAD: usize = 32;

/// Lets the scheduler issue them ahead of the earlier stores of their block, and of those alone.
pub fn expedite(module: &Module) {
    let domain = module.metadata(&[module.metadata_text("order")]);
    let mut count = 0;
    for block in module.functions().flat_map(|function| function.blocks()) {
        // The scopes of the runs of loads that are still to come, the nearest last.
        let (mut scopes, mut is_in_run) = (Vec::new(), false);
        for access in Vec::from_iter(block.instructions()).into_iter().rev() {
            match access.opcode() {
                Opcode::Load if module.is_annotated(access, MARK) => {
                    if !std::mem::replace(&mut is_in_run, true) {
                        count += 1;
                        scopes.push(
                            module.metadata(&[module.metadata_text(&count.to_string()), domain]),
                        );
                    }
                    module.annotate(access, MARK, &scopes[scopes.len() - 1..]);
                }
                Opcode::Store if !scopes.is_empty() => {
                    is_in_run = false;
                    module.annotate(
                        access,
                        "noalias",
                        &scopes[scopes.len().saturating_sub(LOOKAHEAD)..],
                    );
                }
                _ => {}
            }
        }
    }
}
