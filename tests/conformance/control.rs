//! Branches and loops. Each test runs with bodies that a device can run alone, and with bodies that
//! hold a host task.

use std::time::Duration;

use cmdgraph::{Buffer, Command, FinalizeOptions, Graph, MemoryKind, Param, Result, Update, args};

use crate::support::*;

/// Makes a body of some commands.
type Body<'a> = &'a dyn Fn(&[Command]) -> Result<Graph>;

/// Calls `test` with each way to make a body, and a deciding word in each kind of memory.
fn for_each_body(rig: &Rig, test: impl Fn(Body, &Buffer<u32>) -> Outcome) -> Outcome {
    let task = Log::default().task("in the body");
    for kind in [MemoryKind::Device, MemoryKind::Host] {
        for extra in [None, Some(task.clone()), Some(task.clone().brief())] {
            let body =
                |commands: &[Command]| rig.chain(commands.iter().cloned().chain(extra.clone()));
            test(&body, &rig.device.buffer_in(kind, 1)?)?;
        }
    }
    Ok(())
}

/// Runs a command, replayed and eagerly, for each `(input, output, whether a limit is reached)`.
fn check(
    rig: &Rig,
    command: Command,
    [input, output]: [&Buffer<u32>; 2],
    cases: &[(u32, u32, bool)],
) -> Outcome {
    let executable = rig.chain([command.clone()])?.finalize()?;
    for &(given, expected, limited) in cases {
        for eagerly in [false, true] {
            rig.queue.fill(input, given)?;
            rig.queue.fill(output, 0)?;
            let run = if eagerly {
                rig.queue.submit(command.clone())
            } else {
                rig.queue.replay(&executable)
            };
            let limits = run?.report()?.limits_reached;
            assert_eq!((output.get(0)?, limits.len()), (expected, limited.into()), "given {given}");
        }
    }
    Ok(())
}

fn an_if_takes_the_branch_that_its_word_says(rig: Rig) -> Outcome {
    let [out] = rig.buffers(1);
    for_each_body(&rig, |body, word| {
        // The first branch clears the word, which must not make the second run too.
        let then = body(&[rig.kernels().add(&out, 1u32), Command::fill(word, 0)])?;
        let otherwise = body(&[rig.kernels().add(&out, 10u32)])?;
        let cases = |zero| [(1, 1, false), (0, zero, false), (1 << 31, 1, false)];
        check(&rig, Command::if_then(word, &then), [word, &out], &cases(0))?;
        check(&rig, Command::if_else(word, &then, &otherwise), [word, &out], &cases(10))
    })
}

fn a_switch_runs_one_case_or_none(rig: Rig) -> Outcome {
    let [out] = rig.buffers(1);
    for_each_body(&rig, |body, word| {
        let case = |value: u32| body(&[rig.kernels().add(&out, value), Command::fill(word, 2)]);
        let switch = Command::switch(word, &[case(10)?, body(&[])?, case(30)?]);
        let cases = [(2, 30), (0, 10), (1, 0), (3, 0), (u32::MAX, 0)];
        check(&rig, switch, [word, &out], &cases.map(|(word, out)| (word, out, false)))?;
        check(&rig, Command::switch(word, []), [word, &out], &[(0, 0, false)])
    })
}

fn a_repeat_takes_its_count_when_it_starts(rig: Rig) -> Outcome {
    let [rounds] = rig.buffers(1);
    for_each_body(&rig, |body, word| {
        let body = body(&[rig.kernels().add(&rounds, 1u32), Command::fill(word, 1)])?;
        for count in [0, 3] {
            check(&rig, Command::repeat(count, &body), [word, &rounds], &[(9, count, false)])?;
        }
        let cases = [(3, 3, false), (6, 5, true), (0, 0, false), (5, 5, false)];
        check(&rig, Command::repeat_by(word, 5, &body), [word, &rounds], &cases)
    })
}

