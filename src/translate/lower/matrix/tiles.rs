//! `ldmatrix`, `stmatrix` and `movmatrix`, which move tiles of eight by eight 16-bit elements.

use super::known::{Lines, Loaded};
use super::*;
use crate::translate::ir::Space;

/// Takes what the three have in common, and gives whether the tiles are transposed.
fn take_form(l: &mut Lowerer<'_, '_>) -> Lowered<bool> {
    take_sync(l)?;
    l.required(&["m8n8"])?;
    l.one_of(&[Type::Bits(16)])?;
    Ok(l.flag("trans"))
}

/// The rows of an instruction's tiles. Lane `8i + g` gives the address of row `g` of tile `i`.
struct Rows<'m> {
    /// For each tile, this lane's word in memory, or its two halves if the tile is transposed.
    pieces: Vec<Value<'m>>,
    /// This lane's address without its constant terms, so that nearby tiles share their exchanges.
    register: Value<'m>,
    constant: Value<'m>,
}

impl<'m> Rows<'m> {
    fn take(
        l: &mut Lowerer<'_, 'm>,
        address: usize,
        space: Option<Space>,
        transposes: bool,
    ) -> Lowered<Self> {
        let (b, lane) = (l.b, l.lane());
        let count = l.required_choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let (line, quarter) = (b.lshr(lane, 2), b.and(lane, 3));
        let (row, within, bytes) = match transposes {
            true => (b.shl(quarter, 1), b.shl(line, 1), 2),
            false => (line, b.shl(quarter, 2), 4),
        };
        let row = Source::in_warp(l, row);
        // In the pool, a shared address is not the low half of the generic one.
        let noted = l
            .tiles
            .address_of(l.instruction)
            .filter(|_| l.unit.pool.is_none());
        let mut parts =
            noted.map(|(slot, constant)| (b.load(b.int(32), slot, 4), b.u32(constant as u32)));
        let piece = |lanes: u32| {
            l.shared_pointer(address, space, bytes, |own| {
                let (register, constant) = *parts.get_or_insert_with(|| {
                    let (term, constant) = own.split_sum();
                    (b.unsigned(term, 32), b.u32(constant as u32))
                });
                b.add(b.add(row.plus(lanes).read(register), within), constant)
            })
        };
        let rows = (0..count).flat_map(|tile| (0..4 / bytes).map(move |half| 8 * tile + half));
        let pieces = rows.map(piece).collect::<Lowered<_>>()?;
        let (register, constant) = parts.expect("there is a tile");
        Ok(Rows {
            pieces,
            register,
            constant,
        })
    }
}

fn transposed<'m>(l: &Lowerer<'_, 'm>, tile: Value<'m>) -> Value<'m> {
    let (b, lane) = (l.b, l.lane());
    let source = Source::in_warp(l, b.or(b.shl(b.and(lane, 3), 3), b.lshr(lane, 3)));
    // Even rows take the low halves of the two words, and odd rows the high.
    let bytes = b.choose(
        b.test(b.and(lane, 4), llvm::IntTest::Eq, 0),
        0x0504_0100,
        b.u32(0x0706_0302),
    );
    b.intrinsic(
        "llvm.amdgcn.perm",
        &[],
        &[source.plus(4).read(tile), source.read(tile), bytes],
    )
}

pub fn load(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, transposes, space) = (l.b, take_form(l)?, l.space());
    let rows = Rows::take(l, 1, space, transposes)?;
    if transposes {
        let tile = |halves: &[_]| {
            b.packed(b.vector(&[0, 1].map(|half| b.load(b.int(16), halves[half], 2))))
        };
        return write_fragment(l, &Vec::from_iter(rows.pieces.chunks(2).map(tile)));
    }
    let load = |&word| b.load(b.int(32), word, 4);
    let tiles: Vec<_> = rows.pieces.iter().map(load).collect();
    if l.unit.pool.is_none() {
        let start = l.shared_pointer(1, space, 16, |_| rows.constant)?;
        for (index, &tile) in (0..).zip(&tiles) {
            let loaded = Loaded {
                first: tiles[0],
                align: 16,
                start,
                lines: Lines::Listed(rows.register),
                place: b.u32(8 * index),
            };
            l.tiles.loaded.insert(tile, loaded);
        }
    }
    write_fragment(l, &tiles)
}

pub fn store(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (transposes, space) = (take_form(l)?, l.space());
    let words = Rows::take(l, 0, space, false)?.pieces;
    let tiles = l.read_items(1, words.len() as u32, WORD)?;
    l.warp_barrier();
    for (tile, word) in tiles.into_iter().zip(words) {
        l.b.store(
            if transposes {
                transposed(l, tile)
            } else {
                tile
            },
            word,
            4,
        );
    }
    l.warp_barrier();
    Ok(())
}

pub fn transpose(l: &mut Lowerer<'_, '_>) -> Lowered {
    if !take_form(l)? {
        return Err(l.no_translation());
    }
    let tile = l.read(1, WORD)?;
    l.write(0, transposed(l, tile))
}
