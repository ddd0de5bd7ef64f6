//! hipBLASLt's matrix product, with its descriptors.
//!
//! Scale pointers, gradients and 8-bit floats are missing.

use std::collections::BTreeMap;

use super::blas::{Failure, Operation, Result, Status, host_scalar, matrix};
use super::matrix::{Cell, Scalar, View, scaled};
use super::number::{Complex, Element, Element::*};
use crate::error::Error;
use crate::ffi::{Ptr, ensure, fatal};
use crate::runtime::{Handle, Runtime, Table, insert};

mod layout {
    pub const BATCH_COUNT: u32 = 0;
    pub const BATCH_STRIDE: u32 = 1;
    pub const TYPE: u32 = 2;
    pub const ORDER: u32 = 3;
    pub const ROWS: u32 = 4;
    pub const COLUMNS: u32 = 5;
    pub const LEADING: u32 = 6;
}

mod product {
    pub const OPERATION_A: u32 = 0;
    pub const OPERATION_B: u32 = 1;
    pub const EPILOGUE: u32 = 2;
    pub const BIAS: u32 = 3;
    pub const BIAS_TYPE: u32 = 4;
    pub const POINTER_MODE: u32 = 13;
}

const NO_OPERATION: u64 = 111;
const NO_TYPE: u64 = 255;

/// Any of the library's descriptors: by attribute, its width in bytes and its value.
#[derive(Default)]
struct Attributes(BTreeMap<u32, (usize, u64)>);

impl Attributes {
    fn value(&self, attribute: u32) -> u64 {
        self.0[&attribute].1
    }

    fn set(&mut self, attribute: u32, buffer: Ptr<u8>, capacity: usize) -> Status {
        let (width, value) = self.0.get_mut(&attribute).ok_or(Failure::InvalidValue)?;
        ensure(capacity >= *width, Failure::InvalidValue)?;
        *value = if *width == 4 {
            buffer.cast::<u32>().get()?.into()
        } else {
            buffer.cast().get()?
        };
        Ok(())
    }

    fn get(&self, attribute: u32, buffer: Ptr<u8>, capacity: usize, written: Ptr<usize>) -> Status {
        let &(width, value) = self.0.get(&attribute).ok_or(Failure::InvalidValue)?;
        written.set_if_wanted(width);
        ensure(capacity >= width, Failure::InvalidValue)?;
        Ok(if width == 4 {
            buffer.cast().set(value as u32)
        } else {
            buffer.cast().set(value)
        }?)
    }
}

#[derive(Default)]
pub struct Objects {
    handles: Table<()>,
    layouts: Table<Attributes>,
    products: Table<Attributes>,
    /// By product: the type that it computes in.
    compute_types: Table<Element>,
    preferences: Table<Attributes>,
}

/// The library has none for gfx10.
fn has_kernels(rt: &mut Runtime) -> bool {
    rt.device().gpu.version[0] != 10
}

fn find(table: &mut Table<Attributes>, handle: Handle) -> Result<&mut Attributes> {
    table.get_mut(&handle).ok_or(Failure::NotInitialized)
}

/// A product's four matrices, `d = epilogue(alpha * a * b + beta * c)`, checked against each other.
struct Problem {
    /// Each with its stride in the batch.
    views: [(View, i64); 4],
    count: u64,
    compute: Element,
    epilogue: u64,
    bias: Option<View>,
    alpha_is_vector: bool,
}

const RELU: u64 = 2;
const BIAS: u64 = 4;
const GELU: u64 = 32;

fn device_vector(element: Element, address: u64, length: usize) -> Result<View> {
    matrix(element, address, [length, 1], length as i64)
}

impl Objects {
    fn batch(&mut self, handle: Handle, address: u64) -> Result<(View, i64, u64)> {
        let found = find(&mut self.layouts, handle)?;
        if found.value(layout::ORDER) != 0 {
            fatal("a hipBLASLt matrix is not column-major, which ROCm 6's product does not notice");
        }
        let element =
            Element::numbered(found.value(layout::TYPE) as u32).ok_or(Failure::NotSupported)?;
        let shape =
            [layout::ROWS, layout::COLUMNS].map(|attribute| found.value(attribute) as usize);
        let view = matrix(element, address, shape, found.value(layout::LEADING) as i64)?;
        Ok((
            view,
            found.value(layout::BATCH_STRIDE) as i64,
            found.value(layout::BATCH_COUNT),
        ))
    }