fn a_while_loop_runs_exactly_the_rounds_needed_up_to_its_limit(rig: Rig) -> Outcome {
    let [x, rounds] = rig.buffers(1);
    for_each_body(&rig, |body, above| {
        let halve = rig.kernels().halve(&x, above, 1);
        let body = body(&[halve.clone(), rig.kernels().add(&rounds, 1u32)])?;
        let whole = rig.chain([halve, Command::while_loop(above, 20, &body)])?;
        let cases = [(2, 0, false), (4, 1, false), (1 << 22, 20, true), (1 << 21, 20, false)];
        check(&rig, Command::sub_graph(&whole), [&x, &rounds], &cases)
    })
}

fn a_report_names_each_loop_that_reached_its_limit_once(rig: Rig) -> Outcome {
    let [x] = rig.buffers(1);
    for_each_body(&rig, |body, yes| {
        let step = body(&[rig.kernels().step(&x)])?;
        let inner = rig.chain([Command::while_loop(yes, 2, &step).label("inner")])?;
        let graph = rig.chain([
            Command::fill(yes, 1),
            Command::repeat(3, &inner).label("counted"),
            Command::repeat_by(yes, 1, &step).label("just enough"),
            Command::while_loop(yes, 0, &step).label("never"),
        ])?;
        let limits = rig.queue.replay(&graph.finalize()?)?.report()?.limits_reached;
        let mut labels: Vec<_> = limits.iter().flat_map(|it| it.label.as_deref()).collect();
        labels.sort_unstable();
        assert_eq!(labels, ["inner", "never"]);
        Ok(())
    })
}

fn loops_and_branches_nest_around_host_tasks_that_decide_them(rig: Rig) -> Outcome {
    let ([x, steps], [odd, go]) = (rig.buffers(1), rig.host_buffers(1));
    let [seen] = rig.host_buffers(1);
    let decide = Command::host_task(
        "decide",
        args![seen.read(), go.write()],
        |x: &[u32], go: &mut [u32]| {
            go[0] = (x[0] != 1).into();
            Ok(())
        },
    );
    let (up, down) =
        (rig.chain([rig.kernels().step(&x)])?, rig.chain([rig.kernels().halve(&x, &odd, 0)])?);
    let collatz = rig.chain([
        rig.kernels().modulo(&odd, &x, 2),
        Command::if_else(&odd, &up, &down),
        Command::repeat(2, &rig.chain([rig.kernels().add(&steps, 1u32)])?),
        Command::copy(&x, &seen),
        decide,
    ])?;
    let graph = rig.chain([Command::fill(&go, 1), Command::while_loop(&go, 1000, &collatz)])?;
    for optimize in [true, false] {
        rig.queue.fill(&x, 27)?;
        rig.queue.fill(&steps, 0)?;
        rig.queue.replay(&graph.finalize_with(FinalizeOptions::new().optimize(optimize))?)?;
        assert_eq!((x.get(0)?, steps.get(0)?), (1, 2 * 111));
    }
    Ok(())
}

fn a_branch_with_no_host_task_is_one_segment_where_the_device_decides(rig: Rig) -> Outcome {
    let [x, above] = rig.buffers(1);
    let halve = rig.kernels().halve(&x, &above, 1);
    let body = rig.chain([halve.clone()])?;
    let graph = rig.chain([halve.clone(), Command::if_then(&above, &body), halve])?;
    let expected = if rig.device.info().device_branches { 1 } else { 3 };
    assert_eq!(graph.finalize()?.segments(), expected);
    Ok(())
}

