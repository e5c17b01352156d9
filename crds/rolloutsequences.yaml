# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutsequences.rollseq.dev
spec:
  group: rollseq.dev
  names:
    categories:
    - rollseq
    kind: RolloutSequence
    plural: rolloutsequences
    shortNames:
    - rseq
    singular: rolloutsequence
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.operationalState.state
      name: State
      type: string
    - jsonPath: .status.targetVersions.controlPlane
      name: Control plane
      type: string
    - jsonPath: .status.targetVersions.node
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Held")].reason
      name: Held
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A rollout sequence on GKE Hub, kept equal to this spec.
        properties:
          spec:
            description: The order in which fleets upgrade, and the lowest version that they may run.
            properties:
              adopt:
                description: >-
                  Take over a sequence that has no owner, provided that it already equals this
                  spec.
                type: boolean
              autoUpgradeConfig:
                description: "Which upgrades GKE starts by itself. Default: all."
                nullable: true
                properties:
                  rolloutCreationScope:
                    description: Limits the rollouts that GKE creates. Mandatory ones happen regardless.
                    nullable: true
                    properties:
                      upgradeTypes:
                        description: The kinds of upgrade that GKE may start. An empty list means none.
                        items:
                          enum:
                          - CONTROL_PLANE_MINOR
                          - CONTROL_PLANE_PATCH
                          - NODE_MINOR
                          - NODE_PATCH
                          type: string
                        maxItems: 4
                        type: array
                    required:
                    - upgradeTypes
                    type: object
                type: object
              blockedVersions:
                description: >-
                  Cancel every rollout whose version matches an entry, such as "1.34.10", GKE's
                  own included.
                items:
                  anyOf:
                  - enum:
                    - a GKE version in quotes, such as '1.30'
                  - maximum: 0.0
                  maxLength: 32
                  type: string
                  x-kubernetes-validations:
                  - message: must be a GKE version in quotes, such as "1.30", "1.35.6" or "1.35.6-gke.1000"
                    rule: >-
                      self.matches(r'^v?1\.[1-9][0-9]{1,2}(\.(0|[1-9][0-9]{0,3})(-gke\.[0-9]{1,9})?)?$')
                maxItems: 100
                type: array
              cancelForStageChange:
                description: >-
                  Ids of the rollouts that a stage edit may cancel. It goes ahead when all active
                  ones are here.
                items:
                  maxLength: 128
                  type: string
                  x-kubernetes-validations:
                  - message: >-
                      must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                      its full name
                    rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                maxItems: 64
                type: array
              deletionPolicy:
                description: |-
                  What deleting this object does. Abandon, the default, keeps the sequence. Delete removes it,
                  which cancels its rollouts and returns its clusters to unsequenced auto-upgrades.
                enum:
                - Abandon
                - Delete
                type: string
              displayName:
                description: A name for people, shown in the Google Cloud console.
                maxLength: 256
                nullable: true
                type: string
              ignoredClustersSelector:
                description: Clusters that no rollout of this sequence touches.
                nullable: true
                properties:
                  labelSelector:
                    description: CEL over a cluster's resource labels, such as resource.labels.canary == 'true'.
                    maxLength: 2048
                    minLength: 1
                    type: string
                required:
                - labelSelector
                type: object
              labels:
                additionalProperties:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: must be lower-case letters, digits, hyphens and underscores, such as platform
                    rule: self.matches(r'^[\p{Ll}\p{Lo}\p{N}_-]*$')
                description: >-
                  Labels for the sequence on Hub. A key removed here goes from Hub. Labels set by
                  others stay.
                maxProperties: 63
                type: object
                x-kubernetes-validations:
                - message: >-
                    keys must be up to 63 lower-case letters, digits, hyphens and underscores, and
                    start with a letter, such as team
                  rule: >-
                    self.all(key, key.matches(r'^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$') &&
                    key.matches('^.{1,63}$'))
              minControlPlaneVersion:
                anyOf:
                - enum:
                  - a GKE version in quotes, such as '1.30'
                - maximum: 0.0
                description: |-
                  The lowest control plane version, in quotes: "1.35", "1.35.6" or "1.35.6-gke.1000". When it
                  exceeds Hub's target, one rollout starts. Lowering it stops nothing.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a GKE version in quotes, such as "1.30", "1.35.6" or "1.35.6-gke.1000"
                  rule: >-
                    self.matches(r'^v?1\.[1-9][0-9]{1,2}(\.(0|[1-9][0-9]{0,3})(-gke\.[0-9]{1,9})?)?$')
              minNodeVersion:
                anyOf:
                - enum:
                  - a GKE version in quotes, such as '1.30'
                - maximum: 0.0
                description: |-
                  The lowest node version, written as minControlPlaneVersion is. It waits for the control
                  plane's target to cover it.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a GKE version in quotes, such as "1.30", "1.35.6" or "1.35.6-gke.1000"
                  rule: >-
                    self.matches(r'^v?1\.[1-9][0-9]{1,2}(\.(0|[1-9][0-9]{0,3})(-gke\.[0-9]{1,9})?)?$')
              observeOnly:
                description: >-
                  Read Hub and list what would change in status.pendingChanges, but write nothing
                  to it.
                type: boolean
              pauseRollouts:
                description: >-
                  Pause every rollout, present and future, and hold the upgrades that minimums
                  ask for.
                type: boolean
              project:
                description: >-
                  The host project, which holds the sequence, such as acme-rollouts. It cannot be
                  changed.
                maxLength: 100
                type: string
                x-kubernetes-validations:
                - message: must be a project id or number, such as acme-rollouts
                  rule: >-
                    self.matches(r'^(([a-z][a-z0-9.-]+:)?[a-z][a-z0-9-]{0,28}[a-z0-9]|[0-9]{1,19})$')
                - message: cannot be changed; create a new object for another sequence
                  rule: self == oldSelf
              rolloutSequenceId:
                description: "The sequence's id on Hub. Default: metadata.name. It cannot be changed, added or removed."
                maxLength: 63
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be lower-case letters, digits and hyphens, and start with a letter, such
                    as main
                  rule: self.matches(r'^[a-z]([a-z0-9-]*[a-z0-9])?$')
                - message: cannot be changed; create a new object for another sequence
                  rule: self == oldSelf
              stages:
                description: |-
                  The stages, in the order in which they upgrade. A cluster belongs to the first that matches
                  it. Hub cancels every active rollout when stages, their projects or their selectors change,
                  so such an edit waits; see cancelForStageChange.
                items:
                  properties:
                    clusterSelector:
                      description: >-
                        Takes only some clusters of the fleets. Each fleet then needs a later stage
                        without one.
                      nullable: true
                      properties:
                        labelSelector:
                          description: CEL over a cluster's resource labels, such as resource.labels.canary == 'true'.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - labelSelector
                      type: object
                    exitGate:
                      description: >-
                        What a version needs, besides the soak, to leave this stage. Not on the last
                        stage.
                      nullable: true
                      properties:
                        approval:
                          description: Each rollout needs an approve action for this stage. It may come early.
                          type: boolean
                        checks:
                          description: PromQL queries that must be in range.
                          items:
                            properties:
                              failureLimit:
                                description: "How many breaches in a row pause the rollout until a resume action. Default: 3."
                                format: int32
                                maximum: 1000.0
                                minimum: 1.0
                                nullable: true
                                type: integer
                              interval:
                                description: "The time between queries. Default: 1m."
                                maxLength: 32
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration in d, h, m and s, such as 30s, 2h or 1d12h
                                  rule: self.matches(r'^([0-9]{1,8}[dhms]){1,4}$')
                              max:
                                description: The highest value that passes.
                                format: double
                                nullable: true
                                type: number
                              min:
                                description: The lowest value that passes.
                                format: double
                                nullable: true
                                type: number
                              name:
                                description: A name for people, unique in the gate.
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: must be letters, digits, dots, hyphens and underscores, such as canary
                                  rule: self.matches(r'^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$')
                              provider:
                                description: One of the metricProviders in the operator's configuration.
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: must be letters, digits, dots, hyphens and underscores, such as canary
                                  rule: self.matches(r'^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$')
                              query:
                                description: An instant PromQL query. Every series that it returns must be in range.
                                maxLength: 2048
                                minLength: 1
                                type: string
                            required:
                            - name
                            - provider
                            - query
                            type: object
                            x-kubernetes-validations:
                            - message: "needs min, max or both, such as max: 1"
                              rule: has(self.min) || has(self.max)
                          maxItems: 10
                          type: array
                        failOpenAfter:
                          description: |-
                            How long past its soak the stage still holds while the operator is down. It is added to the
                            soak on Hub, and counts towards Hub's limits. Default: 7d. At least 1h.
                          maxLength: 32
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration in d, h, m and s, such as 30s, 2h or 1d12h
                            rule: self.matches(r'^([0-9]{1,8}[dhms]){1,4}$')
                      type: object
                    fleetProjects:
                      description: "The fleets' projects: projects/acme-dev, a bare id, or a project number in quotes."
                      items:
                        maxLength: 110
                        type: string
                        x-kubernetes-validations:
                        - message: must be a project id or number, such as projects/acme-dev
                          rule: >-
                            self.matches(r'^(projects/)?(([a-z][a-z0-9.-]+:)?[a-z][a-z0-9-]{0,28}[a-z0-9]|[0-9]{1,19})$')
                      maxItems: 100
                      minItems: 1
                      type: array
                    name:
                      description: A name for people, unique in the sequence. It is not sent to Hub.
                      maxLength: 63
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be letters, digits, dots, hyphens and underscores, such as canary
                        rule: self.matches(r'^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$')
                    soakDuration:
                      description: |-
                        How long a version stays here once its clusters are done: 30s, 2h, 1d12h. At most 30d, and
                        90d over all stages.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration in d, h, m and s, such as 30s, 2h or 1d12h
                        rule: self.matches(r'^([0-9]{1,8}[dhms]){1,4}$')
                  required:
                  - fleetProjects
                  - soakDuration
                  type: object
                maxItems: 15
                minItems: 1
                type: array
            required:
            - project
            - stages
            type: object
            x-kubernetes-validations:
            - message: >-
                rolloutSequenceId cannot be added or removed; create a new object for another
                sequence
              rule: has(self.rolloutSequenceId) == has(oldSelf.rolloutSequenceId)
          status:
            default:
              observedGeneration: -1
            description: What Hub showed when it was last read.
            properties:
              conditions:
                description: Ready, Reconciling, Stalled, Held and, with a minimum, RolledOut.
                items:
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: What is so, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation that it is about.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled, Held or RolledOut.
                      type: string
                  required:
                  - lastTransitionTime
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hub:
                description: The sequence on Hub.
                nullable: true
                properties:
                  createTime:
                    description: When it was created.
                    format: date-time
                    nullable: true
                    type: string
                  etag:
                    description: Changes with its content.
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: All its labels, whoever set them.
                    type: object
                  name:
                    description: Its full resource name.
                    type: string
                  releaseChannel:
                    description: The release channel that Hub computed from its clusters.
                    nullable: true
                    type: string
                  uid:
                    description: Changes when the sequence is deleted and made again.
                    type: string
                  updateTime:
                    description: When it last changed.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - name
                - uid
                type: object
              lastQualifiedVersions:
                description: The newest versions that finished every stage.
                properties:
                  controlPlane:
                    description: For control planes.
                    nullable: true
                    type: string
                  node:
                    description: For nodes.
                    nullable: true
                    type: string
                type: object
              observedGeneration:
                default: 0
                description: >-
                  The generation that this status is about; -1 before the operator has seen the
                  object.
                format: int64
                type: integer
              operationalState:
                description: Hub's own view of the sequence's health.
                nullable: true
                properties:
                  reasons:
                    description: Hub's reasons for a warning or an error.
                    items:
                      type: string
                    type: array
                  state:
                    description: INITIALIZING, ACTIVE, WARNING or ERROR.
                    type: string
                  stateChangeTime:
                    description: Since when.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              pendingChanges:
                description: What the spec asks for and Hub does not have yet.
                items:
                  type: string
                type: array
              records:
                description: The operator's memory of what it sent and what it holds. Not for people to edit.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rollouts:
                description: Every active rollout, and the last finished one of each type.
                items:
                  properties:
                    completeTime:
                      description: When it ended.
                      format: date-time
                      nullable: true
                      type: string
                    createTime:
                      description: When it started.
                      format: date-time
                      nullable: true
                      type: string
                    holds:
                      description: Everything that holds it.
                      items:
                        properties:
                          message:
                            description: Who holds it, and what lifts the hold.
                            type: string
                          reason:
                            description: One of the reasons of the Held condition.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      type: array
                    id:
                      description: The last part of its name on Hub. Actions name it by this.
                      type: string
                    intent:
                      description: >-
                        REGULAR_UPGRADE, PARTIAL_PATCH, or one of the mandatory kinds, which end in
                        ENFORCEMENT.
                      nullable: true
                      type: string
                    message:
                      description: Hub's reason, in words.
                      nullable: true
                      type: string
                    pausedSince:
                      description: >-
                        When the operator first saw this pause. Hub cancels a rollout paused for 90
                        days.
                      format: date-time
                      nullable: true
                      type: string
                    prioritized:
                      description: Whether it goes ahead of other rollouts.
                      type: boolean
                    reason:
                      description: Hub's reason for the state, such as PAUSED_BY_USER.
                      nullable: true
                      type: string
                    stages:
                      description: Its stages, in order.
                      items:
                        properties:
                          clusters:
                            description: Its clusters, by state. Absent until they have been read.
                            nullable: true
                            properties:
                              failed:
                                description: Failed. Hub tries these again while the stage runs.
                                format: int32
                                type: integer
                              pending:
                                description: Waiting for their turn, a maintenance window or a resume.
                                format: int32
                                type: integer
                              running:
                                description: Being upgraded.
                                format: int32
                                type: integer
                              skipped:
                                description: Skipped, ineligible or removed.
                                format: int32
                                type: integer
                              succeeded:
                                description: Upgraded.
                                format: int32
                                type: integer
                              total:
                                description: All clusters of the stage.
                                format: int32
                                type: integer
                            required:
                            - total
                            type: object
                          gate:
                            description: Its exit gate, until the rollout has passed it.
                            nullable: true
                            properties:
                              approvedBy:
                                description: Who approved.
                                nullable: true
                                type: string
                              checks:
                                description: Its checks, once the stage has begun.
                                items:
                                  properties:
                                    breaches:
                                      description: Breaches in a row.
                                      format: int32
                                      type: integer
                                    limit:
                                      description: The range that passes, such as "at most 1".
                                      type: string
                                    message:
                                      description: Why there is no data.
                                      nullable: true
                                      type: string
                                    name:
                                      description: From the spec.
                                      type: string
                                    state:
                                      description: What its last query showed.
                                      enum:
                                      - Waiting
                                      - Passed
                                      - Breached
                                      - NoData
                                      type: string
                                    value:
                                      description: "The last value: of several series, the one nearest to or furthest past a limit."
                                      nullable: true
                                      type: string
                                  required:
                                  - limit
                                  - name
                                  - state
                                  type: object
                                type: array
                              lapseTime:
                                description: >-
                                  The earliest time at which Hub would promote the version by itself, were the
                                  operator down.
                                format: date-time
                                nullable: true
                                type: string
                              message:
                                description: The same, in words.
                                type: string
                              needsApproval:
                                description: Whether it needs an approve action that has not come yet.
                                type: boolean
                              state:
                                description: Open, or why it is closed.
                                enum:
                                - Open
                                - Waiting
                                - AwaitingApproval
                                - CheckFailed
                                - NoData
                                - NextStageTaken
                                type: string
                            required:
                            - message
                            - state
                            type: object
                          name:
                            description: From the spec.
                            nullable: true
                            type: string
                          number:
                            description: Counted from 1.
                            format: int32
                            type: integer
                          problems:
                            description: Up to 10 clusters that failed or wait, failures first.
                            items:
                              properties:
                                cluster:
                                  description: The membership, as project/location/name.
                                  type: string
                                reason:
                                  description: Hub's reason.
                                  type: string
                                state:
                                  description: FAILED, PENDING or PAUSED.
                                  type: string
                              required:
                              - cluster
                              - state
                              type: object
                            type: array
                          soakEndTime:
                            description: When its declared soak ends, unless it is paused before.
                            format: date-time
                            nullable: true
                            type: string
                          startTime:
                            description: When its clusters began to upgrade.
                            format: date-time
                            nullable: true
                            type: string
                          state:
                            description: PENDING, RUNNING, SOAKING, PAUSED or COMPLETED.
                            type: string
                        required:
                        - number
                        - state
                        type: object
                      type: array
                    state:
                      description: RUNNING, PAUSED, COMPLETED or CANCELLED.
                      type: string
                    trigger:
                      description: USER or GKE.
                      nullable: true
                      type: string
                    type:
                      description: CONTROL_PLANE or NODE.
                      type: string
                    version:
                      description: The version that it rolls out.
                      type: string
                    waitsFor:
                      description: The ids of the rollouts in its way, while GKE keeps it waiting for a stage.
                      items:
                        type: string
                      type: array
                  required:
                  - id
                  - state
                  - type
                  - version
                  type: object
                type: array
              targetVersions:
                description: The versions that Hub is taking the fleets to.
                properties:
                  controlPlane:
                    description: For control planes.
                    nullable: true
                    type: string
                  node:
                    description: For nodes.
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        title: RolloutSequence
        type: object
    served: true
    storage: true
    subresources:
      status: {}
