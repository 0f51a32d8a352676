//! Loops with so many rounds that a GPU runs them in batches, or as one launch.

use std::time::Duration;

use cmdgraph::{Buffer, Command, Event, Executable, FinalizeOptions, Graph, Param, Result, Update};

use crate::support::*;

type Words = Buffer<u32>;

/// On both sides of the sizes of batches.
const ROUNDS: [u32; 9] = [0, 1, 5, 36, 37, 68, 2, 131, 35];
const MAX: u32 = 100;

/// Buffers for a body that makes `next` from `now`.
struct Cells {
    now: Words,
    next: Words,
    /// The loop's word, and its counter.
    left: Words,
    round: Words,
    odd: Words,
    /// Only what is beside the chain uses it.
    other: Words,
}

impl Cells {
    fn new(rig: &Rig, len: usize) -> Self {
        let ([now, next], [left, round, odd, other]) = (rig.buffers(len), rig.buffers(1));
        Self { now, next, left, round, odd, other }
    }

    /// Bodies that count `left` down: a chain, one with a fork, and one with nested branches.
    fn bodies(&self, rig: &Rig) -> Result<[Graph; 3]> {
        let (Self { now, next, left, round, odd, other }, kernels) = (self, rig.kernels());
        let first = next.at(0)?;
        let chain = [
            kernels.reverse(next, now),
            kernels.mix(odd, &first, round, 1u32),
            Command::copy(odd, &first),
            // These make the last step follow the others.
            kernels.modulo(odd, left, u32::MAX),
            Command::copy(odd, left),
            kernels.add(left, u32::MAX),
        ];
        let inner = rig.chain([kernels.step(other)])?;
        let then = rig.chain([kernels.modulo(odd, round, 3), Command::if_then(odd, &inner)])?;
        let otherwise = rig.chain([kernels.add(next, 5u32)])?;
        let branches = [kernels.modulo(odd, left, 2), Command::if_else(odd, &then, &otherwise)];
        Ok([
            rig.chain(chain.clone())?,
            rig.chain(chain.iter().cloned().chain([kernels.step(other)]))?,
            rig.chain(chain.into_iter().chain(branches))?,
        ])
    }

    fn start(&self, rig: &Rig, executable: &Executable, rounds: u32) -> Result<Event> {
        self.now.copy_from_slice(&Vec::from_iter(0..self.now.len() as u32))?;
        for (buffer, value) in [(&self.next, 0), (&self.odd, 0), (&self.other, 0), (&self.round, 9)]
        {
            rig.queue.fill(buffer, value)?;
        }
        rig.queue.fill(&self.left, rounds)?;
        rig.queue.replay(executable)
    }

    fn contents(&self) -> Result<Vec<Vec<u32>>> {
        let Self { now, next, left, round, odd, other } = self;
        [now, next, left, round, odd, other].into_iter().map(Buffer::to_vec).collect()
    }
}

/// A loop as it is optimized, and as it is not.
fn twins(rig: &Rig, a_loop: Command) -> Result<[Executable; 2]> {
    let graph = rig.chain([a_loop])?;
    Ok([graph.finalize()?, graph.finalize_with(FinalizeOptions::new().optimize(false))?])
}

fn every_number_of_rounds_gives_what_the_host_would(rig: Rig) -> Outcome {
    // One group, a few, and more than a cluster holds.
    for len in [8, 300, 2000] {
        let cells = Cells::new(&rig, len);
        let Cells { now, next, left, round, .. } = &cells;
        for (at, body) in cells.bodies(&rig)?.iter().enumerate() {
            let loops = [
                Command::while_loop(left, MAX, body).counter(round),
                Command::while_loop(left, MAX, body).counter(round).swap(now, next),
                Command::repeat_by(left, MAX, body).counter(round).swap(now, next),
            ];
            for (kind, a_loop) in loops.into_iter().enumerate() {
                let [optimized, plain] = twins(&rig, a_loop)?;
                for rounds in ROUNDS {
                    let run = cells.start(&rig, &optimized, rounds)?;
                    assert_eq!(run.report()?.limits_reached.len(), (rounds > MAX).into());
                    assert_eq!(
                        (run.rounds(), round.get(0)?),
                        (rounds.min(MAX).into(), rounds.min(MAX))
                    );
                    let contents = cells.contents()?;
                    cells.start(&rig, &plain, rounds)?;
                    assert!(contents == cells.contents()?, "{len} {at} {kind} {rounds}");
                }
            }
        }
    }
    Ok(())
}

fn a_loop_swaps_inside_a_loop_that_swaps(rig: Rig) -> Outcome {
    let (cells, [third]) = (Cells::new(&rig, 70), rig.buffers(70));
    let Cells { now, next, left, round, .. } = &cells;
    for body in cells.bodies(&rig)? {
        let inner = Command::while_loop(left, MAX, &body).counter(round).swap(now, next);
        let outer = rig.chain([Command::fill(left, 41), inner])?;
        let outcome = |executable: Executable| -> Result<_> {
            rig.queue.fill(&third, 7)?;
            cells.start(&rig, &executable, 0)?;
            Ok((cells.contents()?, third.to_vec()?))
        };
        let [optimized, plain] = twins(&rig, Command::repeat(5, &outer).swap(now, &third))?;
        assert!(outcome(optimized)? == outcome(plain)?);
    }
    Ok(())
}

