{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
{{ include "rollseq.metadata" (dict "root" $) }}
spec:
  clusterIP: None
  selector:
    {{- include "rollseq.selectorLabels" $ | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "rollseq.metadata" (dict "root" $ "labels" .labels) }}
spec:
  selector:
    matchLabels:
      {{- include "rollseq.selectorLabels" $ | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}

{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "rollseq.metadata" (dict "root" $ "labels" .labels) }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.podMonitoring }}
{{- if .enabled }}
---
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
{{ include "rollseq.metadata" (dict "root" $ "labels" .labels) }}
spec:
  selector:
    matchLabels:
      {{- include "rollseq.selectorLabels" $ | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}

{{- with .Values.monitoring.googleRules }}
{{- if .enabled }}
---
apiVersion: monitoring.googleapis.com/v1
kind: Rules
{{ include "rollseq.metadata" (dict "root" $ "labels" .labels) }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
