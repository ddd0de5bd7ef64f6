//! 16 × 16 products whose sums stay in AMD's layout, for the loops that `resident_sums` has found.
//!
//! B is the first factor, and its lines are so ordered that the two layouts differ by an order of
//! lanes and one trade: a bit of the register's number for a bit of the lane's.

use super::hardware::{MatrixUnit, from_bits, has_bit};
use super::*;
use crate::amdgpu::Family;
use crate::llvm::IntTest;
use Bit::*;

/// A bit of an element's coordinates.
#[derive(Clone, Copy, PartialEq)]
enum Bit {
    Row(u8),
    Column(u8),
    /// Of its quarter of a factor's line.
    Quarter(u8),
    Warp,
}

/// What each bit of a lane's number stands for, from the lowest up.
type Lanes<'a> = &'a [Bit];

const NVIDIA_SUMS: Lanes = &[Column(1), Column(2), Row(0), Row(1), Row(2), Warp];
const SUM: Type = Type::Float(32);

fn sum_lanes(family: Family) -> [Lanes<'static>; 2] {
    match family {
        Family::Rdna3 => [
            &NVIDIA_SUMS[..5],
            &[Row(0), Row(1), Row(2), Row(3), Column(1)],
        ],
        Family::Rdna4 => [
            &NVIDIA_SUMS[..5],
            &[Row(0), Row(1), Row(2), Row(3), Column(2)],
        ],
        _ => [
            NVIDIA_SUMS,
            &[Row(0), Row(1), Row(2), Row(3), Column(1), Column(2)],
        ],
    }
}

/// Two registers differ in the bit that only `to` has. The two results differ in the one that only
/// `from` has.
fn traded<'m>(
    l: &Lowerer<'_, 'm>,
    [x, y]: [Value<'m>; 2],
    from: Lanes,
    to: Lanes,
) -> [Value<'m>; 2] {
    let (b, lane) = (l.b, l.lane_in_wave());
    let only_in = |these: Lanes, those: Lanes| {
        let place = these.iter().position(|bit| !those.contains(bit));
        place.expect("the layouts differ in one bit") as u32
    };
    let (leaving, coming) = (only_in(from, to), only_in(to, from));
    let place = |bit| to.iter().position(|it| it == bit);
    let bits = from
        .iter()
        .map(|bit| place(bit).map_or(coming, |it| it as u32));
    let source = from_bits(b, lane, &Vec::from_iter(bits));
    let swapped = |bit, [x, y]: [Value<'m>; 2]| {
        let is_set = has_bit(b, lane, bit);
        [b.select(is_set, y, x), b.select(is_set, x, y)]
    };
    let offers = swapped(leaving, [x, y]);
    let read = |turn: usize| {
        Source::in_wave(b, b.xor(source, (turn as i64) << leaving)).read(offers[turn])
    };
    swapped(coming, [0, 1].map(read))
}

/// MFMA writes every lane of the wave. Without both warps, the sums keep NVIDIA's layout.
fn if_whole_wave<'m>(
    l: &mut Lowerer<'_, 'm>,
    whole: impl Fn(&Lowerer<'_, 'm>) -> Vec<Value<'m>>,
    part: impl Fn(&mut Lowerer<'_, 'm>) -> Lowered<Vec<Value<'m>>>,
) -> Lowered<Vec<Value<'m>>> {
    let b = l.b;
    if !l.is_paired() {
        return Ok(whole(l));
    }
    let running = b.intrinsic("llvm.amdgcn.ballot", &[b.int(64)], &[b.truth(true)]);
    let sums = l.either(b.test(running, IntTest::Eq, -1), |l, is_whole| {
        Ok(b.record(&if is_whole { whole(l) } else { part(l)? }))
    })?;
    Ok(fields(b, sums, 8))
}

pub fn regroup<'m>(l: &mut Lowerer<'_, 'm>) -> Lowered {
    let [nvidia, amd] = sum_lanes(l.mode.gpu.family);
    let (from, to) = l.required_choice(&[("in", (nvidia, amd)), ("out", (amd, nvidia))])?;
    let sums = l.read_items(1, 8, SUM)?;
    let moved = |l: &Lowerer<'_, 'm>| {
        let mut moved = sums.clone();
        for at in [0, 1, 4, 5] {
            [moved[at], moved[at + 2]] = traded(l, [sums[at], sums[at + 2]], from, to);
        }
        moved
    };
    let sums = if_whole_wave(l, moved, |_| Ok(sums.clone()))?;
    write_fragment(l, &sums)
}

