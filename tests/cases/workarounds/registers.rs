//! Faults in the handling of wide values, of the scalar condition and of moves between lanes.

use super::arithmetic::words;
use super::cures;
use super::listings::{count, holds_only_with};
use crate::harness::*;

/// Its code has the inputs `a` and `b`, and `x` and `y` to work with, all of 64 bits.
pub(super) fn longs(code: &str, expected: impl Fn([u64; 2]) -> u64 + 'static) -> Form {
    Form::program(
        code,
        format!(".reg .b64 x, y; .reg .b32 w<4>; .reg .pred p; {code}"),
    )
    .sources([B64; 2])
    .output("d", B64)
    .expect(move |thread| [expected(thread.inputs())])
}

#[test]
fn masked_products() {
    let forms = vec![
        longs(
            "and.b64 x, a, 0xffffff; and.b64 y, b, 0xffffff; mad.lo.u64 d, x, y, b;",
            |[a, b]| b.wrapping_add((a & 0xffffff) * (b & 0xffffff)),
        ),
        longs(
            "mov.b64 {w0, w1}, a; and.b32 w0, w0, 0xffff; shl.b32 w0, w0, 8; shr.u32 w1, w1, 12;
            mad.wide.u32 d, w0, w1, b;",
            |[a, b]| b.wrapping_add(((a & 0xffff) << 8) * (a >> 44)),
        ),
    ];
    cures("masked_products", "gfx1100", forms);
}

#[test]
fn word_of_ones() {
    let kept = "st.volatile.global.b64 [%memory], x; or.b64 d, x, b;";
    let forms = [
        longs(&format!("or.b64 x, a, 0xffffffff; {kept}"), |[a, b]| {
            a | b | 0xffff_ffff
        }),
        longs(
            &format!("shr.u64 x, a, 32; sub.u64 x, x, 0x100000000; {kept}"),
            |[a, b]| (a >> 32).wrapping_sub(1 << 32) | b,
        ),
        longs(
            "mov.b64 {w0, w1}, a; mov.b64 {w2, w3}, b; mov.b32 w3, -1;
            mov.b64 x, {w1, w0}; mov.b64 y, {w2, w3}; or.b64 d, x, y;",
            |[a, b]| a >> 32 | b | !0 << 32,
        ),
    ];
    let forms = forms.map(|form| form.memory(vec![0; 8]));
    cures("word_of_ones", "gfx1100", forms.into());
}

#[test]
fn shared_condition() {
    // A triangular loop, whose bounds are the same in every lane.
    let code = ".reg .b64 k, last, end, before, top, r; .reg .b32 low; .reg .pred empty, p;
        ld.param.u64 last, [bounds]; ld.param.u64 end, [bounds+8]; mov.b64 k, 1; mov.b32 d, a;
        OUTER: add.s64 before, k, -1; setp.gt.s64 empty, k, end;
        selp.b64 top, before, end, empty; @empty bra NEXT; mov.b64 r, k;
        INNER: mad.lo.s32 d, d, 3, a; setp.ne.s64 p, r, top; add.s64 r, r, 1; @p bra INNER;
        NEXT: cvt.u32.u64 low, top; xor.b32 d, d, low;
        setp.ne.s64 p, k, last; add.s64 k, k, 1; @p bra OUTER;";
    let form = Form::program("a triangular loop", code)
        .parameters(", .param .align 8 .b8 bounds[16]", vec![6, 0, 4, 0])
        .sources([B32])
        .output("d", B32)
        .expect(|thread| {
            let a = thread.a() as u32;
            let step = |d: u32, _| d.wrapping_mul(3).wrapping_add(a);
            [(1..=6).fold(a, |d, k| {
                (k..=4).fold(d, step) ^ if k > 4 { k - 1 } else { 4 }
            })]
        });
    cures("shared_condition", "gfx942", vec![form]);

    // After the store, the words are loaded into vector registers.
    let code = ".reg .b32 n, x, y, z, w; .reg .pred p; .reg .b64 at;
        mov.u32 n, %nctaid.z; mov.u64 at, words; mad.wide.u32 at, n, 4, at; st.global.u32 [words+120], a;
        ld.global.u32 x, [at+4]; ld.global.u32 y, [at+8]; setp.ne.u32 p, x, y;
        ld.global.u32 z, [at+28]; ld.global.u32 w, [at+60]; selp.b32 d, z, w, p;
        @p bra DONE; ld.global.u32 d, [at+92]; DONE:";
    let form = Form::program("words from a vector load", code)
        .declare(".visible .global .align 8 .b32 words[32] = {0, 0, 1, 2, 0, 0, 0, 0, 3};")
        .sources([B32])
        .output("d", B32)
        .expect(|_| [3_u32]);
    cures("shared_condition", "gfx1201", vec![form]);
}

