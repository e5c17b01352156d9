{{- if .Values.admissionPolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "rollseq.metadata" (dict "root" . "clusterScoped" true "suffix" "-requested-by") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # An action's spec is immutable, so creation is the only way to set the field.
      - apiGroups: [rollseq.dev]
        apiVersions: ["*"]
        resources: [rolloutactions]
        operations: [CREATE]
  validations:
    - expression: "!has(object.spec.requestedBy) || object.spec.requestedBy == request.userInfo.username"
      messageExpression: "'spec.requestedBy must be your own user name, ' + request.userInfo.username + ', or be left out'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "rollseq.metadata" (dict "root" . "clusterScoped" true "suffix" "-requested-by") }}
spec:
  policyName: {{ include "rollseq.fullname" . }}-requested-by
  validationActions: [Deny]
{{- end }}
