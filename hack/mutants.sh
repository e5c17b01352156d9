#!/usr/bin/env bash
# Breaks each rule in a copy of the source, and fails unless the tests notice.
#
#   hack/mutants.sh [RULE...]                 the simulation, which must fail that rule's own check
#   SUITES="simulation plan e2e" hack/...     also the planner and end-to-end tests of that rule
#
# CARGO is the command that compiles. The end-to-end tests need `make tools`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$root/target/mutants
read -ra suites <<<"${SUITES:-simulation}"
read -ra cargo <<<"${CARGO:-cargo}"
export ROLLSEQ_TOOLS=${ROLLSEQ_TOOLS:-$root/.tools} CARGO_TARGET_DIR=$scratch/target
unset CARGO

# Sets what the mutant does, the file, the text to find there, and what replaces it.
mutant() {
  case $1 in
  1) set -- "asks again for a rollout that a person cancelled" minimums.rs \
    'found.state == "CANCELLED" && found.reason == BY_STAGE_EDIT' 'found.state == "CANCELLED"' ;;
  2) set -- "upgrades while a sequence edit is pending" mod.rs \
    'in_sync && works' '(in_sync || true) && works' ;;
  3) set -- "takes a send with no clear answer for refused" request.rs \
    'WriteState::Unclear if pass.settled(record.time) => hub_at_work(pass)' 'WriteState::Unclear => false && hub_at_work(pass)' ;;
  4) set -- "forces over an emergency rollout" request.rs \
    'occupant.prioritized || !ordinary' 'false && !ordinary' ;;
  5) set -- "edits stages under active rollouts" edit.rs \
    'pass.spec.cancel_for_stage_change.contains(id)' '!id.is_empty()' ;;
  6) set -- "takes an unmarked sequence for its own" ownership.rs \
    'None if pass.records.owned => Owner::Us' 'None if true => Owner::Us' ;;
  7) set -- "deletes the sequence with its namespace" deletion.rs \
    ' && pass.input.observed.teardown != Some(true)' '' ;;
  8) set -- "keeps what a failed create left" mod.rs \
    'create::clean_up(pass, view)' 'false && create::clean_up(pass, view)' ;;
  9) set -- "writes again before reads show its edit" read_back.rs \
    'record.state == WriteState::Done && pass.settled(record.time)' 'record.state == WriteState::Done' ;;
  gates) set -- "opens a gate that nobody approved" gates.rs \
    '} else if needs_approval {' '} else if false {' ;;
  holds) set -- "resumes a pause that is not its own" holds.rs \
    'let Some(pause) = pass.records.rollouts.get(id).and_then(|record| record.pause.clone()) else { continue };' \
    'let pause = OurPause { uncertain: true, ..OurPause::default() };' ;;
  *) echo "there is no mutant $1" >&2 && exit 2 ;;
  esac
  fault=$1 file=src/plan/$2 old=$3 new=$4
}

# Prints the file with the fault in it.
mutated() {
  local text
  text=$(<"$file")
  if [[ $text != *"$old"* || ${text#*"$old"} == *"$old"* ]]; then
    echo "mutant $rule no longer applies: $file must hold this exactly once: $old" >&2
    exit 2
  fi
  printf '%s\n' "${text/"$old"/"$new"}"
}

# In batches, since most faults show in the first.
simulation_catches() {
  local first
  for ((first = 0; first < 2000; first += 50)); do
    ROLLSEQ_SEEDS=$first..$((first + 50)) cargo test --locked --test simulation every_seed >"$log" 2>&1 || true
    grep -q "^violated: ${name/_/ }:" "$log" && return
  done
  return 1
}

catches() {
  if [[ $1 == simulation ]]; then
    simulation_catches
  else
    ! cargo test --locked --test "$1" "$name" >"$log" 2>&1 && grep -q '^test result: FAILED' "$log"
  fi
}

rules=("$@")
((${#rules[@]})) || rules=(1 2 3 4 5 6 7 8 9 gates holds)
rm -rf "$scratch/source" && mkdir -p "$scratch/source" && cd "$scratch/source"
git -C "$root" ls-files -z --cached --others --exclude-standard | tar -C "$root" --null -T - -c | tar -x --touch
for rule in "${rules[@]}"; do
  mutant "$rule"
  mutated >/dev/null
done

missed=0
for rule in "${rules[@]}"; do
  mutant "$rule"
  name=$rule
  [[ $rule == [0-9] ]] && name=rule_$rule
  cp "$file" "$scratch/original"
  mutated >"$scratch/mutated"
  cp "$scratch/mutated" "$file"
  log=$scratch/$name-build.log
  "${cargo[@]}" test --locked --no-run "${suites[@]/#/--test=}" >"$log" 2>&1 || {
    echo "mutant $rule does not compile: see $log" >&2 && exit 2
  }
  row=$(printf '%-7s %-50s' "$name" "$fault")
  for suite in "${suites[@]}"; do
    log=$scratch/$name-$suite.log
    if catches "$suite"; then
      row+=" $suite: caught"
    else
      row+=" $suite: MISSED"
      missed=1
    fi
  done
  echo "$row"
  cp "$scratch/original" "$file"
done
((missed == 0)) || { echo "The logs are in $scratch." >&2 && exit 1; }
