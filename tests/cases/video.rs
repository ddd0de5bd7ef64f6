//! Scalar and SIMD video instructions.
//!
//! The oracle will disagree. For sm_90, `ptxas` 13.5 expands the scalar video instructions into
//! code that departs from the manual in these corners. The references follow the manual.
//!
//! - `.sat` with a byte or half-word destination: Does not always clamp to that field's range.
//! - A secondary `.min` or `.max`: Can compare with the other signedness.
//! - `vmad` with `.sat` or a scale, and an unsigned operand of 2³¹ or more: Can take that operand
//!   as signed.
//! - `vadd`, `vsub` or `vabsdiff` with `.sat` and a `.u32` result: Does not saturate a result of
//!   2³² or more.

use crate::bits::limited;
use crate::compare::holds;
use crate::harness::*;

/// The suffix of an operand, such as `b0` or `h32`.
fn selector(op: &Spelling, operand: usize) -> Option<String> {
    op.operands()[operand]
        .split_once('.')
        .map(|(_, selector)| selector.into())
}

fn digits(selector: &str) -> Vec<u32> {
    selector
        .chars()
        .rev()
        .filter_map(|digit| digit.to_digit(10))
        .collect()
}

/// The field of a word that a scalar instruction's operand names.
fn field(op: &Spelling, operand: usize, ty: Type) -> (Type, u32) {
    selector(op, operand).map_or((ty, 0), |selector| {
        let width = if selector.starts_with('b') { 8 } else { 16 };
        (ty.with_width(width), digits(&selector)[0])
    })
}

/// The types of `d`, `a` and `b`. A comparison's result is unsigned.
fn types(op: &Spelling) -> [Type; 3] {
    match op.types[..] {
        [a, b] => [B32, a, b],
        _ => op.types[..].try_into().unwrap(),
    }
}

fn operate(op: &Spelling, a: i128, b: i128) -> i128 {
    match op.base().trim_end_matches(['2', '4']) {
        "vadd" => a + b,
        "vsub" => a - b,
        "vavrg" => (a + b + i128::from(a + b >= 0)) >> 1,
        "vabsdiff" => (a - b).abs(),
        "vmin" => a.min(b),
        "vmax" => a.max(b),
        "vshl" => a << limited(op, b),
        "vshr" => a >> limited(op, b),
        _ => holds(op, Some(a.cmp(&b))).into(),
    }
}

fn merge(word: u64, part: Type, index: u32, value: i128) -> u64 {
    word ^ (part.part(word, index) ^ part.part(value as u64, 0)) << (index * part.width)
}

fn form(op: &Spelling) -> Form {
    let bytes = || {
        Values::from(B32).mostly(|rng| {
            let edge = |_| [0, 1, 5, 31, 32, 0x7f, 0x80, 0xff, 0xff, rng.u8(..)][rng.usize(..10)];
            u32::from_le_bytes(std::array::from_fn(edge)).into()
        })
    };
    let b = if op.base().starts_with("vsh") && selector(op, 2).is_none() {
        Values::shifts()
    } else {
        bytes()
    };
    Form::instruction(op, B32, [bytes(), b, bytes()]).launch(1, 256)
}

fn scalar(op: Spelling) -> Form {
    let types = types(&op);
    let [d_field, a_field, b_field] = [0, 1, 2].map(|at| field(&op, at, types[at]));
    form(&op).expect(move |thread| {
        let [a, b, c] = thread.inputs();
        let mut result = operate(
            &op,
            a_field.0.integer(a, a_field.1),
            b_field.0.integer(b, b_field.1),
        );
        let fits = |value: i128, bits: u32| matches!(value >> (bits - 1), -1 | 0);
        // The manual holds the result in 34 bits, and gives 33 to the secondary operation.
        if op.has("sat") {
            if !fits(result, 34) {
                return [None];
            }
            result = d_field.0.saturate(result);
        }
        let third = types[0].integer(c, 0);
        let result = match op.which(&["add", "min", "max"]) {
            Some("add") => result + third,
            Some(_) if !fits(result, 33) => return [None],
            Some("min") => result.min(third),
            Some(_) => result.max(third),
            None => result,
        };
        [Some(merge(c, d_field.0, d_field.1, result))]
    })
}

