{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "rollseq.metadata" (dict "root" .) }}
spec:
  # Whatever the replicas and their health, the operator must not block the node upgrade it started.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rollseq.selectorLabels" . | nindent 6 }}
{{- end }}
