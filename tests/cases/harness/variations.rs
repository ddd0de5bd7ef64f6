//! Copies of forms that take other routes through the translator and LLVM.

use super::trial::rows;
use super::{Expected, F32, Form, Format, Kind, Spelling, Values, seeded, thorough};
use std::collections::HashSet;

fn sample(forms: &[Form], one_in: usize) -> Vec<Form> {
    let mut forms = forms.to_vec();
    seeded("sample").shuffle(&mut forms);
    if !thorough() {
        forms.truncate(forms.len().div_ceil(one_in));
    }
    forms
}

/// Copies of one form in `one_in` with constants for some or all of its inputs. These reach the
/// translator's special cases, and LLVM folds them, which shows up any poison.
pub fn with_constants(forms: &[Form], one_in: usize, copies: usize) -> Vec<Form> {
    let mut varied = Vec::new();
    for form in sample(forms, one_in) {
        let mut rng = seeded(&form.name);
        let rows = rows(&form);
        for _ in 0..copies {
            let row = &rows[rng.usize(..rows.len())];
            let kept = rng.usize(..row.len());
            let only_first = rng.u32(..6) == 0;
            let constant = if only_first { 0..1 } else { kept..row.len() };
            let threads = if constant.len() == row.len() { 32 } else { 256 };
            let form = constant.fold(form.clone(), |form, input| fix(form, input, row[input]));
            varied.push(form.launch(1, threads));
        }
    }
    varied
}

/// Makes an input a constant: an immediate operand if its type has them, else a `mov`.
fn fix(mut form: Form, input: usize, value: u64) -> Form {
    let (name, ty) = (form.inputs[input].0.clone(), form.inputs[input].1.ty);
    // A bit position is at most 255 as an immediate operand.
    let immediate =
        (form.inputs[input].1.unrestricted || value <= 255) && form.code.matches(';').count() == 1;
    form.inputs[input].1 = Values::always(ty, value);
    form.correlation = None;
    form.code = match (ty.literal(value), ty.kind) {
        (Some(literal), _) if immediate => {
            let replace = |code: String, end| {
                code.replace(&format!(" {name}{end}"), &format!(" {literal}{end}"))
            };
            [',', ';'].into_iter().fold(form.code, replace)
        }
        (_, Kind::Predicate) => format!("mov.pred {name}, {value};\n{}", form.code),
        (Some(literal), Kind::Float(_)) => {
            format!("mov.f{} {name}, {literal};\n{}", ty.bits(), form.code)
        }
        _ if ty.bits() == 8 => format!("cvt.u8.u32 {name}, {value:#x};\n{}", form.code),
        _ => format!("mov.b{} {name}, {value:#x};\n{}", ty.bits(), form.code),
    };
    form.noted(&format!("{name} = {value:#x}"))
}

/// Copies whose inputs are the same in every lane, so that they run on the scalar unit.
pub fn with_uniform_operands(forms: &[Form], one_in: usize) -> Vec<Form> {
    let uniform = |form: Form| form.launch(96, 1).noted("uniform");
    sample(forms, one_in).into_iter().map(uniform).collect()
}

/// Copies that share kernels whether or not they flush subnormal numbers.
pub fn mixed(forms: &[Form], one_in: usize) -> Vec<Form> {
    let mix = |form: Form| form.group("mixed").noted("among flushing and other forms");
    sample(forms, one_in).into_iter().map(mix).collect()
}

/// Copies that each share a kernel with a few `add.ftz.f32` and nothing else, so that the translator
/// must judge from the form alone whether the hardware may flush. Every opcode appears with each
/// format narrower than `f64`, with and without `.ftz`, clamping and directed rounding.
pub fn alone_with_flushing(forms: &[Form]) -> Vec<Form> {
    let mut seen = HashSet::new();
    let mut is_new = |form: &Form| {
        let op = Spelling::new(form.name.clone());
        let floats: Vec<_> = op.types.iter().map(|ty| ty.format()).collect();
        let modifiers = [
            op.which(&["ftz"]),
            op.which(&["rz", "rm", "rp", "rmi", "rpi"])
                .map(|_| "directed"),
            op.which(&["approx", "full", "shared", "global", "sat", "relu"]),
            op.which(&["rn"]).filter(|_| op.base() == "mul"),
            op.which(&["bf16x2"]),
        ];
        let has_singles = floats.iter().flatten().any(|&format| format != Format::F64);
        has_singles
            && (seen.insert(format!("{} {floats:?} {modifiers:?}", op.base())) || thorough())
    };
    let beside = |form: Form| {
        let reference = form.reference.clone().unwrap();
        let mut form = form
            .noted("alone with flushing code")
            .alone()
            .output("flushed", F32);
        form.code += "\nmov.b32 flushed, %index;";
        form.code += &"add.ftz.f32 flushed, flushed, flushed;".repeat(4);
        form.expect(move |thread| reference(thread).into_iter().chain([Expected::Bits(0)]))
    };
    sample(forms, 1)
        .into_iter()
        .filter(|form| is_new(form))
        .map(beside)
        .collect()
}
