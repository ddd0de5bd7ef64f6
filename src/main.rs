// It also replaces `malloc`, for LLVM, which spends a tenth of its time in the C library's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    refat::main()
}
