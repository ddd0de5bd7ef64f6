//! Reads the declarations and the values.
//!
//! The build script and a test of the whole program compile this file too, so it needs only `std`.
//! The texts are our own, so a mistake in one is a panic that stops the build.
//!
//! `NAMES(PARAMETERS) [-> TYPE] [OPTIONS] = STEP[; STEP] [# NOTE]`, under a `[Heading]`. An
//! indented line continues the one before. The note goes into `docs/api.md`.
//!
//! - `a|b`: Two names for one function. In a step, the first that the installed ROCm has.
//! - `a{S,D}b(...) = c{}d`: A family: one declaration for each member.
//! - `name: type`: A parameter, under NVIDIA's name. `(..)` reads none, for hints.
//! - Types: `u8 u16 i32 u32 i64 u64 usize f32 f64 ptr text none`, and the structs that are passed
//!   by value; see `TYPES` in `src/api/parse.rs`.
//! - `as Name`: Converts an enum by that section of `src/api/values.txt`. Any other value is "not
//!   supported".
//! - `as name`, `as name(other)`: Converts by a function that `conversions.txt` declares. `as
//!   ignored`, `as null` and `as zero` drop the parameter. One that is neither used nor dropped
//!   stops the build.
//! - `-> type`: The result is no status, so the call has only its steps.
//! - `from 12.0`, `before 12.0`: The CUDA versions in which the name has this form.
//! - A step: AMD's function, or `module::function` in the stub. It gets the converted parameters in
//!   order, unless it lists its arguments. A failure ends the call.
//! - An argument: A parameter, `given(name)` for one unconverted, a number, a name from
//!   `[Constants]`, `null`, `true`, `false` or `default_stream`.
//!
//! A function that converts a stream or passes `default_stream` also gets its `_ptsz` or `_ptds`
//! form. The options say what happens around the steps:
//!
//! - None: Starts HIP, fails with a sticky error, and sets the last error.
//! - `query`: Works despite a sticky error.
//! - `local`: Needs no HIP.
//! - `sync`: Has waited for the device, so it prints the device's output and reports its errors.
//! - `release`: Succeeds without doing anything once the process is exiting.
//! - `direct`: Does all of that itself, as launches do.

use std::ops::Range;
use std::sync::LazyLock;

/// The declarations of one of NVIDIA's libraries.
pub struct Source {
    pub title: &'static str,
    /// The stub's module with the library's `begin`, `finish`, `library` and `from_amd`.
    pub module: &'static str,
    /// Its functions have `_ptsz` and `_ptds` forms.
    pub has_per_thread_forms: bool,
    text: &'static str,
}

macro_rules! sources {
    ($($title:literal $module:literal $per_thread:literal $($file:literal)+,)*) => {
        &[$(Source {
            title: $title,
            module: $module,
            has_per_thread_forms: $per_thread,
            text: concat!($(include_str!(concat!("declarations/", $file))),+),
        }),*]
    };
}

pub const SOURCES: &[Source] = sources![
    "Runtime" "runtime" true "runtime.txt",
    "Driver" "driver" true "driver.txt",
    "cuBLAS" "hipblas" false "blas.txt" "matched/blas.txt",
    "cuBLASLt" "hipblaslt" false "blas_lt.txt",
    "cuFFT" "hipfft" false "fft.txt",
    "nvJitLink" "jit_link" false "jit_link.txt",
    "cuSOLVER" "hipsolver" false "solver.txt" "matched/solver.txt",
    "cuSPARSE" "hipsparse" false "sparse.txt" "matched/sparse.txt",
    "cuRAND" "hiprand" false "rand.txt" "matched/rand.txt",
    "NCCL" "rccl" false "nccl.txt" "matched/nccl.txt",
    "NVML" "nvml" false "nvml.txt",
];

/// The heading of the declarations that are generated from the vendors'.
pub const MATCHED: &str = "Matched by name";