pub fn product<'m>(l: &mut Lowerer<'_, 'm>) -> Lowered {
    let arithmetic =
        l.required_choice(&[("f16", Arithmetic::Half), ("bf16", Arithmetic::Bfloat)])?;
    let (rows, columns) = (l.read_items(1, 4, WORD)?, l.read_items(2, 4, WORD)?);
    let product = Product {
        arithmetic,
        rows: vec![vec![rows[0], rows[2]], vec![rows[1], rows[3]]],
        columns: columns.chunks(2).map(<[_]>::to_vec).collect(),
    };
    let addends = l.read_items(3, 8, SUM)?;
    let unit = MatrixUnit::find(l, arithmetic).expect("the pass asks for a matrix unit");
    let sums = match l.is_paired() {
        true => by_mfma(l, unit, &product, &addends)?,
        false => by_wmma(l, unit, &product, &addends),
    };
    write_fragment(l, &sums)
}

fn by_wmma<'m>(
    l: &Lowerer<'_, 'm>,
    unit: MatrixUnit,
    product: &Product<'m>,
    addends: &[Value<'m>],
) -> Vec<Value<'m>> {
    let (b, arithmetic) = (l.b, product.arithmetic);
    let operand = |lines: &[Vec<_>], tile_bit, line_bits| {
        let words = |k: usize| unit.line_of(l, [lines[0][k], lines[1][k]], tile_bit, line_bits);
        unit.operands(b, &[0, 1].map(words), arithmetic)[0]
    };
    let columns = match l.mode.gpu.family {
        Family::Rdna3 => operand(&product.columns, 3, [1, 0, 2]),
        _ => operand(&product.columns, 2, [0, 1, 3]),
    };
    let factors = [columns, operand(&product.rows, 3, [0, 1, 2])];
    let sums = unit.wmma(b, arithmetic, factors, b.vector(addends));
    (0..8).map(|index| b.lane(sums, index)).collect()
}

/// Each warp's product takes the whole wave, and four of the eight registers.
fn by_mfma<'m>(
    l: &mut Lowerer<'_, 'm>,
    unit: MatrixUnit,
    product: &Product<'m>,
    addends: &[Value<'m>],
) -> Lowered<Vec<Value<'m>>> {
    const REGISTERS_OF_WARPS: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];
    let b = l.b;
    l.tiles.forget_unless_in(b.current_block());
    // These come before the branch, so that later products can use them too.
    let mut operands = |side: usize, lines: &[Vec<_>], line: fn(u8) -> Bit, order: [u8; 4]| {
        let from = [Quarter(0), Quarter(1), line(0), line(1), line(2), Warp];
        let to = [&order.map(line)[..], &from[..2]].concat();
        let words = [0, 1].map(|k| {
            let tiles = [lines[0][k], lines[1][k]];
            let known = l.tiles.traded[side].get(&tiles).copied();
            let words = known.unwrap_or_else(|| traded(l, tiles, &from, &to));
            *l.tiles.traded[side].entry(tiles).or_insert(words)
        });
        [0, 1].map(|warp| unit.operands(b, &words.map(|it| vec![it[warp]]), product.arithmetic)[0])
    };
    let rows = operands(0, &product.rows, Row, [0, 1, 2, 3]);
    let columns = operands(1, &product.columns, Column, [0, 3, 1, 2]);
    let whole = |_: &Lowerer<'_, 'm>| {
        let mut sums = addends.to_vec();
        for (warp, places) in REGISTERS_OF_WARPS.into_iter().enumerate() {
            let own = b.vector(&places.map(|place| addends[place]));
            let own = unit.mfma(b, [columns[warp], rows[warp]], own);
            for (index, place) in (0..).zip(places) {
                sums[place] = b.lane(own, index);
            }
        }
        sums
    };
    let sums = if_whole_wave(l, whole, |l| {
        let terms = product.by_shared_exchange(l)?.into_iter().zip(addends);
        Ok(terms.map(|(sum, &addend)| b.fadd(sum, addend)).collect())
    });
    l.tiles.block = Some(b.current_block());
    sums
}
