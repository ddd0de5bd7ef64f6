//! Cheaper code for common idioms: that it is chosen, and that it gives the same bits.

use crate::harness::*;
use crate::workarounds::arithmetic::{number, singles};
use crate::workarounds::listings::{count, emitted};
use rustc_apfloat::Round;

fn listing(body: &str) -> Vec<String> {
    emitted("asm", body, "gfx1100", "")
}

#[test]
fn a_scaled_floor_needs_no_switch_of_the_mode() {
    let floor = |x: &str, d: &str| {
        format!("cvt.sat.f32.f32 {d}, {x}; fma.rm.f32 {d}, {d}, 252.0, 0f4B400001;")
    };
    let body = format!(
        "ld.global.f32 f0, [at]; {} st.global.f32 [at], f1;",
        floor("f0", "f1")
    );
    assert_eq!(count(&listing(&body), "s_round_mode"), 0);

    let expected = |x: f32| {
        let fraction = if x > 0.0 { x.min(1.0) } else { 0.0 };
        number(12_582_913.0 + (f64::from(fraction) * 252.0).floor() as f32)
    };
    // The second meets the neighbours of each step.
    let near_steps = ".reg .b32 n; mov.b32 n, a; rem.u32 n, n, 253; cvt.rn.f32.u32 x, n; div.rn.f32 x, x, 252.0;";
    let forms = vec![
        singles(&floor("a", "d"), move |[a, ..]| expected(a)),
        singles(
            &format!("{near_steps} {}", floor("x", "d")),
            move |[a, ..]| expected((a.to_bits() % 253) as f32 / 252.0),
        ),
    ];
    check("scaled_floor", forms);
}

#[test]
fn bfloats_are_added_and_multiplied_without_a_switch() {
    let (one, minus_one, minus_zero) = (0x3f80, 0xbf80, 0x8000);
    let pairs = "ld.global.v2.b32 {r1, r2}, [at]; mov.b32 r3, 0x3f803f80; fma.rn.bf16x2 r4, r1, r3, r2; st.global.b32 [at], r4;";
    assert_eq!(count(&listing(pairs), "s_round_mode"), 0);
    let mut forms = Vec::new();
    for (constant, is_factor) in [
        (one, true),
        (minus_one, true),
        (minus_zero, false),
        (0, false),
    ] {
        let code = |[d, a, b]: [&str; 3]| {
            let rest = if is_factor {
                format!("k, {b}")
            } else {
                format!("{b}, k")
            };
            format!(".reg .b16 k; mov.b16 k, {constant}; fma.rn.bf16 {d}, {a}, {rest};")
        };
        let body = format!(
            "ld.global.v2.b16 {{h0, h1}}, [at]; {} st.global.b16 [at], h2;",
            code(["h2", "h0", "h1"])
        );
        assert_eq!(count(&listing(&body), "s_round_mode"), 0);

        let (text, ty) = (
            code(["d", "a", "b"]),
            Type::scalar(Kind::Float(Format::Bf16), 16),
        );
        let form = Form::program(&text, &text).sources([ty; 2]).output("d", ty);
        forms.push(form.expect(move |thread| {
            let [a, b] = thread.inputs();
            let [factor, addend] = if is_factor {
                [constant, b]
            } else {
                [b, constant]
            };
            let result = Format::Bf16.fma(a, factor, addend, Round::NearestTiesToEven);
            [if Format::Bf16.is_nan(result) {
                Expected::Nan
            } else {
                result.into()
            }]
        }));
    }
    check("bfloat_steps", forms);
}

#[test]
fn a_conversion_to_a_word_needs_no_comparison() {
    let lines = listing("ld.global.f32 f0, [at]; cvt.rzi.s32.f32 r1, f0; st.global.u32 [at], r1;");
    assert_eq!(
        (count(&lines, "v_cvt_i32_f32"), count(&lines, "v_cmp")),
        (1, 0)
    );
}

#[test]
fn read_only_loads_pass_earlier_stores() {
    let copy = |at: u32| format!("ld.global.nc.u32 r1, [at+{at}]; st.global.u32 [in+{at}], r1;");
    let body = format!(
        "mad.wide.u32 in, r0, 4, out; {}",
        [0, 256, 512, 768].map(copy).concat()
    );
    let lines = listing(&body);
    let first_store = lines
        .iter()
        .position(|it| it.starts_with("global_store"))
        .unwrap();
    assert_eq!(count(&lines[..first_store], "global_load"), 4, "{lines:#?}");
}

