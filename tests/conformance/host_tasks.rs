//! Host tasks, ordinary and brief.

use std::sync::mpsc;
use std::time::Duration;

use cmdgraph::{Buffer, Command, Device, Graph, Param, Update, Value, args};

use crate::support::kernels::stepped;
use crate::support::*;

/// Runs a test on ordinary tasks and then on brief ones.
const MARKS: [fn(Command) -> Command; 2] = [std::convert::identity, Command::brief];

/// A host task that adds a number to a word.
fn adding(x: &Buffer<u32>, value: u32) -> Command {
    Command::host_task("add", args![x, value], |x: &mut [u32], value: u32| {
        x[0] = x[0].wrapping_add(value);
        Ok(())
    })
}

fn a_task_runs_on_each_replay_and_is_dropped_with_its_executable(rig: Rig) -> Outcome {
    for mark in MARKS {
        let log = Log::default();
        let executable = rig.chain([mark(log.task("count"))])?.finalize()?;
        assert_eq!(log.take(), [""; 0]);
        (0..5).try_for_each(|_| rig.queue.replay(&executable)?.wait())?;
        assert_eq!((log.take().len(), log.live_tasks()), (5, 1));
        drop(executable);
        log.await_dropped_tasks();
    }
    Ok(())
}

fn a_task_keeps_its_state_and_takes_values_and_parameters(rig: Rig) -> Outcome {
    let ([out], scale, mut calls) = (rig.host_buffers(3), Param::new("scale", 2u32), 0);
    let body = move |out: &mut [u32], Value(pair): Value<[u32; 2]>, scale: u32| {
        calls += 1;
        out.copy_from_slice(&[calls, pair[0] * scale, pair[1] * scale]);
        Ok(())
    };
    let task = Command::host_task("scale", args![out.write(), Value([3u32, 4]), &scale], body);
    let executable = rig.chain([task])?.finalize()?;
    rig.queue.replay(&executable)?;
    assert_eq!(out.to_vec()?, [1, 6, 8]);
    executable.update(&Update::new().set(&scale, 10))?;
    rig.queue.replay(&executable)?;
    assert_eq!(out.to_vec()?, [2, 30, 40]);
    Ok(())
}

fn tasks_stand_first_last_in_a_row_and_behind_several_nodes(rig: Rig) -> Outcome {
    for mark in MARKS {
        let (graph, [x]) = (Graph::new(&rig.device), rig.host_buffers(3));
        let parts = [x.slice(..1)?, x.slice(1..2)?, x.slice(2..)?];
        graph.add(mark(adding(&parts[0], 2)))?;
        graph.add(mark(adding(&parts[1], 3)))?;
        parts.iter().try_for_each(|part| graph.add(rig.kernels().step(part)).map(drop))?;
        graph.add(mark(Command::host_task("join", args![&x], |x: &mut [u32]| {
            x[0] = x.iter().sum();
            Ok(())
        })))?;
        graph.add(mark(adding(&x, 100)))?;
        rig.run(&graph)?;
        assert_eq!(x.to_vec()?, [118, 10, 1]);
    }
    Ok(())
}

fn alternating_kernels_and_tasks_keep_their_order(rig: Rig) -> Outcome {
    const PAIRS: u32 = 25;
    const REPLAYS: u32 = 200;
    for mark in MARKS {
        let [x] = rig.host_buffers(1);
        let pairs = (0..PAIRS).flat_map(|pair| [rig.kernels().step(&x), mark(adding(&x, pair))]);
        let executable = rig.chain(pairs)?.finalize()?;
        (0..REPLAYS).try_for_each(|_| rig.queue.replay(&executable).map(drop))?;
        let expected = (0..PAIRS * REPLAYS).fold(0, |x, at| stepped(x).wrapping_add(at % PAIRS));
        assert_eq!(x.get(0)?, expected);
    }
    Ok(())
}

fn a_graph_of_one_task_follows_an_eager_kernel(rig: Rig) -> Outcome {
    for mark in MARKS {
        let [x] = rig.host_buffers(1);
        let executable = rig.chain([mark(adding(&x, 5))])?.finalize()?;
        rig.queue.submit(rig.kernels().spin(&x, 100_000))?;
        rig.queue.replay(&executable)?;
        assert_eq!(x.get(0)?, kernels::spun(0, 100_000).wrapping_add(5));
    }
    Ok(())
}

fn submitting_never_waits_for_a_task(rig: Rig) -> Outcome {
    let (gate, [x]) = (Gate::default(), rig.buffers(1));
    let add = rig.kernels().add(&x, 1u32);
    let executable = rig.chain([gate.task(), add.clone()])?.finalize()?;
    for _ in 0..2 {
        rig.queue.replay(&executable)?;
        rig.queue.submit(add.clone())?;
        gate.await_arrivals(1);
    }
    gate.open();
    assert_eq!(x.get(0)?, 4);
    Ok(())
}

