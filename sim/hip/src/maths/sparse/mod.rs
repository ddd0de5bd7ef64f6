//! hipSPARSE's handles, statuses, enums and legacy matrix descriptor.
//!
//! Blocked formats, SpGEMM, triangular solves and sorting are missing.

mod conversions;
mod descriptors;
mod products;

use std::ffi::{CStr, c_char};

use super::blas::host_scalar;
use super::matrix::{Cell, Scalar};
use super::number::Element::{self, Bf16, C32, C64, F16, F32, F64, I8, I32};
use crate::error::Error;
use crate::ffi::{Ptr, ensure, fatal};
use crate::runtime::{Handle, Runtime, Table, insert};

/// `hipsparseStatus_t`.
#[derive(Clone, Copy)]
enum Failure {
    AllocationFailed = 2,
    InvalidValue = 3,
    InternalError = 7,
    NotSupported = 10,
}

type Result<T> = std::result::Result<T, Failure>;
type Status = Result<()>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error == Error::InvalidValue {
            Self::InvalidValue
        } else {
            Self::InternalError
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Settings {
    stream: Handle,
    scalars_on_device: bool,
}

#[derive(Default)]
pub struct Objects {
    handles: Table<Settings>,
    /// Type, fill mode, diagonal type and index base.
    legacy: Table<[u32; 4]>,
    sparse: Table<descriptors::Sparse>,
    vectors: Table<descriptors::Dense>,
    matrices: Table<descriptors::Dense>,
}

fn find<T>(table: &mut Table<T>, handle: Handle) -> Result<&mut T> {
    table.get_mut(&handle).ok_or(Failure::InvalidValue)
}

fn destroy<T>(table: &mut Table<T>, handle: Handle) -> Status {
    table.remove(&handle).map(drop).ok_or(Failure::InvalidValue)
}

fn require(condition: bool) -> Status {
    ensure(condition, Failure::InvalidValue)
}

fn size(count: impl Into<i64>) -> Result<usize> {
    count.into().try_into().or(Err(Failure::InvalidValue))
}

fn unknown(what: &str, number: u32) -> ! {
    fatal(format!(
        "{number} is no {what} of hipSPARSE, which throws an uncaught exception"
    ))
}

/// The choice that `number` makes among those of an enum that starts at `first`.
fn choice<T: Copy>(what: &str, number: u32, first: u32, choices: &[T]) -> T {
    *choices
        .get(number.wrapping_sub(first) as usize)
        .unwrap_or_else(|| unknown(what, number))
}

fn index_base(number: u32) -> i64 {
    choice("index base", number, 0, &[0, 1])
}

impl Settings {
    fn scalar(self, element: Element, pointer: Ptr<u8>) -> Result<Scalar> {
        if self.scalars_on_device && !pointer.is_null() {
            return Ok(Scalar::OnDevice(Cell(element, pointer.address())));
        }
        host_scalar(element, pointer).or(Err(Failure::InvalidValue))
    }
}

impl Runtime {
    fn sparse_settings(&mut self, handle: Handle) -> Result<&mut Settings> {
        find(&mut self.libraries.sparse.handles, handle)
    }

    fn sparse_element(&self, data_type: u32) -> Element {
        let is_known = |element: &Element| match element {
            F32 | F64 | C32 | C64 => true,
            F16 | Bf16 | I8 | I32 => self.is_hip7(),
        };
        Element::numbered(data_type)
            .filter(is_known)
            .unwrap_or_else(|| unknown("data type", data_type))
    }
}

/// AMD passes on rocSPARSE's names.
#[unsafe(no_mangle)]
extern "C" fn hipsparseGetErrorName(status: u32) -> *const c_char {
    let name: &CStr = match status {
        0 => c"rocsparse_status_success",
        1 => c"rocsparse_status_not_initialized",
        2 => c"rocsparse_status_memory_error",
        3 => c"rocsparse_status_invalid_value",
        10 => c"rocsparse_status_not_implemented",
        _ => c"rocsparse_status_internal_error",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipsparseGetErrorString(status: u32) -> *const c_char {
    hipsparseGetErrorName(status)
}

library_exports! {
    fn hipsparseCreate(rt, out: Ptr<Handle>) {
        rt.check_usable()?;
        rt.check_unsafe_during_capture().or(Err(Failure::AllocationFailed))?;
        Ok(out.set(insert(&mut rt.libraries.sparse.handles, Settings::default()))?)
    }

    fn hipsparseDestroy(rt, handle: Handle) {
        destroy(&mut rt.libraries.sparse.handles, handle)
    }

    fn hipsparseGetVersion(rt, handle: Handle, version: Ptr<i32>) {
        rt.sparse_settings(handle)?;
        Ok(version.set(if rt.is_hip7() { 400_100 } else { 300_102 })?)
    }

    fn hipsparseSetStream(rt, handle: Handle, stream: Handle) {
        rt.sparse_settings(handle).map(|settings| settings.stream = stream)
    }

    fn hipsparseGetStream(rt, handle: Handle, stream: Ptr<Handle>) {
        Ok(stream.set(rt.sparse_settings(handle)?.stream)?)
    }

    fn hipsparseSetPointerMode(rt, handle: Handle, mode: u32) {
        rt.sparse_settings(handle)?.scalars_on_device =
            choice("pointer mode", mode, 0, &[false, true]);
        Ok(())
    }

    fn hipsparseGetPointerMode(rt, handle: Handle, mode: Ptr<u32>) {
        Ok(mode.set(rt.sparse_settings(handle)?.scalars_on_device.into())?)
    }

    fn hipsparseCreateMatDescr(rt, out: Ptr<Handle>) {
        Ok(out.set(insert(&mut rt.libraries.sparse.legacy, [0; 4]))?)
    }

    fn hipsparseDestroyMatDescr(rt, descriptor: Handle) {
        destroy(&mut rt.libraries.sparse.legacy, descriptor)
    }
}

/// The getters return the value itself, and the default for a null descriptor.
macro_rules! legacy_fields {
    ($($index:literal: $set:ident, $get:ident, $what:literal < $count:literal;)*) => {$(
        library_exports! {
            fn $set(rt, descriptor: Handle, value: u32) {
                if value >= $count {
                    unknown($what, value);
                }
                find(&mut rt.libraries.sparse.legacy, descriptor).map(|it| it[$index] = value)
            }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $get(descriptor: Handle) -> u32 {
            Runtime::lock().libraries.sparse.legacy.get(&descriptor).map_or(0, |it| it[$index])
        }
    )*};
}

legacy_fields! {
    0: hipsparseSetMatType, hipsparseGetMatType, "matrix type" < 4;
    1: hipsparseSetMatFillMode, hipsparseGetMatFillMode, "fill mode" < 2;
    2: hipsparseSetMatDiagType, hipsparseGetMatDiagType, "diagonal type" < 2;
    3: hipsparseSetMatIndexBase, hipsparseGetMatIndexBase, "index base" < 2;
}
