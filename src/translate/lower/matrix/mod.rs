//! Matrix instructions, with NVIDIA's fragment layouts.
//!
//! Nearly every fragment is made of tiles of eight lines: rows of A, C and D, or columns of B. Lane
//! `4g + t` holds quarter `t` of line `g`. That is one register of a factor, and two elements of
//! an accumulator.

mod exchange;
mod fragments;
mod hardware;
mod known;
mod multiply;
mod quad_pairs;
mod resident;
mod sparse;
mod tiles;

pub use multiply::mma;
pub use resident::{product, regroup};
pub use tiles::{load as load_tiles, store as store_tiles, transpose};

pub use known::KnownTiles;

use super::rounding::Rounding;
use super::*;
use crate::llvm::{self, Value};
use crate::translate::ir::Type;

const WORD: Type = Type::Bits(32);

#[derive(Clone, Copy, PartialEq)]
enum Element {
    B1,
    S4,
    U4,
    S8,
    U8,
    S32,
    E4m3,
    E5m2,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

const ELEMENTS: &[(&str, Element)] = &[
    ("b1", Element::B1),
    ("s4", Element::S4),
    ("u4", Element::U4),
    ("s8", Element::S8),
    ("u8", Element::U8),
    ("s32", Element::S32),
    ("e4m3", Element::E4m3),
    ("e5m2", Element::E5m2),
    ("f16", Element::F16),
    ("bf16", Element::Bf16),
    ("tf32", Element::Tf32),
    ("f32", Element::F32),
    ("f64", Element::F64),
];

impl Element {
    fn bits(self) -> u32 {
        use Element::*;
        match self {
            B1 => 1,
            S4 | U4 => 4,
            S8 | U8 | E4m3 | E5m2 => 8,
            F16 | Bf16 => 16,
            S32 | Tf32 | F32 => 32,
            F64 => 64,
        }
    }

    /// The type of a fragment's registers.
    fn register(self) -> Type {
        match self {
            Element::F32 | Element::F64 => Type::Float(self.bits()),
            _ => WORD,
        }
    }

    fn per_register(self) -> u32 {
        self.register().bits() / self.bits()
    }
}

/// The sizes of a product: A is `m` by `k`, and B is `k` by `n`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    m: u32,
    n: u32,
    k: u32,
}

impl Shape {
    fn take(l: &mut Lowerer<'_, '_>) -> Lowered<Shape> {
        let named = |word: &str| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let (m, n, k) = (m.parse().ok()?, n.parse().ok()?, k.parse().ok()?);
            Some(Shape { m, n, k })
        };
        l.take(|modifier| named(&modifier.word))
            .ok_or_else(|| l.no_translation())
    }

    /// The same sizes, counted in tiles.
    fn in_tiles(self, factor: Element) -> Shape {
        Shape {
            m: self.m / 8,
            n: self.n / 8,
            k: self.k / (4 * factor.per_register()),
        }
    }

    fn transposed(self) -> Shape {
        Shape {
            m: self.n,
            n: self.m,
            ..self
        }
    }
}

/// How a register of A and a register of B are multiplied.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Arithmetic {
    Half,
    Bfloat,
    Single,
    Double(Rounding),
    /// Whether A and B are signed.
    Bytes([bool; 2]),
    And,
    Xor,
}

/// `A × B`. Its sums are listed two for each tile, in the order of the tiles' rows and then of
/// their columns.
struct Product<'m> {
    arithmetic: Arithmetic,
    /// For each eight rows of A, their tiles along `k`.
    rows: Vec<Vec<Value<'m>>>,
    /// The same for the columns of B.
    columns: Vec<Vec<Value<'m>>>,
}

fn fields<'m>(b: &'m llvm::Module, record: Value<'m>, count: usize) -> Vec<Value<'m>> {
    (0..count as u32)
        .map(|index| b.field(record, index))
        .collect()
}

