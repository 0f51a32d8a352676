//! Appends instructions to a program. It leaves out what cannot be reached, and folds the constants
//! that decide whether a check is needed. The drivers and Cranelift do the optimizing.

use std::mem;

use naga::Span;

use super::{
    Binary, Compare, Expression, Instruction, Label, Program, Register, RegisterInfo, Type, Unary,
    Value,
};

pub struct Builder {
    pub program: Program,
    /// The innermost open body.
    body: Vec<Instruction>,
    /// Whether control can come to the end of `body`.
    reachable: bool,
    /// For each label, the exits to it.
    exits: Vec<u32>,
    size: usize,
    depth: usize,
}

/// Defines a method for each of some binary operations.
macro_rules! binary_methods {
    ($($method:ident: $operation:ident),*) => {$(
        pub fn $method(&mut self, a: Value, b: Value) -> Value {
            self.binary(Binary::$operation, a, b)
        }
    )*};
}

impl Builder {
    /// Adds to a program's registers and labels. Its bodies are left to [`take`](Self::take).
    pub fn new(program: Program) -> Self {
        let exits = vec![0; program.labels as usize];
        Self { program, body: Vec::new(), reachable: true, exits, size: 0, depth: 0 }
    }

    /// Gives the instructions so far, and starts again.
    pub fn take(&mut self) -> Vec<Instruction> {
        self.reachable = true;
        mem::take(&mut self.body)
    }

    /// The instructions and registers made so far, whether or not they were kept.
    pub fn size(&self) -> usize {
        self.size.max(self.program.registers.len())
    }

    /// The bodies that are open.
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn type_of(&self, value: impl Into<Value>) -> Type {
        self.program.type_of(value)
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.size += 1;
        self.body.extend(self.reachable.then_some(instruction));
    }

    /// A register for one instruction's result.
    pub fn register(&mut self, ty: Type) -> Register {
        self.program.registers.push(RegisterInfo { ty, mutable: false });
        Register(self.program.registers.len() as u32 - 1)
    }

    /// A mutable register.
    pub fn variable(&mut self, ty: Type) -> Register {
        let register = self.register(ty);
        self.program.registers[register.0 as usize].mutable = true;
        register
    }

    pub fn set(&mut self, variable: Register, value: Value) {
        self.push(Instruction::Assign(variable, Expression::Copy(value)));
    }

    /// What a variable holds now, which later assignments leave alone.
    pub fn get(&mut self, variable: Register) -> Value {
        self.compute(self.type_of(variable), Expression::Copy(variable.into()))
    }

    pub fn compute(&mut self, ty: Type, expression: Expression) -> Value {
        let result = self.register(ty);
        self.push(Instruction::Assign(result, expression));
        result.into()
    }

    pub fn unary(&mut self, operation: Unary, a: Value) -> Value {
        let ty = match operation {
            Unary::ToHalf => Type::U16,
            Unary::FromHalf => Type::F32,
            _ => self.type_of(a),
        };
        self.compute(ty, Expression::Unary(operation, a))
    }

    pub fn binary(&mut self, operation: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        let ty = self.type_of(a);
        match (operation, a.bits(), b.bits()) {
            _ if ty.is_float() => {}
            (Add, Some(a), Some(b)) => return ty.with_bits(a.wrapping_add(b)),
            (Multiply, Some(a), Some(b)) => return ty.with_bits(a.wrapping_mul(b)),
            (And, Some(a), Some(b)) => return ty.with_bits(a & b),
            (Xor, Some(a), Some(b)) => return ty.with_bits(a ^ b),
            (Add | Or | ShiftLeft | ShiftRight, _, Some(0)) | (Multiply, _, Some(1)) => return a,
            (Add | Or, Some(0), _) | (And, _, Some(0)) => return b,
            (And, ..) if a == ty.ones() => return b,
            (And, ..) if b == ty.ones() || a == ty.zero() => return a,
            _ => {}
        }
        self.compute(ty, Expression::Binary(operation, a, b))
    }

    binary_methods!(add: Add, sub: Subtract, mul: Multiply, div: Divide, min: Min, max: Max);
    binary_methods!(and: And, or: Or, xor: Xor, shl: ShiftLeft, shr: ShiftRight);

    pub fn not(&mut self, a: Value) -> Value {
        self.xor(a, self.type_of(a).ones())
    }

