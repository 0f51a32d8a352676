//! Each operation on floats is as accurate as WGSL requires, against Rust's in `f64`.

use std::array::from_fn;
use std::f64::consts::PI;

use fastrand::Rng;

use super::interval::{Format, Interval};
use super::table::{CASES, evaluate};
use crate::support::watchdog::setting;
use crate::support::*;
use Domain::*;

pub fn tests() -> Vec<Test> {
    let test = |(name, format)| Test::new(module_path!(), name, move |rig| check(&rig, format));
    let mut tests = tests![whole_quotients_and_roots_are_exact on [Cpu, Cuda]];
    tests.extend([("of_f32", Format::F32), ("of_f16", Format::F16)].map(test));
    tests
}

/// Where operands are drawn from.
#[derive(Clone, Copy)]
enum Domain {
    Between(f64, f64),
    /// Numbers of every size, up to this share of the format's exponents.
    Wide(f64),
    /// The positive ones of those.
    Positive(f64),
    /// Multiples of a half, from -8 to 8.
    Halves,
}

type Vector = [Interval; 3];

/// Three vectors, and the first component of each.
#[derive(Clone, Copy)]
struct Operands {
    a: Vector,
    b: Vector,
    c: Vector,
    x: Interval,
    y: Interval,
    z: Interval,
}

