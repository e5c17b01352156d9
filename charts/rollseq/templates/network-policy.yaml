{{- if .Values.networkPolicy.enabled }}
{{- $providerPorts := list }}
{{- range .Values.metricProviders }}
{{- with .url }}
{{- $url := urlParse . }}
{{- $port := regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary "443" "80") }}
{{- $providerPorts = append $providerPorts $port }}
{{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "rollseq.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollseq.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: metrics}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    # DNS, Google's APIs, the API server and the metric providers.
    - ports:
        - {protocol: UDP, port: 53}
        {{- range concat (list "53" "443" "6443") $providerPorts | uniq }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    # GKE's metadata server, with Dataplane V2 and without.
    - to:
        - ipBlock: {cidr: 169.254.169.254/32}
        - ipBlock: {cidr: 169.254.169.252/32}
      ports:
        - {protocol: TCP, port: 80}
        - {protocol: TCP, port: 8080}
        - {protocol: TCP, port: 987}
        - {protocol: TCP, port: 988}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
