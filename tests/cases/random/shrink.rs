//! Reduces a failing program to a few lines.
//!
//! No edit can make uniform code divergent. The evaluator turns away whatever else an edit spoils,
//! such as a loop's end or a register's first value.
//!
//! It stops after two minutes. In the module that it prints, a thread's data is at `%row`, and
//! uniform data at `%buffer`.

use super::catalogue::Role;
use super::judge::{Failure, Judge, Sample};
use super::program::*;
use super::values::bits;
use crate::harness::PRED;
use std::ops::Range;
use std::time::{Duration, Instant};

/// Each candidate that hangs costs a second, so only hangs come near this.
const PATIENCE: Duration = Duration::from_secs(120);

/// Lines are counted through all functions.
#[derive(Clone)]
enum Edit {
    Delete(Range<usize>),
    Unguard(usize),
    /// Puts a move or a branch in a line's place.
    Replace(usize, Step),
    /// Reads the second register wherever the first, a copy of it, was read.
    Forward(Register, Register),
    /// Loads what the line first computed.
    Pin(usize),
    Unbound,
    /// To one block of one dimension.
    Flatten,
}

struct Shrinker<'a> {
    judge: &'a Judge<'a>,
    best: Sample,
    failure: Failure,
    deadline: Instant,
}

/// The sample must fail alone.
pub fn shrink(judge: &Judge, sample: Sample, failure: Failure) -> (Sample, Failure) {
    let mut shrinker = Shrinker {
        judge,
        best: sample,
        failure,
        deadline: Instant::now() + PATIENCE,
    };
    for pieces in [4, 12] {
        while shrinker.try_edits(deletions(&shrinker.best.program, pieces)) {}
    }
    loop {
        let deleted = shrinker.try_edits(deletions(&shrinker.best.program, usize::MAX));
        if !shrinker.try_edits(simplifications(&shrinker.best.program)) && !deleted {
            return (shrinker.best, shrinker.failure);
        }
    }
}

/// The evaluator would not miss a fence. These lines go when [`tidy`] finds them idle.
fn is_fixed(line: &Line) -> bool {
    matches!(line.step, Step::Label(_) | Step::Fence(_))
}

fn deletions(program: &Program, pieces: usize) -> Vec<Edit> {
    let lines: Vec<&Line> = program.lines().collect();
    let length = lines.len().div_ceil(pieces).max(1);
    let starts = (0..lines.len()).step_by(length);
    let is_useless = |&at: &usize| length == 1 && is_fixed(lines[at]);
    let starts = starts.filter(|start| !is_useless(start));
    starts
        .map(|start| Edit::Delete(start..start + length))
        .collect()
}

fn simplifications(program: &Program) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (at, line) in program.lines().enumerate() {
        if line.guard.is_some() {
            edits.push(Edit::Unguard(at));
        }
        if let Step::Switch(_, targets) = &line.step {
            edits.extend(
                targets
                    .iter()
                    .map(|&target| Edit::Replace(at, Step::Branch(target))),
            );
        }
        let (Some(&result), sources) = (line.results().first(), line.sources()) else {
            continue;
        };
        let class = program.registers[result.0];
        if !sources.is_empty() && class != PRED {
            edits.push(Edit::Pin(at));
        }
        if let Step::Move(to, Operand::Register(from)) = line.step {
            edits.extend((program.registers[from.0] == class).then_some(Edit::Forward(to, from)));
        } else {
            let alike = sources
                .into_iter()
                .filter(|source| program.registers[source.0] == class);
            edits.extend(alike.map(|source| Edit::Replace(at, Step::Move(result, source.into()))));
        }
    }
    let setting = &program.setting;
    edits.extend(program.bound.map(|_| Edit::Unbound));
    edits.extend((setting.block[0] as usize != setting.threads()).then_some(Edit::Flatten));
    edits
}

