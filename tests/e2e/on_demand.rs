//! Code that a file does not hold: `--on-demand`, records and profiles, code that is made at run
//! time, stand-in libraries, shards, and the cache's limit.

use crate::support::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A machine's cache, and a compiler that counts its runs.
struct Machine(tempfile::TempDir);

impl Machine {
    fn new() -> Machine {
        let machine = Machine(scratch());
        machine.compiler("");
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs these shell commands before refat.
    fn compiler(&self, before: &str) {
        let (runs, refat) = (self.path("runs"), refat().get_program().to_owned());
        let script = format!("#!/bin/sh\necho >> {runs:?}\n{before}\nexec {refat:?} \"$@\"\n");
        // Another thread's child could keep a file busy that this process had open for writing.
        let mut writer = Command::new("sh");
        writer.args(["-c", "printf %s \"$0\" > \"$1\"", &script]);
        capture(writer.arg(self.path("refat"))).assert_success();
        fs::set_permissions(self.path("refat"), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Since the last call.
    fn compilations(&self) -> usize {
        let runs = fs::read(self.path("runs")).unwrap_or_default().len();
        fs::write(self.path("runs"), "").unwrap();
        runs
    }

    fn run(&self, program: &Path, gpu: &str) -> Run {
        Run::new(program, gpu)
            .env("REFAT_COMPILER", self.path("refat"))
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("REFAT_RECORD", self.path("a record"))
    }

    fn record(&self) -> String {
        self.path("a record").display().to_string()
    }

    fn refat(&self, arguments: &[&str]) -> Command {
        let mut command = refat();
        command
            .current_dir(self.0.path())
            .env("XDG_CACHE_HOME", self.path("cache"))
            .args(arguments);
        command
    }
}

fn apart() -> PathBuf {
    Nvcc::new("on_demand/apart.cu")
        .flags(&["-arch=sm_80"])
        .build()
}

fn on_demand() -> Translated {
    translate(&apart(), &[gpu()], &["--on-demand"])
}

fn embeds(file: &Path, kernel: &str) -> bool {
    memchr::memmem::find(&fs::read(file).unwrap(), format!("{kernel}.kd").as_bytes()).is_some()
}

#[test]
fn a_job_is_compiled_once_and_then_frozen() {
    for (gpu, hip) in [(gpu(), 6), (hardware().unwrap_or("gfx942"), 7)] {
        let (machine, lazy) = (
            Machine::new(),
            translate(&apart(), &[gpu], &["--on-demand"]),
        );
        assert!(!embeds(&lazy, "add_one"));
        let run = || machine.run(&lazy, gpu).hip(hip).arg("all").passes();
        run().assert_launched();
        assert!(machine.compilations() > 0);
        assert_eq!((run().stderr.as_str(), machine.compilations()), ("", 0));

        let frozen = translate(&lazy, &[gpu], &["--profile", &machine.record()]);
        assert!(embeds(&frozen, "add_one") && !embeds(&frozen, "never_launched"));
        // It also records all of it again.
        let again = machine.path("again").display().to_string();
        Run::new(&frozen, gpu)
            .hip(hip)
            .arg("all")
            .env("REFAT_RECORD", &again)
            .passes();
        let same = translate(&apart(), &[gpu], &["--profile", &again]);
        assert!(fs::read(&*same).unwrap() == fs::read(&*frozen).unwrap());
    }
}

#[test]
fn kernels_beyond_a_profile_share_the_embedded_variables() {
    let machine = Machine::new();
    machine.run(&on_demand(), gpu()).arg("few").passes();
    let frozen = translate(&apart(), &[gpu()], &["--profile", &machine.record()]);
    assert!(!embeds(&frozen, "read_all"));
    Run::new(&frozen, gpu()).arg("few").passes();
    let outcome = Run::new(&frozen, gpu()).arg("all").outcome();
    outcome
        .assert_code(1)
        .assert_stderr_has("add_through_pointer")
        .assert_stderr_has("REFAT_COMPILER");
    machine.run(&frozen, gpu()).arg("hostile").passes();
}

#[test]
fn texture_references_reach_kernels_that_are_compiled_apart() {
    let original = crate::textures::with_references();
    Machine::new()
        .run(&translate(&original, &[gpu()], &["--on-demand"]), gpu())
        .passes()
        .assert_launched();
}

#[test]
fn any_output_gets_another_gpu_from_a_refat_on_the_path() {
    let (machine, output) = (
        Machine::new(),
        translate(&program("vector_add").build(), &["gfx1030"], &[]),
    );
    let run = |path: String| {
        let launcher = Run::simulated(Path::new("env"), "gfx90a")
            .arg("-C")
            .arg(machine.0.path());
        let launcher = launcher
            .arg("-uREFAT_COMPILER")
            .arg(format!("PATH={path}:/usr/bin"));
        launcher
            .env("XDG_CACHE_HOME", machine.path("cache"))
            .arg(&*output)
            .outcome()
    };
    run(".:".into())
        .assert_code(1)
        .assert_stderr_has("--arch gfx90a");
    run(machine.0.path().display().to_string())
        .assert_success()
        .assert_launched();
}

#[test]
fn processes_share_a_cache_and_a_record() {
    let (machine, lazy) = (Machine::new(), on_demand());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| machine.run(&lazy, gpu()).arg("few").passes());
        }
    });
    // One note for the kernel, and one for the variable.
    assert_eq!(
        fs::read_dir(machine.path("a record/record-v1"))
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn a_failed_compilation_is_an_error_and_leaves_nothing() {
    let (machine, lazy) = (Machine::new(), on_demand());
    let run = || machine.run(&lazy, gpu()).arg("few").time_limit(120);
    let fails = |run: Run, words| {
        let outcome = run.outcome();
        outcome
            .assert_code(1)
            .assert_stderr_has("gave error 209")
            .assert_stderr_has(words);
    };
    fails(
        run().env("XDG_CACHE_HOME", "/proc/no home"),
        "the cache cannot be written",
    );
    for (before, words) in [("kill -9 $$", "killed"), ("ulimit -f 1", "File too large")] {
        machine.compiler(before);
        fails(run(), words);
    }
    machine.compiler("sleep 2.5");
    let slow = run().passes().stderr;
    assert_eq!(slow.matches("compiling kernels").count(), 1, "{slow}");

    machine.compiler("");
    for entry in fs::read_dir(machine.path("cache/refat/code-v1/answers")).unwrap() {
        let (path, mut content) = entry
            .map(|it| (it.path(), fs::read(it.path()).unwrap()))
            .unwrap();
        let middle = content.len() / 2;
        content
            .get_mut(middle)
            .into_iter()
            .for_each(|byte| *byte ^= 1);
        fs::write(path, content).unwrap();
    }
    machine.compilations();
    run().passes();
    assert!(machine.compilations() > 0);
}

/// Links it to NVRTC, and to libraries with the names of the driver and nvJitLink.
fn run_time_program(machine: &Machine) -> PathBuf {
    capture(&mut machine.refat(&["libraries", "-o", "lib"])).assert_success();
    let nvrtc = tools::NVRTC.require().unwrap().join("nvidia/cuda_nvrtc");
    let headers = tools::MATHS_HEADERS
        .require()
        .unwrap()
        .join("targets/x86_64-linux");
    let mut compiler = Command::new("g++");
    compiler
        .current_dir(machine.0.path())
        .arg(source("on_demand/run_time.cpp"));
    for root in [&nvrtc, &headers, &Cuda::V12.root().unwrap()] {
        compiler.arg("-I").arg(root.join("include"));
    }
    compiler
        .arg(nvrtc.join("lib/libnvrtc.so.12"))
        .args(["lib/libcuda.so.1", "lib/libnvJitLink.so.12"]);
    compiler.arg(format!("-Wl,-rpath,{}/lib", nvrtc.display()));
    capture(compiler.args(["-std=c++17", "-o", "run_time"])).assert_success();
    machine.path("run_time")
}

#[test]
fn code_that_is_made_at_run_time_runs_and_can_be_frozen() {
    let machine = Machine::new();
    let original = run_time_program(&machine);
    let output = translate(&original, &[gpu()], &[]);
    output.outcome.assert_stderr_has("NVRTC");
    let outcome = machine
        .run(&output, gpu())
        .arg(machine.0.path())
        .arg("and bad code")
        .passes();
    outcome
        .assert_stderr_has("line 3")
        .assert_stderr_has("machine code only");
    Run::new(&output, gpu())
        .arg(machine.0.path())
        .outcome()
        .assert_code(1)
        .assert_stderr_has("--profile");
    let frozen = translate(&output, &[gpu()], &["--profile", &machine.record()]);
    Run::new(&frozen, gpu())
        .arg(machine.0.path())
        .passes()
        .assert_launched();
}

#[test]
fn a_library_is_reached_by_a_name_that_is_put_together() {
    let machine = Machine::new();
    let mut compiler = Command::new("gcc");
    capture(
        compiler
            .arg(source("on_demand/by_name.c"))
            .arg("-o")
            .arg(machine.path("by_name")),
    )
    .assert_success();
    let prints_43 = |run: Run| assert_eq!(run.arg("cuda").arg("version").passes().stdout, "43\n");
    let (original, stand_ins) = (machine.path("by_name"), machine.path("lib"));

    capture(&mut machine.refat(&["libraries", "-o", "lib"])).assert_success();
    prints_43(machine.run(&original, gpu()).libraries(&stand_ins));
    capture(&mut machine.refat(&[
        "libraries",
        "-o",
        "lib",
        "--arch",
        gpu(),
        "--profile",
        "a record",
    ]))
    .assert_success();
    prints_43(Run::new(&original, gpu()).libraries(&stand_ins));

    prints_43(machine.run(&translate(&original, &[gpu()], &[]), gpu()));
}

#[test]
fn an_nvrtc_that_ctypes_has_opened_gives_ptx() {
    let machine = Machine::new();
    capture(&mut machine.refat(&["libraries", "-o", "lib"])).assert_success();
    let nvrtc = tools::NVRTC
        .require()
        .unwrap()
        .join("nvidia/cuda_nvrtc/lib");
    let script = r#"
from ctypes import CDLL, byref, c_char_p, c_void_p, create_string_buffer
cuda, nvrtc, program = CDLL("libcuda.so.1"), CDLL("libnvrtc.so.12"), c_void_p()
get, code = nvrtc.nvrtcGetCUBIN, create_string_buffer(1 << 16)
assert cuda.cuInit(0) == 0
assert nvrtc.nvrtcCreateProgram(byref(program), b"__global__ void run() {}", None, 0, None, None) == 0
assert nvrtc.nvrtcCompileProgram(program, 1, byref(c_char_p(b"-arch=sm_80"))) == 0
assert get(program, code) == 0 and b".entry" in code.value"#;
    let run = machine
        .run(Path::new("python3"), gpu())
        .arg("-c")
        .arg(script);
    run.libraries(&machine.path("lib"))
        .libraries(&nvrtc)
        .passes();
}

#[test]
fn stand_ins_replace_no_other_library() {
    let machine = Machine::new();
    fs::write(machine.path("libcudart.so.12"), "NVIDIA's").unwrap();
    capture(&mut machine.refat(&["libraries", "-o", "."]))
        .assert_code(1)
        .assert_stderr_has("another library");
    assert_eq!(
        fs::read(machine.path("libcudart.so.12")).unwrap(),
        b"NVIDIA's"
    );
}

/// Its files were laid out from `docs/binaries.md`. Users keep records, so every release must read it.
#[test]
fn a_record_of_format_1_stays_readable() {
    let machine = Machine::new();
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry used() { ret; }\n.entry other() { ret; }";
    fs::write(
        machine.path("held.c"),
        format!("const char held[] = {ptx:?};"),
    )
    .unwrap();
    capture(
        Command::new("gcc")
            .current_dir(machine.0.path())
            .args(["-shared", "held.c", "-o", "held.so"]),
    )
    .assert_success();
    let hash = blake3::hash(&[&(ptx.len() as u64).to_le_bytes(), ptx.as_bytes()].concat());
    fs::create_dir_all(machine.path("a record/record-v1")).unwrap();
    fs::write(
        machine.path("a record/record-v1/any.use"),
        format!("{}\n0\nused\n", &hash.to_hex()[..32]),
    )
    .unwrap();
    let frozen = translate(
        &machine.path("held.so"),
        &[gpu()],
        &["--profile", &machine.record()],
    );
    assert!(embeds(&frozen, "used") && !embeds(&frozen, "other"));

    let mut without = machine.refat(&[
        "translate",
        "held.so",
        "-o",
        "out",
        "--arch",
        gpu(),
        "--profile",
        ".",
    ]);
    capture(&mut without)
        .assert_code(2)
        .assert_stderr_has("REFAT_RECORD");
}

/// Its `entries` or `bytes`.
fn cached(machine: &Machine, what: &str) -> u64 {
    let report = capture(&mut machine.refat(&["cache", "--json"])).stdout;
    serde_json::from_str::<serde_json::Value>(&report).unwrap()[what]
        .as_u64()
        .unwrap()
}

#[test]
fn shards_leave_the_last_run_nothing_to_compile() {
    let (machine, original) = (Machine::new(), apart());
    let command = |more: &[&str]| {
        let mut command = machine.refat(&[
            "translate",
            "-o",
            "out",
            "--arch=gfx1100,gfx942",
            "--cache-size=1",
        ]);
        capture(command.arg(&original).args(more))
    };
    command(&["--shard=0/2"]).assert_code(2);
    let mut before = 0;
    for shard in ["--shard=1/2", "--shard=2/2"] {
        command(&[shard]).assert_success();
        assert!(cached(&machine, "entries") > before && !machine.path("out").exists());
        before = cached(&machine, "entries");
    }
    command(&["--cache-size=1G"]).assert_success();
    // It has added the unit's outline, and its link for each GPU.
    assert_eq!(cached(&machine, "entries"), before + 3);
    let whole = translate(&original, &["gfx1100", "gfx942"], &[]);
    assert!(fs::read(machine.path("out")).unwrap() == fs::read(&*whole).unwrap());
}

#[test]
fn the_cache_evicts_what_was_used_longest_ago() {
    let (machine, lazy) = (
        Machine::new(),
        translate(
            &program("vector_add").build(),
            &["gfx1100"],
            &["--on-demand"],
        ),
    );
    let compiles = |gpu, limit: u64| {
        let run = Run::simulated(&lazy, gpu).env("REFAT_COMPILER", machine.path("refat"));
        run.env("XDG_CACHE_HOME", machine.path("cache"))
            .env("REFAT_CACHE_SIZE", limit.to_string())
            .passes();
        machine.compilations() > 0
    };
    assert!(compiles("gfx1100", 1) && !compiles("gfx1100", 1));
    let one = cached(&machine, "bytes");
    assert!(compiles("gfx1030", u64::MAX) && !compiles("gfx1100", u64::MAX));
    // Room for two, without the first one's object.
    assert!(compiles("gfx1201", 2 * one - one / 8));
    assert!(!compiles("gfx1100", u64::MAX) && compiles("gfx1030", u64::MAX));
}
