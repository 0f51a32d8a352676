//! Arithmetic and conversions.

use super::Emitter;
use super::operand::{number_type, register_type};
use crate::ir::{Binary, Compare, Expression, Register, Type, Unary, Value};

impl Emitter<'_> {
    pub(super) fn assign(&mut self, to: Register, expression: Expression) {
        let ty = self.program.type_of(to);
        let (opcode, operands) = match expression {
            Expression::Copy(a) | Expression::Bitcast(a) => return self.copy(to, a),
            Expression::Unary(operation, a) => return self.unary(to, operation, a),
            Expression::Convert(a) => {
                return self.apply(&conversion(self.program.type_of(a), ty), to, a);
            }
            Expression::Binary(Binary::Divide, a, Value::Constant(b)) if !ty.is_float() => {
                return self.divide(to, a, b);
            }
            Expression::Binary(Binary::Divide, a, b) if ty == Type::F32 => {
                return self.divide_floats(to, a, b);
            }
            Expression::Binary(Binary::Remainder, a, Value::Constant(b)) => {
                return self.remainder(to, a, b);
            }
            Expression::Binary(operation, a, b) => (binary(operation, ty), vec![a, b]),
            Expression::Compare(how, a, b) => {
                (comparison(how, self.program.type_of(a)), vec![a, b])
            }
            Expression::Select { condition, then, otherwise } => {
                (format!("selp.{}", number_type(ty)), vec![then, otherwise, condition])
            }
            Expression::MulAdd(a, b, c) => (format!("fma.rn.{}", number_type(ty)), vec![a, b, c]),
        };
        emit!(self, "{opcode} {}, {}", self.operand(to), self.operands(operands));
    }

    pub(super) fn copy(&mut self, to: Register, value: Value) {
        let ty = register_type(self.program.type_of(to));
        emit!(self, "mov.{ty} {}", self.operands([to.into(), value]));
    }

    fn apply(&mut self, opcode: &str, to: Register, a: Value) {
        let a = self.in_register(a);
        emit!(self, "{opcode} {}, {a}", self.operand(to));
    }

    /// Each `approx` form is within the error that WGSL allows.
    fn unary(&mut self, to: Register, operation: Unary, a: Value) {
        let ty = number_type(self.program.type_of(a));
        let opcode = match operation {
            Unary::Negate => format!("neg.{ty}"),
            Unary::Abs => format!("abs.{ty}"),
            Unary::Floor => format!("cvt.rmi.{ty}.{ty}"),
            Unary::Ceil => format!("cvt.rpi.{ty}.{ty}"),
            Unary::Trunc => format!("cvt.rzi.{ty}.{ty}"),
            Unary::Round => format!("cvt.rni.{ty}.{ty}"),
            Unary::Sqrt if ty == "f32" => "sqrt.approx.f32".into(),
            Unary::Sqrt => format!("sqrt.rn.{ty}"),
            Unary::InverseSqrt => format!("rsqrt.approx.{ty}"),
            Unary::Exp2 => format!("ex2.approx.{ty}"),
            Unary::Log2 => format!("lg2.approx.{ty}"),
            Unary::Sin => format!("sin.approx.{ty}"),
            Unary::Cos => format!("cos.approx.{ty}"),
            Unary::ToHalf => "cvt.rn.f16.f32".into(),
            Unary::FromHalf => "cvt.f32.f16".into(),
            Unary::CountOnes => return self.count("popc", to, a),
            Unary::LeadingZeros => return self.count("clz", to, a),
        };
        self.apply(&opcode, to, a);
    }

    /// PTX gives a count of bits in 32 bits, whatever it counts in.
    fn count(&mut self, opcode: &str, to: Register, a: Value) {
        if self.program.type_of(a).bits() == 32 {
            return self.apply(&format!("{opcode}.b32"), to, a);
        }
        let a = self.in_register(a);
        emit!(self, "{opcode}.b64 %scratch32, {a}");
        emit!(self, "cvt.u64.u32 {}, %scratch32", self.operand(to));
    }
}

/// ptxas may contract a sum and a product of floats because they name no rounding.
fn binary(operation: Binary, ty: Type) -> String {
    let (number, bits) = (number_type(ty), register_type(ty));
    let (opcode, ty) = match operation {
        Binary::Add => ("add", number),
        Binary::Subtract => ("sub", number),
        Binary::Multiply => (if ty.is_float() { "mul" } else { "mul.lo" }, number),
        Binary::Divide => (if ty.is_float() { "div.rn" } else { "div" }, number),
        Binary::Min => ("min", number),
        Binary::Max => ("max", number),
        Binary::Remainder => ("rem", number),
        Binary::ShiftLeft => ("shl", bits),
        Binary::ShiftRight => ("shr", number),
        Binary::And => ("and", bits),
        Binary::Or => ("or", bits),
        Binary::Xor => ("xor", bits),
    };
    format!("{opcode}.{ty}")
}

pub fn comparison(how: Compare, ty: Type) -> String {
    let how = match how {
        Compare::Equal => "eq",
        Compare::NotEqual if ty.is_float() => "neu",
        Compare::NotEqual => "ne",
        Compare::Less => "lt",
        Compare::LessEqual => "le",
    };
    format!("setp.{how}.{}", number_type(ty))
}

fn conversion(from: Type, to: Type) -> String {
    let rounding = match (from.is_float(), to.is_float()) {
        (false, false) => "",
        (true, false) => ".rzi",
        (true, true) if to.size() >= from.size() => "",
        (_, true) => ".rn",
    };
    format!("cvt{rounding}.{}.{}", number_type(to), number_type(from))
}
