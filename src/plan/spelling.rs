//! Rule 9: Hub's way of spelling a value is not a difference.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use crate::{
    api::{
        bare_project,
        records::{Echo, Spelling, StageKey},
    },
    hub::{Config, Selector, Stage},
    text::list,
};

/// Twice the longest selector. What is longer is no respelling.
const MAX_ECHO: usize = 4096;

/// Sixteen hex digits.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

pub fn of(config: &Config) -> Spelling {
    Spelling {
        display_name: config.display_name.trim().to_owned(),
        ignored: selector(config.ignored_clusters_selector.as_ref()),
        stages: config.stages.iter().map(stage_key).collect(),
    }
}

pub fn stage_key(stage: &Stage) -> StageKey {
    let projects: BTreeSet<_> = stage.fleet_projects.iter().map(|project| bare_project(project)).collect();
    StageKey {
        projects: projects.into_iter().collect::<Vec<_>>().join(","),
        selector: selector(stage.cluster_selector.as_ref()),
    }
}

/// Without the spaces and the choice of quotes that mean nothing, so that reformatting a selector
/// cancels no rollout. Where that takes a real parser, the text stays as it is.
fn selector(selector: Option<&Selector>) -> String {
    let text = selector.map_or("", |selector| selector.label_selector.trim());
    if ["\\", "//", "'''", "\"\"\""].iter().any(|hard| text.contains(hard)) {
        return text.to_owned();
    }
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut plain = String::new();
    let (mut quote, mut spaced) = (None, false);
    for c in text.chars() {
        match (quote, c) {
            (None, c) if c.is_whitespace() => {
                spaced = true;
                continue;
            }
            (None, '\'' | '"') => {
                quote = Some(c);
                plain.push('\'');
            }
            (Some(open), c) if c == open => {
                quote = None;
                plain.push('\'');
            }
            (Some(_), '\'') => plain.push_str("\\'"),
            (None, c) if spaced && is_word(c) && plain.ends_with(is_word) => plain.extend([' ', c]),
            (_, c) => plain.push(c),
        }
        spaced = false;
    }
    plain
}

pub fn same(sent: &str, on_hub: &str, echoes: &[Echo]) -> bool {
    sent == on_hub || echoes.iter().any(|echo| echo.sent == sent && echo.echoed == on_hub)
}

pub fn same_stage(sent: &StageKey, on_hub: &StageKey, echoes: &[Echo]) -> bool {
    same(&sent.projects, &on_hub.projects, echoes) && same(&sent.selector, &on_hub.selector, echoes)
}

fn is_number(project: &str) -> bool {
    project.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether Hub's stage could be ours with ids turned into numbers, for all that is known.
pub fn could_be(sent: &StageKey, on_hub: &StageKey, echoes: &[Echo]) -> bool {
    let ours: BTreeSet<_> = sent.projects.split(',').collect();
    let theirs: BTreeSet<_> = on_hub.projects.split(',').collect();
    let contradicted = echoes.iter().any(|echo| (echo.sent == sent.projects) != (echo.echoed == on_hub.projects));
    let renumbered = ours.len() == theirs.len()
        && ours.difference(&theirs).all(|project| !is_number(project))
        && theirs.difference(&ours).all(|project| is_number(project));
    same_stage(sent, on_hub, echoes) || renumbered && !contradicted && same(&sent.selector, &on_hub.selector, echoes)
}

/// The echoes in a read that may be of our write, or of someone else's: only numbers for ids.
pub fn guess_echoes(sent: &Spelling, on_hub: &Spelling, known: &[Echo]) -> Vec<Echo> {
    let pairs = || sent.stages.iter().zip(&on_hub.stages);
    let fits = sent.stages.len() == on_hub.stages.len() && pairs().all(|(sent, on_hub)| could_be(sent, on_hub, known));
    let guesses: Vec<_> =
        pairs().filter(|_| fits).filter_map(|(sent, on_hub)| echo(&sent.projects, &on_hub.projects)).collect();
    let one_to_one = guesses.iter().all(|a| guesses.iter().all(|b| (a.sent == b.sent) == (a.echoed == b.echoed)));
    if one_to_one { guesses } else { Vec::new() }
}

/// The echoes in what our own operation says that it stored.
pub fn stored_echoes(sent: &Spelling, stored: &Spelling) -> Vec<Echo> {
    let stages = sent.stages.iter().zip(&stored.stages).filter(|_| sent.stages.len() == stored.stages.len());
    stages
        .flat_map(|(sent, stored)| [echo(&sent.projects, &stored.projects), echo(&sent.selector, &stored.selector)])
        .chain([echo(&sent.display_name, &stored.display_name), echo(&sent.ignored, &stored.ignored)])
        .flatten()
        .collect()
}

fn echo(sent: &str, echoed: &str) -> Option<Echo> {
    (sent != echoed && !sent.is_empty() && (1..=MAX_ECHO).contains(&echoed.len()))
        .then(|| Echo { sent: sent.into(), echoed: echoed.into() })
}

pub fn learn(known: &mut Vec<Echo>, echoes: Vec<Echo>) {
    for echo in echoes {
        known.retain(|old| old.sent != echo.sent);
        known.push(echo);
    }
}

impl Spelling {
    pub(super) fn holds(&self, value: &str) -> bool {
        self.display_name == value
            || self.ignored == value
            || self.stages.iter().any(|stage| stage.projects == value || stage.selector == value)
    }
}

impl StageKey {
    pub(super) fn describe(&self) -> String {
        let projects = list(self.projects.split(','));
        if self.selector.is_empty() { projects } else { format!("{projects} where {}", self.selector) }
    }

    pub(super) fn has_numbers(&self) -> bool {
        self.projects.split(',').any(is_number)
    }
}
