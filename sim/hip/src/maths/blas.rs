//! hipBLAS's handles, status codes and arguments.
//!
//! Packed matrices and `rotg` are missing, and the only factorisations are batched.

use std::ffi::{CStr, c_char};

use super::matrix::{Cell, Scalar, Triangle, View};
use super::number::{Complex, Element};
use crate::error::Error;
use crate::ffi::{Ptr, ensure, fatal};
use crate::memory::Transfer;
use crate::runtime::{Handle, Runtime, insert};

/// `hipblasStatus_t`.
#[derive(Clone, Copy)]
pub enum Failure {
    NotInitialized = 1,
    AllocationFailed = 2,
    InvalidValue = 3,
    InternalError = 6,
    NotSupported = 7,
    HandleIsNull = 9,
    InvalidEnum = 10,
}

pub type Result<T> = std::result::Result<T, Failure>;
pub type Status = Result<()>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error == Error::InvalidValue {
            Self::InvalidValue
        } else {
            Self::InternalError
        }
    }
}

const STATUS_NAMES: [&CStr; 12] = [
    c"HIPBLAS_STATUS_SUCCESS",
    c"HIPBLAS_STATUS_NOT_INITIALIZED",
    c"HIPBLAS_STATUS_ALLOC_FAILED",
    c"HIPBLAS_STATUS_INVALID_VALUE",
    c"HIPBLAS_STATUS_MAPPING_ERROR",
    c"HIPBLAS_STATUS_EXECUTION_FAILED",
    c"HIPBLAS_STATUS_INTERNAL_ERROR",
    c"HIPBLAS_STATUS_NOT_SUPPORTED",
    c"HIPBLAS_STATUS_ARCH_MISMATCH",
    c"HIPBLAS_STATUS_HANDLE_IS_NULLPTR",
    c"HIPBLAS_STATUS_INVALID_ENUM",
    c"HIPBLAS_STATUS_UNKNOWN",
];

#[unsafe(no_mangle)]
extern "C" fn hipblasStatusToString(status: u32) -> *const c_char {
    STATUS_NAMES
        .get(status as usize)
        .unwrap_or(&c"<undefined hipblasStatus_t value>")
        .as_ptr()
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub stream: Handle,
    scalars_on_device: bool,
    math_mode: u32,
    pub atomics_allowed: bool,
}

/// The choice that `number` makes among those of an enum that starts at `first`.
pub fn choice<T: Copy, const N: usize>(number: u32, first: u32, choices: [T; N]) -> Result<T> {
    choices
        .get(number.wrapping_sub(first) as usize)
        .copied()
        .ok_or(Failure::InvalidEnum)
}

pub fn triangle(fill_mode: u32) -> Result<Triangle> {
    choice(
        fill_mode,
        121,
        [Some(Triangle::Upper), Some(Triangle::Lower), None],
    )?
    .ok_or(Failure::InvalidValue)
}

pub fn is_left(side: u32) -> Result<bool> {
    choice(side, 141, [Some(true), Some(false), None])?.ok_or(Failure::InvalidValue)
}

pub fn size(count: i32) -> Result<usize> {
    count.try_into().or(Err(Failure::InvalidValue))
}

/// `hipblasOperation_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    None,
    Transpose,
    Adjoint,
}

impl Operation {
    pub fn numbered(number: u32) -> Result<Self> {
        choice(number, 111, [Self::None, Self::Transpose, Self::Adjoint])
    }

    pub fn apply(self, stored: View) -> View {
        if self == Self::None {
            stored
        } else {
            View {
                conjugated: self == Self::Adjoint,
                ..stored.transposed()
            }
        }
    }
}

/// A column-major matrix.
pub fn matrix(element: Element, address: u64, shape: [usize; 2], leading: i64) -> Result<View> {
    ensure(
        leading >= shape[0] as i64 && (address != 0 || shape.contains(&0)),
        Failure::InvalidValue,
    )?;
    Ok(View {
        element,
        address,
        shape,
        steps: [1, leading],
        conjugated: false,
    })
}

/// The matrix that has `shape` after the operation.
pub fn operand(
    element: Element,
    operation: u32,
    address: u64,
    [m, n]: [i32; 2],
    leading: i32,
) -> Result<View> {
    let (operation, m, n) = (Operation::numbered(operation)?, size(m)?, size(n)?);
    let stored = if operation == Operation::None {
        [m, n]
    } else {
        [n, m]
    };
    Ok(operation.apply(matrix(element, address, stored, leading.into())?))
}