impl Shrinker<'_> {
    /// Tries each edit alone, and then as many together as will keep the failure.
    fn try_edits(&mut self, edits: Vec<Edit>) -> bool {
        if Instant::now() > self.deadline {
            return false;
        }
        let mut alone = self.failing(edits.chunks(1));
        let good: Vec<Edit> = alone.iter().map(|&(at, ..)| edits[at].clone()).collect();
        alone.extend(self.failing((2..=good.len()).map(|count| &good[..count])));
        let size = |(_, sample, _): &(usize, Sample, Failure)| sample.program.lines().count();
        let Some((_, sample, failure)) = alone.into_iter().rev().min_by_key(size) else {
            return false;
        };
        (self.best, self.failure) = (sample, failure);
        true
    }

    /// Those candidates that are valid and fail in the same way, with their numbers.
    fn failing<'e>(&self, all: impl Iterator<Item = &'e [Edit]>) -> Vec<(usize, Sample, Failure)> {
        let candidate = |(at, edits)| {
            let sample = Sample::new(format!("candidate_{at}"), edited(&self.best, edits));
            Some((at, sample.ok()?))
        };
        let (numbers, samples): (Vec<_>, Vec<_>) = all.enumerate().filter_map(candidate).unzip();
        let failures = self.judge.failures(&samples);
        let candidates = numbers.into_iter().zip(samples).zip(failures);
        let failing = candidates.filter_map(|((at, sample), failure)| Some((at, sample, failure?)));
        let size = self.best.program.lines().count();
        let progresses = |sample: &Sample| {
            sample.program.lines().count() < size
                || super::text::kernel(&sample.program, &self.best.name) != self.best.text
        };
        failing
            .filter(|(_, sample, failure)| {
                failure.symptom == self.failure.symptom && progresses(sample)
            })
            .collect()
    }
}

fn edited(sample: &Sample, edits: &[Edit]) -> Program {
    let mut program = sample.program.clone();
    let mut lines: Vec<Option<Line>> = program.lines().cloned().map(Some).collect();
    for edit in edits {
        match *edit {
            Edit::Delete(ref range) => {
                for line in lines.iter_mut().take(range.end).skip(range.start) {
                    line.take_if(|line| !is_fixed(line));
                }
            }
            Edit::Unguard(at) => lines[at].iter_mut().for_each(|line| line.guard = None),
            Edit::Replace(at, ref step) => {
                lines[at]
                    .iter_mut()
                    .for_each(|line| line.step = step.clone());
            }
            Edit::Pin(at) => {
                let line = lines[at].as_mut().expect("no deletion among these edits");
                line.step = pinned(sample, &mut program, line.results()[0]);
            }
            Edit::Forward(copy, original) => {
                lines
                    .iter_mut()
                    .flatten()
                    .for_each(|line| line.replace_source(copy, original));
            }
            Edit::Unbound => program.bound = None,
            Edit::Flatten => {
                program.setting.block = [program.setting.block_threads() as u32, 1, 1];
                program.setting.grid = [1; 3];
            }
        }
    }
    let mut lines = lines.into_iter();
    for function in &mut program.functions {
        function.lines = lines
            .by_ref()
            .take(function.lines.len())
            .flatten()
            .collect();
    }
    while tidy(&mut program) {}
    program
}

fn pinned(sample: &Sample, program: &mut Program, register: Register) -> Step {
    let firsts = sample
        .expected
        .threads
        .iter()
        .map(|outcome| outcome.first_values[register.0]);
    let firsts: Vec<Option<u64>> = firsts.map(|value| value.and_then(bits)).collect();
    let some = firsts.iter().flatten().next().copied().unwrap_or(0);
    let mut values: Vec<u64> = firsts.iter().map(|value| value.unwrap_or(some)).collect();
    if values.iter().all(|&value| value == some) {
        values.truncate(1);
    }
    let slot = program.add_slot(program.registers[register.0], values, ".global");
    Step::Load(register, Place::Slot(slot))
}

/// Drops the lines that have no effect, and says whether there were any.
fn tidy(program: &mut Program) -> bool {
    let (before, has_signals) = (program.lines().count(), program.has_signals());
    let mut is_read = vec![false; program.registers.len()];
    let mut is_target = vec![false; program.labels];
    let mut is_called = vec![false; program.functions.len()];
    for line in program.lines() {
        let guard = line.guard.map(|(predicate, _)| predicate);
        for source in line.sources().into_iter().chain(guard) {
            is_read[source.0] = true;
        }
        for target in line.targets() {
            is_target[target.0] = true;
        }
        if let Step::Call(callee, ..) = line.step {
            is_called[callee] = true;
        }
    }
    for (function, is_called) in program.functions.iter_mut().zip(is_called) {
        if let Some(result) = function.result {
            is_read[result.0] = true;
            function.lines.retain(|_| is_called);
        }
        function.lines.retain(|line| match &line.step {
            Step::Label(label) => is_target[label.0],
            Step::Move(to, Operand::Register(from)) if to == from => false,
            Step::Fence(_) => has_signals,
            Step::Call(..) | Step::Signal(..) => true,
            Step::Compute(operation, ..)
                if !matches!(operation.role, Role::Plain | Role::Selection) =>
            {
                true
            }
            _ => line.results().is_empty() || line.results().iter().any(|result| is_read[result.0]),
        });
    }
    program.lines().count() < before
}