type Row = (&'static str, Domain, fn(Operands) -> Interval);

const ANY: Domain = Wide(1.0);
const MODERATE: Domain = Wide(0.45);
const SMALL: Domain = Between(-4.0, 4.0);
const UNIT: Domain = Between(-1.0, 1.0);
const ANGLE: Domain = Between(-PI, PI);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("x + y", MODERATE, |it| it.x + it.y),
    ("x - y", SMALL, |it| it.x - it.y),
    ("x * y", MODERATE, |it| it.x * it.y),
    ("x / y", MODERATE, |it| it.x / it.y),
    ("x % y", SMALL, |Operands { x, y, .. }| x - y * (x / y).map(f64::trunc)),
    ("-x", ANY, |it| -it.x),
    ("abs(x)", ANY, |it| it.x.map(f64::abs)),
    ("sign(x)", Halves, |it| it.x.map(|x| if x == 0.0 { x } else { x.signum() })),
    ("ceil(x)", MODERATE, |it| it.x.map(f64::ceil)),
    ("floor(x)", MODERATE, |it| it.x.map(f64::floor)),
    ("trunc(x)", ANY, |it| it.x.map(f64::trunc)),
    ("round(x)", MODERATE, |it| it.x.map(f64::round_ties_even)),
    ("round(x)", Halves, |it| it.x.map(f64::round_ties_even)),
    ("fract(x)", MODERATE, |it| it.x - it.x.map(f64::floor)),
    ("modf(x).fract", MODERATE, |it| it.x.map(f64::fract)),
    ("modf(x).whole", MODERATE, |it| it.x.map(f64::trunc)),
    ("frexp(f32(x)).exp", ANY, |it| it.x.map(exponent)),
    ("frexp(f32(x)).fract", ANY, |it| it.x.map(|x| x / exponent(x).exp2())),
    ("ldexp(x, i32(y))", Between(-11.0, 11.0), |it| it.x.zip(it.y, |x, y| x * y.trunc().exp2()).rounded()),
    ("quantizeToF16(f32(x))", SMALL, |it| Interval { format: Format::F16, ..it.x }.rounded()),
    ("min(x, y)", ANY, |it| it.x.zip(it.y, f64::min)),
    ("max(x, y)", ANY, |it| it.x.zip(it.y, f64::max)),
    ("clamp(x, -abs(y), abs(z))", SMALL, |Operands { x, y, z, .. }| x.map(|x| x.clamp(-y.low.abs(), z.low.abs()))),
    ("saturate(x)", SMALL, |it| saturate(it.x)),
    ("step(x, y)", Halves, |it| it.x.zip(it.y, |edge, x| f64::from(edge <= x))),
    ("fma(x, y, z)", MODERATE, |it| it.x * it.y + it.z),
    ("mix(x, y, z)", SMALL, |Operands { x, y, z, .. }| x * (-z + 1.0) + y * z),
    ("smoothstep(x, y, z)", SMALL, |Operands { x, y, z, .. }| {
        let t = saturate((z - x) / (y - x));
        t * t * (-t * 2.0 + 3.0)
    }),
    ("degrees(x)", MODERATE, |it| it.x * (180.0 / PI)),
    ("radians(x)", MODERATE, |it| it.x * (PI / 180.0)),
    ("sqrt(x)", Positive(1.0), |it| it.x.sqrt()),
    ("inverseSqrt(x)", Positive(1.0), |it| it.x.inverse_sqrt()),
    ("exp(x)", Wide(0.05), |it| it.x.exp()),
    ("exp(x)", Between(-10.0, 10.0), |it| it.x.exp()),
    ("exp2(x)", Wide(0.055), |it| it.x.exp2()),
    ("exp2(x)", Between(-14.0, 15.0), |it| it.x.exp2()),
    ("log(x)", Positive(1.0), |it| it.x.log()),
    ("log(x)", Between(0.25, 4.0), |it| it.x.log()),
    ("log2(x)", Positive(1.0), |it| it.x.log2()),
    ("log2(x)", Between(0.25, 4.0), |it| it.x.log2()),
    ("pow(abs(x), y)", SMALL, |it| (it.y * it.x.map(f64::abs).log2()).exp2()),
    ("sin(x)", ANGLE, |it| it.x.wave(f64::sin)),
    ("cos(x)", ANGLE, |it| it.x.wave(f64::cos)),
    ("tan(x)", ANGLE, |it| it.x.wave(f64::sin) / it.x.wave(f64::cos)),
    ("asin(x)", UNIT, |Operands { x, .. }| {
        x.atan2((-x * x + 1.0).sqrt()).or(x.map(f64::asin).within(x.format.choose(6.81e-5, 3.91e-3)))
    }),
    ("acos(x)", UNIT, |Operands { x, .. }| {
        (-x * x + 1.0).sqrt().atan2(x).or(x.map(f64::acos).within(x.format.choose(6.77e-5, 3.91e-3)))
    }),
    ("atan(x)", ANY, |it| it.x.atan2(it.x.number(1.0))),
    ("atan(x)", SMALL, |it| it.x.atan2(it.x.number(1.0))),
    ("atan2(y, x)", MODERATE, |it| it.y.atan2(it.x)),
    ("atan2(y, x)", SMALL, |it| it.y.atan2(it.x)),
    ("sinh(x)", Wide(0.05), |it| it.x.sinh()),
    ("cosh(x)", Wide(0.05), |it| it.x.cosh()),
    ("tanh(x)", Wide(0.05), |Operands { x, .. }| (x.sinh() / x.cosh()).or(x.map(f64::tanh).within(1e-5))),
    ("asinh(x)", SMALL, |Operands { x, .. }| (x + (x * x + 1.0).sqrt()).log()),
    ("asinh(x)", Positive(0.45), |Operands { x, .. }| (x + (x * x + 1.0).sqrt()).log()),
    ("acosh(x)", Between(1.0, 20.0), |Operands { x, .. }| (x + (x * x - 1.0).sqrt()).log()),
    ("atanh(x)", UNIT, |Operands { x, .. }| ((x + 1.0) / (-x + 1.0)).log() * 0.5),
    ("dot(a, b)", SMALL, |it| dot(it.a, it.b)),
    ("length(x)", MODERATE, |it| (it.x * it.x).sqrt()),
    ("length(a)", MODERATE, |it| length(it.a)),
    ("distance(a, b)", SMALL, |it| length(from_fn(|i| it.a[i] - it.b[i]))),
    ("normalize(a).y", MODERATE, |it| it.a[1] / length(it.a)),
    ("cross(a, b).x", SMALL, |it| cross(it.a, it.b)[0]),
    ("faceForward(a, b, c).x", Halves, |it| if dot(it.b, it.c).low < 0.0 { it.x } else { -it.x }),
    ("reflect(a, b).x", SMALL, |it| it.x - dot(it.a, it.b) * 2.0 * it.y),
    ("refract(a, b, z * 2).x", UNIT, |it| {
        let (ratio, cosine) = (it.z * 2.0, dot(it.b, it.a));
        let k = -(ratio * ratio * (-(cosine * cosine) + 1.0)) + 1.0;
        if k.high < 0.0 { k.number(0.0) } else { ratio * it.x - (ratio * cosine + k.sqrt()) * it.y }
    }),
    ("(mat3x3(a, b, c) * a).y", SMALL, |Operands { a, b, c, .. }| dot([a[1], b[1], c[1]], a)),
    ("transpose(mat2x3(a, b))[2].y", ANY, |it| it.b[2]),
    // WGSL sets no bound, but these products are all but exact.
    ("determinant(mat3x3(a, b, c))", Halves, |it| dot(it.a, cross(it.b, it.c))),
];

fn exponent(x: f64) -> f64 {
    x.abs().log2().floor() + 1.0
}

fn saturate(x: Interval) -> Interval {
    x.map(|x| x.clamp(0.0, 1.0))
}