#[test]
fn read_only_loads_pass_branches_but_no_barrier() {
    let loads_before_a_wait = |between: &str| {
        let element = |at: u32| {
            format!(
                "ld.global.nc.u32 r1, [at+{at}]; setp.eq.u32 p, r1, 7; @p bra PAST{at};
                st.global.u32 [in+{at}], r1; PAST{at}: {between}"
            )
        };
        let elements = [0, 256, 512, 768].map(element).concat();
        let lines = listing(&format!("mad.wide.u32 in, r0, 4, out; {elements}"));
        let first_wait = lines.iter().position(|it| it.contains("vmcnt")).unwrap();
        count(&lines[..first_wait], "global_load")
    };
    assert_eq!(["", "bar.sync 0;"].map(loads_before_a_wait), [4, 1]);
}

#[test]
fn a_rotated_product_takes_one_multiplication() {
    let code = |left: u32, [d, a]: [&str; 2]| {
        format!(
            ".reg .b32 x, y; mul.lo.u32 x, {a}, 0xcc9e2d51; mul.lo.u32 y, {a}, {};
            shr.u32 x, x, 17; or.b32 {d}, x, y;",
            0xcc9e_2d51_u32 << left
        )
    };
    let rotation = code(15, ["r2", "r1"]);
    let lines = listing(&format!(
        "ld.global.u32 r1, [at]; {rotation} st.global.u32 [at], r2;"
    ));
    assert_eq!(count(&lines, "v_mul_lo"), 1);
    let form = |left| {
        crate::control::program(&format!("left {left}"), &code(left, ["d", "a"])).expect(
            move |thread| {
                let product = (thread.a() as u32).wrapping_mul(0xcc9e_2d51);
                [u64::from(product >> 17 | product << left)]
            },
        )
    };
    check("rotated_products", Vec::from([14, 15, 16].map(form)));
}

/// Each of its steps may skip, loop, or leave for one of two ends.
#[test]
fn a_kernel_with_very_many_branches_is_compiled_in_stretches() {
    const STEPS: u32 = 220;
    let code = |[d, a, b]: [&str; 3]| {
        let step = |at| {
            format!(
                "and.b32 x, {d}, 1; setp.eq.u32 q, x, 0; @q bra EVEN{at}; xor.b32 {d}, {d}, {b};
                EVEN{at}: mad.lo.u32 {d}, {d}, 1664525, 1013904223; setp.lt.s32 q, {d}, 0; @q bra EVEN{at};
                setp.lt.u32 q, {d}, 0x400000; @q bra LOW; setp.gt.u32 q, {d}, 0x7fc00000; @q bra HIGH;"
            )
        };
        let steps = String::from_iter((0..STEPS).map(step));
        format!(
            ".reg .b32 x; .reg .pred q; mov.b32 {d}, {a}; {steps}
            add.u32 {d}, {d}, 1; LOW: add.u32 {d}, {d}, 2; HIGH: add.u32 {d}, {d}, x;"
        )
    };
    let steps = code(["r3", "r1", "r2"]);
    let body = format!("ld.global.v2.u32 {{r1, r2}}, [at]; {steps} st.global.u32 [at], r3;");
    assert!(count(&listing(&body), "s_swappc") >= 4);
    let form = crate::control::program("stretches", &code(["d", "a", "b"])).expect(|thread| {
        let [mut d, b] = thread.inputs().map(|input| input as u32);
        let (mut odd, mut extra) = (0, 3);
        for _ in 0..STEPS {
            odd = d & 1;
            let next =
                |value: &u32| Some(value.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
            let mut turns = std::iter::successors(Some(d ^ (odd * b)), next).skip(1);
            d = turns.find(|&value| value as i32 >= 0).unwrap();
            if !(0x40_0000..=0x7fc0_0000).contains(&d) {
                extra = if d < 0x40_0000 { 2 } else { 0 };
                break;
            }
        }
        [u64::from(d + extra + odd)]
    });
    check("stretches", vec![form]);
}
