//! Each file in `cases/` holds a module before a pass, a line `// after`, and the module after it.

use super::*;
use crate::translate::library::snippet;
use crate::translate::parse::parse;

/// The text with registers numbered in order of use.
fn canonical(module: &Module) -> String {
    parse(module.text().as_bytes(), 0).unwrap().text()
}

fn check(case: &str, pass: impl Fn(&mut Module)) {
    let (before, after) = case.split_once("// after\n").unwrap();
    let mut module = snippet(before);
    run("the pass", &mut module, Phase::Parsed, pass);
    let (got, wanted) = (canonical(&module), canonical(&snippet(after)));
    assert!(got == wanted, "got:\n{got}\nwanted:\n{wanted}");
}

fn with_graph(pass: fn(&mut Module, &CallGraph)) -> impl Fn(&mut Module) {
    move |module| pass(module, &CallGraph::new(module))
}

#[test]
fn parameters_become_registers() {
    check(include_str!("cases/deparamize.ptx"), |module| {
        module.functions.iter_mut().for_each(deparamize::run)
    });
}

#[test]
fn accesses_follow_their_variable() {
    check(include_str!("cases/explicit_memory.ptx"), normalise);
}

#[test]
fn an_unsized_array_becomes_an_address() {
    check(include_str!("cases/unsized_arrays.ptx"), normalise);
}

#[test]
fn only_constant_addresses_that_may_be_short_are_widened() {
    check(
        include_str!("cases/widen_constants.ptx"),
        widen_constants::run,
    );
}

#[test]
fn provable_accesses_become_specific() {
    check(
        include_str!("cases/infer_spaces.ptx"),
        with_graph(infer_spaces::run),
    );
}

#[test]
fn only_atomics_behind_parameters_and_plain_variables_are_near() {
    check(include_str!("cases/near_atomics.ptx"), |module| {
        let (kernel, gpu) = (
            module.kernels()[0],
            crate::amdgpu::Gpu::named("gfx1100").unwrap(),
        );
        let pointers = near_atomics::pointers(module, kernel, gpu);
        assert_eq!(
            pointers,
            [crate::image::PointerParameter {
                index: 1,
                offset: 16
            }]
        );
        for (statement, behind) in near_atomics::candidates(module, kernel, gpu) {
            near_atomics::mark(&mut module.functions[kernel.index()], statement, &behind);
        }
    });
}

#[test]
fn dynamic_arrays_become_one() {
    check(include_str!("cases/place_shared.ptx"), place_shared::run);
}

#[test]
fn exit_becomes_a_flag() {
    check(include_str!("cases/exits.ptx"), with_graph(exits::run));
}

#[test]
fn local_addresses_become_offsets_into_their_variable() {
    check(
        include_str!("cases/anchor_locals.ptx"),
        each_with_variables(anchor_locals::run),
    );
}

#[test]
fn a_spin_gives_up_after_an_error() {
    check(
        include_str!("cases/interrupt_spins.ptx"),
        with_graph(interrupt_spins::run),
    );
}

#[test]
fn a_kernel_resets_and_leaves_its_software_barriers() {
    check(include_str!("cases/software_barriers.ptx"), |module| {
        software_barriers::run(module, module.function_named("kernel").unwrap())
    });
}

#[test]
fn a_pooled_kernel_claims_and_releases_a_slot() {
    check(include_str!("cases/software_shared.ptx"), |module| {
        let kernel = module.function_named("kernel").unwrap();
        software_shared::run(module, &[kernel], false);
        // Support variables are not printed, so this one must pass for the program's own.
        let name = &mut module.variables.last_mut().unwrap().origin;
        (name.name, name.is_support) = ("name".into(), false);
    });
}

#[test]
fn the_verifier_names_what_a_pass_has_broken() {
    type Damage = fn(&mut Function);
    let damages: [(Damage, &str); 6] = [
        (|it| drop(it.body.pop()), "runs off"),
        (|it| it.registers.truncate(1), "names nothing"),
        (
            |it| it.body.retain(|it| it.instruction().is_some()),
            "names nothing",
        ),
        (
            |it| it.body.insert(0, Statement::Label(Label(0))),
            "placed twice",
        ),
        (|it| it.locals[0].space = Space::Param, "`.param`"),
        (|it| it.registers.fill(Type::Bits(32)), "not a predicate"),
    ];
    for (damage, words) in damages {
        let module = kernel_with("again: @%p bra again;");
        let mut function = kernel(&module).clone();
        assert_eq!(verify(&module, &function, Phase::Accepted), Ok(()));
        damage(&mut function);
        let fault = verify(&module, &function, Phase::Accepted).unwrap_err();
        assert!(fault.reason.message.contains(words), "{fault:?}");
    }
}

fn kernel_with(body: &str) -> Module {
    let mut module = snippet(&format!(
        ".shared .b32 tile[32]; .extern .shared .b8 rest[]; .global .b64 table[4];
        .func (.param .b64 out) same(.param .b64 in) {{ .reg .b64 %x; ld.param.b64 %x, [in]; st.param.b64 [out], %x; }}
        .entry kernel(.param .align 8 .b8 record[16]) {{
        .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %given, %shared, %a<4>; .param .b64 in, out;
        ld.param.b64 %given, [record]; cvta.shared.u64 %shared, tile;\n{body}\n}}"
    ));
    normalise(&mut module);
    module
}

fn kernel(module: &Module) -> &Function {
    module.function(module.function_named("kernel").unwrap())
}

/// The space inferred for a store through `%a0`.
fn inferred(body: &str) -> Option<Space> {
    let mut module = kernel_with(&format!("{body} st.u8 [%a0], 0;"));
    prepare(&mut module);
    kernel(&module)
        .instructions()
        .find(|instruction| instruction.form.has("u8"))
        .unwrap()
        .form
        .space()
}

