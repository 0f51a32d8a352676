//! Machine code for this processor, through Cranelift.
//!
//! One thread runs a whole work group. The kernel is [cut](regions) at its barriers into regions,
//! and each becomes a function that loops over the group's items. What outlives a region is
//! [spilled](spill) to the thread's [frame], which is on the heap.
//!
//! Cranelift does not vectorize, so that is done here. A region's [versions] run neighbouring items
//! in SIMD lanes where their [shapes] make that pay, and else one item with its `vec4`s in [packs].
//! [`rows`] finds the checks and the items that can be left out.

mod arithmetic;
mod conditions;
mod emit;
mod expand;
mod frame;
mod jit;
mod math;
mod outline;
mod packs;
mod regions;
mod rows;
mod scopes;
mod shapes;
mod spill;
#[cfg(test)]
mod tests;
mod versions;

use std::cell::Cell;
use std::ops::Range;
use std::{fmt, mem, slice};

use crate::ir::Builder;
use crate::stack::with_large_stack;
use crate::{Error, Kernel};
use emit::Context;
use frame::{Launch, Layout};
use jit::{Code, Function, Target};
use regions::Next;
use versions::Versions;

/// A [`Kernel`], compiled for this processor.
pub struct MachineCode {
    regions: Vec<(Function, Successor)>,
    layout: Layout,
    _code: Code,
}

/// Which region follows another.
enum Successor {
    Region(usize),
    /// The least of the `u32`s in these bytes of the frame.
    Earliest(Range<usize>),
}

/// The ways to make code faster. Tests turn them off, to see that they change nothing else.
#[derive(Clone, Copy, Debug)]
struct Optimizations {
    /// Keep one copy of what is the same for a whole work group.
    uniformity: bool,
    /// Evaluate both sides of a cheap `&&` or `||`.
    flat_conditions: bool,
    /// Do the same work only once.
    numbering: bool,
    /// Stop a row where its other items would do nothing.
    short_rows: bool,
    /// Make a second version, for rows that are known to pass some checks.
    fewer_checks: bool,
    packs: bool,
    lanes: bool,
    lanes_at_any_cost: bool,
}

impl Optimizations {
    fn of(target: &Target) -> Self {
        let (packs, lanes) = (target.has_vectors(), target.has_vectors());
        Self {
            uniformity: true,
            flat_conditions: true,
            numbering: true,
            short_rows: true,
            fewer_checks: true,
            packs,
            lanes,
            lanes_at_any_cost: false,
        }
    }
}

/// An index that was out of range, in a kernel that was compiled to
/// [report](crate::Options::report_indexes) them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IndexError {
    /// The line of the source, from 1.
    pub line: u32,
    /// The index.
    pub index: i64,
    /// The number of elements.
    pub length: u32,
}

impl Kernel {
    /// Compiles it for this processor. The error is [`Unsupported`](crate::ErrorKind::Unsupported)
    /// on one that Cranelift lacks.
    pub fn machine_code(&self) -> Result<MachineCode, Error> {
        let target = Target::host()?;
        with_large_stack(|| MachineCode::new(self, &target, Optimizations::of(&target)))
    }
}

thread_local! {
    /// The largest frame that this thread has needed.
    static FRAME: Cell<Vec<u128>> = const { Cell::new(Vec::new()) };
}

