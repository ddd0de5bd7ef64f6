//! A product on AMD's matrix units, with exchanges to and from their layouts.
//!
//! Each instruction multiplies 16 lines by 16, and lane `l` supplies line `l % 16` of both factors.
//! A line of the second factor gives its sums to the lanes that supplied it. Where half of a wave
//! never runs, each group of four lanes multiplies its own four lines by four instead.

use super::*;
use crate::amdgpu::Family;
use crate::llvm::IntTest;
use crate::translate::lower::warp::ROW_XOR;

#[derive(Clone, Copy)]
pub struct MatrixUnit {
    family: Family,
    intrinsic: &'static str,
    /// How many tiles along `k` one instruction takes; in groups of four lanes, how many words.
    depth: usize,
}

impl MatrixUnit {
    pub fn find(l: &Lowerer<'_, '_>, arithmetic: Arithmetic) -> Option<MatrixUnit> {
        use {Arithmetic::*, Family::*};
        let family = l.mode.gpu.family;
        let (intrinsic, depth) = match (family, arithmetic) {
            (Rdna3 | Rdna4, Half) => ("llvm.amdgcn.wmma.f32.16x16x16.f16", 2),
            (Rdna3 | Rdna4, Bfloat) => ("llvm.amdgcn.wmma.f32.16x16x16.bf16", 2),
            (Rdna3 | Rdna4, Bytes(_)) => ("llvm.amdgcn.wmma.i32.16x16x16.iu8", 1),
            // MFMA also writes the idle lanes, where a caller may keep scalar registers.
            (Cdna2 | Cdna3, _) if l.mode.wave_per_warp && l.function.is_kernel => {
                match arithmetic {
                    Half => ("llvm.amdgcn.mfma.f32.4x4x4f16", 2),
                    Bfloat => ("llvm.amdgcn.mfma.f32.4x4x4bf16.1k", 2),
                    Single => ("llvm.amdgcn.mfma.f32.4x4x1f32", 1),
                    Bytes([true, true]) => ("llvm.amdgcn.mfma.i32.4x4x4i8", 1),
                    _ => return None,
                }
            }
            _ if l.mode.wave_per_warp => return None,
            (Cdna2 | Cdna3, Half) => ("llvm.amdgcn.mfma.f32.16x16x16f16", 2),
            (Cdna2 | Cdna3, Bfloat) => ("llvm.amdgcn.mfma.f32.16x16x16bf16.1k", 2),
            (Cdna2 | Cdna3, Single) => ("llvm.amdgcn.mfma.f32.16x16x4f32", 1),
            (Cdna2, Bytes([true, true])) => ("llvm.amdgcn.mfma.i32.16x16x16i8", 1),
            (Cdna3, Bytes([true, true])) => ("llvm.amdgcn.mfma.i32.16x16x32.i8", 2),
            _ => return None,
        };
        Some(MatrixUnit {
            family,
            intrinsic,
            depth,
        })
    }

