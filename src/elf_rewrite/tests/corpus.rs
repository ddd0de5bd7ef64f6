//! Checks on published packages, which are too large for CI.
//!
//! Run it by `cargo test --lib elf_rewrite::tests::corpus -- --ignored`, after `cargo xtask corpus
//! --scan`.

use super::{binary, restored, rewritten, run};
use crate::elf_rewrite::static_runtime::EntryPoint;
use crate::elf_rewrite::{Inspection, Linkage, inspect, is_elf};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Every file that uses CUDA, with its content.
fn corpus() -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let default = || xtask::tools::cache_dir().join("corpus");
    let root = std::env::var_os("REFAT_CORPUS_DIR").map_or_else(default, PathBuf::from);
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let files = entries
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    let files = files.map(|file| (file.path().to_owned(), fs::read(file.path()).unwrap()));
    files.filter(|(path, bytes)| {
        is_elf(bytes)
            && match inspect(bytes, None) {
                Ok(inspection) => matches!(inspection, Inspection::Cuda(_)),
                Err(error) => panic!("{}: {error}", path.display()),
            }
    })
}

#[test]
#[ignore = "needs the corpus"]
fn stripping_changes_no_entry_point() {
    let directory = tempfile::tempdir().unwrap();
    let copy = directory.path().join("stripped");
    let mut compared = 0;
    for (path, bytes) in corpus() {
        let original = binary(&bytes);
        if original.runtime != Linkage::Static || original.elf.section_named(".symtab").is_none() {
            continue;
        }
        run(Command::new("strip").arg(&path).arg("-o").arg(&copy));
        let stripped = fs::read(&copy).unwrap();
        let recovered = binary(&stripped);
        assert!(recovered.elf.section_named(".symtab").is_none());
        // Old runtimes have hidden functions that only a call could name, so unused ones stay unknown.
        let is_recovered = |it: &&EntryPoint<'_>| {
            it.is_used
                || original.cuda_version >= 11000 && it.name != "__cudaGetExportTableInternal"
                || recovered.entry_points.contains(it)
        };
        let expected: Vec<_> = original
            .entry_points
            .iter()
            .filter(is_recovered)
            .copied()
            .collect();
        assert_eq!(recovered.entry_points, expected, "{path:?}");
        assert_eq!(recovered.cuda_version, original.cuda_version, "{path:?}");
        let (version, count) = (original.cuda_version, original.entry_points.len());
        println!("{}: CUDA {version}, {count} entry points", path.display());
        compared += 1;
    }
    assert!(compared > 0, "run `cargo xtask corpus --scan` first");
}

/// What the loader cannot find when it binds every import of a file, and any other complaint.
fn complaints(path: &Path) -> Vec<String> {
    let output = Command::new("ldd").arg("-r").arg(path).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let is_found = |line: &&str| line.trim_end().ends_with(')') && line.contains("(0x");
    let lines = text.lines().filter(|line| !is_found(line));
    let lines = lines.map(|line| line.replace(path.to_str().unwrap(), "").trim().to_owned());
    lines
        .chain((!output.status.success()).then(|| "ldd failed".to_owned()))
        .collect()
}

#[test]
#[ignore = "needs the corpus"]
fn every_file_is_rewritten_and_loads() {
    let directory = tempfile::tempdir().unwrap();
    let copy = directory.path().join("copy");
    let mut loaded = 0;
    for (path, bytes) in corpus() {
        let binary = binary(&bytes);
        for part in binary.units.iter().flat_map(|unit| &unit.parts) {
            part.text().unwrap();
        }
        // Python's modules lack their interpreter here, and others their sibling libraries.
        fs::write(&copy, &bytes).unwrap();
        let mut expected = complaints(&copy);
        let functions = binary
            .imports
            .iter()
            .map(|it| format!("symbol: {}", it.name));
        let libraries = binary.libraries.iter().map(|it| it.soname.clone());
        let replaced: Vec<String> = functions.chain(libraries).collect();
        expected.retain(|line| !replaced.iter().any(|name| line.contains(name)));
        expected.sort();

        let output = rewritten(&binary).unwrap();
        let tools: [&[&str]; 3] = [
            &["true"],
            &["strip"],
            &["patchelf", "--set-rpath", "/a/new/path"],
        ];
        for tool in tools {
            fs::write(&copy, &output).unwrap();
            run(Command::new(tool[0]).args(&tool[1..]).arg(&copy));
            let mut found = complaints(&copy);
            found.sort();
            assert_eq!(found, expected, "{path:?} after {tool:?}");
            let edited = fs::read(&copy).unwrap();
            assert!(matches!(
                inspect(&edited, None),
                Ok(Inspection::Translated(_))
            ));
        }
        let (version, runtime, calls) =
            (binary.cuda_version, binary.runtime, binary.functions.len());
        println!(
            "{}: CUDA {version}, runtime {runtime}, {calls} functions",
            path.display()
        );
        loaded += 1;
    }
    assert!(loaded > 0, "run `cargo xtask corpus --scan` first");
}

#[test]
#[ignore = "needs the corpus"]
fn every_file_is_restored() {
    let mut files = 0;
    for (path, bytes) in corpus() {
        let output = rewritten(&binary(&bytes)).unwrap();
        assert!(
            output[..bytes.len()] != bytes && restored(&output).unwrap() == bytes,
            "{path:?}"
        );
        files += 1;
    }
    println!("{files} files");
    assert!(files > 0, "run `cargo xtask corpus --scan` first");
}