/// The types of parameters and results: the name in a declaration, the stub's type, and the size.
pub const TYPES: &[(&str, &str, usize)] = &[
    ("u8", "u8", 1),
    ("u16", "u16", 2),
    ("i32", "i32", 4),
    ("u32", "u32", 4),
    ("i64", "i64", 8),
    ("u64", "u64", 8),
    ("usize", "usize", 8),
    ("f32", "f32", 4),
    ("f64", "f64", 8),
    ("ptr", "Address", 8),
    ("struct", "Address", 8),
    ("text", "Name", 8),
    ("none", "()", 0),
    ("Dim3", "Dim3", 12),
    ("Extent", "Extent", 24),
    ("Pitched", "Pitched", 32),
    ("IpcHandle", "IpcHandle", 64),
    ("UniqueId", "UniqueId", 128),
    ("Complex32", "Complex<f32>", 8),
    ("Complex64", "Complex<f64>", 16),
    ("Location", "Location", 8),
    ("Channels", "Channels", 20),
];

const OPTIONS: &[&str] = &["sync", "query", "local", "release", "direct"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A parameter after its conversion.
    Converted(String),
    /// A parameter as the program gave it.
    Given(String),
    Number(u32),
    Bool(bool),
    Null,
    DefaultStream,
}

#[derive(Debug)]
pub enum Conversion {
    Values(&'static Values),
    /// With its arguments after the first.
    Function(&'static Declaration, Vec<Argument>),
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: &'static str,
    pub conversion: Option<Conversion>,
}

#[derive(Debug)]
pub enum Callee {
    /// The first of these that the installed ROCm has.
    Amd(Vec<String>),
    /// A path in the stub.
    Stub(String),
}

#[derive(Debug)]
pub struct Step {
    pub callee: Callee,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub struct Declaration {
    /// The index in [`SOURCES`].
    pub source: usize,
    pub section: &'static str,
    pub names: Vec<String>,
    /// `None` if it reads none of them, whatever they are.
    pub parameters: Option<Vec<Parameter>>,
    /// `None` for the library's status.
    pub result: Option<&'static str>,
    pub options: Vec<&'static str>,
    /// The CUDA versions in which the names have this meaning, such as `12000..13000`.
    pub versions: Range<u32>,
    pub steps: Vec<Step>,
    pub note: String,
}

#[derive(Debug)]
pub struct Constant {
    /// A C expression for it in its maker's headers, or `-`.
    pub name: &'static str,
    pub value: u32,
}

#[derive(Debug)]
pub struct Values {
    pub name: &'static str,
    pub pairs: Vec<[Constant; 2]>,
}

pub struct Message {
    /// The heading of its section.
    pub library: &'static str,
    pub status: u32,
    pub name: &'static str,
    pub description: &'static str,
}

pub static DECLARATIONS: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
    let sources = SOURCES.iter().enumerate();
    sources
        .flat_map(|(index, source)| declarations(index, source.text))
        .collect()
});

static CONVERSIONS: LazyLock<Vec<Declaration>> =
    LazyLock::new(|| declarations(0, include_str!("declarations/conversions.txt")));

pub static VALUES: LazyLock<Vec<Values>> = LazyLock::new(|| {
    let pair = |line: &'static str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        [0, 2].map(|at| Constant {
            name: columns[at],
            value: number(columns[at + 1]),
        })
    };
    let text = concat!(
        include_str!("values.txt"),
        include_str!("declarations/matched/values.txt")
    );
    let values = sections(text).map(|(heading, lines)| Values {
        name: heading.split(':').next().unwrap_or(heading),
        pairs: lines.map(pair).collect(),
    });
    values.collect()
});

pub static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
    let messages = sections(include_str!("statuses.txt")).flat_map(|(library, lines)| {
        lines.map(move |line| {
            let mut columns = line.splitn(3, ' ');
            let mut column = || columns.next().unwrap_or_default();
            Message {
                library,
                status: number(column()),
                name: column(),
                description: column(),
            }
        })
    });
    messages.collect()
});

fn number(text: &str) -> u32 {
    text.parse::<i64>()
        .unwrap_or_else(|_| panic!("`{text}` is no decimal number")) as u32
}

