// One round of Jacobi-preconditioned conjugate gradient.
//
// This is the form of Chronopoulos and Gear, which takes all of a round's dot products at once.
// With A the matrix and D its diagonal, the vectors are the solution x, the residual r, the search
// direction p, u = r / D, w = A u and s = A p.

// For f32, kernels.rs replaces this line.
enable wgpu_f64; alias real = f64;

const GROUP = 256u;
// The dot products of a round: r·u, w·u and r·r.
const SUMS = 3u;

// The lengths of the step along p and of the old p in the new, the last r·u, and the r·r to reach.
struct Scalars { alpha: real, beta: real, r_dot_u: real, goal: real }
// kernels.rs describes these two, which the host reads.
struct Report { excess: real, curvature: real }
struct Progress { running: u32, rounds: u32, max_rounds: u32, broke_down: u32 }

// A kernel takes those that it uses, in this order.
@group(0) @binding(0) var<storage> row_starts: array<u32>;
@group(0) @binding(1) var<storage> columns: array<u32>;
@group(0) @binding(2) var<storage> values: array<real>;
@group(0) @binding(3) var<storage> inverse_diagonal: array<real>;
@group(1) @binding(0) var<storage, read_write> x: array<real>;
@group(1) @binding(1) var<storage, read_write> r: array<real>;
@group(1) @binding(2) var<storage, read_write> p: array<real>;
@group(1) @binding(3) var<storage, read_write> u: array<real>;
@group(1) @binding(4) var<storage, read_write> w: array<real>;
@group(1) @binding(5) var<storage, read_write> s: array<real>;
@group(2) @binding(0) var<storage, read_write> partial_sums: array<real>;
@group(2) @binding(1) var<storage, read_write> scalars: Scalars;
@group(2) @binding(2) var<storage, read_write> report: Report;
@group(2) @binding(3) var<storage, read_write> progress: Progress;

var<workgroup> terms: array<real, SUMS * GROUP>;

fn sum_16_terms(first: u32, stride: u32) -> real {
    var sum: real;
    for (var i = 0u; i < 16; i++) { sum += terms[first + i * stride]; }
    return sum;
}

// Adds up the items' terms, always in the same order, until 16 are left of each sum.
fn add_over_group(item: u32, own: vec3<real>) {
    terms[item] = own.x;
    terms[GROUP + item] = own.y;
    terms[2 * GROUP + item] = own.z;
    workgroupBarrier();
    if item < SUMS * 16 {
        let first = item / 16 * GROUP + item % 16;
        terms[first] = sum_16_terms(first, 16);
    }
    workgroupBarrier();
}

// Finishes one of the sums that `add_over_group` began.
fn group_sum(which: u32) -> real {
    return sum_16_terms(which * GROUP, 1);
}

// Takes the step that the round before chose.
@compute @workgroup_size(GROUP)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    let row = id.x;
    if row >= arrayLength(&x) { return; }
    // All the loads come before the stores, so that they wait for memory together.
    let new_p = u[row] + scalars.beta * p[row];
    let new_s = w[row] + scalars.beta * s[row];
    let new_x = x[row] + scalars.alpha * new_p;
    let new_r = r[row] - scalars.alpha * new_s;
    u[row] = new_r * inverse_diagonal[row];
    p[row] = new_p;
    s[row] = new_s;
    x[row] = new_x;
    r[row] = new_r;
}

// Sets w = A u, and this group's part of each dot product.
@compute @workgroup_size(GROUP)
fn multiply(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    let row = group.x * GROUP + item;
    var own: vec3<real>;
    if row < arrayLength(&w) {
        var product: real;
        let end = row_starts[row + 1];
        for (var at = row_starts[row]; at < end; at++) { product += values[at] * u[columns[at]]; }
        let r_here = r[row];
        let u_here = u[row];
        own = vec3(r_here * u_here, product * u_here, r_here * r_here);
        w[row] = product;
    }
    add_over_group(item, own);
    if item < SUMS { partial_sums[group.x * SUMS + item] = group_sum(item); }
}

fn add_partial_sums(item: u32) {
    var own: vec3<real>;
    for (var at = item * SUMS; at < arrayLength(&partial_sums); at += GROUP * SUMS) {
        own += vec3(partial_sums[at], partial_sums[at + 1], partial_sums[at + 2]);
    }
    add_over_group(item, own);
}

fn choose_step() -> Report {
    let old = scalars;
    let r_dot_u = group_sum(0);
    let r_dot_r = group_sum(2);
    var curvature = group_sum(1);
    var beta: real;
    if old.r_dot_u != 0 {
        beta = r_dot_u / old.r_dot_u;
        curvature -= beta * r_dot_u / old.alpha;
    }
    scalars = Scalars(r_dot_u / curvature, beta, r_dot_u, old.goal);
    return Report(r_dot_r - old.goal, curvature);
}

// Finishes the dot products, and chooses the next step. It is one group.
@compute @workgroup_size(GROUP)
fn reduce(@builtin(local_invocation_index) item: u32) {
    add_partial_sums(item);
    if item == 0 { report = choose_step(); }
}

// The same, and then decides whether to go on, as the host task does after `reduce`.
@compute @workgroup_size(GROUP)
fn reduce_and_check(@builtin(local_invocation_index) item: u32) {
    add_partial_sums(item);
    if item != 0 { return; }
    let old = progress;
    let found = choose_step();
    let converged = found.excess <= 0;
    let can_go_on = found.curvature > 0;
    progress.rounds = old.rounds + 1;
    progress.running = u32(!converged && can_go_on && old.rounds + 1 < old.max_rounds);
    progress.broke_down = u32(!converged && !can_go_on);
}
