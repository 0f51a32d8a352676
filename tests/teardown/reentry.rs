//! A user's destructors, wakers and panics, in the places where the library sets them off.

use std::fmt;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use cmdgraph::{Command, Event, Graph, Queue, args};

use crate::case::{Case, Subject, case};
use crate::support::{Gate, Log, Outcome, refused};

pub fn cases() -> Vec<Case> {
    vec![
        case!(an_error_may_own_a_queue),
        case!(a_waker_may_wait_for_later_work),
        case!(a_destructor_that_waits_for_later_work_beside_another_waiter_gets_an_error).on_soft(),
        case!(a_branch_whose_panic_panics_when_dropped_outwaits_the_other),
    ]
}

fn an_error_may_own_a_queue(subject: Subject) -> Outcome {
    #[derive(Debug)]
    struct Owning(Queue);
    impl std::error::Error for Owning {}
    impl fmt::Display for Owning {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "owns {:?}", self.0)
        }
    }

    let rig = subject.rig()?;
    let queue = rig.device.out_of_order_queue();
    // A wait gives only one of the errors, and drops the other.
    for _ in 0..2 {
        let device = rig.device.clone();
        queue.host_task("fail", args![], move || Err(Owning(device.queue()).into()))?;
    }
    refused!(queue.wait(), Task, "owns");
    Ok(queue.wait()?)
}

fn a_waker_may_wait_for_later_work(subject: Subject) -> Outcome {
    struct Waiting(Event, mpsc::Sender<cmdgraph::Result<()>>);
    impl Wake for Waiting {
        fn wake(self: Arc<Self>) {
            self.1.send(self.0.wait()).expect("the test listens");
        }
    }

    let (rig, gate, (tell, told)) = (subject.rig()?, Gate::default(), mpsc::channel());
    let [x] = rig.buffers(1);
    rig.queue.submit(gate.task())?;
    let first = rig.queue.submit(rig.kernels().spin(&x, 1_000_000))?;
    let waker = Waker::from(Arc::new(Waiting(rig.queue.fill(&x, 5)?, tell)));
    assert!(pin!(first).poll(&mut Context::from_waker(&waker)).is_pending());
    gate.open();
    told.recv()??;
    assert_eq!(x.get(0)?, 5);
    Ok(())
}

/// The destructor's thread is retiring the lane, so nothing later on that lane can end meanwhile.
fn a_destructor_that_waits_for_later_work_beside_another_waiter_gets_an_error(
    subject: Subject,
) -> Outcome {
    struct OnDrop<F: Fn()>(F);
    impl<F: Fn()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    fn native(call: impl Fn() + Send + 'static) -> Command {
        // SAFETY: it adds no work.
        unsafe {
            Command::native("native", args![], move |_| {
                call();
                Ok(())
            })
        }
    }
    // Only makes it likely that a waiter is asleep.
    let pause = || thread::sleep(Duration::from_millis(50));

    let (rig, [dropping, issuing], (tell, told)) =
        (subject.rig()?, <[Gate; 2]>::default(), mpsc::channel());
    let ([x], queue, pass) = (rig.buffers(1), rig.queue.clone(), dropping.passage());
    let waits = OnDrop(move || {
        pass();
        tell.send(queue.wait()).expect("the test listens");
    });
    let first = rig.queue.submit(native(move || _ = &waits))?;
    rig.queue.fill(&x, 1)?;
    thread::scope(|scope| -> Outcome {
        scope.spawn(|| first.wait().expect("it does not fail"));
        dropping.await_arrivals(1);
        scope.spawn(|| rig.queue.submit(native(issuing.passage())).expect("it is valid"));
        issuing.await_arrivals(1);
        let last = rig.queue.submit(Log::default().task("last"))?;
        scope.spawn(move || last.wait().expect("it does not fail"));
        pause();
        dropping.open();
        pause();
        issuing.open();
        refused!(told.recv()?, Deadlock);
        Ok(())
    })
}

fn a_branch_whose_panic_panics_when_dropped_outwaits_the_other(subject: Subject) -> Outcome {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    let rig = subject.rig()?;
    for bomb_is_first in [true, false] {
        let (graph, log) = (Graph::new(&rig.device), Log::default());
        let [fuse, slow] = [(); 2].map(|()| Gate::default());
        let pass = fuse.passage();
        let bomb = Command::host_task("bomb", args![], move || {
            pass();
            std::panic::resume_unwind(Box::new(Bomb))
        });
        let mut branches = [bomb, slow.task()];
        branches.rotate_left(usize::from(!bomb_is_first));
        let [first, second] = branches.map(|branch| graph.add(branch));
        graph.add(log.task("joined").after(first?).after(second?))?;
        let event = rig.queue.replay(&graph.finalize()?)?;
        [&fuse, &slow].into_iter().for_each(|gate| gate.await_arrivals(1));
        fuse.open();
        assert!(!event.wait_timeout(Duration::from_millis(50))?);
        slow.open();
        refused!(event.wait(), Panicked, "bomb");
        assert!(log.take().is_empty());
    }
    Ok(())
}
