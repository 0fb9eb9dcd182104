//! The geometry of a migration: a turn about the objects' bottom centre, then a move.

use crate::model::{Bounds, Record, RecordRef};

/// The axis that points to the sky.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum UpAxis {
    /// As in Luanti.
    Y,
    /// As in Garry's Mod.
    Z,
}

impl UpAxis {
    /// The two axes of the ground, in the order in which a positive yaw turns the first into the second.
    pub(crate) fn ground(self) -> [usize; 2] {
        if self == Self::Z { [0, 1] } else { [0, 2] }
    }
}

/// Where the admin wants the objects.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Destination {
    /// So far from where they were.
    Offset([f64; 3]),
    /// With their bottom centre on this point.
    At([f64; 3]),
}

/// How a migration moves its objects.
#[derive(Debug, Clone, Copy)]
pub struct Placement {
    /// Where the admin wants them.
    pub destination: Destination,
    /// By how many degrees they are turned.
    pub yaw: f64,
    centre: [f64; 3],
    offset: [f64; 3],
    ground: [usize; 2],
}

/// An object's bounds, or else its position.
pub(super) fn extent(record: RecordRef<'_>) -> Option<Bounds> {
    match record.fields().bounds() {
        Some(bounds) => Bounds::around([bounds.min, bounds.max]),
        None => Bounds::around(record.pos()),
    }
}

fn bottom_centre(bounds: Bounds, ground: [usize; 2]) -> [f64; 3] {
    let mut centre = bounds.min;
    for axis in ground {
        centre[axis] = bounds.min[axis].midpoint(bounds.max[axis]);
    }
    centre
}

/// The eight corners of a box. Each bit of a corner's number picks one axis's side.
fn corners(Bounds { min, max }: Bounds) -> impl Iterator<Item = [f64; 3]> {
    (0..8).map(move |corner| [0, 1, 2].map(|axis| if corner >> axis & 1 == 0 { min[axis] } else { max[axis] }))
}

impl Placement {
    pub(crate) fn new<'a>(
        records: impl Iterator<Item = RecordRef<'a>>,
        destination: Destination,
        yaw: f64,
        up: UpAxis,
    ) -> Self {
        let corners = records
            .filter(|record| record.pos().is_some())
            .filter_map(extent)
            .flat_map(|bounds| [bounds.min, bounds.max]);
        let ground = up.ground();
        let centre = Bounds::around(corners).map_or([0.0; 3], |all| bottom_centre(all, ground));
        let offset = match destination {
            Destination::Offset(offset) => offset,
            Destination::At(point) => [0, 1, 2].map(|axis| point[axis] - centre[axis]),
        };
        Self { destination, yaw, centre, offset, ground }
    }

    /// The yaw, from 0 up to 360.
    fn turn(&self) -> f64 {
        self.yaw.rem_euclid(360.0)
    }

    /// Equal for two placements that put every object in the same spot.
    pub(crate) fn key(&self) -> String {
        // Adding zero turns -0 into 0, which would be spelt differently.
        let rounded = |point: [f64; 3]| point.map(|number| (number * 1e4).round() / 1e4 + 0.0);
        format!("{:?} {}", rounded(self.moved([0.0; 3])), self.turn())
    }

    fn moved(&self, mut point: [f64; 3]) -> [f64; 3] {
        if self.turn() != 0.0 {
            let (mut sin, mut cos) = self.turn().to_radians().sin_cos();
            // Right angles keep whole coordinates whole.
            if self.turn() % 90.0 == 0.0 {
                sin = sin.round();
                cos = cos.round();
            }
            let [first, second] = self.ground;
            let along = point[first] - self.centre[first];
            let across = point[second] - self.centre[second];
            point[first] = self.centre[first] + along * cos - across * sin;
            point[second] = self.centre[second] + along * sin + across * cos;
        }
        [0, 1, 2].map(|axis| point[axis] + self.offset[axis])
    }

    pub(crate) fn apply(&self, record: Record) -> Record {
        Record {
            pos: record.pos.map(|pos| self.moved(pos)),
            ang: record
                .ang
                .map(|[pitch, yaw, roll]| [pitch, if self.turn() == 0.0 { yaw } else { yaw + self.yaw }, roll]),
            bounds: record.bounds.and_then(|bounds| Bounds::around(corners(bounds).map(|corner| self.moved(corner)))),
            ..record
        }
    }
}