fn a_loop_follows_its_word_to_another_buffer(rig: Rig) -> Outcome {
    let ([x, rounds, first], device) = (rig.buffers(1), &rig.device);
    let above = first.parameter("above");
    let halve = rig.kernels().halve(&x, &above, 1);
    let body = rig.chain([halve.clone(), rig.kernels().add(&rounds, 1u32)])?;
    let start = [Command::fill(&x, 64), Command::fill(&rounds, 0), halve];
    let executable =
        rig.chain(start.into_iter().chain([Command::while_loop(&above, 20, &body)]))?.finalize()?;
    for kind in [MemoryKind::Device, MemoryKind::Host, MemoryKind::Device, MemoryKind::Device] {
        executable.update(&Update::new().bind("above", &device.buffer_in::<u32>(kind, 1)?))?;
        rig.queue.replay(&executable)?;
        assert_eq!(rounds.get(0)?, 5);
    }
    Ok(())
}

fn a_branch_follows_its_word_to_another_buffer(rig: Rig) -> Outcome {
    let [out, first] = rig.buffers(1);
    let (word, task) = (first.parameter("word"), Log::default().task("in the body"));
    let then = rig.chain([rig.kernels().add(&out, 1u32), task])?;
    let graph = rig.chain([rig.kernels().add(&out, 10u32), Command::if_then(&word, &then)])?;
    let executable = graph.finalize()?;
    for value in [1, 0, 1] {
        executable.update(&Update::new().bind("word", &rig.device.buffer_from(&[value])?))?;
        rig.queue.fill(&out, 0)?;
        rig.queue.replay(&executable)?;
        assert_eq!(out.get(0)?, 10 + value);
    }
    Ok(())
}

fn a_loop_sees_what_a_task_writes_to_its_word_on_the_device(rig: Rig) -> Outcome {
    let [rounds, again] = rig.buffers(1);
    let body = rig.chain([rig.kernels().add(&rounds, 1u32)])?;
    let last = body.add_after_all(Log::default().task("harmless"))?;
    let start = [Command::fill(&rounds, 0), Command::fill(&again, 1)];
    let executable =
        rig.chain(start.into_iter().chain([Command::while_loop(&again, 3, &body)]))?.finalize()?;
    rig.queue.replay(&executable)?;
    assert_eq!(rounds.get(0)?, 3);
    let lent = again.clone();
    let stop = Command::host_task("stop", args![], move || Ok(lent.copy_from_slice(&[0])?));
    executable.update(&Update::new().replace(last, stop.lend(args![&again])))?;
    rig.queue.replay(&executable)?;
    assert_eq!(rounds.get(0)?, 1);
    Ok(())
}

fn a_branch_sees_a_word_that_a_task_writes_beside_a_kernel(rig: Rig) -> Outcome {
    let [out, word] = rig.buffers(1);
    let (graph, lent) = (Graph::new(&rig.device), word.clone());
    let decide = Command::host_task("decide", args![], move || {
        // Makes it likely that the kernel has ended.
        std::thread::sleep(Duration::from_millis(50));
        Ok(lent.copy_from_slice(&[1])?)
    });
    let then = rig.chain([rig.kernels().add(&out, 1u32), Log::default().task("in the body")])?;
    graph.add(decide.lend(args![&word]))?;
    graph.add(rig.kernels().add(&out, 10u32))?;
    graph.add(Command::if_then(&word, &then))?;
    rig.run(&graph)?;
    assert_eq!(out.get(0)?, 11);
    Ok(())
}

fn a_branch_on_fresh_scratch_sees_zero_whatever_had_its_memory(rig: Rig) -> Outcome {
    let ([out], earlier, word) = (rig.buffers(1), Buffer::scratch(1)?, Buffer::scratch(1)?);
    let then = rig.chain([rig.kernels().add(&out, 1u32), Log::default().task("in the body")])?;
    let commands = [
        Command::fill(&earlier, 10),
        Command::copy(&earlier, &out),
        Command::if_then(&word, &then),
    ];
    rig.run(&rig.chain(commands)?)?;
    assert_eq!(out.get(0)?, 10);
    Ok(())
}

