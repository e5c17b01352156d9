//! Flags, completion and pipes.

use std::process::Stdio;

use crate::{driver::*, support::*};

#[test]
fn a_wrong_flag_is_exit_code_1_and_help_is_0() {
    for wrong in [&["plan", "-f", "-", "--bogus"][..], &["plan"], &["nonsense"], &[], &["status", "-n", "../x"]] {
        assert_eq!(offline(wrong, "").status.code(), Some(1), "{wrong:?}");
    }
    assert_says(&offline(&["plan", "--help"], "").ok(), "3 A rollout would start or be cancelled");
    assert_says(&offline(&["--version"], "").ok(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_manual_has_every_command_and_flag() {
    let manual = read(repo("docs/plugin.md"));
    let candidates = |words: &[&str]| {
        let answer = offline(&[&["complete-words", "--"], words].concat(), "").ok();
        answer.lines().filter_map(|line| Some(line.split_once('\t')?.0.to_owned())).collect::<Vec<_>>()
    };
    let commands = candidates(&[""]);
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands.iter().filter(|command| *command != "help") {
        for word in candidates(&[command, "--"]).iter().chain([command]).filter(|word| *word != "--help") {
            assert!(manual.contains(word.as_str()), "docs/plugin.md lacks {word}");
        }
    }
}

#[test]
fn completion_is_there_for_shells_and_for_kubectl() {
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&offline(&["completion", shell], "").ok(), "bypass-holds");
    }
    let bash = |script: String| run(command("bash", "/nonexistent".as_ref()).args(["-c", &script]), "").ok();
    let script = temp_file(&offline(&["completion", "bash"], "").ok());
    for (verb, typed, meant) in [("upgrade", "--byp", "--bypass-holds\n"), ("force-complete", "--sta", "--stage\n")] {
        let line = format!("COMP_WORDS=(kubectl-rollseq {verb} {typed}) COMP_CWORD=2");
        let complete = format!("_kubectl__rollseq kubectl-rollseq {typed} {verb}; echo $COMPREPLY");
        assert_eq!(bash(format!("source {}; {line}; {complete}", script.path().display())), meant);
    }

    let folder = tempfile::tempdir().unwrap();
    let plugin = binary("kubectl-rollseq");
    let path =
        [folder.path(), plugin.parent().unwrap(), &tools().join("bin")].map(|it| it.display().to_string()).join(":");
    let install = format!(
        "cd {}; kubectl-rollseq completion kubectl >kubectl_complete-rollseq; chmod +x *",
        folder.path().display()
    );
    let offered = bash(format!("PATH={path}:$PATH; {install}; kubectl __complete rollseq upgrade --type ''"));
    assert!(offered.starts_with("control-plane\nnode\n"), "{offered}");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let rig = Rig::start();
    rig.apply_spec("main", spec(json!({})));
    let cases = [
        ("status", 0),
        ("status --watch", 0),
        ("completion zsh", 0),
        ("plan -f config/samples/dev-staging-prod.yaml", 3),
    ];
    for (line, code) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = rig.plugin().args(line.split(' ')).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr)), (Some(code), "".into()), "{line}");
    }
}

#[test]
fn kubeconfig_context_and_namespace_are_found_as_kubectl_finds_them() {
    let rig = Rig::start();
    rig.apply_spec("main", spec(json!({})));
    let config = rig.cluster.kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"]).ok();
    let mut config = parse(&config);
    let mut context = config["contexts"][0].clone();
    (context["name"], context["context"]["namespace"]) = (json!("mine"), json!(rig.name));
    config["contexts"].as_array_mut().unwrap().push(context);
    let file = temp_file(&config.to_string());
    let status =
        |more: &[&str]| offline(&[&["status", "--kubeconfig", file.path().to_str().unwrap()], more].concat(), "");

    let ours = format!("{}/main", rig.name);
    assert_says(&status(&["--context", "mine"]).ok(), &ours);
    assert_says(&status(&["-n", &rig.name]).ok(), &ours);
    assert_says(&status(&["-A"]).ok(), &ours);
    assert_says(&status(&[]).ok(), "has no RolloutSequence");
    assert_says(&status(&["--context", "absent"]).refused(), "absent");
}
