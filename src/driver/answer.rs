//! The compiler's side of code that no file holds: it answers one question of a stub, in the cache.
//!
//! The stub sends the question and the module's images, each after its size. `docs/binaries.md` has
//! the formats.

use super::Session;
use super::binary::with_sources;
use super::build::{self, Linked, Parsed};
use super::profile::Uses;
use super::unit;
use crate::amdgpu::Gpu;
use crate::elf_rewrite::{ImageError, parts_of};
use crate::exec::{cache, frame};
use crate::files::atomic;
use crate::files::spool::Spooled;
use crate::image::TranslatedModule;
use crate::manifest::format::{self, Answer};
use crate::manifest::{self, Key, Recipe, Writer};
use crate::report::problem::{Kind, Problem};
use crate::translate::Options;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

/// So that the ranks of one job compile a kernel once. Questions may share a lock.
const LOCKS: u64 = 256;

#[derive(Clone)]
pub struct Question {
    recipe_text: String,
    pub recipe: Recipe,
    /// Empty to have the image described.
    digest: String,
    pub gpu: Option<Gpu>,
    shared_bytes: u32,
    part: usize,
    /// Empty for the variables, with the kernels that need to be beside them.
    kernel: String,
}

pub fn read_request(mut from: impl BufRead) -> io::Result<(Question, Vec<Vec<u8>>)> {
    let text = String::from_utf8(frame::read_block(&mut from)?).map_err(io::Error::other)?;
    let mut images = Vec::new();
    while !from.fill_buf()?.is_empty() {
        images.push(frame::read_block(&mut from)?);
    }
    let other_release =
        || io::Error::other("another release of refat translated this file; translate it again");
    let question = Question::parse(&text).filter(|it| it.text() == text && !images.is_empty());
    Ok((question.ok_or_else(other_release)?, images))
}

impl Question {
    fn parse(text: &str) -> Option<Question> {
        let [recipe, digest, gpu, shared, part, kernel] = Vec::from_iter(text.split('\n'))[..]
        else {
            return None;
        };
        Some(Question {
            recipe_text: recipe.to_owned(),
            recipe: serde_json::from_str(recipe)
                .ok()
                .filter(|it: &Recipe| it.format == format::VERSION)?,
            digest: digest.to_owned(),
            gpu: if digest.is_empty() {
                None
            } else {
                Some(Gpu::named(gpu)?)
            },
            shared_bytes: shared.parse().ok()?,
            part: part.parse().ok()?,
            kernel: kernel.to_owned(),
        })
    }

    fn text(&self) -> String {
        let Question {
            recipe_text,
            digest,
            shared_bytes,
            part,
            kernel,
            ..
        } = self;
        let gpu = self.gpu.map_or("", |gpu| gpu.name);
        format!("{recipe_text}\n{digest}\n{gpu}\n{shared_bytes}\n{part}\n{kernel}")
    }

    pub fn options(&self) -> Options {
        Options {
            shared_memory: Some(self.shared_bytes).filter(|bytes| *bytes != 0),
            check_shared: self.recipe.check_shared,
        }
    }
}

/// The place of one answer, which this process alone is making.
struct Entry<'a> {
    path: PathBuf,
    question: String,
    image: &'a [u8],
    _lock: File,
}

impl<'a> Entry<'a> {
    fn claim(
        cache: &Path,
        question: &Question,
        image: &'a [u8],
        waits: bool,
    ) -> Result<Entry<'a>, Problem> {
        let (directory, question) = (
            cache.join(&*format::ANSWERS.to_string_lossy()),
            question.text(),
        );
        let number = format::answer_name(question.as_bytes(), image);
        let lock = fs::create_dir_all(&directory)
            .and_then(|()| File::create(directory.join(format!(".lock-{}", number % LOCKS))));
        let lock = lock.map_err(|error| unwritable(&directory, error))?;
        // Some file systems have no locks, which only costs time.
        let _ = waits.then(|| lock.lock());
        Ok(Entry {
            path: directory.join(format!("{number:016x}")),
            question,
            image,
            _lock: lock,
        })
    }

    fn start(&self) -> Vec<u8> {
        let counted = |part: &[u8]| [&(part.len() as u64).to_le_bytes(), part].concat();
        let mut start = [counted(self.question.as_bytes()), counted(self.image)].concat();
        start.resize(start.len().next_multiple_of(8), 0);
        start
    }

    fn is_answered(&self) -> bool {
        let entry = fs::read(&self.path).unwrap_or_default();
        entry
            .split_first_chunk()
            .is_some_and(|(checksum, content)| {
                content.starts_with(&self.start())
                    && u64::from_le_bytes(*checksum) == format::content_hash(content)
            })
    }

    fn write(&self, reply: &Reply) -> Result<(), Problem> {
        let mut writer = Writer::default();
        let keys = Vec::from_iter(reply.has_ptx.then(|| Key::content(self.image)));
        let answer = Answer {
            module: writer.module(&keys, &manifest::digest([self.image]), &reply.module),
            borrowed: writer.list(&reply.borrowed, |writer, name| writer.text(name)),
            refusal: writer.text(&reply.refusal),
        };
        let manifest = writer
            .finish(&answer)
            .map_err(|error| Problem::error(Kind::Io, error))?;
        let mut content = self.start();
        let written = manifest.write_to(&mut content).and_then(|()| {
            atomic::write(&self.path, |file| {
                file.write_all(&format::content_hash(&content).to_le_bytes())?;
                file.write_all(&content)?;
                cache::mark_used(file)
            })
        });
        written.map_err(|error| unwritable(&self.path, error))
    }
}