/// The `[heading]` and the other lines, without comments, of each section of a text.
fn sections(
    text: &'static str,
) -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
    text.split("\n[").skip(1).map(|section| {
        let (heading, body) = section
            .split_once(']')
            .expect("a heading ends in a bracket");
        (
            heading,
            body.lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#')),
        )
    })
}

pub fn declarations(source: usize, text: &'static str) -> Vec<Declaration> {
    let mut all = Vec::new();
    for (section, lines) in sections(text) {
        let mut joined: Vec<String> = Vec::new();
        for line in lines {
            match joined.last_mut().filter(|_| line.starts_with(' ')) {
                Some(last) => *last = format!("{last} {}", line.trim_start()),
                None => joined.push(line.to_owned()),
            }
        }
        for line in joined.iter().flat_map(|line| members(line)) {
            all.push(
                declaration(source, section, &line).unwrap_or_else(|why| panic!("{why}: {line}")),
            );
        }
    }
    all
}

/// `a{B,C}d(...) = e{}f` stands for `aBd(...) = eBf` and `aCd(...) = eCf`.
fn members(line: &str) -> Vec<String> {
    let family = line
        .split_once('{')
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (members, after))) = family else {
        return vec![line.to_owned()];
    };
    let member = |member| format!("{before}{member}{}", after.replace("{}", member));
    members.split(',').map(member).collect()
}

/// The items between commas that are outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    list.split(is_separator)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// What is before the first bracket, what is between it and the last, and what follows.
fn bracketed(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('(')?;
    rest.rsplit_once(')')
        .map(|(inside, after)| (before, inside, after))
}

fn kind(name: &str) -> Result<&'static str, String> {
    let known = TYPES.iter().find(|known| known.0 == name);
    known
        .map(|known| known.0)
        .ok_or(format!("`{name}` is no type"))
}

fn declaration(source: usize, section: &'static str, line: &str) -> Result<Declaration, String> {
    let (line, note) = line.split_once(" # ").unwrap_or((line, ""));
    let (head, body) = line.split_once(" = ").ok_or("no `=`")?;
    let (names, list, words) = bracketed(head).ok_or("no parameters")?;
    let known: Vec<_> = items(list)
        .filter_map(|item| Some(item.split_once(':')?.0))
        .collect();
    let parameters =
        (list != "..").then(|| items(list).map(|item| parameter(item, &known)).collect());
    let mut declaration = Declaration {
        source,
        section,
        names: names.split('|').map(str::to_owned).collect(),
        parameters: parameters.transpose()?,
        result: None,
        options: Vec::new(),
        versions: 0..u32::MAX,
        steps: Vec::new(),
        note: note.to_owned(),
    };
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        let mut version = || {
            let (major, minor) = words
                .next()
                .and_then(|it| it.split_once('.'))
                .ok_or("no version")?;
            Ok::<_, String>(number(major) * 1000 + number(minor) * 10)
        };
        match word {
            "from" => declaration.versions.start = version()?,
            "before" => declaration.versions.end = version()?,
            "->" => declaration.result = Some(kind(words.next().unwrap_or_default())?),
            _ => {
                let option = OPTIONS.iter().find(|option| **option == word);
                declaration
                    .options
                    .push(option.ok_or(format!("`{word}` is no option"))?);
            }
        }
    }
    for text in body.split("; ") {
        let step = step(text, declaration.parameters(), &known)?;
        declaration.steps.push(step);
    }
    let unused = declaration
        .parameters()
        .iter()
        .find(|it| !declaration.reads(it));
    match unused {
        Some(parameter) => Err(format!("`{}` is neither used nor ignored", parameter.name)),
        None => Ok(declaration),
    }
}

