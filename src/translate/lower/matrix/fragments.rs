//! `wmma.load` and `wmma.store`. PTX leaves their fragments opaque, but programs rely on the
//! layout that they have since Turing: that of the `mma` instructions which make up the product.

use super::known::{Lines, Loaded};
use super::*;
use crate::translate::ir::Space;
use Element::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    A,
    B,
    Sums,
}

impl Role {
    /// Where a fragment's `index`th tile lies, among `across` tiles of lines and `along` in a line.
    pub fn tile(self, index: u32, across: u32, along: u32) -> (u32, u32) {
        let together = match self {
            Role::A => across.min(2),
            Role::B => 1,
            Role::Sums => across,
        };
        (
            index / (together * along) * together + index % together,
            index / together % along,
        )
    }
}

pub fn exists(shape: Shape, role: Role, element: Element) -> bool {
    let (factors, sums): (&[Element], &[Element]) = match (shape.m, shape.n, shape.k) {
        (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => (&[F16, Bf16, S8, U8], &[F16, F32, S32]),
        (16, 16, 8) => (&[Tf32], &[F32]),
        (8, 8, 4) => (&[F64], &[F64]),
        (8, 8, 32) => (&[S4, U4], &[S32]),
        (8, 8, 128) => (&[B1], &[S32]),
        _ => return false,
    };
    if role == Role::Sums { sums } else { factors }.contains(&element)
}

/// A product with few rows is held as its transpose, which has the 16 rows of an `mma`.
pub fn is_transposed(shape: Shape) -> bool {
    shape.m < shape.n
}

/// The registers of a fragment. A factor of halves is repeated to fill eight.
pub fn length(shape: Shape, role: Role, element: Element) -> u32 {
    let elements = match role {
        Role::A | Role::B if element == F16 => return 8,
        Role::A => shape.m * shape.k,
        Role::B => shape.n * shape.k,
        Role::Sums => shape.m * shape.n,
    };
    elements / 32 / element.per_register()
}

/// A lane's part of a matrix in memory.
struct Fragment<'m> {
    element: Element,
    length: u32,
    /// Its elements in order, in runs that are each one access.
    runs: Vec<Value<'m>>,
    run_bits: u32,
    /// The bytes from the first run to each, and from one row or column in memory to the next.
    steps: Vec<Value<'m>>,
    pitch: Value<'m>,
    is_contiguous: bool,
}

impl<'m> Fragment<'m> {
    fn take(l: &mut Lowerer<'_, 'm>, role: Role, address: usize) -> Lowered<Self> {
        let (b, lane, space) = (l.b, l.lane(), l.space());
        let (shape, is_row, element) = (
            Shape::take(l)?,
            take_layout(l)?,
            l.required_choice(ELEMENTS)?,
        );
        let length = || length(shape, role, element);
        let (role, lines_are_rows, lines, line_length) = match (role, is_transposed(shape)) {
            _ if !exists(shape, role, element) => return Err(l.no_translation()),
            (Role::A, false) => (Role::A, true, shape.m, shape.k),
            (Role::A, true) => (Role::B, true, shape.m, shape.k),
            (Role::B, false) => (Role::B, false, shape.n, shape.k),
            (Role::B, true) => (Role::A, false, shape.n, shape.k),
            (Role::Sums, false) => (role, true, shape.m, shape.n),
            (Role::Sums, true) => (role, false, shape.n, shape.m),
        };
        let (bits, is_contiguous) = (element.bits(), lines_are_rows == is_row);
        if (bits < 8 && !is_contiguous)
            || !matches!(space, None | Some(Space::Global | Space::Shared))
        {
            return Err(l.no_translation());
        }
        let stride = match l.has_operand(2) {
            true => l.read_u32(2)?,
            false => b.u32(if is_contiguous { line_length } else { lines }),
        };
        let quarter = if role == Role::Sums {
            2
        } else {
            element.per_register()
        };
        let run = if is_contiguous { quarter } else { 1 };
        let width = if space == Some(Space::Shared) { 32 } else { 64 };
        let wide = |value| b.unsigned(value, width);
        let pitch = if bits < 8 {
            b.lshr(wide(stride), 3 - i64::from(bits.ilog2()))
        } else {
            b.mul(wide(stride), i64::from(bits / 8))
        };
        let offset = |line, position| {
            let (major, minor) = if is_contiguous {
                (line, position)
            } else {
                (position, line)
            };
            b.add(
                b.mul(wide(major), pitch),
                wide(b.lshr(b.mul(minor, i64::from(bits)), 3)),
            )
        };
        let own = offset(b.lshr(lane, 2), b.mul(b.and(lane, 3), i64::from(quarter)));
        let (across, along) = (lines / 8, line_length / (4 * quarter));
        let (mut runs, mut steps) = (Vec::new(), Vec::new());
        for (line, position) in (0..across * along).map(|index| role.tile(index, across, along)) {
            for first in (0..quarter).step_by(run as usize) {
                let step = offset(b.u32(8 * line), b.u32(4 * quarter * position + first));
                let moved = |start: Value<'m>| {
                    [own, step]
                        .into_iter()
                        .fold(start, |at, by| b.add(at, b.unsigned(by, start.ty().bits())))
                };
                runs.push(l.moved_pointer(address, space, run * bits / 8, moved)?);
                steps.push(step);
            }
        }
        Ok(Fragment {
            element,
            length: length(),
            runs,
            run_bits: run * bits,
            steps,
            pitch,
            is_contiguous,
        })
    }

    /// Accesses and registers are both whole numbers of these.
    fn piece_bits(&self) -> u32 {
        self.run_bits.min(self.element.register().bits())
    }
}

