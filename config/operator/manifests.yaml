# Generated from charts/rollseq by `make generate`. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "rollseq"
  namespace: "rollseq-system"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "rollseq-operator"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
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
kind: ClusterRoleBinding
metadata:
  name: "rollseq-operator"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rollseq-operator
subjects:
  - kind: ServiceAccount
    name: "rollseq"
    namespace: "rollseq-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "rollseq-operator"
  namespace: "rollseq-system"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
rules:
  # Kubernetes cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rollseq-default]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "rollseq-operator"
  namespace: "rollseq-system"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rollseq-operator
subjects:
  - kind: ServiceAccount
    name: "rollseq"
    namespace: "rollseq-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "rollseq-viewer"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences, rolloutactions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "rollseq-on-call"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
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
metadata:
  name: "rollseq-editor"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [rollseq.dev]
    resources: [rolloutsequences, rolloutactions]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "rollseq-requested-by"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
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
metadata:
  name: "rollseq-requested-by"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: rollseq-requested-by
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "rollseq"
  namespace: "rollseq-system"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rollseq
      app.kubernetes.io/instance: "rollseq"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: rollseq
        app.kubernetes.io/name: rollseq
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: "rollseq"
      automountServiceAccountToken: true
      enableServiceLinks: false
      containers:
        - name: operator
          image: "rollseq-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            # Also with one replica: a rolling update runs two for a moment.
            - --leader-elect
            - --listen=0.0.0.0:8080
            - --config=/etc/rollseq/config.yaml
            - --instance=default
            - --hub-endpoint=https://gkehub.googleapis.com
            - --resync=5m
            - --poll=30s
            - --settle=10m
            - --log-format=json
          env:
            - name: RUST_LOG
              value: "info"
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
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/rollseq, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: rollseq
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollseq
              app.kubernetes.io/instance: "rollseq"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollseq
              app.kubernetes.io/instance: "rollseq"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "rollseq"
  namespace: "rollseq-system"
  labels:
    app.kubernetes.io/instance: rollseq
    app.kubernetes.io/name: rollseq
    app.kubernetes.io/version: 0.1.0
spec:
  # Whatever the replicas and their health, the operator must not block the node upgrade it started.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rollseq
      app.kubernetes.io/instance: "rollseq"
