//! Running the plugin, and the states that its tests start from.

use std::process::Command;

use crate::support::*;

pub const OLD: &str = "1.34.10-gke.1000";
pub const NEW: &str = "1.35.6-gke.1000";

pub trait Plugin {
    /// With this namespace, cluster and emulator, and nothing else.
    fn plugin(&self) -> Command;

    /// `line` is split at spaces.
    fn rollseq(&self, line: &str) -> Output {
        self.rollseq_with_input(line, "")
    }

    fn rollseq_with_input(&self, line: &str, stdin: &str) -> Output {
        run(self.plugin().args(line.split_whitespace()), stdin)
    }

    /// Waits until `status` shows all these, and returns the picture.
    #[track_caller]
    fn shows(&self, parts: &[&str]) -> String {
        eventually_ok(&format!("status shows {parts:?}"), || {
            let picture = self.rollseq("status").ok();
            assert_fits_and_is_plain(&picture);
            if parts.iter().all(|part| unwrapped(&picture).contains(part)) { Ok(picture) } else { Err(picture) }
        })
    }

    /// Runs the command that a picture suggests for a verb, as it stands there.
    #[track_caller]
    fn follow_advice(&self, picture: &str, verb: &str) -> String {
        let joined = picture.replace("\\\n", "");
        let mut commands = joined.lines().filter_map(|line| line.trim().strip_prefix("$ kubectl rollseq "));
        let command = commands.find(|command| command.starts_with(verb)).unwrap_or_else(|| panic!("{picture}"));
        self.rollseq(&format!("{command} --yes")).ok()
    }
}

impl Plugin for Rig {
    fn plugin(&self) -> Command {
        let mut command = self.cluster.command(binary("kubectl-rollseq"));
        command.env("GCE_METADATA_HOST", self.hub.address()).env("ROLLSEQ_HUB_ENDPOINT", self.hub.url());
        command.args(["-n", &self.name]);
        command
    }
}

/// With no cluster and no Hub. Only for commands that need neither.
pub fn offline(args: &[&str], stdin: &str) -> Output {
    run(command(binary("kubectl-rollseq"), "/nonexistent".as_ref()).current_dir(repo("")).args(args), stdin)
}

/// On a pseudo-terminal, where the process's output is all in `stdout`.
pub fn on_terminal(plugin: &Command, line: &str) -> Command {
    let words = std::iter::once(plugin.get_program()).chain(plugin.get_args());
    let words: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
    let mut script = command("script", "/nonexistent".as_ref());
    script.envs(plugin.get_envs().filter_map(|(key, value)| Some((key, value?)))).env("TERM", "xterm");
    script.args(["--quiet", "--return", "--command", &format!("exec {} {line}", words.join(" ")), "/dev/null"]);
    script
}

/// Text as one line with single spaces, whatever its wrapping.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(unwrapped(text).contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_plain(text: &str) {
    let steers = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(!text.contains(steers), "{text:?}");
}

#[track_caller]
pub fn assert_fits_and_is_plain(text: &str) {
    assert_plain(text);
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

/// What a title, a colour and a reversal of text would take.
pub const STEERING: &str = "a\u{1b}]0;title\u{7}b\u{9b}31mc\u{202e}d";

/// Dev, staging and prod, with `more` merged in. A version stays on stage 1 for a day.
pub fn spec(more: Value) -> Value {
    let stage =
        |name: &str| json!({"name": name, "fleetProjects": [format!("projects/acme-{name}")], "soakDuration": "1d"});
    let mut spec = json!({"project": HOST_PROJECT, "stages": [stage("dev"), stage("staging"), stage("prod")]});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    spec
}

/// A running operator, with `main` ready and its rollouts in status.
pub fn serving(spec: Value) -> (Rig, Operator) {
    let rig = Rig::start();
    let operator = rig.operator().start();
    rig.apply_spec("main", spec);
    rig.wait_ready("main");
    (rig, operator)
}

/// Control plane and node rollouts of [`NEW`], both on stage 1.
pub fn upgrading() -> Value {
    spec(json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}))
}

pub fn state(rig: &Rig, rollout: &str) -> Value {
    rig.hub.person().rollout(rollout)["state"].take()
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}
