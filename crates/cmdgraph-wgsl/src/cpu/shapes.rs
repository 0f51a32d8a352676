//! Divergence analysis: how values differ between items that run together, and where only some of
//! those items are active. The items are a whole work group, or neighbours in SIMD lanes.
//!
//! Items that take different ways wait for each other at the end of the `If`'s arm, or of the
//! `Block` that they have left. A shape is true of the items that are active.

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::Outline;
use super::rows::Known;
use crate::SUBGROUP_SIZE;
use crate::ir::{
    Address, Axis, Binary, Expression, Input, Instruction, Label, Program, Register, Space, Type,
    Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Each item has `stride` more than the last, with wrapping. Only 32-bit integers have a stride
    /// other than zero. The first item's value ends in at least `zeros` zero bits.
    Linear {
        stride: u32,
        zeros: u32,
    },
    Varying,
}

impl Shape {
    pub const UNIFORM: Self = Self::Linear { stride: 0, zeros: 0 };

    pub fn stride(self) -> Option<u32> {
        match self {
            Self::Linear { stride, .. } => Some(stride),
            Self::Varying => None,
        }
    }

    pub fn is_uniform(self) -> bool {
        self.stride() == Some(0)
    }

    /// What is true of both.
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Linear { stride, zeros }, Self::Linear { zeros: others, .. })
                if other.stride() == Some(stride) =>
            {
                // A counter that halves would otherwise take a pass for each bit.
                Self::Linear { stride, zeros: zeros.min(others).min(SUBGROUP_SIZE.ilog2()) }
            }
            _ => Self::Varying,
        }
    }
}

/// The items that run together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Items {
    Group,
    /// This many neighbours along x: a whole row, or a power of two that divides one.
    Lanes(u32),
}

impl Items {
    /// The shape of what is not a register.
    pub fn shape_of(self, program: &Program, value: Value) -> Shape {
        let input = match value {
            Value::Input(input) => input,
            Value::Constant(constant) => {
                return Shape::Linear { stride: 0, zeros: (constant.bits as u32).trailing_zeros() };
            }
            Value::Register(_) => return Shape::UNIFORM,
        };
        match (input, self) {
            (Input::GroupId(_) | Input::GroupCount(_), _) => Shape::UNIFORM,
            (Input::Length(_) | Input::SubgroupCount, _) => Shape::UNIFORM,
            (Input::LocalId(_) | Input::Lane | Input::SubgroupId, Self::Group) => Shape::Varying,
            (Input::LocalId(Axis::Y | Axis::Z), _) => Shape::UNIFORM,
            (Input::LocalId(Axis::X), Self::Lanes(count)) if count == program.group_size[0] => {
                Shape::Linear { stride: 1, zeros: u32::BITS }
            }
            (Input::Lane | Input::SubgroupId, Self::Lanes(count))
                if !SUBGROUP_SIZE.is_multiple_of(count) =>
            {
                Shape::Varying
            }
            (Input::LocalId(Axis::X) | Input::Lane, Self::Lanes(count)) => {
                Shape::Linear { stride: 1, zeros: count.trailing_zeros() }
            }
            (Input::SubgroupId, _) => Shape::UNIFORM,
        }
    }

    /// The shape of a result. If it is linear, the expression gives the first item's result from
    /// the first item's operands.
    pub fn result(self, ty: Type, expression: Expression, of: impl Fn(Value) -> Shape) -> Shape {
        let linear = match expression {
            Expression::Copy(a) => return of(a),
            _ if !matches!(ty, Type::U32 | Type::I32) => None,
            Expression::Bitcast(a) if !of(a).is_uniform() => return of(a),
            Expression::Binary(operation, a, b) => self.linear(operation, [a, b], [of(a), of(b)]),
            _ => None,
        };
        let is_uniform = || expression.operands().into_iter().all(|it| of(it).is_uniform());
        linear.unwrap_or_else(|| if is_uniform() { Shape::UNIFORM } else { Shape::Varying })
    }

