//! Planning: pure passes from a graph to segments and host stages. They need no device, and take
//! time in proportion to the graph.

mod cut;
mod edges;
mod flatten;
mod index;
mod role;
mod scratch;
#[cfg(test)]
mod tests;

pub(crate) use cut::{Schedule, Stage, StageKind};
pub(crate) use flatten::Flat;
pub(crate) use index::{BlockId, Lists, Position, StageId};
pub(crate) use role::{Role, Runner, Target};

#[derive(PartialEq)]
pub(crate) struct Plan {
    pub roles: Vec<Role>,
    /// What each node must follow, latest first.
    pub after: Lists<Position>,
    /// Absent for an empty node that nothing needs.
    pub stage_of: Vec<Option<StageId>>,
    pub stages: Vec<Stage>,
    schedules: Vec<Schedule>,
    pub clears: scratch::Clears,
    pub scratch: scratch::Layout,
}

impl Plan {
    pub fn new(flat: &Flat, target: Target) -> Self {
        let roles = role::roles(flat, target);
        let lives = scratch::Lives::new(flat);
        let clears = lives.clears();
        let (after, needed) = edges::edges(flat, &roles, &clears);
        let scratch = lives.lay_out(flat, &after, target.optimize);
        let (stages, stage_of) = (Vec::new(), vec![None; roles.len()]);
        let mut cutter =
            cut::Cutter { roles: &roles, after: &after, needed: &needed, stages, stage_of };
        let schedules =
            flat.shape.blocks().map(|block| cutter.cut(flat.shape.block(block))).collect();
        let cut::Cutter { stages, stage_of, .. } = cutter;
        Self { roles, after, stage_of, stages, schedules, clears, scratch }
    }

    pub fn schedule(&self, block: BlockId) -> &Schedule {
        &self.schedules[block.get()]
    }

    pub fn stage(&self, id: StageId) -> &Stage {
        &self.stages[id.get()]
    }

    pub fn runner(&self, node: Position) -> Runner {
        self.roles[node.get()].runner
    }

    /// The stages that a run starts itself: all but those in bodies that the device decides.
    pub fn started_stages(&self, flat: &Flat) -> Vec<StageId> {
        let mut stages = self.schedule(BlockId::default()).order.clone();
        let mut visited = 0;
        while let Some(&id) = stages.get(visited) {
            visited += 1;
            if let Stage { kind: StageKind::Host, nodes, .. } = self.stage(id) {
                stages.extend(flat.shape.bodies(nodes[0]).flat_map(|it| &self.schedule(it).order));
            }
        }
        stages
    }
}
