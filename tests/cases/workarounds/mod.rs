//! A test for each file of `src/amdgpu/workarounds`: its cases pass, and fail without it.

pub mod arithmetic;
mod floats;
mod flow;
mod held;
pub mod listings;
mod registers;

use crate::harness::{self, Form};

/// `gpu` is one on which the fault shows.
fn cures(workaround: &'static str, gpu: &str, forms: Vec<Form>) {
    harness::check(workaround, forms.clone());
    if std::env::var_os(xtask::HARDWARE_VARIABLE).is_none() {
        if !xtask::GPUS.contains(&gpu) {
            harness::check_on(&format!("with_{workaround}"), gpu, forms.clone());
        }
        harness::check_fails_without(workaround, gpu, forms);
    }
}

/// The table of `docs/llvm.md` is made from the comment that heads each workaround's file.
#[test]
fn every_workaround_has_a_test_and_a_row_in_the_docs() {
    const HEADING: &str = "| Workaround | Fault and cure |\n| --- | --- |\n";
    let read =
        |path: &std::path::Path| std::fs::read_to_string(xtask::repository().join(path)).unwrap();
    let files = |folder| {
        let entries = std::fs::read_dir(xtask::repository().join(folder)).unwrap();
        std::collections::BTreeSet::from_iter(entries.map(|entry| entry.unwrap().path()))
    };
    let tests: String = files("tests/cases/workarounds")
        .iter()
        .map(|it| read(it))
        .collect();
    let mut page = read("docs/llvm.md".as_ref())
        .split_once(HEADING)
        .unwrap()
        .0
        .to_owned()
        + HEADING;
    for file in files("src/amdgpu/workarounds") {
        let (name, source) = (file.file_stem().unwrap().display(), read(&file));
        if source.contains("pub const CURE") {
            assert!(
                tests.contains(&format!("fn {name}()")),
                "{name} has no test"
            );
            let comment = source.lines().map_while(|line| line.strip_prefix("//!"));
            let words = Vec::from_iter(comment.flat_map(str::split_whitespace));
            page += &format!("| `{name}` | {} |\n", words.join(" ").replace('|', "\\|"));
        }
    }
    xtask::assert_current("docs/llvm.md", &page);
}
