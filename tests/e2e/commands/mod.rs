//! The commands as a user or a pipeline meets them.

mod archives;
mod compile;
mod damage;
mod doctor;
mod files;
mod recovery;
mod trees;
mod undoing;
mod usage;
mod verdicts;
mod wheels;

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A scratch directory with a cache of its own, in which commands run.
struct Place {
    work: tempfile::TempDir,
    cache: tempfile::TempDir,
}

impl Place {
    fn new() -> Place {
        Place {
            work: scratch(),
            cache: scratch(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Place {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn copy(&self, name: &str, file: &Path) -> &Place {
        self.write(name, "");
        fs::copy(file, self.path(name)).unwrap();
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// A bash script that has `refat` as `$REFAT`, and `archives.py` as `$ARCHIVES`.
    fn script(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.work.path());
        command.env("REFAT", refat().get_program());
        command.env("ARCHIVES", source("commands/archives.py"));
        command.env("XDG_CACHE_HOME", self.cache.path());
        command.env_remove("SOURCE_DATE_EPOCH");
        command
    }

    fn shell(&self, script: &str) -> Outcome {
        capture(&mut self.script(script))
    }

    fn refat(&self, arguments: &str) -> Outcome {
        self.shell(&format!("exec \"$REFAT\" {arguments}"))
    }

    /// Runs `refat` with a linker that first runs a script in the scratch directory. The linker
    /// runs after kernels are compiled, and before an output is written.
    fn refat_with_linker(&self, script: &str, arguments: &str) -> Outcome {
        let linker = format!(
            "#!/bin/sh\n[ \"$1\" = --version ] || {{ {script}; }}\nPATH=${{PATH#*:}} exec ld.lld-22 \"$@\"\n"
        );
        self.write("bin/ld.lld-22", linker)
            .shell(&format!("chmod +x bin/ld.lld-22 && PATH=$PWD/bin:$PATH exec env --default-signal=INT \"$REFAT\" {arguments}"))
    }

    /// Each path below `name`, with its mode and its content or target.
    fn snapshot(&self, name: &str) -> BTreeMap<PathBuf, (u32, blake3::Hash)> {
        let entries = walkdir::WalkDir::new(self.path(name))
            .min_depth(1)
            .into_iter();
        let describe = |entry: walkdir::DirEntry| {
            let metadata = entry.path().symlink_metadata().unwrap();
            let content = match fs::read_link(entry.path()) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) if metadata.is_file() => fs::read(entry.path()).unwrap(),
                Err(_) => Vec::new(),
            };
            (
                entry.relative_path().to_owned(),
                (metadata.mode(), blake3::hash(&content)),
            )
        };
        entries.map(|entry| describe(entry.unwrap())).collect()
    }
}

fn json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{error}\n{outcome}"))
}

/// Each problem in a JSON report that is no mere note, as its file and its kind.
fn problems(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for file in json(outcome)["files"].as_array().unwrap() {
        let problems = file["problems"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["severity"] != "note");
        lines.extend(problems.map(|it| {
            format!(
                "{} {}",
                file["path"].as_str().unwrap(),
                it["kind"].as_str().unwrap()
            )
        }));
    }
    lines
}

/// Each file's status in a JSON report.
fn statuses(outcome: &Outcome) -> Vec<String> {
    let line = |file: &Value| {
        format!(
            "{} {}",
            file["path"].as_str().unwrap(),
            file["status"].as_str().unwrap()
        )
    };
    json(outcome)["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

const SHARED_LIBRARY: &[&str] = &["-shared", "-Xcompiler", "-fPIC", "-cudart", "shared"];

fn library() -> PathBuf {
    Nvcc::new("commands/library.cu")
        .flags(SHARED_LIBRARY)
        .output("library.so")
        .build()
}

fn partial() -> PathBuf {
    let flags = [
        "-gencode",
        "arch=compute_90a,code=compute_90a",
        "-cudart",
        "shared",
    ];
    Nvcc::new("commands/partial.cu").flags(&flags).build()
}

/// A PTX module of kernels, each given as a name and statements that may use `%out` and `%x`.
fn module(kernels: &[(&str, &str)]) -> String {
    let mut text = ".version 8.0\n.target sm_90a\n.address_size 64\n".to_owned();
    for (name, body) in kernels {
        text += &format!(
            ".visible .entry {name}(.param .u64 address) {{\n.reg .b64 %out;\n.reg .f64 %x;\n\
             ld.param.u64 %out, [address];\nld.global.f64 %x, [%out];\n\
             {body}\nst.global.f64 [%out], %x;\nret;\n}}\n"
        );
    }
    text
}

/// The kernels in a code object, by their descriptors.
fn kernels_in(code_object: &[u8]) -> Vec<String> {
    use object::{Object, ObjectSymbol};
    let file = object::File::parse(code_object).unwrap();
    assert_eq!(code_object[18..20], [224, 0], "not EM_AMDGPU");
    let names = file
        .dynamic_symbols()
        .filter_map(|symbol| symbol.name().unwrap().strip_suffix(".kd"));
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    names.sort();
    names
}
