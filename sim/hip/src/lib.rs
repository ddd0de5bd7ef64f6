//! A stand-in for `libamdhip64.so` that runs kernels on the simulated machine.
//!
//! It exports HIP's C interface with HIP's layouts, limits and error codes, and knows nothing of
//! CUDA or the translator. `docs/simulator.md` says how to configure it.
//!
//! It follows the source of HIP 6.3, and the changelog and source of HIP 7. Some of its behaviour
//! was also seen under AMD's HIP 6.3.3 on an emulator, and none has been compared with a real GPU.
//!
//! It lacks compressed bundles, generic targets, `hipLibrary*`, launches across devices, HIP's own
//! `printf` and heap, IPC, external memory, arrays, textures, waiting for values in memory, and
//! graphs' semaphore nodes and node attributes.
#![allow(non_snake_case)]

#[macro_use]
mod ffi;

mod device;
mod error;
mod event;
mod graph;
mod kernel;
mod maths;
mod memory;
mod process;
mod runtime;
mod schedule;
mod settings;
mod stats;
mod stream;
mod work;
