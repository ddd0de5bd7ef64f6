//! hipFFT.
//!
//! Callbacks and plans for several GPUs are missing.

use std::f64::consts::TAU;

use super::matrix::Cell;
use super::number::{Complex, Element};
use crate::error::Error;
use crate::ffi::{Ptr, ensure};
use crate::runtime::{Handle, Runtime, insert};

/// `hipfftResult`.
#[derive(Clone, Copy)]
enum Failure {
    InvalidPlan = 1,
    AllocationFailed = 2,
    InvalidValue = 4,
    ExecutionFailed = 6,
    InvalidSize = 8,
    NotImplemented = 14,
}

type Result<T> = std::result::Result<T, Failure>;
type Status = Result<()>;

impl From<Error> for Failure {
    fn from(_: Error) -> Self {
        Self::InvalidValue
    }
}

const C2C: u32 = 0x29;
const R2C: u32 = 0x2a;
const C2R: u32 = 0x2c;
const Z2Z: u32 = 0x69;
const D2Z: u32 = 0x6a;
const Z2D: u32 = 0x6c;

const FORWARD: i32 = -1;
const BACKWARD: i32 = 1;

/// The element types of input and output, for a `hipfftType`.
fn elements(kind: u32) -> Result<[Element; 2]> {
    use Element::*;
    Ok(match kind {
        C2C => [C32, C32],
        R2C => [F32, C32],
        C2R => [C32, F32],
        Z2Z => [C64, C64],
        D2Z => [F64, C64],
        Z2D => [C64, F64],
        _ => return Err(Failure::NotImplemented),
    })
}

/// Where the elements of the input or the output lie.
#[derive(Clone)]
struct Layout {
    /// The lengths of the enclosing array, slowest first.
    embedding: Vec<usize>,
    stride: usize,
    /// Between transforms.
    distance: usize,
}

impl Layout {
    fn offset(&self, transform: usize, position: &[usize]) -> usize {
        let index = position
            .iter()
            .zip(&self.embedding)
            .fold(0, |index, (at, length)| index * length + at);
        transform * self.distance + index * self.stride
    }
}

#[derive(Clone)]
struct Shape {
    /// Slowest first.
    lengths: Vec<usize>,
    /// Of input and output, unless both are packed.
    layouts: Option<[Layout; 2]>,
    elements: [Element; 2],
    count: usize,
}

#[derive(Default)]
pub struct Plan {
    shape: Option<Shape>,
    stream: Handle,
}

fn is_real(element: Element) -> bool {
    element == element.part()
}

fn lengths<T: Copy + TryInto<usize>>(numbers: &[T]) -> Result<Vec<usize>> {
    numbers
        .iter()
        .map(|&number| number.try_into().or(Err(Failure::InvalidSize)))
        .collect()
}

/// An embedding, a stride and a distance, as the `Many` functions take them.
type Advanced<T> = (Ptr<T>, T, T);

impl Shape {
    fn packed<T: Copy + TryInto<usize>>(sizes: &[T], kind: u32, count: T) -> Result<Self> {
        let (count, lengths) = (lengths(&[count])?[0], lengths(sizes)?);
        ensure(count > 0 && !lengths.contains(&0), Failure::InvalidSize)?;
        Ok(Self {
            lengths,
            layouts: None,
            elements: elements(kind)?,
            count,
        })
    }

    fn many<T: Copy + TryInto<usize>>(
        rank: i32,
        sizes: Ptr<T>,
        sides: [Advanced<T>; 2],
        kind: u32,
        count: T,
    ) -> Result<Self> {
        ensure(
            (1..=3).contains(&rank) && sides[0].0.is_null() == sides[1].0.is_null(),
            Failure::InvalidValue,
        )?;
        let packed = Self::packed(&sizes.to_vec(rank as usize)?, kind, count)?;
        let layout = |(embedding, stride, distance): Advanced<T>| -> Result<Layout> {
            let steps = lengths(&[stride, distance]).or(Err(Failure::InvalidValue))?;
            Ok(Layout {
                embedding: lengths(&embedding.to_vec(rank as usize)?)?,
                stride: steps[0],
                distance: steps[1],
            })
        };
        let layouts = if sides[0].0.is_null() {
            None
        } else {
            Some([layout(sides[0])?, layout(sides[1])?])
        };
        Ok(Self { layouts, ..packed })
    }

