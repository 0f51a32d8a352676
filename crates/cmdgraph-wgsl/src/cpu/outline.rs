//! How instructions nest, and where each register is in use. An instruction's *position* is its
//! number in the order of [`ir::walk`](crate::ir::walk).

use std::iter;

use rustc_hash::FxHashMap;

use crate::ir::{Address, Instruction, Register};

pub struct Outline {
    /// By position.
    pub nodes: Vec<Node>,
    pub mentions: FxHashMap<Register, Mentions>,
}

#[derive(Clone, Copy)]
pub struct Node {
    parent: Option<usize>,
    /// The position after those that are nested in it.
    pub end: usize,
    /// The position after its list.
    pub list_end: usize,
    pub is_loop: bool,
    /// Whether it is a barrier or holds one.
    pub has_barrier: bool,
}

/// The instructions that read or assign a register.
#[derive(Clone, Copy)]
pub struct Mentions {
    pub first: Mention,
    pub second: Option<Mention>,
    pub last: usize,
    pub assignments: usize,
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub position: usize,
    /// It assigns the register, and does not read it.
    pub overwrites: bool,
}

impl Outline {
    pub fn new(instructions: &[Instruction]) -> Self {
        let mut outline = Self { nodes: Vec::new(), mentions: FxHashMap::default() };
        outline.list(instructions, None);
        outline
    }

    /// Gives whether it holds a barrier.
    fn list(&mut self, instructions: &[Instruction], parent: Option<usize>) -> bool {
        let mut positions = Vec::with_capacity(instructions.len());
        for instruction in instructions {
            let position = self.nodes.len();
            positions.push(position);
            let is_loop = matches!(instruction, Instruction::Loop(_));
            self.nodes.push(Node { parent, end: 0, list_end: 0, is_loop, has_barrier: false });
            instruction.registers_read().for_each(|it| self.mention(it, position, false));
            instruction.results().iter().for_each(|&it| self.mention(it, position, true));
            let nested = instruction.bodies().map(|body| self.list(body, Some(position)));
            self.nodes[position].end = self.nodes.len();
            self.nodes[position].has_barrier =
                nested.contains(&true) || matches!(instruction, Instruction::Barrier(_));
        }
        let end = self.nodes.len();
        positions.iter().for_each(|&it| self.nodes[it].list_end = end);
        positions.iter().any(|&it| self.nodes[it].has_barrier)
    }

    fn mention(&mut self, register: Register, position: usize, assigns: bool) {
        let this = Mention { position, overwrites: assigns };
        let new = Mentions { first: this, second: None, last: position, assignments: 0 };
        let all = self.mentions.entry(register).or_insert(new);
        if position != all.first.position {
            all.second.get_or_insert(this);
        }
        all.last = position;
        all.assignments += usize::from(assigns);
    }

    /// A position, and then those of the instructions that hold it, from the inside out.
    pub fn enclosing(&self, position: usize) -> impl Iterator<Item = usize> + Clone {
        iter::successors(Some(position), |&it| self.nodes[it].parent)
    }

    /// The outermost loop that holds a position, of those that start at `from` or later.
    pub fn outermost_loop(&self, position: usize, from: usize) -> Option<usize> {
        let enclosing = self.enclosing(position).take_while(|&it| it >= from);
        enclosing.filter(|&it| self.nodes[it].is_loop).last()
    }

    /// Whether a register is like a `let` or a `var`: an assignment starts its life, which ends
    /// with that assignment's list.
    pub fn is_scoped(&self, register: Register) -> bool {
        self.mentions.get(&register).is_some_and(|it| {
            it.first.overwrites && it.last < self.nodes[it.first.position].list_end
        })
    }

    /// Whether the assignment at a position starts the life of a [scoped](Self::is_scoped) register.
    pub fn is_declared_at(&self, register: Register, position: usize) -> bool {
        self.is_scoped(register) && self.mentions[&register].first.position == position
    }
}

impl Instruction {
    pub(super) fn address(&self) -> Option<&Address> {
        match self {
            Self::Load { from: it, .. }
            | Self::Store { to: it, .. }
            | Self::Atomic { at: it, .. } => Some(it),
            _ => None,
        }
    }
}
