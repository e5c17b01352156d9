{{- define "rollseq.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-rollseq" .Release.Name) (contains "rollseq" .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "rollseq.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{- default (include "rollseq.fullname" .) .Values.serviceAccount.name -}}
{{- else -}}
{{- required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end }}

{{- define "rollseq.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ default $.Chart.AppVersion .tag }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "rollseq.selectorLabels" -}}
app.kubernetes.io/name: rollseq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
Labels and annotations of an object. Takes a dict: root, and optionally labels and annotations.
The selector labels come first, so that no value can override them.
*/}}
{{- define "rollseq.labelsAndAnnotations" -}}
{{- $root := .root -}}
{{- $standard := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $selector := include "rollseq.selectorLabels" $root | fromYaml -}}
labels:
  {{- merge $selector (default dict .labels) (default dict $root.Values.commonLabels) $standard | toYaml | nindent 2 }}
{{- with merge dict (default dict .annotations) (default dict $root.Values.commonAnnotations) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* An object's metadata. Takes the above, and optionally a name suffix and clusterScoped. */}}
{{- define "rollseq.metadata" -}}
metadata:
  name: {{ .name | default (print (include "rollseq.fullname" .root) (default "" .suffix)) | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  {{- include "rollseq.labelsAndAnnotations" . | nindent 2 }}
{{- end }}

{{/* The operator's --config file. */}}
{{- define "rollseq.config" -}}
{{- dict "tenants" (default list .Values.tenants) "metricProviders" (default list .Values.metricProviders) | toYaml -}}
{{- end }}
