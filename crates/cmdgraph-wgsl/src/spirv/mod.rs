//! From the [IR](crate::ir) to OpenCL's kind of SPIR-V, an instruction at a time. The driver's
//! compiler does the optimizing.

mod control;
mod expression;
mod memory;
mod module;
mod subgroup;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl,
    MemorySemantics, Op, Scope, StorageClass,
};
use rustc_hash::FxHashMap;

use crate::Kernel;
use crate::ir::{Input, Instruction, Program, Register, Type, Value};
use crate::stack::with_large_stack;
use control::OpenBlock;
use module::{Id, Module, instruction};

impl Kernel {
    /// A SPIR-V module with this one kernel, for OpenCL or Level Zero. Its version is 1.0, or 1.3
    /// if it uses subgroups.
    pub fn spirv(&self) -> Vec<u8> {
        with_large_stack(|| self.emit_spirv())
    }

    fn emit_spirv(&self) -> Vec<u8> {
        let program = &self.program;
        let mut emitter = Emitter::new(program);
        let (function, start) = (emitter.module.id(), emitter.module.id());
        emitter.module.begin_block(start);
        emitter.declare_memories();
        emitter.declare_registers();
        program.inputs().into_iter().for_each(|input| emitter.read_input(input));
        emitter.list(&program.zeroing);
        emitter.list(&program.without_repeats(program.body.clone()));
        emitter.module.end_block(Op::Return, &[]);
        if self.interface.features.subgroups {
            emitter.require_subgroups(function);
        }
        if self.interface.features.atomic_int64 {
            emitter.module.require(Capability::Int64Atomics);
        }
        emitter.finish(function)
    }
}

struct Emitter<'p> {
    program: &'p Program,
    module: Module,
    /// The type and the id of each.
    parameters: Vec<(Id, Id)>,
    built_ins: Vec<(BuiltIn, Id)>,
    inputs: FxHashMap<Input, Id>,
    /// A mutable register's variable, or another's value once it is assigned.
    registers: Vec<Id>,
    /// A pointer to each one's first byte.
    memories: Vec<Id>,
    /// Innermost last.
    open_blocks: Vec<OpenBlock>,
}

impl<'p> Emitter<'p> {
    fn new(program: &'p Program) -> Self {
        Self {
            program,
            module: Module::new(),
            parameters: Vec::new(),
            built_ins: Vec::new(),
            inputs: FxHashMap::default(),
            registers: vec![0; program.registers.len()],
            memories: Vec::new(),
            open_blocks: Vec::new(),
        }
    }

    fn finish(self, function: Id) -> Vec<u8> {
        let Self { program, mut module, parameters, built_ins, .. } = self;
        let built_ins = Vec::from_iter(built_ins.into_iter().map(|(_, variable)| variable));
        module.builder.entry_point(ExecutionModel::Kernel, function, &program.symbol, built_ins);
        module.builder.execution_mode(function, ExecutionMode::LocalSize, program.group_size);
        let void = module.declare(Op::TypeVoid, None, &[]);
        let types = Vec::from_iter([void].into_iter().chain(parameters.iter().map(|it| it.0)));
        let head = [FunctionControl::NONE.bits(), module.declare(Op::TypeFunction, None, &types)];
        let parameter = |(ty, id)| instruction(Op::FunctionParameter, Some(ty), Some(id), &[]);
        module.finish(dr::Function {
            def: Some(instruction(Op::Function, Some(void), Some(function), &head)),
            parameters: parameters.into_iter().map(parameter).collect(),
            blocks: Vec::new(),
            end: Some(instruction(Op::FunctionEnd, None, None, &[])),
        })
    }

    /// A mutable one is zeroed by a store, since LLVM's reader has taken a variable with an
    /// initializer for a global one.
    fn declare_registers(&mut self) {
        for (register, info) in (0..).map(Register).zip(&self.program.registers) {
            if info.mutable {
                let ty = self.module.scalar(info.ty);
                self.registers[register.0 as usize] =
                    self.module.variable(StorageClass::Function, ty, None);
                let zero = self.value(info.ty.zero());
                self.set(register, zero);
            }
        }
    }

