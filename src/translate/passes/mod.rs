//! The rewrites of the IR, in the order that they run.
//!
//! [`normalise`] gives the form that lowering reads, and finds what is wrong with the input.
//! [`prepare`] runs on each piece. The public ones depend on the variant of a kernel being compiled.

mod anchor_locals;
mod deparamize;
mod exits;
mod explicit_memory;
mod infer_spaces;
mod interrupt_spins;
pub mod near_atomics;
mod place_shared;
pub mod resident_sums;
pub mod software_barriers;
pub mod software_shared;
pub mod stretches;
#[cfg(test)]
mod tests;
mod unsized_arrays;
mod widen_constants;

use super::analysis::reach::CallGraph;
use super::convergence::loop_forms;
use super::ir::*;

/// Runs one pass, and in tests and debug builds the verifier after it.
fn run(name: &str, module: &mut Module, phase: Phase, pass: impl FnOnce(&mut Module)) {
    pass(module);
    verify_after(name, module, &module.functions, phase);
}

fn each(pass: fn(&mut Function)) -> impl Fn(&mut Module) {
    move |module| module.functions.iter_mut().for_each(pass)
}

fn each_with_variables(pass: fn(&mut Function, &[Variable])) -> impl Fn(&mut Module) {
    move |module| {
        for function in &mut module.functions {
            pass(function, &module.variables);
        }
    }
}

/// For a program as its author wrote it. A piece has been through this, and is only normalised.
pub fn admit(module: &mut Module) {
    run(
        "widen_constants",
        module,
        Phase::Parsed,
        widen_constants::run,
    );
    normalise(module);
}

/// Leaves its own output unchanged.
pub fn normalise(module: &mut Module) {
    run("deparamize", module, Phase::Parsed, each(deparamize::run));
    run(
        "explicit_memory",
        module,
        Phase::Parsed,
        each_with_variables(explicit_memory::run),
    );
    run(
        "unsized_arrays",
        module,
        Phase::Normalised,
        each(unsized_arrays::run),
    );
}

pub fn prepare(module: &mut Module) {
    let graph = CallGraph::new(module);
    let mut run = |name, pass: &dyn Fn(&mut Module)| run(name, module, Phase::Accepted, pass);
    run("exits", &|module| exits::run(module, &graph));
    run("infer_spaces", &|module| infer_spaces::run(module, &graph));
    run("anchor_locals", &each_with_variables(anchor_locals::run));
    run("place_shared", &place_shared::run);
    run("loop_forms", &|module| loop_forms::run(module, &graph));
    run("interrupt_spins", &|module| {
        interrupt_spins::run(module, &graph)
    });
}

/// A call of a function of the support library, without its results.
pub fn support_call(
    module: &Module,
    name: &str,
    arguments: impl IntoIterator<Item = Operand>,
) -> Instruction {
    let callee = module
        .function_named(name)
        .expect("the support library is linked in");
    Instruction::new(
        "call",
        [
            Operand::list([]),
            Operand::Symbol(Symbol::Function(callee), 0),
            Operand::list(arguments),
        ],
        0,
    )
}

/// Makes each thread of a kernel run an instruction as it ends.
fn before_leaving(kernel: &mut Function, last: &Instruction) {
    kernel.rewrite(|_, instruction, out| {
        if instruction.effects().flow == Flow::Leaves {
            out.push(last.clone().guarded(instruction.guard));
        }
        out.push(instruction);
    });
}
