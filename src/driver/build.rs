//! From a parsed unit to a code object for each GPU: its pieces, their failures, and the link.

use super::outcome::{Cause, Verdict};
use super::profile::Uses;
use super::{Session, Shard, salvage};
use crate::amdgpu::{self, Alias, Gpu};
use crate::exec::cache::Key;
use crate::exec::schedule::{self, Budget, lock};
use crate::exec::worker::{Failure, Output};
use crate::files::spool::Spooled;
use crate::image::{Kernel, Variable, Variant};
use crate::manifest::format::LARGEST_SHARED_BYTES;
use crate::report::problem::{Kind, Problem};
use crate::translate::{Category, Excerpts, Options, Piece, Program, Refusal, Source, Twin};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::hash_map::Entry;

/// A parsed unit, and for each kernel what stops it before LLVM.
pub struct Parsed {
    pub program: Program,
    refusals: Vec<Vec<Cause>>,
}

impl Parsed {
    pub fn new(session: &Session, sources: &[Source<'_>]) -> Result<Parsed, Box<Verdict>> {
        session.processors.run(|| {
            let program =
                Program::parse(sources).map_err(|error| Verdict::unparsed(sources, error))?;
            let excerpts = Excerpts::new(sources);
            let cause = |refusal| Cause::new(refusal, &excerpts);
            let causes = |of_kernel: Vec<Refusal>| of_kernel.into_iter().map(cause).collect();
            let refusals = program.refusals();
            Ok(Parsed {
                refusals: refusals.into_iter().map(causes).collect(),
                program,
            })
        })
    }

    pub fn accepted_kernels(&self) -> Vec<usize> {
        (0..self.refusals.len())
            .filter(|&kernel| self.refusals[kernel].is_empty())
            .collect()
    }

    /// The unit with nothing compiled.
    pub fn outline(&self) -> Linked {
        let result = |causes: &Vec<Cause>| match causes.is_empty() {
            true => Ok(Vec::new()),
            false => Err(causes.clone()),
        };
        Linked {
            kernels: self.program.kernels().to_vec(),
            variables: self.program.variables().to_vec(),
            results: self.refusals.iter().map(result).collect(),
        }
    }

    /// The pieces of the kernels that are wanted, each with its options, and those kernels' twins.
    fn plan(&self, options: &Options, uses: Option<&Uses>) -> (Vec<(Piece, Options)>, Vec<Twin>) {
        let (mut usual, mut larger) = (Vec::new(), Vec::new());
        for index in self.accepted_kernels() {
            let kernel = &self.program.kernels()[index];
            match uses
                .filter(|_| !kernel.uses_function_pointers)
                .map(|it| it.get(&kernel.name))
            {
                None | Some(Some(false)) => usual.push(index),
                Some(Some(true)) => larger.push(index),
                Some(None) => {}
            }
        }
        let roomy = Options {
            shared_memory: Some(LARGEST_SHARED_BYTES),
            ..options.clone()
        };
        let (mut pieces, mut all_twins) = (Vec::new(), Vec::new());
        for (kernels, options) in [(usual, options), (larger, &roomy)] {
            let (originals, twins) = self.program.find_twins(kernels, options);
            for mut piece in self.program.plan(&originals) {
                piece.holds_data &= pieces.is_empty();
                if piece.holds_data || !piece.kernels.is_empty() {
                    pieces.push((piece, options.clone()));
                }
            }
            all_twins.extend(twins);
        }
        (pieces, all_twins)
    }
}

/// All that is known of a unit on one GPU, besides its code object.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Linked {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    /// A kernel that was not wanted has no variants.
    pub results: Vec<Result<Vec<Variant>, Vec<Cause>>>,
}

/// Leaves this shard's pieces in the cache. One that fails is left to the last run to explain.
pub fn compile_share(
    session: &Session,
    parsed: &Parsed,
    uses: Option<&Uses>,
    key: Key,
    shard: Shard,
) {
    let plan = || parsed.plan(&session.settings.options, uses);
    let (pieces, _) = session.processors.run(plan);
    let gpus = session.settings.gpus.iter();
    let tasks = gpus.flat_map(|&gpu| pieces.iter().map(move |piece| (piece, gpu)));
    let own = (key.number()..)
        .zip(tasks)
        .filter(|(number, _)| number % shard.count == shard.index);
    session
        .processors
        .map(Vec::from_iter(own), |(_, ((piece, options), gpu))| {
            let _ = compile_piece(session, &parsed.program, piece, options, gpu);
        });
}

