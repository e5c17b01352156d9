# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutactions.rollseq.dev
spec:
  group: rollseq.dev
  names:
    categories:
    - rollseq
    kind: RolloutAction
    plural: rolloutactions
    shortNames:
    - ract
    singular: rolloutaction
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sequence
      name: Sequence
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.requestedBy
      name: Requested by
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A one-time act on the rollouts of a RolloutSequence. It is deleted 7 days after
          it ends.
        properties:
          spec:
            description: What to do, once. It cannot be changed.
            properties:
              approve:
                description: Gives the approval that a stage's exitGate asks for.
                nullable: true
                properties:
                  rollout:
                    description: The rollout's id, from the sequence's status.rollouts.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                        its full name
                      rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                  stage:
                    description: The stage's number, counted from 1.
                    format: int32
                    maximum: 15.0
                    minimum: 1.0
                    type: integer
                required:
                - rollout
                - stage
                type: object
              cancel:
                description: Cancels a rollout. Clusters that it has upgraded stay upgraded.
                nullable: true
                properties:
                  rollout:
                    description: The rollout's id, from the sequence's status.rollouts.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                        its full name
                      rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                required:
                - rollout
                type: object
              expiresAt:
                description: |-
                  The action is not begun after this time, so that a restore does not replay it. What it did
                  does not end then. Required for pause, resume and upgrade.
                format: date-time
                nullable: true
                type: string
              forceCompleteStage:
                description: >-
                  Ends the current stage now. It drops clusters not yet upgraded, and skips the
                  soak and gate.
                nullable: true
                properties:
                  rollout:
                    description: The rollout's id, from the sequence's status.rollouts.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                        its full name
                      rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                  stage:
                    description: The stage's number, counted from 1.
                    format: int32
                    maximum: 15.0
                    minimum: 1.0
                    type: integer
                required:
                - rollout
                - stage
                type: object
              pause:
                description: Holds a rollout until a resume action.
                nullable: true
                properties:
                  rollout:
                    description: The rollout's id, from the sequence's status.rollouts.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                        its full name
                      rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                required:
                - rollout
                type: object
              reason:
                description: Why. It goes into the Event.
                maxLength: 512
                nullable: true
                type: string
              requestedBy:
                description: Who asks. The admission policy checks that it is the caller.
                maxLength: 512
                nullable: true
                type: string
              resume:
                description: >-
                  Lifts the holds of pause actions, failed checks and pauses made outside the
                  operator.
                nullable: true
                properties:
                  rollout:
                    description: The rollout's id, from the sequence's status.rollouts.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                        its full name
                      rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                required:
                - rollout
                type: object
              sequence:
                description: The RolloutSequence in this namespace.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be the name of a RolloutSequence in this namespace, such as main
                  rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
              upgrade:
                description: "Starts a rollout of an exact version: the emergency path, and the way to retry."
                nullable: true
                properties:
                  bypassHolds:
                    description: >-
                      Exempt this rollout from pauseRollouts and from gates, but not from
                      blockedVersions.
                    type: boolean
                  ignoreClusterDisruptionBudgets:
                    description: Upgrade regardless of the clusters' disruption budgets.
                    type: boolean
                  ignoreMaintenancePolicies:
                    description: Upgrade outside maintenance windows, and during exclusions.
                    type: boolean
                  patchOnly:
                    description: Upgrade only the clusters that are on this minor version already.
                    type: boolean
                  prioritized:
                    description: "Go ahead of other rollouts: Hub cancels the one on stage 1, and pauses others in the way."
                    type: boolean
                  retryOf:
                    description: The cancelled rollout of this type and version that this one replaces.
                    maxLength: 128
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a rollout's id as status.rollouts shows it, such as rollout-1, and not
                        its full name
                      rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                  soakDuration:
                    description: The soak of every stage, for this rollout, such as 1h.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in d, h, m and s, such as 30s, 2h or 1d12h
                      rule: self.matches(r'^([0-9]{1,8}[dhms]){1,4}$')
                  stageSoakDurations:
                    additionalProperties:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration in d, h, m and s, such as 30s, 2h or 1d12h
                        rule: self.matches(r'^([0-9]{1,8}[dhms]){1,4}$')
                    description: "The soak of single stages, for this rollout, such as {\"1\": 10m}."
                    maxProperties: 15
                    type: object
                    x-kubernetes-validations:
                    - message: keys must be stage numbers, such as "1"
                      rule: self.all(key, key.matches('^([1-9]|1[0-5])$'))
                  type:
                    description: What to upgrade.
                    enum:
                    - CONTROL_PLANE
                    - NODE
                    type: string
                  version:
                    description: An exact version, such as 1.34.9-gke.2100.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be an exact GKE version, such as 1.35.6-gke.1000
                      rule: self.matches(r'^v?1\.[1-9][0-9]{1,2}\.(0|[1-9][0-9]{0,3})-gke\.[0-9]{1,9}$')
                required:
                - type
                - version
                type: object
                x-kubernetes-validations:
                - message: takes soakDuration or stageSoakDurations, not both
                  rule: "!(has(self.soakDuration) && has(self.stageSoakDurations))"
            required:
            - sequence
            type: object
            x-kubernetes-validations:
            - message: an action cannot be changed; create a new one
              rule: self == oldSelf
            - message: "needs exactly one of cancel, pause, resume, forceCompleteStage, approve and upgrade, such as cancel: {rollout: ID}"
              rule: "[has(self.cancel), has(self.pause), has(self.resume), has(self.forceCompleteStage), has(self.approve), has(self.upgrade)].exists_one(given, given)"
            - message: pause, resume and upgrade need expiresAt, such as "2027-01-08T18:00:00Z"
              rule: >-
                has(self.expiresAt) || !(has(self.pause) || has(self.resume) ||
                has(self.upgrade))
          status:
            default:
              observedGeneration: -1
            description: How the action went.
            properties:
              conditions:
                description: Ready when it was carried out, Stalled when it was not. Both are final.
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
              observedGeneration:
                default: 0
                description: The generation that the operator has seen; -1 before it has.
                format: int64
                type: integer
              rollout:
                description: The rollout that it acted on or started.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: RolloutAction
        type: object
    served: true
    storage: true
    subresources:
      status: {}