#[test]
fn shared_zero() {
    let code = ".reg .b32 skips, again, limit, back, count, turns, bound; .reg .pred p;
        ld.param.v2.u32 {skips, again}, [words]; ld.param.v2.u32 {limit, back}, [words+8];
        and.b32 turns, a, 3; mov.b32 count, 0; mov.b32 d, a; setp.ne.u32 p, skips, 0; @p bra LATE;
        OUTER: add.u32 count, count, 1; setp.lt.u32 p, count, turns; @!p bra COUNTED; bra OUTER;
        COUNTED: setp.ne.u32 p, again, 0; @p bra OUTER;
        EARLY: and.b32 bound, b, 1;
        INNER: mad.lo.u32 d, d, 3, 55; setp.lt.u32 p, limit, bound; @p bra INNER;
        setp.eq.u32 p, d, 0; @p bra DONE;
        LATE: setp.ne.u32 p, back, 0; @p bra EARLY; DONE:";
    let form = Form::program("a branch into two loops", code)
        .parameters(", .param .align 8 .b8 words[16]", vec![0, 0, 5, 0])
        .sources([B32, B32])
        .output("d", B32)
        .expect(|thread| [3 * thread.a() + 55]);
    cures("shared_zero", "gfx1100", vec![form]);
}

#[test]
fn frame_addresses() {
    // It is recursive so that it is not inlined.
    let callee = ".func (.reg .b32 result) choose(.reg .b32 depth) {
        .local .align 4 .b8 first[64], second[64]; .reg .b64 at, other; .reg .b32 x; .reg .pred p;
        mov.u64 at, first; mov.u64 other, second; st.local.u32 [at], 1; st.local.u32 [other], 2;
        mov.u32 x, %ctaid.x; and.b32 x, x, 1; setp.eq.u32 p, x, 0; selp.b64 at, at, other, p;
        cvta.local.u64 at, at; ld.volatile.u32 result, [at];
        setp.eq.u32 p, depth, 0; @p ret;
        sub.u32 x, depth, 1; call (x), choose, (x); add.u32 result, result, x; ret; }";
    let form = Form::program("a choice of local arrays", "call (d), choose, (a);")
        .declare(callee)
        .launch(4, 64)
        .sources([Values::below(3)])
        .output("d", B32)
        .expect(|thread| [(thread.a() + 1) * (1 + thread.index as u64 / 64 % 2)]);
    cures("frame_addresses", "gfx1100", vec![form]);
}

#[test]
fn folded_dpp() {
    let code = ".reg .b64 wide; shfl.sync.bfly.b32 x, a, 1, 31, -1; mul.lo.u32 y, x, b;
        shfl.sync.bfly.b32 x, b, 1, 31, -1; mul.hi.u32 z, x, c; xor.b32 y, y, z;
        shfl.sync.bfly.b32 x, c, 1, 31, -1; cvt.rn.f64.u32 wide, x; mov.b64 {x, z}, wide; xor.b32 d, y, z;";
    let into_products = words(code, |_| 0).expect(|thread| {
        let ([_, b, c], other) = (thread.inputs(), thread.sibling(thread.in_block() ^ 1));
        let [x, y, z] = other.inputs();
        [(x * b) ^ (y * c) >> 32 ^ (z as f64).to_bits() >> 32]
    });
    cures("folded_dpp", "gfx1201", vec![into_products]);
    let wide_shift = words(
        ".reg .b64 wide; shfl.sync.bfly.b32 x, a, 1, 31, -1; and.b32 x, x, 63;
        mov.b64 wide, {b, c}; shl.b64 wide, wide, x; mov.b64 {y, z}, wide; xor.b32 d, y, z;",
        |_| 0,
    )
    .expect(|thread| {
        let ([_, b, c], other) = (thread.inputs(), thread.sibling(thread.in_block() ^ 1));
        let wide = (b | c << 32) << (other.a() & 63);
        [(wide ^ wide >> 32) as u32]
    });
    let of_constant = words(
        "mov.b32 x, 5; shfl.sync.bfly.b32 x, x, 1, 31, -1; add.sat.s32 d, x, a;",
        |[a, ..]| (a as i32).saturating_add(5) as u32,
    );
    cures("folded_dpp", "gfx1100", vec![wide_shift, of_constant]);

    // The manuals do not say that these move their second operand, so no run shows it.
    for user in [
        "sub.u32 r3, r1, r2;",
        "and.b32 r2, r2, 31; shl.b32 r3, r1, r2;",
    ] {
        let body = format!(
            "ld.global.u32 r1, [at]; shfl.sync.bfly.b32 r2, r0, 1, 31, -1; {user} st.global.u32 [at], r3;"
        );
        for gpu in ["gfx1030", "gfx942"] {
            holds_only_with("folded_dpp", gpu, &body, |lines| {
                count(lines, "v_mov_b32_dpp") == 1
            });
        }
    }
}

