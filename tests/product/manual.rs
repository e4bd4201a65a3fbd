//! The manual's configurations, command lines and links. The end-to-end tests run its console examples.

use std::process::Command;

use streameval::config::Config;

use crate::support::process::output;
use crate::support::{BINARY, manual_pages, project};

/// The content of every fenced block in this language.
fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, text): (_, String)| {
        let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        Vec::from_iter(
            fenced.filter(|(info, _)| info.split(' ').next() == Some(language)).map(|(_, text)| text.to_owned()),
        )
    };
    manual_pages().flat_map(of_page).collect()
}

#[test]
fn every_configuration_is_valid() {
    let (all, secret) = (blocks("toml"), project("LICENSE"));
    assert!(all.len() > 10);
    for toml in all {
        let parsed = Config::parse(&toml.replace("/run/secrets/kafka", secret.to_str().unwrap()), &[]);
        assert!(parsed.is_ok(), "{toml}{parsed:?}");
    }
}

#[test]
fn every_command_line_is_understood() {
    let all = [blocks("sh"), blocks("yaml")].concat().concat();
    let commands = Vec::from_iter(all.lines().filter_map(|line| line.trim().strip_prefix("streameval ")));
    assert!(commands.len() > 10);
    for command in commands {
        let words = command.split_whitespace().take_while(|word| !["#", "<", ">"].contains(word));
        output(Command::new(BINARY).args(words).arg("--help"));
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for (page, text) in manual_pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}
