//! Branches and loops that the host decides.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::run::Walk;
use crate::buffer::ByteRange;
use crate::command::{Control, Flow};
use crate::error::Result;
use crate::plan::{BlockId, Position};

/// Rounds that are started together cannot be cancelled, so they should take about this long.
const BATCH_TIME: Duration = Duration::from_millis(1);
/// Well short of where a driver makes a submitter wait.
const LARGEST_BATCH: u32 = 256;

impl Walk<'_> {
    pub fn control(&self, node: Position, control: &Control) -> Result<()> {
        let body = |which: u32| self.parts.flat.shape.bodies(node).nth(which as usize);
        let word = control.word.as_ref();
        let value = word.map(|word| self.read(node, word)).transpose()?;
        let wants_more = match (control.flow, body(0), word) {
            (Flow::If, ..) => return self.enter(body(u32::from(value == Some(0)))),
            (Flow::Switch, ..) => return self.enter(value.and_then(body)),
            (Flow::Repeat { max }, Some(body), _) => {
                self.repeat(body, value.unwrap_or(max).min(max))?;
                value > Some(max)
            }
            (Flow::While { max }, Some(body), Some(word)) => {
                let (mut wants_more, mut rounds) = (value != Some(0), 0..max);
                while wants_more && rounds.next().is_some() {
                    wants_more = self.round(node, body, word)? != 0;
                }
                wants_more
            }
            _ => unreachable!("a loop was checked to have its body and its word"),
        };
        if wants_more {
            self.note_limit_reached(node);
        }
        Ok(())
    }

    fn enter(&self, body: Option<BlockId>) -> Result<()> {
        self.run.check_cancelled()?;
        body.map_or(Ok(()), |body| self.block(body, false))
    }

    fn read(&self, node: Position, word: &ByteRange) -> Result<u32> {
        // SAFETY: see `Walk`; the word is one of this node's ranges.
        let read = unsafe { self.run.instance().lowering().read_words(word) };
        read.map(|[word]| word).map_err(|error| self.parts.flat.node(node).blame(0, error))
    }

    /// Where the device allows, starts rounds behind each other with no wait between them.
    fn repeat(&self, body: BlockId, mut rounds: u32) -> Result<()> {
        let instance = self.run.instance();
        let queues_up = instance.device.abilities().requeues && !instance.options.profile;
        let lone = instance.plan.closing_segment(body).filter(|&segment| {
            instance.plan.schedule(body).order.len() == 1
                && self.parts.segment(segment).memory.mailbox.is_none()
        });
        let Some(segment) = lone.filter(|_| queues_up) else {
            return (0..rounds).try_for_each(|_| self.enter(Some(body)));
        };
        let mut batch = 1;
        while rounds > 0 {
            self.run.check_cancelled()?;
            let (started, count) = (Instant::now(), batch.min(rounds));
            self.run_segment(segment, |lane, program| {
                // SAFETY: see `Walk`; the device requeues, and the segment outlives the wait.
                (0..count).try_for_each(|_| unsafe { lane.start(program) })
            })?;
            let fitting = BATCH_TIME.div_duration_f64(started.elapsed() / count) as u32;
            (rounds, batch) = (rounds - count, fitting.clamp(1, LARGEST_BATCH.min(8 * batch)));
        }
        Ok(())
    }

    /// Runs a body and gives the word that it leaves.
    fn round(&self, node: Position, body: BlockId, word: &ByteRange) -> Result<u32> {
        self.enter(Some(body))?;
        let closing = self.run.instance().plan.closing_segment(body);
        match closing.and_then(|it| self.parts.segment(it).memory.loop_word.as_ref()) {
            Some(copy) => Ok(copy.flag().load(Relaxed)),
            None => self.read(node, word),
        }
    }
}
