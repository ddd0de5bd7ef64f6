//! Checks that no instruction is translated without a case.

use std::collections::BTreeSet;

/// Instructions that need the stub or a host program, and the tests that run them.
const TESTED_ELSEWHERE: &[(&str, &str)] = &[
    ("suld", "tests/textures/surfaces.cu"),
    ("suq", "tests/textures/surfaces.cu"),
    ("sured", "tests/textures/surfaces.cu"),
    ("sust", "tests/textures/surfaces.cu"),
    ("tex", "tests/textures/sampling.cu"),
    ("tld4", "tests/textures/sampling.cu"),
    ("txq", "tests/textures/sampling.cu"),
];

/// The base opcodes that the table of `docs/opcodes.md`, which is generated from the code, calls translated.
fn translated() -> BTreeSet<String> {
    let page = std::fs::read_to_string(xtask::repository().join("docs/opcodes.md")).unwrap();
    let opcode = |line: &str| {
        let (opcode, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        rest.starts_with("yes").then(|| opcode.to_owned())
    };
    page.lines().filter_map(opcode).collect()
}

fn opcodes(code: &str) -> impl Iterator<Item = &str> {
    code.split([';', '{', '}']).filter_map(|statement| {
        let mut words = statement.split_whitespace();
        let word = words.find(|word| !word.starts_with('@') && !word.ends_with(':'))?;
        word.split('.').next()
    })
}

#[test]
fn every_translated_opcode_has_a_case() {
    let mut missing = translated();
    assert!(
        missing.len() > 100,
        "docs/opcodes.md lists only {missing:?}"
    );
    for form in crate::all_forms()
        .iter()
        .filter(|form| form.refusal.is_none())
    {
        for opcode in [&form.code]
            .into_iter()
            .chain(&form.declarations)
            .flat_map(|code| opcodes(code))
        {
            missing.remove(opcode);
        }
    }
    for (opcode, file) in TESTED_ELSEWHERE {
        assert!(xtask::repository().join(file).exists(), "{file} is gone");
        missing.remove(*opcode);
    }
    assert!(missing.is_empty(), "no case runs {missing:?}");
}
