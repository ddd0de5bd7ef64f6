//! Generates `docs/api.md`. `REFAT_UPDATE_DOCS=1 cargo test --lib api::` writes it.

use super::parse::{Callee, DECLARATIONS, Declaration, MATCHED, SOURCES};
use std::fmt::Write;

const INTRODUCTION: &str = "\
# Host functions

These are the functions of NVIDIA's libraries that a translated file can call, with their `_ptsz` and
`_ptds` forms. Any other prints its name once, and returns its library's \"not supported\" status, or a
text or a 0 where that is its type. `refat scan` lists those that a file imports.
[The runtime stub](runtime.md) describes what differs from CUDA.

In the tables, \"stub\" means that the stub answers, with AMD's help where it needs it. A \"hint\" succeeds
and does nothing, since it cannot change a result.

This page is generated from `src/api/declarations` by `REFAT_UPDATE_DOCS=1 cargo test --lib api::`.
";

fn version(number: u32) -> String {
    format!("{}.{}", number / 1000, number % 1000 / 10)
}

fn code(names: &[String], separator: &str) -> String {
    format!("`{}`", names.join(&format!("`{separator}`")))
}

fn table_row(declaration: &Declaration) -> String {
    let amd = declaration
        .steps
        .iter()
        .find_map(|step| match &step.callee {
            Callee::Amd(names) => Some(code(names, " or ")),
            Callee::Stub(_) => None,
        });
    let is_hint = declaration.parameters.is_none() && declaration.names[0] != "cuInit";
    let target = amd.unwrap_or(if is_hint { "hint" } else { "stub" }.to_owned());
    let (versions, mut notes) = (&declaration.versions, Vec::new());
    if SOURCES[declaration.source].title != "Driver" && versions.start != 0 {
        notes.push(format!("from CUDA {}", version(versions.start)));
    }
    if versions.end != u32::MAX {
        notes.push(format!("before CUDA {}", version(versions.end)));
    }
    notes.extend(Some(declaration.note.clone()).filter(|note| !note.is_empty()));
    format!(
        "| {} | {target} | {} |",
        code(&declaration.names, ", "),
        notes.join("; ")
    )
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for section in DECLARATIONS.chunk_by(|a, b| (a.source, a.section) == (b.source, b.section)) {
        let (library, title) = (SOURCES[section[0].source].title, section[0].section);
        if title == MATCHED {
            writeln!(
                page,
                "\n## {library}: {title}\n\nEach goes to AMD's function of the matching name.\n"
            )
            .unwrap();
            for line in section.chunks(4) {
                let names: Vec<_> = line.iter().map(|it| it.names[0].clone()).collect();
                writeln!(page, "{}", code(&names, " ")).unwrap();
            }
            continue;
        }
        let columns = "| Function | Answered by | Notes |\n| --- | --- | --- |";
        writeln!(page, "\n## {library}: {title}\n\n{columns}").unwrap();
        section
            .iter()
            .for_each(|it| writeln!(page, "{}", table_row(it)).unwrap());
    }
    page
}

#[test]
fn the_page_is_current() {
    xtask::assert_current("docs/api.md", &page());
}