fn a_task_may_wait_for_another_graph(rig: Rig) -> Outcome {
    let ([x, y], (sender, events)) = (rig.buffers(1), mpsc::channel::<cmdgraph::Event>());
    let wait = Command::host_task("wait", args![], move || Ok(events.recv()?.wait()?));
    let waiting = rig.chain([rig.kernels().step(&x), wait, rig.kernels().step(&x)])?.finalize()?;
    let other = rig.chain([rig.kernels().step(&y), Log::default().task("cut")])?.finalize()?;
    let run = rig.queue.replay(&waiting)?;
    sender.send(rig.device.queue().replay(&other)?)?;
    run.wait()?;
    assert_eq!((x.get(0)?, y.get(0)?), (4, 1));
    Ok(())
}

fn independent_tasks_overlap_even_when_they_outnumber_the_cores(rig: Rig) -> Outcome {
    let count = std::thread::available_parallelism()?.get() + 4;
    let (graph, gate, queue) =
        (Graph::new(&rig.device), Gate::default(), rig.device.out_of_order_queue());
    for _ in 0..count {
        graph.add(gate.task())?;
        queue.submit(gate.task())?;
    }
    rig.queue.replay(&graph.finalize()?)?;
    gate.await_arrivals(2 * count);
    gate.open();
    Ok(rig.device.wait()?)
}

fn an_independent_branch_runs_while_a_task_blocks(rig: Rig) -> Outcome {
    let (graph, gates, [x]) = (Graph::new(&rig.device), <[Gate; 2]>::default(), rig.buffers(1));
    graph.add(gates[0].task())?;
    let step = graph.add(rig.kernels().step(&x))?;
    graph.add(gates[1].task().after(step))?;
    rig.queue.replay(&graph.finalize()?)?;
    gates.iter().for_each(|gate| gate.await_arrivals(1));
    drop(gates);
    assert_eq!(x.get(0)?, 1);
    Ok(())
}

/// Commands that set each word of a buffer to one, separately.
fn word_by_word(x: &Buffer<u32>) -> cmdgraph::Result<Vec<Command>> {
    (0..x.len()).map(|at| Ok(Command::fill(&x.slice(at..=at)?, 1))).collect()
}

fn tasks_that_read_a_buffer_written_in_many_pieces_overlap(rig: Rig) -> Outcome {
    for recorded in [false, true] {
        let (graph, queue) = (Graph::new(&rig.device), rig.device.out_of_order_queue());
        let ([start, gate], [x, y]) = (<[Gate; 2]>::default(), rig.buffers(100));
        let mut commands = vec![start.holding(&x)];
        commands.extend(word_by_word(&x)?);
        commands.extend([gate.holding(x.read()), Command::copy(&x, &y), gate.holding(&y)]);
        commands.push(gate.holding(x.read()));
        for command in commands {
            if recorded { graph.add(command).map(drop) } else { queue.submit(command).map(drop) }?;
        }
        queue.replay(&graph.finalize()?)?;
        start.open();
        gate.await_arrivals(3);
        gate.open();
        assert_eq!(y.to_vec()?, [1; 100]);
    }
    Ok(())
}

fn a_guard_on_a_buffer_written_in_many_pieces_lets_readers_by(rig: Rig) -> Outcome {
    let ([x, y], [unrelated]) = (rig.host_buffers(100), rig.host_buffers(1));
    let _keeps_the_device_busy = unrelated.map()?;
    word_by_word(&x)?.into_iter().try_for_each(|fill| rig.queue.submit(fill).map(drop))?;
    let guard = x.map()?;
    (0..100).try_for_each(|_| rig.queue.copy(&x, &y)?.wait())?;
    assert_eq!(y.to_vec()?, *guard);
    Ok(())
}

fn a_task_runs_its_own_kernel_on_a_buffer_that_it_is_lent(rig: Rig) -> Outcome {
    let (side, [x]) = (rig.device.queue(), rig.buffers(1));
    let (lent, kernels) = (x.clone(), rig.kernels().clone());
    let task = Command::host_task("uncapturable", args![], move || {
        side.submit(kernels.step(&lent))?.wait()?;
        let temporary = side.device().buffer_from(&[lent.get(0)? + 100])?;
        Ok(side.copy(&temporary, &lent).map(drop)?)
    });
    let commands = [Command::fill(&x, 1), task.lend(args![&x]), rig.kernels().step(&x)];
    rig.each_way(&Command::sub_graph(&rig.chain(commands)?), &x, &[313])
}

fn a_task_that_waits_for_itself_gets_an_error(rig: Rig) -> Outcome {
    let [x] = rig.buffers(1);
    let (queue, unlent) = (rig.queue.clone(), x.clone());
    let tasks = [
        Command::host_task("own queue", args![], move || Ok(queue.wait()?)),
        Command::host_task("own buffer", args![], move || Ok(unlent.to_vec().map(drop)?)),
    ];
    for task in tasks {
        refused!(rig.run(&rig.chain([Command::fill(&x, 1), task])?), Task, "own", "never end");
    }
    Ok(())
}

