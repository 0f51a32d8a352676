//! The device's worker threads, which do the work that no thread is waiting for.
//!
//! Waking a thread costs more than replaying a small graph, and the submitter usually waits, and so
//! does the work itself, a moment later. So while the device is in use, one worker polls for what
//! was left, and a submission wakes nobody. Host tasks may block, so a worker that takes one and
//! leaves more work behind wakes another worker.
//!
//! Some programs do not wait: they await futures, or hear from their host tasks. Once the workers
//! have done two bursts of jobs in a row, and waiters none, they count as *relied on*. A submission
//! then wakes a worker at once, and one that runs out of jobs spins for a moment before it sleeps.
//! That ends with the first job that a waiter does.
//!
//! A program that only submits device work and waits for it never gets a thread at all, which also
//! keeps the locks in its driver and its allocator on their single-threaded paths.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sync::thread::{self, JoinHandle};
use super::timeline::{Job, JobId, LaneId, Sequence, SharedLane};
use super::{DRIVER_WAIT, Locked, SPIN, Scheduler, SchedulerState, turns};
use crate::backend::{Backend, STACK_BYTES};
use crate::base::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// A poll can cost a busy thread 10 µs or far more, above all in a virtual machine. So while polls
/// find that waiters have done all the work, each comes a little later than the last, up to this.
const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// On Windows a short sleep can last a tick of 15 ms, so there work is never left for the next poll.
const POLLS_OFTEN: bool = !cfg!(windows);
/// After this many polls that find nothing, the polling worker sleeps until it is woken.
const EMPTY_POLLS: u32 = if FEW_POLLS { 1 } else { 20 };
/// After this many, finished device work that nobody waits for is retired, to free what it holds.
const NEGLECTED_POLLS: u32 = if FEW_POLLS { 0 } else { 20 };
const FEW_POLLS: bool = !POLLS_OFTEN || cfg!(loom);
/// After this many bursts, the workers are relied on. One may be a poll that came just before a wait.
const RELIED_ON_AFTER: u64 = if cfg!(loom) { 1 } else { 2 };
const LONGEST_SPIN: Duration = if cfg!(loom) { Duration::ZERO } else { POLL_INTERVAL };
/// Each vain spin in a row halves how often a worker spins, up to this many times. Jobs may be far
/// apart, or the worker may be keeping their submitter off its core.
const MOST_VAIN_SPINS: u32 = 6;
/// From this many jobs on, one queue's work gets a worker even while the program is busy with it.
const LONG_CHAIN: usize = super::throttle::MOST_JOBS / 2;
/// The most host tasks that can block at once, besides those on waiting threads.
const MOST_WORKERS: usize = if cfg!(loom) { 2 } else { 256 };

/// Lets a worker help with a running job. It does whatever part of the job is free, if any is.
pub(crate) trait Subtask: Send + Sync {
    fn run(&self);
}

#[derive(Default)]
pub(super) struct Pool {
    threads: Vec<JoinHandle<()>>,
    subtasks: VecDeque<(JobId, Arc<dyn Subtask>)>,
    sleeping: usize,
    is_polling: bool,
    is_spinning: bool,
    /// A worker has been woken or started, and has not yet looked for work.
    is_waking: bool,
    /// There has been work since the last poll.
    in_use: bool,
    /// Device work may be left with no wait to come, so a worker should retire what has ended.
    retires: bool,
    closing: bool,
    /// The jobs that a blocked thread has left to the workers. Each may have one past the limit.
    reserved_for: Vec<JobId>,
    /// Why the last thread could not be started.
    spawn_error: Option<std::io::Error>,
    done_by_waiters: u64,
    /// A worker has taken a job since one last ran out of work.
    is_in_burst: bool,
    /// How many bursts have ended since a waiter last did a job.
    bursts: u64,
    vain_spins: u32,
}

impl Pool {
    #[inline]
    pub fn note_job_of_waiter(&mut self) {
        self.done_by_waiters += 1;
        (self.is_in_burst, self.bursts) = (false, 0);
    }

