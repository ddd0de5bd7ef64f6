//! Kernels that differ only in names, as templates do whose arguments do not reach the code.

use crate::translate::ir::*;
use crate::translate::parse::RESERVED_SHARED;
use rustc_hash::FxHashMap;

/// Gives equal fingerprints to kernels that can run each other's code.
pub struct Fingerprints<'a> {
    module: &'a Module,
    /// For each function met so far, the hash of its anonymous text and the symbols in that.
    shapes: FxHashMap<FunctionId, (blake3::Hash, Vec<Symbol>)>,
}

impl<'a> Fingerprints<'a> {
    pub fn new(module: &'a Module) -> Self {
        let shapes = FxHashMap::default();
        Fingerprints { module, shapes }
    }

    /// The kernel must not use function pointers, which tell equal functions apart.
    pub fn of(&mut self, kernel: FunctionId) -> blake3::Hash {
        let module = self.module;
        let mut hasher = blake3::Hasher::new();
        // One numbering for the kernel and its callees shows which of them share a variable.
        let mut met = vec![Symbol::Function(kernel)];
        let mut numbers = FxHashMap::from_iter([(met[0], 0)]);
        let mut done = 0;
        while let Some(&symbol) = met.get(done) {
            done += 1;
            let id = match symbol {
                Symbol::Function(id) if !module.function(id).origin.is_support => id,
                _ => {
                    hasher.update(identity(module, symbol).as_bytes());
                    continue;
                }
            };
            let (text, symbols) = self.shapes.entry(id).or_insert_with(|| {
                let (text, symbols) = Printer::anonymous(module, module.function(id));
                (blake3::hash(text.as_bytes()), symbols)
            });
            hasher.update(b"function").update(text.as_bytes());
            for &symbol in &*symbols {
                let number = numbers.entry(symbol).or_insert_with(|| {
                    met.push(symbol);
                    met.len() - 1
                });
                hasher.update(&number.to_le_bytes());
            }
        }
        hasher.finalize()
    }
}

/// Each block has its own static shared variables, so any of the same layout will do.
fn identity(module: &Module, symbol: Symbol) -> String {
    match symbol.variable(&[], &module.variables) {
        Some(variable)
            if variable.space == Space::Shared
                && !variable.origin.is_support
                && variable.origin.name != RESERVED_SHARED =>
        {
            let layout = (variable.size, variable.align, variable.is_dynamic_shared());
            format!("shared{layout:?}")
        }
        _ => format!("{symbol:?}"),
    }
}
