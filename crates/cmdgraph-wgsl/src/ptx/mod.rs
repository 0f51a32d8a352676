//! From the [IR](crate::ir) to PTX, an instruction at a time. The driver's assembler, ptxas, does
//! the optimizing.

/// Appends a statement.
macro_rules! emit {
    ($emitter:expr, $($format:tt)*) => {{
        let statement = format!($($format)*);
        $emitter.code.extend(["    ", &statement, ";\n"]);
    }};
}

mod control;
mod division;
mod expression;
mod memory;
mod operand;

use crate::ir::{Axis, Input, Instruction, Program, Register};
use crate::stack::with_large_stack;
use crate::{Kernel, SUBGROUP_SIZE};
use operand::register_type;

const HEADER: &str = ".version 6.3\n.target sm_70\n.address_size 64\n";

/// The register with the mask of the warp's threads. All of them execute each instruction that names
/// it, and none has exited, which lets cmdgraph fuse the kernel with others.
const LANES: &str = "%__wgsl_lanes";

impl Kernel {
    /// A PTX module with this one kernel, for compute capability 7.0 and later.
    pub fn ptx(&self) -> String {
        with_large_stack(|| self.emit_ptx())
    }

    fn emit_ptx(&self) -> String {
        let program = &self.program;
        let mut emitter = Emitter { program, code: String::new(), labels: program.labels };
        emitter.declare_registers();
        emitter.declare_memories();
        program.inputs().into_iter().for_each(|input| emitter.read_input(input));
        if self.interface.features.subgroups {
            emitter.find_lanes();
        }
        emitter.keeping_loops(|emitter| {
            emitter.list(&program.zeroing);
            emitter.list(&program.without_repeats(program.body.clone()));
        });
        let (tables, parameters) = (memory::tables(program), memory::parameters(program));
        let (symbol, [x, y, z], code) = (&program.symbol, program.group_size, emitter.code);
        // With `.reqntid`, ptxas uses no more registers than a group of this size can have.
        format!(
            "{HEADER}{tables}\n.visible .entry {symbol}({parameters})\n.reqntid {x}, {y}, {z}\n\
             {{\n{code}    ret;\n}}\n"
        )
    }
}

struct Emitter<'p> {
    program: &'p Program,
    /// The kernel's body so far.
    code: String,
    /// The program's labels, and those added here.
    labels: u32,
}

impl Emitter<'_> {
    fn declare_registers(&mut self) {
        emit!(self, ".reg .pred %true, %false, %test");
        emit!(self, ".reg .b16 %scratch16");
        emit!(self, ".reg .b32 %scratch32, %quotient32, %error, {LANES}, %rounds");
        emit!(self, ".reg .b64 %scratch64, %quotient64");
        emit!(self, "mov.pred %true, 1");
        emit!(self, "mov.pred %false, 0");
        for (register, info) in (0..).map(Register).zip(&self.program.registers) {
            emit!(self, ".reg .{} {}", register_type(info.ty), self.operand(register));
            if info.mutable {
                self.copy(register, info.ty.zero());
            }
        }
    }

    fn read_input(&mut self, input: Input) {
        let to = self.operand(input);
        let letter = |axis: Axis| ['x', 'y', 'z'][axis as usize];
        emit!(self, ".reg .b32 {to}");
        match input {
            Input::LocalId(axis) => emit!(self, "mov.u32 {to}, %tid.{}", letter(axis)),
            Input::GroupId(axis) => emit!(self, "mov.u32 {to}, %ctaid.{}", letter(axis)),
            Input::GroupCount(axis) => emit!(self, "mov.u32 {to}, %nctaid.{}", letter(axis)),
            Input::Length(id) => emit!(self, "ld.param.u32 {to}, [length{}]", id.0),
            Input::Lane => emit!(self, "mov.u32 {to}, %laneid"),
            Input::SubgroupId => self.find_warp(&to),
            Input::SubgroupCount => {
                emit!(self, "mov.u32 {to}, {}", self.program.group_items().div_ceil(SUBGROUP_SIZE));
            }
        }
    }

    /// A warp is a run of threads in the order of their index. `%warpid` is something else: where
    /// the hardware has put the warp for now.
    fn find_warp(&mut self, to: &str) {
        let [x, y, _] = self.program.group_size;
        emit!(self, "mov.u32 {to}, %tid.z");
        for (size, letter) in [(y, 'y'), (x, 'x')] {
            emit!(self, "mov.u32 %scratch32, %tid.{letter}");
            emit!(self, "mad.lo.u32 {to}, {to}, {size}, %scratch32");
        }
        emit!(self, "shr.u32 {to}, {to}, {}", SUBGROUP_SIZE.ilog2());
    }

    /// Sets [`LANES`]. The last warp may not be full.
    fn find_lanes(&mut self) {
        let items = self.program.group_items();
        let (full_warps, rest) = (items / SUBGROUP_SIZE, items % SUBGROUP_SIZE);
        if rest == 0 {
            return emit!(self, "mov.b32 {LANES}, {:#x}", u32::MAX);
        }
        self.find_warp(LANES);
        emit!(self, "setp.lt.u32 %test, {LANES}, {full_warps}");
        emit!(self, "selp.b32 {LANES}, {:#x}, {:#x}, %test", u32::MAX, (1u32 << rest) - 1);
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
            Instruction::Barrier(_) => emit!(self, "bar.sync 0"),
            Instruction::Ballot { to, vote } => {
                emit!(self, "vote.sync.ballot.b32 {}, {LANES}", self.operands([to.into(), vote]));
            }
            Instruction::Shuffle { to, value, lane } => {
                let operands = self.operands([to.into(), value, lane]);
                emit!(self, "shfl.sync.idx.b32 {operands}, {}, {LANES}", SUBGROUP_SIZE - 1);
            }
            Instruction::Subgroup(ref body) => self.list(body),
            Instruction::If { condition, ref then, ref otherwise, .. } => {
                self.branch(condition, then, otherwise);
            }
            Instruction::Loop(ref body) => self.repeat(body),
            Instruction::Block(end, ref body) => {
                self.list(body);
                self.place(end);
            }
            Instruction::Exit(label) => self.jump(label),
            Instruction::Discard(_) | Instruction::ReportIndex { .. } => {}
        }
    }
}
