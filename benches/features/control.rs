//! Graphs in graphs: sub-graphs, branches and loops, and scratch memory.

use cmdgraph::{Buffer, Command, Graph, MAX_DEPTH};

use crate::common::kernels::{host_step, host_stepped, stepped};
use crate::common::workload::{Check, submit_all};
use crate::common::{Bench, Result};

pub fn rows(bench: &Bench) -> Result {
    let Bench { device, kernels, .. } = bench;
    let (x, yes) = (device.buffer(1)?, device.buffer_from(&[1])?);
    let graph_of = |commands: Vec<Command>| device.record(|queue| submit_all(queue, commands));
    let ten_steps = graph_of(vec![kernels.step(&x); 10])?;

    bench.sizes("sub-graphs", [1, 1000], |shape, count| {
        bench.in_order(shape, &Check::steps(&x, 10 * count), count, |_| {
            Command::sub_graph(&ten_steps)
        })
    })?;
    bench.sizes("nested", [MAX_DEPTH / 2], |shape, depth| {
        let wrap = |inner: Graph, _| graph_of(vec![kernels.step(&x), Command::sub_graph(&inner)]);
        let record = || (0..depth).try_fold(ten_steps.clone(), wrap);
        bench.graph_metrics(shape, &Check::steps(&x, 10 + depth), record)
    })?;
    bench.sizes("ifs", [1, 100], |shape, count| {
        bench.in_order(shape, &Check::steps(&x, 10 * count), count, |_| {
            Command::if_then(&yes, &ten_steps)
        })
    })?;
    // A kernel writes the word before each branch.
    bench.sizes("decided", [100], |shape, count| {
        let left = device.buffer_from(&[u32::MAX])?;
        bench.in_order(shape, &Check::steps(&x, 11 * count), 2 * count, |at| match at % 2 {
            0 => kernels.count_down(&x, &left),
            _ => Command::if_then(&left, &ten_steps),
        })
    })?;
    bench.sizes("cases", [100], |shape, count| {
        let switch = |_| Command::switch(&yes, vec![&ten_steps; count]);
        bench.in_order(shape, &Check::steps(&x, 10), 1, switch)
    })?;
    bench.sizes("repeat", [1, 1000], |shape, rounds| {
        let repeat = |_| Command::repeat(rounds as u32, &ten_steps);
        bench.in_order(shape, &Check::steps(&x, 10 * rounds), 1, repeat)
    })?;
    bench.sizes("while-task", [1000], |shape, rounds| {
        let (x, left, rounds) = (device.host_buffer(1)?, device.buffer(1)?, rounds as u32);
        let body = graph_of(vec![kernels.count_down(&x, &left), host_step(&x)])?;
        let commands =
            [Command::fill(&left, rounds), Command::while_loop(&left, 2 * rounds, &body)];
        let check = Check::repeats(&x, rounds as usize, |x| host_stepped(stepped(x, 1)));
        bench.in_order(shape, &check, 2, |at| commands[at].clone())
    })?;
    // The word passes through each scratch buffer in turn.
    bench.sizes("scratch", [10, 10_000], |shape, count| {
        bench.graph_metrics(shape, &Check::steps(&x, count), || {
            device.record(|queue| {
                (0..count).try_for_each(|_| {
                    let word = Buffer::scratch(1)?;
                    let there_and_back =
                        [Command::copy(&x, &word), kernels.step(&word), Command::copy(&word, &x)];
                    submit_all(queue, there_and_back)
                })
            })
        })
    })
}
