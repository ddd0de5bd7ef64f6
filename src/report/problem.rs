//! One cause of trouble, as the terminal and the JSON report show it.

use crate::translate::Category;
use serde::{Deserialize, Serialize};
use std::fmt::{Display, Write};
use std::path::Path;

/// A template kernel's name can fill a screen. The JSON report has it whole.
const LONGEST_SHOWN_NAME: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// What a program that reads the report may match on. `docs/usage.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Io,
    NotElf,
    Malformed,
    UnsupportedFile,
    NoCuda,
    NoPtx,
    PtxSyntax,
    UnsupportedPtx,
    CompilerFailure,
    Linker,
    MissingFunction,
    MissingLibrary,
    UnresolvedLibrary,
    UntranslatedLibrary,
    UnboundRuntime,
    OutOfReach,
    NotExamined,
    NeedsStub,
    AlreadyTranslated,
    NoOriginal,
    NvidiaLibrary,
    Package,
    Setup,
    SelfTest,
    /// Also any kind that a later release has left in an output.
    #[serde(other)]
    Internal,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub kind: Kind,
    pub message: String,
    #[serde(flatten)]
    pub details: Box<Details>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    /// Whose fault it is, for a problem with PTX.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<Category>,
    /// The first place where it was met.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The PTX names of the kernels that it concerns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<String>,
    /// The host functions or libraries that it concerns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// The file may load that library, and may do without it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Location {
    /// Counted from 1 in the file, as `refat extract` numbers them.
    pub module: Option<usize>,
    pub target: Option<String>,
    pub line: Option<u32>,
    /// The text of that line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ptx: Option<String>,
    /// Demangled.
    pub function: Option<String>,
}

impl Problem {
    pub fn new(severity: Severity, kind: Kind, message: impl Display) -> Problem {
        Problem {
            severity,
            kind,
            message: message.to_string(),
            details: Box::default(),
        }
    }

    pub fn error(kind: Kind, message: impl Display) -> Problem {
        Problem::new(Severity::Error, kind, message)
    }

    pub fn warning(kind: Kind, message: impl Display) -> Problem {
        Problem::new(Severity::Warning, kind, message)
    }

    pub fn unreadable(error: impl Display) -> Problem {
        Problem::error(Kind::Io, format!("cannot read the input: {error}"))
    }

    pub fn unwritable(path: &Path, error: impl Display) -> Problem {
        Problem::error(
            Kind::Io,
            format!("cannot write {}: {error}", path.display()),
        )
    }

    pub fn with_note(mut self, note: impl Display) -> Problem {
        self.details.notes.push(note.to_string());
        self
    }

    pub fn with_help(mut self, help: impl Display) -> Problem {
        self.details.help = Some(help.to_string());
        self
    }

    pub fn with_name(mut self, name: impl Display) -> Problem {
        self.details.names.push(name.to_string());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The lines for the terminal. `verbose` adds every kernel's name.
    pub fn render(&self, path: Option<&str>, verbose: bool) -> String {
        let Details {
            location,
            kernels,
            notes,
            help,
            ..
        } = &*self.details;
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        let mut lines = vec![format!("{severity}: {}", self.message)];
        if let Some(path) = path {
            let mut place = format!("  --> {path}");
            location.iter().for_each(|it| it.append_to(&mut place));
            lines.push(place);
        }
        let ptx = location.as_ref().and_then(|location| location.ptx.as_ref());
        lines.extend(ptx.map(|ptx| format!("   | {ptx}")));
        lines.extend(notes.iter().map(|note| format!("  = {note}")));
        if verbose {
            lines.extend(
                kernels
                    .iter()
                    .map(|name| format!("  = kernel {}", demangle(name))),
            );
        }
        lines.extend(help.iter().map(|help| format!("  = help: {help}")));
        let lines: Vec<String> = lines.iter().map(|line| printable(line)).collect();
        lines.join("\n")
    }
}

impl Location {
    fn append_to(&self, text: &mut String) {
        if let Some(module) = self.module {
            let _ = write!(text, ", module {module}");
        }
        if let Some(target) = &self.target {
            let _ = write!(text, " ({target})");
        }
        if let Some(line) = self.line {
            let _ = write!(text, ", line {line}");
        }
        if let Some(function) = &self.function {
            let _ = write!(text, ", in {}", shorten(function));
        }
    }
}

/// A C++ function's name as its source spells it, with `(...)` for the parameters.
pub fn demangle(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    Some(name)
        .filter(|name| name.starts_with("_Z"))
        .and_then(|name| cpp_demangle::Symbol::new(name).ok())
        .and_then(|symbol| symbol.demangle_with_options(&options).ok())
        .map_or_else(|| name.to_owned(), |demangled| demangled + "(...)")
}

pub fn shorten(name: &str) -> String {
    match name.char_indices().nth(LONGEST_SHOWN_NAME) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// Names from an input must not move the cursor or forge a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// "1 kernel", "2 kernels".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// "a, b and 3 more".
pub fn list_some(names: impl IntoIterator<Item = impl Display>, shown: usize) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names
        .by_ref()
        .take(shown)
        .map(|name| name.to_string())
        .collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_cause_place_and_help() {
        let mut problem = Problem::error(Kind::UnsupportedPtx, "`wgmma` has no translation")
            .with_note("14 kernels use it")
            .with_help("try this");
        problem.details.location = Some(Location {
            module: Some(12),
            target: Some("sm_90a".to_owned()),
            line: Some(4411),
            ptx: Some("wgmma.fence;".to_owned()),
            function: Some(demangle("_Z4gemmIfLi128EEvPT_")),
        });
        assert_eq!(
            problem.render(Some("lib\x1b[2J\nfoo.so"), false),
            "error: `wgmma` has no translation\n  \
             --> lib\\u{1b}[2J\\nfoo.so, module 12 (sm_90a), line 4411, in gemm<float, 128>(...)\n   \
             | wgmma.fence;\n  \
             = 14 kernels use it\n  = help: try this"
        );
    }

    #[test]
    fn c_names_stay_as_they_are() {
        for name in ["saxpy", "f", "i", "_Zbroken"] {
            assert_eq!(demangle(name), name);
        }
    }
}
