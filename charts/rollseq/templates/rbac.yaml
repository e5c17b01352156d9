{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "rollseq.metadata" (dict "root" . "clusterScoped" true "suffix" "-operator") }}
rules:
  # patch is for the finalizer of deletionPolicy: Delete.
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences]
    verbs: [get, list, watch, patch]
  # A finished action is annotated, so that a restore does not replay it, and deleted after a week.
  - apiGroups: [rollseq.dev]
    resources: [rolloutactions]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences/status, rolloutactions/status]
    verbs: [update, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # These two tell the deletion of one object from the removal of its namespace or of the CRD.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [rolloutsequences.rollseq.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "rollseq.metadata" (dict "root" . "suffix" "-operator") }}
rules:
  # Kubernetes cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rollseq-{{ .Values.operator.instance }}]
    verbs: [get, update]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "rollseq.metadata" (dict "root" $ "clusterScoped" (eq $kind "ClusterRole") "suffix" "-operator") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "rollseq.fullname" $ }}-operator
subjects:
  - kind: ServiceAccount
    name: {{ include "rollseq.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
