//! Refuses a barrier that only some of a work group's items may reach.
//!
//! As in WGSL's own analysis, a barrier needs uniform control flow, that needs uniform conditions,
//! and a value needs uniform operands and control flow. This follows those needs back from each
//! barrier, each once, until it meets something that differs from item to item. It accepts more than
//! WGSL does, since it sees through calls and tells a vector's components apart.

mod flow;

use naga::Span;
use rustc_hash::FxHashSet;

use crate::error::{Diagnostic, ErrorKind};
use crate::ir::{Input, Instruction, Program, Space, Value};
use crate::limits;
use flow::{ControlId, Flow, ListId, Position, Variable};

pub fn check(program: &Program) -> Result<(), Diagnostic> {
    let flow = Flow::new(program);
    let mut search = Search {
        program,
        flow: &flow,
        seen: FxHashSet::default(),
        pending: Vec::new(),
        condition: Span::UNDEFINED,
        steps: 0,
    };
    for node in &flow.nodes {
        if let Instruction::Barrier(span) = *node.instruction {
            search.barrier(span, node.control)?;
        }
    }
    Ok(())
}

/// Something that must be uniform.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    Control(ControlId),
    /// All that an instruction depends on.
    Instruction(Position),
    /// A variable, after an instruction that assigns it or holds one that does.
    After(Variable, Position),
    /// A variable, at the start of a list.
    AtStart(Variable, ListId),
    /// Something that is not uniform.
    Impossible,
}

struct Search<'a> {
    program: &'a Program,
    flow: &'a Flow<'a>,
    seen: FxHashSet<Need>,
    /// Each with its `condition`.
    pending: Vec<(Need, Span)>,
    /// The first condition on the way from the barrier to the need in hand.
    condition: Span,
    steps: usize,
}

impl Search<'_> {
    fn barrier(&mut self, barrier: Span, control: ControlId) -> Result<(), Diagnostic> {
        self.condition = Span::UNDEFINED;
        self.need(Need::Control(control));
        while let Some((need, condition)) = self.pending.pop() {
            self.condition = condition;
            match need {
                Need::Control(control) => self.control(control),
                Need::Instruction(at) => self.instruction(at),
                Need::After(variable, at) => self.after(variable, at),
                Need::AtStart(variable, list) => self.at_start(variable, list),
                Need::Impossible => {
                    let message = "a barrier must be in uniform control flow";
                    return Err(Diagnostic::new(ErrorKind::Invalid, message)
                        .label(barrier, "some of a work group's items may not reach this")
                        .label(condition, "this condition is not uniform"));
                }
            }
            if self.steps > limits::UNIFORMITY_STEPS {
                let what = "steps to show that its barriers are uniform";
                return Err(Diagnostic::over_limit(limits::UNIFORMITY_STEPS, what).or_at(barrier));
            }
        }
        Ok(())
    }

    fn need(&mut self, need: Need) {
        self.steps += 1;
        if self.seen.insert(need) {
            self.pending.push((need, self.condition));
        }
    }

    fn control(&mut self, control: ControlId) {
        let control = self.flow.control(control);
        control.joins.iter().for_each(|&it| self.need(Need::Control(it)));
        control.branch.into_iter().for_each(|it| self.need(Need::Instruction(it)));
    }

    fn instruction(&mut self, at: Position) {
        let node = self.flow.node(at);
        match node.instruction {
            Instruction::If { span, .. } if !self.condition.is_defined() => self.condition = *span,
            Instruction::Load { from, between_barriers, .. } => {
                match self.program.memory(from.memory).space {
                    Space::Value | Space::Constant(_) | Space::Buffer { read_only: true, .. } => {}
                    Space::Workgroup if *between_barriers => {}
                    Space::Workgroup | Space::Buffer { .. } => self.need(Need::Impossible),
                    Space::Private => self.before(Variable::Memory(from.memory), at),
                }
            }
            Instruction::Atomic { .. } => self.need(Need::Impossible),
            Instruction::Ballot { .. } | Instruction::Shuffle { .. } => self.need(Need::Impossible),
            Instruction::Assign(..) | Instruction::Store { .. } | Instruction::Discard(_) => {}
            Instruction::If { .. } | Instruction::Loop(_) | Instruction::Block(..) => {}
            Instruction::Subgroup(_) | Instruction::Exit(_) | Instruction::Barrier(_) => {}
            Instruction::ReportIndex { .. } => {}
        }
        // What an `if` is nested in is needed by its arms, so that it is blamed for its own faults.
        if !matches!(node.instruction, Instruction::If { .. }) {
            self.need(Need::Control(node.control));
        }
        node.instruction.operands().into_iter().for_each(|it| self.value(it, at));
    }

    fn value(&mut self, value: Value, at: Position) {
        match value {
            Value::Constant(_) => {}
            Value::Input(Input::GroupId(_) | Input::GroupCount(_)) => {}
            Value::Input(Input::Length(_) | Input::SubgroupCount) => {}
            Value::Input(Input::LocalId(_) | Input::Lane | Input::SubgroupId) => {
                self.need(Need::Impossible);
            }
            Value::Register(register) if self.program.is_mutable(register) => {
                self.before(Variable::Register(register), at);
            }
            Value::Register(register) => {
                let assignment = self.flow.last_assignment(Variable::Register(register), at);
                self.need(assignment.map_or(Need::Impossible, Need::Instruction));
            }
        }
    }

    fn before(&mut self, variable: Variable, at: Position) {
        self.within(variable, self.flow.node(at).list, at);
    }

    fn at_end(&mut self, variable: Variable, list: ListId) {
        if self.flow.list(list).falls_through {
            self.within(variable, list, self.flow.list(list).end);
        }
    }

    /// Skips back, in one step, over all of a list's instructions that leave the variable alone.
    fn within(&mut self, variable: Variable, list: ListId, before: Position) {
        let assignment = self.flow.last_assignment(variable, before);
        self.need(match assignment.and_then(|it| self.flow.list(list).holder_of(it)) {
            Some(holder) => Need::After(variable, holder),
            None => Need::AtStart(variable, list),
        });
    }

    fn after(&mut self, variable: Variable, at: Position) {
        let node = self.flow.node(at);
        node.bodies.iter().flatten().for_each(|&body| self.at_end(variable, body));
        if let Instruction::Block(label, _) = *node.instruction {
            self.flow.exits(label).iter().for_each(|&exit| self.before(variable, exit));
        } else if let Instruction::Store { .. } = node.instruction {
            // It leaves the rest of the memory as it was.
            self.before(variable, at);
        }
        if node.bodies[0].is_none() {
            self.need(Need::Instruction(at));
        }
    }

    fn at_start(&mut self, variable: Variable, list: ListId) {
        let Some(parent) = self.flow.list(list).parent else {
            // It was never assigned, so it may hold anything.
            return self.need(Need::Impossible);
        };
        self.before(variable, parent);
        if let Instruction::Loop(_) = self.flow.node(parent).instruction {
            self.at_end(variable, list);
        }
    }
}
