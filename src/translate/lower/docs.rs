//! Keeps `docs/opcodes.md` current. `REFAT_UPDATE_DOCS=1 cargo test --lib lower::docs` writes it.

use super::table::{Row, row};
use crate::translate::ir::Op;

fn coverage() -> String {
    let describe = |&(op, name): &(Op, &'static str)| match row(op) {
        Row::Translated(family, _) => Some((name, "yes", family)),
        Row::Refused(reason) => Some((name, "no", reason)),
        Row::Internal(_) | Row::NotPtx => None,
    };
    let mut rows: Vec<_> = Op::NAMED.iter().filter_map(describe).collect();
    rows.sort_unstable();
    let (total, count) = (rows.len(), rows.iter().filter(|row| row.1 == "yes").count());
    let rows: String = rows
        .iter()
        .map(|(opcode, is_translated, note)| format!("| `{opcode}` | {is_translated} | {note} |\n"))
        .collect();
    format!(
        "# Opcodes\n\n{count} of PTX's {total} base opcodes are translated. This page is generated from the code by\n\
        `REFAT_UPDATE_DOCS=1 cargo test --lib lower::docs`.\n\n\
        | Opcode | Translated | Family, or the reason why not |\n| --- | --- | --- |\n{rows}"
    )
}

#[test]
fn the_table_is_current() {
    xtask::assert_current("docs/opcodes.md", &coverage());
}