    pub fn multiply<'m>(
        self,
        l: &mut Lowerer<'_, 'm>,
        product: &Product<'m>,
    ) -> Lowered<Vec<Value<'m>>> {
        let b = l.b;
        if !l.is_paired() {
            return Ok(self.by_whole_lines(l, product));
        }
        // MFMA writes every lane of the wave, so both of its warps must be here.
        let running = b.intrinsic("llvm.amdgcn.ballot", &[b.int(64)], &[b.truth(true)]);
        let routes = Routes::new(l);
        l.tiles.forget_unless_in(b.current_block());
        // These come before the branch, so that later products can use them too.
        let sides = [
            (0, &product.rows, routes.rows),
            (1, &product.columns, routes.columns),
        ];
        let factors = sides.map(|(side, lines, source)| {
            let known = &mut l.tiles.gathered[side];
            let operands = |line: &Vec<_>| {
                let gather = |&tile| vec![*known.entry(tile).or_insert_with(|| source.read(tile))];
                let tiles: Vec<_> = line.iter().map(gather).collect();
                self.operands(b, &tiles, product.arithmetic)
            };
            lines.iter().map(operands).collect()
        });
        let sums = l.either(b.test(running, IntTest::Eq, -1), |l, is_whole_wave| {
            Ok(b.record(&if is_whole_wave {
                self.by_mfma(b, routes, &factors, product.zeros(b)[0])
            } else {
                product.by_shared_exchange(l)?
            }))
        })?;
        l.tiles.block = Some(b.current_block());
        Ok(fields(b, sums, product.zeros(b).len()))
    }

    /// The operands for a line of tiles, from the words that a lane holds of each. Zeros fill the last.
    pub fn operands<'m>(
        self,
        b: &'m llvm::Module,
        tiles: &[Vec<Value<'m>>],
        arithmetic: Arithmetic,
    ) -> Vec<Value<'m>> {
        let count = self.depth * tiles[0].len();
        let ty = match (arithmetic, self.family) {
            (Arithmetic::Half, _) => b.float(16).vector(2 * count as u32),
            (Arithmetic::Bfloat, _) => b.int(16).vector(2 * count as u32),
            (Arithmetic::Single, _) => b.float(32),
            (_, Family::Rdna3 | Family::Rdna4) => b.int(32).vector(count as u32),
            _ => b.int(32 * count as u32),
        };
        let operand = |tiles: &[Vec<_>]| {
            let mut words = tiles.concat();
            words.resize(count, b.u32(0));
            b.reinterpret(b.vector(&words), ty)
        };
        tiles.chunks(self.depth).map(operand).collect()
    }

    fn by_mfma<'m>(
        self,
        b: &'m llvm::Module,
        routes: Routes<'m>,
        [rows, columns]: &[Vec<Vec<Value<'m>>>; 2],
        zero: Value<'m>,
    ) -> Vec<Value<'m>> {
        let Routes {
            home,
            is_second_warp,
            ..
        } = routes;
        let zero = zero.ty().vector(4).zero();
        let mut sums = Vec::new();
        for column in columns {
            for row in rows {
                let step = |all, (&x, &y)| self.mfma(b, [x, y], all);
                let all = column.iter().zip(row).fold(zero, step);
                sums.extend([0, 1].map(|j| {
                    home.read(b.select(is_second_warp, b.lane(all, 2 + j), b.lane(all, j)))
                }));
            }
        }
        sums
    }

    /// A lone warp's product. Its lines are placed so that sums come out within four lanes of where
    /// NVIDIA has them.
    ///
    /// B is the second factor. Lane `4g + t` supplies column `2t + g % 2`, and gets its sums with
    /// `n` rows in each of two tiles of A: sum `nm + r` is for row `g / n * n + r` of tile `m`.
    fn by_whole_lines<'m>(self, l: &Lowerer<'_, 'm>, product: &Product<'m>) -> Vec<Value<'m>> {
        const ROW_SHIFTS_BY_FOUR: [u32; 2] = [0x114, 0x104];
        let (b, arithmetic, is_mfma) = (l.b, product.arithmetic, l.mode.gpu.is_wave64());
        let (row_bits, tile_bit, n, trades) = match self.family {
            Family::Rdna3 => ([1, 2, 0], 3, 4, [ROW_XOR + 4; 2]),
            Family::Rdna4 => ([0, 1, 3], 2, 4, [ROW_XOR + 4; 2]),
            _ => ([0, 3, 4], 1, 2, ROW_SHIFTS_BY_FOUR),
        };
        let operands = |mut tiles: Vec<Vec<_>>| {
            if is_mfma {
                tiles = tiles.concat().chunks(1).map(<[_]>::to_vec).collect();
            }
            self.operands(b, &tiles, arithmetic)
        };
        let gather_rows = |pair: &[Vec<_>]| {
            let tiles = pair[0].iter().zip(&pair[pair.len() - 1]);
            let words = tiles.map(|(&x, &y)| self.line_of(l, [x, y], tile_bit, row_bits));
            operands(words.collect())
        };
        let rows: Vec<_> = product.rows.chunks(2).map(gather_rows).collect();
        let zero = product.zeros(b)[0].ty().vector(2 * n).zero();
        let is_lower = has_bit(b, l.lane(), 3);
        let step = |all, (x, y)| match is_mfma {
            true => self.mfma(b, [x, y], all),
            false => self.wmma(b, arithmetic, [x, y], all),
        };
        let mut sums = Vec::new();
        for column in &product.columns {
            let words = |&tile| self.line_of(l, [tile; 2], ZERO, [2, 0, 1]);
            let column = operands(column.iter().map(words).collect());
            // Scheduling takes time in the square of a block's length, and these blocks are long.
            b.intrinsic("llvm.amdgcn.sched.barrier", &[], &[b.u32(0)]);
            for row in &rows {
                let terms = row.iter().copied().zip(column.iter().copied());
                let all = terms.fold(zero, step);
                for tile in 0..product.rows.len().min(2) as u32 {
                    let sum = |row| b.lane(all, n * tile + row);
                    let near = [0, 1].map(|row| match is_mfma {
                        true => sum(row),
                        false => b.select(is_lower, sum(row + 2), sum(row)),
                    });
                    // Neighbouring groups of four lanes trade a row for a column.
                    sums.extend([(0, 0b1010), (1, 0b0101)].map(|(column, banks)| {
                        let [own, other] = [column, 1 - column].map(|row| b.bits_of(near[row]));
                        let traded = l.moved_in_banks(own, other, trades[column], banks);
                        b.reinterpret(traded, near[0].ty())
                    }));
                }
            }
        }
        sums
    }

    /// A lane's words of one line of two tiles. Bits of its number choose the tile and the line.
    /// RDNA 4 wants half a line in each half of the wave, and the others whole lines.
    pub fn line_of<'m>(
        self,
        l: &Lowerer<'_, 'm>,
        tiles: [Value<'m>; 2],
        tile_bit: u32,
        line_bits: [u32; 3],
    ) -> Vec<Value<'m>> {
        let (b, lane) = (l.b, l.lane());
        let (words, half_bit) = match self.family {
            Family::Rdna4 => (2, 4),
            _ => (4, ZERO),
        };
        if let [Some(x), Some(y)] = tiles.map(|tile| l.tiles.loaded.get(&tile))
            && x.first == y.first
        {
            // Reading memory again, in this layout, usually leaves the first reading unused.
            let line = b.before(x.first, || {
                let lane = l.lane();
                let place = b.select(has_bit(b, lane, tile_bit), y.place, x.place);
                let line = x.line(l, place, from_bits(b, lane, &line_bits));
                let pointer = b.offset(line, b.shl(from_bits(b, lane, &[half_bit]), 3));
                b.load(b.int(32).vector(words), pointer, x.align.min(4 * words))
            });
            return (0..words).map(|word| b.lane(line, word)).collect();
        }
        // In one exchange a lane can offer only one register, so odd lanes take the second tile.
        let is_single = tiles[0] == tiles[1];
        let (offers, low_bit) = match is_single {
            true => (tiles, ZERO),
            false => (traded(b, lane, tiles), tile_bit),
        };
        let bits = [&[low_bit, half_bit][..], &line_bits].concat();
        let source = Source::in_wave(b, from_bits(b, lane, &bits));
        let word = |word: u32| {
            let lanes = if is_single { word } else { word & 2 };
            source.plus(lanes).read(offers[word as usize % 2])
        };
        (0..words).map(word).collect()
    }

    pub fn mfma<'m>(
        self,
        b: &'m llvm::Module,
        [x, y]: [Value<'m>; 2],
        sums: Value<'m>,
    ) -> Value<'m> {
        let plain = b.u32(0);
        b.intrinsic(self.intrinsic, &[], &[x, y, sums, plain, plain, plain])
    }

    pub fn wmma<'m>(
        self,
        b: &'m llvm::Module,
        arithmetic: Arithmetic,
        [rows, columns]: [Value<'m>; 2],
        sums: Value<'m>,
    ) -> Value<'m> {
        let arguments: &[_] = match arithmetic {
            Arithmetic::Bytes(signs) => &[
                b.truth(signs[0]),
                rows,
                b.truth(signs[1]),
                columns,
                sums,
                b.truth(false),
            ],
            _ => &[rows, columns, sums],
        };
        b.intrinsic(self.intrinsic, &[sums.ty(), rows.ty()], arguments)
    }
}