    /// The length of the last axis in the input or the output. The complex side of a real
    /// transform holds only half, since the rest is its mirror image.
    fn stored_length(&self, side: usize) -> usize {
        let full = self.lengths[self.lengths.len() - 1];
        if is_real(self.elements[1 - side]) {
            full / 2 + 1
        } else {
            full
        }
    }

    fn layout(&self, side: usize, in_place: bool) -> Layout {
        if let Some(layouts) = &self.layouts {
            return layouts[side].clone();
        }
        // In place, real rows are padded to the size of the complex ones.
        let is_padded = in_place && is_real(self.elements[side]);
        let row = if is_padded {
            2 * self.stored_length(1 - side)
        } else {
            self.stored_length(side)
        };
        let embedding = [&self.lengths[..self.lengths.len() - 1], &[row]].concat();
        Layout {
            distance: embedding.iter().product(),
            embedding,
            stride: 1,
        }
    }

    fn position(&self, mut index: usize) -> Vec<usize> {
        let mut position = self.lengths.clone();
        for at in position.iter_mut().rev() {
            (*at, index) = (index % *at, index / *at);
        }
        position
    }

    fn transform_all_axes(&self, values: &mut [Complex], direction: i32) {
        let mut stride = 1;
        for &length in self.lengths.iter().rev() {
            let angle = |k: usize| f64::from(direction) * TAU * k as f64 / length as f64;
            let roots: Vec<_> = (0..length)
                .map(|k| Complex {
                    re: angle(k).cos(),
                    im: angle(k).sin(),
                })
                .collect();
            for first in (0..values.len()).filter(|first| (first / stride).is_multiple_of(length)) {
                let line = fourier(&values[first..], stride, length, &roots);
                values[first..]
                    .iter_mut()
                    .step_by(stride)
                    .zip(line)
                    .for_each(|(old, new)| *old = new);
            }
            stride *= length;
        }
    }

    fn run(&self, rt: &Runtime, addresses: [u64; 2], direction: i32) {
        let in_place = addresses[0] == addresses[1];
        let layouts = [0, 1].map(|side| self.layout(side, in_place));
        let cell = |side: usize, transform, position: &[usize]| {
            let (element, is_stored) = (
                self.elements[side],
                position[position.len() - 1] < self.stored_length(side),
            );
            is_stored.then(|| {
                Cell(
                    element,
                    addresses[side]
                        + (layouts[side].offset(transform, position) * element.bytes()) as u64,
                )
            })
        };
        let load = |transform, index| {
            let position = self.position(index);
            cell(0, transform, &position)
                .map(|cell| cell.load(rt))
                .or_else(|| {
                    let mirror: Vec<_> = position
                        .iter()
                        .zip(&self.lengths)
                        .map(|(at, n)| (n - at) % n)
                        .collect();
                    cell(0, transform, &mirror).map(|cell| cell.load(rt).conjugate())
                })
        };
        // All input is read first, since transforms may interleave with the output.
        let size: usize = self.lengths.iter().product();
        let inputs: Vec<Vec<_>> = (0..self.count)
            .map(|t| (0..size).filter_map(|index| load(t, index)).collect())
            .collect();
        let garbage = Complex::real(f64::NAN);
        // rocFFT may use the input of a real transform as scratch, in either direction.
        if !in_place && self.elements.into_iter().any(is_real) {
            for transform in 0..self.count {
                (0..size)
                    .filter_map(|index| cell(0, transform, &self.position(index)))
                    .for_each(|cell| cell.store(rt, garbage));
            }
        }
        // rocFFT may keep partial results packed at the start of the output, gaps or not.
        let stored =
            size / self.lengths[self.lengths.len() - 1] * self.stored_length(1) * self.count;
        let element = self.elements[1];
        for index in (0..stored).filter(|_| self.layouts.is_some()) {
            Cell(element, addresses[1] + (index * element.bytes()) as u64).store(rt, garbage);
        }
        for (transform, mut values) in inputs.into_iter().enumerate() {
            self.transform_all_axes(&mut values, direction);
            for (index, value) in values.into_iter().enumerate() {
                cell(1, transform, &self.position(index)).inspect(|cell| cell.store(rt, value));
            }
        }
    }
}

