//! The `refat` command: from arguments to a run of [`crate::package`], its output and exit code.

mod args;
mod machine;
mod manual;

use crate::amdgpu::{GPUS, Gpu};
use crate::driver::profile::Profile;
use crate::driver::{self, Goal, Session, Settings, Shard, answer};
use crate::exec::{cache, worker};
use crate::files::{mapping, paths};
use crate::package::exclusions::Exclusions;
use crate::package::run::Request;
use crate::package::{self, inventory};
use crate::report::progress::{Ending, Verbosity};
use crate::report::{Policy, Report, Status, problem, summary};
use crate::translate::{Options, Stage};
use args::{
    Arguments, CacheAction, Code, Command, Common, Embedding, Emit, Inputs, Place, PtxChoice,
};
use clap::{CommandFactory, Parser};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn main() -> ExitCode {
    // SAFETY: no file is open yet, so the descriptors that MAKEFLAGS names are make's, or closed.
    #[allow(unsafe_code)]
    let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    // Past `ulimit -f`, a write should fail as on a full disk and not end the process. And if the
    // parent ignores SIGCHLD, the linker's status would be lost.
    for signal in [signal_hook::consts::SIGXFSZ, signal_hook::consts::SIGCHLD] {
        let _ = signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)));
    }
    mapping::fail_if_cut_short();
    let Arguments { command, common } = Arguments::parse();
    match (Invocation { common, jobserver }).run(command) {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(
                io::stderr(),
                "error: {}",
                problem::printable(&error.to_string())
            );
            ExitCode::from(if matches!(error, Error::Usage(_)) {
                2
            } else {
                1
            })
        }
    }
}

struct Invocation {
    common: Common,
    jobserver: Option<jobserver::Client>,
}

