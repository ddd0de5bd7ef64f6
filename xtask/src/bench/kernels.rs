//! Kernel speed: one source, translated from nvcc's PTX and compiled natively for HIP.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use xtask::process::{output, run};
use xtask::simulator::{self, KernelStats, Simulator};
use xtask::tools::{Cuda, DEVICE_LIBRARIES, HIP_HEADERS};
use xtask::{Result, repository, target_dir};

use super::code_object::{Resources, resources};
use crate::setup;

/// The size of each of a kernel's two outputs in `benches/runner.c`.
const OUTPUT_BYTES: usize = 4 * 65536;
/// The compilers fuse different products, and have different maths libraries.
const TOLERANCE: f32 = 1e-4;
const SEEDS: usize = 15;

struct Measured {
    name: String,
    counts: KernelStats,
    resources: Resources,
    floats: Vec<f32>,
    words: Vec<u8>,
}

struct Bench {
    /// Keeps the PTX and the code objects, for whoever tunes them.
    directory: PathBuf,
    simulator: PathBuf,
}

fn source() -> PathBuf {
    repository().join("benches/kernels/all.cu")
}

pub fn write_ptx(path: &Path) -> Result {
    let mut nvcc = Command::new(Cuda::V13.program("nvcc")?);
    nvcc.args(["-ptx", "-arch=sm_80"]).arg(source());
    run(nvcc.arg("-o").arg(path))
}

pub fn compare(refat: &Path, gpus: &[&str]) -> Result {
    let bench = Bench::new()?;
    let ptx = bench.directory.join("kernels.ptx");
    write_ptx(&ptx)?;
    for gpu in gpus {
        let [translated, native] =
            ["translated", "native"].map(|kind| bench.directory.join(format!("{kind}.{gpu}.co")));
        let mut compile = Command::new(refat);
        compile.args(["compile", "--json", "--no-cache", "--arch", gpu]);
        let compiled: Value =
            serde_json::from_str(&output(compile.arg(&ptx).arg("-o").arg(&translated))?)?;
        run(bench.clang(gpu).arg(source()).arg("-o").arg(&native))?;
        let names: Vec<_> = resources(&native)?.into_keys().collect();
        let chosen = |name: &String| symbol(&compiled["files"][0]["variants"][name]);
        let symbols: Option<Vec<_>> = names.iter().map(chosen).collect();
        let translated =
            bench.measure(&translated, gpu, &symbols.ok_or("a kernel has no variant")?)?;
        report(gpu, &translated, &bench.measure(&native, gpu, &names)?)?;
    }
    Ok(())
}

/// The variant that the stub would choose for the runner's launch.
fn symbol(variants: &Value) -> Option<String> {
    let plain = variants
        .as_array()?
        .iter()
        .filter(|it| it["wave_per_warp"] == false);
    let chosen = plain.min_by_key(|it| it["near_pointers"][0].is_null())?;
    Some(chosen["symbol"].as_str()?.to_owned())
}

impl Bench {
    fn new() -> Result<Bench> {
        setup::install(&HIP_HEADERS)?;
        setup::install(&DEVICE_LIBRARIES)?;
        let (directory, simulator) = (target_dir().join("bench"), simulator::library()?);
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        // clang takes the directory for a ROCm installation.
        fs::create_dir_all(directory.join("share/hip"))?;
        let version = "HIP_VERSION_MAJOR=7\nHIP_VERSION_MINOR=1\nHIP_VERSION_PATCH=0\n";
        fs::write(directory.join("share/hip/version"), version)?;
        let include = HIP_HEADERS.directory().join("triton/backends/amd/include");
        std::os::unix::fs::symlink(&include, directory.join("include"))?;
        let bitcode = DEVICE_LIBRARIES.directory().join("lib/amdgcn");
        std::os::unix::fs::symlink(bitcode, directory.join("amdgcn"))?;

        let mut cc = Command::new("cc");
        cc.args(["-D__HIP_PLATFORM_AMD__", "-isystem"]).arg(include);
        cc.arg(repository().join("benches/runner.c"));
        run(cc.arg(&simulator).arg("-o").arg(directory.join("runner")))?;
        Ok(Bench {
            directory,
            simulator,
        })
    }