fn updates_reach_every_round(rig: Rig) -> Outcome {
    for (len, forks) in [(1, false), (1, true), (300, false), (3000, false)] {
        let ([x], [other, first]) = (rig.buffers(len), rig.buffers(1));
        let (by, go) = (Param::new("by", 1u32), first.parameter("go"));
        let body = rig.chain(forks.then(|| rig.kernels().step(&other)))?;
        let add = body.add(rig.kernels().add(&x, &by))?;
        body.add(rig.kernels().add(&x, 1000u32))?;
        let executable = rig.chain([Command::while_loop(&go, MAX, &body)])?.finalize()?;
        let added = |update: Option<&Update>| {
            rig.queue.fill(&x, 0)?;
            match update {
                Some(update) => rig.queue.replay_with(&executable, update)?,
                None => rig.queue.replay(&executable)?,
            };
            x.get(len - 1)
        };
        rig.queue.fill(&first, 1)?;
        assert_eq!(added(None)?, MAX * 1001);
        assert_eq!(added(Some(&Update::new().set(&by, 7)))?, MAX * 1007);
        assert_eq!(added(None)?, MAX * 1001);
        let changes = [
            (Update::new().set(&by, 2), 1002),
            (Update::new().enable(add, false), 1000),
            (Update::new().enable(add, true), 1002),
            (Update::new().bind("go", &rig.device.host_buffer_from(&[1u32])?), 1002),
        ];
        for (update, each) in changes {
            executable.update(&update)?;
            assert_eq!(added(None)?, MAX * each);
        }
        rig.queue.fill(&first, 0)?;
        assert_eq!(added(None)?, MAX * 1002);
    }
    Ok(())
}

/// Each round leaves counts that no device could launch, as reused scratch memory may.
fn no_round_past_the_end_launches_with_the_counts_that_are_left(rig: Rig) -> Outcome {
    let ([x], [counts]) = (rig.buffers(1), rig.buffers(3));
    // SAFETY: the counts are ones whenever it runs.
    let indirect = unsafe { rig.kernels().add_indirect(&counts, 1, &x, 1u32) };
    for first in [indirect.clone(), rig.kernels().add(&x, 1u32)] {
        let body = Graph::new(&rig.device);
        body.add(Command::fill(&counts, 1))?;
        let launch = body.add(first)?;
        body.add(Command::fill(&counts, u32::MAX))?;
        let executable = rig.chain([Command::repeat(40, &body)])?.finalize()?;
        for update in [Update::new(), Update::new().replace(launch, indirect.clone())] {
            executable.update(&update)?;
            rig.queue.fill(&x, 0)?;
            rig.queue.replay(&executable)?;
            assert_eq!(x.get(0)?, 40);
        }
    }
    Ok(())
}

fn a_cancelled_loop_leaves_whole_rounds(rig: Rig) -> Outcome {
    for len in [8, 300, 2000] {
        let cells = Cells::new(&rig, len);
        let Cells { now, next, left, round, .. } = &cells;
        // A round may stop at a branch that the host decides.
        for body in cells.bodies(&rig)?.into_iter().take(2) {
            let endless = Command::while_loop(left, u32::MAX, &body).counter(round).swap(now, next);
            let run = cells.start(&rig, &rig.chain([endless])?.finalize()?, 1 << 31)?;
            while run.rounds() < 50 {
                assert!(!run.wait_timeout(Duration::from_millis(1))?);
            }
            run.cancel()?;
            refused!(run.wait(), Cancelled);
            let rounds = run.rounds() as u32;
            assert_eq!((round.get(0)?, left.get(0)?), (rounds, (1 << 31) - rounds));
        }
    }
    Ok(())
}

/// CUDA's own `while` node faults the GPU in such company. Nor may groups that wait for each other
/// hang in it.
fn loops_run_beside_each_other_and_long_kernels(rig: Rig) -> Outcome {
    let (kernels, yes) = (rig.kernels(), rig.device.buffer_from(&[1])?);
    let mut loops = Vec::new();
    for (len, forks) in [(1, false), (1, true), (1000, false), (60_000, false), (60_000, false)] {
        let ([a, b], [other]) = (rig.buffers(len), rig.buffers(1));
        let round = [kernels.reverse(&b, &a), kernels.reverse(&a, &b)];
        let body = rig.chain(round.into_iter().chain(forks.then(|| kernels.step(&other))))?;
        loops.push((rig.chain([Command::while_loop(&yes, 20, &body)])?.finalize()?, a));
    }
    let busy = rig.buffers::<2>(1021).map(|words| {
        let round = [kernels.spin(&words, 30_000), Command::fill(&words, 1)];
        rig.chain(round.into_iter().cycle().take(20))?.finalize()
    });
    let busy = busy.into_iter().collect::<Result<Vec<_>>>()?;
    let replay = |executable, times| {
        let queue = rig.device.queue();
        move || (0..times).try_for_each(|_| queue.replay(executable)?.wait())
    };
    std::thread::scope(|scope| {
        let all = loops.iter().map(|(it, _)| replay(it, 5000));
        let all = all.chain(busy.iter().map(|it| replay(it, 500)));
        let threads = Vec::from_iter(all.map(|it| scope.spawn(it)));
        threads.into_iter().try_for_each(|it| it.join().expect("no panic"))
    })?;
    for (_, a) in &loops {
        assert!(a.to_vec()?.iter().all(|&it| it == 5000 * 20 * 2));
    }
    Ok(())
}

pub fn tests() -> Vec<Test> {
    tests![
        every_number_of_rounds_gives_what_the_host_would,
        a_loop_swaps_inside_a_loop_that_swaps,
        updates_reach_every_round,
        no_round_past_the_end_launches_with_the_counts_that_are_left,
        a_cancelled_loop_leaves_whole_rounds,
        loops_run_beside_each_other_and_long_kernels on [Cuda],
    ]
}
