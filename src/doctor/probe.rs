//! Runs the program in `probe/`, as it is and translated. HIP may hang or end any such run.

use super::{Check, Device, Hip, MathsLibrary, Outcome};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));
const PATIENCE: Duration = Duration::from_secs(40);
const MOST_MESSAGES: usize = 40;

pub struct Probe {
    directory: tempfile::TempDir,
}

pub struct Run {
    lines: Vec<String>,
    /// What it and ROCm wrote to standard error.
    pub messages: Vec<String>,
    /// How it ended, if not as it should.
    pub mishap: Option<String>,
}

impl Run {
    /// What follows the first field, in the lines of one kind.
    fn said<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.lines.iter();
        lines.filter_map(move |line| line.strip_prefix(kind)?.strip_prefix('\t'))
    }

    fn pairs<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.said(kind).filter_map(|rest| rest.split_once('\t'))
    }
}

impl Probe {
    pub fn new() -> io::Result<Probe> {
        let directory = tempfile::Builder::new().prefix("refat-doctor").tempdir()?;
        let path = directory.path().join("probe");
        fs::write(&path, PROGRAM)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        let probe = Probe { directory };
        probe.refat(&["libraries", "-o", "."])?;
        Ok(probe)
    }

    fn refat(&self, arguments: &[&str]) -> io::Result<()> {
        let mut refat = Command::new(std::env::current_exe()?);
        refat.args(arguments).args(["--quiet", "--no-cache"]);
        let output = refat.current_dir(&self.directory).output()?;
        let message = String::from_utf8_lossy(&output.stderr);
        let failure = || io::Error::other(message.trim().trim_start_matches("error: "));
        output.status.success().then_some(()).ok_or_else(failure)
    }

    fn run(&self, program: &str, arguments: &[&str], devices: Option<&str>) -> io::Result<Run> {
        let [program, output, errors] =
            [program, "output", "errors"].map(|it| self.directory.path().join(it));
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null());
        command.env("REFAT_COMPILER", "").env_remove("REFAT_RECORD");
        command.envs(devices.map(|list| ("HIP_VISIBLE_DEVICES", list)));
        command
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?);
        let (mut child, start) = (command.spawn()?, Instant::now());
        let mishap = loop {
            if let Some(status) = child.try_wait()? {
                break (!status.success()).then(|| format!("the process ended with {status}"));
            } else if start.elapsed() > PATIENCE {
                // A process that is stuck in the GPU's driver may never be reaped.
                child.kill()?;
                break Some(format!("it did not finish in {PATIENCE:?}"));
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        let lines = |path| -> io::Result<Vec<String>> {
            let bytes = fs::read(path)?;
            Ok(String::from_utf8_lossy(&bytes)
                .lines()
                .map(String::from)
                .collect())
        };
        let mut messages = lines(errors)?;
        messages.truncate(MOST_MESSAGES);
        Ok(Run {
            lines: lines(output)?,
            messages,
            mishap,
        })
    }

    pub fn runtime(&self) -> io::Result<(Option<Hip>, Vec<Device>, Run)> {
        let run = self.run("probe", &["runtime"], None)?;
        let hip = |(version, path): (&str, &str)| Some(Hip::new(version.parse().ok()?, path));
        let hip = run.pairs("hip").next().and_then(hip);
        let device = |(number, (target, name))| Device::new(number, target, name);
        let devices = run.pairs("gpu").enumerate().map(device).collect();
        Ok((hip, devices, run))
    }

    pub fn libraries(&self) -> io::Result<(Vec<MathsLibrary>, Run)> {
        let run = self.run("probe", &["libraries"], None)?;
        let library = |(package, (status, path)): (&str, (&str, &str))| MathsLibrary {
            package: package.into(),
            path: (!path.is_empty()).then(|| path.into()),
            works: status == "0",
        };
        let libraries = run
            .said("plan")
            .zip(run.pairs("library"))
            .map(library)
            .collect();
        Ok((libraries, run))
    }

    pub fn translate(&self, gpus: &[&str]) -> io::Result<()> {
        self.refat(&[
            "translate",
            "probe",
            "-o",
            "translated",
            "--arch",
            &gpus.join(","),
        ])
    }

    /// `count` is the number of HIP's devices.
    pub fn test(&self, number: usize, count: usize) -> io::Result<(Vec<Check>, Run)> {
        // The stub hides the GPUs that a file has no code for, and renumbers the rest, unless some are chosen.
        let chosen = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].map(std::env::var_os);
        let all = Vec::from_iter((0..count).map(|it| it.to_string())).join(",");
        let devices = chosen.iter().all(Option::is_none).then_some(&*all);
        let run = self.run("translated", &["test", &number.to_string()], devices)?;
        let result = |line: &String| match line.split_once('\t') {
            Some(("failed", reason)) => Some((Outcome::Failed, Some(reason.to_owned()))),
            _ => (line == "passed").then_some((Outcome::Passed, None)),
        };
        let cut_short = (Outcome::Failed, run.mishap.clone());
        let results = run.lines.iter().filter_map(result).chain([cut_short]);
        let results = results.chain(std::iter::repeat((Outcome::NotRun, None)));
        let check = |(name, (outcome, reason)): (&str, _)| Check {
            name: name.into(),
            outcome,
            reason,
        };
        let checks = run.said("plan").zip(results).map(check).collect();
        Ok((checks, run))
    }
}
