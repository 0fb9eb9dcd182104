//! `--area`: the box of one of the `areas` mod's protection areas.

use super::call::Call;
use crate::error::{Error, Result, SnapshotError};
use crate::model::{Bounds, Record, Snapshot, Value, id};

const AREAS_ADAPTER: &str = "luanti_areas";

impl Call<'_> {
    /// The mod reuses ids, and a griefer may have deleted the area. So the Version that the request is `about` comes
    /// first. Then comes the area as it was last captured.
    pub fn area(&mut self, name: &str, about: Option<&Snapshot>) -> Result<Bounds> {
        let id = if id::adapter(name) == AREAS_ADAPTER { name.to_owned() } else { id::join(AREAS_ADAPTER, name) };
        let record = match about.and_then(|snapshot| snapshot.records.get(&id)) {
            Some(record) => Some(record),
            None => self.last_captured(&id)?,
        };
        record.as_ref().and_then(corners).ok_or_else(|| {
            let hint =
                format!("The world needs {AREAS_ADAPTER}, and a capture since the area was made. --box needs neither.");
            Error::usage(format!("no Version has the area {name}"), hint)
        })
    }

    fn last_captured(&mut self, id: &str) -> Result<Option<Record>> {
        let place = self.place()?;
        match self.store()?.histories(id, None, |other| *other == place) {
            Err(Error::Snapshot(SnapshotError::NotPresent(_))) => Ok(None),
            histories => Ok(histories?.remove(0).pop().and_then(|event| event.record)),
        }
    }
}

fn corners(area: &Record) -> Option<Bounds> {
    match ["pos1", "pos2"].map(|key| area.properties.get(key)) {
        [Some(Value::Vector(one)), Some(Value::Vector(other))] => Bounds::around([*one, *other]),
        _ => None,
    }
}