/// The transform of every `stride`th value, split by the least factor of `length`. `roots` are
/// the powers of a root of unity whose order `length` divides.
fn fourier(values: &[Complex], stride: usize, length: usize, roots: &[Complex]) -> Vec<Complex> {
    let Some(factor) = (2..=length).find(|&factor| length.is_multiple_of(factor)) else {
        return vec![values[0]];
    };
    let (rest, step) = (length / factor, roots.len() / length);
    let parts: Vec<_> = (0..factor)
        .map(|part| fourier(&values[part * stride..], stride * factor, rest, roots))
        .collect();
    (0..length)
        .map(|k| {
            (0..factor)
                .map(|part| parts[part][k % rest] * roots[part * k % length * step])
                .sum()
        })
        .collect()
}

impl Runtime {
    fn plan(&mut self, plan: Handle) -> Result<&mut Plan> {
        self.libraries
            .plans
            .get_mut(&plan)
            .ok_or(Failure::InvalidPlan)
    }

    /// The real library allocates here. This one needs no work area.
    fn make_plan(&mut self, plan: Handle, shape: Shape, work_bytes: Ptr<usize>) -> Status {
        self.check_usable()
            .and_then(|()| self.check_unsafe_during_capture())
            .or(Err(Failure::AllocationFailed))?;
        work_bytes.set_if_wanted(0);
        self.plan(plan).map(|plan| plan.shape = Some(shape))
    }

    fn execute(&mut self, plan: Handle, kind: u32, addresses: [u64; 2], direction: i32) -> Status {
        let (wanted, plan) = (elements(kind)?, self.plan(plan)?);
        let (stream, shape) = (
            plan.stream,
            plan.shape.clone().filter(|shape| shape.elements == wanted),
        );
        let is_valid = !addresses.contains(&0) && matches!(direction, FORWARD | BACKWARD);
        let shape = shape.filter(|_| is_valid).ok_or(Failure::ExecutionFailed)?;
        self.enqueue_routine(stream, None, move |rt| shape.run(rt, addresses, direction))
            .or(Err(Failure::ExecutionFailed))
    }
}

/// Exports the functions that take one description of a transform: to make a plan, to fill in an
/// empty one, and to ask for the size of the work area with and without a plan.
macro_rules! planners {
    ($($($role:ident $name:ident),+ => $parameters:tt $shape:block)*) => {
        $($(planners!(@$role $name $parameters $shape);)+)*
    };
    (@plan $name:ident ($($argument:ident: $type:ty),* $(,)?) $shape:block) => {
        library_exports! {
            fn $name(rt, out: Ptr<Handle> $(, $argument: $type)*) {
                out.set(insert(&mut rt.libraries.plans, Plan::default()))?;
                rt.make_plan(out.get()?, $shape?, Ptr::NULL)
            }
        }
    };
    (@make $name:ident ($($argument:ident: $type:ty),* $(,)?) $shape:block) => {
        library_exports! {
            fn $name(rt, plan: Handle $(, $argument: $type)*, work_bytes: Ptr<usize>) {
                rt.make_plan(plan, $shape?, work_bytes)
            }
        }
    };
    (@size $name:ident ($($argument:ident: $type:ty),* $(,)?) $shape:block) => {
        library_exports! {
            fn $name(_, _: Handle $(, $argument: $type)*, work_bytes: Ptr<usize>) {
                $shape.and(Ok(work_bytes.set(0)?))
            }
        }
    };
    (@estimate $name:ident ($($argument:ident: $type:ty),* $(,)?) $shape:block) => {
        library_exports! {
            fn $name(_ $(, $argument: $type)*, work_bytes: Ptr<usize>) {
                $shape.and(Ok(work_bytes.set(0)?))
            }
        }
    };
}

