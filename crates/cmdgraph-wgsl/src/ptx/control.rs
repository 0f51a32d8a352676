//! Branches and loops.

use rustc_hash::FxHashSet;

use super::Emitter;
use super::expression::comparison;
use crate::ir::{Compare, Expression, Instruction, Label, Value};

/// An `If` that does nothing but exit.
#[derive(Clone, Copy)]
struct Test {
    condition: Value,
    exits_if: bool,
    exit: Label,
    /// What gives the condition, if that is the instruction before.
    expression: Option<Expression>,
}

impl Test {
    fn at_end_of(list: &[Instruction]) -> Option<Self> {
        let (branch @ &Instruction::If { condition, .. }, before) = list.split_last()? else {
            return None;
        };
        let (exit, exits_if) = match branch.bodies() {
            [&[Instruction::Exit(exit)], []] => (exit, true),
            [[], &[Instruction::Exit(exit)]] => (exit, false),
            _ => return None,
        };
        let expression = match before.last() {
            Some(&Instruction::Assign(to, expression)) if condition == to.into() => {
                Some(expression)
            }
            _ => None,
        };
        Some(Self { condition, exits_if, exit, expression })
    }
}

impl Emitter<'_> {
    pub(super) fn branch(&mut self, on: Value, then: &[Instruction], otherwise: &[Instruction]) {
        let (second_arm, end) = (self.label(), self.label());
        self.jump_if(on, false, second_arm);
        self.list(then);
        if otherwise.is_empty() {
            return self.place(second_arm);
        }
        self.jump(end);
        self.place(second_arm);
        self.list(otherwise);
        self.place(end);
    }

    /// ptxas unrolls only a loop that ends by branching back if a comparison with a fixed bound
    /// holds. So one that tests at the top is rotated: the test is written before it, and what may
    /// have changed is written again at its end.
    pub(super) fn repeat(&mut self, body: &[Instruction]) {
        // A test at the top is inside the block that `continue` leaves, if there is one.
        let (mut first, first_end, mut second) = match body {
            [Instruction::Block(end, first), second @ ..] => (&first[..], Some(*end), second),
            _ => (body, None, &[][..]),
        };
        let is_plain = |it: &_| matches!(it, Instruction::Assign(..) | Instruction::Load { .. });
        let (top, rest) =
            first.split_at(first.iter().position(|it| !is_plain(it)).map_or(0, |at| at + 1));
        let (mut repeated, mut test) = (&[][..], Test::at_end_of(body));
        if test.is_some() {
            if first_end.is_some() { &mut second } else { &mut first }.split_off_last();
        } else if let Some(at_top) = Test::at_end_of(top).filter(|it| Some(it.exit) != first_end) {
            self.list(top);
            (repeated, test, first) = (&top[..top.len() - 1], Some(at_top), rest);
        }

        let start = self.label();
        self.place(start);
        emit!(self, "mul.lo.u32 %rounds, %rounds, 3");
        self.list(first);
        first_end.into_iter().for_each(|end| self.place(end));
        self.list(second);
        self.update(repeated);
        match test {
            Some(test) => self.exit_or_jump(test, start),
            None => self.jump(start),
        }
    }

    /// Writes again those of some assignments and loads whose results may have changed.
    fn update(&mut self, instructions: &[Instruction]) {
        let (program, mut changed) = (self.program, FxHashSet::default());
        for instruction in instructions {
            let results = instruction.results().iter().map(|&it| Value::from(it));
            let mut values = instruction.operands().into_iter().chain(results.clone());
            let may_change = |value| {
                matches!(value, Value::Register(it) if program.is_mutable(it))
                    || changed.contains(&value)
            };
            let reads_writable = matches!(instruction, Instruction::Load { from, .. }
                if !program.never_changes(from));
            if reads_writable || values.any(may_change) {
                changed.extend(results);
                self.instruction(instruction);
            }
        }
    }

    fn exit_or_jump(&mut self, test: Test, to: Label) {
        match test.expression {
            // ptxas does not see through a negated predicate.
            Some(Expression::Compare(how, a, b))
                if test.exits_if && !self.program.type_of(a).is_float() =>
            {
                let opposite = match how {
                    Compare::Equal => Compare::NotEqual,
                    Compare::NotEqual => Compare::Equal,
                    Compare::Less => Compare::LessEqual,
                    Compare::LessEqual => Compare::Less,
                };
                let opcode = comparison(opposite, self.program.type_of(a));
                emit!(self, "{opcode} %test, {}", self.operands([b, a]));
                emit!(self, "@%test bra $L{}", to.0);
            }
            _ => self.jump_if(test.condition, !test.exits_if, to),
        }
        self.jump(test.exit);
    }

    /// ptxas deletes a loop whose results are not used, even one that would never end. So every
    /// round changes `%rounds`, in a way that has no closed form, and the kernel ends by testing it.
    /// It is always odd. Unlike a side effect or a second exit, this lets ptxas unroll the loop.
    pub(super) fn keeping_loops(&mut self, body: impl FnOnce(&mut Self)) {
        emit!(self, "mov.u32 %rounds, 1");
        body(self);
        emit!(self, "setp.eq.u32 %test, %rounds, 0");
        emit!(self, "@%test nanosleep.u32 0");
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub(super) fn place(&mut self, label: Label) {
        self.code += &format!("$L{}:\n", label.0);
    }

    pub(super) fn jump(&mut self, to: Label) {
        emit!(self, "bra $L{}", to.0);
    }

    fn jump_if(&mut self, condition: Value, is: bool, to: Label) {
        emit!(self, "@{}{} bra $L{}", if is { "" } else { "!" }, self.operand(condition), to.0);
    }
}
