//! Decides which branches and brief host tasks stay in the middle of a segment. That takes guards: a
//! guard is a test that skips a node if a word in device memory is set.
//!
//! All the bodies of such a branch are submitted, so it must be small. The nodes after such a task
//! are skipped if it has failed.

use super::cut::{BlockPlan, Stage, StageKind};
use super::flatten::Flat;
use super::index::{FlatIndex, StageId};
use super::role::{Guard, Role, Runner};
use crate::backend::{self, LONGEST_KERNEL_COPY, Op};
use crate::base::{Address, threshold};
use crate::graph::{Action, Groups, Launch};

/// A skipped launch takes about a microsecond, and asking the host some ten or twenty. So a branch
/// may have this many nodes and bodies, of which the chosen ones would be launched anyway.
const LARGEST_BRANCH: usize = threshold(32, 12);
/// Each group of a skipped launch still starts, and returns.
const MOST_SKIPPED_GROUPS: u64 = threshold(4096, 4) as u64;

pub(super) fn is_cheap_to_skip(action: &Action) -> bool {
    match action {
        Action::Launch(Launch { groups: Groups::Count(groups), .. }) => {
            groups.iter().fold(1, |all: u64, &it| all.saturating_mul(it.into()))
                <= MOST_SKIPPED_GROUPS
        }
        // There could be any number.
        Action::Launch(_) => false,
        _ => true,
    }
}

/// Guards all that is in a branch, if the device is to decide it. The roles in it are final.
pub(super) fn try_to_guard_branch(flat: &Flat, branch: FlatIndex, roles: &mut [Role]) -> bool {
    let device = flat.node(branch).device;
    let fits = |node: FlatIndex| {
        let (role, action) = (roles[node.get()], &flat.node(node).action);
        let is_here = role.runner == Runner::Device && role.device == device;
        role.runner == Runner::Nobody
            || is_here && may_be_guarded(action) && is_cheap_to_skip(action)
    };
    let children = || flat.topology.children(branch);
    size(flat, [branch].into_iter(), LARGEST_BRANCH).is_some()
        && children().all(fits)
        && try_to_guard(flat, &Vec::from_iter(children()), roles)
}

/// The number of these nodes and of all the nodes and bodies in them, unless that is over `most`.
pub(super) fn size(
    flat: &Flat,
    mut nodes: impl Iterator<Item = FlatIndex>,
    most: usize,
) -> Option<usize> {
    nodes.try_fold(0, |sum, node| {
        let mut bodies = flat.topology.bodies(node);
        bodies.try_fold((sum < most).then_some(sum + 1)?, |sum, body| {
            let nodes = FlatIndex::all(flat.topology.block(body));
            Some(sum + 1 + size(flat, nodes, most.checked_sub(sum + 1)?)?)
        })
    })
}

/// Updates the roles. For each of the block's stages, gives the first stage that it is merged with.
///
/// The block has been cut with each brief task as a stage of its own. A task is merged with the
/// segments around it only if they form a chain, and all that follows it can be guarded. So a
/// failure skips the same nodes whether or not it is merged.
pub(super) fn merge_brief_tasks(
    flat: &Flat,
    stages: &[Stage],
    block: &BlockPlan,
    roles: &mut [Role],
) -> Vec<StageId> {
    let at = |id: StageId| id.get() - block.stages.start;
    let mut links = exclusive_edges(stages, block);
    let ends_with_event = |it: &Stage| it.nodes.last().is_some_and(|it| roles[it.get()].has_event);
    links.retain(|(earlier, _)| !ends_with_event(&stages[earlier.get()]));
    links.retain(|(earlier, later)| stages[earlier.get()].device == stages[later.get()].device);
    // Merged, the earlier stage would wait for the trailing tasks too.
    links.retain(|(_, later)| !stages[later.get()].awaits_tasks);
    let mut on_device = vec![false; block.stages.len()];
    for &(earlier, later) in links.iter().rev() {
        let (task, behind) = (stages[earlier.get()].nodes[0], &stages[later.get()]);
        if roles[task.get()].brief {
            on_device[at(earlier)] = on_device[at(later)]
                || behind.kind == StageKind::Segment && try_to_guard(flat, &behind.nodes, roles);
        }
    }
    let mut heads = Vec::from_iter(StageId::all(block.stages.clone()));
    for (earlier, later) in links {
        let (is_task, head) = (on_device[at(earlier)], heads[at(earlier)]);
        let leads_to_task =
            stages[earlier.get()].kind == StageKind::Segment && on_device[at(later)];
        if is_task {
            roles[stages[earlier.get()].nodes[0].get()].runner = Runner::Brief;
        }
        if is_task || leads_to_task {
            heads[at(later)] = head;
            if on_device[at(later)] && (is_task || head != earlier) {
                roles[stages[later.get()].nodes[0].get()].guard = Guard::Needed;
            }
        }
    }
    heads
}

/// The edges, in order, that are the only way out of one stage and the only way into the next.
fn exclusive_edges(stages: &[Stage], block: &BlockPlan) -> Vec<(StageId, StageId)> {
    if block.is_chain {
        return block.order.windows(2).map(|pair| (pair[0], pair[1])).collect();
    }
    let link = |&earlier: &StageId| match stages[earlier.get()].next[..] {
        [later] if stages[later.get()].waits_for == 1 => Some((earlier, later)),
        _ => None,
    };
    block.order.iter().filter_map(link).collect()
}

/// Guards some nodes and all that is in them, or else marks the first that cannot be
/// guarded.
fn try_to_guard(flat: &Flat, segment: &[FlatIndex], roles: &mut [Role]) -> bool {
    let (mut nodes, mut visited) = (segment.to_vec(), 0);
    while let Some(&node) = nodes.get(visited) {
        if !can_be_guarded(&flat.node(node).action) {
            roles[node.get()].guard = Guard::Impossible;
            return false;
        }
        nodes.extend(flat.topology.children(node));
        visited += 1;
    }
    nodes.iter().for_each(|node| roles[node.get()].guard = Guard::Needed);
    true
}

/// Ignores a branch's bodies. For a launch, this may compile the guarded form of its kernel.
pub(crate) fn can_be_guarded(action: &Action) -> bool {
    match action {
        // Its groups would still start, and skipped work may have left any bytes as their counts.
        Action::Launch(Launch { groups: Groups::Indirect(_), .. }) => false,
        Action::Launch(launch) => has_guarded_form(launch).is_some(),
        _ => may_be_guarded(action),
    }
}

/// The same, but it takes any launch, and so compiles nothing.
pub(super) fn may_be_guarded(action: &Action) -> bool {
    match action {
        Action::Launch(_) => true,
        Action::Copy { to, .. } | Action::Upload { to, .. } => to.len <= LONGEST_KERNEL_COPY,
        Action::Native(_) => false,
        Action::CopyRegion(_) | Action::Fill { .. } | Action::Host(_) | Action::Control(_) => true,
        // These write nothing.
        Action::Empty | Action::Barrier | Action::SubGraph(_) => true,
        Action::Prefetch(_) | Action::Advise(..) => true,
    }
}

/// Neither the arguments nor the number of groups make a difference.
fn has_guarded_form(Launch { kernel, group_size, .. }: &Launch) -> Option<Op> {
    let launch = backend::Launch {
        function: (**kernel.function.as_ref()?).clone(),
        groups: backend::Groups::Count([1; 3]),
        group_size: *group_size,
        args: Default::default(),
    };
    kernel.module.device.as_ref()?.backend().guard(&Op::Launch(launch), Address(0))
}
