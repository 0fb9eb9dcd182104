//! The code in the docs is run.

use crate::common::*;
use crate::support::*;

/// Each fenced block's info string and content.
fn blocks(markdown: &str) -> Vec<(&str, &str)> {
    markdown.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

fn commands(block: &str) -> impl Iterator<Item = (String, i32)> {
    block.lines().filter_map(|line| {
        let (command, comment) =
            line.strip_prefix("mapledger ")?.split_once(" #").unwrap_or((&line["mapledger ".len()..], ""));
        let words: Vec<String> = command
            .split(['"', '\''])
            .enumerate()
            .map(|(index, part)| if index % 2 == 1 { part.replace(' ', "_") } else { part.into() })
            .collect();
        Some((words.concat().split(" >").next()?.to_owned(), i32::from(comment.contains("exits 1"))))
    })
}

/// Of its headings, as GitHub spells them.
fn anchors(markdown: &str) -> impl Iterator<Item = String> {
    let headings = markdown.lines().filter_map(|line| Some(line.strip_prefix('#')?.trim_start_matches('#').trim()));
    headings.map(|text| {
        text.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    })
}

/// A block marked `file=NAME` is written to that file, and a `sh` block is run.
#[test]
fn the_authors_guide_works_as_written() {
    let (guide, project) = (std::fs::read_to_string(in_repository("docs/adapters.md")).unwrap(), Project::empty());
    for (info, block) in blocks(&guide) {
        if let Some((_, name)) = info.split_once(" file=") {
            project.write(name, block);
        }
        for (command, code) in commands(block).filter(|(command, _)| info == "sh" && !command.contains("--watch")) {
            let run = project.run(&command);
            assert_eq!(run.code, code, "{command}: {run:#?}");
        }
    }
    assert_has(project.read("data/turrets.json"), "\"ammo\":30");
}

#[test]
fn every_command_in_the_docs_parses_and_every_link_leads_somewhere() {
    let mut pages =
        files_in(&in_repository("docs")).into_keys().map(|name| in_repository("docs").join(name)).collect::<Vec<_>>();
    pages.push(in_repository("README.md"));
    let mut checked = 0;
    for page in pages.iter().filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let markdown = std::fs::read_to_string(page).unwrap();
        for (command, _) in blocks(&markdown)
            .into_iter()
            .flat_map(|(_, block)| commands(block))
            .filter(|(command, _)| !command.starts_with(char::is_numeric) && !command.starts_with('<'))
        {
            let run = Project::empty().run(&command);
            assert_ne!(run.code, 2, "{}: {command}: {}", page.display(), run.stderr);
            checked += 1;
        }
        let links = markdown.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&std::fs::read_to_string(&target).unwrap()).any(|own| own == anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{}: {link}", page.display());
        }
    }
    assert!(checked > 30);
}

#[test]
fn the_reference_has_every_command_and_flag() {
    let (reference, project) = (std::fs::read_to_string(in_repository("docs/reference.md")).unwrap(), Project::empty());
    let mut pending = vec![String::new()];
    while let Some(command) = pending.pop() {
        let help = project.ok(&format!("{command} --help"));
        let listed =
            help.split("Commands:\n").skip(1).flat_map(|rest| rest.lines().take_while(|line| !line.is_empty()));
        pending.extend(
            listed
                .filter(|line| !line.starts_with("   "))
                .filter_map(|line| line.split_whitespace().next())
                .filter(|name| *name != "help")
                .map(|name| format!("{command} {name}")),
        );
        assert_has(&reference, &format!("`{}", command.trim()));
        let flags = help
            .split_whitespace()
            .filter(|word| word.starts_with("--"))
            .map(|flag| flag.trim_end_matches(|c: char| !c.is_alphanumeric()));
        flags
            .filter(|flag| !["--help", "--version"].contains(flag))
            .for_each(|flag| assert!(reference.contains(flag), "{command}: {flag}"));
    }
}