#[test]
fn three_input_logic() {
    let form = words(
        "or.b32 x, a, c; xor.b32 y, b, x; or.b32 z, y, x; xor.b32 d, z, y;
        mad.lo.u32 d, y, 3, d; mad.lo.u32 d, z, 5, d;",
        |[a, b, c, _]| {
            let y = b ^ (a | c);
            let z = y | a | c;
            (z ^ y)
                .wrapping_add(y.wrapping_mul(3))
                .wrapping_add(z.wrapping_mul(5))
        },
    );
    cures("three_input_logic", "gfx950", vec![form]);
}

#[test]
fn packed_shifts() {
    let form = words(
        ".reg .b16 h, k; and.b32 z, c, 31; shr.s32 x, a, z; shr.s32 y, b, z;
        max.s32 x, x, 0; min.s32 x, x, 255; max.s32 y, y, 0; min.s32 y, y, 255;
        cvt.u16.u32 h, x; cvt.u16.u32 k, y; shl.b16 k, k, 8; or.b16 h, h, k; cvt.u32.u16 d, h;",
        |[a, b, c, _]| {
            let [x, y] = [a, b].map(|it| (it as i32 >> (c & 31)).clamp(0, 255) as u32);
            x | y << 8
        },
    );
    cures("packed_shifts", "gfx950", vec![form]);
}

pub(super) fn wide_carries() -> Vec<Form> {
    vec![
        longs(
            "add.cc.u64 x, a, b; madc.lo.cc.u64 y, a, b, 0; addc.u64 d, x, 0; xor.b64 d, d, y;",
            |[a, b]| {
                let (x, carry) = a.overflowing_add(b);
                let (y, carry) = a.wrapping_mul(b).overflowing_add(carry.into());
                x.wrapping_add(carry.into()) ^ y
            },
        ),
        longs(
            "shr.u64 x, b, 32; mad.lo.cc.u64 y, a, b, x; addc.u64 d, a, 0; xor.b64 d, d, y;",
            |[a, b]| {
                let (y, carry) = a.wrapping_mul(b).overflowing_add(b >> 32);
                a.wrapping_add(carry.into()) ^ y
            },
        ),
        // The same in plain C.
        longs(
            "mul.lo.u64 x, a, b; add.u64 y, x, 1; setp.lt.u64 p, y, x; selp.u64 d, b, y, p;",
            |[a, b]| a.wrapping_mul(b).checked_add(1).unwrap_or(b),
        ),
    ]
}

#[test]
fn regrouped_select() {
    // Positive finite halves compare as their bits do.
    let greater = |a: u32, b: u32| {
        let truth = |place: u32| u32::from(a >> place & 0x3fff > b >> place & 0x3fff) * 0x3c00;
        truth(0) | truth(16) << 16
    };
    let set = "and.b32 x, a, 0x3fff3fff; and.b32 y, b, 0x3fff3fff; set.gt.f16x2.f16x2 z, x, y;";
    let forms = vec![
        words(&format!("{set} sub.f32 d, -1.0, z;"), move |[a, b, ..]| {
            (-1.0 - f32::from_bits(greater(a, b))).to_bits()
        }),
        words(&format!("{set} mul.lo.u32 d, z, 5;"), move |[a, b, ..]| {
            greater(a, b).wrapping_mul(5)
        }),
    ];
    cures("regrouped_select", "gfx942", forms);
}
