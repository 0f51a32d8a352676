//! A job: one submission, from the queue's point of view.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use slotmap::{Key, KeyData};
use smallvec::SmallVec;

use super::bell::Bell;
use super::context::{Loan, ThreadId};
use super::lanes::{LaneId, LaneSet};
use crate::backend::{Fault, Lane};
use crate::error::{Error, Result};
use crate::hazards::{Stay, Use};
use crate::report::Report;

slotmap::new_key_type! {
    pub(crate) struct JobId;
    pub(crate) struct QueueId;
}

/// What a job does. It owns all that it touches, and is dropped before the job counts as complete,
/// so that whoever waited for the job finds nothing of it left.
pub(crate) trait Work: Send + Sync {
    fn uses(&self, visit: &mut dyn FnMut(Use));

    /// Whether it may run a host task.
    fn may_block(&self) -> bool {
        false
    }

    /// Appends the part that goes on a lane. It never blocks on host work.
    ///
    /// # Safety
    /// All that conflicts with the work has ended or is on this lane, and `self` is kept until
    /// the lane has passed it, even after an error.
    unsafe fn issue(&self, _lane: &mut dyn Lane) -> Result<()> {
        Ok(())
    }

    /// Does the part that needs a thread, after the part on a lane has ended.
    ///
    /// # Safety
    /// Nothing that conflicts with the work runs meanwhile.
    unsafe fn run(self: Arc<Self>, _job: JobId) -> Result<Option<Box<Report>>> {
        Ok(None)
    }

    /// The error for a lane that failed with this work and `others` more on it.
    fn blame(&self, _others: usize, fault: Fault) -> Error {
        fault.into()
    }

    /// Asks work that has begun to stop early. The scheduler is locked meanwhile.
    fn cancel(&self) {}
}

/// Which parts a piece of [`Work`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Only device work, so later device work can queue up behind it on its lane.
    Lane,
    /// Device work to begin with, and then a part on a thread.
    LaneThenThread,
    Thread,
    /// Host access, done and ended by the thread that asked for it.
    Hold,
}

impl Route {
    pub(super) fn starts_on_lane(self) -> bool {
        matches!(self, Self::Lane | Self::LaneThenThread)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Waiting,
    Ready,
    /// A thread is appending it to a lane, or dropping its work.
    Handled,
    OnLane(LaneId, Position),
    Running,
    /// Over, but kept so that work that depends on it is skipped until its failure is reported.
    Failed,
}

/// Counts the jobs appended to a lane.
pub(super) type Position = u64;

/// Counts the jobs submitted to a device.
pub(super) type Serial = u64;

pub(super) struct Job {
    pub work: Option<Arc<dyn Work>>,
    pub completion: Arc<Completion>,
    pub serial: Serial,
    pub route: Route,
    pub phase: Phase,
    /// It may not queue up behind its predecessors on their lane, but must see them end.
    pub strict: bool,
    /// A marker straight after it costs nothing.
    pub marked: bool,
    pub loan: Option<Loan>,
    /// Why it is to be skipped, or why it failed.
    pub doom: Option<Arc<Failure>>,
    /// The jobs that it waited for when it was submitted.
    pub after: SmallVec<[JobId; 2]>,
    /// How many of those have not ended; how many are not on a lane either; and the lanes.
    pub unfinished: u32,
    pub unissued: u32,
    pub lanes: LaneSet,
    pub dependents: SmallVec<[Dependent; 1]>,
    /// The threads inside it, for which waiting on it would never end.
    pub threads: SmallVec<[ThreadId; 1]>,
    /// Present while a thread may be sleeping until its phase changes.
    pub bell: Option<Arc<Bell>>,
    pub wakers: Vec<Waker>,
}

#[derive(Clone, Copy)]
pub(super) struct Dependent {
    pub job: JobId,
    /// Named by `Command::after`, so skipped after a failure even if that has been reported.
    pub explicit: bool,
}

impl Job {
    /// Whether later device work can be appended behind it.
    pub fn leads(&self) -> Option<LaneId> {
        match (self.phase, self.route, &self.doom) {
            (Phase::OnLane(lane, _), Route::Lane, None) => Some(lane),
            _ => None,
        }
    }

