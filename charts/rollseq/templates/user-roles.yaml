{{- if .Values.rbac.userRoles }}
{{- /* Only the viewer is aggregated: editing a namespace must not mean upgrading production. */}}
{{- $aggregated := dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "rollseq.metadata" (dict "root" . "clusterScoped" true "suffix" "-viewer" "labels" $aggregated) }}
rules:
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences, rolloutactions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "rollseq.metadata" (dict "root" . "clusterScoped" true "suffix" "-on-call") }}
rules:
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences]
    verbs: [get, list, watch]
  - apiGroups: [rollseq.dev]
    resources: [rolloutactions]
    verbs: [get, list, watch, create]
  # Who did what, and what Hub answered.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "rollseq.metadata" (dict "root" . "clusterScoped" true "suffix" "-editor") }}
rules:
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences, rolloutactions]
    verbs: [get, list, watch, create, update, patch, delete]
{{- end }}