fn multiply_add(op: Spelling) -> Form {
    let [a_field, b_field] = [1, 2].map(|at| field(&op, at, op.types[at]));
    let [minus_a, minus_b, minus_c] = [1, 2, 3].map(|at| op.operands()[at].starts_with('-'));
    let minus_product = minus_a != minus_b;
    let signed = minus_product || minus_c || op.types[1..].iter().any(|ty| ty.kind == Kind::Signed);
    let result = Type::scalar(if signed { Kind::Signed } else { Kind::Unsigned }, 32);
    form(&op).expect(move |thread| {
        let [a, b, c] = thread.inputs();
        let product = a_field.0.integer(a, a_field.1) * b_field.0.integer(b, b_field.1);
        let with_sign = |value: i128, minus| if minus { -value } else { value };
        let sum = with_sign(product, minus_product)
            + with_sign(result.integer(c, 0), minus_c)
            + i128::from(op.has("po"));
        let scaled = sum
            >> op
                .which(&["shr7", "shr15"])
                .map_or(0, |scale| scale[3..].parse().unwrap());
        [if op.has("sat") {
            result.saturate(scaled)
        } else {
            scaled
        }]
    })
}

fn simd(op: Spelling) -> Form {
    let (width, defaults) = if op.base().ends_with('2') {
        (16, ["10", "10", "32"])
    } else {
        (8, ["3210", "3210", "7654"])
    };
    let [d_part, a_part, b_part] = types(&op).map(|ty| ty.with_width(width));
    let [mask, from_a, from_b] =
        [0, 1, 2].map(|at| digits(&selector(&op, at).unwrap_or(defaults[at].into())));
    form(&op).expect(move |thread| {
        let [a, b, c] = thread.inputs();
        let both = b << 32 | a;
        [mask.iter().fold(c, |d, &at| {
            let result = operate(
                &op,
                a_part.integer(both, from_a[at as usize]),
                b_part.integer(both, from_b[at as usize]),
            );
            match op.which(&["add", "sat"]) {
                Some("add") => d.wrapping_add(result as u64),
                Some(_) => merge(d, d_part, at, d_part.saturate(result)),
                None => merge(d, d_part, at, result),
            }
        })]
    })
}

pub fn forms() -> Vec<Form> {
    let ty = ".(u32|s32)";
    let part = "(||.b0|.b1|.b2|.b3|.h0|.h1)";
    let sources = format!("a{part}, b{part}");
    let compare = format!("{ty}{ty}.(eq|ne|lt|le|gt|ge)");
    let mut forms = Vec::new();
    for head in [
        format!("(vadd|vsub|vabsdiff|vmin|vmax){ty}{ty}{ty}(|.sat)"),
        format!("(vshl|vshr){ty}{ty}.u32(|.sat).(clamp|wrap)"),
        format!("vset{compare}"),
    ] {
        forms.extend(pairs(&format!("{head} d, a, b")).map_forms(scalar));
        forms.extend(each(&format!("{head} d, {sources}")).map_forms(scalar));
        forms.extend(
            pairs(&format!("{head}.(add|min|max) d, a(|.b1), b(|.h1), c")).map_forms(scalar),
        );
        forms.extend(
            pairs(&format!(
                "{head} d.(b0|b1|b2|b3|h0|h1), a(|.h0), b(|.b3), c"
            ))
            .map_forms(scalar),
        );
    }
    let (head, tail) = (format!("vmad{ty}{ty}{ty}"), "(|.sat)(|.shr7|.shr15)");
    for pattern in [
        format!("{head}{tail} d, (|-)a(|.h1), (|-)b(|.b2), c"),
        format!("{head}{tail} d, (a, b|a.b3, b.h0|-a, -b|-a.h0, -b.b1), -c"),
        format!("{head}.po{tail} d, a(|.b0), b(|.h1), c"),
    ] {
        forms.extend(pairs(&pattern).map_forms(multiply_add));
    }
    let (half, byte) = ("(0|1|2|3)", "(0|1|2|3|4|5|6|7)");
    let bytes = byte.repeat(4);
    for (lanes, operands) in [
        (
            2,
            format!("d(|.h0|.h1|.h10), a.h{half}{half}, b.h{half}{half}, c"),
        ),
        (
            4,
            format!(
                "d.b(0|1|10|2|20|21|210|3|30|31|310|32|320|321|3210), a.b{bytes}, b.b{bytes}, c"
            ),
        ),
    ] {
        for head in [
            format!("(vadd|vsub|vavrg|vabsdiff|vmin|vmax){lanes}{ty}{ty}{ty}(|.sat|.add)"),
            format!("vset{lanes}{compare}(|.add)"),
        ] {
            forms.extend(pairs(&format!("{head} d, a, b, c")).map_forms(simd));
            forms.extend(each(&format!("{head} {operands}")).map_forms(simd));
        }
    }
    forms
}
