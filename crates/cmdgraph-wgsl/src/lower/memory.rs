//! Variables, and moving values between registers and memory.

use naga::Span;

use super::layout::{Kind, Layout, WIDEST_ACCESS};
use super::{Candidate, Lowering, Operand, Pointer, Result, Site, ill_typed};
use crate::error::Diagnostic;
use crate::ir::{
    Address, Atomic, Binary, Compare, Instruction, Memory, MemoryId, Space, Type, Unary, Update,
    Value,
};
use crate::{Scalar, limits};

/// A longer array is copied or zeroed by a loop.
const MOST_UNROLLED: u32 = 8;

impl Lowering<'_> {
    pub(super) fn add_memory(&mut self, memory: Memory) -> MemoryId {
        self.b.program.memories.push(memory);
        MemoryId(self.b.program.memories.len() as u32 - 1)
    }

    /// Makes a variable that holds `value`, or zero.
    pub(super) fn declare(
        &mut self,
        layout: &Layout,
        site: Site,
        value: Option<Operand>,
    ) -> Result<Pointer> {
        let variable = self.allocate(layout, site)?;
        self.store(&variable, layout, &value.unwrap_or_else(|| Operand::zero(layout)))?;
        Ok(variable)
    }

    /// Makes a variable that must be stored to before it is read.
    pub(super) fn allocate(&mut self, layout: &Layout, site: Site) -> Result<Pointer> {
        let Some(scalars) = &layout.scalars else {
            return Ok(Pointer::Memory(self.private_memory(layout, site)?));
        };
        let registers = scalars.iter().map(|it| self.b.variable(it.register_type())).collect();
        Ok(Pointer::Registers(vec![Candidate { is_chosen: Value::TRUE, registers }]))
    }

    fn private_memory(&mut self, layout: &Layout, site: Site) -> Result<Address> {
        if !self.private_memories.contains_key(&site) {
            self.private_bytes += layout.size;
            if self.private_bytes > limits::PRIVATE_BYTES {
                let what = "bytes of arrays for each item";
                return Err(Diagnostic::over_limit(limits::PRIVATE_BYTES, what));
            }
            let memory = Memory { space: Space::Private, size: layout.size, align: layout.align };
            let memory = self.add_memory(memory);
            self.private_memories.insert(site, memory);
        }
        Ok(Address::of(self.private_memories[&site]))
    }

    /// Gives a value an address: in constant memory if it can, and else in the memory for `site`.
    pub(super) fn put_in_memory(
        &mut self,
        value: &Operand,
        layout: &Layout,
        site: Site,
    ) -> Result<Address> {
        let over = || Diagnostic::over_limit(limits::CONSTANT_BYTES, "bytes of constant arrays");
        if layout.size > limits::CONSTANT_BYTES {
            return Err(over());
        }
        let mut bytes = vec![0; layout.size as usize];
        self.steps += bytes.len() / size_of::<u64>();
        if !self.write_constant(&mut bytes, layout, value)? {
            let copy = self.private_memory(layout, site)?;
            self.store(&Pointer::Memory(copy.clone()), layout, value)?;
            return Ok(copy);
        }
        if let Some(&memory) = self.constant_memories.get(&bytes) {
            return Ok(Address::of(memory));
        }
        self.constant_bytes += layout.size;
        if self.constant_bytes > limits::CONSTANT_BYTES {
            return Err(over());
        }
        // Another type with the same bytes may share it.
        let (space, align) = (Space::Constant(bytes.clone()), WIDEST_ACCESS);
        let memory = self.add_memory(Memory { space, size: layout.size, align });
        self.constant_memories.insert(bytes, memory);
        Ok(Address::of(memory))
    }

    /// Writes a value into zeroed bytes. It gives `false` if the value is not constant.
    fn write_constant(&mut self, to: &mut [u8], layout: &Layout, value: &Operand) -> Result<bool> {
        self.step()?;
        match (value, &layout.kind) {
            (Operand::Zero, _) => {}
            (Operand::Stored(_) | Operand::Pointer(_), _) => return Ok(false),
            (Operand::Scalars(values), &Kind::Scalar(scalar)) => {
                let Some(mut bits) = values[0].bits() else { return Ok(false) };
                if scalar == Scalar::F16 {
                    bits = half::f16::from_f32(f32::from_bits(bits as u32)).to_bits().into();
                }
                let size = scalar.size() as usize;
                to[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            (Operand::Scalars(_) | Operand::Parts(_), _) => {
                for (index, part) in (0..).zip(layout.parts()) {
                    let value = self.part(value, layout, index);
                    if !self.write_constant(&mut to[part.offset as usize..], part.layout, &value)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// What a pointer points to now. `site` is for the copy, if that must be in memory.
    pub(super) fn load(&mut self, from: &Pointer, layout: &Layout, site: Site) -> Result<Operand> {
        let address = match from {
            Pointer::Memory(address) => address,
            Pointer::Registers(candidates) => {
                let mut values = Operand::zero(layout).into_scalars()?;
                for Candidate { is_chosen, registers } in candidates {
                    for (value, &register) in values.iter_mut().zip(registers) {
                        let held = self.b.get(register);
                        *value = self.b.select(*is_chosen, held, *value);
                    }
                }
                return Ok(Operand::Scalars(values));
            }
        };
        if let (&Kind::Atomic(scalar), false) = (&layout.kind, self.between_barriers) {
            return Ok(Operand::Scalars(vec![self.atomic(address, scalar, Atomic::Load)]));
        }
        let value = self.read(address.clone(), layout);
        if layout.scalars.is_some() || self.b.program.never_changes(address) {
            return Ok(value);
        }
        let copy = self.private_memory(layout, site)?;
        self.store(&Pointer::Memory(copy.clone()), layout, &value)?;
        Ok(Operand::Stored(copy))
    }

    /// The value at an address. One that is too large for registers is left there.
    pub(super) fn read(&mut self, from: Address, layout: &Layout) -> Operand {
        let Some(scalars) = &layout.scalars else { return Operand::Stored(from) };
        let mut values = Vec::with_capacity(scalars.len());
        for Run { offset, scalar, count } in runs(layout) {
            let to: Vec<_> = (0..count).map(|_| self.b.register(scalar.memory_type())).collect();
            let (from, between_barriers) = (from.plus(offset), self.between_barriers);
            self.b.push(Instruction::Load { to: to.clone(), from, between_barriers });
            values.extend(to.into_iter().map(|it| self.widen(scalar, it.into())));
        }
        Operand::Scalars(values)
    }

    pub(super) fn store(&mut self, to: &Pointer, layout: &Layout, value: &Operand) -> Result<()> {
        match (to, value, &layout.kind) {
            (Pointer::Registers(candidates), Operand::Scalars(values), _) => {
                for Candidate { is_chosen, registers } in candidates {
                    for (&register, &value) in registers.iter().zip(values) {
                        let value = self.b.select(*is_chosen, value, register.into());
                        self.b.set(register, value);
                    }
                }
            }
            (Pointer::Registers(_), ..) => return Err(ill_typed()),
            (Pointer::Memory(address), Operand::Scalars(values), &Kind::Atomic(scalar)) => {
                let bits = self.b.bitcast(atomic_type(scalar), values[0]);
                self.atomic(address, scalar, Atomic::Store(bits));
            }
            (Pointer::Memory(address), ..) => {
                let memory = self.b.program.memory(address.memory);
                let is_whole = memory.size == layout.size && address.in_range == Value::TRUE;
                if is_whole && memory.space == Space::Private {
                    self.b.push(Instruction::Discard(address.memory));
                }
                self.write(address, layout, value)?;
            }
        }
        Ok(())
    }

    /// Writes each scalar, and leaves the padding alone, as WGSL requires.
    fn write(&mut self, to: &Address, layout: &Layout, value: &Operand) -> Result<()> {
        self.step()?;
        match (value, &layout.kind) {
            (Operand::Scalars(values), _) => {
                let mut values = values.iter();
                for Run { offset, scalar, count } in runs(layout) {
                    let values = values.by_ref().take(count as usize);
                    let values = values.map(|&it| self.narrow(scalar, it)).collect();
                    self.b.push(Instruction::Store { to: to.plus(offset), values });
                }
                Ok(())
            }
            (Operand::Zero | Operand::Stored(_), Kind::Sequence { element, stride, .. })
                if layout.count() > MOST_UNROLLED =>
            {
                self.for_range(0.into(), layout.count(), 1, |this, index| {
                    let value = match value {
                        Operand::Stored(from) => this.read(from.indexed(index, *stride), element),
                        _ => Operand::zero(element),
                    };
                    this.write(&to.indexed(index, *stride), element, &value)
                })
            }
            _ => (0..).zip(layout.parts()).try_for_each(|(index, part)| {
                let value = self.part(value, layout, index);
                self.write(&to.plus(part.offset), part.layout, &value)
            }),
        }
    }

    /// Emits `for (i = first; i < end; i += step) { body }`.
    pub(super) fn for_range<T>(
        &mut self,
        first: Value,
        end: u32,
        step: u32,
        body: impl FnOnce(&mut Self, Value) -> T,
    ) -> T {
        let (counter, done) = (self.b.variable(Type::U32), self.b.label());
        self.b.set(counter, first);
        let (block, round) = (self.b.begin(), self.b.begin());
        let index = self.b.get(counter);
        let has_ended = self.b.compare(Compare::LessEqual, end.into(), index);
        self.b.exit_if(has_ended, Span::UNDEFINED, done);
        let result = body(self, index);
        let next = self.b.add(index, step.into());
        self.b.set(counter, next);
        self.b.end_loop(round);
        self.b.end_block(block, done);
        result
    }

    /// From the form that a scalar has in memory to the one that it has in a register.
    pub(super) fn widen(&mut self, scalar: Scalar, stored: Value) -> Value {
        match scalar {
            Scalar::Bool => {
                let word = self.b.convert(Type::U32, stored);
                self.b.is_not_zero(word)
            }
            Scalar::F16 => self.b.unary(Unary::FromHalf, stored),
            _ => stored,
        }
    }

    pub(super) fn narrow(&mut self, scalar: Scalar, value: Value) -> Value {
        match scalar {
            Scalar::Bool => {
                let word = self.b.select(value, 1.into(), 0.into());
                self.b.convert(Type::U8, word)
            }
            Scalar::F16 => self.b.unary(Unary::ToHalf, value),
            _ => value,
        }
    }

    /// Gives the old value. The operation's own values are of the [`atomic_type`].
    pub(super) fn atomic(&mut self, at: &Address, scalar: Scalar, operation: Atomic) -> Value {
        let old = self.b.register(atomic_type(scalar));
        self.b.push(Instruction::Atomic { old, at: at.clone(), operation });
        self.b.bitcast(scalar.register_type(), old.into())
    }

    pub(super) fn atomic_update(
        &mut self,
        at: &Address,
        scalar: Scalar,
        update: Update,
        value: Value,
    ) -> Result<Value> {
        match (scalar, update) {
            (Scalar::F32, Update::Add) => Ok(self.atomic_add_float(at, value)),
            (Scalar::F32, Update::Exchange)
            | (Scalar::U32 | Scalar::I32, _)
            | (Scalar::U64 | Scalar::I64, _) => {
                let bits = self.b.bitcast(atomic_type(scalar), value);
                Ok(self.atomic(at, scalar, Atomic::Update(update, bits)))
            }
            _ => Err(ill_typed()),
        }
    }

    /// Not every device has this, so it swaps until no other item has got in between.
    fn atomic_add_float(&mut self, at: &Address, addend: Value) -> Value {
        let (seen, done) = (self.b.variable(Type::U32), self.b.label());
        let first = self.atomic(at, Scalar::U32, Atomic::Load);
        self.b.set(seen, first);
        let (block, round) = (self.b.begin(), self.b.begin());
        let expected = self.b.get(seen);
        let old = self.b.bitcast(Type::F32, expected);
        let sum = self.b.binary(Binary::Add, old, addend);
        let new = self.b.bitcast(Type::U32, sum);
        let found = self.atomic(at, Scalar::U32, Atomic::CompareExchange { expected, new });
        self.b.set(seen, found);
        let has_swapped = self.b.equal(found, expected);
        self.b.exit_if(has_swapped, Span::UNDEFINED, done);
        self.b.end_loop(round);
        self.b.end_block(block, done);
        self.b.bitcast(Type::F32, seen.into())
    }
}

/// The integer that the IR's atomic operations take for a scalar.
fn atomic_type(scalar: Scalar) -> Type {
    if scalar == Scalar::F32 { Type::U32 } else { scalar.register_type() }
}

/// Neighbouring scalars that one access moves.
struct Run {
    offset: u32,
    scalar: Scalar,
    count: u32,
}

/// The accesses that move a value which is kept in registers, in the order of its scalars.
fn runs(layout: &Layout) -> Vec<Run> {
    let Some(scalar) = layout.component() else {
        let of_part = |part: super::layout::Part| {
            let moved = move |run: Run| Run { offset: run.offset + part.offset, ..run };
            runs(part.layout).into_iter().map(moved).collect::<Vec<_>>()
        };
        return layout.parts().flat_map(of_part).collect();
    };
    let (mut runs, mut offset) = (Vec::new(), 0);
    while offset < layout.size {
        let bytes = 1 << (layout.size - offset).min(WIDEST_ACCESS).ilog2();
        runs.push(Run { offset, scalar, count: bytes / scalar.size() });
        offset += bytes;
    }
    runs
}
