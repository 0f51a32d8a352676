//! Sleeping until one job moves on. Each job has its own bell, so that its end wakes no crowd.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::job::{JobId, Phase};
use super::sync::Condvar;
use super::{Guard, SPIN, Scheduler};

/// Rung once, with the scheduler locked.
#[derive(Default)]
pub(super) struct Bell {
    /// For a sleeper that spins first.
    rung: AtomicBool,
    sleepers: Condvar,
}

impl Bell {
    #[cold]
    pub fn ring(self: Arc<Self>) {
        self.rung.store(true, Relaxed);
        self.sleepers.notify_all();
    }
}

impl Scheduler {
    /// Spins, then sleeps, until an unfinished job changes its phase, the lane that it needs is no
    /// longer taken, or the deadline has passed.
    pub(super) fn sleep(&self, state: &mut Guard, id: JobId, deadline: Option<Instant>) {
        let job = &mut state.timeline.jobs[id];
        let bell = job.bell.get_or_insert_default().clone();
        if let Phase::OnLane(lane, _) = job.phase {
            state.timeline.lanes[lane].want(id);
        }
        self.hurry(state);
        let (start, is_quiet) = (Instant::now(), || !bell.rung.load(Relaxed));
        // A crowd of spinning waiters would keep the thread that they wait for off its core.
        let spin = if state.sleepers == 0 { SPIN } else { Duration::ZERO };
        state.sleepers += 1;
        self.unlocked(state, || {
            while is_quiet() && start.elapsed() < spin {
                std::hint::spin_loop();
            }
        });
        match deadline {
            _ if !is_quiet() => {}
            Some(deadline) => drop(bell.sleepers.wait_until(state, deadline)),
            None => bell.sleepers.wait(state),
        }
        state.sleepers -= 1;
    }
}
