//! The command line. Its comments are the text of `--help` and of the manual page.

use crate::amdgpu::{GPUS, Gpu};
use crate::driver::Shard;
use crate::exec::worker;
use crate::manifest::format::{COMPILE_COMMAND, LARGEST_SHARED_BYTES};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use std::path::PathBuf;
use std::time::Duration;

pub const TIME_LIMIT: Duration = Duration::from_secs(900);

const EXAMPLES: &str = "\
Examples:
  refat doctor                                     Does this machine's GPU work?
  refat scan app                                   Will it run?
  refat translate app -o app.amd --arch gfx1100    Translate one file
  refat translate --in-place venv/                 A whole tree, for this machine's GPUs
  refat restore --in-place venv/                   Undo that

Exit codes: 0 done, 1 some input failed, 2 wrong usage.";

const TRANSLATE_EXAMPLES: &str = "\
Examples:
  refat translate app -o app.amd --arch gfx1100
  refat translate dist/*.whl -o amd/ --arch gfx90a,gfx942
  refat translate --in-place /opt/env --allow-partial --json > report.json
  refat translate --in-place /opt/env --on-demand --allow-partial";

const RESTORE_EXAMPLES: &str = "\
Examples:
  refat restore app.amd -o app
  refat restore --in-place /opt/env";

const SCAN_EXAMPLES: &str = "\
Examples:
  refat scan libfoo.so
  refat scan venv/ --json | jq '.files[] | select(.status == \"failed\") | .path'";

const EXTRACT_EXAMPLES: &str = "\
Examples:
  refat extract app -o ptx/        Writes ptx/app.1.sm_80.ptx, ...
  refat extract app.amd -o code/   Writes code/app.amd.1.gfx1100.co, ...";

const COMPILE_EXAMPLES: &str = "\
Examples:
  refat compile kernels.ptx --arch gfx942 -o kernels.co
  refat compile kernels.ptx --arch gfx1100 --emit asm | less";

/// Rewrites CUDA executables and libraries to run on AMD GPUs, ahead of time and without source
#[derive(Parser)]
#[command(name = "refat", version, args_override_self = true, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Rewrite files, archives or directory trees for AMD GPUs
    #[command(after_help = TRANSLATE_EXAMPLES)]
    Translate {
        #[command(flatten)]
        inputs: Inputs,
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        choice: PtxChoice,
        #[command(flatten)]
        code: Code,
        #[command(flatten)]
        embedding: Embedding,
        /// Compile the Ith of N shares of the work into the cache, and write nothing; I is from 1
        #[arg(long, value_name = "I/N", value_parser = parse_shard)]
        shard: Option<Shard>,
    },
    /// Give back the originals of translated files, byte for byte
    #[command(after_help = RESTORE_EXAMPLES)]
    Restore {
        #[command(flatten)]
        inputs: Inputs,
        #[command(flatten)]
        place: Place,
    },
    /// Say what is inside and what would stop translation; write nothing
    #[command(after_help = SCAN_EXAMPLES)]
    Scan {
        #[command(flatten)]
        inputs: Inputs,
        /// Judge the inputs as if translated where they are, so that absolute paths to them hold
        #[arg(long)]
        in_place: bool,
        #[command(flatten)]
        choice: PtxChoice,
        #[command(flatten)]
        code: Code,
        #[command(flatten)]
        embedding: Embedding,
    },
    /// Write stand-ins for libcuda.so.1 and others, for code that is not translated to open
    #[command(
        after_help = "Example:\n  refat libraries -o lib/ && LD_LIBRARY_PATH=lib/ python job.py"
    )]
    Libraries {
        /// The directory to write to
        #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        output: PathBuf,
        #[command(flatten)]
        choice: PtxChoice,
        #[command(flatten)]
        code: Code,
        #[command(flatten)]
        embedding: Embedding,
    },
    /// Write the PTX of an input, or the code objects of an output
    #[command(after_help = EXTRACT_EXAMPLES)]
    Extract {
        /// An executable, a shared library, an archive or a directory
        path: PathBuf,
        /// The directory to write to
        #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        output: PathBuf,
        #[command(flatten)]
        choice: PtxChoice,
    },
    /// Compile one PTX module to a bare code object
    #[command(after_help = COMPILE_EXAMPLES)]
    Compile {
        /// The PTX text
        #[arg(value_name = "FILE.ptx")]
        path: PathBuf,
        /// The file to write; `-` is standard output, and the default with --emit
        #[arg(short, long, value_name = "FILE", required_unless_present = "emit")]
        output: Option<PathBuf>,
        /// Write a stage of the translation as text instead
        #[arg(long, value_name = "STAGE")]
        emit: Option<Emit>,
        #[command(flatten)]
        code: Code,
    },
    /// Say what ROCm and GPUs this machine has and what is wrong, and test each GPU
    #[command(after_help = "Example:\n  refat doctor --json > report.json")]
    Doctor,
    /// Show the size of the cache of compiled code, or clear it
    Cache {
        #[arg(default_value = "size")]
        action: CacheAction,
    },
    /// Print a script that completes refat's arguments in a shell
    #[command(after_help = "Example:\n  refat completions bash > /etc/bash_completion.d/refat")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  refat man > /usr/local/share/man/man1/refat.1")]
    Man,
    #[command(name = worker::SUBCOMMAND, hide = true)]
    Worker,
    #[command(name = COMPILE_COMMAND.to_str().expect("it is ASCII"), hide = true)]
    Answer,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// Print the report as JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Treat warnings as errors
    #[arg(long, global = true)]
    pub deny_warnings: bool,
    /// Run at most N jobs at once [default: the number of processors]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// Keep compiled code in DIR [default: $XDG_CACHE_HOME/refat]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub cache_dir: Option<PathBuf>,
    /// Beyond SIZE, evict from the cache what was used longest ago
    #[arg(long, global = true, value_name = "SIZE", env = "REFAT_CACHE_SIZE", default_value = "20G", value_parser = parse_size)]
    pub cache_size: u64,
    /// Neither read nor write the cache
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// Print only errors
    #[arg(short, long, global = true, overrides_with = "verbose")]
    pub quiet: bool,
    /// Tell of every file, and name every kernel that a problem concerns
    #[arg(short, long, global = true, overrides_with = "quiet")]
    pub verbose: bool,
}

#[derive(Args)]
pub struct Inputs {
    /// Executables, shared libraries, directories, wheels, or .conda, .tar, .zip and .jar archives
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Leave the files and directories that match GLOB as they are; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<glob::Pattern>,
}

#[derive(Args)]
pub struct Place {
    /// With one input, its counterpart; with several, a directory
    #[arg(short, long, value_name = "OUT", required_unless_present = "in_place")]
    pub output: Option<PathBuf>,
    /// Replace the inputs
    #[arg(long, conflicts_with = "output")]
    pub in_place: bool,
}

#[derive(Args, Default)]
pub struct PtxChoice {
    /// Use the highest PTX target up to sm_NN, and report that compute capability
    #[arg(long, value_name = "NN", value_parser = parse_sm)]
    pub sm: Option<u32>,
}

#[derive(Args, Default)]
pub struct Code {
    /// The GPUs to generate code for [default: this machine's]
    #[arg(long, value_name = "GPU[,GPU]", value_delimiter = ',', value_parser = gpu_parser())]
    pub arch: Vec<Gpu>,
    /// Leave out kernels that cannot be translated; launching one returns a CUDA error
    #[arg(long)]
    pub allow_partial: bool,
    /// Let a block have up to SIZE of shared memory, such as 96K; above the GPU's own it is slower
    #[arg(long, value_name = "SIZE", value_parser = parse_shared_memory)]
    pub shared_memory: Option<u32>,
    /// Report out-of-bounds accesses to shared memory when the program runs
    #[arg(long)]
    pub check_shared: bool,
    /// Give up on a kernel after this much CPU time in LLVM
    #[arg(long, value_name = "SECONDS", default_value = "900", value_parser = parse_seconds)]
    pub time_limit: Duration,
}

#[derive(Args)]
pub struct Embedding {
    /// Embed no kernel: refat compiles each at its first use
    #[arg(long)]
    pub on_demand: bool,
    /// Embed what a run with REFAT_RECORD=DIR used, and no other kernel; may be repeated
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub profile: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    /// PTX after the address-space passes
    Passes,
    /// LLVM IR
    Llvm,
    /// AMDGPU assembly
    Asm,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CacheAction {
    /// Print its directory, entries and bytes
    Size,
    /// Remove all entries
    Clear,
}

fn gpu_parser() -> impl TypedValueParser<Value = Gpu> {
    PossibleValuesParser::new(GPUS.iter().map(|gpu| gpu.name))
        .try_map(|name| Gpu::named(&name).ok_or("unknown GPU"))
}

fn parse_sm(text: &str) -> Result<u32, &'static str> {
    let number = text.strip_prefix("sm_").unwrap_or(text).parse().ok();
    number
        .filter(|sm| (20..1000).contains(sm))
        .ok_or("expected a number such as 80, for sm_80")
}

/// Every unit is a power of 1024, as in NVIDIA's own figures for shared memory.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let factor = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        "t" | "tb" | "tib" => Some(1 << 40),
        _ => None,
    };
    let number = text[..text.len() - unit.len()].parse::<u64>().ok();
    let size = number
        .zip(factor)
        .map(|(number, factor)| number.saturating_mul(factor));
    size.ok_or("expected a size such as 98304, 96K or 1M")
}

fn parse_shared_memory(text: &str) -> Result<u32, String> {
    match parse_size(text)?.try_into() {
        Ok(bytes @ 1..=LARGEST_SHARED_BYTES) => Ok(bytes),
        _ => Err(format!(
            "it must be above 0 and at most {}M",
            LARGEST_SHARED_BYTES >> 20
        )),
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(a, b)| a.parse::<usize>().ok().zip(b.parse().ok()));
    let numbers = numbers.filter(|&(number, count)| (1..=count).contains(&number));
    let shard = numbers.map(|(number, count)| Shard {
        index: number - 1,
        count,
    });
    shard.ok_or("expected a share such as 3/8, from 1/8 to 8/8")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("expected a number of seconds above 0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_count_in_powers_of_1024() {
        for text in ["98304", "96K", "96k", "96KiB", "96 KB"] {
            assert_eq!(parse_shared_memory(text), Ok(98304), "{text}");
        }
        for text in [
            "",
            "K",
            "0",
            "-1",
            "1.5M",
            "17M",
            "96X",
            "99999999999999999999",
        ] {
            assert!(parse_shared_memory(text).is_err(), "{text}");
        }
    }
}