impl Invocation {
    fn run(&self, command: Command) -> Result<ExitCode, Error> {
        let report = match command {
            Command::Translate {
                inputs,
                place,
                choice,
                code,
                embedding,
                shard,
            } => {
                let mut request = request(&inputs, &place)?;
                let mut session = self.session(Goal::Translate, choice, with_gpus(code)?);
                (session.settings.profile, session.settings.shard) = (profile(&embedding)?, shard);
                if shard.is_some() {
                    if session.settings.cache_directory.is_none() {
                        return Err(Error::Usage(
                            "--shard only fills the cache, so it needs one".to_owned(),
                        ));
                    }
                    request.inputs = inventory::read_only(&inputs.paths);
                }
                self.rewrite(session, &request, "translated")?
            }
            Command::Libraries {
                output,
                choice,
                mut code,
                embedding,
            } => {
                // They hold no code of their own, so they serve any GPU.
                if !code.arch.is_empty() || !embedding.profile.is_empty() {
                    code = with_gpus(code)?;
                }
                let mut session = self.session(Goal::Translate, choice, code);
                session.settings.profile = profile(&embedding)?;
                let report = driver::stand_ins::write_all(&session, &output);
                session.finish();
                report
            }
            Command::Answer => return self.answer(),
            Command::Restore { inputs, place } => {
                let session = self.session(Goal::Restore, PtxChoice::default(), Code::default());
                self.rewrite(session, &request(&inputs, &place)?, "restored")?
            }
            Command::Scan {
                inputs,
                in_place,
                choice,
                code,
                embedding,
            } => {
                let mut session = self.session(Goal::Scan, choice, code);
                session.settings.profile = profile(&embedding)?;
                self.scan(session, &inputs, in_place)?
            }
            Command::Extract {
                path,
                output,
                choice,
            } => self.extract(&path, &output, choice)?,
            Command::Compile {
                path,
                output,
                emit,
                code,
            } => self.compile(&path, output.as_deref(), emit, code)?,
            Command::Doctor => return self.doctor(),
            Command::Cache { action } => return self.cache(action),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "refat", &mut script);
                return print(&script);
            }
            Command::Man => return print(&manual::render(Arguments::command())?),
            Command::Worker => return Ok(worker::serve().map(|()| ExitCode::SUCCESS)?),
        };
        if self.common.json {
            print_json(&report)?;
        }
        Ok(if report.count(&[Status::Failed]) > 0 {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }

    fn rewrite(
        &self,
        mut session: Session,
        request: &Request,
        verb: &str,
    ) -> Result<Report, Error> {
        let start = Instant::now();
        session.settings.source_date = source_date()?;
        session.progress.ending = Ending::Summary;
        let report = package::run::run(&session, request);
        session.finish();
        if let Some(Shard { index, count }) = session.settings.shard
            && report.count(&[Status::Failed]) == 0
        {
            let line = format!(
                "share {} of {count} is in the cache; a run without --shard writes the output",
                index + 1
            );
            session.progress.line(&line);
            return Ok(report);
        }
        for line in summary::closing(
            &report,
            verb,
            start.elapsed(),
            session.progress.has_withheld(),
        ) {
            session.progress.line(&line);
        }
        Ok(report)
    }

    fn scan(&self, mut session: Session, inputs: &Inputs, in_place: bool) -> Result<Report, Error> {
        session.progress.ending = if self.common.json {
            Ending::Summary
        } else {
            Ending::Answer
        };
        let request = Request {
            inputs: inventory::read_only(&inputs.paths),
            exclusions: Exclusions::new(&inputs.exclude, &inputs.paths),
            in_place,
        };
        let report = package::run::run(&session, &request);
        session.finish();
        if !self.common.json && !self.common.quiet {
            print(summary::answer(&report, self.common.verbose).as_bytes())?;
        }
        Ok(report)
    }

    fn extract(&self, path: &Path, directory: &Path, choice: PtxChoice) -> Result<Report, Error> {
        if directory.exists() && !directory.is_dir() {
            return Err(Error::Usage(format!(
                "the output {} must be a directory",
                directory.display()
            )));
        }
        Ok(package::extract::extract(
            &self.session(Goal::Scan, choice, Code::default()),
            path,
            directory,
        ))
    }

    fn compile(
        &self,
        path: &Path,
        output: Option<&Path>,
        emit: Option<Emit>,
        code: Code,
    ) -> Result<Report, Error> {
        let usage = |message: &str| Err(Error::Usage(message.to_owned()));
        let output = output.filter(|output| *output != Path::new("-"));
        let code = with_gpus(code)?;
        if code.arch.len() > 1 {
            return usage("a code object is for one GPU; name one with --arch");
        } else if output.is_none() && self.common.json {
            return usage("--json takes standard output, so name a file with -o");
        } else if output.is_some_and(|output| paths::resolve(output) == paths::resolve(path)) {
            return usage("the output would overwrite the input");
        }
        let stage = emit.map(|emit| match emit {
            Emit::Passes => Stage::Passes,
            Emit::Llvm => Stage::Llvm,
            Emit::Asm => Stage::Assembly,
        });
        let session = self.session(Goal::Translate, PtxChoice::default(), code);
        let report = driver::compile::compile(&session, path, output, stage);
        session.finish();
        Ok(report)
    }

    /// What it prints becomes part of the stub's message.
    fn answer(&self) -> Result<ExitCode, Error> {
        let answer = || {
            let (question, images) =
                answer::read_request(io::stdin().lock()).map_err(|it| it.to_string())?;
            let cache = self.cache_directory().ok_or("there is no cache")?;
            let mut settings =
                self.settings(Goal::Translate, PtxChoice::default(), Code::default());
            (settings.gpus, settings.options) =
                (question.gpu.into_iter().collect(), question.options());
            (settings.time_limit, settings.verbosity) = (args::TIME_LIMIT, Verbosity::Quiet);
            // The descriptors that MAKEFLAGS names may be the program's own by now.
            let session = Session::new(settings, None);
            let answered =
                driver::contained(|| answer::answer(&session, &cache, &question, &images));
            session.finish();
            answered.map_err(|problem| problem.message)
        };
        answer()
            .map(|()| ExitCode::SUCCESS)
            .or_else(|message: String| {
                print(problem::printable(&message).as_bytes())?;
                Ok(ExitCode::FAILURE)
            })
    }

    fn doctor(&self) -> Result<ExitCode, Error> {
        let listed = machine::gpu_names(Path::new(machine::TOPOLOGY));
        let diagnosis = crate::doctor::examine(listed, self.common.deny_warnings);
        if self.common.json {
            print_json(&diagnosis)?;
        } else if !self.common.quiet {
            print(diagnosis.text().as_bytes())?;
        }
        for problem in &diagnosis.problems {
            if problem.is_error() || !self.common.quiet {
                writeln!(io::stderr(), "{}", problem.render(None, false))?;
            }
        }
        Ok(ExitCode::from(u8::from(!diagnosis.passed)))
    }

    fn cache(&self, action: CacheAction) -> Result<ExitCode, Error> {
        let no_home = || {
            Error::Usage("there is no home directory; name the cache with --cache-dir".to_owned())
        };
        let directory = self.cache_directory().ok_or_else(no_home)?;
        let shown = directory.to_string_lossy();
        let with_place =
            |error: io::Error| io::Error::new(error.kind(), format!("{shown}: {error}"));
        let size = cache::size(&directory).map_err(with_place)?;
        let verb = match action {
            CacheAction::Size => "",
            CacheAction::Clear => cache::clear(&directory)
                .map(|()| "removed ")
                .map_err(with_place)?,
        };
        if self.common.json {
            let (entries, bytes) = (size.entries, size.bytes);
            return print_json(
                &serde_json::json!({"version": 1, "path": shown, "entries": entries, "bytes": bytes, "limit": self.common.cache_size}),
            );
        }
        let entries = problem::count(size.entries as usize, "entry");
        print(
            format!(
                "{shown}: {verb}{entries}, {}\n",
                indicatif::DecimalBytes(size.bytes)
            )
            .as_bytes(),
        )
    }

    fn cache_directory(&self) -> Option<PathBuf> {
        self.common
            .cache_dir
            .clone()
            .or_else(cache::default_directory)
    }

    fn session(&self, goal: Goal, choice: PtxChoice, code: Code) -> Session {
        Session::new(self.settings(goal, choice, code), self.jobserver.clone())
    }

    fn settings(&self, goal: Goal, choice: PtxChoice, code: Code) -> Settings {
        let common = &self.common;
        let processors = || std::thread::available_parallelism().map_or(1, usize::from);
        Settings {
            goal,
            gpus: code.arch,
            options: Options {
                shared_memory: code.shared_memory,
                check_shared: code.check_shared,
            },
            sm: choice.sm,
            profile: None,
            shard: None,
            policy: Policy {
                allow_partial: code.allow_partial,
                deny_warnings: common.deny_warnings,
            },
            jobs: common.jobs.map_or_else(processors, usize::from),
            cache_directory: self.cache_directory().filter(|_| !common.no_cache),
            cache_bytes: common.cache_size,
            time_limit: code.time_limit,
            source_date: None,
            verbosity: match (common.quiet, common.verbose) {
                (true, _) => Verbosity::Quiet,
                (_, true) => Verbosity::Verbose,
                _ => Verbosity::Normal,
            },
        }
    }
}