impl<'m> Product<'m> {
    /// Kernels hold hundreds of products, so those of one form and method share a function.
    fn outlined(
        &self,
        l: &mut Lowerer<'_, 'm>,
        method: &str,
        multiply: impl FnOnce(&mut Lowerer<'_, 'm>, &Self) -> Lowered<Vec<Value<'m>>>,
    ) -> Lowered<Vec<Value<'m>>> {
        let (b, m, n, k) = (l.b, self.rows.len(), self.columns.len(), self.rows[0].len());
        let arithmetic =
            format!("{:?}", self.arithmetic).replace(|c: char| !c.is_alphanumeric(), "");
        let (name, zeros) = (format!("{method}.{arithmetic}.{m}x{n}x{k}"), self.zeros(b));
        let registers = [self.rows.concat(), self.columns.concat()].concat();
        let sums = l.call_outlined(name, b.record(&zeros).ty(), &registers, |l, registers| {
            let mut lines = registers.chunks(k).map(<[_]>::to_vec);
            let product = Product {
                rows: lines.by_ref().take(m).collect(),
                columns: lines.collect(),
                ..*self
            };
            Ok(b.record(&multiply(l, &product)?))
        })?;
        Ok(fields(b, sums, zeros.len()))
    }

    fn zeros(&self, b: &'m llvm::Module) -> Vec<Value<'m>> {
        let ty = match self.arithmetic {
            Arithmetic::Half | Arithmetic::Bfloat | Arithmetic::Single => b.float(32),
            Arithmetic::Double(_) => b.float(64),
            Arithmetic::Bytes(_) | Arithmetic::And | Arithmetic::Xor => b.int(32),
        };
        vec![ty.zero(); 2 * self.rows.len() * self.columns.len()]
    }
}

/// A lane of the wave, chosen by each lane, to read values from.
#[derive(Clone, Copy)]
struct Source<'m> {
    b: &'m llvm::Module,
    address: Value<'m>,
}

impl<'m> Source<'m> {
    fn in_wave(b: &'m llvm::Module, lane: Value<'m>) -> Self {
        Source {
            b,
            address: b.shl(lane, 2),
        }
    }

    fn in_warp(l: &Lowerer<'_, 'm>, lane: Value<'m>) -> Self {
        let b = l.b;
        let first = if l.is_paired() {
            b.and(l.lane_in_wave(), 32)
        } else {
            b.u32(0)
        };
        Source::in_wave(b, b.or(lane, first))
    }

    /// The constant costs nothing: it becomes the offset of the exchange.
    fn plus(self, lanes: u32) -> Self {
        Source {
            address: self.b.add(self.address, i64::from(4 * lanes)),
            ..self
        }
    }

    fn read(self, value: Value<'m>) -> Value<'m> {
        let b = self.b;
        by_words(b, value, |word| {
            b.intrinsic("llvm.amdgcn.ds.bpermute", &[], &[self.address, word])
        })
    }
}

/// Applies an exchange of 32-bit integers to any value of 32 or 64 bits.
fn by_words<'m>(
    b: &'m llvm::Module,
    value: Value<'m>,
    exchange: impl Fn(Value<'m>) -> Value<'m>,
) -> Value<'m> {
    let words = if value.ty().bits() == 64 {
        b.int(32).vector(2)
    } else {
        b.int(32)
    };
    let moved = b.each_lane(&[b.reinterpret(value, words)], |word| exchange(word[0]));
    b.reinterpret(moved, value.ty())
}

fn by_dpp<'m>(b: &'m llvm::Module, value: Value<'m>, pattern: u32) -> Value<'m> {
    let (any, pattern, all) = (b.int(32).undefined(), b.u32(pattern), b.u32(15));
    by_words(b, value, |word| {
        b.math(
            "llvm.amdgcn.update.dpp",
            &[any, word, pattern, all, all, b.truth(true)],
        )
    })
}

/// The value of one lane in each group of four.
fn of_quad<'m>(b: &'m llvm::Module, value: Value<'m>, lane: u32) -> Value<'m> {
    by_dpp(b, value, lane * 0b0101_0101)
}

/// Takes `.sync.aligned`. Before PTX 6.3 the second was implied.
fn take_sync(l: &mut Lowerer<'_, '_>) -> Lowered {
    l.flag("aligned");
    l.required(&["sync"]).map(drop)
}

/// Takes a layout, and gives whether it is `.row`.
fn take_layout(l: &mut Lowerer<'_, '_>) -> Lowered<bool> {
    l.required_choice(&[("row", true), ("col", false)])
}

fn write_fragment<'m>(l: &mut Lowerer<'_, 'm>, registers: &[Value<'m>]) -> Lowered {
    let items = l.items(0, registers.len() as u32)?;
    items
        .iter()
        .zip(registers)
        .try_for_each(|(item, &value)| l.assign(item, value))
}

pub fn wmma(l: &mut Lowerer<'_, '_>) -> Lowered {
    take_sync(l)?;
    match l.required(&["load", "store", "mma"])? {
        "load" => fragments::load(l),
        "store" => fragments::store(l),
        _ => multiply::wmma(l),
    }
}