    pub fn compare(&mut self, how: Compare, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let known = |holds: bool| Type::Bool.with_bits(holds.into());
        match (how, a.bits(), b.bits()) {
            (Compare::Equal, Some(a), Some(b)) if !ty.is_float() => known(a == b),
            (Compare::Less, Some(a), Some(b)) if ty == ty.unsigned() => known(a < b),
            _ => self.compute(Type::Bool, Expression::Compare(how, a, b)),
        }
    }

    pub fn equal(&mut self, a: Value, b: Value) -> Value {
        self.compare(Compare::Equal, a, b)
    }

    pub fn less(&mut self, a: Value, b: Value) -> Value {
        self.compare(Compare::Less, a, b)
    }

    pub fn is_not_zero(&mut self, a: Value) -> Value {
        self.compare(Compare::NotEqual, a, self.type_of(a).zero())
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match (condition, self.type_of(then)) {
            (Value::TRUE, _) => then,
            (Value::FALSE, _) => otherwise,
            (_, Type::Bool) => {
                let unless = self.not(condition);
                let (then, otherwise) = (self.and(condition, then), self.and(unless, otherwise));
                self.or(then, otherwise)
            }
            (_, ty) => self.compute(ty, Expression::Select { condition, then, otherwise }),
        }
    }

    pub fn convert(&mut self, to: Type, a: Value) -> Value {
        match self.type_of(a) {
            from if from.size() == to.size() && from.is_float() == to.is_float() => {
                self.bitcast(to, a)
            }
            _ => self.compute(to, Expression::Convert(a)),
        }
    }

    pub fn bitcast(&mut self, to: Type, a: Value) -> Value {
        match a.bits() {
            _ if self.type_of(a) == to => a,
            Some(bits) => to.with_bits(bits),
            None => self.compute(to, Expression::Bitcast(a)),
        }
    }

    pub fn label(&mut self) -> Label {
        self.exits.push(0);
        self.program.labels += 1;
        Label(self.program.labels - 1)
    }

    pub fn exit(&mut self, label: Label) {
        self.exits[label.0 as usize] += u32::from(self.reachable);
        self.push(Instruction::Exit(label));
        self.reachable = false;
    }

    /// Starts a body. One of the `end_` methods takes the result and closes it.
    pub fn begin(&mut self) -> Outer {
        self.depth += 1;
        Outer { body: mem::take(&mut self.body), reachable: self.reachable }
    }

    /// Closes a body without adding it, as the first arm of an `if`.
    pub fn end(&mut self, outer: Outer) -> Body {
        self.depth -= 1;
        Body {
            instructions: mem::replace(&mut self.body, outer.body),
            falls_through: mem::replace(&mut self.reachable, outer.reachable),
        }
    }

    pub fn end_block(&mut self, outer: Outer, label: Label) {
        let Body { mut instructions, mut falls_through } = self.end(outer);
        let exits = &mut self.exits[label.0 as usize];
        if instructions.pop_if(|it| matches!(it, Instruction::Exit(to) if *to == label)).is_some() {
            *exits -= 1;
            falls_through = true;
        }
        if *exits > 0 {
            self.push(Instruction::Block(label, instructions));
        } else {
            self.body.append(&mut instructions);
            self.reachable = falls_through;
        }
    }

    pub fn end_loop(&mut self, outer: Outer) {
        let body = self.end(outer);
        self.push(Instruction::Loop(body.instructions));
        self.reachable = false;
    }

    pub fn end_subgroup(&mut self, outer: Outer) {
        let body = self.end(outer);
        self.push(Instruction::Subgroup(body.instructions));
    }

    /// Adds an `if` whose arms have been closed with [`end`](Self::end).
    pub fn branch(&mut self, condition: Value, span: Span, then: Body, otherwise: Option<Body>) {
        let goes_on = then.falls_through || otherwise.as_ref().is_none_or(|it| it.falls_through);
        let otherwise = otherwise.map(|it| it.instructions).unwrap_or_default();
        self.push(Instruction::If { condition, span, then: then.instructions, otherwise });
        self.reachable &= goes_on;
    }

    /// Adds an `if` with one arm.
    pub fn when(&mut self, condition: Value, span: Span, then: impl FnOnce(&mut Self)) {
        if condition != Value::FALSE {
            let outer = self.begin();
            then(self);
            let then = self.end(outer);
            self.branch(condition, span, then, None);
        }
    }

    pub fn exit_if(&mut self, condition: Value, span: Span, label: Label) {
        self.when(condition, span, |b| b.exit(label));
    }
}

/// The body that was open before [`Builder::begin`].
#[must_use]
pub struct Outer {
    body: Vec<Instruction>,
    reachable: bool,
}

pub struct Body {
    instructions: Vec<Instruction>,
    falls_through: bool,
}
