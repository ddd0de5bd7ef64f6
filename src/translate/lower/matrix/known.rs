//! What a function's earlier matrix instructions have found out, so that later ones exchange less.

use super::*;
use crate::llvm::Block;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct KnownTiles<'m> {
    /// The tiles that were read from memory without being transposed.
    pub(super) loaded: FxHashMap<Value<'m>, Loaded<'m>>,
    /// Tiles that were exchanged for MFMA, by their side of the product. They hold at the end of
    /// `block`, which only earlier products lead to.
    pub(super) gathered: [FxHashMap<Value<'m>, Value<'m>>; 2],
    pub(super) block: Option<Block<'m>>,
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
    /// On RDNA, the address of a line of the tile at `place`.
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