fn parameter(text: &str, known: &[&str]) -> Result<Parameter, String> {
    let (name, rest) = text
        .split_once(": ")
        .ok_or(format!("`{text}` has no type"))?;
    let (declared, conversion) = rest
        .split_once(" as ")
        .map_or((rest, None), |(kind, it)| (kind, Some(it)));
    let conversion = conversion.map(|text| {
        let (name, list, _) = bracketed(text).unwrap_or((text, "", ""));
        if let Some(values) = VALUES.iter().find(|values| values.name == name) {
            return Ok(Conversion::Values(values));
        }
        let function = CONVERSIONS.iter().find(|it| it.names[0] == name);
        let function = function.ok_or(format!("`{name}` is no conversion"))?;
        let given = |item| match argument(item, known)? {
            Argument::Converted(name) => Ok(Argument::Given(name)),
            other => Ok(other),
        };
        let arguments = items(list).map(given).collect::<Result<Vec<_>, String>>()?;
        match arguments.len() + 1 == function.parameters().len().max(1) {
            true => Ok(Conversion::Function(function, arguments)),
            false => Err(format!("`{name}` takes other arguments")),
        }
    });
    Ok(Parameter {
        name: name.to_owned(),
        kind: kind(declared)?,
        conversion: conversion.transpose()?,
    })
}

fn step(text: &str, parameters: &[Parameter], known: &[&str]) -> Result<Step, String> {
    let (callee, arguments) = match bracketed(text) {
        Some((callee, list, _)) => (
            callee,
            items(list).map(|item| argument(item, known)).collect(),
        ),
        None => {
            let kept = parameters.iter().filter(|it| it.converted_kind() != "none");
            (
                text,
                Ok(kept
                    .map(|it| Argument::Converted(it.name.clone()))
                    .collect()),
            )
        }
    };
    let callee = match callee.contains("::") {
        true => Callee::Stub(callee.to_owned()),
        false => Callee::Amd(callee.split('|').map(str::to_owned).collect()),
    };
    arguments.map(|arguments| Step { callee, arguments })
}

fn argument(text: &str, parameters: &[&str]) -> Result<Argument, String> {
    let mut constants = VALUES[0].pairs.iter().map(|[constant, _]| constant);
    Ok(match (text, bracketed(text)) {
        _ if parameters.contains(&text) => Argument::Converted(text.to_owned()),
        (_, Some(("given", name, ""))) if parameters.contains(&name) => {
            Argument::Given(name.to_owned())
        }
        ("null", _) => Argument::Null,
        ("default_stream", _) => Argument::DefaultStream,
        ("true" | "false", _) => Argument::Bool(text == "true"),
        _ => {
            let named = constants.find(|it| it.name == text).map(|it| it.value);
            Argument::Number(
                named
                    .or(text.parse().ok())
                    .ok_or(format!("`{text}` is unknown"))?,
            )
        }
    })
}

impl Parameter {
    /// Its type after its conversion.
    pub fn converted_kind(&self) -> &'static str {
        match &self.conversion {
            Some(Conversion::Function(function, _)) => function.result.unwrap_or("none"),
            Some(Conversion::Values(_)) => "u32",
            None => self.kind,
        }
    }
}

impl Declaration {
    pub fn parameters(&self) -> &[Parameter] {
        self.parameters.as_deref().unwrap_or_default()
    }

    pub fn parameter(&self, name: &str) -> &Parameter {
        let found = self.parameters().iter().find(|it| it.name == name);
        found.expect("an argument names a parameter")
    }

    fn reads(&self, parameter: &Parameter) -> bool {
        let mut arguments = self.steps.iter().flat_map(|step| &step.arguments);
        parameter.converted_kind() == "none"
            || arguments.any(|it| *it == Argument::Converted(parameter.name.clone()))
    }

    fn uses_default_stream(&self) -> bool {
        let mut arguments = self.steps.iter().flat_map(|step| &step.arguments);
        let converts = |it: &Parameter| matches!(it.conversion, Some(Conversion::Function(it, _)) if it.uses_default_stream());
        arguments.any(|it| *it == Argument::DefaultStream) || self.parameters().iter().any(converts)
    }

    /// Whether it has a second entry point, in which stream 0 is the thread's own.
    pub fn has_per_thread_form(&self) -> bool {
        SOURCES[self.source].has_per_thread_forms && self.uses_default_stream()
    }

    /// The name of its entry point in the stub, after `stub_`.
    pub fn symbol(&self, per_thread: bool) -> String {
        let suffix = if per_thread && self.has_per_thread_form() {
            "_per_thread"
        } else {
            ""
        };
        format!("{}_{}{suffix}", self.names[0], self.versions.start)
    }
}