/// Splits values into integers of `piece` bits, and joins those into values of type `to`.
fn regroup<'m>(
    b: &'m llvm::Module,
    values: &[Value<'m>],
    piece: u32,
    to: llvm::Type<'m>,
) -> Vec<Value<'m>> {
    let count = |ty: llvm::Type<'m>| ty.bits() * ty.lanes().unwrap_or(1) / piece;
    let split = |&value: &Value<'m>| {
        let pieces = b.reinterpret(value, b.int(piece).vector(count(value.ty())));
        (0..count(value.ty())).map(move |index| b.lane(pieces, index))
    };
    let pieces: Vec<_> = values.iter().flat_map(split).collect();
    pieces
        .chunks(count(to) as usize)
        .map(|pieces| b.reinterpret(b.vector(pieces), to))
        .collect()
}

fn run_type(b: &llvm::Module, bits: u32) -> llvm::Type<'_> {
    if bits > 32 {
        b.int(32).vector(bits / 32)
    } else {
        b.int(bits)
    }
}

pub fn load(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, role) = (
        l.b,
        l.required_choice(&[("a", Role::A), ("b", Role::B), ("c", Role::Sums)])?,
    );
    let fragment = Fragment::take(l, role, 1)?;
    let load = |&run| b.load(run_type(b, fragment.run_bits), run, fragment.run_bits / 8);
    let runs: Vec<_> = fragment.runs.iter().map(load).collect();
    let registers = regroup(
        b,
        &runs,
        fragment.piece_bits(),
        l.llvm_type(fragment.element.register()),
    );
    if role != Role::Sums && fragment.is_contiguous && fragment.run_bits == 32 {
        for (&tile, &place) in registers.iter().zip(&fragment.steps) {
            let loaded = Loaded {
                first: runs[0],
                align: if fragment.element == F16 { 16 } else { 4 },
                start: fragment.runs[0],
                lines: Lines::Strided(fragment.pitch),
                place,
            };
            l.tiles.loaded.insert(tile, loaded);
        }
    }
    write_fragment(
        l,
        &registers.repeat(fragment.length as usize / registers.len()),
    )
}

pub fn store(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, role) = (l.b, l.required_choice(&[("d", Role::Sums)])?);
    let fragment = Fragment::take(l, role, 0)?;
    let registers = l.read_items(1, fragment.length, fragment.element.register())?;
    let runs = regroup(
        b,
        &registers,
        fragment.piece_bits(),
        run_type(b, fragment.run_bits),
    );
    l.warp_barrier();
    for (value, &run) in runs.into_iter().zip(&fragment.runs) {
        b.store(value, run, fragment.run_bits / 8);
    }
    l.warp_barrier();
    Ok(())
}
