// It also replaces `malloc`, for LLVM, which spends a tenth of its time in the C library's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// refat holds CUDA's names and some PTX, and may be installed in the tree that it translates.
// SAFETY: nothing else has a section of this name.
#[allow(unsafe_code)]
#[unsafe(link_section = ".refat.tool")]
#[used]
static IS_NO_CUDA_PROGRAM: u8 = 1;

fn main() -> std::process::ExitCode {
    refat::main()
}