fn a_task_that_waits_for_its_own_closure_gets_an_error(rig: Rig) -> Outcome {
    let (inner_runs, inner) = std::sync::mpsc::channel::<(cmdgraph::Executable, Duration)>();
    let queue = rig.device.queue();
    let task = Command::host_task("recursive", args![], move || {
        let (executable, pause) = inner.recv()?;
        let run = queue.replay(&executable)?;
        // After a pause, a worker has begun the run; otherwise this thread does.
        std::thread::sleep(pause);
        Ok(run.wait()?)
    });
    let slow = Command::host_task("slow", args![], || {
        std::thread::sleep(Duration::from_millis(20));
        Ok(())
    });
    let beside_another = Graph::new(&rig.device);
    beside_another.add(slow)?;
    beside_another.add(task.clone())?;
    for graph in [rig.chain([task.clone()])?, beside_another] {
        for pause in [Duration::ZERO, Duration::from_millis(10)] {
            inner_runs.send((graph.finalize()?, pause))?;
            refused!(rig.queue.submit(task.clone())?.wait(), Task, "recursive", "never end");
        }
    }
    Ok(())
}

fn a_brief_task_that_calls_into_the_library_gets_an_error(rig: Rig) -> Outcome {
    type Call = fn(&Device, &Buffer<u32>) -> cmdgraph::Result<()>;
    let calls: [Call; 6] = [
        |device, x| device.queue().fill(x, 1).map(drop),
        |device, _| device.wait(),
        |device, _| device.buffer::<u8>(1).map(drop),
        |device, _| device.load(&kernels::control_images()).map(drop),
        |device, _| Graph::new(device).finalize().map(drop),
        |_, x| x.to_vec().map(drop),
    ];
    let [x, y] = rig.buffers(1);
    for call in calls {
        let (device, y) = (rig.device.clone(), y.clone());
        let task = Command::host_task("calls", args![], move || Ok(call(&device, &y)?)).brief();
        let graph = rig.chain([rig.kernels().step(&x), task.clone(), rig.kernels().step(&x)])?;
        refused!(rig.run(&graph), Task, "calls", "cannot call into");
        refused!(rig.queue.submit(task)?.wait(), Task, "calls", "cannot call into");
    }
    Ok(())
}

fn a_brief_task_may_drop_the_last_handle_to_a_buffer(rig: Rig) -> Outcome {
    let ([x], mut owned) =
        (rig.buffers(1), Some((rig.buffers::<1>(1 << 20), rig.host_buffers::<1>(9))));
    let task = Command::host_task("drop", args![], move || {
        owned.take();
        Ok(())
    });
    rig.run(&rig.chain([rig.kernels().step(&x), task.brief(), rig.kernels().step(&x)])?)?;
    assert_eq!(x.get(0)?, 4);
    Ok(())
}

fn brief_tasks_run_when_nobody_waits_and_the_executable_is_gone(rig: Rig) -> Outcome {
    let (log, [x]) = (Log::default(), rig.buffers(1));
    let step = || rig.kernels().step(&x);
    let commands = [step(), log.task("a").brief(), step(), log.task("b").brief(), step()];
    rig.device.queue().replay(&rig.chain(commands)?.finalize()?)?;
    log.await_dropped_tasks();
    assert_eq!((log.take(), x.get(0)?), (vec!["a", "b"], 13));
    Ok(())
}

fn more_segments_than_a_driver_should_hold_still_run(rig: Rig) -> Outcome {
    let [x] = rig.host_buffers(1);
    let triple = Command::host_task("triple", args![&x], |x: &mut [u32]| {
        x[0] = x[0].wrapping_mul(3);
        Ok(())
    });
    let round = [rig.kernels().add(&x, 1u32), triple];
    rig.run(&rig.chain(round.into_iter().cycle().take(2 * 2100))?)?;
    assert_eq!(x.get(0)?, (0..2100).fold(0u32, |x, _| x.wrapping_add(1).wrapping_mul(3)));
    Ok(())
}

pub fn tests() -> Vec<Test> {
    tests![
        a_task_runs_on_each_replay_and_is_dropped_with_its_executable,
        a_task_keeps_its_state_and_takes_values_and_parameters,
        tasks_stand_first_last_in_a_row_and_behind_several_nodes,
        alternating_kernels_and_tasks_keep_their_order,
        more_segments_than_a_driver_should_hold_still_run,
        a_graph_of_one_task_follows_an_eager_kernel,
        submitting_never_waits_for_a_task,
        a_task_may_wait_for_another_graph,
        independent_tasks_overlap_even_when_they_outnumber_the_cores,
        an_independent_branch_runs_while_a_task_blocks,
        tasks_that_read_a_buffer_written_in_many_pieces_overlap,
        a_guard_on_a_buffer_written_in_many_pieces_lets_readers_by,
        a_task_runs_its_own_kernel_on_a_buffer_that_it_is_lent,
        a_task_that_waits_for_itself_gets_an_error,
        a_task_that_waits_for_its_own_closure_gets_an_error,
        a_brief_task_that_calls_into_the_library_gets_an_error,
        a_brief_task_may_drop_the_last_handle_to_a_buffer,
        brief_tasks_run_when_nobody_waits_and_the_executable_is_gone,
    ]
}