fn an_update_reaches_into_nested_branches_inside_a_loop(rig: Rig) -> Outcome {
    let ([out], yes, by) = (rig.buffers(1), rig.device.buffer_from(&[1])?, Param::new("by", 1u32));
    let mut graph = rig.chain([rig.kernels().add(&out, &by)])?;
    for _ in 0..2 {
        graph = rig.chain([Command::if_then(&yes, &graph)])?;
    }
    let executable = rig.chain([Command::repeat(2, &graph)])?.finalize()?;
    rig.queue.replay(&executable)?;
    executable.update(&Update::new().set(&by, 10))?;
    rig.queue.replay(&executable)?;
    assert_eq!(out.get(0)?, 22);
    Ok(())
}

fn a_long_repeat_makes_every_round(rig: Rig) -> Outcome {
    let [x] = rig.buffers(1);
    rig.run(&rig.chain([Command::repeat(1001, &rig.chain([rig.kernels().add(&x, 1u32)])?)])?)?;
    assert_eq!(x.get(0)?, 1001);
    Ok(())
}

fn an_endless_loop_of_kernels_can_be_cancelled(rig: Rig) -> Outcome {
    let ([x], yes) = (rig.buffers(1), rig.device.buffer_from(&[1])?);
    let body = rig.chain([rig.kernels().step(&x)])?;
    for endless in [Command::repeat(u32::MAX, &body), Command::while_loop(&yes, u32::MAX, &body)] {
        let run = rig.queue.submit(endless)?;
        assert!(!run.wait_timeout(Duration::from_millis(20))?);
        run.cancel()?;
        refused!(run.wait(), Cancelled);
    }
    Ok(())
}

/// CUDA's own `while` node faults the GPU in such company.
fn loops_and_branches_run_beside_long_kernels(rig: Rig) -> Outcome {
    let ([rounds], yes) = (rig.buffers(1), rig.device.buffer_from(&[1])?);
    let add = rig.chain([rig.kernels().add(&rounds, 1u32)])?;
    let loops = [
        Command::while_loop(&yes, 20, &add),
        Command::repeat(19, &add),
        Command::if_then(&yes, &add),
    ];
    let loops = rig.chain(loops)?.finalize()?;
    let busy = rig.buffers::<2>(1021).map(|words| {
        let round = [rig.kernels().spin(&words, 30_000), Command::fill(&words, 1)];
        Ok((rig.device.queue(), rig.chain(round.into_iter().cycle().take(20))?.finalize()?))
    });
    let busy = busy.into_iter().collect::<Result<Vec<_>>>()?;
    for _ in 0..200 {
        busy.iter().try_for_each(|(queue, work)| queue.replay(work).map(drop))?;
        (0..5).try_for_each(|_| rig.queue.replay(&loops)?.wait())?;
    }
    assert_eq!(rounds.get(0)?, 200 * 5 * 40);
    Ok(busy.iter().try_for_each(|(queue, _)| queue.wait())?)
}

pub fn tests() -> Vec<Test> {
    tests![
        an_if_takes_the_branch_that_its_word_says,
        a_switch_runs_one_case_or_none,
        a_repeat_takes_its_count_when_it_starts,
        a_while_loop_runs_exactly_the_rounds_needed_up_to_its_limit,
        a_report_names_each_loop_that_reached_its_limit_once,
        loops_and_branches_nest_around_host_tasks_that_decide_them,
        a_branch_with_no_host_task_is_one_segment_where_the_device_decides on [Cuda],
        a_loop_follows_its_word_to_another_buffer,
        a_branch_follows_its_word_to_another_buffer,
        a_loop_sees_what_a_task_writes_to_its_word_on_the_device,
        a_branch_sees_a_word_that_a_task_writes_beside_a_kernel,
        a_branch_on_fresh_scratch_sees_zero_whatever_had_its_memory,
        an_update_reaches_into_nested_branches_inside_a_loop,
        a_long_repeat_makes_every_round,
        an_endless_loop_of_kernels_can_be_cancelled,
        loops_and_branches_run_beside_long_kernels on [Cuda],
    ]
}