    /// Says whether a burst has ended after which a worker may spin.
    fn end_burst(&mut self) -> bool {
        let has_ended = mem::take(&mut self.is_in_burst);
        self.bursts += u64::from(has_ended);
        has_ended && self.bursts.is_multiple_of(1 << self.vain_spins)
    }

    #[inline]
    fn is_relied_on(&self) -> bool {
        self.bursts >= RELIED_ON_AFTER
    }

    /// For a wait that leaves the work to the workers, and so would never end without one.
    pub fn check_has_threads(&self) -> Result<()> {
        match &self.spawn_error {
            Some(why) if self.threads.is_empty() => Err(Error::Limit(format!(
                "cannot start a thread to run the work ({why}); `wait` runs it on the calling thread"
            ))),
            _ => Ok(()),
        }
    }
}

impl SchedulerState {
    fn has_work(&mut self) -> bool {
        self.has_job() || !self.pool.subtasks.is_empty()
    }

    /// Whether there is a job for a worker to do or to watch.
    fn has_job(&mut self) -> bool {
        self.timeline.next_ready().is_some() || self.lane_to_watch().is_some()
    }

    fn lane_to_watch(&mut self) -> Option<(LaneId, Sequence)> {
        let mut lanes = self.timeline.lanes.iter_mut();
        lanes.find_map(|(id, it)| Some((id, it.next_to_watch(it.idle_polls > NEGLECTED_POLLS)?)))
    }

    /// A quick first look for [`needs_polling`](Self::needs_polling).
    #[inline]
    fn may_need_polling(&self) -> bool {
        let Self { pool, timeline, .. } = self;
        pool.retires
            || timeline.may_have_ready()
            || !pool.subtasks.is_empty()
            || timeline.lanes.any(SharedLane::has_watch_requests)
    }

    /// Whether anything could become work for a worker with no further call from a user.
    fn needs_polling(&mut self) -> bool {
        self.has_work() || self.pool.retires && self.has_unwatched_lane()
    }

    fn has_unwatched_lane(&self) -> bool {
        self.fast_path.is_unwatched() || self.timeline.lanes.any(SharedLane::is_unwatched)
    }

    /// Counts a poll for the batch and for each lane, if nobody is waiting for them.
    fn count_idle_poll(&mut self) {
        if self.fast_path.is_unwatched() {
            self.fast_path.idle_polls += 1;
            if self.fast_path.idle_polls > NEGLECTED_POLLS {
                self.leave_fast_path();
            }
        }
        for (_, lane) in self.timeline.lanes.iter_mut() {
            lane.idle_polls = if lane.is_unwatched() { lane.idle_polls + 1 } else { 0 };
        }
    }

    /// Has the workers retire device work from now on, if there is any that no wait may see end.
    pub(super) fn retire_in_background(&mut self) {
        self.pool.retires |= self.timeline.lanes.any(SharedLane::is_busy);
    }

    /// Changes whenever a user's thread submits a job or does one.
    fn user_activity(&self) -> u64 {
        self.timeline.next_serial() + self.pool.done_by_waiters
    }

    /// Quick jobs of one queue gain nothing from a worker while a user's thread is at them too: the
    /// two would only fight for the lock. The worker then only polls, unless they are piling up.
    fn is_short_chain(&self) -> bool {
        self.timeline.is_one_queue() && self.timeline.job_count() < LONG_CHAIN
    }
}

impl Scheduler {
    /// Makes sure that a worker looks by the next poll, if there is anything to look at.
    #[inline]
    pub(super) fn ensure_polling(&self, state: &mut SchedulerState) {
        if state.pool.is_spinning {
            state.pool.in_use = true;
            if state.has_job() {
                self.doorbell.ring(state.user_activity());
            }
        } else if state.pool.is_polling {
            state.pool.in_use = true;
            // A worker in a burst is likely to be back for the job before another could wake.
            let is_prompt = state.pool.is_relied_on() && !state.pool.is_in_burst;
            if !POLLS_OFTEN || is_prompt && state.has_job() {
                self.wake_worker(state);
            }
        } else if state.may_need_polling() && state.needs_polling() {
            self.wake_or_spawn(state);
        }
    }