    fn linear(self, operation: Binary, values: [Value; 2], shapes: [Shape; 2]) -> Option<Shape> {
        let [Shape::Linear { stride, zeros }, Shape::Linear { stride: step, zeros: others }] =
            shapes
        else {
            return None;
        };
        let [a, b] = values.map(|it| it.bits().map(|bits| bits as u32));
        // Whether the items differ only in this many low bits, by their own numbers.
        let differ_within = |bits: u32| match self {
            Self::Lanes(count) => stride == 1 && u64::from(count) <= 1 << bits.min(zeros),
            Self::Group => false,
        };
        let (stride, zeros) = match (operation, a, b) {
            (Binary::Add, ..) => (stride.wrapping_add(step), zeros.min(others)),
            (Binary::Subtract, ..) => (stride.wrapping_sub(step), zeros.min(others)),
            (Binary::Multiply, Some(a), _) => (step.wrapping_mul(a), zeros + others),
            (Binary::Multiply, _, Some(b)) => (stride.wrapping_mul(b), zeros + others),
            (Binary::ShiftLeft, _, Some(b)) => (stride.wrapping_shl(b), zeros + b % u32::BITS),
            (Binary::ShiftRight, _, Some(b)) if differ_within(b) => (0, 0),
            (Binary::And, _, Some(b)) if differ_within(b.trailing_ones()) => (1, zeros),
            (Binary::And, _, Some(b)) if differ_within(b.trailing_zeros()) => (0, others),
            _ => return None,
        };
        Some(Shape::Linear { stride, zeros: zeros.min(u32::BITS) })
    }
}

/// What is known of control flow at an instruction.
#[derive(Clone, Copy, Default)]
pub struct Control {
    /// Some items may be waiting elsewhere.
    pub is_masked: bool,
    /// Likewise, at the end of its first body.
    pub ends_masked: bool,
    /// It is an `If` whose condition varies, an `Exit` that may leave items behind in its block, or
    /// a `Block` with such an exit.
    pub diverges: bool,
}

pub struct Shapes {
    items: Items,
    pub outline: Outline,
    /// By position.
    pub controls: Vec<Control>,
    registers: FxHashMap<Register, Shape>,
    /// Those that are assigned while waiting items may still need the old value.
    merged: FxHashSet<Register>,
    /// Those that are assigned while any items may be waiting.
    masked: FxHashSet<Register>,
}

/// Real kernels need a few. After this many, all that is in doubt is taken to vary.
const MOST_PASSES: usize = 12;

impl Shapes {
    /// A register that `body` does not assign is taken to be uniform.
    pub fn new(program: &Program, body: &[Instruction], items: Items, known: &Known) -> Self {
        let outline = Outline::new(body);
        let controls = vec![Control::default(); outline.nodes.len()];
        let (registers, merged, masked) = Default::default();
        let shapes = Self { items, outline, controls, registers, merged, masked };
        let (open, left_at) = Default::default();
        let mut pass = Pass {
            program,
            known,
            shapes,
            position: 0,
            open,
            left_at,
            has_changed: true,
            gives_up: false,
        };
        let mut passes = 0;
        while pass.has_changed {
            (pass.position, pass.has_changed, pass.gives_up) = (0, false, passes >= MOST_PASSES);
            pass.list(body);
            passes += 1;
        }
        pass.shapes
    }

    pub fn of(&self, program: &Program, value: impl Into<Value>) -> Shape {
        match value.into() {
            Value::Register(it) if let Some(&shape) = self.registers.get(&it) => shape,
            value => self.items.shape_of(program, value),
        }
    }

    /// Whether all the active items would touch the same bytes, or none.
    pub fn is_one_address(&self, program: &Program, address: &Address) -> bool {
        program.memory(address.memory).space != Space::Private
            && address.operands().all(|it| self.of(program, it).is_uniform())
    }

    pub fn is_merged(&self, register: Register) -> bool {
        self.merged.contains(&register)
    }

    /// Whether every item gives a register the same values, in the same order.
    pub fn is_shared(&self, program: &Program, register: Register) -> bool {
        self.of(program, register).is_uniform() && !self.masked.contains(&register)
    }
}

struct Pass<'a> {
    program: &'a Program,
    known: &'a Known,
    shapes: Shapes,
    position: usize,
    /// Where items could be waiting, innermost last.
    open: Vec<Point>,
    /// For a `Block`'s position, the position after which items may be waiting at its end.
    left_at: FxHashMap<usize, usize>,
    has_changed: bool,
    gives_up: bool,
}

/// The end of a `Block`, or of an arm of an `If` that diverges.
#[derive(Clone, Copy)]
struct Point {
    label: Option<Label>,
    /// The instruction's position.
    start: usize,
    end: usize,
}

