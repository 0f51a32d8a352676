//! Checks that a program keeps the promises that the [IR](super) makes to the emitters. Debug builds
//! run this after lowering.

mod bounds;
#[cfg(test)]
mod tests;
mod types;

use super::{Instruction, Program, Register, Space, Value};
use crate::{Variable, limits};
use bounds::Bounds;

/// The promise that is broken, if one is.
type Checked = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// `variables` are the kernel's parameters.
pub fn check(program: &Program, variables: &[Variable]) -> Result<(), String> {
    for (index, memory) in program.memories.iter().enumerate() {
        let is_parameter = matches!(memory.space, Space::Value | Space::Buffer { .. });
        require(is_parameter == (index < variables.len()), "the parameters are not first")?;
        require(matches!(memory.align, 1 | 2 | 4 | 8 | 16), "a memory has an odd alignment")?;
    }
    let mut checker = Checker {
        program,
        bounds: Bounds::new(program, variables),
        assigned: vec![false; program.registers.len()],
        in_scope: vec![false; program.registers.len()],
        scope: Vec::new(),
        blocks: vec![Block::Unseen; program.labels as usize],
        time: 0,
        in_subgroup: false,
    };
    for list in [&program.zeroing, &program.body] {
        checker.list(list, 0)?;
        checker.forget_since(0);
    }
    Ok(())
}

struct Checker<'p> {
    program: &'p Program,
    bounds: Bounds<'p>,
    assigned: Vec<bool>,
    /// Whether each register's assignment dominates this point, and is in no loop that has ended.
    in_scope: Vec<bool>,
    /// Those registers, each with the time of its assignment.
    scope: Vec<(Register, usize)>,
    blocks: Vec<Block>,
    /// The instructions so far.
    time: usize,
    in_subgroup: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Unseen,
    Open { first_exit: Option<usize> },
    Closed,
}

impl Checker<'_> {
    /// Gives whether its end can be reached.
    fn list(&mut self, instructions: &[Instruction], depth: usize) -> Result<bool, String> {
        require(depth <= limits::BLOCK_DEPTH, "blocks nest too deeply")?;
        let mut reachable = true;
        for instruction in instructions {
            require(reachable, "an instruction is unreachable")?;
            self.time += 1;
            self.alone(instruction).map_err(|why| format!("{why}: {instruction:?}"))?;
            reachable = self.control(instruction, depth + 1)?;
        }
        Ok(reachable)
    }

    /// Checks an instruction, apart from those nested in it.
    fn alone(&mut self, instruction: &Instruction) -> Checked {
        let is_mutable = |it: Register| self.program.is_mutable(it);
        for operand in instruction.operands() {
            if let Value::Register(it) = operand {
                let is_defined = is_mutable(it) || self.in_scope[it.0 as usize];
                require(is_defined, "a register's assignment does not dominate this")?;
            }
        }
        for &result in instruction.results().iter().filter(|&&it| !is_mutable(it)) {
            let index = result.0 as usize;
            require(!self.assigned[index], "a register is assigned twice")?;
            (self.assigned[index], self.in_scope[index]) = (true, true);
            self.scope.push((result, self.time));
        }
        let is_collective =
            matches!(instruction, Instruction::Ballot { .. } | Instruction::Shuffle { .. });
        let is_allowed = match instruction {
            Instruction::Assign(..) => true,
            _ => is_collective == self.in_subgroup,
        };
        require(is_allowed, "this is on the wrong side of a `Subgroup`")?;
        types::check(self.program, instruction)?;
        self.bounds.check(instruction)
    }

    /// Gives whether control goes on after it.
    fn control(&mut self, instruction: &Instruction, depth: usize) -> Result<bool, String> {
        let start = self.time;
        let mut scoped = |body| self.list(body, depth).inspect(|_| self.forget_since(start));
        Ok(match instruction {
            Instruction::If { then, otherwise, .. } => scoped(then)? | scoped(otherwise)?,
            Instruction::Loop(body) => scoped(body).map(|_| false)?,
            Instruction::Block(label, body) => {
                let label = label.0 as usize;
                require(self.blocks[label] == Block::Unseen, "two blocks have one label")?;
                self.blocks[label] = Block::Open { first_exit: None };
                let falls_through = self.list(body, depth)?;
                match std::mem::replace(&mut self.blocks[label], Block::Closed) {
                    Block::Open { first_exit: Some(time) } => {
                        self.forget_since(time);
                        true
                    }
                    _ => falls_through,
                }
            }
            Instruction::Exit(label) => {
                let Block::Open { first_exit } = &mut self.blocks[label.0 as usize] else {
                    return Err("an exit is outside its block".into());
                };
                first_exit.get_or_insert(start);
                false
            }
            Instruction::Subgroup(body) => {
                self.in_subgroup = true;
                self.list(body, depth)?;
                self.in_subgroup = false;
                true
            }
            Instruction::Assign(..) | Instruction::Load { .. } | Instruction::Store { .. } => true,
            Instruction::Atomic { .. } | Instruction::Barrier(_) | Instruction::Discard(_) => true,
            Instruction::Ballot { .. } | Instruction::Shuffle { .. } => true,
            Instruction::ReportIndex { .. } => true,
        })
    }

    fn forget_since(&mut self, time: usize) {
        while let Some((register, _)) = self.scope.pop_if(|(_, assigned)| *assigned > time) {
            self.in_scope[register.0 as usize] = false;
        }
    }
}
