//! The small language between lowering and the emitters: scalar registers, byte-addressed memories
//! and structured control flow. There are no calls, vectors or composite types.
//!
//! Every instruction here is defined for the operands that lowering gives it, and every access
//! carries its own bounds check. So an emitter that translates faithfully emits safe code.

mod builder;
pub mod contract;
mod numbering;
mod value;

use naga::Span;

pub use builder::Builder;
pub use value::{Axis, Constant, Input, Register, Type, Value};

/// One kernel. No instruction is unreachable, and blocks nest at most
/// [`BLOCK_DEPTH`](crate::limits::BLOCK_DEPTH) deep.
#[derive(Debug, Default)]
pub struct Program {
    /// Only ASCII letters, digits and `_`.
    pub symbol: String,
    pub group_size: [u32; 3],
    /// The kernel's parameters come first, in order: those in [`Space::Value`] and
    /// [`Space::Buffer`].
    pub memories: Vec<Memory>,
    pub registers: Vec<RegisterInfo>,
    /// How many there are. Each is numbered below this.
    pub labels: u32,
    /// Zeroes the workgroup memories and then waits at a barrier. It runs before `body`, unless the
    /// emitter zeroes them in another way.
    pub zeroing: Vec<Instruction>,
    pub body: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug)]
pub struct RegisterInfo {
    pub ty: Type,
    /// If not, one instruction assigns it, which dominates every read and is in no loop that a read
    /// is outside. If so, it may even be read before it is assigned, which gives any value but must
    /// not be undefined behaviour.
    pub mutable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryId(pub u32);

/// A variable that has an address.
#[derive(Clone, Debug)]
pub struct Memory {
    pub space: Space,
    /// In bytes. For a buffer, only the part whose size is fixed.
    pub size: u32,
    /// A power of two up to 16, which the first byte's address is a multiple of.
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Space {
    /// A parameter that is passed by value. It is never written.
    Value,
    /// A parameter that points to global memory. Buffers that are not `read_only` may overlap.
    Buffer {
        /// Nothing writes it while the kernel runs.
        read_only: bool,
        /// There is an [`Input::Length`] for it. If that is zero, the pointer may be null.
        has_length: bool,
    },
    /// These bytes. It is never written.
    Constant(Vec<u8>),
    /// Shared by a work group.
    Workgroup,
    /// Each item's own. It is written before it is read.
    Private,
}

impl Space {
    /// Whether its contents may change while the kernel runs.
    pub fn is_writable(&self) -> bool {
        match self {
            Self::Value | Self::Constant(_) => false,
            Self::Buffer { read_only, .. } => !read_only,
            Self::Workgroup | Self::Private => true,
        }
    }
}

/// The byte `offset + Σ index × stride` of a memory. The sum may pass 32 bits only in a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub memory: MemoryId,
    /// Less than 2^31.
    pub offset: u32,
    pub indexes: Vec<Index>,
    /// A `Bool`. If it is false, no memory may be touched: a load or an atomic operation gives zero,
    /// and a store does nothing. If it is true, the access is inside the memory, and its address is
    /// a multiple of its whole size.
    pub in_range: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    /// A `U32`.
    pub value: Value,
    pub stride: u32,
}

/// Names a [`Instruction::Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Debug)]
pub enum Instruction {
    Assign(Register, Expression),
    /// Reads 1, 2 or 4 neighbouring values of one type, 16 bytes at most. The type is never `Bool`.
    Load {
        to: Vec<Register>,
        from: Address,
        /// It stands between two barriers, and no item writes workgroup memory between them.
        between_barriers: bool,
    },
    /// Writes values, as `Load` reads them.
    Store {
        to: Address,
        values: Vec<Value>,
    },
    /// A relaxed operation on a 32- or 64-bit integer in a buffer or in workgroup memory. `old` has
    /// that type, and gets what was there.
    Atomic {
        old: Register,
        at: Address,
        operation: Atomic,
    },
    /// Waits for all of the work group's items, whose writes to any memory they then all see.
    Barrier(Span),
    /// Sets bit `n` of a `U32` if the subgroup has a lane `n` and the `Bool` is true there. All the
    /// subgroup's items execute it together. Its lanes count from zero, with no gaps.
    Ballot {
        to: Register,
        vote: Value,
    },
    /// Gives the `U32` that another lane has. That lane exists, and all the subgroup's items execute
    /// this together.
    Shuffle {
        to: Register,
        value: Value,
        lane: Value,
    },
    /// Instructions with no control flow, which hold all the ballots and shuffles. An emitter just
    /// runs them in order.
    Subgroup(Vec<Instruction>),
    If {
        condition: Value,
        span: Span,
        then: Vec<Instruction>,
        otherwise: Vec<Instruction>,
    },
    /// Repeats until an `Exit` leaves it. It may never end, and no compiler may assume that it does.
    Loop(Vec<Instruction>),
    Block(Label, Vec<Instruction>),
    /// Goes to the end of the enclosing block with this label. It is the last of its list.
    Exit(Label),
    /// Says that a private memory is about to be overwritten whole. It does nothing.
    Discard(MemoryId),
    /// An index is out of range. Machine code stops the launch with an error; a GPU goes on.
    ReportIndex {
        line: u32,
        /// An `I64`.
        index: Value,
        /// A `U32`.
        length: Value,
    },
}

/// A result has the type of the register that it is assigned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    Copy(Value),
    Unary(Unary, Value),
    /// Both operands have the result's type, except that a shift's amount is a `U32`.
    Binary(Binary, Value, Value),
    /// Of two numbers of one type. With a NaN, only `NotEqual` is true.
    Compare(Compare, Value, Value),
    /// Between numbers of 32 or 64 bits.
    Select {
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    /// `a * b + c` in floats, rounded once or twice.
    MulAdd(Value, Value, Value),
    /// From one type of number to another. An integer is truncated, or extended as its own sign
    /// says. A float result is the nearest. A float that becomes an integer is rounded toward zero,
    /// and is in range. `U8` and `U16` convert only to and from `U32`.
    Convert(Value),
    /// The same bits as another type of 32 or 64 bits.
    Bitcast(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    // On `F32` and `F64`.
    Negate,
    Abs,
    Floor,
    Ceil,
    Trunc,
    /// A tie goes to the even number.
    Round,
    Sqrt,
    InverseSqrt,
    // On `F32`, as accurate as WGSL asks.
    Exp2,
    Log2,
    Sin,
    Cos,
    /// From an `F32` to the bits of the nearest `f16`, as a `U16`.
    ToHalf,
    /// From those bits to an `F32`.
    FromHalf,
    // On integers of 32 and 64 bits, with a result of the same type.
    CountOnes,
    /// Of zero, it is the number of bits.
    LeadingZeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    // On numbers of 32 and 64 bits. Integers wrap.
    Add,
    Subtract,
    Multiply,
    /// An integer's divisor is not zero, and the quotient does not overflow.
    Divide,
    /// If one float is a NaN, it gives the other.
    Min,
    Max,
    // On integers of 32 and 64 bits.
    /// It has the dividend's sign. The operands are as for `Divide`.
    Remainder,
    /// The amount is less than the number of bits.
    ShiftLeft,
    /// Likewise. It keeps the sign of a signed type.
    ShiftRight,
    // On those integers and on `Bool`.
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Equal,
    NotEqual,
    Less,
    LessEqual,
}

#[derive(Clone, Copy, Debug)]
pub enum Atomic {
    Load,
    /// Unlike the others, it need not set `old`.
    Store(Value),
    Update(Update, Value),
    /// It fails only if the value is not the expected one.
    CompareExchange {
        expected: Value,
        new: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
}

impl Program {
    pub fn type_of(&self, value: impl Into<Value>) -> Type {
        match value.into() {
            Value::Register(register) => self.registers[register.0 as usize].ty,
            Value::Constant(constant) => constant.ty,
            Value::Input(_) => Type::U32,
        }
    }

    pub fn memory(&self, id: MemoryId) -> &Memory {
        &self.memories[id.0 as usize]
    }

    pub fn is_mutable(&self, register: Register) -> bool {
        self.registers[register.0 as usize].mutable
    }

    pub fn never_changes(&self, address: &Address) -> bool {
        !self.memory(address.memory).space.is_writable()
    }

    /// The bytes of all the memories in a space.
    pub fn bytes_in(&self, space: &Space) -> u32 {
        self.memories.iter().filter(|it| it.space == *space).map(|it| it.size).sum()
    }

    pub fn group_items(&self) -> u32 {
        self.group_size.iter().product()
    }

    /// The inputs that it reads, each once.
    pub fn inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::new();
        for list in [&self.zeroing, &self.body] {
            walk(list, &mut |instruction| {
                for value in instruction.operands() {
                    if let Value::Input(input) = value
                        && !inputs.contains(&input)
                    {
                        inputs.push(input);
                    }
                }
            });
        }
        inputs
    }
}

/// Visits instructions and all those nested in them, in the order they are written.
pub fn walk<'a>(instructions: &'a [Instruction], visit: &mut impl FnMut(&'a Instruction)) {
    for instruction in instructions {
        visit(instruction);
        instruction.bodies().into_iter().for_each(|body| walk(body, visit));
    }
}

impl Instruction {
    /// The instructions nested in it.
    pub fn bodies(&self) -> [&[Instruction]; 2] {
        match self {
            Self::If { then, otherwise, .. } => [then, otherwise],
            Self::Subgroup(body) | Self::Loop(body) | Self::Block(_, body) => [body, &[]],
            Self::Assign(..) | Self::Load { .. } | Self::Store { .. } | Self::Atomic { .. } => {
                [&[], &[]]
            }
            Self::Barrier(_) | Self::Ballot { .. } | Self::Shuffle { .. } => [&[], &[]],
            Self::Exit(_) | Self::Discard(_) | Self::ReportIndex { .. } => [&[], &[]],
        }
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Instruction>> {
        let bodies = match self {
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Subgroup(body) | Self::Loop(body) | Self::Block(_, body) => [Some(body), None],
            Self::Assign(..) | Self::Load { .. } | Self::Store { .. } => [None, None],
            Self::Atomic { .. } | Self::Barrier(_) | Self::Ballot { .. } => [None, None],
            Self::Shuffle { .. } | Self::Exit(_) | Self::Discard(_) => [None, None],
            Self::ReportIndex { .. } => [None, None],
        };
        bodies.into_iter().flatten()
    }

    /// The registers that it assigns itself.
    pub fn results(&self) -> &[Register] {
        match self {
            Self::Assign(to, _) | Self::Atomic { old: to, .. } => std::slice::from_ref(to),
            Self::Ballot { to, .. } | Self::Shuffle { to, .. } => std::slice::from_ref(to),
            Self::Load { to, .. } => to,
            Self::Store { .. } | Self::Barrier(_) | Self::Subgroup(_) | Self::If { .. } => &[],
            Self::Loop(_) | Self::Block(..) | Self::Exit(_) => &[],
            Self::Discard(_) | Self::ReportIndex { .. } => &[],
        }
    }

    /// The values that it reads itself.
    pub fn operands(&self) -> Vec<Value> {
        match self {
            Self::Assign(_, expression) => expression.operands(),
            Self::Load { from, .. } => from.operands().collect(),
            Self::Store { to, values } => to.operands().chain(values.iter().copied()).collect(),
            Self::Atomic { at, operation, .. } => {
                at.operands().chain(operation.operands()).collect()
            }
            Self::Ballot { vote: value, .. } | Self::If { condition: value, .. } => vec![*value],
            Self::Shuffle { value, lane, .. } => vec![*value, *lane],
            Self::ReportIndex { index, length, .. } => vec![*index, *length],
            Self::Barrier(_) | Self::Subgroup(_) | Self::Loop(_) | Self::Block(..) => Vec::new(),
            Self::Exit(_) | Self::Discard(_) => Vec::new(),
        }
    }

    pub fn registers_read(&self) -> impl Iterator<Item = Register> + use<> {
        self.operands().into_iter().filter_map(|value| match value {
            Value::Register(register) => Some(register),
            Value::Constant(_) | Value::Input(_) => None,
        })
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Assign(_, expression) => expression.operands_mut(),
            Self::Load { from, .. } => from.operands_mut().collect(),
            Self::Store { to, values } => to.operands_mut().chain(values).collect(),
            Self::Atomic { at, operation, .. } => {
                at.operands_mut().chain(operation.operands_mut()).collect()
            }
            Self::Ballot { vote: value, .. } | Self::If { condition: value, .. } => vec![value],
            Self::Shuffle { value, lane, .. } => vec![value, lane],
            Self::ReportIndex { index, length, .. } => vec![index, length],
            Self::Barrier(_) | Self::Subgroup(_) | Self::Loop(_) | Self::Block(..) => Vec::new(),
            Self::Exit(_) | Self::Discard(_) => Vec::new(),
        }
    }
}

impl Expression {
    pub fn operands(mut self) -> Vec<Value> {
        self.operands_mut().into_iter().map(|it| *it).collect()
    }

    fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Copy(a) | Self::Unary(_, a) | Self::Convert(a) | Self::Bitcast(a) => vec![a],
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => vec![a, b],
            Self::Select { condition: a, then: b, otherwise: c } | Self::MulAdd(a, b, c) => {
                vec![a, b, c]
            }
        }
    }
}

impl Atomic {
    fn operands(mut self) -> Vec<Value> {
        self.operands_mut().into_iter().map(|it| *it).collect()
    }

    fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Load => Vec::new(),
            Self::Store(value) | Self::Update(_, value) => vec![value],
            Self::CompareExchange { expected, new } => vec![expected, new],
        }
    }
}

impl Address {
    /// The first byte of a memory.
    pub fn of(memory: MemoryId) -> Self {
        Self { memory, offset: 0, indexes: Vec::new(), in_range: Value::TRUE }
    }

    /// The address `index * stride` bytes on.
    pub fn indexed(&self, index: Value, stride: u32) -> Self {
        let mut address = self.clone();
        let known = index.bits().map(|bits| bits * u64::from(stride) + u64::from(self.offset));
        match known.and_then(|offset| i32::try_from(offset).ok()) {
            Some(offset) => address.offset = offset as u32,
            None => address.indexes.push(Index { value: index, stride }),
        }
        address
    }

    pub fn plus(&self, bytes: u32) -> Self {
        self.indexed(bytes.into(), 1)
    }

    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.indexes.iter().map(|index| index.value).chain([self.in_range])
    }

    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.indexes.iter_mut().map(|index| &mut index.value).chain([&mut self.in_range])
    }
}
