use super::denormals::can_flush;
use super::graph::Graph;
use super::reach::CallGraph;
use super::waits::{Layout, Waits, lock_lines};
use crate::translate::ir::Module;
use crate::translate::{library, passes};

fn kernel_with(body: &str) -> Module {
    let mut module = library::snippet(&format!(
        ".func (.param .b32 old) swap(.param .b64 at, .param .b32 expected) {{
          .reg .b32 %x; .reg .b64 %a; ld.param.b64 %a, [at]; ld.param.b32 %x, [expected];
          atom.cas.b32 %x, [%a], %x, 1; st.param.b32 [old], %x;
        }}
        .func meet() {{ bar.sync 0; }}
        .entry kernel(.param .b64 flags, .param .b32 count) {{
        .reg .pred %p<3>, %low; .reg .b32 %r<4>, %n; .reg .b64 %a, %b; .reg .f32 %f;
        .param .b64 at; .param .b32 expected, old;
        ld.param.b64 %a, [flags]; ld.param.b32 %n, [count]; setp.lt.u32 %low, %tid.x, 32;\n{body}\n}}"
    ));
    passes::normalise(&mut module);
    module
}

fn waits(body: &str, declared_threads: Option<u32>) -> bool {
    layout(body, declared_threads) == Layout::Apart
}

fn layout(body: &str, declared_threads: Option<u32>) -> Layout {
    let module = kernel_with(body);
    let graph = CallGraph::new(&module);
    let reached = graph.reached_from(&[module.function_named("kernel").unwrap()]);
    Waits::new(&module, &graph).layout(&reached.functions, declared_threads)
}

const LOCK: &str = "spin: atom.cas.b32 %r0, [%a], 0, 1; setp.ne.b32 %p0, %r0, 0; @%p0 bra spin;";
const POLL: &str =
    "spin: ld.volatile.global.b32 %r0, [%a]; setp.eq.b32 %p0, %r0, 0; @%p0 bra spin;";
const RETRY: &str = "ld.global.b32 %r0, [%a]; again: mov.b32 %r1, %r0; add.u32 %r2, %r1, 3;
    atom.cas.b32 %r0, [%a], %r1, %r2; setp.ne.b32 %p0, %r0, %r1; @%p0 bra again;";

#[test]
fn warps_that_may_wait_for_each_other_get_a_wave_each() {
    for body in [
        LOCK,
        POLL,
        "spin: atom.add.u32 %r0, [%a], 0; setp.eq.b32 %p0, %r0, 0; @%p0 bra spin;",
        "spin: st.param.b64 [at], %a; st.param.b32 [expected], 0; call (old), swap, (at, expected);
         ld.param.b32 %r0, [old]; setp.ne.b32 %p0, %r0, 0; @%p0 bra spin;",
        "mov.b32 %r1, 0; spin: ld.acquire.gpu.b32 %r0, [%a]; setp.eq.b32 %p0, %r0, 0; @%p0 bra test;
         mov.b32 %r1, 1; test: setp.eq.b32 %p1, %r1, 0; @%p1 bra spin;",
        "bar.sync 1, 64;",
        "bar.arrive 1, 64;",
        "@%low bra other; bar.sync 0; bra done; other: bar.sync 0; done:",
        "@%low bra other; call meet; ret; other: call meet;",
        "@%low bar.sync 0; @!%low bar.sync 0;",
        "mov.b32 %r0, 0; @%low bra set; mov.b32 %r0, 1; set: setp.eq.b32 %p0, %r0, 0;
         @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;",
    ] {
        assert!(waits(body, None), "{body}");
    }
}

