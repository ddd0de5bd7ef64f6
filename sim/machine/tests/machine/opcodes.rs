//! Instructions that only some GPUs have, against values worked out from the manuals.

use std::fmt::Write;

use refat_sim_machine::GPUS;

use crate::support::Device;

/// What the result's register holds beforehand: 2.0 and a little.
const OLD: u32 = 0x4000_1234;
const ONE: u32 = 0x3f80_0000;
const INFINITY: u32 = 0x7f80_0000;
const USUAL: u32 = 0xf0;
const FLUSHING: u32 = 0;
const TOWARD_ZERO: u32 = 0xff;

/// The GPUs, the instruction, MODE, the sources, and the result.
#[rustfmt::skip]
const CASES: &[(&str, &str, u32, [u32; 3], u32)] = &[
    // (1 + 2⁻¹²)² loses its last term before the sum.
    ("gfx906 gfx1010", "v_mad_f32 %0, %1, %2, %3", USUAL, [ONE + 0x800, ONE + 0x800, 0xbf80_0000], 0x3a00_0000),
    ("gfx906 gfx1010", "v_mad_f32 %0, %1, %2, %3", USUAL, [ONE, 1, 1], 0),
    ("gfx906 gfx1010", "v_mac_f32 %0, %1, %2", USUAL, [ONE, ONE, 0], 0x4040_1234),
    ("gfx906 gfx1010", "v_mad_legacy_f32 %0, %1, %2, %3", USUAL, [0, INFINITY, ONE], ONE),
    ("gfx906 gfx1010", "v_mad_legacy_f32 %0, %1, %2, %3", USUAL, [ONE, ONE, ONE], 0x4000_0000),
    ("gfx1010", "v_mac_legacy_f32 %0, %1, %2", USUAL, [INFINITY, 0, 0], OLD),
    ("gfx906", "v_mad_legacy_u16 %0, %1, %2, %3", USUAL, [3, 5, 7], 22),
    ("gfx906 gfx1010", "v_mad_u16 %0, %1, %2, %3", USUAL, [3, 5, 7], 0x4000_0016),
    ("gfx906", "v_add_f16 %0, %1, %2", USUAL, [0x3c00, 0x3c00, 0], 0x4000),
    ("gfx1010", "v_add_f16 %0, %1, %2", USUAL, [0x3c00, 0x3c00, 0], 0x4000_4000),
    ("gfx950", "v_bitop3_b32 %0, %1, %2, %3 bitop3:0xb4", USUAL, [0xf0, 0xcc, 0xaa], 0xb4),
    ("gfx950", "v_bitop3_b32 %0, %1, %2, %3 bitop3:3", USUAL, [0xf0, 0xcc, 0xaa], 0xffff_ff03),
    ("gfx950", "v_bitop3_b16 %0, %1, %2, %3 bitop3:0x4d", USUAL, [0xf0, 0xcc, 0xaa], 0x4000_ff4d),
    ("gfx950", "v_ashr_pk_i8_i32 %0, %1, %2, %3", USUAL, [-600i32 as u32, 40, 34], 0x4000_0a80),
    ("gfx950", "v_ashr_pk_u8_i32 %0, %1, %2, %3 op_sel:[0,0,0,1]", USUAL, [-600i32 as u32, 2000, 2], 0xff00_1234),
    // Ties go to even in any MODE.
    ("gfx950", "v_cvt_pk_bf16_f32 %0, %1, %2", TOWARD_ZERO, [ONE + 0x8000, ONE + 0x1_8000, 0], 0x3f82_3f80),
    ("gfx950", "v_cvt_pk_bf16_f32 %0, %1, -%2", USUAL, [INFINITY + 1, INFINITY - 1, 0], 0xff80_7fc0),
    ("gfx950", "v_cvt_pk_bf16_f32 %0, %1, %2", USUAL, [0x1_0000, u32::MAX, 0], 0xffff_0001),
    ("gfx950", "v_cvt_pk_f16_f32 %0, %1, %2", TOWARD_ZERO, [ONE + 0x1000, ONE + 0x3000, 0], 0x3c02_3c00),
    ("gfx950", "v_cvt_pk_f16_f32 %0, %1, %2", USUAL, [0x3380_0000, 0xb380_0000, 0], 0x8001_0001),
    ("gfx950", "v_cvt_pk_f16_f32 %0, %1, %2", FLUSHING, [0x3380_0000, 0xb380_0000, 0], 0x8000_0000),
    ("gfx950", "v_cvt_pk_f16_f32 %0, %1, %2 clamp", USUAL, [INFINITY, 0x3f00_0000, 0], 0x3800_3c00),
    ("gfx950", "v_cvt_f32_bf16 %0, -%1", USUAL, [0x1111_3f81, 0, 0], 0xbf81_0000),
    ("gfx950", "v_cvt_f32_bf16_sdwa %0, %1 src0_sel:WORD_1", USUAL, [0x3f81_1111, 0, 0], 0x3f81_0000),
    ("gfx950", "v_dot2_f32_bf16 %0, %1, %2, %3", USUAL, [0x4000_3f80, 0x4040_3f80, ONE], 0x4100_0000),
    ("gfx950", "v_dot2c_f32_bf16 %0, %1, %2", USUAL, [0x3f80_0000, 0x3f80_3f80, 0], 0x4040_1234),
    ("gfx950", "v_maximum3_f32 %0, %1, %2, %3", USUAL, [ONE, 0x7fc0_0000, INFINITY], 0x7fc0_0000),
    ("gfx950", "v_pk_minimum3_f16 %0, %1, %2, %3", USUAL, [0x3c00_0000, 0x7e00_8000, 0x3c00], 0x7e00_8000),
];

