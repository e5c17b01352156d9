# Every rule drops the pod's labels, so that a change of leader neither resolves nor repeats an alert.
groups:
  - name: rollseq-operator
    interval: 1m
    rules:
      - alert: RollseqNoLeader
        expr: absent(rollseq_leader == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No rollseq operator is leading. Nothing blocks versions, freezes rollouts or checks gates.
      - alert: RollseqHubErrors
        expr: |
          sum(rate(rollseq_hub_requests_total{code=~"none|401|403|429|5.."}[15m]))
            / sum(rate(rollseq_hub_requests_total[15m])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of rollseq's calls to GKE Hub fail.
      - alert: RollseqReconcileErrors
        expr: |
          sum(rate(rollseq_reconciles_total{result="error"}[15m]))
            / sum(rate(rollseq_reconciles_total[15m])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of rollseq's reconciles fail.

  - name: rollseq-sequences
    interval: 1m
    rules:
      - alert: RollseqSequenceStalled
        expr: max by (sequence_namespace, sequence, reason) (rollseq_sequence_condition{type="Stalled"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence_namespace }}/{{ $labels.sequence }} is stalled: {{ $labels.reason }}."
      - alert: RollseqSequenceReconcilingTooLong
        expr: max by (sequence_namespace, sequence) (rollseq_sequence_condition{type="Reconciling"}) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence_namespace }}/{{ $labels.sequence }} has been reconciling for 2 hours."
      - alert: RollseqSequenceNotRead
        expr: time() - max by (sequence_namespace, sequence) (rollseq_sequence_last_read_timestamp_seconds) > 30 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence_namespace }}/{{ $labels.sequence }} has not been read from Hub for 30 minutes."

  - name: rollseq-rollouts
    interval: 1m
    rules:
      - alert: RollseqRolloutStuck
        expr: |
          time() - max by (sequence_namespace, sequence, rollout, type, version)
            (rollseq_rollout_stage_running_since_timestamp_seconds) > 10 * 86400
          unless on (sequence_namespace, sequence, rollout) rollseq_rollout_paused_since_timestamp_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence }}: {{ $labels.version }} has been upgrading one stage for 10 days."
      - alert: RollseqClustersFailing
        expr: |
          max by (sequence_namespace, sequence, rollout, type, version)
            (rollseq_rollout_clusters{state="failed"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence }}: {{ $labels.version }} has failed on {{ $value }} cluster(s)."
      - alert: RollseqPauseNearLimit
        expr: |
          time() - max by (sequence_namespace, sequence, rollout, type, version)
            (rollseq_rollout_paused_since_timestamp_seconds) > 76 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence }}: Hub cancels the paused rollout of {{ $labels.version }} within 14 days."

  - name: rollseq-gates
    interval: 1m
    rules:
      - alert: RollseqGateCheckFailed
        expr: |
          max by (sequence_namespace, sequence, rollout, type, version, stage)
            (rollseq_gate_state{state="CheckFailed"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sequence }}: {{ $labels.version }} failed a check in stage {{ $labels.stage }}."
      - alert: RollseqGateNoData
        expr: |
          max by (sequence_namespace, sequence, rollout, type, version, stage)
            (rollseq_gate_state{state="NoData"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sequence }}: a check of stage {{ $labels.stage }} has no data for {{ $labels.version }}."
      - alert: RollseqGateAwaitingApproval
        # A gate asks for approval from the start of its stage, but holds nothing up until it pauses the rollout.
        expr: |
          max by (sequence_namespace, sequence, rollout, type, version, stage)
            (rollseq_gate_state{state="AwaitingApproval"}) == 1
          and on (sequence_namespace, sequence, rollout) rollseq_rollout_paused_since_timestamp_seconds
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.sequence }}: {{ $labels.version }} waits for approval to leave stage {{ $labels.stage }}."
      # A gate lapses when the operator is down, which is when its metrics are gone. This remembers them.
      - record: rollseq:gate_lapse_timestamp_seconds:last_known
        expr: |
          max by (sequence_namespace, sequence, rollout, type, version, stage) (rollseq_gate_lapse_timestamp_seconds)
          or on (sequence_namespace, sequence, rollout, type, version, stage)
          (rollseq:gate_lapse_timestamp_seconds:last_known and on () absent(rollseq_leader == 1))
      - alert: RollseqGateAboutToLapse
        # A working operator pauses the rollout an hour before the lapse.
        expr: |
          rollseq:gate_lapse_timestamp_seconds:last_known - time() < 45 * 60
          or
          (
            rollseq:gate_lapse_timestamp_seconds:last_known - time() < 86400
            unless on (sequence_namespace, sequence) (time() - rollseq_sequence_last_read_timestamp_seconds < 30 * 60)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sequence }}: Hub is about to move {{ $labels.version }} past the gate of stage {{ $labels.stage }}."
