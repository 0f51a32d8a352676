//! Value numbering: drops copies, and work that has been done already, as inlined calls repeat it.
//!
//! Cranelift and ptxas do this too, but not for a load that has a bounds check, nor for what follows
//! from one. And the CPU's cost estimate should count only the work that is left.

use rustc_hash::FxHashMap;

use super::{Address, Expression, Instruction, Program, Register, Type, Value};

impl Program {
    pub fn without_repeats(&self, mut body: Vec<Instruction>) -> Vec<Instruction> {
        let (done, replacements) = Default::default();
        Numbering { program: self, done, replacements }.list(&mut body);
        body
    }
}

/// What gives the same results each time.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Work {
    Compute(Type, Expression),
    Load { ty: Type, count: usize, from: Address },
}

struct Numbering<'a> {
    program: &'a Program,
    /// The results of the work so far in the lists that are open.
    done: FxHashMap<Work, Vec<Register>>,
    replacements: FxHashMap<Value, Value>,
}

impl Numbering<'_> {
    fn list(&mut self, instructions: &mut Vec<Instruction>) {
        let mut done_here = Vec::new();
        instructions.retain_mut(|instruction| {
            for operand in instruction.operands_mut() {
                *operand = *self.replacements.get(operand).unwrap_or(operand);
            }
            instruction.bodies_mut().for_each(|body| self.list(body));
            let Some(work) = self.work(instruction) else { return true };
            let results = instruction.results();
            let same = match (&work, self.done.get(&work)) {
                (&Work::Compute(_, Expression::Copy(value)), _) => vec![value],
                (_, Some(earlier)) => earlier.iter().map(|&it| it.into()).collect(),
                (_, None) => {
                    self.done.insert(work.clone(), results.to_vec());
                    done_here.push(work);
                    return true;
                }
            };
            self.replacements.extend(results.iter().map(|&it| it.into()).zip(same));
            false
        });
        done_here.iter().for_each(|it| _ = self.done.remove(it));
    }

    fn work(&self, instruction: &Instruction) -> Option<Work> {
        let (program, results) = (self.program, instruction.results());
        let ty = program.type_of(*results.first()?);
        let mut registers = instruction.registers_read().chain(results.iter().copied());
        match *instruction {
            _ if registers.any(|it| program.is_mutable(it)) => None,
            Instruction::Assign(_, expression) => Some(Work::Compute(ty, expression)),
            Instruction::Load { ref from, .. } if program.never_changes(from) => {
                Some(Work::Load { ty, count: results.len(), from: from.clone() })
            }
            _ => None,
        }
    }
}
