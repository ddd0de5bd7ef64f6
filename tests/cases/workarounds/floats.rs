//! Lost signs of zero, flushes and quietings.

use super::arithmetic::{number, singles};
use super::cures;
use crate::harness::*;
use rustc_apfloat::ieee::{Half, Single};
use rustc_apfloat::{Float, FloatConvert};

fn half(value: f32) -> Expected {
    let half: Half = Single::from_bits(value.to_bits().into())
        .convert(&mut false)
        .value;
    match value.is_nan() {
        true => Expected::Nan,
        false => (half.to_bits() as u64).into(),
    }
}

pub(super) fn flushed(x: f32) -> f32 {
    if x.is_subnormal() { x * 0.0 } else { x }
}

#[test]
fn narrowed_product() {
    let form = |code: &str, expected: fn(f32, f32) -> f32| {
        Form::program(code, format!(".reg .f32 x; {code} cvt.rn.f16.f32 d, x;"))
            .sources([F32; 2])
            .output("d", Type::scalar(Kind::Float(Format::F16), 16))
            .expect(move |thread| {
                let [a, b] = thread.inputs().map(|it| f32::from_bits(it as u32));
                [half(expected(a, b))]
            })
    };
    let forms = vec![
        form("mul.rn.f32 x, a, b;", |a, b| a * b),
        form("mul.rn.f32 x, a, b; neg.f32 x, x;", |a, b| -(a * b)),
        form("div.rn.f32 x, a, 2.0;", |a, _| a / 2.0),
        form("fma.rn.f32 x, a, b, 0f80000000;", |a, b| a * b),
    ];
    cures("narrowed_product", "gfx1100", forms);
}

#[test]
fn zero_minus() {
    let differences = [
        "sub.rn.f32 x, 0.0, a;",
        "neg.f32 x, a; add.rn.f32 x, x, 0.0;",
        "fma.rn.f32 x, a, -1.0, 0.0;",
    ];
    let product = |code| {
        let code = format!("{code} mul.rn.f32 d, x, b;");
        singles(&code, |[a, b, ..]| number((0.0 - a) * b))
    };
    let mut forms = Vec::from(differences.map(product));
    // Here it is the code generator that makes the difference.
    forms.push(singles(
        "mul.rn.f32 x, a, -2.0; add.rn.f32 x, x, 0.0; mul.rn.f32 d, x, b;",
        |[a, b, ..]| number((a * -2.0 + 0.0) * b),
    ));
    cures("zero_minus", "gfx1100", forms);
}

#[test]
fn folded_reciprocal() {
    // Each flushes its operand and its result.
    let forms = [
        ("rcp", 0x0040_0007, f32::INFINITY),
        ("rcp", 0xff00_0000_u32, -0.0),
        ("rsqrt", 0x0040_0007, f32::INFINITY),
        ("sqrt", 0x0040_0007, 0.0),
        ("sin", 0x8000_0007, -0.0),
        ("lg2", 0x0040_0007, f32::NEG_INFINITY),
        ("ex2", 0xc302_0000, 0.0),
    ];
    let form = |(name, bits, result): (&str, u32, f32)| {
        let code = format!("mov.b32 x, {bits:#x}; {name}.approx.ftz.f32 d, x;");
        singles(&code, move |_| number(result))
    };
    cures("folded_reciprocal", "gfx1100", forms.map(form).into());
}

#[test]
fn converted_select() {
    let widened = |choice: &str| {
        let code = format!(".reg .pred p; setp.lt.f32 p, a, 0.0; cvt.f64.f32 d, a; {choice}");
        let form = Form::program(choice, code).sources([F32]).output("d", F64);
        form.expect(|thread| match f32::from_bits(thread.a() as u32) {
            nan if nan.is_nan() => [Expected::Nan],
            a => [f64::from(if a < 0.0 { 0.0 } else { a }).to_bits().into()],
        })
    };
    let choices = ["selp.f64 d, 0.0, d, p;", "@p mov.f64 d, 0.0;"];
    cures("converted_select", "gfx1100", choices.map(widened).into());
}

#[test]
fn nested_extremes() {
    let nested = |[inner, outer]: [&str; 2]| {
        format!(
            "setp.{inner}.f32 p, a, 3.0; selp.f32 x, a, 3.0, p;
            setp.{outer}.f32 p, x, 3.0; selp.f32 d, 3.0, x, p;"
        )
    };
    let forms = vec![
        singles(&nested(["leu", "geu"]), |[a, ..]| {
            number(if a < 3.0 { a } else { 3.0 })
        }),
        singles(&nested(["geu", "leu"]), |[a, ..]| {
            number(if a > 3.0 { a } else { 3.0 })
        }),
    ];
    cures("nested_extremes", "gfx1100", forms);
}

#[test]
fn selected_extreme() {
    let forms = vec![
        singles(
            "setp.lt.f32 p, a, 0.0; selp.f32 d, a, 0.0, p;",
            |[a, ..]| number(if a < 0.0 { a } else { 0.0 }),
        ),
        singles(
            "setp.gt.f32 p, a, 0.0; selp.f32 d, a, 0.0, p;",
            |[a, ..]| number(if a > 0.0 { a } else { 0.0 }),
        ),
        singles(
            "setp.gt.f32 p, a, 0.0; selp.f32 d, a, 0f80000000, p;",
            |[a, ..]| number(if a > 0.0 { a } else { -0.0 }),
        ),
        // The sums make the hardware flush, which a selection must not.
        singles(
            "add.ftz.f32 x, b, b; add.ftz.f32 x, x, x; st.volatile.global.f32 [%memory], x;
            setp.lt.ftz.f32 p, a, 1.0; selp.f32 d, a, 1.0, p;",
            |[a, ..]| number(if a < 1.0 { a } else { 1.0 }),
        )
        .memory(vec![0; 4]),
    ];
    cures("selected_extreme", "gfx1100", forms);
}

