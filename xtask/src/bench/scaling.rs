//! How translation time falls with a second core, and grows with the number of kernels.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use xtask::Result;
use xtask::process::run;

use super::{kernels, translation::cpu_seconds};
use crate::packages::{self, Package};

/// Copies of the benchmark's kernels in the smaller module. Start-up must not hide the growth.
const FEW_COPIES: usize = 8;

pub fn compare(refat: &Path, packages: &[&Package], gpu: &str) -> Result {
    let scratch = packages::scratch()?;
    let refat_on = |subcommand: &str, input: &Path| {
        let mut command = Command::new(refat);
        command.args([subcommand, "-q", "--no-cache", "--arch", gpu]);
        command.arg(input).arg("-o").arg(scratch.path().join("out"));
        command
    };

    println!("\nWall time for the binary with the most kernels, translating for {gpu}:\n");
    println!("| Package | -j 1 | -j 2 | Speed-up |");
    println!("| --- | --- | --- | --- |");
    for package in packages {
        let largest = package.binaries.iter().max_by_key(|(_, kernels)| kernels);
        let input = package.fetch()?.join(largest.ok_or("no binary")?.0);
        let wall_seconds = |jobs: &str| {
            let start = Instant::now();
            run(refat_on("translate", &input).args(["-j", jobs]))
                .map(|()| start.elapsed().as_secs_f64())
        };
        let (one, two) = (wall_seconds("1")?, wall_seconds("2")?);
        let name = package.name;
        println!("| {name} | {one:.1} s | {two:.1} s | {:.2} |", one / two);
    }

    let module = scratch.path().join("kernels.ptx");
    kernels::write_ptx(&module)?;
    let ptx = fs::read_to_string(&module)?;
    let time_of = |copies: usize, runs: u32| {
        let text = repeated(&ptx, copies);
        fs::write(&module, &text)?;
        let once = |_| cpu_seconds(refat_on("compile", &module).args(["-j", "1"]));
        let seconds = (0..runs).map(once).sum::<Result<f64>>()? / f64::from(runs);
        Result::Ok((text.matches(".entry ").count(), seconds))
    };
    // One short run could fall in a quiet or a busy moment, so both sizes get as much time.
    let (few, short) = time_of(FEW_COPIES, 10)?;
    let (many, long) = time_of(10 * FEW_COPIES, 1)?;
    println!(
        "\nCPU time for one module: {short:.1} s with {few} kernels and {long:.1} s with {many}, {:.1} times as long.",
        long / short
    );
    Ok(())
}

/// A module that holds nothing but kernels, with each of them under several names.
fn repeated(ptx: &str, copies: usize) -> String {
    let (header, kernels) = ptx.split_at(ptx.find(".visible .entry ").unwrap_or(0));
    let copy = |number| {
        // Without a difference, the copies would share one compilation.
        let start = format!("\n{{\n.reg .b32 serial;\nmov.b32 serial, {number};\n");
        let renamed = kernels.replace(".entry ", &format!(".entry copy{number}_"));
        renamed.replace("\n{\n", &start)
    };
    header.to_owned() + &(0..copies).map(copy).collect::<String>()
}
