//! Stand-ins for AMD's maths libraries and RCCL.
//!
//! They compute on the host, so they check how a call was forwarded, and say nothing of the real
//! libraries' rounding.
//!
//! They follow the source of ROCm 6.3's libraries, and the later changelogs and source where ROCm 7
//! differs, and take only the types and enum values that AMD's back end takes. Factorisations use
//! LAPACK in their own precision; the rest use double precision and round once. The waits for the
//! host inside rocSOLVER's iterations and rocSPARSE's preprocessing are not modelled.

/// Exports functions that return a library's own status. They leave HIP's last error alone.
macro_rules! library_exports {
    ($(
        $(#[$doc:meta])* fn $name:ident($rt:tt $(, $argument:tt: $type:ty)* $(,)?) $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            $crate::maths::call(|$rt| -> Status { $body }, |failure| failure as i32)
        }
    )*};
}

#[macro_use]
mod blas;
mod blas_lt;
mod collectives;
mod fft;
mod gemm;
mod gemv;
mod matrix;
mod matrix_routines;
mod number;
mod random;
mod solver;
mod sparse;
mod symmetric_routines;
mod vector_routines;

use std::sync::Arc;

use crate::ffi::fatal;
use crate::runtime::{Handle, Runtime, Table};
use crate::schedule::{self, JobId};
use crate::work::Work;
use crate::{error, process};

#[derive(Default)]
pub struct Libraries {
    blas_handles: Table<blas::Settings>,
    lt: blas_lt::Objects,
    plans: Table<fft::Plan>,
    solver: solver::Objects,
    sparse: sparse::Objects,
    generators: Table<random::Generator>,
    collectives: collectives::Objects,
    /// By handle.
    last_uses: Table<JobId>,
}

fn call<E>(mut body: impl FnMut(&mut Runtime) -> Result<(), E>, code: fn(E) -> i32) -> i32 {
    call_shared(&mut body, code)
}

/// Compiled once for each library, not for each of its functions.
fn call_shared<E>(body: &mut dyn FnMut(&mut Runtime) -> Result<(), E>, code: fn(E) -> i32) -> i32 {
    process::begin_call();
    let (_rt, status, _) = schedule::run_call(body, |_| false);
    status.err().map_or(0, code)
}

impl Runtime {
    /// `workspace` is a handle whose device memory the routine's kernels work in.
    fn enqueue_routine(
        &mut self,
        stream: Handle,
        workspace: Option<Handle>,
        routine: impl Fn(&Runtime) + Send + Sync + 'static,
    ) -> error::Status {
        self.check_usable()?;
        let (queue, work) = (self.queue(stream)?, Work::Routine(Arc::new(routine)));
        if self.is_capturing(queue) {
            return self.capture(queue, work);
        }
        let job = self.submit(queue, work);
        let earlier = workspace.and_then(|handle| self.libraries.last_uses.insert(handle, job));
        if earlier.is_some_and(|it| {
            self.schedule.is_pending(it) && !self.schedule.needed_for(&[job]).contains(&it)
        }) {
            fatal("two streams may use the workspace of one library handle at the same time");
        }
        Ok(())
    }
}