    /// Makes sure that a worker looks now, if there is anything to do.
    pub(super) fn wake_worker(&self, state: &mut SchedulerState) {
        self.backends().for_each(Backend::note_caller);
        if state.has_work() {
            self.wake_or_spawn(state);
        }
    }

    /// For a thread that polls a job or waits a while for it. If that thread is in a host task, the
    /// job must not have to wait for that task's worker, or behind more tasks like it.
    pub(super) fn leave_to_workers(&self, state: &mut SchedulerState, job: JobId) {
        if turns::is_in_task() {
            self.reserve_worker(state, state.timeline.run_of(job));
        }
    }

    /// Lets a job have a worker even if all the others are blocked.
    pub(super) fn reserve_worker(&self, state: &mut SchedulerState, job: JobId) {
        let SchedulerState { pool, timeline, .. } = state;
        if !pool.reserved_for.contains(&job) {
            pool.reserved_for.retain(|&job| timeline.job(job).is_some());
            pool.reserved_for.push(job);
            timeline.push_ready_front(job);
        }
    }

    fn wake_or_spawn(&self, state: &mut SchedulerState) {
        let pool = &mut state.pool;
        (pool.in_use, pool.retires) = (true, true);
        if pool.is_waking || pool.closing {
            return;
        }
        if pool.is_spinning {
            pool.is_waking = true;
            self.doorbell.ring_urgently();
        } else if pool.sleeping > 0 {
            pool.is_waking = true;
            self.work_available.notify_one();
        } else if pool.threads.len() < MOST_WORKERS + pool.reserved_for.len()
            && let Some(scheduler) = self.this.upgrade()
        {
            // If the system has no more threads, the next call tries again and waiters still work.
            let worker = thread::Builder::new().name("cmdgraph".into()).stack_size(STACK_BYTES);
            let started = worker.spawn(move || scheduler.work());
            pool.is_waking = started.is_ok();
            pool.spawn_error = started.map(|thread| pool.threads.push(thread)).err();
        }
    }

    /// Offers part of a running job to the workers: at once, or if it is still there at the next poll.
    pub fn post(&self, job: JobId, subtask: Arc<dyn Subtask>, at_once: bool) {
        let mut state = self.lock();
        state.pool.subtasks.push_back((job, subtask));
        if at_once { self.wake_or_spawn(&mut state) } else { self.ensure_polling(&mut state) }
    }

    /// Whether an offer may find no worker, since none is idle and the last could not be started.
    pub fn lacks_workers(&self) -> bool {
        let pool = &self.lock().pool;
        pool.spawn_error.is_some() && pool.sleeping == 0
    }

    /// Withdraws the offers of a subtask that no worker has taken up.
    pub fn withdraw<E: Subtask>(&self, subtask: &Arc<E>) {
        let posted =
            |other: &Arc<dyn Subtask>| std::ptr::addr_eq(Arc::as_ptr(other), Arc::as_ptr(subtask));
        self.lock().pool.subtasks.retain(|(_, other)| !posted(other));
    }

    fn work(&self) {
        self.backends().for_each(Backend::note_background_thread);
        let mut state = self.lock();
        let (mut empty_polls, mut activity, mut backs_off) = (0, 0, false);
        let mut interval = POLL_INTERVAL;
        state.pool.is_waking = false;
        while !state.pool.closing {
            let began = Instant::now();
            if !mem::take(&mut backs_off) && self.do_next(&mut state) {
                (empty_polls, interval) = (0, POLL_INTERVAL);
                let is_shared = mem::replace(&mut activity, state.user_activity()) != activity;
                backs_off = is_shared && state.is_short_chain() && began.elapsed() < SPIN / 4;
                continue;
            }
            if self.spin_if_relied_on(&mut state) {
                activity = state.user_activity();
                continue;
            }
            let in_use = mem::take(&mut state.pool.in_use) && !state.pool.is_polling;
            empty_polls = if in_use || state.needs_polling() { 0 } else { empty_polls + 1 };
            state.pool.sleeping += 1;
            if state.pool.is_polling || empty_polls > EMPTY_POLLS {
                self.work_available.wait(&mut state);
                empty_polls = 0;
            } else {
                interval = self.sleep_until_poll(&mut state, interval);
            }
            state.pool.sleeping -= 1;
            state.pool.is_waking = false;
        }
    }