fn profile(embedding: &Embedding) -> Result<Option<Profile>, Error> {
    let is_asked_for = embedding.on_demand || !embedding.profile.is_empty();
    let read = is_asked_for.then(|| Profile::read(&embedding.profile));
    read.transpose().map_err(Error::Usage)
}

fn request(inputs: &Inputs, place: &Place) -> Result<Request, Error> {
    Ok(Request {
        inputs: match &place.output {
            Some(output) => inventory::with_output(&inputs.paths, output).map_err(Error::Usage)?,
            None => inventory::in_place(&inputs.paths),
        },
        exclusions: Exclusions::new(&inputs.exclude, &inputs.paths),
        in_place: place.in_place,
    })
}

/// Settles the GPUs: this machine's if none is named, and in the table's order, so that the order
/// on the command line does not show in the output.
fn with_gpus(mut code: Code) -> Result<Code, Error> {
    if code.arch.is_empty() {
        let present = machine::gpu_names(Path::new(machine::TOPOLOGY));
        code.arch = present.iter().filter_map(|name| Gpu::named(name)).collect();
        if code.arch.is_empty() {
            let found = match present.is_empty() {
                true => "this machine has no AMD GPU".to_owned(),
                false => format!("this machine's {} is not supported", present.join(" or ")),
            };
            let choices = problem::list_some(GPUS.iter().map(|gpu| gpu.name), usize::MAX);
            return Err(Error::Usage(format!(
                "{found}, so name the target with --arch: {choices}"
            )));
        }
    }
    code.arch = GPUS
        .iter()
        .copied()
        .filter(|gpu| code.arch.contains(gpu))
        .collect();
    Ok(code)
}

fn source_date() -> Result<Option<u64>, Error> {
    let Some(text) = std::env::var_os("SOURCE_DATE_EPOCH").filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let malformed = || {
        Error::Usage(format!(
            "SOURCE_DATE_EPOCH is {text:?}, not a number of seconds"
        ))
    };
    text.to_string_lossy()
        .parse()
        .map(Some)
        .map_err(|_| malformed())
}

fn print_json(value: &impl serde::Serialize) -> Result<ExitCode, Error> {
    let mut text = serde_json::to_vec_pretty(value).map_err(io::Error::from)?;
    text.push(b'\n');
    print(&text)
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &[u8]) -> Result<ExitCode, Error> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