/// One call of a routine, for one element type.
pub struct Call<'a> {
    pub rt: &'a mut Runtime,
    handle: Handle,
    settings: Settings,
    pub element: Element,
    pub conjugates: bool,
}

impl<'a> Call<'a> {
    pub fn new(rt: &'a mut Runtime, handle: Handle, element: Element) -> Result<Self> {
        Ok(Self {
            settings: *rt.blas_settings(handle)?,
            rt,
            handle,
            element,
            conjugates: false,
        })
    }

    pub fn is_hip7(&self) -> bool {
        self.rt.is_hip7()
    }

    pub fn stream(&self) -> Handle {
        self.settings.stream
    }

    pub fn scalar_of(&self, element: Element, pointer: Ptr<u8>) -> Result<Scalar> {
        if self.settings.scalars_on_device && !pointer.is_null() {
            return Ok(Scalar::OnDevice(Cell(element, pointer.address())));
        }
        host_scalar(element, pointer)
    }

    pub fn scalar(&self, pointer: Ptr<u8>) -> Result<Scalar> {
        self.scalar_of(self.element, pointer)
    }

    pub fn factors(&self, alpha: Ptr<u8>, beta: Ptr<u8>) -> Result<[Scalar; 2]> {
        Ok([self.scalar(alpha)?, self.scalar(beta)?])
    }

    /// With a negative increment, the first element is the last in memory.
    pub fn vector(&self, address: u64, length: i32, increment: i32) -> Result<View> {
        let length = length.max(0);
        let view = View {
            steps: [increment.into(), 0],
            ..self.matrix(address, [length, 1], length)?
        };
        Ok(view.advanced(i64::from(1 - length) * i64::from(increment.min(0))))
    }

    /// For level 2, which takes no increment of 0.
    pub fn strided_vector(&self, address: u64, length: usize, increment: i32) -> Result<View> {
        ensure(increment != 0, Failure::InvalidValue)?;
        self.vector(address, length as i32, increment)
    }

    /// The transpose, or the adjoint in a routine that conjugates.
    pub fn mirrored(&self, view: View) -> View {
        View {
            conjugated: view.conjugated != self.conjugates,
            ..view.transposed()
        }
    }

    pub fn matrix(&self, address: u64, [rows, columns]: [i32; 2], leading: i32) -> Result<View> {
        matrix(
            self.element,
            address,
            [size(rows)?, size(columns)?],
            leading.into(),
        )
    }

    pub fn submit(&mut self, routine: impl Fn(&Runtime) + Send + Sync + 'static) -> Status {
        // From ROCm 7 the workspace is allocated in the stream's order.
        let workspace = Some(self.handle).filter(|_| !self.is_hip7());
        Ok(self
            .rt
            .enqueue_routine(self.settings.stream, workspace, routine)?)
    }

    /// A result on the host makes the call wait for its stream.
    pub fn reduce(
        &mut self,
        element: Element,
        result: Ptr<u8>,
        value: impl Fn(&Runtime) -> Complex + Send + Sync + 'static,
    ) -> Status {
        ensure(!result.is_null(), Failure::InvalidValue)?;
        if self.settings.scalars_on_device {
            return self.submit(move |rt| Cell(element, result.address()).store(rt, value(rt)));
        }
        let queue = self.rt.queue(self.settings.stream)?;
        self.rt.check_wait_during_capture(queue)?;
        // SAFETY: the caller's pointer to the result, and the call waits.
        self.submit(move |rt| unsafe { element.store(result.address(), value(rt)) })?;
        self.rt.wait_afterwards(self.rt.frontier(queue));
        Ok(())
    }
}

pub fn host_scalar(element: Element, pointer: Ptr<u8>) -> Result<Scalar> {
    ensure(!pointer.is_null(), Failure::InvalidValue)?;
    // SAFETY: the caller's pointer to the scalar.
    Ok(Scalar::Known(unsafe { element.load(pointer.address()) }))
}

/// The matrices of a batch, which share one layout.
#[derive(Clone, Copy)]
pub enum Batch {
    /// Each starts this many elements after the last.
    Strided(i64),
    /// The view's address is that of an array of addresses, in device memory.
    Listed,
}

