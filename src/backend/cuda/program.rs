//! A program is one graph or, if it is very long, several that are launched in turn.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Device;
use super::context::Context;
use super::driver::sys;
use super::piece::Piece;
use super::reshape::{cut, reshape};
use crate::backend::{BuildOptions, Change, Fault, Outcome, Program, StepIndex, Steps};

pub(super) struct GraphProgram {
    /// Each with its first step.
    pieces: Vec<(StepIndex, Piece)>,
    context: Arc<Context>,
}

impl GraphProgram {
    pub fn build(device: &Device, mut steps: Steps, options: BuildOptions) -> Outcome<Self> {
        let _current = device.context.enter()?;
        if options.optimize {
            reshape(&mut steps);
        }
        let pieces = if options.optimize && !options.profile {
            cut(steps)
        } else {
            vec![(StepIndex(0), steps)]
        };
        let build = |(first, steps): (StepIndex, Steps)| match Piece::build(device, steps, options)
        {
            Ok(piece) => Ok((first, piece)),
            Err(Fault::AtStep(step, fault)) => Err(fault.at(StepIndex(first.0 + step.0))),
            Err(fault) => Err(fault),
        };
        let pieces = pieces.into_iter().map(build).collect::<Outcome<_>>()?;
        Ok(Self { pieces, context: device.context.clone() })
    }

    /// Appends a run to a stream. After an error, some of it may have been appended.
    ///
    /// # Safety
    /// The stream is valid, and the rest is as for [`Lane::start`](crate::backend::Lane::start).
    pub unsafe fn start(&self, stream: sys::CUstream) -> Outcome<()> {
        let _current = self.context.enter()?;
        // SAFETY: the caller's promise.
        self.pieces.iter().try_for_each(|(_, piece)| unsafe { piece.start(stream) })
    }
}

impl Program for GraphProgram {
    unsafe fn update(&mut self, changes: &[Change]) -> Outcome<bool> {
        let _current = self.context.enter()?;
        for Change { step, op } in changes {
            let holder = self.pieces.partition_point(|(first, _)| first <= step) - 1;
            let (first, piece) = &mut self.pieces[holder];
            if !piece.change(step.get() - first.get(), op)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn timings(&self) -> Outcome<Vec<Range<Duration>>> {
        Ok(self.pieces.iter().flat_map(|(_, piece)| piece.timings()).collect())
    }
}