planners! {
    plan hipfftPlan1d, make hipfftMakePlan1d, size hipfftGetSize1d, estimate hipfftEstimate1d =>
    (nx: i32, kind: u32, count: i32) {
        Shape::packed(&[nx], kind, count)
    }

    plan hipfftPlan2d, make hipfftMakePlan2d, size hipfftGetSize2d, estimate hipfftEstimate2d =>
    (nx: i32, ny: i32, kind: u32) {
        Shape::packed(&[nx, ny], kind, 1)
    }

    plan hipfftPlan3d, make hipfftMakePlan3d, size hipfftGetSize3d, estimate hipfftEstimate3d =>
    (nx: i32, ny: i32, nz: i32, kind: u32) {
        Shape::packed(&[nx, ny, nz], kind, 1)
    }

    plan hipfftPlanMany, make hipfftMakePlanMany, size hipfftGetSizeMany,
    estimate hipfftEstimateMany => (
        rank: i32, sizes: Ptr<i32>, input: Ptr<i32>, input_stride: i32, input_distance: i32,
        output: Ptr<i32>, output_stride: i32, output_distance: i32, kind: u32, count: i32,
    ) {
        let sides = [
            (input, input_stride, input_distance),
            (output, output_stride, output_distance),
        ];
        Shape::many(rank, sizes, sides, kind, count)
    }

    make hipfftMakePlanMany64, size hipfftGetSizeMany64 => (
        rank: i32, sizes: Ptr<i64>, input: Ptr<i64>, input_stride: i64, input_distance: i64,
        output: Ptr<i64>, output_stride: i64, output_distance: i64, kind: u32, count: i64,
    ) {
        let sides = [
            (input, input_stride, input_distance),
            (output, output_stride, output_distance),
        ];
        Shape::many(rank, sizes, sides, kind, count)
    }
}

library_exports! {
    fn hipfftCreate(rt, out: Ptr<Handle>) {
        Ok(out.set(insert(&mut rt.libraries.plans, Plan::default()))?)
    }

    fn hipfftDestroy(rt, plan: Handle) {
        ensure(plan == 0 || rt.libraries.plans.remove(&plan).is_some(), Failure::InvalidPlan)
    }

    fn hipfftSetStream(rt, plan: Handle, stream: Handle) {
        rt.plan(plan).map(|plan| plan.stream = stream)
    }

    fn hipfftGetSize(rt, plan: Handle, work_bytes: Ptr<usize>) {
        rt.plan(plan)?;
        Ok(work_bytes.set(0)?)
    }

    fn hipfftSetAutoAllocation(rt, plan: Handle) {
        rt.plan(plan).map(drop)
    }

    fn hipfftSetWorkArea(rt, plan: Handle) {
        rt.plan(plan).map(drop)
    }

    fn hipfftExecC2C(rt, plan: Handle, input: u64, output: u64, direction: i32) {
        rt.execute(plan, C2C, [input, output], direction)
    }

    fn hipfftExecR2C(rt, plan: Handle, input: u64, output: u64) {
        rt.execute(plan, R2C, [input, output], FORWARD)
    }

    fn hipfftExecC2R(rt, plan: Handle, input: u64, output: u64) {
        rt.execute(plan, C2R, [input, output], BACKWARD)
    }

    fn hipfftExecZ2Z(rt, plan: Handle, input: u64, output: u64, direction: i32) {
        rt.execute(plan, Z2Z, [input, output], direction)
    }

    fn hipfftExecD2Z(rt, plan: Handle, input: u64, output: u64) {
        rt.execute(plan, D2Z, [input, output], FORWARD)
    }

    fn hipfftExecZ2D(rt, plan: Handle, input: u64, output: u64) {
        rt.execute(plan, Z2D, [input, output], BACKWARD)
    }
}