    fn problem(
        &mut self,
        [handle, description]: [Handle; 2],
        layouts: [Handle; 4],
        addresses: [u64; 4],
    ) -> Result<Problem> {
        ensure(self.handles.contains_key(&handle), Failure::NotInitialized)?;
        let [a, b, c, d] = [0, 1, 2, 3].map(|which| self.batch(layouts[which], addresses[which]));
        let mut batches = [a?, b?, c?, d?];
        let attributes = find(&mut self.products, description)?;
        for (batch, attribute) in batches
            .iter_mut()
            .zip([product::OPERATION_A, product::OPERATION_B])
        {
            batch.0 = Operation::numbered(attributes.value(attribute) as u32)?.apply(batch.0);
        }
        let ([a, b, c, d], count) = (batches.map(|batch| batch.0), batches[0].2);
        let shapes_agree =
            a.shape[1] == b.shape[0] && [c.shape, d.shape] == [[a.shape[0], b.shape[1]]; 2];
        ensure(
            shapes_agree && count > 0 && batches.iter().all(|batch| batch.2 == count),
            Failure::InvalidValue,
        )?;

        let (compute, epilogue) = (
            self.compute_types[&description],
            attributes.value(product::EPILOGUE),
        );
        let is_known_mix = matches!(
            (a.element, d.element, compute),
            (F16, F16 | F32, F32)
                | (Bf16, Bf16 | F32, F32)
                | (F32, F32, F32)
                | (F64, F64, F64)
                | (I8, I8 | I32, I32)
        );
        ensure(
            is_known_mix && a.element == b.element && c.element == d.element,
            Failure::NotSupported,
        )?;
        ensure(
            epilogue == 1 || epilogue & !(RELU | BIAS | GELU) == 0,
            Failure::NotSupported,
        )?;
        let bias_type =
            Element::numbered(attributes.value(product::BIAS_TYPE) as u32).unwrap_or(d.element);
        let bias = (epilogue & BIAS != 0)
            .then(|| device_vector(bias_type, attributes.value(product::BIAS), d.shape[0]));
        // To the library, any mode but the host's means a vector of alphas and beta on the host.
        let alpha_is_vector = attributes.value(product::POINTER_MODE) != 0;
        let views = batches.map(|(view, stride, _)| (view, stride));
        Ok(Problem {
            views,
            count,
            compute,
            epilogue,
            bias: bias.transpose()?,
            alpha_is_vector,
        })
    }
}

impl Problem {
    fn activate(&self, x: f64) -> f64 {
        match self.epilogue & (RELU | GELU) {
            RELU => x.max(0.0),
            GELU => {
                0.5 * x
                    * (1.0
                        + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }
            _ => x,
        }
    }

    fn run(&self, rt: &Runtime, alpha: Scalar, beta: Scalar) {
        let rows = self.views[3].0.shape[0] as u64;
        let alpha_of_row = |row| match alpha {
            Scalar::OnDevice(Cell(element, first)) => {
                Cell(element, first + row * element.bytes() as u64).load(rt)
            }
            Scalar::Known(value) => value,
        };
        let alphas: Vec<_> = (0..rows).map(alpha_of_row).collect();
        let any_alpha = Complex::real(alphas.iter().any(|&alpha| alpha != Complex::ZERO).into());
        let bias = self.bias.map(|bias| bias.load(rt));
        for index in 0..self.count as i64 {
            let [a, b, c, d] = self
                .views
                .map(|(view, stride)| view.advanced(stride * index));
            let (product, old) = (
                scaled(d.shape, any_alpha, || a.load(rt).times(&b.load(rt))),
                c.load_scaled(rt, beta),
            );
            d.store_some(rt, |row, column| {
                let bias = bias.as_ref().map_or(Complex::ZERO, |bias| bias[[row, 0]]);
                let sum = alphas[row] * product[[row, column]] + old[[row, column]] + bias;
                Some(Complex::real(self.activate(sum.re)))
            });
        }
    }
}

/// `hipblasLtMatmulHeuristicResult_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Heuristic {
    algorithm: [u64; 3],
    workspace_bytes: usize,
    status: u32,
    waves: f32,
    reserved: [u32; 4],
}

macro_rules! descriptors {
    ($($table:ident: $set:ident, $get:ident, $destroy:ident;)*) => {
        library_exports! {$(
            fn $set(rt, handle: Handle, attribute: u32, buffer: Ptr<u8>, size: usize) {
                find(&mut rt.libraries.lt.$table, handle)?.set(attribute, buffer, size)
            }

            fn $get(
                rt, handle: Handle, attribute: u32, buffer: Ptr<u8>, size: usize, written: Ptr<usize>
            ) {
                find(&mut rt.libraries.lt.$table, handle)?.get(attribute, buffer, size, written)
            }

            fn $destroy(rt, handle: Handle) {
                rt.libraries.lt.compute_types.remove(&handle);
                ensure(rt.libraries.lt.$table.remove(&handle).is_some(), Failure::InvalidValue)
            }
        )*}
    };
}

