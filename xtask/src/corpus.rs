//! `corpus`: scans or translates the published packages, and checks that no kernel is missing.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use xtask::Result;
use xtask::process::{output, run as run_step};

use crate::arguments::select;
use crate::packages::{self, PACKAGES, Package};
use crate::setup;

enum Mode {
    Scan,
    Translate { gpus: String, cache: bool },
}

/// The figures of one file, or their total for a package.
#[derive(Default)]
struct Figures {
    kernels: u64,
    seconds: f64,
    cpu_seconds: f64,
    peak_kib: u64,
    input_bytes: u64,
    output_bytes: u64,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: all packages]
    names: Vec<String>,
    #[arg(long, value_name = "GPU[,GPU]", required_unless_present = "scan")]
    arch: Option<String>,
    /// Use the cache of compiled code
    #[arg(long)]
    cache: bool,
    /// Only read the packages
    #[arg(long, conflicts_with_all = ["arch", "cache"])]
    scan: bool,
}

pub fn run(arguments: Arguments) -> Result {
    let cache = arguments.cache;
    let mode = (arguments.arch).map_or(Mode::Scan, |gpus| Mode::Translate { gpus, cache });
    let packages = select(PACKAGES, |package| package.name, &arguments.names)?;
    setup::system_packages()?;
    let refat = packages::refat()?;

    println!("| Package | Kernels | Time | CPU time | Peak memory | Input | Output |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    let mut incomplete = Vec::new();
    for package in packages {
        let expected: u64 = package.binaries.iter().map(|(_, kernels)| kernels).sum();
        match measure(&refat, package, &mode) {
            Ok(figures) => {
                print_row(package.name, &figures, expected);
                if figures.kernels == expected {
                    continue;
                }
            }
            Err(error) => eprintln!("error: {}: {error}", package.name),
        }
        incomplete.push(package.name);
    }
    if !incomplete.is_empty() {
        return Err(format!("kernel counts differ in {}", incomplete.join(", ")).into());
    }
    Ok(())
}

fn print_row(name: &str, figures: &Figures, expected: u64) {
    let megabytes = |bytes: u64| match bytes {
        0 => "-".to_owned(),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    };
    println!(
        "| {name} | {} of {expected} | {:.1} s | {:.1} s | {} MiB | {} | {} |",
        figures.kernels,
        figures.seconds,
        figures.cpu_seconds,
        figures.peak_kib >> 10,
        megabytes(figures.input_bytes),
        megabytes(figures.output_bytes),
    );
}

fn measure(refat: &Path, package: &Package, mode: &Mode) -> Result<Figures> {
    let root = package.fetch()?;
    let mut figures = Figures::default();
    for (path, _) in package.binaries {
        let input = root.join(path);
        let scratch = packages::scratch()?;
        let (times, translated) = (scratch.path().join("times"), scratch.path().join("output"));
        let mut timed = Command::new("time");
        timed.args(["--quiet", "--format=%e %U %S %M", "--output"]);
        timed.arg(&times).arg(refat);
        match mode {
            Mode::Scan => figures.kernels += scanned_kernels(timed.arg("scan").arg(&input))?,
            Mode::Translate { gpus, cache } => {
                timed
                    .arg("translate")
                    .arg(&input)
                    .arg("-o")
                    .arg(&translated);
                timed.args(["--allow-partial", "--arch", gpus]);
                run_step(timed.args((!cache).then_some("--no-cache")))?;
                figures.kernels += compiled_kernels(refat, &input, &translated, gpus)?;
                let restored = scratch.path().join("restored");
                run_step(
                    Command::new(refat)
                        .args(["restore", "-q"])
                        .arg(&translated)
                        .arg("-o")
                        .arg(&restored),
                )?;
                run_step(Command::new("cmp").arg(&input).arg(&restored))?;
                figures.output_bytes += translated.metadata()?.len();
            }
        }
        figures.input_bytes += input.metadata()?.len();
        figures.add_times(&fs::read_to_string(times)?)?;
    }
    Ok(figures)
}

impl Figures {
    fn add_times(&mut self, report: &str) -> Result {
        let [elapsed, user, system, peak] = report.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(format!("`time` reported {report:?}").into());
        };
        self.seconds += elapsed.parse::<f64>()?;
        self.cpu_seconds += user.parse::<f64>()? + system.parse::<f64>()?;
        self.peak_kib = self.peak_kib.max(peak.parse()?);
        Ok(())
    }
}

/// A scan that finds blockers still counts the kernels, so its exit code is of no interest.
fn scanned_kernels(scan: &mut Command) -> Result<u64> {
    let report = scan.arg("--json").stderr(Stdio::inherit()).output()?.stdout;
    let report: serde_json::Value = serde_json::from_slice(&report)?;
    Ok(report["files"][0]["kernels"]["total"]
        .as_u64()
        .ok_or("scan counted no kernels")?)
}

/// Counts the input's kernels that have a descriptor symbol for every GPU in the output. This
/// does not rest on what `refat` says that it translated.
fn compiled_kernels(refat: &Path, input: &Path, translated: &Path, gpus: &str) -> Result<u64> {
    let scratch = packages::scratch()?;
    let mut kernels = Vec::new();
    for module in extract(refat, input, &scratch.path().join("ptx"))? {
        kernels.extend(entry_names(&String::from_utf8_lossy(&fs::read(module)?)));
    }
    let objects = extract(refat, translated, &scratch.path().join("objects"))?;
    for gpu in gpus.split(',') {
        let is_for_gpu = |object: &&PathBuf| {
            object
                .file_name()
                .is_some_and(|name| name.to_string_lossy().contains(gpu))
        };
        let mut llvm_nm = Command::new("llvm-nm-22");
        llvm_nm.args(["--defined-only", "--just-symbol-name"]);
        let symbols = output(llvm_nm.args(objects.iter().filter(is_for_gpu)))?;
        let compiled: HashSet<_> = symbols
            .lines()
            .filter_map(|line| line.strip_suffix(".kd"))
            .collect();
        kernels.retain(|kernel| compiled.contains(kernel.as_str()));
    }
    Ok(kernels.len() as u64)
}

pub fn extract(refat: &Path, file: &Path, directory: &Path) -> Result<Vec<PathBuf>> {
    run_step(
        Command::new(refat)
            .args(["extract", "-q"])
            .arg(file)
            .arg("-o")
            .arg(directory),
    )?;
    fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

/// The kernels that a module defines. A `;` before any `{` ends a mere declaration.
fn entry_names(ptx: &str) -> Vec<String> {
    let name = |rest: &str| {
        let is_defined = rest[rest.find(['{', ';'])?..].starts_with('{');
        let name = rest.trim_start().split(['(', ' ', '\n']).next()?;
        is_defined.then(|| name.to_owned())
    };
    ptx.split(".entry ").skip(1).filter_map(name).collect()
}

#[test]
fn declarations_are_not_counted() {
    let ptx =
        ".extern .entry a(\n.param .u32 p\n);\n.visible .entry b(\n)\n{\nret;\n}\n.entry c\n{}";
    assert_eq!(entry_names(ptx), ["b", "c"]);
}
