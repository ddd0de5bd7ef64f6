//! hipSOLVER's handles, workspaces and `info`. Its handles and statuses are those of hipBLAS.
//!
//! As in AMD's library, a bad argument gives a status, and never a negative `info`. Generalised
//! problems, reductions, `gels`, `gesv`, and the sparse and regular interfaces are missing.

/// Exports a routine for S, D, C and Z, with the handle before the listed parameters. The names
/// are the prefix, then the real and the complex routine's.
macro_rules! solver_routines {
    ($prefix:literal: $(
        $(#[$doc:meta])* fn $real:ident $complex:ident
        ($call:ident $(, $argument:ident: $type:ty)* $(,)?) $body:block
    )*) => {$(
        const _: () = {
            #[inline(never)]
            fn run(element: Element, handle: Handle, ($($argument,)*): ($($type,)*)) -> i32 {
                let body = |rt: &mut _| -> Status {
                    let $call = &mut Call::new(rt, handle, element)?;
                    $body
                };
                $crate::maths::call(body, |failure| failure as i32)
            }
            solver_routines!(@one $prefix "S" $real F32 run $($argument: $type),*);
            solver_routines!(@one $prefix "D" $real F64 run $($argument: $type),*);
            solver_routines!(@one $prefix "C" $complex C32 run $($argument: $type),*);
            solver_routines!(@one $prefix "Z" $complex C64 run $($argument: $type),*);
        };
    )*};
    (
        @one $prefix:literal $letter:literal $name:ident $element:ident $run:ident
        $($argument:ident: $type:ty),*
    ) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $letter, stringify!($name)))]
            extern "C" fn export(handle: Handle $(, $argument: $type)*) -> i32 {
                $run(Element::$element, handle, ($($argument,)*))
            }
        };
    };
}

/// Calls a routine of LAPACK whose sizes are those of the views and vectors beside them.
macro_rules! lapack {
    ($rt:expr, $element:expr, $name:tt: $($argument:expr),+) => {{
        let (rt, element, arguments) = ($rt, $element, &mut [$($argument),+]);
        // SAFETY: each use lists the routine's arguments, with sizes taken from their shapes.
        unsafe { $crate::maths::solver::lapack::call(rt, element, $name, arguments) }
    }};
}

mod batched;
mod factorisations;
mod jacobi;
mod lapack;
mod routines;
mod routines_64;
mod spectra;

use super::blas::{Call, Failure, Result, Status, choice, size};
use super::matrix::{Indices, scribble};
use crate::ffi::{Ptr, ensure};
use crate::runtime::{Handle, Runtime, Table, insert};
use crate::settings;

/// What every routine claims to need. The real sizes depend on the problem.
const WORKSPACE_BYTES: usize = 4096;
/// Stands for the arrays that `_bufferSize` functions ignore.
const ANY: u64 = 16;

#[derive(Default)]
pub struct Objects {
    params: Table<()>,
    jacobi: Table<jacobi::Info>,
}

/// Solves one member of a batch, and returns its `info`.
type Step = Box<dyn Fn(&Runtime, usize) -> i32 + Send + Sync>;

fn step(body: impl Fn(&Runtime, usize) -> i32 + Send + Sync + 'static) -> Result<Step> {
    Ok(Box::new(body))
}

fn letter_of_fill(fill_mode: u32) -> Result<u8> {
    choice(fill_mode, 121, *b"UL")
}

/// The caller's address and bytes. If either is 0, the handle's own memory is used.
#[derive(Clone, Copy)]
struct Workspace(u64, usize);

impl Workspace {
    const NONE: Self = Self(0, 0);
}

/// Answers a `_bufferSize` function in units of some bytes, if the routine takes the arguments.
fn measure_in(unit: usize, step: Result<Step>, length: Ptr<i32>) -> Status {
    length.set(0)?;
    step.map(drop)?;
    Ok(length.set((WORKSPACE_BYTES / unit) as i32)?)
}

impl Call<'_> {
    /// The bytes that one unit of `lwork` stands for.
    fn workspace_unit(&self) -> usize {
        if self.is_hip7() && !settings::solver_counts_bytes() {
            self.element.bytes()
        } else {
            1
        }
    }

    fn workspace(&self, address: u64, length: i32) -> Workspace {
        Workspace(
            address,
            (length as usize).saturating_mul(self.workspace_unit()),
        )
    }

    fn measure(&self, step: Result<Step>, length: Ptr<i32>) -> Status {
        measure_in(self.workspace_unit(), step, length)
    }

    fn solve(&mut self, step: Step, workspace: Workspace, info: u64) -> Status {
        self.solve_batch(step, workspace, Some(info), 1)
    }

    fn solve_batch(
        &mut self,
        step: Step,
        Workspace(work, bytes): Workspace,
        info: Option<u64>,
        count: i32,
    ) -> Status {
        let (count, is_given) = (size(count)?, work != 0 && bytes != 0);
        ensure(info != Some(0) || count == 0, Failure::InvalidValue)?;
        ensure(
            !is_given || bytes >= WORKSPACE_BYTES,
            Failure::AllocationFailed,
        )?;
        let routine = move |rt: &Runtime| {
            if is_given {
                scribble(rt, work, WORKSPACE_BYTES);
            }
            let results: Vec<i64> = (0..count).map(|index| step(rt, index).into()).collect();
            if let Some(info) = info {
                Indices::narrow(info).store(rt, &results);
            }
        };
        if is_given {
            let stream = self.stream();
            return Ok(self.rt.enqueue_routine(stream, None, routine)?);
        }
        self.submit(routine)
    }
}

library_exports! {
    fn hipsolverDnCreate(rt, out: Ptr<Handle>) {
        rt.create_blas_handle(out)
    }

    fn hipsolverDnDestroy(rt, handle: Handle) {
        ensure(rt.libraries.blas_handles.remove(&handle).is_some(), Failure::NotInitialized)
    }

    fn hipsolverDnSetStream(rt, handle: Handle, stream: Handle) {
        rt.blas_settings(handle).map(|settings| settings.stream = stream)
    }

    fn hipsolverDnGetStream(rt, handle: Handle, stream: Ptr<Handle>) {
        Ok(stream.set(rt.blas_settings(handle)?.stream)?)
    }

    fn hipsolverDnSetDeterministicMode(rt, handle: Handle, mode: u32) {
        rt.blas_settings(handle)?.atomics_allowed = choice(mode, 241, [false, true])?;
        Ok(())
    }

    fn hipsolverDnGetDeterministicMode(rt, handle: Handle, mode: Ptr<u32>) {
        Ok(mode.set(241 + u32::from(rt.blas_settings(handle)?.atomics_allowed))?)
    }

    fn hipsolverDnCreateParams(rt, out: Ptr<Handle>) {
        Ok(out.set(insert(&mut rt.libraries.solver.params, ()))?)
    }

    fn hipsolverDnDestroyParams(rt, params: Handle) {
        rt.libraries.solver.params.remove(&params).ok_or(Failure::InvalidValue)
    }

    fn hipsolverDnSetAdvOptions(_) {
        Err(Failure::NotSupported)
    }
}