descriptors! {
    layouts: hipblasLtMatrixLayoutSetAttribute, hipblasLtMatrixLayoutGetAttribute,
        hipblasLtMatrixLayoutDestroy;
    products: hipblasLtMatmulDescSetAttribute, hipblasLtMatmulDescGetAttribute,
        hipblasLtMatmulDescDestroy;
    preferences: hipblasLtMatmulPreferenceSetAttribute, hipblasLtMatmulPreferenceGetAttribute,
        hipblasLtMatmulPreferenceDestroy;
}

library_exports! {
    fn hipblasLtCreate(rt, out: Ptr<Handle>) {
        if rt.forbid_any_capture(Error::StreamCaptureImplicit).is_err() {
            fatal("hipBLASLt ends the process if it makes a handle during a capture");
        }
        rt.check_handle_can_be_made(out)?;
        Ok(out.set(insert(&mut rt.libraries.lt.handles, ()))?)
    }

    fn hipblasLtDestroy(rt, handle: Handle) {
        rt.libraries.lt.handles.remove(&handle).ok_or(Failure::NotInitialized)
    }

    fn hipblasLtMatrixLayoutCreate(
        rt, out: Ptr<Handle>, element: u32, rows: u64, columns: u64, leading: u64,
    ) {
        let attributes = BTreeMap::from([
            (layout::BATCH_COUNT, (4, 1)),
            (layout::BATCH_STRIDE, (8, 0)),
            (layout::TYPE, (4, element.into())),
            (layout::ORDER, (4, 0)),
            (layout::ROWS, (8, rows)),
            (layout::COLUMNS, (8, columns)),
            (layout::LEADING, (8, leading)),
        ]);
        Ok(out.set(insert(&mut rt.libraries.lt.layouts, Attributes(attributes)))?)
    }

    /// The library reads alpha and beta in the type that it computes in, whatever `scale` says.
    fn hipblasLtMatmulDescCreate(rt, out: Ptr<Handle>, compute: u32, scale: u32) {
        let compute = match compute {
            2 | 4..=6 => F32,
            7 => F64,
            9 => I32,
            _ => return Err(Failure::InvalidValue),
        };
        ensure(matches!(Element::numbered(scale), Some(F32 | F64 | I32)), Failure::InvalidValue)?;
        let attributes = BTreeMap::from([
            (product::OPERATION_A, (4, NO_OPERATION)),
            (product::OPERATION_B, (4, NO_OPERATION)),
            (product::EPILOGUE, (4, 1)),
            (product::BIAS, (8, 0)),
            (product::BIAS_TYPE, (4, NO_TYPE)),
            (product::POINTER_MODE, (4, 0)),
        ]);
        let handle = insert(&mut rt.libraries.lt.products, Attributes(attributes));
        rt.libraries.lt.compute_types.insert(handle, compute);
        Ok(out.set(handle)?)
    }

    /// It holds the search mode and the largest workspace.
    fn hipblasLtMatmulPreferenceCreate(rt, out: Ptr<Handle>) {
        let attributes = BTreeMap::from([(0, (4, 0)), (1, (8, 0))]);
        Ok(out.set(insert(&mut rt.libraries.lt.preferences, Attributes(attributes)))?)
    }

    fn hipblasLtMatmulAlgoGetHeuristic(
        rt, handle: Handle, description: Handle, a: Handle, b: Handle, c: Handle, d: Handle,
        preference: Handle, wanted: i32, results: Ptr<Heuristic>, found: Ptr<i32>,
    ) {
        const ANY_ADDRESS: u64 = 1;
        find(&mut rt.libraries.lt.preferences, preference)
            .and(ensure(wanted > 0, Failure::InvalidValue))?;
        rt.libraries
            .lt
            .problem([handle, description], [a, b, c, d], [ANY_ADDRESS; 4])?;
        Ok(results
            .set(Heuristic {
                waves: 1.0,
                ..Heuristic::default()
            })
            .and(found.set(has_kernels(rt).into()))?)
    }

    fn hipblasLtMatmul(
        rt, handle: Handle, description: Handle, alpha: Ptr<u8>, a: u64, layout_a: Handle, b: u64,
        layout_b: Handle, beta: Ptr<u8>, c: u64, layout_c: Handle, d: u64, layout_d: Handle, _: u64,
        _: u64, _: usize, stream: Handle,
    ) {
        ensure(has_kernels(rt), Failure::NotSupported)?;
        let layouts = [layout_a, layout_b, layout_c, layout_d];
        let problem = rt
            .libraries
            .lt
            .problem([handle, description], layouts, [a, b, c, d])?;
        let alpha = match problem.alpha_is_vector {
            true => Scalar::OnDevice(Cell(problem.compute, alpha.address())),
            false => host_scalar(problem.compute, alpha)?,
        };
        let beta = host_scalar(problem.compute, beta)?;
        Ok(rt.enqueue_routine(stream, Some(handle), move |rt| problem.run(rt, alpha, beta))?)
    }
}