/// The exchanges around an MFMA. Each warp has eight of its lines, and sums that mix the two are dropped.
///
/// Lane `16t + 8w + g` takes quarter `t` of row `g` of warp `w`. Line `4t + 2w + j` of the first
/// factor is that warp's column `2t + j`, so the same lane gets both sums of the warp's lane `4g + t`.
#[derive(Clone, Copy)]
struct Routes<'m> {
    rows: Source<'m>,
    columns: Source<'m>,
    home: Source<'m>,
    is_second_warp: Value<'m>,
}

impl<'m> Routes<'m> {
    fn new(l: &Lowerer<'_, 'm>) -> Self {
        let (b, lane) = (l.b, l.lane_in_wave());
        let shuffled = |bits: &[u32]| Source::in_wave(b, from_bits(b, lane, bits));
        Routes {
            rows: shuffled(&[4, 5, 0, 1, 2, 3]),
            columns: shuffled(&[4, 5, 0, 2, 3, 1]),
            home: shuffled(&[2, 3, 4, 5, 0, 1]),
            is_second_warp: has_bit(b, lane, 3),
        }
    }
}

/// Transposes two registers in each pair of lanes.
fn traded<'m>(b: &'m llvm::Module, lane: Value<'m>, [x, y]: [Value<'m>; 2]) -> [Value<'m>; 2] {
    const SWAP_IN_PAIRS: u32 = 0b10_11_00_01;
    let is_odd = has_bit(b, lane, 0);
    let other = by_dpp(b, b.select(is_odd, x, y), SWAP_IN_PAIRS);
    [b.select(is_odd, other, x), b.select(is_odd, y, other)]
}

/// A bit that no lane's number has.
const ZERO: u32 = 6;

/// The number whose bits, from the lowest up, are these bits of `lane`.
pub fn from_bits<'m>(b: &'m llvm::Module, lane: Value<'m>, bits: &[u32]) -> Value<'m> {
    let (mut number, mut place) = (b.u32(0), 0);
    for run in bits.chunk_by(|low, high| low + 1 == *high) {
        if run != [ZERO] {
            let field = b.and(b.lshr(lane, i64::from(run[0])), (1 << run.len()) - 1);
            number = b.or(b.shl(field, place), number);
        }
        place += run.len() as i64;
    }
    number
}

pub fn has_bit<'m>(b: &'m llvm::Module, lane: Value<'m>, bit: u32) -> Value<'m> {
    b.test(b.and(lane, 1 << bit), IntTest::Ne, 0)
}
