//! Makes up values for the fields in which no two objects differ, and texts with quotes in them.
//!
//! Nothing is known of what the addon accepts. So an adapter may refuse a made-up value, or store another in its
//! place. The one thing that it may not do is take it and keep the old one.

use std::collections::{BTreeMap, BTreeSet};

use super::field::{Field, near};
use super::rotation::{Fixed, by_type, is_link};
use super::{RoundTrip, declare_readonly, write_it_all};
use crate::changes::diff::same_value;
use crate::changes::plan::Op;
use crate::error::Result;
use crate::model::links::targets;
use crate::model::spelling::some_of;
use crate::model::{Record, Value, id};
use crate::ops::check::kinds::FindingKind;

const MOST_FIELDS: usize = 400;
/// An adapter that refuses this is strict about its texts, and may refuse quotes too.
const ODD_ENDING: &str = " x (y)!";
const QUOTED_ENDING: &str = r#" x's "y""#;

/// One field of one object, and a value for it.
#[derive(Clone)]
struct Probe<'a> {
    record: &'a Record,
    field: Field,
    value: Option<Value>,
}

#[derive(Clone, PartialEq)]
enum Reaction {
    Written,
    /// It reads back as something new, but not as what was written.
    Altered(Option<Value>),
    Ignored,
    Refused(String),
}

/// A field that has not been seen written, with the values that are left to try.
struct Untried<'a> {
    record: &'a Record,
    field: Field,
    values: Vec<Option<Value>>,
    /// The values that `update` took without a word, and did not write.
    ignored: Vec<Option<Value>>,
}

impl<'a> Untried<'a> {
    fn probe(&self, value: Option<Value>) -> Probe<'a> {
        Probe { record: self.record, field: self.field.clone(), value }
    }
}

