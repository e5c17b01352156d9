{{- $secret := .Values.google.credentialsSecret }}
{{- $checksum := dict "checksum/config" (include "rollseq.config" . | sha256sum) }}
apiVersion: apps/v1
kind: Deployment
{{ include "rollseq.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "rollseq.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      {{- include "rollseq.labelsAndAnnotations" (dict "root" . "labels" .Values.podLabels "annotations" (merge $checksum (default dict .Values.podAnnotations))) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "rollseq.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      containers:
        - name: operator
          image: {{ include "rollseq.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            # Also with one replica: a rolling update runs two for a moment.
            - --leader-elect
            - --listen=0.0.0.0:8080
            - --config=/etc/rollseq/config.yaml
            {{- with .Values.operator }}
            - --instance={{ .instance }}
            - {{ print "--hub-endpoint=" .hubEndpoint | toYaml }}
            - --resync={{ .resync }}
            - --poll={{ .poll }}
            - --settle={{ .settle }}
            - --log-format={{ .logFormat }}
            {{- end }}
          env:
            - name: RUST_LOG
              value: {{ .Values.operator.logLevel | quote }}
            {{- if $secret.name }}
            - name: GOOGLE_APPLICATION_CREDENTIALS
              value: /var/run/secrets/google/credentials.json
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 3
            failureThreshold: 6
          # A bad configuration then shows in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/rollseq, readOnly: true}
            {{- if $secret.name }}
            - {name: google, mountPath: /var/run/secrets/google, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "rollseq.fullname" . }}
        {{- if $secret.name }}
        - name: google
          secret:
            secretName: {{ $secret.name | quote }}
            items:
              - {key: {{ $secret.key | quote }}, path: credentials.json}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rollseq.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
