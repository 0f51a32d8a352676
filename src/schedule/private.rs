//! Lanes for one thread at a time: the segments of a run, and host transfers.

use std::sync::Arc;

use super::sync::{Condvar, Mutex};
use super::{PATIENCE, Scheduler};
use crate::backend::{Lane, Marker, Op, Outcome, Program};

/// Enough to keep a device full. Holders wait only for the device, so the rest get a turn.
const MOST_LANES: usize = 16;

#[derive(Default)]
pub(super) struct PrivateLanes {
    shelf: Mutex<Shelf>,
    returned: Condvar,
}

#[derive(Default)]
struct Shelf {
    idle: Vec<Box<dyn Lane>>,
    lent: usize,
}

/// A borrowed lane. Dropping it waits for what was appended, so that can borrow too.
pub(crate) struct PrivateLane<'a> {
    scheduler: &'a Scheduler,
    lane: Option<Box<dyn Lane>>,
    busy: bool,
}

impl Scheduler {
    pub fn private_lane(&self) -> Outcome<PrivateLane<'_>> {
        let mut shelf = self.private.shelf.lock();
        while !self.synchronous && shelf.lent >= MOST_LANES {
            self.private.returned.wait(&mut shelf);
        }
        shelf.lent += 1;
        let mut lent = PrivateLane { scheduler: self, lane: shelf.idle.pop(), busy: false };
        drop(shelf);
        if lent.lane.is_none() {
            lent.lane = Some(self.backend.lane()?);
        }
        Ok(lent)
    }
}

impl PrivateLane<'_> {
    fn append(&mut self) -> &mut dyn Lane {
        self.busy = !self.scheduler.synchronous;
        &mut **self.lane.as_mut().expect("opened when it was lent")
    }

    /// # Safety
    /// The operations, and all they address, stay valid until the lane is waited for or dropped.
    pub unsafe fn issue(&mut self, ops: &[Op]) -> Outcome<()> {
        // SAFETY: the caller's promise.
        ops.iter().try_for_each(|op| unsafe { self.append().issue(op) })
    }

    /// Issues and waits.
    ///
    /// # Safety
    /// All that the operations address is valid, and nothing conflicts with them.
    pub unsafe fn run(mut self, ops: &[Op]) -> Outcome<()> {
        // SAFETY: the caller's promise, and the lane is dropped here.
        unsafe { self.issue(ops) }?;
        self.wait()
    }

    /// # Safety
    /// As for [`Lane::start`], and the program stays valid until the lane is waited for or dropped.
    pub unsafe fn start(&mut self, program: &dyn Program) -> Outcome<()> {
        // SAFETY: the caller's promise.
        unsafe { self.append().start(program) }
    }

    /// A marker for what was appended, unless that has ended already.
    pub fn mark(&mut self) -> Outcome<Option<Arc<dyn Marker>>> {
        if !self.busy {
            return Ok(None);
        }
        let marker = self.append().mark();
        self.busy = marker.is_ok();
        marker.map(Some)
    }

    pub fn wait(&mut self) -> Outcome<()> {
        let marker = self.mark()?;
        self.wait_for(marker)
    }

    /// Waits for the marker that [`mark`](Self::mark) just gave.
    pub fn wait_for(&mut self, marker: Option<Arc<dyn Marker>>) -> Outcome<()> {
        self.busy = false;
        let Some(marker) = marker else { return Ok(()) };
        while !marker.wait(PATIENCE)? {}
        Ok(())
    }
}

impl Drop for PrivateLane<'_> {
    fn drop(&mut self) {
        // An error is already on its way to the caller; all that matters is that the work is over.
        let _ = self.wait();
        let private = &self.scheduler.private;
        let mut shelf = private.shelf.lock();
        shelf.lent -= 1;
        shelf.idle.extend(self.lane.take());
        private.returned.notify_one();
    }
}
