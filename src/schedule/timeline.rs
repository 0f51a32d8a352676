//! The unfinished jobs of a device and the order among them. Only bookkeeping: nothing here
//! blocks, calls a driver or runs a user's code.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use rustc_hash::FxHashMap;
use slotmap::SlotMap;
use smallvec::SmallVec;

use super::context::{Loan, LoanId};
use super::job::*;
use super::lanes::{LaneId, LaneSet, Lanes};
use crate::buffer::StorageId;
use crate::cursor::{Cursor, Gate};
use crate::hazards::{Hazards, Stay, Use};

/// A piece of work and where it goes in the order.
pub(crate) struct Submission<'a> {
    pub work: Arc<dyn Work>,
    pub route: Route,
    /// See [`Job::strict`] and [`Job::marked`].
    pub strict: bool,
    pub marked: bool,
    pub place: Placement<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Placement<'a> {
    pub queue: Option<QueueId>,
    pub gate: Gate,
    pub after: &'a [Arc<Completion>],
}

#[derive(Default)]
pub(super) struct Timeline {
    pub jobs: SlotMap<JobId, Job>,
    pub queues: SlotMap<QueueId, Cursor<JobId>>,
    pub lanes: Lanes,
    /// Jobs for whoever comes first. An entry is stale if its job is no longer ready.
    pub ready: VecDeque<JobId>,
    pub leftovers: Leftovers,
    pub next_serial: Serial,
    /// The jobs that are kept for each unreported failure, by its address.
    failed: FxHashMap<usize, Vec<JobId>>,
    conflicts: Conflicts,
}

/// What ended jobs leave to be called or dropped once the scheduler is unlocked.
#[derive(Default)]
pub(super) struct Leftovers {
    pub wakers: Vec<Waker>,
    pub failures: Vec<Arc<Failure>>,
}

impl Leftovers {
    #[inline]
    pub fn append(&mut self, other: &mut Self) {
        if !other.is_empty() {
            self.wakers.append(&mut other.wakers);
            self.failures.append(&mut other.failures);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.wakers.is_empty() && self.failures.is_empty()
    }
}

/// Jobs of one in-order queue need no conflict tracking among themselves, so while there are no
/// others they only join `untracked`. That is the usual case, and makes it cost nothing per buffer.
#[derive(Default)]
struct Conflicts {
    hazards: Hazards<(Option<LoanId>, StorageId), JobId>,
    untracked: VecDeque<JobId>,
    untracked_queue: Option<QueueId>,
    /// An upper bound on the size of `hazards`, and the size at which to sweep it.
    mentions: usize,
    sweep_at: usize,
}

impl Timeline {
    /// Adds a job. If it can start at once it is left `Ready` but not listed, for the caller.
    #[inline]
    pub fn admit(
        &mut self,
        submission: Submission,
        loan: Option<Loan>,
        completion: Option<Arc<Completion>>,
    ) -> Arc<Completion> {
        let Submission { work, route, strict, marked, place } = submission;
        let alone = self.tracks_nothing();
        let serial = self.next_serial;
        self.next_serial += 1;
        let id = self.jobs.insert(Job {
            work: Some(work),
            completion: completion.unwrap_or_default(),
            serial,
            route,
            phase: Phase::Waiting,
            strict,
            marked,
            loan,
            doom: None,
            after: SmallVec::new(),
            unfinished: 0,
            unissued: 0,
            lanes: LaneSet::default(),
            dependents: SmallVec::new(),
            threads: SmallVec::new(),
            bell: None,
            wakers: Vec::new(),
        });
        self.jobs[id].completion.assign(id);
        for earlier in place.after {
            match earlier.ending() {
                Some(Err(failure)) => self.jobs[id].inherit(failure, true),
                Some(Ok(_)) => {}
                None => link(&mut self.jobs, earlier.job(), id, true),
            }
        }
        let mut chain = None;
        if let Some(queue) = place.queue {
            let cursor = &mut self.queues[queue];
            cursor.tidy(|job| self.jobs.contains_key(job));
            cursor.advance(id, place.gate, |earlier| link(&mut self.jobs, earlier, id, false));
            chain = cursor.in_order.then_some(queue);
        }
        let Conflicts { untracked, untracked_queue, .. } = &mut self.conflicts;
        if alone && (untracked.is_empty() || chain.is_some() && chain == *untracked_queue) {
            untracked.push_back(id);
            *untracked_queue = chain;
        } else {
            self.track_all();
            self.track(id, true);
        }
        self.settle(id);
        self.jobs[id].completion.clone()
    }

