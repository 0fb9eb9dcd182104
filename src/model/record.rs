//! One captured object, in the form that programs use and in the packed form that snapshots hold.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::id;
use super::packed::{ANGLE, END, NIL, Pack, Packed, TABLE, VECTOR};
use super::value::{MAX_DEPTH, Table, Value};

/// The type of a damaged saved object.
pub(crate) const UNREADABLE: &str = "unreadable";

/// One captured object.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// `<adapter id>:<localId>`.
    pub id: String,
    /// Its type. A change of type is a replacement.
    pub kind: String,
    /// The full id of another record of the same adapter.
    pub parent: Option<String>,
    /// Its position.
    pub pos: Option<[f64; 3]>,
    /// Its pitch, yaw and roll, in degrees.
    pub ang: Option<[f64; 3]>,
    /// What counts as a change. The keys are strings.
    pub properties: Table,
    /// For people; never a change.
    pub label: Option<BString>,
    /// For placement; never a change.
    pub bounds: Option<Bounds>,
    /// What creating it needs but is no change. The keys are strings.
    pub extra: Option<Table>,
}

/// A box in world space.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    /// One corner.
    pub min: [f64; 3],
    /// The opposite corner.
    pub max: [f64; 3],
}

impl Bounds {
    /// The smallest box around some points.
    pub(crate) fn around(points: impl IntoIterator<Item = [f64; 3]>) -> Option<Self> {
        points.into_iter().map(|point| Self { min: point, max: point }).reduce(|all, point| Self {
            min: [0, 1, 2].map(|axis| all.min[axis].min(point.min[axis])),
            max: [0, 1, 2].map(|axis| all.max[axis].max(point.max[axis])),
        })
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        (0..3).all(|axis| self.min[axis] <= other.max[axis] && other.min[axis] <= self.max[axis])
    }

    /// The point in it that is nearest to another.
    pub(crate) fn nearest_to(&self, point: [f64; 3]) -> [f64; 3] {
        [0, 1, 2].map(|axis| point[axis].clamp(self.min[axis], self.max[axis]))
    }

    /// Whether the point is inside or on a face, whichever way round the corners are.
    pub(crate) fn contains(&self, point: [f64; 3]) -> bool {
        (0..3).all(|axis| {
            let low = self.min[axis].min(self.max[axis]);
            let high = self.min[axis].max(self.max[axis]);
            (low..=high).contains(&point[axis])
        })
    }
}

impl Record {
    /// A record with nothing but an id and a type.
    pub fn new(id: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { id: id.into(), kind: kind.into(), ..Self::default() }
    }

    /// Sets the position.
    pub fn at(self, pos: [f64; 3]) -> Self {
        Self { pos: Some(pos), ..self }
    }

    /// Sets one property.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.properties.insert(key, value);
        self
    }

    /// Why no snapshot can hold this record, if none can.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        let corners = self.bounds.iter().flat_map(|bounds| [bounds.min, bounds.max]);
        let tables = || std::iter::once(&self.properties).chain(&self.extra);
        if id::local(&self.id).is_empty() {
            Some("is no id: it needs the form adapter:localId")
        } else if self.kind.is_empty() {
            Some("has an empty type")
        } else if self.parent.as_ref().is_some_and(|parent| id::adapter(parent) != id::adapter(&self.id)) {
            Some("has a parent that is not a full id of the same adapter")
        } else if !corners.chain(self.pos).chain(self.ang).flatten().all(f64::is_finite) {
            Some("has a transform or bounds that are not finite")
        } else if tables().any(|table| table.iter().any(|(key, _)| matches!(key, super::Key::Number(_)))) {
            Some("has properties or extra whose keys are not strings")
        } else if tables().any(|table| table.depth() > MAX_DEPTH) {
            Some("has tables nested more than 64 deep")
        } else {
            None
        }
    }

    pub(crate) fn pack(&self) -> RecordBuf {
        let parts = RecordParts {
            kind: &self.kind,
            parent: self.parent.as_deref(),
            pos: self.pos,
            ang: self.ang,
            label: self.label.as_ref().map(|label| label.as_slice()),
            bounds: self.bounds,
            properties: &self.properties,
            extra: self.extra.as_ref(),
        };
        let mut body = Vec::new();
        parts.pack(&mut body, Pack::table);
        RecordBuf { id: self.id.clone(), body }
    }
}

