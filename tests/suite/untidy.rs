//! Files as people and Windows really save them.

use serde_json::json;

use crate::common::*;
use crate::support::*;

fn variants(text: &str) -> Vec<Vec<u8>> {
    let windows = text.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    vec![
        format!("\u{feff}{text}").into(),
        format!("\n\n{}\n\n", windows.replace("\r\n", "\r\n \r\n")).into(),
        text.trim_end().into(),
        utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
    ]
}

#[test]
fn every_kind_of_file_gives_the_same_result_untidy() {
    let project = captured(json!({}));
    project.write("main/things.json", "{\n\"café\": { \"text\": \"Привет 🙂\" }\n}\n");
    for command in ["capture", "export 2 -o v.jsonl", "delta create 1 2 -o d.json", "plan 1 --out p.json"] {
        project.ok(command);
    }
    for (file, command) in [
        ("mapledger.toml", "status 1"),
        ("things.lua", "status 1"),
        ("main/things.json", "status 1"),
        ("v.jsonl", "show v.jsonl"),
        ("d.json", "delta apply 1 d.json --strict"),
        ("p.json", "apply p.json --dry-run"),
    ] {
        let (clean, expected) = (project.read(file), project.json(command));
        for (index, variant) in variants(&clean).into_iter().enumerate() {
            project.write(file, variant);
            assert_eq!(project.json(command), expected, "{file}, variant {index}");
        }
        project.write(file, clean);
    }
}

#[test]
fn utf_16_without_a_byte_order_mark_is_refused_with_the_cause_and_a_next_step() {
    let project = captured(json!({ "a": {} }));
    for command in ["export 1 -o v.jsonl", "delta create 1 1 -o d.json", "plan 1 --out p.json"] {
        project.ok(command);
    }
    for (file, command) in [
        ("mapledger.toml", "status 1"),
        ("things.lua", "status 1"),
        ("v.jsonl", "show v.jsonl"),
        ("d.json", "delta apply 1 d.json"),
        ("p.json", "apply p.json --dry-run"),
    ] {
        let clean = project.read(file);
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            project.write(file, clean.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>());
            let run = project.run(command);
            assert_eq!(run.code, 4, "{run:#?}");
            for part in [file, "UTF-16 without a byte-order mark", "save it as UTF-8"] {
                assert_has(&run.stderr, part);
            }
        }
        project.write(file, clean);
    }
}

#[test]
fn paths_may_have_backslashes_spaces_and_accents() {
    let project = Project::new("[worlds.main]\npath = 'mon serveur\\été'\nmap = 'm'\nadapters = ['mes adaptateurs\\']");
    project.write("mes adaptateurs/thé.LUA", THINGS.replace("\"things.json\"", "'data\\\\things.json'"));
    project.write("mon serveur/été/data/things.json", r#"{"a":{}}"#);
    assert_eq!(
        Run::of(project.command("capture --json").current_dir(project.path("mon serveur/été"))).json()["objects"],
        1
    );
    for path in [r#""server\garrysmod""#, r#""server\new""#] {
        project.write("mapledger.toml", format!("[worlds.main]\npath = {path}"));
        let error = project.fails(4, "invalid_project", "log");
        ["line 2", "single quotes"].iter().for_each(|part| assert_has(&error, part));
    }
}

#[test]
fn what_is_ambiguous_gets_file_line_and_cause() {
    const HEADER: &str = r#"{"mapledger":1,"map":"m","adapters":{"a":{"scope":"persistent"}},"objects":2}"#;
    let (project, good) = (Project::empty(), br#"{"id":"a:1","type":"t"}"#);
    let deep = format!(r#"{{"id":"a:2","type":"t","properties":{}"#, "[".repeat(100_000));
    for (line, cause) in [
        (&good[..], "a:1 appears twice"),
        (br#"{"id":"a:2","type":"t""#, "the JSON is cut short"),
        (br#"{"id":"a:2","type":"t","type":"u"}"#, "the key `type` appears twice"),
        (br#"{"id":"a:2","type":"t","lable":""}"#, "Did you mean `label`?"),
        (br#"{"id":"b:2","type":"t"}"#, "b:2 belongs to no adapter"),
        (br#"{"id":"a:2","type":"t","properties":{"p":76561198000000001}}"#, "more digits"),
        (br#"{"id":"a:2","type":"t","properties":{"p":[null]}}"#, "properties.p[1] is null"),
        (b"{\"id\":\"a:caf\xe9\",\"type\":\"t\"}", "neither UTF-8 nor UTF-16"),
        (deep.as_bytes(), "nested too deep"),
    ] {
        project.write("v.jsonl", [HEADER.as_bytes(), good, line].join(&b'\n'));
        let message = project.fails(4, "invalid_file", "show v.jsonl")["message"].take();
        ["v.jsonl, line 3: ", cause].iter().for_each(|part| assert_has(&message, part));
    }
    project.write("v.jsonl", [HEADER.as_bytes(), good].join(&b'\n'));
    assert_has(project.fails(4, "invalid_file", "show v.jsonl"), "cut short");
    project.write("v.jsonl", HEADER.replace("\"mapledger\":1", "\"mapledger\":2"));
    assert_has(project.fails(4, "invalid_file", "show v.jsonl"), "upgrade mapledger");
    std::fs::File::create(project.path("v.jsonl")).unwrap().set_len(3 << 30).unwrap();
    assert_has(project.fails(4, "invalid_file", "show v.jsonl"), "larger than the limit");
}

#[test]
fn a_snapshot_saved_as_ordinary_json_is_told_how_to_get_back_its_lines() {
    let project = captured(json!({ "a": {} }));
    let lines: Vec<serde_json::Value> =
        project.ok("export 1").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (content, cause) in [
        (format!("{:#}", json!(lines)), "it is a JSON array"),
        (json!(lines).to_string(), "it is a JSON array"),
        (format!("{:#}\n{:#}", lines[0], lines[1]), "spread over several lines"),
        (lines[0].to_string()[..20].to_owned(), "cut short"),
    ] {
        project.write("v.json", content);
        assert_has(&project.exits(4, "import v.json")["error"]["message"], cause);
    }
}