#[test]
fn reinterpreted_floats() {
    // Pairs of positive halves, some of which make a subnormal single.
    let pairs = Values::random(B32, |rng, _| rng.u64(..) & 0x00ff_3fff);
    let code = ".reg .b32 x, y; mov.b32 y, 0; add.rn.f16x2 x, a, y; neg.ftz.f32 d, x;
        add.ftz.f32 y, b, b; add.ftz.f32 y, y, y; st.volatile.global.f32 [%memory], y;";
    let form = Form::program("halves flushed as a single", code)
        .sources([pairs, F32.into()])
        .output("d", F32)
        .memory(vec![0; 4])
        .expect(|thread| number(-flushed(f32::from_bits(thread.a() as u32))));
    cures("reinterpreted_floats", "gfx1100", vec![form]);
}

#[test]
fn rounded_products() {
    let negated_products = [
        "mul.rn.f32 x, a, b; neg.f32 x, x;",
        "mul.rn.f32 x, a, b; xor.b32 x, x, 0x80000000;",
        "neg.f32 x, a; mul.rn.f32 x, x, b;",
        "mul.rn.f32 x, a, b; mul.f32 x, x, -1.0;",
        "fma.rn.f32 x, a, b, 0f80000000; neg.f32 x, x;",
    ];
    let forms = negated_products.map(|code| {
        let code = format!("{code} add.f32 d, x, c;");
        singles(&code, |[a, b, c, _]| number(c - a * b))
    });
    cures("rounded_products", "gfx1100", forms.into());
}

/// LLVM gives a flushed constant NaN another sign, as it may.
#[test]
fn sign_of_a_flushed_nan() {
    let form = singles(
        "mov.b32 x, 0xffffffff; add.ftz.f32 y, a, a; max.ftz.xorsign.abs.f32 d, x, -2.0;
        st.volatile.global.f32 [%memory], y;",
        |_| number(2.0),
    );
    check("sign_of_a_flushed_nan", vec![form.memory(vec![0; 4])]);
}

#[test]
fn dropped_flushes() {
    let chosen_sum = |[a, b, c, _]: [f32; 4]| {
        let least = if a < 2.0 { a } else { 2.0 };
        number(if c < 0.0 {
            flushed(flushed(least) + flushed(b))
        } else {
            least
        })
    };
    // LLVM knows that `x` is no NaN.
    let start = "setp.lt.ftz.f32 p, a, 2.0; selp.f32 x, a, 2.0, p;
        setp.lt.ftz.f32 p, c, 0.0;";
    let chosen = |choice: &str| {
        let form = singles(&format!("{start} {choice}"), move |[a, b, c, e]| {
            chosen_sum([a, b, flushed(c), e])
        });
        form.launch(8, 256)
    };
    let forms = vec![
        chosen("add.ftz.f32 y, x, b; selp.f32 d, y, x, p;"),
        chosen("mov.f32 d, x; @p add.ftz.f32 d, x, b;"),
        singles(
            "setp.lt.ftz.f32 p, a, a; selp.f32 x, a, 0f80020000, p; abs.ftz.f32 x, x; sub.ftz.f32 d, a, x;",
            |[a, ..]| number(flushed(a)),
        ),
        singles("mul.ftz.f32 d, a, 1.0;", |[a, ..]| number(flushed(a))),
        singles(
            "setp.num.ftz.f32 p, a, a; selp.f32 x, 0f807FFFFF, a, p; add.ftz.f32 d, x, 0f00000000;",
            |[a, ..]| number(if a.is_nan() { a } else { 0.0 }),
        ),
        singles(
            ".reg .b32 n; mov.b32 n, a; or.b32 n, n, 0x80000001; mov.b32 x, n; add.ftz.f32 d, x, 0f00000000;",
            |[a, ..]| number(flushed(f32::from_bits(a.to_bits() | 0x8000_0001)) + 0.0),
        ),
    ];
    cures("dropped_flushes", "gfx1100", forms);
}

#[test]
fn upper_negative_zero() {
    // Positive normal numbers, whose products with the pair (1, -0) are plain.
    let positive = Values::random(B32, |rng, _| rng.u64(..) & 0x3fff_3fff | 0x0400_0400);
    let codes = [
        "cvt.u16.u32 low, b; mov.b16 high, 0x8000; mov.b32 x, {low, high}; mul.rn.f16x2 d, x, a;",
        "and.b32 x, b, 0xffff; or.b32 x, x, 0x80000000; mul.rn.ftz.f16x2 d, x, a;",
    ];
    let forms = codes.map(|code| {
        Form::program(code, format!(".reg .b16 low, high; .reg .b32 x; {code}"))
            .sources([positive.clone(), Values::always(B32, 0x1234_3c00)])
            .output("d", B32)
            .expect(|thread| [thread.a() & 0xffff | 0x8000_0000])
    });
    cures("upper_negative_zero", "gfx1100", forms.into());
}