impl RoundTrip<'_> {
    /// `update` has been seen to write `records` over with `rotated`.
    pub(super) fn try_made_up_values(&mut self, records: &[Record], rotated: &[Record]) -> Result<()> {
        let mut fields = Vec::new();
        let mut texts = Vec::new();
        let rotated: BTreeMap<&str, &Record> = rotated.iter().map(|record| (record.id.as_str(), record)).collect();
        for group in by_type(records).values() {
            for (field, record) in self.writable_fields(group) {
                if field.get(record).is_some_and(|value| value.as_str().is_some()) && !self.is_link(&field) {
                    texts.push(Probe { record, field: field.clone(), value: None });
                }
                let is_seen_written = |own: &&Record| !same(&field.get(own), &field.get(rotated[own.id.as_str()]));
                if !group.iter().any(is_seen_written) {
                    let values = self.values_for(record, &field, records);
                    fields.push(Untried { record, field, values, ignored: Vec::new() });
                }
            }
        }
        if fields.len().max(texts.len()) > MOST_FIELDS {
            self.remark(format_args!("only the first {MOST_FIELDS} fields were tried with made-up values"));
        }
        fields.truncate(MOST_FIELDS);
        texts.truncate(MOST_FIELDS);
        self.try_fields(fields)?;
        self.try_quotes(texts)
    }

    fn is_link(&self, field: &Field) -> bool {
        is_link(&self.adapter, &field.to_string())
    }

    /// Each with the first object that has it, and those that the schema allows and no object has.
    fn writable_fields<'r>(&self, group: &[&'r Record]) -> BTreeMap<Field, &'r Record> {
        let mut fields = BTreeMap::new();
        for &record in group {
            for field in Field::all_of(record) {
                fields.entry(field).or_insert(record);
            }
        }
        for name in self.adapter.rule_for(&group[0].kind, &[]).into_iter().flat_map(|rule| rule.field_names()) {
            if group.iter().all(|record| record.properties.get(name).is_none()) {
                fields.insert(Field::Property(vec![name.into()]), group[0]);
            }
        }
        let fixed = Fixed::of(group, &self.adapter);
        fields.retain(|field, _| !fixed.has(&field.to_string()));
        fields
    }

    /// Those that keep the schema, the first to try last.
    fn values_for(&self, record: &Record, field: &Field, records: &[Record]) -> Vec<Option<Value>> {
        let own = field.get(record);
        let mut values = Vec::new();
        if self.is_link(field) {
            values.extend(own.iter().flat_map(|link| self.other_targets(record, link, records)));
        } else {
            // A value that another object has is one that the addon accepts, unless it has to be unique.
            values
                .extend(records.iter().filter_map(|other| field.get(other)).find(|value| Some(value) != own.as_ref()));
            values.extend(own.iter().flat_map(near));
            if let Field::Property(keys) = field {
                values.extend(self.adapter.rule_for(&record.kind, keys).into_iter().flat_map(|rule| rule.samples()));
            }
        }
        let probes = values.into_iter().rev().map(|value| Probe { record, field: field.clone(), value: Some(value) });
        probes.filter(|probe| !same(&probe.value, &own) && self.is_valid(probe)).map(|probe| probe.value).collect()
    }

    /// The ids, spelt as `link` is, of objects like its target that do not themselves link back.
    fn other_targets(&self, record: &Record, link: &Value, records: &[Record]) -> Vec<Value> {
        let as_link = |other: &Record| match (link, id::local(&other.id)) {
            (Value::Number(_), local) => local.parse::<f64>().ok().map(Value::from),
            (_, local) => Some(local.into()),
        };
        let target = records.iter().find(|other| as_link(other).as_ref() == Some(link));
        let is_fit = |other: &&Record| {
            other.id != record.id
                && target.is_none_or(|target| target.kind == other.kind)
                && !targets(other.pack().as_ref(), &self.adapter.stamp.links).contains(&record.id)
        };
        records.iter().filter(is_fit).filter_map(as_link).take(3).collect()
    }

    fn is_valid(&self, probe: &Probe<'_>) -> bool {
        let mut record = probe.record.clone();
        probe.field.set(&mut record, probe.value.clone());
        self.adapter.record_issues(record.pack().as_ref()).is_empty()
    }

    fn try_fields(&mut self, mut untried: Vec<Untried<'_>>) -> Result<()> {
        let mut spent = Vec::new();
        while !untried.is_empty() {
            spent.extend(untried.extract_if(.., |field| field.values.is_empty()));
            let next = |field: &mut Untried<'_>| field.values.pop().expect("those with none are gone");
            let values: Vec<Option<Value>> = untried.iter_mut().map(next).collect();
            let probes: Vec<Probe<'_>> = untried.iter().zip(values).map(|(field, value)| field.probe(value)).collect();
            let mut reactions = self.react(Op::Update, &probes)?.into_iter().zip(probes);
            untried.retain_mut(|field| match reactions.next().expect("each probe has its reaction") {
                (Reaction::Ignored, probe) => {
                    field.ignored.push(probe.value);
                    true
                }
                (reaction, _) => matches!(reaction, Reaction::Refused(_)),
            });
        }

        let mut not_tried = BTreeSet::new();
        for field in &spent {
            if field.ignored.is_empty() {
                not_tried.extend(field.field.get(field.record).map(|_| field.field.to_string()));
            } else if self.is_forgotten(field)? {
                self.note_forgotten(field);
            }
        }
        if !not_tried.is_empty() {
            let fields = some_of(&Vec::from_iter(not_tried));
            self.remark(format_args!("`update` was not tried on {fields}, for want of another value that it accepts"));
        }
        Ok(())
    }

    /// A field that is not stored at all, such as the pitch of something that only turns, cannot be forgotten.
    fn is_forgotten(&mut self, field: &Untried<'_>) -> Result<bool> {
        let probe = field.probe(field.ignored[0].clone());
        // Among many new values, one may have made another void.
        if self.react(Op::Update, std::slice::from_ref(&probe))? != [Reaction::Ignored] {
            return Ok(false);
        }
        let can_recreate = self.adapter.can_remove && self.adapter.can_create;
        if can_recreate && self.react(Op::Create, &[probe])? == [Reaction::Written] {
            return Ok(true);
        }
        let Some(own) = field.field.get(field.record) else { return Ok(false) };
        let is_axis = field.field.name().is_none();
        Ok(match self.own_data.holds(field.field.name(), &own) {
            Some(is_stored) => is_stored && !(is_axis && can_recreate),
            None => !can_recreate && (!is_axis || own != Value::Number(0.0)),
        })
    }

    fn note_forgotten(&mut self, Untried { record, field, ignored, .. }: &Untried<'_>) {
        let path = field.to_string();
        let show = |value: Option<&Value>| self.original.header.show(&record.id, &path, value);
        let (found, wanted) = (show(field.get(record).as_ref()), show(ignored[0].as_ref()));
        let part = match field {
            Field::Pos(axis) => ["its x", "its y", "its z"][*axis],
            Field::Ang(axis) => ["its pitch", "its yaw", "its roll"][*axis],
            Field::Property(_) => "it",
        };
        let message = format!("after update, {part} reads back as {found}, not {wanted}");
        let hint = format!("{} {}", write_it_all("update"), declare_readonly(&path));
        self.note(FindingKind::RoundtripFailed, Some(&record.id), Some(&path), message, hint);
    }

    fn try_quotes(&mut self, texts: Vec<Probe<'_>>) -> Result<()> {
        let can_recreate = self.adapter.can_remove && self.adapter.can_create;
        for op in [Op::Update, Op::Create].into_iter().filter(|op| *op == Op::Update || can_recreate) {
            let odd = self.with_ending(texts.iter().cloned(), ODD_ENDING);
            let accepted =
                self.react(op, &odd)?.into_iter().zip(odd).filter(|(reaction, _)| *reaction == Reaction::Written);
            let quoted = self.with_ending(accepted.map(|(_, probe)| probe), QUOTED_ENDING);
            for (reaction, probe) in self.react(op, &quoted)?.into_iter().zip(quoted) {
                self.judge_quotes(op, &probe, reaction);
            }
        }
        Ok(())
    }

    fn with_ending<'r>(&self, probes: impl Iterator<Item = Probe<'r>>, ending: &str) -> Vec<Probe<'r>> {
        let lengthened = probes.filter_map(|probe| {
            let own = probe.field.get(probe.record)?;
            let texts = [format!("{}{ending}", own.as_str()?), ending.trim_start().to_owned()];
            texts
                .map(|text| Probe { value: Some(text.into()), ..probe.clone() })
                .into_iter()
                .find(|probe| self.is_valid(probe))
        });
        lengthened.collect()
    }

    fn judge_quotes(&mut self, op: Op, Probe { record, field, .. }: &Probe<'_>, reaction: Reaction) {
        let path = field.to_string();
        let how = match reaction {
            Reaction::Written => return,
            Reaction::Refused(cause) => cause,
            Reaction::Ignored => "it keeps the old text".to_owned(),
            Reaction::Altered(found) => {
                format!("it reads back as {}", self.original.header.show(&record.id, &path, found.as_ref()))
            }
        };
        let message = format!("{} cannot write a text with a quote in it: {how}", op.name());
        let hint = "Bind it with `?`, or pass it through sql.SQLStr or a JSON encoder.".to_owned();
        self.note(FindingKind::RoundtripFailed, Some(&record.id), Some(&path), message, hint);
    }

    /// Writes all the values at once, and if that fails, each half by itself.
    fn react(&mut self, op: Op, probes: &[Probe<'_>]) -> Result<Vec<Reaction>> {
        if probes.is_empty() {
            return Ok(Vec::new());
        }
        let cause = match self.write_probes(op, probes)? {
            Ok(reactions) => return Ok(reactions),
            Err(cause) => cause,
        };
        if probes.len() == 1 {
            return Ok(vec![Reaction::Refused(cause)]);
        }
        let (first, second) = probes.split_at(probes.len() / 2);
        Ok([self.react(op, first)?, self.react(op, second)?].concat())
    }

    fn write_probes(&mut self, op: Op, probes: &[Probe<'_>]) -> Result<Result<Vec<Reaction>, String>> {
        let mut changed: BTreeMap<String, Record> = BTreeMap::new();
        for Probe { record, field, value } in probes {
            field.set(changed.entry(record.id.clone()).or_insert_with(|| (*record).clone()), value.clone());
        }
        let rebuilt = if op == Op::Create { changed.keys().cloned().collect() } else { BTreeSet::new() };
        let records: Vec<Record> =
            self.original.records.iter().map(|record| changed.remove(&record.id).unwrap_or(record)).collect();
        self.restart()?;
        if let Err(error) = self.carry_out(&self.plan(&self.state_of(&records), rebuilt)?)? {
            // SQLite's message may quote a part of the value.
            let is_secret =
                |probe: &Probe<'_>| self.adapter.stamp.is_secret(&probe.record.id, &probe.field.to_string());
            return Ok(Err(if probes.iter().any(is_secret) { "it raises".to_owned() } else { error.message }));
        }
        let reactions: Option<Vec<Reaction>> = probes.iter().map(|probe| self.reaction_to(probe)).collect();
        Ok(reactions.ok_or_else(|| "the object does not read back".to_owned()))
    }

    fn reaction_to(&self, Probe { record, field, value }: &Probe<'_>) -> Option<Reaction> {
        let object = self.now.snapshot.records.get(self.aliases.present(&record.id)?)?;
        let found = field.get(&object);
        (object.kind == record.kind).then(|| match found {
            _ if same(&found, value) => Reaction::Written,
            _ if same(&found, &field.get(record)) => Reaction::Ignored,
            found => Reaction::Altered(found),
        })
    }
}

fn same(a: &Option<Value>, b: &Option<Value>) -> bool {
    same_value(a.as_ref(), b.as_ref())
}