/// The terms may be added in any order.
fn dot(a: Vector, b: Vector) -> Interval {
    let [p, q, r] = from_fn(|i| a[i] * b[i]);
    (p + q + r).or(p + r + q).or(q + r + p)
}

fn length(a: Vector) -> Interval {
    dot(a, a).sqrt()
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

impl Domain {
    fn draw(self, format: Format, rng: &mut Rng) -> f32 {
        let number = match self {
            Between(low, high) => low + (high - low) * rng.f64(),
            Wide(share) => {
                f64::from(Positive(share).draw(format, rng)) * [1.0, -1.0][rng.usize(..2)]
            }
            Positive(share) => {
                ((rng.f64() * 2.0 - 1.0) * share * format.choose(126.0, 14.0)).exp2()
            }
            Halves => f64::from(rng.i8(-16..=16)) / 2.0,
        };
        format.round_down(number) as f32
    }
}

fn check(rig: &Rig, format: Format) -> Outcome {
    let mut rng = Rng::with_seed(setting("CMDGRAPH_SEED").unwrap_or(0));
    let domains = ROWS.iter().flat_map(|&(_, domain, _)| [domain; CASES]);
    let operands: Vec<[f32; 9]> =
        domains.map(|it| from_fn(|_| it.draw(format, &mut rng))).collect();
    let vector = format.choose("vec3f", "vec3h");
    let names = format!(
        "let a = {vector}(vec3(v[0], v[1], v[2])); let b = {vector}(vec3(v[3], v[4], v[5]));
         let c = {vector}(vec3(v[6], v[7], v[8])); let x = a.x; let y = b.x; let z = c.x;"
    );
    let expressions = Vec::from_iter(ROWS.iter().map(|row| row.0));
    let results = evaluate(rig, "f32", &names, &expressions, &operands)?;

    let mut failures = Vec::new();
    for (&(expression, _, allowed), (operands, results)) in
        ROWS.iter().zip(operands.chunks(CASES).zip(results.chunks(CASES)))
    {
        let case = |(v, &result): (&[f32; 9], &f32)| {
            let [a, b, c]: [Vector; 3] =
                from_fn(|i| from_fn(|j| format.number(v[3 * i + j].into())));
            (*v, result, allowed(Operands { a, b, c, x: a[0], y: b[0], z: c[0] }))
        };
        let cases =
            Vec::from_iter(operands.iter().zip(results).map(case).filter(|it| it.2.is_bounded()));
        assert!(
            cases.len() > CASES * 3 / 4,
            "WGSL bounds only {} cases of {expression}",
            cases.len()
        );
        if let Some((v, result, allowed)) = cases.iter().find(|it| !it.2.contains(it.1.into())) {
            failures.push(format!(
                "{expression} is {result:e}, outside {allowed:?}, for a, b, c = {v:?}"
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// WGSL asks for none of this.
fn whole_quotients_and_roots_are_exact(rig: Rig) -> Outcome {
    let mut rng = Rng::with_seed(setting("CMDGRAPH_SEED").unwrap_or(0));
    let mut whole = || f32::from(rng.u16(1..=4096));
    let mut cases = |make: fn(f32, f32) -> [f32; 2]| [(); CASES].map(|()| make(whole(), whole()));
    let (multiples, squares) = (cases(|m, n| [m * n, n]), cases(|m, n| [m * m, n]));
    let edges = [0.0, f32::from_bits(1), f32::MIN_POSITIVE, 1.0, 2f32.powi(127), f32::INFINITY];
    let edges = Vec::from_iter(edges.into_iter().flat_map(|it| [it, -it]).chain([f32::NAN]));
    let pairs = from_fn(|at| [at, at / edges.len()].map(|at| edges[at % edges.len()]));
    let quotient: fn(f32, f32) -> f32 = |x, y| x / y;
    let rows = [
        ("x / y", multiples, quotient),
        ("x / y", pairs, quotient),
        ("x % y", multiples, |_, _| 0.0),
        ("x * 7 / 7", cases(|m, n| [m, n]), |x, _| x),
        ("sqrt(x)", squares, |x, _| x.sqrt()),
    ];
    let (expressions, operands) = (rows.map(|row| row.0), rows.map(|row| row.1));
    let names = "let x = v[0]; let y = v[1];";
    let results = evaluate(&rig, "f32", names, &expressions, operands.as_flattened())?;
    for ((expression, operands, exact), results) in rows.into_iter().zip(results.chunks(CASES)) {
        for ([x, y], result) in operands.into_iter().zip(results) {
            let [found, expected] = [*result, exact(x, y)].map(|it| format!("{it:e}"));
            assert_eq!(found, expected, "{expression} for {x:e}, {y:e}");
        }
    }
    Ok(())
}