impl Batch {
    pub const SINGLE: Self = Self::Strided(0);

    pub fn member(self, rt: &Runtime, view: View, index: usize) -> View {
        match self {
            Self::Strided(stride) => view.advanced(stride * index as i64),
            Self::Listed if view.shape.contains(&0) => view,
            Self::Listed => {
                let entry = rt
                    .memory
                    .read(view.address + 8 * index as u64, 8)
                    .and_then(|e| e.try_into().ok());
                let entry = entry.unwrap_or_else(|| {
                    fatal("a batch's array of pointers is not in device memory")
                });
                View {
                    address: u64::from_le_bytes(entry),
                    ..view
                }
            }
        }
    }
}

/// Exports a routine once for each element type, with the handle before the listed parameters.
/// `+ conjugates` marks the variant that conjugates where the others only transpose.
macro_rules! routines {
    ($(
        $(#[$doc:meta])* fn $($name:ident: $element:ident $(+ $flag:ident)?)|+
        => $parameters:tt $body:block
    )*) => {
        $($(routines!(@one $name $element [$($flag)?] $parameters $body);)+)*
    };
    (
        @one $name:ident $element:ident [$($flag:ident)?]
        ($call:ident $($parameters:tt)*) $body:block
    ) => {
        library_exports! {
            fn $name(rt, handle: $crate::runtime::Handle $($parameters)*) {
                let $call = &mut Call::new(rt, handle, Element::$element)?;
                $($call.$flag = true;)?
                $body
            }
        }
    };
}

/// How an `Ex` function numbers its types. hipBLAS 2 has the new way under names with `_v2`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbering {
    Old,
    New,
}

impl Numbering {
    pub fn element(self, number: u32) -> Result<Element> {
        match self {
            Self::Old if !(150..=169).contains(&number) => return Err(Failure::InvalidEnum),
            Self::Old => Element::numbered_as_in_hipblas2(number),
            Self::New => Element::numbered(number),
        }
        .ok_or(Failure::NotSupported)
    }
}