    /// Gives the interval until the poll after.
    fn sleep_until_poll(&self, state: &mut Locked, interval: Duration) -> Duration {
        let (backs_off, activity) = (state.has_job(), state.user_activity());
        let done_before = state.pool.done_by_waiters;
        state.pool.is_polling = true;
        self.work_available.wait_for(state, interval);
        state.pool.is_polling = false;
        state.count_idle_poll();
        // The job was left for its submitter, who has not come for it, and so relies on the workers.
        // Bursts cannot show that: none ends if each task's result brings the next submission at once.
        if backs_off && state.user_activity() == activity {
            state.pool.bursts = RELIED_ON_AFTER;
        }
        match state.pool.done_by_waiters == done_before {
            true => POLL_INTERVAL,
            false => LONGEST_POLL_INTERVAL.min(interval + POLL_INTERVAL / 16),
        }
    }

    /// Spins for the next burst; or, if this worker is backing off from a job, for its submitter to
    /// pause. Says whether it has spun, and so must look for work again.
    fn spin_if_relied_on(&self, state: &mut Locked) -> bool {
        let (has_run_out, pool) = (!state.has_job(), &mut state.pool);
        let is_due = !has_run_out || pool.end_burst();
        let spins = is_due && pool.is_relied_on() && !pool.is_spinning;
        let is_called = spins && self.spin(state);
        if spins && has_run_out {
            let vain = &mut state.pool.vain_spins;
            *vain = if is_called { 0 } else { MOST_VAIN_SPINS.min(*vain + 1) };
        }
        if !is_called && !has_run_out {
            // The submitter does not pause, and must not pay to wake a worker for every job.
            state.pool.bursts = 0;
        }
        spins
    }

    /// Says whether the worker was called in time.
    fn spin(&self, state: &mut Locked) -> bool {
        state.pool.is_spinning = true;
        self.doorbell.reset();
        let is_called = self.unlocked(state, || self.doorbell.spin(LONGEST_SPIN));
        (state.pool.is_spinning, state.pool.is_waking) = (false, false);
        is_called
    }

    /// Does the most urgent piece of work, or gives `false` if there is none.
    fn do_next(&self, state: &mut Locked) -> bool {
        if let Some((job, subtask)) = state.pool.subtasks.pop_front() {
            self.wake_worker(state);
            state.timeline.set_helping(job, true);
            self.unlocked(state, move || subtask.run());
            state.timeline.set_helping(job, false);
        } else if let Some(job) = state.timeline.next_ready() {
            state.timeline.remove_ready(job);
            let to_run = state.timeline.job(job).filter(|job| job.causes().is_empty());
            if to_run.and_then(Job::task).is_some_and(|task| state.turns.set_aside(task, job)) {
                return true;
            }
            state.pool.is_in_burst = true;
            if !state.timeline.job(job).is_some_and(Job::needs_lane) {
                self.wake_worker(state);
            }
            self.perform(state, job);
        } else if let Some((lane, sequence)) = state.lane_to_watch() {
            self.await_lane(state, lane, sequence, DRIVER_WAIT);
        } else {
            return false;
        }
        true
    }

    /// Stops the workers and waits for them. No job is left, since each holds the device, except
    /// the one whose end this may be part of.
    pub fn shut_down(&self) {
        let mut state = self.lock();
        state.pool.closing = true;
        let threads = mem::take(&mut state.pool.threads);
        self.work_available.notify_all();
        self.doorbell.ring_urgently();
        drop(state);
        for worker in threads.into_iter().filter(|it| it.thread().id() != thread::current().id()) {
            let _ = worker.join();
        }
    }
}