/// With `uses`, it compiles only those kernels. With `key`, the results are cached.
pub fn build(
    session: &Session,
    parsed: &Parsed,
    uses: Option<&Uses>,
    key: Option<Key>,
    advance: &(dyn Fn(f64) + Sync),
) -> Result<Vec<(Linked, Option<Spooled>)>, Problem> {
    // Say so before minutes of compiling.
    amdgpu::find_linker().map_err(|error| Problem::error(Kind::Linker, error))?;
    let gpus = &session.settings.gpus;
    let plan = || parsed.plan(&session.settings.options, uses);
    let (pieces, twins) = session.processors.run(plan);
    let share = 1.0 / (pieces.len() * gpus.len()) as f64;
    let for_gpu = |&gpu: &Gpu| {
        if parsed.program.is_empty() {
            return empty(session, key, gpu);
        }
        let compile =
            |piece: &Piece, options| compile_piece(session, &parsed.program, piece, options, gpu);
        let attempts = session.processors.map(&pieces, |(piece, options)| {
            let attempt = compile(piece, options);
            advance(share);
            attempt
        });
        // A crash or a timeout may not recur, so the next run tries again.
        let key = key.filter(|_| attempts.iter().all(Result::is_ok));

        let mut linked = parsed.outline();
        let mut objects = Vec::new();
        for ((piece, options), attempt) in pieces.iter().zip(attempts) {
            let compiled = match attempt {
                Ok(output) => Some((piece.clone(), output)),
                Err(failure) => {
                    let compile_all =
                        |all: &[Piece]| session.processors.map(all, |it| compile(it, options));
                    let salvage = salvage::salvage(piece, failure, compile_all)
                        .map_err(|failure| fatal(&failure, gpu))?;
                    linked.lose(&salvage.losses, gpu);
                    salvage.rest
                }
            };
            if let Some((piece, (variants, piece_objects))) = compiled {
                for (kernel, variants) in piece.kernels.into_iter().zip(variants) {
                    linked.results[kernel] = Ok(variants);
                }
                objects.extend(piece_objects);
            }
        }
        session.processors.run(|| {
            let aliases = linked.settle_twins(&parsed.program, &twins);
            let code_object = linked.link(&objects, aliases)?;
            if let Some(key) = key {
                session.store(key, gpu, &linked, &[&code_object]);
            }
            Ok((linked, Some(spooled(&code_object)?)))
        })
    };
    // A GPU's objects are in memory until they are linked.
    let open = Budget::of_holders(session.settings.jobs);
    schedule::map(gpus, |_| open.take(1), for_gpu)
        .into_iter()
        .collect()
}

pub fn spooled(code_object: &[u8]) -> Result<Spooled, Problem> {
    Spooled::new(code_object).map_err(|error| Problem::error(Kind::Io, error))
}

/// Up to half of a library's units have no kernel or variable, and starting the linker takes longer
/// than compiling a small kernel. So they share one code object.
fn empty(
    session: &Session,
    key: Option<Key>,
    gpu: Gpu,
) -> Result<(Linked, Option<Spooled>), Problem> {
    let linked = Linked::default();
    let mut made = lock(&session.empty_code_objects);
    let code_object = match made.entry(gpu.name) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(session.processors.run(|| {
            let program = Program::empty();
            let compiled = compile_piece(
                session,
                &program,
                &program.plan(&[])[0],
                &session.settings.options,
                gpu,
            );
            linked.link(
                &compiled.map_err(|failure| fatal(&failure, gpu))?.1,
                Vec::new(),
            )
        })?),
    };
    if let Some(key) = key {
        session.store(key, gpu, &linked, &[&code_object]);
    }
    Ok((linked, Some(spooled(code_object)?)))
}

fn compile_piece(
    session: &Session,
    program: &Program,
    piece: &Piece,
    options: &Options,
    gpu: Gpu,
) -> Result<Output, Failure> {
    let text = program.piece_text(piece);
    // Objects alone would spare the last run only LLVM, and not the passes and lowering.
    let key = Key::of([text.as_bytes(), format!("piece {options:?}").as_bytes()]);
    if let Some(output) = session.cached(key, gpu) {
        return Ok(output);
    }
    let output = session.workers.run(&text, gpu, options, None)?;
    if output.0.len() != piece.kernels.len() || output.0.iter().any(Vec::is_empty) {
        return Err(Failure::Refused(
            "internal error: a kernel was not compiled".to_owned(),
        ));
    }
    if session.settings.shard.is_some() {
        session.store(key, gpu, &output.0, &output.1);
    }
    Ok(output)
}