    /// Whether all the jobs are one queue's, in order.
    pub fn tracks_nothing(&self) -> bool {
        self.jobs.len() == self.conflicts.untracked.len()
    }

    /// Decides whether a new job can start, or else has its predecessors' lanes looked after.
    fn settle(&mut self, id: JobId) {
        let starts = self.jobs[id].can_start();
        for index in 0..self.jobs[id].after.len() {
            let earlier = self.jobs[id].after[index];
            match self.jobs[earlier].phase {
                // Its lane keeps the order from here on.
                _ if starts => drop(self.jobs[earlier].dependents.pop()),
                Phase::OnLane(lane, position) => self.lanes[lane].expect(position),
                _ => {}
            }
        }
        if starts {
            self.jobs[id].phase = Phase::Ready;
        }
    }

    pub fn track_all(&mut self) {
        while let Some(id) = self.conflicts.untracked.pop_front() {
            self.track(id, false);
        }
    }

    fn track(&mut self, id: JobId, is_new: bool) {
        let Self { jobs, conflicts, .. } = self;
        let Job { work: Some(work), loan, .. } = &jobs[id] else { return };
        let mut earlier = SmallVec::<[JobId; 8]>::new();
        let stay = |job| jobs.get(job).map_or(Stay::Over, Job::stay);
        let mut note = |used: Use| {
            let space = loan.as_ref().and_then(|loan| loan.covering(&used));
            conflicts.mentions += 1;
            conflicts.hazards.add((space, used.storage), used, id, stay, |job| earlier.push(job));
        };
        work.uses(&mut note);
        if is_new {
            earlier.into_iter().for_each(|earlier| link(jobs, earlier, id, false));
        }
        if conflicts.mentions > conflicts.sweep_at {
            conflicts.mentions = conflicts.hazards.retain(|job| jobs.contains_key(job));
            conflicts.sweep_at = 2 * conflicts.mentions + 1024;
        }
    }

    pub fn set_phase(&mut self, id: JobId, phase: Phase) -> &mut Job {
        let job = &mut self.jobs[id];
        job.phase = phase;
        job.wake_sleepers();
        job
    }

    pub fn make_ready(&mut self, id: JobId) {
        if self.set_phase(id, Phase::Ready).route != Route::Hold {
            self.ready.push_back(id);
        }
    }

    /// Takes a ready job off the list, where that is cheap.
    pub fn unlist(&mut self, id: JobId) {
        if self.ready.back() == Some(&id) {
            self.ready.pop_back();
        }
        self.drop_stale(Some(id));
    }

    pub fn drop_stale(&mut self, also: Option<JobId>) {
        let is_ready = |id| self.jobs.get(id).is_some_and(|job| job.phase == Phase::Ready);
        while self.ready.front().is_some_and(|&id| !is_ready(id) || Some(id) == also) {
            self.ready.pop_front();
        }
    }

    /// A job that can queue up behind others is no longer among their dependents, so it has to look
    /// for their failures itself.
    pub fn inherit_on_lane(&mut self, id: JobId) {
        for index in 0..self.jobs[id].after.len() {
            let earlier = self.jobs.get(self.jobs[id].after[index]);
            if let Some(failure) = earlier.and_then(|earlier| earlier.doom.clone()) {
                self.jobs[id].inherit(&failure, false);
            }
        }
    }

