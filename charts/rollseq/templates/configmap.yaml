apiVersion: v1
kind: ConfigMap
{{ include "rollseq.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- include "rollseq.config" . | nindent 4 }}
