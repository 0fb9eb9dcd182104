//! The geometry of a migration: a turn about the objects' bottom centre, then a move.

use crate::model::{Bounds, Record, RecordRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum UpAxis {
    Y,
    Z,
}

impl UpAxis {
    /// The two axes of the ground, in the order in which a positive yaw turns the first into the second.
    pub fn ground(self) -> [usize; 2] {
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
    let corners = record.fields().bounds().map(|bounds| [bounds.min, bounds.max]);
    Bounds::around(corners.or(record.pos().map(|pos| [pos; 2]))?)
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
        let bottom_centre = |joint: Bounds| {
            [0, 1, 2].map(|axis| {
                if ground.contains(&axis) { joint.min[axis].midpoint(joint.max[axis]) } else { joint.min[axis] }
            })
        };
        let centre = Bounds::around(corners).map_or([0.0; 3], bottom_centre);
        let offset = match destination {
            Destination::Offset(offset) => offset,
            Destination::At(point) => [0, 1, 2].map(|axis| point[axis] - centre[axis]),
        };
        Self { destination, yaw, centre, offset, ground }
    }

    fn turn(&self) -> f64 {
        self.yaw.rem_euclid(360.0)
    }

    /// Equal for two placements that put every object in the same spot.
    pub(crate) fn key(&self) -> String {
        let rounded = |point: [f64; 3]| point.map(|number| (number * 1e4).round() / 1e4 + 0.0);
        format!("{:?} {}", rounded(self.moved([0.0; 3])), self.turn())
    }

    fn moved(&self, mut point: [f64; 3]) -> [f64; 3] {
        if self.turn() != 0.0 {
            let (sin, cos) = self.turn().to_radians().sin_cos();
            // Right angles keep whole coordinates whole.
            let (sin, cos) = if self.turn() % 90.0 == 0.0 { (sin.round(), cos.round()) } else { (sin, cos) };
            let [a, b] = self.ground;
            let (along, across) = (point[a] - self.centre[a], point[b] - self.centre[b]);
            (point[a], point[b]) =
                (self.centre[a] + along * cos - across * sin, self.centre[b] + along * sin + across * cos);
        }
        [0, 1, 2].map(|axis| point[axis] + self.offset[axis])
    }

    pub(crate) fn apply(&self, record: Record) -> Record {
        let corners = |Bounds { min, max }| {
            (0..8).map(move |corner| [0, 1, 2].map(|axis| if corner >> axis & 1 == 0 { min[axis] } else { max[axis] }))
        };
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