    /// Whether anybody may want to know when it ends, apart from the jobs behind it on its lane.
    pub fn is_of_interest(&self) -> bool {
        Arc::strong_count(&self.completion) > 1
            || !self.dependents.is_empty()
            || self.bell.is_some()
    }

    pub fn stay(&self) -> Stay {
        match &self.work {
            _ if self.route == Route::Hold => Stay::Guard,
            Some(work) if work.may_block() => Stay::Task,
            _ => Stay::Short,
        }
    }

    pub fn can_start(&self) -> bool {
        let queues_up = self.route.starts_on_lane() && !self.strict && self.doom.is_none();
        self.unfinished == 0 || queues_up && self.unissued == 0 && self.lanes.only().is_some()
    }

    #[inline]
    pub fn wake_sleepers(&mut self) {
        self.bell.take().into_iter().for_each(Bell::ring);
    }

    pub fn fail(&mut self, error: Error) {
        self.doom.get_or_insert_with(|| Failure::new(error));
    }

    /// Takes on the failure of a job that it follows.
    pub fn inherit(&mut self, failure: &Arc<Failure>, explicit: bool) {
        if self.serial < failure.reported_before.load(Relaxed) {
            self.doom.get_or_insert_with(|| failure.clone());
        } else if explicit {
            self.fail(failure.error.clone());
        }
    }
}

/// An error, shared by the job that failed and those that were skipped for it.
pub(crate) struct Failure {
    pub error: Error,
    /// Jobs from this serial on were submitted by a program that knew of the error, and run.
    /// It changes only while the scheduler is locked.
    pub(super) reported_before: AtomicU64,
}

impl Failure {
    pub(super) fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, reported_before: AtomicU64::new(Serial::MAX) })
    }

    pub(super) fn is_reported(&self) -> bool {
        self.reported_before.load(Relaxed) != Serial::MAX
    }
}

/// What an event keeps of a job.
pub(crate) struct Completion {
    /// Set, and read, with the scheduler locked. A solo gets its job late, if at all.
    job: AtomicU64,
    ended: AtomicBool,
    /// Most jobs end with nothing to say, and leave this empty.
    remark: OnceLock<Result<Box<Report>, Arc<Failure>>>,
}

impl Default for Completion {
    fn default() -> Self {
        let job = AtomicU64::new(JobId::null().data().as_ffi());
        Self { job, ended: AtomicBool::new(false), remark: OnceLock::new() }
    }
}

impl Completion {
    /// A new one; or an old one that ended with nothing to say, if nobody else holds it.
    pub(super) fn renew(old: Option<Arc<Self>>) -> Arc<Self> {
        let completion = old.filter(|old| Arc::strong_count(old) == 1).unwrap_or_default();
        completion.ended.store(false, Relaxed);
        completion
    }

    /// Its job. Without one, an id that no job ever has.
    pub(super) fn job(&self) -> JobId {
        KeyData::from_ffi(self.job.load(Relaxed)).into()
    }

    pub(super) fn assign(&self, job: JobId) {
        self.job.store(job.data().as_ffi(), Relaxed);
    }

    pub(super) fn end(&self, remark: Option<Result<Box<Report>, Arc<Failure>>>) {
        if let Some(remark) = remark {
            self.remark.get_or_init(|| remark);
        }
        self.ended.store(true, Release);
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.ending(), Some(Ok(_)))
    }

    /// How the job ended, if it has.
    pub fn ending(&self) -> Option<Result<Option<&Report>, &Arc<Failure>>> {
        let remark = || self.remark.get().map(|remark| remark.as_deref()).transpose();
        self.ended.load(Acquire).then(remark)
    }
}
