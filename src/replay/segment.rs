//! A segment: the device nodes of one stage, pre-built as a program.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::batch::Batch;
use super::lower::Lowering;
use super::staging::StagingCache;
use super::steps::{Draft, StepMemory, ends};
use crate::backend::{After, BuildOptions, Change, Op, Program, Step, Steps};
use crate::base::{Error, Fault, Result, StepIndex};
use crate::graph::Action;
use crate::plan::{Flat, FlatIndex, Plan, Runner, StageId};

pub(super) struct Segment {
    pub program: Box<dyn Program>,
    /// The node of each step, in ascending order. The readbacks at the end have none.
    pub origins: Vec<FlatIndex>,
    /// For each branch among the nodes, the edges between its steps. Any other's form a chain.
    branch_edges: FxHashMap<FlatIndex, Vec<After>>,
    pub memory: StepMemory,
    /// Many rounds of the loop whose body it is. Only the segment of the even rounds has one.
    pub batch: Option<Box<Batch>>,
}

/// What segments are built from.
#[derive(Clone, Copy)]
pub(super) struct SegmentBuilder<'a> {
    pub lowering: Lowering<'a>,
    pub staging: &'a StagingCache,
    pub flat: &'a Flat,
    pub plan: &'a Plan,
    pub options: BuildOptions,
}

impl SegmentBuilder<'_> {
    pub fn build(&self, stage: StageId) -> Result<Segment> {
        let mut memory = StepMemory::default();
        let mut draft = Draft::new(self, &mut memory);
        let origins = draft.add_stage(stage, &After::new(), None)?;
        let (mut steps, mut branch_edges, mut first) = (draft.steps, FxHashMap::default(), 0);
        for same in origins.chunk_by(|a, b| a == b) {
            if let Some(edges) = self.branch_edges(same[0], &steps[first..][..same.len()], first) {
                branch_edges.insert(same[0], edges);
            }
            first += same.len();
        }
        self.add_readbacks(stage, &mut steps, &mut memory)?;
        let batch = Batch::build(self, stage)?;
        // Batches leave it too few rounds to repay any rewrite.
        let rounds = if batch.is_some() { 1 } else { self.flat.most_rounds(origins[0]) };
        let program = self.program(steps, rounds, &origins)?;
        Ok(Segment { program, origins, branch_edges, memory, batch })
    }

    /// Has the driver build steps that are started up to `rounds` times in a replay.
    pub fn program(
        &self,
        steps: Steps,
        rounds: u32,
        origins: &[FlatIndex],
    ) -> Result<Box<dyn Program>> {
        let updatable = steps.iter().any(|step| step.may_change);
        let options = BuildOptions { updatable, rounds, ..self.options };
        // SAFETY: the segment lives in an instance that owns these nodes and the scratch memory.
        let program = unsafe { self.lowering.device.backend().build(steps, options) };
        program.map_err(|fault| blame(self.flat, origins, fault))
    }

    /// Updates some nodes of an idle segment in place. They are in ascending order. If it gives
    /// `false` or fails, the segment must be built again.
    pub fn patch(&self, segment: &mut Segment, nodes: &[FlatIndex]) -> Result<bool> {
        let (mut changes, mut draft) = (Vec::new(), Draft::new(self, &mut segment.memory));
        for &node in nodes.iter().filter(|&&node| self.plan.runner(node) == Runner::Device) {
            draft.add_node(node, After::new(), None)?;
            let first = segment.origins.partition_point(|&origin| origin < node);
            let built = segment.origins[first..].iter().take_while(|&&origin| origin == node);
            let edges = self.branch_edges(node, &draft.steps, 0);
            if built.count() != draft.steps.len()
                || edges.as_ref() != segment.branch_edges.get(&node)
            {
                return Ok(false);
            }
            let steps = (first as u32..).map(StepIndex).zip(draft.steps.drain(..));
            changes.extend(steps.map(|(step, Step { op, .. })| Change { step, op }));
        }
        Ok(self.update(&mut *segment.program, &changes, &segment.origins)?
            && segment.batch.as_mut().map_or(Ok(true), |batch| batch.patch(self, nodes))?)
    }

    /// Changes the steps of an idle program, if the driver can.
    pub fn update(
        &self,
        program: &mut dyn Program,
        changes: &[Change],
        origins: &[FlatIndex],
    ) -> Result<bool> {
        if changes.is_empty() {
            return Ok(true);
        }
        // SAFETY: as for `program`, and nothing is running.
        unsafe { program.update(changes) }.map_err(|fault| {
            let changed: Vec<_> = changes.iter().map(|it| origins[it.step.get()]).collect();
            let names_step = matches!(fault, Fault::AtStep(..));
            blame(self.flat, if names_step { origins } else { &changed }, fault)
        })
    }

    /// The edges between a node's steps, of which `first` is the first's index, if it is a branch.
    fn branch_edges(&self, node: FlatIndex, steps: &[Step], first: usize) -> Option<Vec<After>> {
        let relative = |it: &StepIndex| StepIndex(it.0 - first as u32);
        let edges = steps[1..].iter().map(|step| step.after.iter().map(relative).collect());
        matches!(self.flat.node(node).action, Action::Control(_)).then(|| edges.collect())
    }

    /// Ends a segment with copies of the words that the host reads next.
    fn add_readbacks(
        &self,
        stage: StageId,
        steps: &mut Steps,
        memory: &mut StepMemory,
    ) -> Result<()> {
        for &readback in &self.plan.stage(stage).readbacks {
            let words = self.flat.node(readback.node()).action.deciding_words();
            let from = self.lowering.span(words.expect("the plan reads them back"));
            let to = self.lowering.device.stage(from.len)?;
            let after = match memory.readbacks.is_empty() {
                true => ends(steps, 0),
                false => smallvec![StepIndex(steps.len() as u32 - 1)],
            };
            let op = Op::Copy { from: from.address, to: to.address, len: from.len };
            steps.push(Step { op, after, may_change: false });
            memory.readbacks.insert(readback, to);
        }
        Ok(())
    }
}

/// Attributes a fault to the node of the step that it names, or else to all the steps' nodes.
#[cold]
pub(super) fn blame(flat: &Flat, origins: &[FlatIndex], fault: Fault) -> Error {
    let named = match fault {
        Fault::AtStep(step, _) => origins.get(step.get()..=step.get()),
        _ => None,
    };
    let suspects = named.unwrap_or(origins).chunk_by(|a, b| a == b);
    let mut suspects = suspects.filter(|steps| flat.node(steps[0]).action != Action::Empty);
    match suspects.next() {
        Some(first) => flat.node(first[0]).blame(suspects.count(), fault),
        None => fault.into(),
    }
}
