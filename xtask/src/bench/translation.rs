//! Translation speed: refat's CPU time beside that of `ptxas -O3` on the same PTX.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::Result;
use xtask::process::run;
use xtask::tools::Cuda;

use crate::corpus::extract;
use crate::packages::{self, Package};

/// The one with the median ratio is shown.
const RUNS: usize = 3;
/// CUDA 13 assembles for nothing older.
const OLDEST_TARGET: u32 = 75;

/// Sums over a package. Times are CPU seconds.
#[derive(Default)]
struct Totals {
    ptx_bytes: usize,
    ptxas: f64,
    cold: f64,
    warm: f64,
    scan: f64,
}

pub fn compare(refat: &Path, packages: &[&Package], gpu: &str) -> Result {
    println!("\nCPU time, translating for {gpu}:\n");
    println!("| Package | PTX | ptxas | refat | Ratio | Warm cache | Scan |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for package in packages {
        let (root, mut runs) = (package.fetch()?, [(); RUNS].map(|()| Totals::default()));
        for totals in &mut runs {
            for (path, _) in package.binaries {
                totals.add(refat, &root.join(path), gpu)?;
            }
        }
        runs.sort_by(|a, b| (a.cold / a.ptxas).total_cmp(&(b.cold / b.ptxas)));
        let totals = &runs[RUNS / 2];
        let megabytes = totals.ptx_bytes as f64 / 1e6;
        println!(
            "| {} | {megabytes:.1} MB | {:.1} s | {:.1} s | {:.2} | {:.1}% | {:.0} MB/s |",
            package.name,
            totals.ptxas,
            totals.cold,
            totals.cold / totals.ptxas,
            100.0 * totals.warm / totals.cold,
            megabytes / totals.scan,
        );
    }
    Ok(())
}

impl Totals {
    fn add(&mut self, refat: &Path, input: &Path, gpu: &str) -> Result {
        let scratch = packages::scratch()?;
        let place = |name| scratch.path().join(name);
        for module in extract(refat, input, &place("ptx"))? {
            let ptx = fs::read(&module)?;
            self.ptx_bytes += ptx.len();
            let ptx = String::from_utf8_lossy(&ptx);
            let target = target(&ptx).ok_or("a module names no target")?;
            let mut ptxas = Command::new(Cuda::V13.program("ptxas")?);
            ptxas.args(["-O3", "-w", &format!("-arch=sm_{target}")]);
            ptxas.args(needs_linking(&ptx).then_some("-c"));
            self.ptxas += cpu_seconds(ptxas.arg(module).arg("-o").arg(place("cubin")))?;
        }
        let translate = |output| {
            let mut translate = Command::new(refat);
            // One job, like ptxas: processors that share a core make each other's work take longer.
            translate.args(["translate", "-q", "-j1", "--allow-partial", "--arch", gpu]);
            translate.arg("--cache-dir").arg(place("cache"));
            cpu_seconds(translate.arg(input).arg("-o").arg(place(output)))
        };
        self.cold += translate("cold")?;
        self.warm += translate("warm")?;
        let mut scan = Command::new(refat);
        self.scan += cpu_seconds(
            scan.args(["scan", "-q", "-j1", "--allow-partial"])
                .arg(input),
        )?;
        Ok(())
    }
}

fn target(ptx: &str) -> Option<u32> {
    let rest = ptx.split_once(".target sm_")?.1;
    let number = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    Some(number.parse::<u32>().ok()?.max(OLDEST_TARGET))
}

/// Whether a module uses a name of another module's. The driver's own functions are not such.
fn needs_linking(ptx: &str) -> bool {
    let is_foreign = |rest: &str| {
        let declaration = rest.split(';').next().unwrap_or(rest);
        let own = [".shared", "vprintf", "__assertfail", "malloc", "free"];
        !own.iter().any(|word| declaration.contains(word))
    };
    ptx.split("\n.extern ").skip(1).any(is_foreign)
}

/// Includes the time of the command's own children.
pub fn cpu_seconds(command: &Command) -> Result<f64> {
    let report = tempfile::NamedTempFile::new()?;
    // GNU time counts in hundredths, too coarse for a scan.
    let script = r#"TIMEFORMAT='%3U %3S'; { time "$@" 2>&3; } 3>&2 2>"$0""#;
    let mut timed = Command::new("bash");
    timed
        .env("LC_NUMERIC", "C")
        .args(["-c", script])
        .arg(report.path());
    run(timed.arg(command.get_program()).args(command.get_args()))?;
    let report = fs::read_to_string(report)?;
    let seconds = report.split_whitespace().map(str::parse::<f64>);
    Ok(seconds.sum::<std::result::Result<_, _>>()?)
}