#[test]
fn an_address_is_global_only_if_every_base_is() {
    for sound in [
        "ld.param.v2.b32 {%r0, %r1}, [record+8]; mov.b64 %a0, {%r0, %r1};",
        "cvta.global.u64 %a1, table; selp.b64 %a0, %a1, %given, %p;",
        "mov.b64 %a0, %given; again: add.s64 %a0, %a0, 4; @%p bra again;",
        "st.param.b64 [in], %given; call (out), same, (in); ld.param.b64 %a0, [out];",
    ] {
        assert_eq!(inferred(sound), Some(Space::Global), "{sound}");
    }
    for unsound in [
        "ld.global.b64 %a0, [%given];",
        "ld.const.b64 %a1, [%given]; add.s64 %a0, %a1, %given;",
        "selp.b64 %a0, %shared, %given, %p;",
        "selp.b64 %a1, %shared, 0, %p; add.s64 %a0, %a1, %given;",
        "sub.s64 %a1, %given, %shared; add.s64 %a0, %shared, %a1;",
        "ld.global.b64 %a1, [%given]; shr.u64 %a2, %a1, 4; shl.b64 %a3, %a2, 4; add.s64 %a0, %a3, %given;",
        "ld.global.v2.b32 {%r0, %r1}, [%given]; mov.b64 %a1, {%r0, %r1}; add.s64 %a0, %a1, %given;",
        "mov.b64 {%r0, %r1}, %shared; cvt.u64.u32 %a1, %r1; shl.b64 %a2, %a1, 32; add.s64 %a0, %a2, %given;",
        "st.param.b64 [in], %shared; call (out), same, (in); st.param.b64 [in], %given;
         call (out), same, (in); ld.param.b64 %a0, [out];",
    ] {
        assert_eq!(inferred(unsound), None, "{unsound}");
    }
}

#[test]
fn an_access_in_the_wrong_space_is_a_fault_at_its_line() {
    for (body, message) in [
        (
            "ld.global.b32 %r0, [tile];",
            "`ld.global.b32` names .global for a variable in .shared",
        ),
        (
            "mov.b64 %a0, record; ld.local.b32 %r0, [%a0+4];",
            "`ld.local.b32` names .local for a kernel's parameter",
        ),
        (
            "ld.shared.b32 %r0, [in];",
            "`ld.shared.b32` names .shared for a function's parameter",
        ),
        (
            "st.param.b32 [record], 0;",
            "`st.param.b32` writes to a constant or to a kernel's parameter",
        ),
    ] {
        assert_eq!(
            kernel(&kernel_with(body)).faults,
            [Reason::invalid(message).at(9)]
        );
    }
}

#[test]
fn a_pooled_kernel_holds_a_slot_and_names_the_variables_it_indexes() {
    let mut module = kernel_with(
        "mov.u32 %r0, tile; add.u32 %r1, %r0, %tid.x; st.shared.b32 [%r1+4], 0; @%p ret; st.shared.b8 [rest], 0;",
    );
    prepare(&mut module);
    let id = module.function_named("kernel").unwrap();
    let pool = software_shared::run(&mut module, &[id], true);
    let place = |name| pool.places[&module.variable_named(name).unwrap()];
    // A red zone, 128 bytes of `tile`, a red zone, the dynamic array, and a last red zone.
    assert_eq!(
        (place("tile"), place("rest"), pool.static_bytes),
        ((4096, 0), (8320, 1), 12416)
    );

    let step = |instruction: &Instruction| match instruction.callee() {
        Some(callee) => module.function(callee).origin.name.clone(),
        None => instruction.form.to_string(),
    };
    let steps: Vec<_> = kernel(&module).instructions().map(step).collect();
    let wanted = "__refat_claim_slot ld.const.b64 cvta.shared.u64 mov.u32 add.u32 sub.u32 st.shared.b32 \
        __refat_release_slot ret st.shared.b8 __refat_release_slot ret";
    assert_eq!(steps.join(" "), wanted);
    let store = kernel(&module)
        .instructions()
        .find_map(|instruction| instruction.address().filter(|address| address.offset == 4));
    assert_eq!(
        store.unwrap().symbol,
        module.variable_named("tile").map(Symbol::Variable)
    );
}

#[test]
fn sums_change_layout_only_around_a_loop_that_has_them_to_itself() {
    let outline = |before: &str, between: &str, after: &str| {
        let half = |sums: &str| {
            format!(
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
                    {sums}, {{%r0, %r0, %r0, %r0}}, {{%r1, %r1}}, {sums};"
            )
        };
        let [left, right] = ["{%s0, %s1, %s2, %s3}", "{%s4, %s5, %s6, %s7}"].map(half);
        let mut module = kernel_with(&format!(
            ".reg .f32 %s<8>; TOP: {before} {left} {between} {right} {after} @%p bra TOP; END:"
        ));
        let id = module.function_named("kernel").unwrap();
        resident_sums::run(&mut module.functions[id.index()], &Default::default());
        let ops = kernel(&module).instructions().map(Instruction::op);
        Vec::from_iter(ops.filter(|op| matches!(op, Op::Mma | Op::Product | Op::Regroup)))
    };
    assert_eq!(outline("", "", ""), [Op::Regroup, Op::Product, Op::Regroup]);
    for [before, between, after] in [
        ["", "mov.b32 %r1, 0;", ""],
        ["", "", "add.f32 %s5, %s5, %s5;"],
        ["@%p bra PAST;", "", "PAST:"],
        ["", "", "@%p bra END;"],
        ["", "", "@%p ret;"],
    ] {
        assert_eq!(outline(before, between, after), [Op::Mma; 2]);
    }
}
