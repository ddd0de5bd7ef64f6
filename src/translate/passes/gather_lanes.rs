//! Lanes that meet from any number of sides, through further branches and loops, wait in one loop.
//!
//! This covers what `join_siblings` leaves. A lane that comes to a meeting notes where it is and
//! goes to the end of the loop, where AMD brings the wave together. There is one copy of each kind
//! of meeting there, which a lane runs once its partners wait for it too. It then resumes:
//!
//! ```text
//! entry:   place = start; goto resume
//! resume:  if (may_go) goto place
//! wait:    may_go = partners wait too; if (may_go) meet; goto resume
//! ```

use super::join_siblings::{are_alike, share_operands};
use super::support_call;
use crate::translate::analysis::lanes::lane_dependent;
use crate::translate::analysis::meetings::{Meetings, Region};
use crate::translate::analysis::reach::CallGraph;
use crate::translate::ir::*;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;

pub fn run(module: &mut Module, graph: &CallGraph) {
    let meetings = Meetings::new(module, graph);
    let found: Vec<_> = {
        let diverges = LazyCell::new(|| lane_dependent(module, graph));
        let regions = |id: FunctionId| {
            let function = module.function(id);
            let mut sites = function.instructions().filter(|it| meetings.is_at(it));
            (!function.origin.is_support && sites.nth(1).is_some())
                .then(|| (id, meetings.regions(function, &diverges[id.index()])))
                .filter(|(_, regions)| !regions.is_empty())
        };
        module.function_ids().filter_map(regions).collect()
    };
    for (id, regions) in &found {
        let may_meet = support_call(module, "__refat_may_meet", []);
        let function = &mut module.functions[id.index()];
        let mut edits = Edits::default();
        for region in regions {
            Loop::new(function, &mut edits).build(region, &meetings, may_meet.clone());
        }
        edits.apply(function);
    }
}

#[derive(Default)]
struct Edits {
    before: FxHashMap<usize, Vec<Statement>>,
    instead: FxHashMap<usize, Vec<Statement>>,
    at_end: Vec<Statement>,
}

impl Edits {
    fn apply(mut self, function: &mut Function) {
        for (index, statement) in std::mem::take(&mut function.body).into_iter().enumerate() {
            let before = self.before.remove(&index).unwrap_or_default();
            let instead = self.instead.remove(&index);
            function.body.extend(before);
            function.body.extend(instead.unwrap_or(vec![statement]));
        }
        function.body.extend(self.at_end);
        function.body.push(make("ret", []));
    }
}

fn make(form: &str, operands: impl Into<Vec<Operand>>) -> Statement {
    Statement::Instruction(Instruction::new(form, operands, 0))
}

fn only_if(predicate: Register, value: bool, statement: Statement) -> Statement {
    let instruction = statement.instruction().expect("it is no label").clone();
    Statement::Instruction(instruction.guarded(Some(Guard { predicate, value })))
}

fn go(label: Label) -> Statement {
    make("bra", [Operand::Label(label)])
}

fn set(register: Register, value: usize) -> Statement {
    let operands = [Operand::Register(register), Operand::Integer(value as i64)];
    make("mov.b32", operands)
}

struct Loop<'a> {
    function: &'a mut Function,
    edits: &'a mut Edits,
    resume: Label,
    wait: Label,
    /// Where lanes can resume. `place` is an index into it.
    places: Vec<Label>,
    place: Register,
    /// The kind of meeting that a lane waits for, and its members.
    kind: Register,
    mask: Register,
    may_go: Register,
}

