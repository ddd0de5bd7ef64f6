//! The program that `refat doctor` runs. It is one of its own so that HIP never meets refat's LLVM,
//! and so that it is translated as a user's program is. `build.rs` compiles it.
//!
//! It reports in lines of fields with tabs between, which `src/doctor/probe.rs` reads.

#![allow(unsafe_code)] // It calls C libraries that it finds at run time.

mod checks;
mod driver;
mod loader;
mod survey;

fn main() {
    let path = std::env::current_exe().expect("it has a path");
    let stand_ins = path.parent().expect("they are beside it");
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["runtime"] => survey::runtime(stand_ins),
        ["libraries"] => survey::libraries(stand_ins),
        ["test", gpu] => checks::run_all(gpu.parse().expect("a GPU's number")),
        _ => panic!("only `refat doctor` runs this"),
    }
}