impl Pass<'_> {
    fn of(&self, value: Value) -> Shape {
        self.shapes.of(self.program, value)
    }

    fn nearest_waiting(&self) -> Option<Point> {
        let is_left =
            |it: &Point| self.left_at.get(&it.start).is_some_and(|&it| it < self.position);
        self.open.iter().copied().rfind(|it| it.label.is_none() || self.gives_up || is_left(it))
    }

    /// Gives whether its end is masked.
    fn list(&mut self, instructions: &[Instruction]) -> bool {
        let mut waiting = self.nearest_waiting();
        for instruction in instructions {
            let position = self.position;
            self.position += 1;
            let (mut diverges, mut ends_masked) = (false, false);
            match *instruction {
                Instruction::If { condition, ref then, ref otherwise, .. } => {
                    diverges = !self.of(condition).is_uniform();
                    let mut arm = |arm| match diverges {
                        true => self.until(None, position, arm),
                        false => self.list(arm),
                    };
                    ends_masked = arm(then);
                    arm(otherwise);
                }
                Instruction::Block(label, ref body) => {
                    self.until(Some(label), position, body);
                    diverges = self.left_at.contains_key(&position);
                }
                Instruction::Loop(ref body) => ends_masked = self.list(body),
                Instruction::Exit(label) => diverges = self.exit(label, position, waiting),
                _ => {
                    for &register in instruction.results() {
                        self.assign(register, self.result(instruction, register), waiting);
                    }
                }
            }
            let is_masked = waiting.is_some();
            self.shapes.controls[position] = Control { is_masked, ends_masked, diverges };
            if self.position > position + 1 {
                waiting = self.nearest_waiting();
            }
        }
        waiting.is_some()
    }

    fn until(&mut self, label: Option<Label>, start: usize, body: &[Instruction]) -> bool {
        let nodes = &self.shapes.outline.nodes;
        let end = if body.is_empty() { self.position } else { nodes[self.position].list_end };
        self.open.push(Point { label, start, end });
        let ends_masked = self.list(body);
        self.open.pop();
        ends_masked
    }

    /// Gives whether it diverges.
    fn exit(&mut self, label: Label, position: usize, waiting: Option<Point>) -> bool {
        let block = self.open.iter().rfind(|it| it.label == Some(label)).map_or(0, |it| it.start);
        let diverges = waiting.is_some_and(|it| it.start > block);
        if diverges {
            let from = self.shapes.outline.outermost_loop(position, block).unwrap_or(position);
            let earliest = self.left_at.entry(block).or_insert(usize::MAX);
            self.has_changed |= from < *earliest && from < position && !self.gives_up;
            *earliest = from.min(*earliest);
        }
        diverges
    }

    fn result(&self, instruction: &Instruction, to: Register) -> Shape {
        let (program, items) = (self.program, self.shapes.items);
        match *instruction {
            _ if self.known.value(to.into()).is_some() => Shape::UNIFORM,
            _ if self.gives_up && program.is_mutable(to) => Shape::Varying,
            Instruction::Assign(_, it) => items.result(program.type_of(to), it, |it| self.of(it)),
            Instruction::Load { ref from, between_barriers, .. }
                if self.shapes.is_one_address(program, from)
                    // Lanes read at one time. A group's items take turns.
                    && (items != Items::Group || between_barriers || program.never_changes(from)) =>
            {
                Shape::UNIFORM
            }
            _ => Shape::Varying,
        }
    }

    fn assign(&mut self, register: Register, mut shape: Shape, waiting: Option<Point>) {
        if let Some(point) = waiting {
            self.shapes.masked.insert(register);
            if self.may_be_live(register, point) && self.known.value(register.into()).is_none() {
                self.shapes.merged.insert(register);
                shape = Shape::Varying;
            }
        }
        let old = self.shapes.registers.get(&register).copied();
        let new = old.filter(|&old| old != shape).map_or(shape, |old| old.meet(shape));
        self.shapes.registers.insert(register, new);
        // Only a mutable register can have been read already.
        self.has_changed |= old != Some(new) && self.program.is_mutable(register);
    }

    fn may_be_live(&self, register: Register, at: Point) -> bool {
        let (outline, mentions) = (&self.shapes.outline, self.shapes.outline.mentions[&register]);
        let is_assigned_first = !self.program.is_mutable(register) || outline.is_scoped(register);
        let born = if is_assigned_first { mentions.first.position } else { 0 };
        mentions.last >= at.end
            || born < at.start && outline.outermost_loop(at.start, born).is_some()
    }
}

impl Program {
    /// Whether a load is safe, and gives the same, at any time.
    pub(super) fn is_invariant(&self, address: &Address) -> bool {
        self.never_changes(address) && address.indexes.is_empty() && address.in_range == Value::TRUE
    }
}
