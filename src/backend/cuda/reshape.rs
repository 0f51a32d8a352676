//! Changes to the shape of steps, for shapes that the driver handles badly. No step changes its
//! place, and none loses a predecessor that it does not still follow by some path.

use smallvec::SmallVec;

use crate::backend::{Op, Step, StepIndex, Steps};

/// The driver covers a graph with chains, at a cost that grows with the square of their number. A
/// GPU runs at most this many kernels at once, so more chains gain nothing.
const MOST_TRACKS: usize = 128;

/// The driver's time to instantiate a node doubles between graphs of 1,000 and of 100,000.
const PIECE_STEPS: usize = 4096;

pub(super) fn reshape(steps: &mut Steps) {
    for step in steps.iter_mut() {
        if let Op::Branch(branch) = &mut step.op {
            branch.bodies.iter_mut().for_each(reshape);
        }
    }
    if continued(steps).filter(Option::is_none).count() > MOST_TRACKS {
        narrow(steps, MOST_TRACKS);
    }
}

/// For each step, the predecessor whose chain it continues: the latest that no other has continued.
fn continued(steps: &Steps) -> impl Iterator<Item = Option<StepIndex>> {
    let mut is_continued = vec![false; steps.len()];
    steps.iter().map(move |step| {
        let before = *step.after.iter().filter(|before| !is_continued[before.get()]).max()?;
        is_continued[before.get()] = true;
        Some(before)
    })
}

/// Deals the steps into `tracks` chains, and drops the edges that the chains imply.
fn narrow(steps: &mut Steps, tracks: usize) {
    let mut track_of = Vec::with_capacity(steps.len());
    let continued = Vec::from_iter(continued(steps));
    let mut next_track = (0..tracks).cycle();
    // For each track, the latest step of each track that it is known to follow, its own included.
    let mut follows = vec![vec![None; tracks]; tracks];
    for (index, step) in (0..).map(StepIndex).zip(steps) {
        step.after.sort_unstable_by(|a, b| b.cmp(a));
        let track = match continued[index.get()] {
            Some(before) => track_of[before.get()],
            None => next_track.next().unwrap_or_default(),
        };
        let follows: &mut Vec<Option<StepIndex>> = &mut follows[track];
        let mut after: SmallVec<_> = follows[track].into_iter().collect();
        for &before in &step.after {
            let known = &mut follows[track_of[before.get()]];
            if *known < Some(before) {
                *known = Some(before);
                after.push(before);
            }
        }
        step.after = after;
        follows[track] = Some(index);
        track_of.push(track);
    }
}

/// Cuts many steps into pieces to be run in turn, and gives each with its first step. No overlap is
/// lost: a piece ends only at a step that all the others precede or follow.
pub(super) fn cut(steps: Steps) -> Vec<(StepIndex, Steps)> {
    cut_every(steps, PIECE_STEPS)
}

fn cut_every(mut steps: Steps, least: usize) -> Vec<(StepIndex, Steps)> {
    let mut pieces = Vec::new();
    if steps.len() >= 2 * least {
        let follows_all = follows_all(&steps);
        // The earliest step that is the latest predecessor of one further on.
        let mut reach = Some(StepIndex(u32::MAX));
        for first in (least..steps.len()).rev() {
            reach = reach.min(steps[first].after.iter().copied().max());
            let before = StepIndex(first as u32 - 1);
            if steps.len() - first >= least && follows_all[before.get()] && reach == Some(before) {
                let (mut piece, first) = (steps.split_off(first), StepIndex(first as u32));
                for after in piece.iter_mut().map(|step| &mut step.after) {
                    after.retain(|before| *before >= first);
                    after.iter_mut().for_each(|before| before.0 -= first.0);
                }
                pieces.push((first, piece));
            }
        }
        steps.shrink_to_fit();
    }
    pieces.push((StepIndex(0), steps));
    pieces.reverse();
    pieces
}

/// For each step, whether it follows all those before it.
fn follows_all(steps: &Steps) -> Vec<bool> {
    let (mut is_followed, mut ends) = (vec![false; steps.len()], 0);
    let only_end = |step: &Step| {
        let newly_followed =
            |before: &&StepIndex| !std::mem::replace(&mut is_followed[before.get()], true);
        ends = ends + 1 - step.after.iter().filter(newly_followed).count();
        ends == 1
    };
    steps.iter().map(only_end).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(after: impl IntoIterator<Item = Vec<u32>>) -> Steps {
        let step = |after: Vec<u32>| Step {
            op: Op::Nothing,
            may_change: false,
            after: after.into_iter().map(StepIndex).collect(),
        };
        after.into_iter().map(step).collect()
    }

    /// For each of up to 128 steps, all those that it follows.
    fn ancestors(steps: &Steps) -> Vec<u128> {
        steps.iter().fold(Vec::new(), |mut all, step| {
            all.push(step.after.iter().fold(0, |set, it| set | all[it.get()] | 1 << it.0));
            all
        })
    }

    #[test]
    fn narrowing_keeps_every_order() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (tracks, edges) = (rng.usize(1..9), rng.usize(..4));
            let mut steps = steps((0..128).map(|index| rng.choose_multiple(0..index, edges)));
            let before = ancestors(&steps);
            narrow(&mut steps, tracks);
            assert!(steps.iter().filter(|step| step.after.is_empty()).count() <= tracks);
            assert!(steps.iter().all(|step| step.after.len() <= tracks));
            assert!(
                before.iter().zip(ancestors(&steps)).all(|(before, after)| before & !after == 0)
            );
        }
    }

    #[test]
    fn cutting_neither_adds_nor_loses_an_order() {
        let mut cuts = 0;
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (reach, edges) = (rng.u32(1..5), rng.usize(1..4));
            let near = |index: u32| rng.choose_multiple(index.saturating_sub(reach)..index, edges);
            let steps = steps((0..128).map(near));
            let (whole, pieces) = (ancestors(&steps), cut_every(steps, 10));
            assert!(pieces.iter().all(|(_, piece)| piece.len() >= 10));
            let in_turn = pieces.iter().flat_map(|(first, piece)| {
                ancestors(piece).into_iter().map(|set| set << first.0 | ((1 << first.0) - 1))
            });
            assert_eq!(Vec::from_iter(in_turn), whole, "seed {seed}");
            cuts += pieces.len() - 1;
        }
        assert!(cuts > 500);
    }
}
