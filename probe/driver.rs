//! Running a kernel through CUDA's driver interface.

use crate::loader::{Library, at, text};
use std::ffi::CStr;

/// The NULs set the text apart from its neighbours, so that `refat translate` finds it.
const PTX: &str = concat!("\0", include_str!("kernels.ptx"), "\0");
const STACK_LIMIT: usize = 0;
/// Enough for the recursive kernel, and within what ROCm grants before 6.4.1.
const STACK_BYTES: usize = 7 << 10;

pub type Outcome<T = ()> = Result<T, String>;

#[derive(Clone, Copy)]
pub enum Memory {
    Device,
    Host,
    Managed,
}

pub struct Gpu {
    driver: Library,
    module: usize,
}

impl Gpu {
    pub fn open(number: usize) -> Outcome<Gpu> {
        let driver = Library::open(c"libcuda.so.1")?;
        let mut gpu = Gpu { driver, module: 0 };
        let (mut context, mut module) = (0, 0);
        let text = std::hint::black_box(PTX)[1..].as_ptr().expose_provenance();
        // SAFETY: the arguments are as CUDA declares them.
        unsafe {
            gpu.call(c"cuInit", &[0])?;
            gpu.call(c"cuDevicePrimaryCtxRetain", &[at(&mut context), number])?;
            gpu.call(c"cuCtxSetCurrent", &[context])?;
            gpu.call(c"cuCtxSetLimit", &[STACK_LIMIT, STACK_BYTES])?;
            gpu.call(c"cuModuleLoadData", &[at(&mut module), text])?;
        }
        gpu.module = module;
        Ok(gpu)
    }

    /// # Safety
    /// As for [`Library::call`].
    unsafe fn call(&self, name: &CStr, arguments: &[usize]) -> Outcome {
        // SAFETY: the caller's promise.
        let status = unsafe { self.driver.call(name, arguments) };
        if status == 0 {
            return Ok(());
        }
        let mut error = std::ptr::null();
        // SAFETY: it gives a C string, or leaves the null.
        let error = unsafe {
            self.driver
                .call(c"cuGetErrorName", &[status as usize, at(&mut error)]);
            text(error)
        };
        Err(format!(
            "{} gave {error} ({status})",
            name.to_string_lossy()
        ))
    }

    /// Runs a kernel whose one argument points to `words`, and gives what they have become.
    pub fn run(
        &self,
        kernel: &CStr,
        [blocks, threads]: [usize; 2],
        memory: Memory,
        mut words: Vec<u32>,
    ) -> Outcome<Vec<u32>> {
        // The flags ask for memory that every GPU can reach.
        let (allocate, flags) = match memory {
            Memory::Device => (c"cuMemAlloc_v2", 0),
            Memory::Host => (c"cuMemHostAlloc", 3),
            Memory::Managed => (c"cuMemAllocManaged", 1),
        };
        let (mut function, mut data, bytes) = (0, 0, 4 * words.len());
        let name = kernel.as_ptr().expose_provenance();
        // SAFETY: the arguments are as CUDA declares them, and both copies have that many bytes.
        unsafe {
            self.call(
                c"cuModuleGetFunction",
                &[at(&mut function), self.module, name],
            )?;
            self.call(allocate, &[at(&mut data), bytes, flags])?;
            self.call(c"cuMemcpy", &[data, at(&mut words[..]), bytes])?;
            let mut arguments = [at(&mut data)];
            let launch = [
                function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                0,
                at(&mut arguments),
            ];
            self.call(c"cuLaunchKernel", &launch)?;
            self.call(c"cuCtxSynchronize", &[])?;
            self.call(c"cuMemcpy", &[at(&mut words[..]), data, bytes])?;
        }
        Ok(words)
    }
}