/// Exports an `Ex` function under its plain name, whose numbering depends on the version, and in
/// version 6 under its `_v2` name too.
macro_rules! mixed_routines {
    ($(
        $(#[$doc:meta])* fn $name:ident / $v2:ident
        ($call:ident, $numbering:ident $(, $argument:ident: $type:ty)* $(,)?) $body:block
    )*) => {$(
        const _: () = {
            extern "C" fn run<const IS_V2: bool>(handle: Handle $(, $argument: $type)*) -> i32 {
                let body = |rt: &mut _| {
                    let $call = &mut Call::new(rt, handle, Element::F32)?;
                    let is_new = IS_V2 || $call.is_hip7();
                    let $numbering = if is_new { Numbering::New } else { Numbering::Old };
                    $body
                };
                super::call(body, |failure: Failure| failure as i32)
            }

            #[unsafe(no_mangle)]
            extern "C" fn $name(handle: Handle $(, $argument: $type)*) -> i32 {
                run::<false>(handle $(, $argument)*)
            }

            export_in_version!(6: $v2 = run::<true>);
        };
    )*};
}

impl Runtime {
    pub(super) fn blas_settings(&mut self, handle: Handle) -> Result<&mut Settings> {
        self.libraries
            .blas_handles
            .get_mut(&handle)
            .ok_or(Failure::NotInitialized)
    }

    pub(super) fn create_blas_handle(&mut self, out: Ptr<Handle>) -> Status {
        self.check_handle_can_be_made(out)?;
        let settings = Settings {
            atomics_allowed: !self.is_hip7(),
            ..Settings::default()
        };
        Ok(out.set(insert(&mut self.libraries.blas_handles, settings))?)
    }

    /// The libraries allocate when they make a handle.
    pub(super) fn check_handle_can_be_made(&mut self, out: Ptr<Handle>) -> Status {
        ensure(!out.is_null(), Failure::HandleIsNull)?;
        self.check_usable().or(Err(Failure::NotInitialized))?;
        self.check_unsafe_during_capture()
            .or(Err(Failure::AllocationFailed))
    }
}

/// Copies `columns` runs of `rows` elements. Each side is an address and a step in elements.
fn copy_matrix(
    rt: &mut Runtime,
    [rows, columns, bytes]: [i32; 3],
    sides: [(u64, i32); 2],
    stream: Option<Handle>,
) -> Status {
    const BY_ADDRESS: u32 = 4;
    ensure(
        bytes > 0 && sides.iter().all(|side| side.1 >= rows.max(1)),
        Failure::InvalidValue,
    )?;
    let [source, target] = sides.map(|(address, step)| (address, step as usize * bytes as usize));
    let transfer = Transfer::planar(
        target,
        source,
        [size(rows)? * bytes as usize, size(columns)?],
        BY_ADDRESS,
    );
    Ok(match stream {
        Some(stream) => rt.copy_on(stream, transfer),
        None => rt.copy(transfer),
    }?)
}

macro_rules! copies {
    ($($vector:ident, $vector_later:ident, $matrix:ident, $matrix_later:ident;)*) => {
        library_exports! {$(
            fn $vector(rt, n: i32, bytes: i32, x: u64, incx: i32, y: u64, incy: i32) {
                copy_matrix(rt, [1, n, bytes], [(x, incx), (y, incy)], None)
            }

            fn $vector_later(
                rt, n: i32, bytes: i32, x: u64, incx: i32, y: u64, incy: i32, stream: Handle
            ) {
                copy_matrix(rt, [1, n, bytes], [(x, incx), (y, incy)], Some(stream))
            }

            fn $matrix(rt, m: i32, n: i32, bytes: i32, a: u64, lda: i32, b: u64, ldb: i32) {
                copy_matrix(rt, [m, n, bytes], [(a, lda), (b, ldb)], None)
            }

            fn $matrix_later(
                rt, m: i32, n: i32, bytes: i32, a: u64, lda: i32, b: u64, ldb: i32, stream: Handle
            ) {
                copy_matrix(rt, [m, n, bytes], [(a, lda), (b, ldb)], Some(stream))
            }
        )*}
    };
}

copies! {
    hipblasSetVector, hipblasSetVectorAsync, hipblasSetMatrix, hipblasSetMatrixAsync;
    hipblasGetVector, hipblasGetVectorAsync, hipblasGetMatrix, hipblasGetMatrixAsync;
}

library_exports! {
    fn hipblasCreate(rt, out: Ptr<Handle>) {
        rt.create_blas_handle(out)
    }

    fn hipblasDestroy(rt, handle: Handle) {
        ensure(rt.libraries.blas_handles.remove(&handle).is_some(), Failure::NotInitialized)
    }

    fn hipblasSetStream(rt, handle: Handle, stream: Handle) {
        rt.blas_settings(handle).map(|settings| settings.stream = stream)
    }

    fn hipblasGetStream(rt, handle: Handle, stream: Ptr<Handle>) {
        Ok(stream.set(rt.blas_settings(handle)?.stream)?)
    }

    fn hipblasSetPointerMode(rt, handle: Handle, mode: u32) {
        rt.blas_settings(handle)?.scalars_on_device = choice(mode, 0, [false, true])?;
        Ok(())
    }

    fn hipblasGetPointerMode(rt, handle: Handle, mode: Ptr<u32>) {
        Ok(mode.set(rt.blas_settings(handle)?.scalars_on_device.into())?)
    }

    /// AMD's back end has only the default mode and its own XF32.
    fn hipblasSetMathMode(rt, handle: Handle, mode: u32) {
        ensure(mode <= 1, Failure::NotSupported)?;
        rt.blas_settings(handle).map(|settings| settings.math_mode = mode)
    }

    fn hipblasGetMathMode(rt, handle: Handle, mode: Ptr<u32>) {
        Ok(mode.set(rt.blas_settings(handle)?.math_mode)?)
    }

    fn hipblasSetAtomicsMode(rt, handle: Handle, mode: u32) {
        rt.blas_settings(handle)?.atomics_allowed = choice(mode, 0, [false, true])?;
        Ok(())
    }

    fn hipblasGetAtomicsMode(rt, handle: Handle, mode: Ptr<u32>) {
        Ok(mode.set(rt.blas_settings(handle)?.atomics_allowed.into())?)
    }
}

extern "C" fn set_workspace(handle: Handle) -> i32 {
    super::call(
        |rt| rt.blas_settings(handle).map(drop),
        |failure| failure as i32,
    )
}

export_in_version!(7: hipblasSetWorkspace = set_workspace);