#[test]
fn each_gives_what_its_manual_says() {
    let directory = tempfile::tempdir().unwrap();
    for gpu in &GPUS {
        let cases = || (0..).zip(CASES).filter(|(_, it)| it.0.contains(gpu.name));
        let mut source = String::new();
        for (index, (_, code, mode, [a, b, c], _)) in cases() {
            writeln!(
                source,
                r#"__attribute__((amdgpu_kernel)) void k{index}(unsigned *out) {{
                    unsigned result = {OLD};
                    __asm volatile("s_setreg_imm32_b32 hwreg(1, 0, 8), {mode}\n {code}\n s_nop 3"
                                   : "+v"(result) : "v"({a}u), "v"({b}u), "v"({c}u));
                    *out = result;
                }}"#
            )
            .unwrap();
        }
        if source.is_empty() {
            continue;
        }
        let file = directory.path().join("opcodes.c");
        std::fs::write(&file, source).unwrap();
        let mut device = Device::new(gpu, file.to_str().unwrap(), "-O2");
        let out = device.upload(&[0]);
        for (index, (_, code, _, sources, expected)) in cases() {
            device.run(&format!("k{index}"), 1, 1, &[out]).unwrap();
            let actual = device.download(out, 1)[0] as u32;
            let name = gpu.name;
            assert_eq!(actual, *expected, "{code} of {sources:x?} on {name}");
        }
    }
}

#[test]
fn k_is_the_literal_even_where_it_looks_like_an_operand_code() {
    const KS: [u32; 5] = [0x7f, 0x80, 0xaf, 0xf0, 0xff];
    const RDNA: &str = "gfx1010 gfx1030 gfx1100 gfx1201";
    // Each gives 2K. The `mad` forms flush it to zero, which still shows a misread 0xf0.
    #[rustfmt::skip]
    const FORMS: &[(&str, &str)] = &[
        ("gfx906 gfx90a gfx942 gfx950", "v_madmk_f16 v0, 2.0, K, v0"),
        ("gfx906 gfx90a gfx1010", "v_madmk_f32 v0, 2.0, K, v0"),
        ("gfx906 gfx90a gfx1010", "v_madak_f32 v0, 0, v0, K"),
        ("gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1201", "v_fmamk_f32 v0, 2.0, K, v0"),
        (RDNA, "v_fmamk_f16 v0, 2.0, K, v0"),
        (RDNA, "v_mov_b32 v0, 0x3c00; v_fmaak_f16 v0, K, v0, K; v_and_b32 v0, 0xffff, v0"),
        (RDNA, "v_mov_b32 v0, 1.0; v_fmaak_f32 v0, K, v0, K"),
        ("gfx1100 gfx1201", "v_dual_fmamk_f32 v0, 2.0, K, v0 :: v_dual_mov_b32 v1, K"),
        ("gfx1100 gfx1201", "v_mov_b32 v0, 1.0; v_dual_mov_b32 v1, 0 :: v_dual_fmaak_f32 v0, K, v0, K"),
        ("gfx1201", "s_fmamk_f32 s9, 2.0, K, 0; v_mov_b32 v0, s9"),
        ("gfx1201", "s_fmaak_f32 s9, 1.0, K, K; v_mov_b32 v0, s9"),
    ];
    let directory = tempfile::tempdir().unwrap();
    for gpu in &GPUS {
        let forms = FORMS.iter().filter(|it| it.0.contains(gpu.name));
        let cases = forms.flat_map(|it| KS.map(|k| (it.1, k))).enumerate();
        let mut source =
            String::from("__attribute__((amdgpu_kernel)) void k(long *out) { unsigned r;");
        for (index, (code, k)) in cases.clone() {
            let code = code.replace('K', &k.to_string()).replace(';', "\\n");
            writeln!(
                source,
                r#"__asm volatile("v_mov_b32 v0, 0\n {code}\n s_nop 3\n v_mov_b32 %0, v0"
                                  : "=v"(r) : : "v0", "v1", "s9");
                   out[{index}] = r;"#
            )
            .unwrap();
        }
        let file = directory.path().join("literals.c");
        std::fs::write(&file, source + "}").unwrap();
        let mut device = Device::new(gpu, file.to_str().unwrap(), "-O2");
        let out = device.upload(&vec![0; cases.clone().count()]);
        device.run("k", 1, 1, &[out]).unwrap();
        for (index, (code, k)) in cases {
            // Denormals double to the same bits in f16 as in f32.
            let is_flushed = code.starts_with("v_mad");
            let expected = if is_flushed {
                0.0
            } else {
                2.0 * f32::from_bits(k)
            };
            let actual = device.download(out + 8 * index as u64, 1)[0] as u32;
            assert_eq!(
                actual,
                expected.to_bits(),
                "{code} with K = {k:#x} on {}",
                gpu.name
            );
        }
    }
}