    fn clang(&self, gpu: &str) -> Command {
        let mut clang = Command::new("clang++-22");
        clang.args(["-x", "hip", "-O3", "--cuda-device-only"]);
        clang.args(["--no-gpu-bundle-output", "-mcode-object-version=5"]);
        // nvcc unrolls a loop four times where it does not know the count.
        clang.args(["-mllvm", "-unroll-runtime", "-mllvm", "-unroll-max-count=4"]);
        clang.arg(format!("--offload-arch={gpu}"));
        clang.arg(format!("--rocm-path={}", self.directory.display()));
        clang
    }

    /// How often a kernel polls depends on the order of its waves, so each takes its median run.
    fn measure(&self, object: &Path, gpu: &str, names: &[String]) -> Result<Vec<Measured>> {
        let mut runs = Vec::from_iter(names.iter().map(|_| Vec::new()));
        for seed in 0..SEEDS {
            let measured = self.run(object, gpu, names, seed)?;
            (runs.iter_mut().zip(measured)).for_each(|(runs, run)| runs.push(run));
        }
        let median = |mut runs: Vec<Measured>| {
            runs.sort_by_key(|run| run.counts.cycles);
            runs.swap_remove(SEEDS / 2)
        };
        Ok(runs.into_iter().map(median).collect())
    }

    fn run(
        &self,
        object: &Path,
        gpu: &str,
        names: &[String],
        seed: usize,
    ) -> Result<Vec<Measured>> {
        let simulator = Simulator::new(&self.simulator, 6)?;
        let results = object.with_extension("out");
        let mut runner = Command::new(self.directory.join("runner"));
        simulator.attach(runner.arg(object).arg(&results).args(names), gpu, &[])?;
        run(simulator.time_kernels(runner.env("REFAT_SIM_SEED", seed.to_string())))?;
        let (counts, mut resources) = (simulator.kernels()?, resources(object)?);
        let measure = |(name, outputs): (&String, &[u8])| {
            let (floats, words) = outputs.split_at(OUTPUT_BYTES);
            let floats = floats.as_chunks().0.iter();
            Some(Measured {
                name: name.clone(),
                counts: *counts.get(name)?,
                resources: resources.remove(name)?,
                floats: floats.map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                words: words.to_vec(),
            })
        };
        let results = fs::read(results)?;
        let kernels = names.iter().zip(results.chunks_exact(2 * OUTPUT_BYTES));
        let measured: Option<_> = kernels.map(measure).collect();
        Ok(measured.ok_or("a kernel did not run")?)
    }
}

impl Measured {
    fn agrees_with(&self, native: &Measured) -> bool {
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= TOLERANCE * b.abs().max(1.0);
        let wrote = native.floats.iter().any(|&value| value != 0.0)
            || native.words.iter().any(|&byte| byte != 0);
        wrote && self.words == native.words && self.floats.iter().zip(&native.floats).all(is_close)
    }
}

fn report(gpu: &str, translated: &[Measured], native: &[Measured]) -> Result {
    println!("\n{gpu}, translated / native:\n");
    println!(
        "| Kernel | Time | Instructions | Cycles | Round trips | Compare-and-swaps | VGPRs | Scratch bytes | Flat accesses |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    let (mut logarithms, mut differing) = ([0.0; 2], Vec::new());
    for (ours, theirs) in translated.iter().zip(native) {
        let ratio = |figure: fn(&KernelStats) -> u64| {
            figure(&ours.counts) as f64 / figure(&theirs.counts) as f64
        };
        let (time, instructions) = (ratio(|it| it.cycles), ratio(|it| it.instructions));
        let pair = |figure: fn(&Measured) -> u64| format!("{} / {}", figure(ours), figure(theirs));
        println!(
            "| {} | {time:.2} | {instructions:.2} | {} | {} | {} | {} | {} | {} |",
            theirs.name,
            pair(|kernel| kernel.counts.cycles),
            pair(|kernel| kernel.counts.round_trips),
            pair(|kernel| kernel.counts.compare_swaps),
            pair(|kernel| kernel.resources.vector_registers),
            pair(|kernel| kernel.resources.scratch_bytes),
            pair(|kernel| kernel.resources.flat_accesses as u64),
        );
        logarithms = [logarithms[0] + time.ln(), logarithms[1] + instructions.ln()];
        if !ours.agrees_with(theirs) {
            differing.push(theirs.name.as_str());
        }
    }
    let [time, instructions] = logarithms.map(|sum| (sum / native.len() as f64).exp());
    println!("| Geometric mean | {time:.3} | {instructions:.3} | | | | | | |");
    if !differing.is_empty() {
        return Err(format!("results differ or are empty: {}", differing.join(", ")).into());
    }
    Ok(())
}
