use super::parse::{self, SOURCES};
use super::*;
use crate::manifest::format::{also, answer};
use std::collections::BTreeSet;

#[test]
fn a_name_has_one_meaning_in_each_version() {
    for (name, forms) in &*BY_NAME {
        let starts = BTreeSet::from_iter(forms.iter().map(|form| form.versions.start));
        for start in starts {
            assert_eq!(
                forms
                    .iter()
                    .filter(|form| form.versions.contains(&start))
                    .count(),
                1,
                "{name}"
            );
        }
        assert_eq!(FORWARDED.len(), SOURCES.len());
        assert_eq!(
            library_of_function(name),
            Some(FORWARDED[forms[0].source]),
            "{name}"
        );
    }
}

#[test]
fn a_per_thread_name_gets_the_form_with_the_threads_stream() {
    let symbol = |name, version| match bind(name, version) {
        Binding::Supported { symbol, .. } => symbol,
        Binding::Refused(_) => "refused".to_owned(),
    };
    assert_eq!(
        symbol("cuMemcpyHtoD_v2_ptds", 12090),
        "cuMemcpyHtoD_v2_0_per_thread"
    );
    assert_eq!(
        symbol("cudaStreamSetAttribute_ptsz", 12090),
        "cudaStreamSetAttribute_0"
    );
    assert_eq!(
        symbol("cudaMemPrefetchAsync_ptsz", 13000),
        "cudaMemPrefetchAsync_13000_per_thread"
    );
    assert_eq!(symbol("cudaBindTexture", 12000), "refused");
}

#[test]
fn a_refusal_has_the_functions_own_type() {
    for (name, expected) in [
        ("cudnnGetErrorString", (answer::TEXT, 0, also::NOTHING)),
        ("cuptiGetVersion", (answer::NUMBER, 27, also::ZERO_IN_FIRST)),
        ("cudnnGetVersion", (answer::NUMBER, 0, also::NOTHING)),
        ("cudnnCreate", (answer::NUMBER, 9, also::NOTHING)),
        ("cuFileRead", (answer::NUMBER, u32::MAX, also::NOTHING)),
        ("cuGreenCtxDestroy", (answer::NUMBER, 801, also::NOTHING)),
    ] {
        let found = refusal(name);
        assert_eq!((found.answer, found.value, found.also), expected, "{name}");
    }
}

#[test]
#[should_panic(expected = "`flags` is neither used nor ignored")]
fn a_parameter_cannot_be_forgotten() {
    parse::declarations(
        0,
        "\n[Test]\ncudaTest(value: ptr, flags: u32) = hipTest(value)\n",
    );
}

/// No function of today's libraries takes one, so this compiles an entry point of its own.
#[test]
fn floats_are_passed_by_value() {
    const FRAME: &str = r#"
        #![allow(warnings)]
        type Address = *const u8; type Handle = Address; type Status = Result<(), u32>;
        struct Entry;
        impl Entry {
            const fn new() -> Entry { Entry }
            fn find(&self, _: (), _: &str) -> Result<Handle, u32> { Ok(amd as Handle) }
        }
        fn name<T>(_: T) {}
        mod runtime {
            pub fn begin(_: u32) -> super::Status { Ok(()) }
            pub fn library() {}
            pub fn from_amd(code: u32) -> super::Status { Err(code) }
            pub fn finish<E>(status: super::Status, _: u32, _: &E, _: ()) -> u32 { status.unwrap_err() }
        }
        extern "C" fn amd(spread: f64, count: usize, mean: f32) -> u32 { println!("{spread} {count} {mean}"); 7 }
        fn main() { assert_eq!(stub_cudaNormal_0(3, 1.5, -0.25), 7) }
    "#;
    let text = "\n[Test]\ncudaNormal(count: usize, mean: f32, spread: f64) = hipNormal(spread, count, mean)\n";
    let directory = tempfile::tempdir().unwrap();
    let source = FRAME.to_owned() + &generate::entry_points(&parse::declarations(0, text));
    std::fs::write(directory.path().join("entry.rs"), source).unwrap();
    let mut rustc = std::process::Command::new("rustc");
    rustc
        .arg("--edition=2024")
        .arg(directory.path().join("entry.rs"))
        .arg("--out-dir")
        .arg(directory.path());
    xtask::process::run(&mut rustc).unwrap();
    let output = xtask::process::output(&mut std::process::Command::new(
        directory.path().join("entry"),
    ));
    assert_eq!(output.unwrap(), "-0.25 3 1.5\n");
}

#[test]
fn libraries_are_known_by_their_file_names() {
    for (soname, library) in [
        ("libcudart.so.11.0", Some(Library::Runtime)),
        ("libcudart.3eda8113.so.13", Some(Library::Runtime)),
        ("libcufft-1a2b3c4d.so.11", Some(Library::Fft)),
        ("/usr/lib/libcuda.so.1", Some(Library::Driver)),
        ("libcublasLt.so.12", Some(Library::BlasLt)),
        ("libcudnn_ops.so.9", Some(Library::Other)),
        ("libnvidia-ml.so.1", Some(Library::Nvml)),
        ("libcurl.so.4", None),
        ("libcudaext.so", None),
        ("libcuda-utils.so", None),
        ("libnvrtc.so.12", None),
    ] {
        assert_eq!(library_of_soname(soname), library, "{soname}");
    }
    let text = b"libcurl.so\0libcublasLt.so.12\0libcuda.so.1\0libcuda.so";
    assert_eq!(libraries_named_in(text), [Library::Driver, Library::BlasLt]);
}
