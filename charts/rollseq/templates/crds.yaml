{{- if .Values.crds.enabled }}
{{- /* Deleting a CRD deletes every object of its kind, so neither Helm nor Argo CD may do it. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "rollseq.metadata" (dict "root" $ "clusterScoped" true "name" $crd.metadata.name "annotations" $keep) }}
spec:
  {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
{{- end }}