fn unwritable(path: &Path, error: io::Error) -> Problem {
    let message = format!(
        "the cache cannot be written: {}: {error}; XDG_CACHE_HOME chooses another place",
        path.display()
    );
    Problem::error(Kind::Io, message)
}

struct Reply {
    module: TranslatedModule,
    borrowed: Vec<String>,
    has_ptx: bool,
    refusal: String,
}

impl Reply {
    fn new(session: &Session, linked: Linked, code_object: Option<Spooled>) -> Reply {
        Reply {
            module: unit::assemble(&session.settings.gpus, vec![(linked, code_object)]).1,
            borrowed: Vec::new(),
            has_ptx: true,
            refusal: String::new(),
        }
    }

    fn refused(session: &Session, refusal: String, has_ptx: bool) -> Reply {
        Reply {
            refusal,
            has_ptx,
            ..Reply::new(session, Linked::default(), None)
        }
    }
}

/// Only what would be the same the next time is kept, and so no failure of LLVM.
pub fn answer(
    session: &Session,
    cache: &Path,
    question: &Question,
    images: &[Vec<u8>],
) -> Result<(), Problem> {
    let is_description = question.digest.is_empty();
    let entry = Entry::claim(
        cache,
        question,
        if is_description { &images[0] } else { &[] },
        true,
    )?;
    if entry.is_answered() {
        return Ok(());
    }
    if !is_description && manifest::digest(images.iter().map(Vec::as_slice)) != question.digest {
        return Err(Problem::error(
            Kind::Malformed,
            "its device code has changed since it was translated",
        ));
    }
    let parts: Result<Vec<_>, ImageError> = images
        .iter()
        .map(|it| parts_of(it, 1, question.recipe.sm))
        .collect();
    let parsed = match parts {
        Ok(parts) => with_sources(session, &parts.concat(), |sources| {
            Ok(Parsed::new(session, sources))
        })?
        .map_err(|verdict| {
            verdict
                .syntax_error
                .map(|it| format!("line {}: {}", it.line.unwrap_or(0), it.message))
        })
        .map_err(|message| (message.unwrap_or_default(), true)),
        Err(error) => Err((error.to_string(), !matches!(error, ImageError::NoPtx))),
    };
    let parsed = match parsed {
        Ok(parsed) => parsed,
        Err((why, has_ptx)) if is_description => {
            return entry.write(&Reply::refused(session, why, has_ptx));
        }
        Err((why, _)) => return Err(Problem::error(Kind::PtxSyntax, why)),
    };
    if is_description {
        return entry.write(&Reply::new(session, parsed.outline(), None));
    } else if question.kernel.is_empty() {
        return entry.write(&with_variables(session, &parsed)?);
    }
    let reply = apart(session, &parsed, question)?;
    entry.write(&reply)?;
    // The stub will ask for the variables next, and parsing is most of that work.
    let kernels = parsed.program.kernels();
    if !reply.borrowed.is_empty() && !kernels.iter().any(|it| it.uses_function_pointers) {
        let next = Question {
            shared_bytes: 0,
            part: 0,
            kernel: String::new(),
            ..question.clone()
        };
        let entry = Entry::claim(cache, &next, &[], false)?;
        if !entry.is_answered() {
            entry.write(&with_variables(session, &parsed)?)?;
        }
    }
    Ok(())
}

fn with_variables(session: &Session, parsed: &Parsed) -> Result<Reply, Problem> {
    let (mut linked, code_object) =
        build::build(session, parsed, Some(&Uses::new()), None, &drop)?.swap_remove(0);
    let mut causes = linked
        .results
        .iter()
        .filter_map(|it| it.as_ref().err())
        .flatten();
    if let Some(cause) = causes.find(|cause| cause.gpu.is_some()) {
        return Err(Problem::error(Kind::CompilerFailure, &cause.message));
    }
    let held = linked.kernels.into_iter().zip(linked.results);
    (linked.kernels, linked.results) = held
        .filter(|(kernel, _)| kernel.uses_function_pointers)
        .unzip();
    linked.variables.clear();
    Ok(Reply::new(session, linked, code_object))
}

fn apart(session: &Session, parsed: &Parsed, question: &Question) -> Result<Reply, Problem> {
    let (gpu, mut outline) = (session.settings.gpus[0], parsed.outline());
    let is_wanted = |it: &crate::image::Kernel| {
        (&it.name, it.part) == (&question.kernel, question.part) && !it.uses_function_pointers
    };
    let index = outline.kernels.iter().position(is_wanted);
    let index = index.ok_or(Problem::error(
        Kind::Malformed,
        "this release of refat does not find that kernel; translate the file again",
    ))?;
    let mut linked = Linked {
        kernels: vec![outline.kernels.swap_remove(index)],
        variables: Vec::new(),
        results: vec![outline.results.swap_remove(index)],
    };
    if linked.results[0].is_err() {
        return Ok(Reply::new(session, linked, None));
    }
    let (text, borrowed) = parsed.program.apart_text(index);
    let compiled = session
        .workers
        .run(&text, gpu, &session.settings.options, None);
    let (variants, objects) = compiled.map_err(|failure| build::fatal(&failure, gpu))?;
    linked.results = variants.into_iter().map(Ok).collect();
    let code_object = build::spooled(&linked.link(&objects, Vec::new())?)?;
    Ok(Reply {
        borrowed,
        ..Reply::new(session, linked, Some(code_object))
    })
}
