//! A cell's type survives a restore, or the restore and the check say that it did not.

use crate::common::*;
use crate::support::*;

/// Two pictures, captured by an adapter that binds `picture` as this Lua expression.
fn pictures(column: &str, bound: &str) -> Project {
    let project = adapter(&format!(
        "capture = function(ctx)
            for _, row in ipairs(ctx.sql('SELECT * FROM t')) do
                ctx.emit({{ localId = row.id, type = 't', properties = {{ picture = row.picture }} }})
            end
        end,
        create = function(ctx, record)
            local picture = record.properties.picture
            ctx.sql('INSERT INTO t VALUES (?, ?)', record.localId, {bound})
        end,
        update = function(ctx, record)
            local picture = record.properties.picture
            ctx.sql('UPDATE t SET picture = ? WHERE id = ?', {bound}, record.localId)
        end,
        remove = function(ctx, record) ctx.sql('DELETE FROM t WHERE id = ?', record.localId) end"
    ));
    let schema = format!("CREATE TABLE t(id INTEGER PRIMARY KEY, picture {column})");
    sql(&project, &format!("{schema}; INSERT INTO t VALUES (1, x'00ff27'), (2, x'')"));
    project.ok("capture");
    project
}

fn sql(project: &Project, statements: &str) {
    project.database("world/sv.db").execute_batch(statements).unwrap();
}

fn cells(project: &Project) -> String {
    let query = "SELECT group_concat(typeof(picture) || ':' || hex(picture), ' ') FROM t";
    project.database("world/sv.db").query_row(query, [], |row| row.get(0)).unwrap()
}

const GRIEFS: [&str; 4] = [
    "UPDATE t SET picture = x'01' WHERE id = 1",
    "UPDATE t SET picture = NULL",
    "DELETE FROM t WHERE id = 2",
    "DELETE FROM t",
];

#[test]
fn a_marked_blob_comes_back_as_a_blob() {
    let project = pictures("BLOB", "ctx.blob(picture)");
    for grief in GRIEFS {
        sql(&project, grief);
        assert_has(project.ok("restore 1 --yes"), "Applied and verified");
        assert_eq!(cells(&project), "blob:00FF27 blob:", "{grief}");
    }
    sql(&project, "INSERT INTO t VALUES (3, NULL)");
    project.ok("check --roundtrip");
}

#[test]
fn a_restore_that_writes_text_for_blobs_is_applied_but_not_called_verified() {
    let cases = GRIEFS.map(|grief| ("BLOB", grief)).into_iter().chain([("", GRIEFS[0]), ("TEXT", GRIEFS[2])]);
    for (column, grief) in cases {
        let project = pictures(column, "picture");
        sql(&project, grief);
        let run = project.run("restore 1 --yes");
        assert!(run.code == 0 && !run.stdout.contains("verified"), "{column}, {grief}: {run:#?}");
        assert_has(&run.stderr, "t.picture");
        assert_has(&run.stderr, "ctx.blob");
        project.json("status 1 --exit-code");
    }
}

#[test]
fn text_in_a_column_that_is_only_declared_a_blob_is_verified() {
    let project = pictures("BLOB", "picture");
    sql(&project, "UPDATE t SET picture = 'text ' || id");
    project.ok("capture");
    sql(&project, GRIEFS[2]);
    assert_has(project.ok("restore 2 --yes"), "Applied and verified");
    project.ok("check --roundtrip");
}

#[test]
fn the_round_trip_sees_a_cell_change_its_type() {
    for (cells, bound, change) in [
        ("picture", "picture", "from BLOB to TEXT"),
        ("'text ' || id", "ctx.blob(picture)", "from TEXT to BLOB"),
        ("id + 0.0", "picture", "from REAL to INTEGER"),
    ] {
        let project = pictures("", bound);
        sql(&project, &format!("UPDATE t SET picture = {cells}"));
        let findings = project.exits(1, "check --roundtrip");
        assert_has(&findings, "roundtrip_failed");
        assert_has(&findings, &format!("cells of t.picture {change}"));
    }
}
