//! The divisions that ptxas would do slowly: of `f32`s, and of integers by a constant. Integers use
//! Granlund and Montgomery's method, from "Division by Invariant Integers using Multiplication".

use super::Emitter;
use super::operand::{number_type, register_type};
use crate::ir::{Constant, Register, Value};

/// One instruction, on the [`Slot`]s.
#[derive(Clone, Copy)]
struct Step(Opcode, Slot, Slot, Slot);

#[derive(Clone, Copy)]
enum Opcode {
    Add,
    Subtract,
    MultiplyHigh,
    ShiftRight,
}

#[derive(Clone, Copy)]
enum Slot {
    Dividend,
    Quotient,
    Scratch,
    /// The bits of a number of the dividend's type.
    Number(u64),
    Shift(u32),
}

fn steps(Constant { ty, bits }: Constant) -> Vec<Step> {
    use {Opcode::*, Slot::*};
    let n = ty.bits();
    let is_negative = ty.is_signed() && bits >> (n - 1) == 1;
    let size = if is_negative { (1 << n) - u128::from(bits) } else { bits.into() };
    let log = size.next_power_of_two().ilog2();
    if ty.is_signed() {
        let shift = log.saturating_sub(1);
        let multiplier = (1 << (n + shift)) / size + 1;
        let (left, right) = if is_negative { (Scratch, Quotient) } else { (Quotient, Scratch) };
        vec![
            Step(MultiplyHigh, Quotient, Dividend, Number(multiplier as u64)),
            Step(Add, Quotient, Quotient, Dividend),
            Step(ShiftRight, Quotient, Quotient, Shift(shift)),
            Step(ShiftRight, Scratch, Dividend, Shift(n - 1)),
            Step(Subtract, Quotient, left, right),
        ]
    } else if size.is_power_of_two() {
        vec![Step(ShiftRight, Quotient, Dividend, Shift(log))]
    } else {
        let multiplier = (((1 << log) - size) << n) / size + 1;
        vec![
            Step(MultiplyHigh, Scratch, Dividend, Number(multiplier as u64)),
            Step(Subtract, Quotient, Dividend, Scratch),
            Step(ShiftRight, Quotient, Quotient, Shift(1)),
            Step(Add, Quotient, Quotient, Scratch),
            Step(ShiftRight, Quotient, Quotient, Shift(log - 1)),
        ]
    }
}

impl Emitter<'_> {
    /// `div.rn` branches to a slow path. `div.full` does not, but is often inexact even where the
    /// quotient is an integer, so a step of Newton's method corrects it.
    pub(super) fn divide_floats(&mut self, to: Register, dividend: Value, divisor: Value) {
        let [to, dividend, divisor] = [to.into(), dividend, divisor].map(|it| self.operand(it));
        emit!(self, "div.full.f32 %quotient32, {dividend}, {divisor}");
        emit!(self, "neg.f32 %scratch32, %quotient32");
        emit!(self, "fma.rn.f32 %error, %scratch32, {divisor}, {dividend}");
        emit!(self, "rcp.approx.ftz.f32 %scratch32, {divisor}");
        emit!(self, "mul.rn.f32 %error, %error, %scratch32");
        // The correction is left out if the quotient is zero, or if either is not finite.
        emit!(self, "abs.f32 %scratch32, %error");
        emit!(self, "abs.f32 {to}, %quotient32");
        emit!(self, "setp.lt.f32 %test, %scratch32, {to}");
        emit!(self, "@%test add.rn.f32 %quotient32, %quotient32, %error");
        emit!(self, "mov.b32 {to}, %quotient32");
    }

    pub(super) fn divide(&mut self, to: Register, dividend: Value, divisor: Constant) {
        let quotient = self.quotient(dividend, divisor);
        emit!(self, "mov.{} {}, {quotient}", register_type(divisor.ty), self.operand(to));
    }

    pub(super) fn remainder(&mut self, to: Register, dividend: Value, divisor: Constant) {
        let Constant { ty, bits } = divisor;
        if !ty.is_signed() && bits.is_power_of_two() {
            let operands = self.operands([to.into(), dividend, ty.with_bits(bits - 1)]);
            return emit!(self, "and.{} {operands}", register_type(ty));
        }
        let (quotient, to) = (self.quotient(dividend, divisor), self.operand(to));
        let rest = self.operands([ty.with_bits(bits.wrapping_neg()), dividend]);
        emit!(self, "mad.lo.{} {to}, {quotient}, {rest}", number_type(ty));
    }

    /// Gives the register that then holds it.
    fn quotient(&mut self, dividend: Value, divisor: Constant) -> String {
        let ty = divisor.ty;
        let name = |this: &Self, slot| match slot {
            Slot::Dividend => this.operand(dividend),
            Slot::Quotient => format!("%quotient{}", ty.bits()),
            Slot::Scratch => format!("%scratch{}", ty.bits()),
            Slot::Number(bits) => this.operand(ty.with_bits(bits)),
            Slot::Shift(amount) => amount.to_string(),
        };
        for Step(opcode, to, a, b) in steps(divisor) {
            let opcode = match opcode {
                Opcode::Add => "add",
                Opcode::Subtract => "sub",
                Opcode::MultiplyHigh => "mul.hi",
                Opcode::ShiftRight => "shr",
            };
            let operands = [to, a, b].map(|slot| name(self, slot)).join(", ");
            emit!(self, "{opcode}.{} {operands}", number_type(ty));
        }
        name(self, Slot::Quotient)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Type;

    /// The number of this type that has the low bits of `number`.
    fn wrap(ty: Type, number: i128) -> i128 {
        let unused = 128 - ty.bits();
        let top = number << unused;
        if ty.is_signed() { top >> unused } else { (top as u128 >> unused) as i128 }
    }

    fn run(ty: Type, dividend: i128, divisor: i128) -> i128 {
        let Value::Constant(divisor) = ty.with_bits(divisor as u64) else { unreachable!() };
        let (mut quotient, mut scratch) = (0, 0);
        for Step(opcode, to, a, b) in steps(divisor) {
            let [a, b] = [a, b].map(|slot| match slot {
                Slot::Dividend => dividend,
                Slot::Quotient => quotient,
                Slot::Scratch => scratch,
                Slot::Number(bits) => wrap(ty, bits.into()),
                Slot::Shift(amount) => amount.into(),
            });
            let result = match opcode {
                Opcode::Add => a + b,
                Opcode::Subtract => a - b,
                Opcode::MultiplyHigh => a.wrapping_mul(b) >> ty.bits(),
                Opcode::ShiftRight => a >> b,
            };
            *if matches!(to, Slot::Quotient) { &mut quotient } else { &mut scratch } =
                wrap(ty, result);
        }
        quotient
    }

    #[test]
    fn the_steps_divide() {
        let mut random = fastrand::Rng::with_seed(1);
        for ty in [Type::U32, Type::I32, Type::U64, Type::I64] {
            let edges = (0..ty.bits()).flat_map(|log| [-1, 0, 1].map(|step| (1 << log) + step));
            let others = (0..100).map(|_| i128::from(random.u64(..) >> random.u32(..64)));
            let numbers = edges.chain(others).flat_map(|it| [it, -it]).map(|it| wrap(ty, it));
            let numbers = Vec::from_iter(numbers);
            for &divisor in numbers.iter().filter(|&&it| it != 0) {
                for &dividend in &numbers {
                    let expected = wrap(ty, dividend / divisor);
                    assert_eq!(run(ty, dividend, divisor), expected, "{dividend} / {divisor}");
                }
            }
        }
    }
}
