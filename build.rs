//! Compiles the stub, with an entry point for each declaration, to an object that has a section
//! for each function, and the program that `refat doctor` runs. Neither is a Cargo package, because
//! `cargo package` would leave that out.

#[path = "src/api/generate.rs"]
mod generate;
#[allow(dead_code)] // The tool uses the rest.
#[path = "src/api/parse.rs"]
mod parse;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const CODE_OPTIONS: &[&str] = &[
    "opt-level=s",
    "panic=abort",
    "lto=fat",
    "codegen-units=1",
    // The unwind record that the rewriter adds for debuggers relies on it.
    "force-frame-pointers=yes",
];

fn main() {
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let write = |name, text| fs::write(output.join(name), text).expect("OUT_DIR can be written");
    write("entries.rs", generate::entry_points(&parse::DECLARATIONS));
    write("values.rs", generate::values());
    // It names the code that decides what a kernel compiles to. Unlike a build's ID, it is the same
    // wherever this is built, so outputs are too.
    let translator = hash_of(&["src/amdgpu", "src/llvm", "src/translate"]);
    println!("cargo::rustc-env=REFAT_RELEASE={translator:016x}");
    let mut stub = rustc("stub/src/lib.rs", "stub");
    stub.args(["--crate-type=staticlib", "--emit=obj,link"]);
    compile(stub, "stub", &["build.rs", "src/api", "stub/src"]);

    let mut probe = rustc("probe/main.rs", "probe");
    // These say which C library the tool is linked against.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    probe.args(
        flags
            .split('\x1f')
            .filter(|flag| flag.starts_with("-Clink-arg=")),
    );
    probe.arg("-Cstrip=symbols");
    compile(probe, "probe", &["build.rs", "probe"]);
}

fn rustc(root: &str, name: &str) -> Command {
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
    rustc.args([
        root,
        "--crate-name",
        name,
        "--edition=2024",
        "--target=x86_64-unknown-linux-gnu",
    ]);
    rustc.args(CODE_OPTIONS.iter().flat_map(|option| ["-C", option]));
    rustc
}

/// Runs the compiler, unless it has already run so on these sources.
fn compile(mut rustc: Command, name: &str, sources: &[&str]) {
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let (receipt, inputs) = (
        output.join(format!("{name}.inputs")),
        format!("{rustc:?} {}", hash_of(sources)),
    );
    if !fs::read_to_string(&receipt).is_ok_and(|built| built == inputs) {
        let status = rustc.arg("--out-dir").arg(output).status();
        assert!(
            status.expect("rustc runs").success(),
            "the {name} did not compile"
        );
        fs::write(receipt, inputs).expect("OUT_DIR can be written");
    }
}

/// Of files and directories, which Cargo is also told to watch.
fn hash_of(paths: &[&str]) -> u64 {
    let mut pending: Vec<_> = paths.iter().map(PathBuf::from).collect();
    pending
        .iter()
        .for_each(|it| println!("cargo::rerun-if-changed={}", it.display()));
    let mut sum = 0_u64;
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(children) => pending.extend(children.flatten().map(|child| child.path())),
            Err(_) => {
                let mut hasher = DefaultHasher::new();
                fs::read(&path)
                    .expect("the sources can be read")
                    .hash(&mut hasher);
                sum = sum.wrapping_add(hasher.finish());
            }
        }
    }
    sum
}
