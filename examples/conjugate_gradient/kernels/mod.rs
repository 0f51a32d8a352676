//! The kernels: `iteration.h` as compiled by `scripts/build-kernels`, and its twin for the CPU.
//!
//! With A the matrix and D its diagonal, the vectors are the solution x, the residual r, the search
//! direction p, u = r / D, w = A u and s = A p.

use bytemuck::Pod;
use cmdgraph::{Chunk, Group, Images, Tile};
use num_traits::{AsPrimitive, Float};

/// The work items in a group, each of which takes a row.
pub const GROUP: usize = 256;
/// The dot products of a round: r·u, w·u and r·r.
pub const SUMS: usize = 3;

/// The elements of `scalars`, which start as zeros but for the goal.
pub mod scalars {
    pub const ALPHA: usize = 0;
    pub const BETA: usize = 1;
    pub const R_DOT_U: usize = 2;
    /// The r·r at which to stop.
    pub const GOAL: usize = 3;
    pub const LEN: usize = 4;
}

/// The elements of `report`, which a round leaves for [`check`](super::check).
pub mod report {
    /// How far r·r is above the goal.
    pub const EXCESS: usize = 0;
    /// p·A p for the next direction, which is positive if A is positive definite.
    pub const CURVATURE: usize = 1;
    pub const LEN: usize = 2;
}

/// The elements of `progress`, which [`check`](super::check) keeps.
pub mod progress {
    pub const RUNNING: usize = 0;
    pub const ROUNDS: usize = 1;
    pub const MAX_ROUNDS: usize = 2;
    pub const BROKE_DOWN: usize = 3;
    pub const LEN: usize = 4;
}

/// A precision that the solver can work in.
pub trait Real: Float + Pod + AsPrimitive<f64> + Send + Sync {
    /// The relative residual to reach.
    const TOLERANCE: f64;
    const SPIRV: &[u8];
    const PTX: &str;

    fn rounded(value: f64) -> Self;
}

impl Real for f64 {
    const TOLERANCE: f64 = 1e-8;
    const SPIRV: &[u8] = include_bytes!("f64.spv");
    const PTX: &str = include_str!("f64.ptx");

    fn rounded(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    const TOLERANCE: f64 = 1e-4;
    const SPIRV: &[u8] = include_bytes!("f32.spv");
    const PTX: &str = include_str!("f32.ptx");

    fn rounded(value: f64) -> Self {
        value as f32
    }
}

/// The kernels for every device.
pub fn images<T: Real>() -> Images {
    Images::new()
        .spirv(T::SPIRV)
        .ptx(T::PTX)
        .rust("advance", advance::<T>)
        .rust("multiply", multiply::<T>)
        .rust("reduce", reduce::<T>)
        .rust("reduce_and_check", reduce_and_check::<T>)
}

/// Decides whether to go on. It is the host task, and part of a kernel in a loop.
pub fn check<T: Real>(report: &[T], progress: &mut [u32]) {
    use {progress::*, report::*};
    let (converged, can_go_on) = (report[EXCESS] <= T::zero(), report[CURVATURE] > T::zero());
    progress[ROUNDS] += 1;
    progress[RUNNING] = (!converged && can_go_on && progress[ROUNDS] < progress[MAX_ROUNDS]).into();
    progress[BROKE_DOWN] = (!converged && !can_go_on).into();
}

/// Takes the step that the round before chose.
#[allow(clippy::too_many_arguments)]
fn advance<T: Real>(
    group: &Group,
    _rows: u32,
    scalars: &[T],
    inverse_diagonal: &[T],
    w: &[T],
    mut p: Tile<T>,
    mut s: Tile<T>,
    mut x: Tile<T>,
    mut r: Tile<T>,
    mut u: Tile<T>,
) {
    let (alpha, beta) = (scalars[scalars::ALPHA], scalars[scalars::BETA]);
    let first = group.items().start;
    scale_and_add(&mut p, beta, &u);
    scale_and_add(&mut s, beta, &w[first..]);
    x.iter_mut().zip(&*p).for_each(|(x, &p)| *x = *x + alpha * p);
    r.iter_mut().zip(&*s).for_each(|(r, &s)| *r = *r - alpha * s);
    u.iter_mut().zip(&*r).zip(&inverse_diagonal[first..]).for_each(|((u, &r), &d)| *u = r * d);
}

fn scale_and_add<T: Real>(to: &mut [T], factor: T, added: &[T]) {
    to.iter_mut().zip(added).for_each(|(to, &added)| *to = added + factor * *to);
}

/// Sets w = A u, and this group's part of each dot product.
#[allow(clippy::too_many_arguments)]
fn multiply<T: Real>(
    group: &Group,
    _rows: u32,
    row_starts: &[u32],
    columns: &[u32],
    values: &[T],
    r: &[T],
    u: &[T],
    mut w: Tile<T>,
    mut partial_sums: Chunk<T>,
) {
    let mut sums = [T::zero(); SUMS];
    for (w, row) in w.iter_mut().zip(group.items()) {
        let span = row_starts[row] as usize..row_starts[row + 1] as usize;
        let entries = columns[span.clone()].iter().zip(&values[span]);
        *w = entries.fold(T::zero(), |sum, (&column, &value)| sum + value * u[column as usize]);
        sums = add(sums, &[r[row] * u[row], *w * u[row], r[row] * r[row]]);
    }
    partial_sums.copy_from_slice(&sums);
}

fn add<T: Real>(sums: [T; SUMS], terms: &[T]) -> [T; SUMS] {
    std::array::from_fn(|which| sums[which] + terms[which])
}

/// Finishes the dot products, and chooses the next step.
fn reduce<T: Real>(_: &Group, _groups: u32, sums: &[T], scalars: &mut [T], report: &mut [T]) {
    use {report::*, scalars::*};
    let [r_dot_u, w_dot_u, r_dot_r] = sums.chunks_exact(SUMS).fold([T::zero(); SUMS], add);
    let first = scalars[R_DOT_U].is_zero();
    let beta = if first { T::zero() } else { r_dot_u / scalars[R_DOT_U] };
    let curvature = if first { w_dot_u } else { w_dot_u - beta * r_dot_u / scalars[ALPHA] };
    (scalars[ALPHA], scalars[BETA], scalars[R_DOT_U]) = (r_dot_u / curvature, beta, r_dot_u);
    (report[EXCESS], report[CURVATURE]) = (r_dot_r - scalars[GOAL], curvature);
}

fn reduce_and_check<T: Real>(
    group: &Group,
    groups: u32,
    sums: &[T],
    scalars: &mut [T],
    progress: &mut [u32],
) {
    let mut report = [T::zero(); report::LEN];
    reduce(group, groups, sums, scalars, &mut report);
    check(&report, progress);
}