    fn read_input(&mut self, input: Input) {
        let (built_in, axis) = match input {
            Input::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Input::GroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Input::GroupCount(axis) => (BuiltIn::NumWorkgroups, Some(axis)),
            Input::Lane => (BuiltIn::SubgroupLocalInvocationId, None),
            Input::SubgroupId => (BuiltIn::SubgroupId, None),
            Input::SubgroupCount => (BuiltIn::NumSubgroups, None),
            // It is a parameter.
            Input::Length(_) => return,
        };
        let word = self.module.scalar(Type::U32);
        let value = match axis {
            None => self.read_built_in(built_in, word),
            Some(axis) => {
                let [size, sizes] = [1, 3].map(|count| self.module.vector(Type::U64, count));
                let all = self.read_built_in(built_in, sizes);
                let one = self.module.compute(Op::CompositeExtract, size, &[all, axis as u32]);
                self.module.compute(Op::UConvert, word, &[one])
            }
        };
        self.inputs.insert(input, value);
    }

    fn read_built_in(&mut self, built_in: BuiltIn, ty: Id) -> Id {
        let declared = self.built_ins.iter().find(|it| it.0 == built_in).map(|it| it.1);
        let variable = declared.unwrap_or_else(|| {
            let variable = self.module.variable(StorageClass::Input, ty, None);
            let builder = &mut self.module.builder;
            builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
            builder.decorate(variable, Decoration::Constant, []);
            self.built_ins.push((built_in, variable));
            variable
        });
        self.module.compute(Op::Load, ty, &[variable])
    }

    fn type_of(&mut self, value: impl Into<Value>) -> Id {
        self.module.scalar(self.program.type_of(value))
    }

    fn value(&mut self, value: Value) -> Id {
        match value {
            Value::Constant(constant) => self.module.constant(constant),
            Value::Input(input) => self.inputs[&input],
            Value::Register(register @ Register(n)) if self.program.is_mutable(register) => {
                let ty = self.type_of(value);
                self.module.compute(Op::Load, ty, &[self.registers[n as usize]])
            }
            Value::Register(Register(n)) => self.registers[n as usize],
        }
    }

    fn set(&mut self, register @ Register(n): Register, value: Id) {
        if self.program.is_mutable(register) {
            self.module.perform(Op::Store, &[self.registers[n as usize], value]);
        } else {
            self.registers[n as usize] = value;
        }
    }

    fn list(&mut self, instructions: &[Instruction]) {
        instructions.iter().for_each(|instruction| self.instruction(instruction));
    }

    fn instruction(&mut self, instruction: &Instruction) {
        match *instruction {
            Instruction::Assign(to, expression) => self.assign(to, expression),
            Instruction::Load { ref to, ref from, .. } => self.load(to, from),
            Instruction::Store { ref to, ref values } => self.store(to, values),
            Instruction::Atomic { old, ref at, operation } => self.atomic(old, at, operation),
            Instruction::Barrier(_) => self.barrier(),
            Instruction::Ballot { to, vote } => self.ballot(to, vote),
            Instruction::Shuffle { to, value, lane } => self.shuffle(to, value, lane),
            Instruction::Subgroup(ref body) => self.list(body),
            Instruction::If { condition, ref then, ref otherwise, .. } => {
                self.branch(condition, then, otherwise);
            }
            Instruction::Loop(ref body) => self.repeat(body),
            Instruction::Block(label, ref body) => self.block(label, body),
            Instruction::Exit(label) => self.exit(label),
            Instruction::Discard(_) | Instruction::ReportIndex { .. } => {}
        }
    }

    fn barrier(&mut self) {
        let semantics = MemorySemantics::SEQUENTIALLY_CONSISTENT
            | MemorySemantics::WORKGROUP_MEMORY
            | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        let operands = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()];
        let operands = operands.map(|it| self.module.word(it));
        self.module.perform(Op::ControlBarrier, &operands);
    }
}