impl<'a> Loop<'a> {
    fn new(function: &'a mut Function, edits: &'a mut Edits) -> Loop<'a> {
        let [place, kind, mask] = [(); 3].map(|()| function.add_register(Type::Bits(32)));
        let (resume, wait) = (Label(function.labels), Label(function.labels + 1));
        function.labels += 2;
        Loop {
            may_go: function.add_register(Type::Pred),
            function,
            edits,
            resume,
            wait,
            places: Vec::new(),
            place,
            kind,
            mask,
        }
    }

    fn build(mut self, region: &Region, meetings: &Meetings, mut may_meet: Instruction) {
        self.enter_at_top(region);
        let mut kinds: Vec<Vec<(usize, Instruction)>> = Vec::new();
        for index in region.blocks.iter().flat_map(|(range, _)| range.clone()) {
            let here = self.function.body[index].instruction();
            let Some(site) = here.filter(|it| meetings.is_at(it)) else {
                continue;
            };
            let mut known = kinds.iter_mut();
            match known.find(|sites| are_alike(self.function, &sites[0].1, site)) {
                Some(sites) => sites.push((index, site.clone())),
                None => kinds.push(vec![(index, site.clone())]),
            }
        }
        let (chosen, may_go) = (self.function.add_register(Type::Pred), self.may_go);
        let is = |register, value: usize| {
            let [chosen, register] = [chosen, register].map(Operand::Register);
            let value = Operand::Integer(value as i64);
            let operands = [chosen, register, value, Operand::Register(may_go)];
            make("setp.eq.and.b32", operands)
        };
        // These two keep LLVM from copying their blocks, which would split the loop.
        let together = || make("bar.warp.sync", [Operand::Integer(-1)]);

        may_meet.operands[0] = Operand::list([Operand::Register(may_go)]);
        may_meet.operands[2] = Operand::list([self.kind, self.mask].map(Operand::Register));
        let mut code = vec![Statement::Label(self.wait), together()];
        code.push(Statement::Instruction(may_meet));
        for (kind, sites) in kinds.iter().enumerate() {
            let shared = self.park(kind, sites, meetings);
            code.extend([is(self.kind, kind), only_if(chosen, true, shared)]);
        }
        code.extend([Statement::Label(self.resume), together()]);
        for (index, &label) in self.places.iter().enumerate() {
            code.extend([is(self.place, index), only_if(chosen, true, go(label))]);
        }
        code.push(go(self.wait));
        self.edits.at_end.extend(code);
    }

    /// Makes a place to resume at, and the instruction that chooses it.
    fn new_place(&mut self) -> (Label, Statement) {
        let label = Label(self.function.labels);
        self.function.labels += 1;
        self.places.push(label);
        (label, set(self.place, self.places.len() - 1))
    }

    /// Sends the ways into the region through `resume`, so that the loop has one head.
    fn enter_at_top(&mut self, region: &Region) {
        let mut inner_labels = FxHashMap::default();
        let entries = region.blocks.iter().filter(|(_, is_entry)| *is_entry);
        for start in entries.map(|(statements, _)| statements.start) {
            let (inner, choose) = self.new_place();
            let yes = [Operand::Register(self.may_go), Operand::Integer(1)];
            let mut code = vec![choose, make("mov.pred", yes), go(self.resume)];
            code.push(Statement::Label(inner));
            if let Statement::Label(outer) = self.function.body[start] {
                inner_labels.insert(outer, inner);
                code.insert(0, Statement::Label(outer));
                self.edits.instead.insert(start, Vec::new());
            }
            if region.blocks.iter().any(|(other, _)| other.end == start) {
                code.insert(0, go(inner));
            }
            self.edits.before.insert(start, code);
        }
        for index in region.blocks.iter().flat_map(|(range, _)| range.clone()) {
            if let Statement::Instruction(instruction) = &mut self.function.body[index] {
                instruction.for_each_leaf_mut(|operand| {
                    if let Operand::Label(label) = operand {
                        *label = *inner_labels.get(label).unwrap_or(label);
                    }
                });
            }
        }
    }

    /// Replaces meetings of one kind with visits to `wait`, and returns their shared copy.
    fn park(
        &mut self,
        kind: usize,
        sites: &[(usize, Instruction)],
        meetings: &Meetings,
    ) -> Statement {
        let instructions: Vec<_> = sites.iter().map(|(_, site)| site).collect();
        let (shared, copies) = share_operands(self.function, &instructions);
        for ((index, site), [before, after]) in sites.iter().zip(copies) {
            let (label, choose) = self.new_place();
            let parking = vec![
                make(
                    "mov.b32",
                    [Operand::Register(self.mask), meetings.members(site)],
                ),
                set(self.kind, kind),
                choose,
                go(self.wait),
                Statement::Label(label),
            ];
            let code = [before, parking, after].concat();
            self.edits.instead.insert(*index, code);
        }
        Statement::Instruction(shared)
    }
}