impl MachineCode {
    fn new(kernel: &Kernel, target: &Target, optimizations: Optimizations) -> Result<Self, Error> {
        let mut program = expand::expand(&kernel.program);
        if optimizations.flat_conditions {
            program = conditions::flatten(program);
        }
        scopes::narrow(&mut program);
        let mut plan = regions::cut(program, optimizations);
        // Within each region, so that no register comes to outlive a barrier.
        for region in plan.regions.iter_mut().filter(|_| optimizations.numbering) {
            region.body = plan.program.without_repeats(mem::take(&mut region.body));
        }
        let layout = Layout::new(&plan)?;
        let mut b = Builder::new(plan.program);
        let (code, functions) = target.compile(&plan.regions, |region, function| {
            let versions = Versions::new(&mut b, &region.body, &plan.shared, optimizations);
            let context =
                Context { program: &b.program, layout: &layout, has_fma: target.has_fma() };
            emit::region(context, region, &versions, function);
        })?;
        let successors = plan.regions.iter().map(|region| match region.next {
            Next::Region(next) => Successor::Region(next),
            Next::Earliest(places) => Successor::Earliest(layout.bytes_of(&b.program, places)),
        });
        let regions = functions.into_iter().zip(successors).collect();
        Ok(Self { regions, layout, _code: code })
    }

    /// Runs some of a launch's work groups on this thread. Other threads may run others meanwhile.
    ///
    /// `arguments` has one pointer for each parameter in [`Interface`](crate::Interface)'s order: to
    /// a value's bytes (unaligned), to a buffer's first byte (null if empty), and then to each
    /// length's four bytes (unaligned). Groups are numbered along x first.
    ///
    /// # Safety
    ///
    /// Each value and buffer must have its variable's size, and a buffer also its alignment and as
    /// many elements as its length says. Until this returns, nothing may write to a value, a length
    /// or a read-only buffer, and only kernels may use a buffer that this one writes.
    // Inlined, with all that it calls, so that it is optimized even where this crate is not.
    #[inline]
    pub unsafe fn run(
        &self,
        arguments: &[*mut u8],
        group_counts: [u32; 3],
        groups: Range<u64>,
    ) -> Result<(), IndexError> {
        assert_eq!(arguments.len(), self.layout.parameters, "the kernel's number of parameters");
        if groups.is_empty() || group_counts.contains(&0) {
            return Ok(());
        }
        // A thread that is ending may have dropped its frame already.
        let mut frame = FRAME.try_with(Cell::take).unwrap_or_default();
        let length = self.layout.size.div_ceil(size_of::<u128>());
        if frame.len() < length {
            frame = vec![0; length];
        }
        let mut launch = Launch::new(arguments, group_counts, groups.start);
        let mut finished = true;
        let mut left = groups.end - groups.start;
        while finished && left > 0 {
            // SAFETY: The frame is large enough, and the caller vouches for the arguments.
            finished = unsafe { self.run_group(&mut launch, frame.as_mut_ptr().cast()) };
            launch.advance();
            left -= 1;
        }
        _ = FRAME.try_with(|kept| kept.set(frame));
        if finished { Ok(()) } else { Err(launch.error) }
    }

    /// Gives `false` if an index was reported.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), and `frame` must have the layout's size, aligned to 16.
    #[inline]
    unsafe fn run_group(&self, launch: &mut Launch, frame: *mut u8) -> bool {
        if self.layout.zeroed > 0 {
            // SAFETY: These bytes start the frame.
            unsafe { frame.write_bytes(0, self.layout.zeroed) };
        }
        let mut at = 0;
        while let Some((function, next)) = self.regions.get(at) {
            // SAFETY: The code lives as long as `self`. It stays inside the frame and the arguments.
            if unsafe { function(launch, frame) } == 0 {
                return false;
            }
            at = match next {
                Successor::Region(next) => *next,
                Successor::Earliest(bytes) => {
                    // SAFETY: These are aligned words of the frame, which only this thread uses.
                    let places: &[u32] = unsafe {
                        let first = frame.add(bytes.start).cast();
                        slice::from_raw_parts(first, bytes.len() / size_of::<u32>())
                    };
                    places.iter().copied().fold(u32::MAX, u32::min) as usize
                }
            };
        }
        true
    }
}

impl fmt::Debug for MachineCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MachineCode")
            .field("regions", &self.regions.len())
            .field("frame_bytes", &self.layout.size)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for IndexError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, index, length } = self;
        write!(f, "line {line}: index {index} is out of range for a length of {length}")
    }
}

impl std::error::Error for IndexError {}
