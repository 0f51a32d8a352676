//! Branches as conditional nodes.
//!
//! Loops are left to the host: the driver's `while` node faults the GPU if other kernels run beside
//! it. `scripts/cuda-while-fault.cu` shows that.

use std::sync::Arc;

use super::assemble::Assembler;
use super::builtin::{self, pointer, single, value};
use super::context::Context;
use super::driver::ConditionalKind;
use super::graph::{Graph, Node};
use super::kernel::{Call, Kernel};
use crate::backend::{Branch, Choice, Op, Outcome};

pub(super) fn load_chooser(context: &Arc<Context>) -> Outcome<Arc<Kernel>> {
    builtin::compile(context, include_str!("branch.ptx"), ["choose"]).map(|[choose]| choose)
}

impl Assembler<'_> {
    /// Adds a kernel that decides, and behind it the conditional node.
    pub fn add_branch(&mut self, graph: &Graph, after: &[Node], branch: &Branch) -> Outcome<Node> {
        if branch.bodies.is_empty() {
            return graph
                .add_kernel(after, &Call::new(&*self.device.builtins.launch_for(&Op::Nothing)?)?);
        }
        let (chooser, condition) =
            (self.kept.chooser.insert(self.device.chooser()?), graph.condition()?);
        let choose = single(chooser, [value(condition.0), pointer(branch.word)]);
        let chosen = graph.add_kernel(after, &Call::new(&choose)?)?;
        let kind = match branch.choice {
            Choice::If => ConditionalKind::If,
            Choice::Switch => ConditionalKind::Switch,
        };
        graph.add_conditional(chosen, condition, kind, &branch.bodies, |body, steps| {
            self.add_steps(body, steps, None).map(drop)
        })
    }
}
