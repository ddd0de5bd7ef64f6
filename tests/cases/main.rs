//! Executed tests of PTX instructions, against references written from NVIDIA's manual.
//!
//! A *form* is a few lines of PTX that every thread runs on its own inputs. `ptxas` checks that it
//! is legal. A family's last module and code objects stay in `target/tmp/cases/FAMILY`.
//!
//! A case is a row in its family's `forms`. This one stands for four instructions:
//!
//! ```text
//! row("mad.wide.(u|s)(16|32)", "W=TTW", |_, [a, b, c, _]| a * b + c)
//! ```
//!
//! `every(PATTERN)` gives all spellings of a pattern. For large products, `pairs` gives a sample in
//! which every two alternatives meet, and `each` one in which every alternative appears. A word
//! with one colon, such as `.by:teams`, sets the scene and is not emitted.
//!
//! Longer PTX names its inputs and outputs. Its reference can see the inputs of other threads:
//!
//! ```text
//! Form::program("a sum over the warp", "redux.sync.add.u32 d, a, -1;")
//!     .sources([B32])
//!     .output("d", B32)
//!     .expect(|thread| [thread.warp().map(Thread::a).sum::<u64>()])
//! ```
//!
//! Arithmetic forms are also sampled with constant operands, with uniform operands, after a
//! shuffle, and in kernels that mix `.ftz` with other code, since each takes another route through
//! the compiler. `.refused(WORDS)` marks legal PTX that must be refused, with its line. A test
//! fails if an opcode that `docs/opcodes.md` lists as translated has no case.

mod coverage;
mod harness;

/// Each family is a module with a function `forms`, and has a test of its name.
macro_rules! families {
    ($($family:ident),* $(,)?) => {
        $(#[test]
        fn $family() {
            harness::check(stringify!($family), $family::forms());
        })*

        fn all_forms() -> Vec<harness::Form> {
            [$($family::forms()),*].into_iter().flatten().collect()
        }
    };
}

mod approximate;
mod async_copy;
mod atomic;
mod barrier;
mod bits;
mod cache_bits;
mod calls;
mod carry;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod mbarrier;
mod memory;
mod mma;
mod ordering;
mod random;
mod refused;
mod registers;
mod shortcuts;
mod sparsity;
mod variables;
mod video;
mod warp;
mod wmma;
mod workarounds;

families![
    approximate,
    async_copy,
    atomic,
    barrier,
    bits,
    calls,
    carry,
    compare,
    control,
    convert,
    float,
    integer,
    mbarrier,
    memory,
    mma,
    ordering,
    refused,
    registers,
    variables,
    video,
    warp,
    wmma,
];