#[test]
fn other_kernels_stay_paired() {
    for body in [
        RETRY,
        "mov.u32 %r1, %envreg2; cvt.u64.u32 %b, %r1; spin: ld.acquire.gpu.b32 %r0, [%b+4]; setp.eq.b32 %p0, %r0, 0; @%p0 bra spin;",
        "again: ld.volatile.global.b32 %r1, [%a]; atom.cas.b32 %r0, [%a], %r1, 5; setp.ne.b32 %p0, %r0, %r1; @%p0 bra again;",
        "mov.b64 %b, %a; probe: add.u64 %b, %b, 4; atom.cas.b32 %r0, [%b], 0, %n; setp.ne.b32 %p0, %r0, 0; @%p0 bra probe;",
        "work: atom.add.u32 %r0, [%a], 1; setp.lt.u32 %p0, %r0, %n; @%p0 bra work;",
        "round: bar.sync 0; ld.volatile.global.b32 %r0, [%a]; setp.ne.b32 %p0, %r0, 0; @%p0 bra round;",
        "@%low bra skip; st.global.b32 [%a], 0; skip: bar.sync 0;",
        "setp.eq.b32 %p0, %ctaid.x, %n; @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;",
        "@%low ret; mov.b32 %r0, %n; step: bar.sync 0; @%low bra next; st.global.b32 [%a], 0;
         next: shr.u32 %r0, %r0, 1; setp.ne.b32 %p0, %r0, 0; @%p0 bra step; bar.sync 0;",
    ] {
        assert_eq!(layout(body, None), Layout::Paired, "{body}");
    }
}

#[test]
fn a_kernel_too_large_to_double_stays_paired_only_if_it_just_watches() {
    assert!(waits(POLL, Some(512)) && !waits(POLL, Some(640)) && waits(LOCK, Some(640)));
}

#[test]
fn a_doubtful_branch_is_checked_in_blocks_too_large_to_double() {
    let tiles = "mov.b32 %r0, %tid.x; tile: bar.sync 0; add.u32 %r0, %r0, 32; setp.lt.u32 %p0, %r0, %n; @%p0 bra tile; bar.sync 0;";
    assert_eq!(layout(tiles, None), Layout::ApartOrChecked);
    let siblings = "@%low bra other; bar.sync 0; ret; other: bar.sync 0;";
    assert_eq!(
        [layout(siblings, None), layout(siblings, Some(1024))],
        [Layout::Apart, Layout::ApartOrChecked]
    );
}

#[test]
fn only_a_lock_draws_a_caution() {
    let has_lock = |body| {
        let module = kernel_with(body);
        lock_lines(&module, &CallGraph::new(&module))
            .iter()
            .any(Option::is_some)
    };
    assert!(has_lock(LOCK) && !has_lock(POLL) && !has_lock(RETRY));
}

#[test]
fn a_kernel_flushes_only_if_few_sums_and_nothing_else_need_subnormals() {
    let flushes = |other: &str| {
        let module = kernel_with(&format!("add.ftz.f32 %f, %f, %f; {other}"));
        can_flush([module.function(module.function_named("kernel").unwrap())].into_iter())
    };
    assert!(flushes(
        "ld.global.f32 %f, [%a]; neg.f32 %f, %f; cvt.rzi.s32.f32 %r0, %f;"
    ));
    assert!(flushes("mul.ftz.f32 %f, %f, %f; add.f32 %f, %f, %f;"));
    for other in [
        "add.f32 %f, %f, %f;",
        "mul.ftz.f32 %f, %f, %f; add.sat.f32 %f, %f, %f;",
        "mul.ftz.f32 %f, %f, %f; mul.f32 %f, %f, %f;",
        "div.rn.f32 %f, %f, %f;",
        "cvt.f64.f32 %b, %f;",
        "cvt.rpi.s32.f32 %r0, %f;",
        "red.shared.add.f32 [%r0], %f;",
    ] {
        assert!(!flushes(other), "{other}");
    }
}

#[test]
fn a_block_dominates_those_that_cannot_be_reached_around_it() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let mut block = |number| {
            let guard = if rng.u32(..4) == 0 { "" } else { "@%low" };
            format!("L{number}: {guard} bra L{};\n", rng.u32(..12))
        };
        let module = kernel_with(&String::from_iter((0..12).map(&mut block)));
        let kernel = module.function(module.function_named("kernel").unwrap());
        let graph = Graph::new(kernel, |_| false);
        let (spans, is_reached) = (graph.dominance(), graph.around(&[].into()));
        for (upper, span) in spans.iter().enumerate() {
            let is_reached_around = graph.around(&[upper].into());
            for (lower, inner) in spans.iter().enumerate() {
                assert_eq!(
                    !inner.is_empty() && span.contains(&inner.start),
                    is_reached[lower] && !is_reached_around[lower],
                    "{upper} over {lower} in {}",
                    module.text()
                );
            }
        }
    }
}
