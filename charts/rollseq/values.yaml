image:
  # Where you pushed the image built from the Dockerfile.
  repository: rollseq-operator
  # Default: the chart's appVersion.
  tag: ""
  # "sha256:...". Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads. The others stand by.
replicas: 2

operator:
  # Part of the owner mark on Hub. If rollseq runs in several clusters, give each its own.
  # Changing it makes the sequences that this operator created look like somebody else's.
  instance: default
  hubEndpoint: https://gkehub.googleapis.com
  # How often Hub is read at rest, and while a rollout is active.
  resync: 5m
  poll: 30s
  # How long an upgrade request with no answer is given to show up before it is sent again.
  settle: 10m
  # text or json.
  logFormat: json
  # A RUST_LOG filter, such as "info,rollseq=debug".
  logLevel: info

# Namespaces that may use Google, besides the release's own, which may use everything.
tenants: []
#  - namespace: payments
#    projects: [acme-payments-ops, acme-payments-prod]
#    serviceAccount: rollouts@acme-payments-ops.iam.gserviceaccount.com  # optional: impersonate
#    metricProviders: [prod]                                             # default: none

# What the checks of a gate can query.
metricProviders: []
#  - {name: prod, url: "http://prometheus.monitoring:9090"}
#  - {name: gmp, googleProject: acme-prod}  # Google's managed Prometheus

google:
  # Workload Identity needs nothing here. Without it, name a Secret that holds a service account
  # key or an external account configuration.
  credentialsSecret:
    name: ""
    key: credentials.json

crds:
  # The CRDs upgrade with the release, and stay when it is uninstalled.
  enabled: true

serviceAccount:
  create: true
  # Default: the release's full name. IAM bindings for Workload Identity name it.
  name: ""
  # To act as a Google service account: iam.gke.io/gcp-service-account.
  annotations: {}

rbac:
  # The operator's own roles and bindings.
  create: true
  # ClusterRoles for people: <name>-viewer, <name>-on-call and <name>-editor. None is bound.
  userRoles: true

admissionPolicy:
  # Refuses a RolloutAction whose spec.requestedBy is not the caller.
  enabled: true

monitoring:
  # Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # Google Cloud Managed Service for Prometheus.
  podMonitoring:
    enabled: false
    interval: 30s
    labels: {}
  googleRules:
    enabled: false
    labels: {}

networkPolicy:
  # Lets in only scrapes. Lets out only DNS, HTTPS, the API server, GKE's metadata server and
  # the ports in the URLs of metricProviders.
  enabled: false
  # Peers that may scrape. Empty: any.
  metricsFrom: []
  extraEgress: []

podDisruptionBudget:
  enabled: true

resources:
  requests:
    cpu: 10m
    memory: 48Mi
  limits:
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Empty: prefer different nodes and zones.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podLabels: {}
podAnnotations: {}
# On every object of the release.
commonLabels: {}
commonAnnotations: {}

# Default: the release's name, with "-rollseq" added unless it has that word.
fullnameOverride: ""