    /// Notes that a job was appended to a lane, which may let its dependents follow it there.
    #[inline]
    pub fn issued(&mut self, id: JobId, lane: LaneId) {
        let position = self.lanes[lane].push(id);
        self.inherit_on_lane(id);
        let job = self.set_phase(id, Phase::OnLane(lane, position));
        let (leads, mut dependents) = (job.leads().is_some(), mem::take(&mut job.dependents));
        let mut awaited = !leads || !job.wakers.is_empty();
        if leads {
            dependents.retain(|dependent| {
                let Some(next) = self.jobs.get_mut(dependent.job) else { return false };
                next.unissued -= 1;
                next.lanes.insert(lane);
                let follows = next.phase == Phase::Waiting && next.can_start();
                follows.then(|| self.make_ready(dependent.job)).is_none()
            });
        }
        awaited |= !dependents.is_empty();
        self.jobs[id].dependents = dependents;
        if awaited {
            self.lanes[lane].expect(position);
        }
    }

    /// Takes the work of a job that is over, for the caller to drop before calling `complete`.
    #[inline]
    pub fn take_work(&mut self, id: JobId) -> Option<Arc<dyn Work>> {
        if self.jobs[id].doom.is_some() {
            // Later work must find the failure by the bytes that it touched.
            self.track_all();
        }
        self.jobs[id].work.take()
    }

    #[inline]
    pub fn complete(&mut self, id: JobId, report: Option<Box<crate::Report>>) {
        if self.conflicts.untracked.front() == Some(&id) {
            self.conflicts.untracked.pop_front();
        }
        let job = self.set_phase(id, Phase::Failed);
        let doom = job.doom.clone();
        job.completion.end(doom.clone().map(Err).or(report.map(Ok)));
        if doom.is_none() && job.dependents.is_empty() && job.wakers.is_empty() {
            return self.forget(id);
        }
        let (dependents, wakers) = (mem::take(&mut job.dependents), mem::take(&mut job.wakers));
        for Dependent { job: id, explicit } in dependents {
            let Some(next) = self.jobs.get_mut(id) else { continue };
            next.unfinished -= 1;
            if let Some(failure) = &doom {
                next.inherit(failure, explicit);
            }
            // A predecessor that never led leaves `unissued` above zero, and then the job starts
            // only when all have ended: a little late, but with no recount.
            if next.phase == Phase::Waiting && next.can_start() {
                self.make_ready(id);
            }
        }
        match doom {
            Some(failure) if !failure.is_reported() => {
                self.failed.entry(Arc::as_ptr(&failure).addr()).or_default().push(id);
            }
            _ => self.forget(id),
        }
        self.leftovers.wakers.extend(wakers);
    }

    /// Notes that the program knows of a failure: what it submits from now on runs.
    pub fn report(&mut self, failure: &Failure) {
        if !failure.is_reported() {
            failure.reported_before.store(self.next_serial, Relaxed);
            let kept = self.failed.remove(&std::ptr::from_ref(failure).addr());
            kept.into_iter().flatten().for_each(|id| self.forget(id));
        }
    }

    fn forget(&mut self, id: JobId) {
        if let Some(Job { doom: Some(failure), .. }) = self.jobs.remove(id) {
            self.leftovers.failures.push(failure);
        }
        if self.jobs.is_empty() && self.conflicts.mentions > 0 {
            self.conflicts = Conflicts::default();
        }
    }

    pub fn unfinished(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.get_mut(id).filter(|job| job.phase != Phase::Failed)
    }
}

/// Makes the job being admitted follow an earlier one, unless that is over.
fn link(jobs: &mut SlotMap<JobId, Job>, earlier: JobId, new: JobId, explicit: bool) {
    let Some([before, job]) = jobs.get_disjoint_mut([earlier, new]) else { return };
    if before.phase == Phase::Failed {
        before.doom.iter().for_each(|failure| job.inherit(failure, explicit));
    } else if before.dependents.last().is_none_or(|last| last.job != new) {
        before.dependents.push(Dependent { job: new, explicit });
        job.after.push(earlier);
        job.unfinished += 1;
        match before.leads() {
            Some(lane) => job.lanes.insert(lane),
            None => job.unissued += 1,
        }
    }
}
