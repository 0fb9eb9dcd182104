//! Judges a table by a sample of its rows, and by all of them before it is taken.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value as Json;

use super::declaration::{Declaration, escape};
use super::fields::{self, holds_position};
use super::map_names::MapNames;
use super::shape::{Part, Shape, judge_all, shapes};
use super::values::{LOG_NAME, is_container, is_hollow, members, names_player};
use super::{FoundStore, PassReason, Verdict};
use crate::changes::stored::SourceKind;
use crate::worlds::saved::{TableSample, whole_table};

/// What its map column holds.
pub(super) fn maps_in(table: &TableSample) -> impl Iterator<Item = &str> {
    let cells = table.rows.iter().filter_map(Json::as_object).flatten();
    cells.filter(|(column, _)| column.eq_ignore_ascii_case("map")).filter_map(|(_, cell)| cell.as_str())
}

pub(super) fn judge(database: &Path, table: &TableSample, names: &MapNames) -> Verdict {
    judge_rows(table, &table.rows, names)?;
    let rows = whole_table(database, &table.name).map_err(|_| PassReason::Unreadable)?;
    judge_rows(table, &rows, names)
}

fn judge_rows(table: &TableSample, rows: &[Json], names: &MapNames) -> Verdict {
    if rows.is_empty() {
        return Err(PassReason::Empty);
    }
    if LOG_NAME.is_match(&table.name) {
        return Err(PassReason::Log);
    }
    if rows.iter().any(names_player) {
        return Err(PassReason::PlayerData);
    }
    if !rows.iter().any(|row| holds_position(None, row)) {
        return Err(PassReason::NoPosition);
    }
    let map = fields::map_key(&rows.iter().collect::<Vec<_>>(), names).ok_or(PassReason::NoMap)?;
    let mut declaration = Declaration { map: Some(escape(&map)), ..Declaration::default() };
    let found =
        |declaration| FoundStore { declaration: Some(declaration), ..FoundStore::new(SourceKind::Table, &table.name) };
    let part = |row, value| Part::document("", value, Some(fields::text_at(row, &map).unwrap_or_default()));

    if let Some(column) = list_column(rows, &map) {
        let cells: Vec<Part<'_>> = rows.iter().filter_map(|row| Some(part(row, row.get(&column)?))).collect();
        let lists = shapes(&cells, names).into_iter().filter(|shape| !shape.steps.is_empty());
        let lists: Vec<Shape<'_>> = lists.map(|shape| shape.under(&escape(&column))).collect();
        if !lists.is_empty() {
            let empty_maps = cells.iter().filter(|cell| is_hollow(cell.value)).filter_map(|cell| cell.map.clone());
            return judge_all(lists, &FoundStore { empty_maps: empty_maps.collect(), ..found(declaration) }, names);
        }
    }
    if let [key] = table.key.iter().filter(|column| **column != map).collect::<Vec<_>>().as_slice() {
        declaration.key = Some(escape(key));
        declaration.reuses_ids = table.key.len() == 1
            && rows.iter().all(|row| row[key.as_str()].is_i64())
            && !table.definition.to_lowercase().contains("autoincrement");
    }
    judge_all(vec![Shape::each_one(rows.iter().map(|row| part(row, row)).collect())], &found(declaration), names)
}

/// In a table with a row for each map, the column that holds all of a map's objects.
fn list_column(rows: &[Json], map: &str) -> Option<String> {
    let maps: BTreeSet<_> = rows.iter().map(|row| fields::text_at(row, map).map(str::to_lowercase)).collect();
    if maps.len() < rows.len() || rows.iter().any(fields::is_placed) {
        return None;
    }
    let cells = rows.iter().flat_map(|row| members(row).into_iter().map(move |(column, cell)| (row, column, cell)));
    let mut lists = cells.filter(|(row, column, cell)| {
        let is_alone = members(row).len() == 2;
        is_container(cell) && holds_position(Some(column), cell) && (cell.is_array() || is_alone)
    });
    lists.next().map(|(_, column, _)| column)
}
