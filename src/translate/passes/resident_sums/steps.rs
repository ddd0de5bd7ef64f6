//! The 16 × 16 products of a loop: each a `wmma.mma`, or two `mma` that share their rows.

use crate::translate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

/// The registers of one accumulator, in order.
pub type Sums = Vec<Register>;

pub struct Step {
    pub at: usize,
    /// The earlier `mma` of a pair.
    pub absorbed: Option<usize>,
    pub product: Instruction,
    fragments: Fragments,
}

#[derive(Clone)]
struct Fragments {
    element: &'static str,
    results: Sums,
    rows: Vec<Register>,
    columns: Vec<Register>,
    addends: Sums,
}

pub fn vector(registers: &[Register]) -> Operand {
    let items = registers.iter().copied().map(Operand::Register);
    Operand::Group(Brackets::Vector, items.collect())
}

pub fn is_candidate(instruction: &Instruction) -> bool {
    Fragments::of(instruction).is_some()
}

impl Fragments {
    fn of(instruction: &Instruction) -> Option<Fragments> {
        if !matches!(instruction.op(), Op::Mma | Op::Wmma) || instruction.guard.is_some() {
            return None;
        }
        let words = instruction.form.modifiers().iter().map(|it| &*it.word);
        let words = words.filter(|word| !["mma", "sync", "aligned", "row", "col"].contains(word));
        let element = match words.collect::<Vec<_>>()[..] {
            ["m16n16k16", "f32", "f32"] | ["m16n8k16", "f32", "f16", "f16", "f32"] => "f16",
            ["m16n16k16" | "m16n8k16", "f32", "bf16", "bf16", "f32"] => "bf16",
            _ => return None,
        };
        // `wmma` repeats a factor of halves to fill eight registers.
        let registers = |index: usize, most| match instruction.operands.get(index)? {
            Operand::Group(Brackets::Vector, items) => {
                items.iter().take(most).map(Operand::register).collect()
            }
            _ => None,
        };
        Some(Fragments {
            element,
            results: registers(0, 8)?,
            rows: registers(1, 4)?,
            columns: registers(2, 4)?,
            addends: registers(3, 8)?,
        })
    }

    fn factors(&self) -> impl Iterator<Item = Register> {
        self.rows.iter().chain(&self.columns).copied()
    }

    fn beside(mut self, right: Fragments) -> Fragments {
        self.results.extend(right.results);
        self.columns.extend(right.columns);
        self.addends.extend(right.addends);
        self
    }

    fn step(self, at: usize, absorbed: Option<usize>, line: u32) -> Step {
        let operands = [&self.results, &self.rows, &self.columns, &self.addends];
        let form = format!("<product>.{}", self.element);
        Step {
            at,
            absorbed,
            product: Instruction::new(&form, operands.map(|it| vector(it)), line),
            fragments: self,
        }
    }
}

/// The first `mma` of a pair waits for the second, so nothing between them may depend on it.
fn steps(
    body: &[Statement],
    range: RangeInclusive<usize>,
    is_free: impl Fn(usize) -> bool,
) -> Vec<Step> {
    let (mut steps, mut waiting) = (Vec::new(), FxHashMap::<_, (usize, Fragments)>::default());
    let [mut written, mut touched]: [FxHashMap<Register, usize>; 2] = Default::default();
    for at in range {
        let goes_on = |it: &&Instruction| it.effects().flow == Flow::Continues;
        let Some(instruction) = body[at].instruction().filter(goes_on) else {
            waiting = FxHashMap::default();
            continue;
        };
        instruction.for_each_register(|register| _ = touched.insert(register, at));
        instruction.for_each_written(|register| _ = written.insert(register, at));
        let Some(fragments) = Fragments::of(instruction).filter(|_| is_free(at)) else {
            continue;
        };
        if instruction.op() == Op::Wmma {
            steps.push(fragments.step(at, None, instruction.line));
            continue;
        }
        let can_wait = |(since, first): &(usize, Fragments)| {
            let mut inputs = first.factors().chain(first.addends.iter().copied());
            inputs.all(|input| written.get(&input).is_none_or(|last| last <= since))
                && first.results.iter().all(|it| touched[it] == *since)
        };
        let key = (fragments.element, fragments.rows.clone());
        match waiting.remove(&key).filter(can_wait) {
            Some((since, first)) => {
                steps.push((first.beside(fragments)).step(at, Some(since), instruction.line))
            }
            None => _ = waiting.insert(key, (at, fragments)),
        }
    }
    steps
}

/// The steps whose sums nothing else in the loop touches, and their accumulators.
pub fn resident(
    body: &[Statement],
    range: RangeInclusive<usize>,
    is_free: impl Fn(usize) -> bool,
) -> (Vec<Step>, Vec<Sums>) {
    let mut steps = steps(body, range.clone(), is_free);
    let places = steps
        .iter()
        .flat_map(|it| it.absorbed.into_iter().chain([it.at]));
    let places: FxHashSet<_> = places.collect();
    let mut spoilt = Vec::from_iter(steps.iter().flat_map(|step| step.fragments.factors()));
    for at in range.filter(|at| !places.contains(at)) {
        if let Some(other) = body[at].instruction() {
            other.for_each_register(|register| spoilt.push(register));
        }
    }
    // A register must have the same place in the same accumulator throughout.
    let (mut homes, mut users) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for Step { fragments, .. } in &steps {
        for sums in [&fragments.results, &fragments.addends] {
            for (place, &register) in sums.iter().enumerate() {
                users.entry(register).or_default().push(fragments);
                if *homes.entry(register).or_insert((sums, place)) != (sums, place) {
                    spoilt.push(register);
                }
            }
        }
    }
    while let Some(register) = spoilt.pop() {
        for user in users.remove(&register).unwrap_or_default() {
            spoilt.extend(user.results.iter().chain(&user.addends));
        }
    }
    let kept: FxHashSet<_> = users.into_keys().collect();
    steps.retain(|step| kept.contains(&step.fragments.results[0]));
    let both = |step: &Step| [&step.fragments.results, &step.fragments.addends].map(Sums::clone);
    let mut sums = Vec::from_iter(steps.iter().flat_map(both));
    sums.sort();
    sums.dedup();
    (steps, sums)
}
