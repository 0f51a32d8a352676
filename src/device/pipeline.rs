//! Moves bytes through two pinned pieces, of which one is filled while the other is emptied.

use std::slice;

use super::{OpenDevice, Staged};
use crate::backend::{Op, Pitched, RegionCopy};
use crate::base::{Outcome, Result, threshold};
use crate::schedule::InFlight;

/// The most bytes in a pinned piece. Each piece costs the bus a few microseconds.
pub(crate) const TRANSFER_CHUNK: usize = threshold(2 << 20, 1 << 10);

/// Where the bytes come from, or go to.
pub(super) enum End<'a> {
    /// It is called with each piece in order. It may be a user's reader or writer, and block for
    /// ever, so no lane is held meanwhile.
    Host(&'a mut dyn FnMut(&mut [u8]) -> Result<()>),
    Device(&'a OpenDevice, Pitched),
}

/// A box within a region: bytes of a row, rows, and slices.
#[derive(Clone, Copy)]
pub(super) struct Part {
    origin: [usize; 3],
    pub extent: [usize; 3],
}

struct Piece {
    part: Part,
    staged: Staged,
}

#[derive(Clone, Copy)]
enum Direction {
    Fill,
    Empty,
}

impl OpenDevice {
    /// # Safety
    /// A device's region has this extent, and nothing conflicts with its use.
    pub(super) unsafe fn pipeline(
        &self,
        mut from: End,
        mut to: End,
        extent: [usize; 3],
    ) -> Result<()> {
        // The two ends work at once only if a thread's part of the copy has more than one piece.
        // From the host, that gains less than the extra pieces cost.
        let most = match from {
            End::Device(..) => TRANSFER_CHUNK / 2,
            End::Host(_) => TRANSFER_CHUNK,
        };
        let mut pieces = cut(extent, most).map(|part| {
            self.stage_transient(part.extent.iter().product()).map(|staged| Piece { part, staged })
        });
        let mut full = None;
        loop {
            let mut next = pieces.next().transpose()?;
            if next.is_none() && full.is_none() {
                return Ok(());
            }
            // SAFETY: the caller's promise. Each copy is waited for before its piece is used again
            // or dropped, at the latest by its own drop.
            let mut copies = unsafe {
                [from.start(&next, Direction::Fill)?, to.start(&full, Direction::Empty)?]
            };
            let called = from.call(&mut next).and_then(|()| to.call(&mut full));
            copies.iter_mut().flatten().try_for_each(InFlight::wait)?;
            called?;
            full = next;
        }
    }
}

impl End<'_> {
    /// Starts a device's side of a step.
    ///
    /// # Safety
    /// The piece and its part of the region are left alone until the result is waited for.
    unsafe fn start(
        &self,
        piece: &Option<Piece>,
        direction: Direction,
    ) -> Outcome<Option<InFlight>> {
        let (Self::Device(device, region), Some(Piece { part, staged })) = (self, piece) else {
            return Ok(None);
        };
        let (extent, packed) = (part.extent, Pitched::packed(staged.address, part.extent));
        let (from, to) = match direction {
            Direction::Fill => (part.of(*region), packed),
            Direction::Empty => (packed, part.of(*region)),
        };
        let (mut lane, copy) = match extent {
            [len, 1, 1] => {
                (device.transfer_lane()?, Op::Copy { from: from.address, to: to.address, len })
            }
            _ => {
                (device.private_lane()?, Op::CopyRegion(Box::new(RegionCopy { from, to, extent })))
            }
        };
        // SAFETY: the caller's promise.
        unsafe { lane.issue(slice::from_ref(&copy)) }.map(Some)
    }

    /// Does the host's side of a step.
    fn call(&mut self, piece: &mut Option<Piece>) -> Result<()> {
        match (self, piece) {
            (Self::Host(call), Some(piece)) => call(piece.staged.bytes()),
            _ => Ok(()),
        }
    }
}

impl Part {
    /// Where it lies in a region.
    pub fn of(self, whole: Pitched) -> Pitched {
        let [x, y, z] = self.origin;
        let offset = x + y * whole.row_pitch + z * whole.slice_pitch;
        Pitched { address: whole.address + offset, ..whole }
    }
}

/// Cuts a region into parts of a row, whole rows or whole slices, of at most `most` bytes each.
pub(super) fn cut(whole: [usize; 3], most: usize) -> impl Iterator<Item = Part> {
    let [width, rows, _] = whole.map(|it| it.max(1));
    let steps = [most, most / width, most / width / rows];
    let along = move |axis: usize| {
        let (len, step) = (whole[axis], steps[axis].max(1));
        (0..len).step_by(step).map(move |start| (start, step.min(len - start)))
    };
    along(2).flat_map(move |(z, slices)| {
        along(1).flat_map(move |(y, rows)| {
            along(0)
                .map(move |(x, width)| Part { origin: [x, y, z], extent: [width, rows, slices] })
        })
    })
}
