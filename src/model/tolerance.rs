//! When two numbers, positions or angles count as equal. Storage is exact; only comparing is tolerant.

/// 0.01, and enough more that a difference written as exactly 0.01 is within it.
pub(crate) const TOLERANCE: f64 = 0.01 + 1e-9;

pub(crate) fn same_number(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= TOLERANCE || (a.is_nan() && b.is_nan())
}

pub(crate) fn same_position(a: [f64; 3], b: [f64; 3]) -> bool {
    (0..3).all(|axis| same_number(a[axis], b[axis]))
}

/// Compares each component as a wrapped delta, so that 359.999 equals 0.001.
pub(crate) fn same_angle(a: [f64; 3], b: [f64; 3]) -> bool {
    (0..3).all(|part| {
        let turn = (a[part] - b[part]).abs() % 360.0;
        same_number(a[part], b[part]) || turn.min(360.0 - turn) <= TOLERANCE
    })
}

/// Whether two triples turn an object the same way, as (90, -90, 180) and (90, 90, 0) do.
pub(crate) fn same_orientation(a: [f64; 3], b: [f64; 3]) -> bool {
    let a = quaternion(a);
    let b = quaternion(b);
    // `q` and `-q` are one rotation. The chord keeps its precision at small angles, where a dot product has none.
    let chord = |sign: f64| (0..4).map(|part| (a[part] - sign * b[part]).powi(2)).sum::<f64>().sqrt();
    4.0 * (chord(1.0).min(chord(-1.0)) / 2.0).asin().to_degrees() <= TOLERANCE
}

/// In the Source engine's order: roll about X, then pitch about Y, then yaw about Z.
fn quaternion(angle: [f64; 3]) -> [f64; 4] {
    let [(sp, cp), (sy, cy), (sr, cr)] = angle.map(|degrees| (degrees.to_radians() / 2.0).sin_cos());
    [sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy]
}

pub(crate) fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}
