//! Times each command as a process, on small and large files.
//!
//! `cargo bench -p cmdgraph-cli` prints `cmdgraph SHAPE METRIC MICROSECONDS` lines, each the least
//! of three runs. The graphs hold only copies and fills, so any device runs them; the CPU's does
//! unless `CMDGRAPH_DEVICE` names another.

use std::path::Path;
use std::process::{Command as Process, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cmdgraph::{Buffer, Command, Device, Graph};

const FILE: &str = "bench.cmdgraph";

const ON_NODES: [(&str, &str); 8] = [
    ("inspect", "inspect"),
    ("inspect-json", "inspect --json"),
    ("draw", "draw -o out.svg"),
    ("draw-recorded", "draw --recorded --verbose -o out.svg"),
    ("draw-dot", "draw -o out.dot"),
    ("run", "run"),
    ("run100", "run --repeat 100"),
    ("run-trace", "run --trace out.json"),
];

/// Each input is an earlier row's output.
const ON_BYTES: [(&str, &str); 6] = [
    ("inspect", "inspect"),
    ("run", "run"),
    ("output", "run --output x=x.bytes"),
    ("input", "run --input x=x.bytes"),
    ("output-npy", "run --output x=x.npy"),
    ("input-npy", "run --input x=x.npy"),
];

type Shape = fn(&Device, usize) -> cmdgraph::Result<Graph>;

fn main() -> Result<()> {
    let (device, folder) = (Device::open("cpu")?, tempfile::tempdir()?);
    let rows = |shape: String, graph: Graph, commands: &[(&str, &str)]| {
        graph.save(folder.path().join(FILE))?;
        let row = |(metric, words): &(&str, &str)| {
            report(folder.path(), &shape, metric, &format!("{words} {FILE}"))
        };
        commands.iter().try_for_each(row)
    };
    report(folder.path(), "none", "devices", "devices")?;
    let shapes: [(_, Shape); 4] =
        [("chain", chain), ("buffers", buffers), ("random", random), ("loops", loops)];
    for (name, shape) in shapes {
        for nodes in [10, 10_000, 100_000] {
            rows(format!("{name}{nodes}"), shape(&device, nodes)?, &ON_NODES)?;
        }
    }
    for bytes in [4, 256 << 20] {
        let x = device.buffer_from(&vec![7u32; bytes / 4])?.named("x");
        let graph = device.record(|queue| queue.fill(&x.slice(..1)?, 1))?;
        rows(format!("bytes{bytes}"), graph, &ON_BYTES)?;
    }
    Ok(())
}

fn report(folder: &Path, shape: &str, metric: &str, words: &str) -> Result<()> {
    let mut process = Process::new(env!("CARGO_BIN_EXE_cmdgraph"));
    process.args(words.split(' ')).current_dir(folder).stdout(Stdio::null());
    process.env("CMDGRAPH_DEVICE", std::env::var_os("CMDGRAPH_DEVICE").unwrap_or("cpu".into()));
    let mut least = Duration::MAX;
    for _ in 0..3 {
        let start = Instant::now();
        ensure!(process.status()?.success(), "{shape}: `cmdgraph {words}` failed");
        least = least.min(start.elapsed());
    }
    println!("cmdgraph {shape} {metric} {}", least.as_micros());
    Ok(())
}

fn graph_of(
    device: &Device,
    count: usize,
    mut command: impl FnMut(usize) -> cmdgraph::Result<Command>,
) -> cmdgraph::Result<Graph> {
    device.record(|queue| (0..count).try_for_each(|at| queue.submit(command(at)?).map(drop)))
}

fn chain(device: &Device, nodes: usize) -> cmdgraph::Result<Graph> {
    let x = device.buffer(1)?;
    graph_of(device, nodes, |at| Ok(Command::fill(&x, at as u32)))
}

/// Independent fills, each of its own named buffer.
fn buffers(device: &Device, nodes: usize) -> cmdgraph::Result<Graph> {
    graph_of(device, nodes, |at| {
        Ok(Command::fill(&device.buffer(1)?.named(&format!("x{at}")), 1u32))
    })
}

/// Copies between random words, of one for every ten nodes.
fn random(device: &Device, nodes: usize) -> cmdgraph::Result<Graph> {
    let (all, mut random) = (device.buffer::<u32>(2 + nodes / 10)?, fastrand::Rng::with_seed(1));
    graph_of(device, nodes, |_| {
        let from = random.usize(..all.len());
        let to = (from + random.usize(1..all.len())) % all.len();
        Ok(Command::copy(&all.slice(from..=from)?, &all.slice(to..=to)?))
    })
}

/// Loops that each hold four fills.
fn loops(device: &Device, nodes: usize) -> cmdgraph::Result<Graph> {
    let x: Buffer<u32> = device.buffer(1)?;
    graph_of(device, nodes / 5, |_| {
        Ok(Command::repeat(2, &graph_of(device, 4, |_| Ok(Command::fill(&x, 1)))?))
    })
}
