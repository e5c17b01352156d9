# Run by `make test-alerts`. Time starts at 0, so an old timestamp is negative.
rule_files: [../../charts/rollseq/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy operator raises nothing, through a change of leader
    interval: 1m
    input_series:
      - {series: 'rollseq_leader{pod="a"}', values: 1x60 0x120}
      - {series: 'rollseq_leader{pod="b"}', values: 0x62 1x118}
      - {series: 'rollseq_hub_requests_total{code="200"}', values: 0+10x180}
      - {series: 'rollseq_hub_requests_total{code="409"}', values: 0+10x180}
      - {series: 'rollseq_hub_requests_total{code="503"}', values: 0+1x180}
      - {series: 'rollseq_reconciles_total{result="ok"}', values: 0+10x180}
      - {series: 'rollseq_reconciles_total{result="error"}', values: 0+1x180}
      - {series: 'rollseq_sequence_condition{sequence="main",type="Ready"}', values: 1x180}
      - {series: 'rollseq_sequence_condition{sequence="main",type="Stalled"}', values: 0x180}
      - {series: 'rollseq_sequence_condition{sequence="main",type="Reconciling"}', values: 0x180}
      - {series: 'rollseq_sequence_last_read_timestamp_seconds{sequence="main"}', values: 0+60x180}
      - {series: 'rollseq_rollout_clusters{sequence="main",rollout="r",state="failed"}', values: 0x180}
      - {series: 'rollseq_rollout_stage_running_since_timestamp_seconds{sequence="main",rollout="r"}', values: 0x180}
      - {series: 'rollseq_gate_state{sequence="main",rollout="r",state="AwaitingApproval"}', values: 1x180}
      - {series: 'rollseq_gate_lapse_timestamp_seconds{sequence="main",rollout="r"}', values: 36000x180}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}

  - name: no leader
    interval: 1m
    input_series:
      - {series: 'rollseq_leader{pod="a"}', values: 1x5 0x30}
    alert_rule_test:
      - {alertname: RollseqNoLeader, eval_time: 12m}
      - alertname: RollseqNoLeader
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No rollseq operator is leading. Nothing blocks versions, freezes rollouts or checks gates.

  - name: failing calls and reconciles
    interval: 1m
    input_series:
      - {series: 'rollseq_hub_requests_total{code="200"}', values: 0+1x60}
      - {series: 'rollseq_hub_requests_total{code="none"}', values: 0+1x60}
      - {series: 'rollseq_reconciles_total{result="error"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: RollseqHubErrors, eval_time: 20m}
      - alertname: RollseqHubErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a quarter of rollseq's calls to GKE Hub fail.}
      - alertname: RollseqReconcileErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a quarter of rollseq's reconciles fail.}

  - name: a stall outlives a change of leader
    interval: 1m
    input_series:
      - series: 'rollseq_sequence_condition{pod="a",sequence_namespace="ops",sequence="main",type="Stalled",reason="PermissionDenied"}'
        values: 1x9 stale
      - series: 'rollseq_sequence_condition{pod="b",sequence_namespace="ops",sequence="main",type="Stalled",reason="PermissionDenied"}'
        values: _x10 1x20
    alert_rule_test:
      - {alertname: RollseqSequenceStalled, eval_time: 14m}
      - alertname: RollseqSequenceStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, sequence_namespace: ops, sequence: main, reason: PermissionDenied}
            exp_annotations: {summary: "ops/main is stalled: PermissionDenied."}

  - name: reconciling for ever, and not read
    interval: 1m
    input_series:
      - {series: 'rollseq_sequence_condition{sequence_namespace="ops",sequence="main",type="Reconciling"}', values: 1x130}
      - {series: 'rollseq_sequence_last_read_timestamp_seconds{sequence_namespace="ops",sequence="main"}', values: 0x130}
    alert_rule_test:
      - {alertname: RollseqSequenceNotRead, eval_time: 30m}
      - alertname: RollseqSequenceNotRead
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, sequence_namespace: ops, sequence: main}
            exp_annotations: {summary: ops/main has not been read from Hub for 30 minutes.}
      - {alertname: RollseqSequenceReconcilingTooLong, eval_time: 90m}
      - alertname: RollseqSequenceReconcilingTooLong
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, sequence_namespace: ops, sequence: main}
            exp_annotations: {summary: ops/main has been reconciling for 2 hours.}

  - name: a slow stage is stuck, a paused one is not, and a long pause is near Hub's limit
    interval: 1m
    input_series:
      - {series: 'rollseq_rollout_stage_running_since_timestamp_seconds{sequence="main",rollout="slow",version="1.35"}', values: -950400x70}
      - {series: 'rollseq_rollout_stage_running_since_timestamp_seconds{sequence="main",rollout="new",version="1.34"}', values: -950400x70}
      - {series: 'rollseq_rollout_paused_since_timestamp_seconds{sequence="main",rollout="new",version="1.34"}', values: -86400x70}
      - {series: 'rollseq_rollout_paused_since_timestamp_seconds{sequence="main",rollout="old",version="1.33"}', values: -6652800x70}
      - {series: 'rollseq_rollout_clusters{sequence="main",rollout="slow",version="1.35",state="failed"}', values: 2x70}
    alert_rule_test:
      - alertname: RollseqRolloutStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, sequence: main, rollout: slow, version: "1.35"}
            exp_annotations: {summary: "main: 1.35 has been upgrading one stage for 10 days."}
      - alertname: RollseqPauseNearLimit
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, sequence: main, rollout: old, version: "1.33"}
            exp_annotations: {summary: "main: Hub cancels the paused rollout of 1.33 within 14 days."}
      - {alertname: RollseqClustersFailing, eval_time: 30m}
      - alertname: RollseqClustersFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, sequence: main, rollout: slow, version: "1.35"}
            exp_annotations: {summary: "main: 1.35 has failed on 2 cluster(s)."}

  - name: closed gates
    interval: 1m
    input_series:
      - {series: 'rollseq_gate_state{sequence="main",rollout="a",version="1.35",stage="2",state="CheckFailed"}', values: 1x40}
      - {series: 'rollseq_gate_state{sequence="main",rollout="b",version="1.35",stage="2",state="NoData"}', values: 1x40}
      - {series: 'rollseq_gate_state{sequence="main",rollout="c",version="1.35",stage="2",state="AwaitingApproval"}', values: 1x40}
      - {series: 'rollseq_rollout_paused_since_timestamp_seconds{sequence="main",rollout="c",version="1.35"}', values: 0x40}
    alert_rule_test:
      - alertname: RollseqGateCheckFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, sequence: main, rollout: a, version: "1.35", stage: "2"}
            exp_annotations: {summary: "main: 1.35 failed a check in stage 2."}
      - {alertname: RollseqGateNoData, eval_time: 20m}
      - alertname: RollseqGateNoData
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, sequence: main, rollout: b, version: "1.35", stage: "2"}
            exp_annotations: {summary: "main: a check of stage 2 has no data for 1.35."}
      - alertname: RollseqGateAwaitingApproval
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, sequence: main, rollout: c, version: "1.35", stage: "2"}
            exp_annotations: {summary: "main: 1.35 waits for approval to leave stage 2."}

  - name: a lapse is announced a day ahead though the operator is gone, but not for a gate that was passed
    interval: 1m
    input_series:
      - {series: rollseq_leader, values: 1x10 stale}
      - {series: 'rollseq_sequence_last_read_timestamp_seconds{sequence="main"}', values: 0+60x10 stale}
      - {series: 'rollseq_gate_lapse_timestamp_seconds{sequence="main",rollout="r",version="1.35",stage="1"}', values: 90000x4 stale}
      - {series: 'rollseq_gate_lapse_timestamp_seconds{sequence="main",rollout="r",version="1.35",stage="2"}', values: _x5 93600x5 stale}
    alert_rule_test:
      - {alertname: RollseqGateAboutToLapse, eval_time: 110m}
      - alertname: RollseqGateAboutToLapse
        eval_time: 130m
        exp_alerts: &lapsing
          - exp_labels: {severity: critical, sequence: main, rollout: r, version: "1.35", stage: "2"}
            exp_annotations: {summary: "main: Hub is about to move 1.35 past the gate of stage 2."}

  - name: a running operator that has not paused in the last hour
    interval: 1m
    input_series:
      - {series: rollseq_leader, values: 1x90}
      - {series: 'rollseq_sequence_last_read_timestamp_seconds{sequence="main"}', values: 0+60x90}
      - {series: 'rollseq_gate_lapse_timestamp_seconds{sequence="main",rollout="r",version="1.35",stage="2"}', values: 7200x90}
    alert_rule_test:
      - {alertname: RollseqGateAboutToLapse, eval_time: 70m}
      - {alertname: RollseqGateAboutToLapse, eval_time: 85m, exp_alerts: *lapsing}
