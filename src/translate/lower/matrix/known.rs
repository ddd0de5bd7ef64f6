//! What a function's earlier matrix instructions have found out, so that later ones exchange less.

use super::*;
use crate::llvm::Block;
use crate::translate::ir::{Function, Instruction, Operand, Register, Statement, registers_of};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct KnownTiles<'m> {
    /// The tiles that were read from memory without being transposed.
    pub(super) loaded: FxHashMap<Value<'m>, Loaded<'m>>,
    /// Tiles that were exchanged for MFMA, by their side of the product. They hold at the end of
    /// `block`, which only earlier products lead to.
    pub(super) gathered: [FxHashMap<Value<'m>, Value<'m>>; 2],
    /// The same, for pairs of tiles that became one operand for each warp.
    pub(super) traded: [FxHashMap<[Value<'m>; 2], [Value<'m>; 2]>; 2],
    pub(super) block: Option<Block<'m>>,
    /// The addresses of `ldmatrix` that are written in one place. Past that place, each is the sum
    /// of what a stack slot holds and a constant.
    addresses: FxHashMap<Register, Option<(Value<'m>, u64)>>,
    /// For each `ldmatrix`, the register that has its address in its low 32 bits.
    origins: FxHashMap<*const Instruction, Register>,
}

/// The register of an `ldmatrix`'s address, or the generic one that it has just been made from.
fn origin(load: &Instruction, previous: &Statement) -> Option<Register> {
    let register = load.address()?.register?;
    if let Statement::Instruction(cast) = previous
        && cast.op() == Op::Cvta
        && cast.guard.is_none()
        && cast.form.has_any(&["to"])
        && cast.form.has_any(&["shared"])
        && let [Operand::Register(shared), Operand::Register(generic)] = cast.operands[..]
        && shared == register
    {
        return Some(generic);
    }
    Some(register)
}

impl<'m> KnownTiles<'m> {
    pub(super) fn forget_unless_in(&mut self, block: Block<'m>) {
        if self.block != Some(block) {
            (self.gathered, self.traded) = Default::default();
        }
    }

    /// The slot and the constant that make up an instruction's address.
    pub(super) fn address_of(&self, load: &Instruction) -> Option<(Value<'m>, u64)> {
        *self
            .addresses
            .get(self.origins.get(&std::ptr::from_ref(load))?)?
    }

    pub fn new(function: &Function) -> Self {
        let with_origin = |pair: &[Statement]| match &pair[1] {
            Statement::Instruction(load) if load.op() == Op::Ldmatrix => Some((
                std::ptr::from_ref::<Instruction>(load),
                origin(load, &pair[0])?,
            )),
            _ => None,
        };
        let origins: FxHashMap<_, _> = function.body.windows(2).filter_map(with_origin).collect();
        let mut writes: FxHashMap<_, u32> = origins.values().map(|&origin| (origin, 0)).collect();
        if !writes.is_empty() {
            let mut count = |register| _ = writes.entry(register).and_modify(|count| *count += 1);
            registers_of(&function.inputs).for_each(&mut count);
            for instruction in function.instructions() {
                instruction.for_each_written(&mut count);
            }
        }
        writes.retain(|_, count| *count == 1);
        KnownTiles {
            addresses: writes
                .into_keys()
                .map(|register| (register, None))
                .collect(),
            origins,
            ..Default::default()
        }
    }
}

impl<'m> Lowerer<'_, 'm> {
    /// nvcc computes addresses long before their loop, and by then their terms are out of sight.
    pub fn note_tile_address(&mut self, register: Register, value: Value<'m>) {
        if self.tiles.addresses.contains_key(&register) {
            let b = self.b;
            let (term, constant) = b.packed(value).split_sum();
            let slot = self.stack_slot(b.int(32), 4);
            b.store(b.unsigned(term, 32), slot, 4);
            self.tiles
                .addresses
                .insert(register, Some((slot, constant)));
        }
    }
}

/// Where a tile lay in memory, with 16 bytes in each line.
#[derive(Clone, Copy)]
pub struct Loaded<'m> {
    /// The first load of its instruction. Memory may have changed anywhere after that instruction.
    pub first: Value<'m>,
    /// The bytes that each line is aligned to.
    pub align: u32,
    pub start: Value<'m>,
    pub lines: Lines<'m>,
    /// What tells it from its instruction's other tiles.
    pub place: Value<'m>,
}

#[derive(Clone, Copy)]
pub enum Lines<'m> {
    /// Lane `place + g` has the distance from `start` to line `g` in this register.
    Listed(Value<'m>),
    /// They are this many bytes apart, and a lane's own word is `place` bytes past `start`.
    Strided(Value<'m>),
}

impl<'m> Loaded<'m> {
    /// In a warp that has its wave to itself, the address of a line of the tile at `place`.
    pub fn line(&self, l: &Lowerer<'_, 'm>, place: Value<'m>, line: Value<'m>) -> Value<'m> {
        let (b, lane) = (l.b, l.lane());
        let distance = match self.lines {
            Lines::Listed(register) => Source::in_wave(b, b.or(line, place)).read(register),
            Lines::Strided(pitch) => {
                let wide = |value| b.resize(value, pitch.ty().bits(), true);
                let down = b.mul(wide(b.sub(line, b.lshr(lane, 2))), pitch);
                b.add(b.sub(down, wide(b.shl(b.and(lane, 3), 2))), place)
            }
        };
        b.offset(self.start, distance)
    }
}
