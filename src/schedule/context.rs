//! What the current thread is in the middle of.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Completion;
use super::sync::thread_local;
use crate::backend::{is_in_kernel, threads_are_gone};
use crate::buffer::StorageId;
use crate::error::{Error, Result};
use crate::hazards::Use;

// Nothing here has a destructor, so it all still works while a thread's other locals are dropped.
thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    static POSTPONED: ManuallyDrop<RefCell<Vec<Box<dyn Send>>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static LOAN: ManuallyDrop<RefCell<Option<Loan>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Tells live threads apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ThreadId(usize);

impl ThreadId {
    pub fn current() -> Self {
        Self(INSIDE.with(|local| std::ptr::from_ref(local).addr()))
    }
}

/// Refuses a call from a brief host task, a native command or a Rust kernel.
#[inline]
pub(crate) fn check_outside() -> Result<()> {
    if INSIDE.with(Cell::get) || is_in_kernel() { Err(Error::Reentrant) } else { Ok(()) }
}

/// Runs code during which the driver must be left alone, since the device is waiting for it or a
/// list is being built. Calls into cmdgraph fail meanwhile, and drops are put off until the end.
pub(crate) fn inside<T>(code: impl FnOnce() -> T) -> T {
    struct Leave(bool);
    impl Drop for Leave {
        fn drop(&mut self) {
            INSIDE.with(|inside| inside.set(self.0));
            if !self.0 {
                super::dispose(POSTPONED.with(|postponed| postponed.take()));
            }
        }
    }
    let _leave = Leave(INSIDE.with(|inside| inside.replace(true)));
    code()
}

/// A driver object whose drop may wait for the device or for threads, and so must happen neither
/// [`inside`] nor once an exit has killed those.
pub(crate) struct DropOutside<T: Send + 'static>(Option<T>);

impl<T: Send> DropOutside<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for DropOutside<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("taken only by drop")
    }
}

impl<T: Send> Drop for DropOutside<T> {
    fn drop(&mut self) {
        if threads_are_gone() {
            mem::forget(self.0.take());
        } else if INSIDE.with(Cell::get) {
            POSTPONED.with(|postponed| postponed.borrow_mut().push(Box::new(self.0.take())));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct LoanId(StorageId);

/// Bytes that a running host task may submit work on. Such work is ordered only with other work
/// under the same loan, because the task's own job keeps everything else away.
#[derive(Clone)]
pub(crate) struct Loan(Arc<Terms>);

struct Terms {
    id: LoanId,
    lent: Vec<Use>,
    jobs: Mutex<Vec<Arc<Completion>>>,
}

impl Loan {
    pub fn new(lent: Vec<Use>) -> Self {
        Self(Arc::new(Terms { id: LoanId(StorageId::fresh()), lent, jobs: Mutex::default() }))
    }

    #[inline]
    pub fn current() -> Option<Self> {
        LOAN.with(|loan| loan.borrow().clone())
    }

    /// Runs a host task, which does not unwind, under a loan or under none.
    pub fn during<T>(loan: Option<Self>, task: impl FnOnce() -> T) -> T {
        let outer = LOAN.with(|current| current.replace(loan));
        let result = task();
        LOAN.with(|current| current.replace(outer));
        result
    }

    pub(super) fn covering(&self, used: &Use) -> Option<LoanId> {
        self.0.lent.iter().any(|lent| lent.covers(used)).then_some(self.0.id)
    }

    /// Remembers a job, if it uses the loan.
    pub(super) fn note(&self, work: &dyn super::Work, job: &Arc<Completion>) {
        let mut borrows = false;
        work.uses(&mut |used| borrows |= self.covering(&used).is_some());
        if borrows {
            let mut jobs = self.0.jobs.lock();
            while jobs.last().is_some_and(|job| job.has_succeeded()) {
                jobs.pop();
            }
            jobs.push(job.clone());
        }
    }

    pub(super) fn take_jobs(&self) -> Vec<Arc<Completion>> {
        mem::take(&mut self.0.jobs.lock())
    }
}