impl Linked {
    pub fn verdict(&self) -> Verdict {
        Verdict::new(&self.kernels, |kernel| {
            self.results[kernel]
                .as_ref()
                .err()
                .cloned()
                .unwrap_or_default()
        })
    }

    fn lose(&mut self, losses: &[(Vec<usize>, Failure)], gpu: Gpu) {
        for (kernels, failure) in losses {
            let (message, notes) = describe(failure);
            for &kernel in kernels {
                self.results[kernel] = Err(vec![Cause {
                    message: message.clone(),
                    part: self.kernels[kernel].part,
                    line: None,
                    ptx: None,
                    category: category_of(failure),
                    function: Some(self.kernels[kernel].name.clone()),
                    gpu: Some(gpu.name.to_owned()),
                    notes: notes.clone(),
                }]);
            }
        }
    }

    /// Gives each twin its original's result, under its own names.
    fn settle_twins(&mut self, program: &Program, twins: &[Twin]) -> Vec<Alias> {
        let mut aliases = Vec::new();
        for &twin in twins {
            let (mut result, kernel) = (
                self.results[twin.original].clone(),
                &self.kernels[twin.kernel],
            );
            match &mut result {
                Ok(variants) => aliases.extend(variants.iter_mut().map(|variant| {
                    let name = program.twin_symbol(twin, variant);
                    let alias = alias(&name, variant);
                    variant.symbol = name;
                    alias
                })),
                Err(causes) => causes.iter_mut().for_each(|cause| {
                    (cause.part, cause.function) = (kernel.part, Some(kernel.name.clone()));
                }),
            }
            self.results[twin.kernel] = result;
        }
        aliases
    }

    /// Near variants have no code of their own either, so they get aliases beside those of the twins.
    pub fn link(&self, objects: &[Vec<u8>], mut aliases: Vec<Alias>) -> Result<Vec<u8>, Problem> {
        let of_twins = FxHashSet::from_iter(aliases.iter().map(|it| it.name.clone()));
        let is_near =
            |it: &&Variant| !it.near_pointers.is_empty() && !of_twins.contains(&it.symbol);
        let near = self.results.iter().flatten().flatten().filter(is_near);
        aliases.extend(near.map(|variant| alias(&variant.symbol, variant)));
        let objects: Vec<&[u8]> = objects.iter().map(Vec::as_slice).collect();
        let variants = self.results.iter().flatten().flatten();
        let kernels: Vec<&str> = variants.map(|variant| variant.symbol.as_str()).collect();
        let variables: Vec<&str> = self.variables.iter().map(|v| v.symbol.as_str()).collect();
        amdgpu::link(&objects, &aliases)
            .and_then(|code| amdgpu::check(&code, &kernels, &variables).map(|()| code))
            .map_err(|error| Problem::error(Kind::Linker, error))
    }
}

fn alias(name: &str, of: &Variant) -> Alias {
    Alias {
        name: name.into(),
        original: of.compiled_symbol().into(),
        is_flagged: !of.near_pointers.is_empty(),
    }
}

/// Whatever reaches a worker was accepted, so that its failure is no fault of the input.
fn category_of(failure: &Failure) -> Option<Category> {
    match failure {
        Failure::Refused(_) | Failure::Crashed { .. } => Some(Category::Bug),
        Failure::OutOfTime(_) => Some(Category::OverLimit),
        Failure::NoWorker(_) => None,
    }
}

/// A failure's message, and notes on it.
fn describe(failure: &Failure) -> (String, Vec<String>) {
    match failure {
        Failure::Refused(reason) => {
            let mut lines = reason.lines().map(str::to_owned);
            (lines.next().unwrap_or_default(), lines.take(4).collect())
        }
        Failure::Crashed { status, last_words } => {
            let mut notes = vec![format!("its process ended with {status}")];
            notes.extend_from_slice(last_words);
            ("the compiler crashed".to_owned(), notes)
        }
        Failure::OutOfTime(limit) => (
            "the compiler ran out of time".to_owned(),
            vec![format!("--time-limit allows {limit:?} of CPU time")],
        ),
        Failure::NoWorker(error) => (
            format!("cannot start a worker process: {error}"),
            Vec::new(),
        ),
    }
}

/// A failure that costs the whole file.
pub fn fatal(failure: &Failure, gpu: Gpu) -> Problem {
    let (message, notes) = describe(failure);
    let mut problem = Problem::error(Kind::CompilerFailure, message);
    problem.details.notes = notes;
    problem.details.category = category_of(failure);
    problem.with_note(format!("while compiling for {}", gpu.name))
}
