{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "rollseq.metadata" (dict "root" . "name" (include "rollseq.serviceAccountName" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