/// What goes into a record's body. `T` is a table, in whatever form the caller has it.
pub(crate) struct RecordParts<'a, T> {
    pub kind: &'a str,
    pub parent: Option<&'a str>,
    pub pos: Option<[f64; 3]>,
    pub ang: Option<[f64; 3]>,
    pub label: Option<&'a [u8]>,
    pub bounds: Option<Bounds>,
    pub properties: T,
    pub extra: Option<T>,
}

impl<T> RecordParts<'_, T> {
    /// Lays the body out, as [`RecordRef::fields`] reads it. Stored history and content hashes rest on this order.
    #[inline]
    pub fn pack(self, body: &mut Vec<u8>, pack_table: impl Fn(&mut Vec<u8>, T)) {
        body.string(self.kind.as_bytes());
        body.optional_string(self.parent.map(str::as_bytes));
        body.triple(VECTOR, self.pos);
        body.triple(ANGLE, self.ang);
        body.optional_string(self.label);
        body.triple(VECTOR, self.bounds.map(|bounds| bounds.min));
        body.triple(VECTOR, self.bounds.map(|bounds| bounds.max));
        pack_table(body, self.properties);
        match self.extra {
            Some(extra) => pack_table(body, extra),
            None => body.push(NIL),
        }
    }
}

/// A packed record: its id, and a body that is the values of [`PackedFields`] in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RecordRef<'a> {
    pub id: &'a str,
    pub body: &'a [u8],
}

/// A packed record that owns its bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RecordBuf {
    pub id: String,
    pub body: Vec<u8>,
}

/// A record's body, split up. The tables come last, so that the other fields are reached without a walk.
#[derive(Clone, Copy)]
pub(crate) struct PackedFields<'a> {
    pub kind: Packed<'a>,
    pub parent: Packed<'a>,
    pub pos: Packed<'a>,
    pub ang: Packed<'a>,
    pub label: Packed<'a>,
    pub min: Packed<'a>,
    pub max: Packed<'a>,
    /// The properties, then `extra`.
    pub tables: &'a [u8],
}

impl<'a> PackedFields<'a> {
    #[inline]
    pub fn properties(&self) -> Packed<'a> {
        match self.tables {
            // Most records have no `extra`, and then the properties' end is known without a walk through them.
            [TABLE, .., END, NIL] => Packed(&self.tables[..self.tables.len() - 1]),
            mut tables => Packed::take(&mut tables),
        }
    }

    /// The properties and `extra`, for the price of one walk.
    pub fn properties_and_extra(&self) -> (Packed<'a>, Packed<'a>) {
        let properties = self.properties();
        (properties, Packed::take(&mut &self.tables[properties.0.len()..]))
    }

    pub fn bounds(&self) -> Option<Bounds> {
        Some(Bounds { min: self.min.triple()?, max: self.max.triple()? })
    }
}

impl<'a> RecordRef<'a> {
    #[inline]
    pub fn fields(self) -> PackedFields<'a> {
        let mut rest = self.body;
        let [kind, parent, pos, ang, label, min, max] = std::array::from_fn(|_| Packed::take(&mut rest));
        PackedFields { kind, parent, pos, ang, label, min, max, tables: rest }
    }

    pub fn adapter(self) -> &'a str {
        id::adapter(self.id)
    }

    pub fn kind(mut self) -> &'a str {
        Packed::take(&mut self.body).text().unwrap_or_default()
    }

    #[inline]
    pub fn parent(mut self) -> Option<&'a str> {
        let _kind = Packed::take(&mut self.body);
        Packed::take(&mut self.body).text()
    }

    pub fn pos(self) -> Option<[f64; 3]> {
        self.fields().pos.triple()
    }

    pub fn label(self) -> Option<BString> {
        self.fields().label.bytes().map(BString::from)
    }

    pub fn to_buf(self) -> RecordBuf {
        RecordBuf { id: self.id.to_owned(), body: self.body.to_owned() }
    }

    pub fn unpack(self) -> Record {
        let fields = self.fields();
        let (properties, extra) = fields.properties_and_extra();
        Record {
            id: self.id.to_owned(),
            kind: self.kind().to_owned(),
            parent: self.parent().map(str::to_owned),
            pos: fields.pos.triple(),
            ang: fields.ang.triple(),
            properties: properties.unpack_table(),
            label: self.label(),
            bounds: fields.bounds(),
            extra: if extra.is_nil() { None } else { Some(extra.unpack_table()) },
        }
    }
}

impl RecordBuf {
    pub fn as_ref(&self) -> RecordRef<'_> {
        RecordRef { id: &self.id, body: &self.body }
    }
}
