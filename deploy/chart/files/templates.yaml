---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templates.templates.v2.stakater.com
spec:
  group: templates.v2.stakater.com
  scope: Namespaced
  names:
    kind: Template
    listKind: TemplateList
    plural: templates
    singular: template
    shortNames:
    - tpl
  versions:
  - name: v2alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Sync
      type: string
      jsonPath: .status.syncMode
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Rollout
      type: string
      jsonPath: .status.rollout.phase
    - name: Revision
      type: string
      jsonPath: .status.rollout.revision
      priority: 1
    - name: Stage
      type: string
      jsonPath: .status.rollout.stage
      priority: 1
    - name: Deleting
      type: string
      jsonPath: .status.conditions[?(@.type=="Deleting")].reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A parameterised set of objects that TemplateInstances bind.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              description:
                maxLength: 4096
                minLength: 1
                type: string
                description: 'Publishes the Template: this, its parameters and its outputs'' names are
                  then public.'
              gotemplate:
                type: string
                description: A Go template, with Sprig's functions, that gives a YAML stream.
              helm:
                properties:
                  chart:
                    properties:
                      repository:
                        properties:
                          url:
                            description: 'The repository: http://, https:// or oci://.'
                            maxLength: 2048
                            pattern: ^(https?|oci)://\S+$
                            type: string
                          name:
                            description: The chart's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          version:
                            description: An exact SemVer version, not a range.
                            maxLength: 128
                            pattern: ^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$
                            type: string
                          auth:
                            properties:
                              secretRef:
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                                description: 'A Secret in the Template''s namespace: username and password,
                                  else .dockerconfigjson.'
                            type: object
                            description: Credentials for a private repository.
                        required:
                        - url
                        - name
                        - version
                        type: object
                        description: Where the chart comes from.
                    required:
                    - repository
                    type: object
                    description: The chart to render.
                  releaseName:
                    maxLength: 53
                    type: string
                    description: The Helm release's name. Defaults to the instance's.
                  version:
                    description: The major version of Helm that renders the chart.
                    enum:
                    - v3
                    - v4
                    type: string
                  valuesTemplate:
                    type: string
                    description: A Go template that gives the chart's values as a mapping.
                  crds:
                    description: 'For the chart''s crds folder. Create: those that are missing. Update
                      (the default): also those that an earlier version of this chart wrote. None is ever
                      deleted.'
                    enum:
                    - Update
                    - Create
                    - Skip
                    type: string
                  hooks:
                    enum:
                    - Skip
                    - Run
                    type: string
                    description: 'Whether the hooks of install, upgrade and delete run. Default: Run.'
                  hookTimeout:
                    description: 'How long one hook may take. Default: 10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                required:
                - chart
                type: object
                description: A Helm chart, rendered as `helm template` does.
              jinja2:
                type: string
                description: A Jinja2 template that gives a YAML stream.
              parameters:
                description: The values that instances may set.
                items:
                  description: A value that instances may set.
                  properties:
                    name:
                      description: The name under `.parameters`.
                      maxLength: 253
                      minLength: 1
                      type: string
                    value:
                      description: 'The default: any JSON.'
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            key:
                              description: The key in its data.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                              description: The object's namespace. Defaults to that of the instance or
                                Template that names it.
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a Secret.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            key:
                              description: The key in its data.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                              description: The object's namespace. Defaults to that of the instance or
                                Template that names it.
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a ConfigMap.
                        objectFieldRef:
                          properties:
                            apiVersion:
                              description: The source's apiVersion.
                              maxLength: 253
                              minLength: 1
                              type: string
                            kind:
                              description: The source's kind.
                              maxLength: 253
                              minLength: 1
                              type: string
                            jsonPath:
                              description: What to read. Starts with a dot, without braces. Without name,
                                it starts at the list.
                              maxLength: 1024
                              pattern: ^\.
                              type: string
                            name:
                              maxLength: 253
                              minLength: 1
                              type: string
                              description: Read this one object instead of a list.
                            namespace:
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                              description: For one object, the default is as for a key. For a list, it
                                is all namespaces.
                            namespaceSelector:
                              description: List only in the namespaces with these labels.
                              properties:
                                matchLabels:
                                  description: Labels that must all be present with these values.
                                  type: object
                                  additionalProperties:
                                    type: string
                                matchExpressions:
                                  description: Requirements that must all hold.
                                  items:
                                    description: One requirement on a label.
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        pattern: ^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$
                                        type: string
                                      operator:
                                        description: How the key relates to the values.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values, for In and NotIn.
                                        items:
                                          maxLength: 63
                                          pattern: ^[A-Za-z0-9._-]*$
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - message: In and NotIn need values; Exists and DoesNotExist take
                                        none
                                      rule: (self.operator in ['In', 'NotIn']) == (has(self.values) &&
                                        size(self.values) > 0)
                                  maxItems: 64
                                  type: array
                              type: object
                          required:
                          - apiVersion
                          - kind
                          - jsonPath
                          type: object
                          x-kubernetes-validations:
                          - message: namespaceSelector goes with neither name nor namespace
                            rule: '!has(self.namespaceSelector) || !(has(self.name) || has(self.__namespace__))'
                          description: A field of any object, or of a list of objects.
                        outputRef:
                          properties:
                            instance:
                              description: The instance's name. This one depends on it, as by dependsOn.
                              maxLength: 253
                              minLength: 1
                              type: string
                            field:
                              description: The field of its status.outputs.
                              maxLength: 253
                              minLength: 1
                              type: string
                            key:
                              maxLength: 253
                              minLength: 1
                              type: string
                              description: The entry of that field, if it has several.
                            namespace:
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                              description: The instance's namespace. Defaults to this one's.
                          required:
                          - instance
                          - field
                          type: object
                          description: An output of another instance. Not for a Template's default.
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretKeyRef, configMapKeyRef, objectFieldRef and
                          outputRef
                        rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.objectFieldRef),
                          has(self.outputRef)].exists_one(set, set)'
                      description: Read the default from the cluster, with the Template's trust and not
                        the instance's.
                    defaultValue:
                      description: Used when that source is missing or access is denied, never during
                        an outage.
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      enum:
                      - string
                      - number
                      - bool
                      - array
                      - object
                      type: string
                      description: What a value must look like. Scalars reach the template as strings
                        whatever their type.
                    required:
                      description: Every instance must set it. The default is ignored.
                      type: boolean
                    disableOverride:
                      description: No instance may set it.
                      type: boolean
                    exposeInStatus:
                      description: Record the value in the instance's status, unless it was read from
                        a Secret.
                      type: boolean
                    description:
                      type: string
                      description: What the parameter is for.
                    enum:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                      description: The only values allowed.
                    pattern:
                      type: string
                      description: An RE2 expression that a scalar value must match.
                    raw:
                      description: Let a value from an untrusted namespace add YAML structure through
                        line breaks.
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a parameter can't be both required and disableOverride
                    rule: '!(has(self.required) && self.required && has(self.disableOverride) && self.disableOverride)'
                  - message: set value or valueFrom, not both; defaultValue stands in for a missing source
                    rule: '!(has(dyn(self).value) && has(self.valueFrom))'
                  - message: defaultValue needs valueFrom
                    rule: '!has(dyn(self).defaultValue) || has(self.valueFrom)'
                  - message: only an instance can have an outputRef; for a default, use objectFieldRef
                    rule: '!has(self.valueFrom) || !has(self.valueFrom.outputRef)'
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              targetNamespaces:
                properties:
                  explicit:
                    properties:
                      allow:
                        properties:
                          literal:
                            description: Namespace names. "*" stands for all.
                            items:
                              type: string
                            type: array
                        type: object
                        description: Namespaces that are admitted. With neither this nor a selector, all
                          are.
                      deny:
                        properties:
                          literal:
                            description: Namespace names. "*" stands for all.
                            items:
                              type: string
                            type: array
                        type: object
                        description: Namespaces that are refused, whatever else matches.
                    type: object
                    description: Namespaces by name.
                  selector:
                    description: Namespaces by their labels.
                    properties:
                      matchLabels:
                        description: Labels that must all be present with these values.
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: One requirement on a label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              pattern: ^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$
                              type: string
                            operator:
                              description: How the key relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values, for In and NotIn.
                              items:
                                maxLength: 63
                                pattern: ^[A-Za-z0-9._-]*$
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                              > 0)
                        maxItems: 64
                        type: array
                    type: object
                type: object
                description: 'Who may instantiate the Template. Absent: its own namespace only.'
              applyAs:
                properties:
                  serviceAccount:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                    type: string
                    description: An account in the Template's namespace.
                  instanceServiceAccount:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                    type: string
                    description: An account in each instance's namespace. An instance's serviceAccountRef
                      replaces it.
                type: object
                x-kubernetes-validations:
                - message: set exactly one of serviceAccount and instanceServiceAccount
                  rule: has(self.serviceAccount) != has(self.instanceServiceAccount)
                description: 'The ServiceAccount that writes the objects. Absent: the operator for a Template
                  in a trusted namespace, and else the tenant identity.'
              sync:
                properties:
                  mode:
                    description: 'off: apply once, then freeze. revert: follow changes and undo drift.
                      strict: as revert, and the API server refuses others'' edits.'
                    enum:
                    - 'off'
                    - revert
                    - strict
                    - false
                    x-kubernetes-preserve-unknown-fields: true
                  ignoreFields:
                    description: 'Fields that others may change: dotted paths with [*] or [0], and \.
                      for a dot in a key.'
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  waveTimeout:
                    description: 'How long a wave may take to pass its gate, as in 90s or 1h30m. Default:
                      10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                  pruneLimit:
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    description: 'A pass with more orphans deletes none until approve-prune: a number,
                      or a percentage of the instance''s objects. Default: the operator''s --prune-limit.'
                type: object
                description: What happens after the first apply.
              rollout:
                properties:
                  stages:
                    description: In order. An instance belongs to the first that takes it, or else to
                      a last one, rest.
                    items:
                      description: Some of the instances. With neither a selector nor a count, all that
                        are left.
                      properties:
                        name:
                          description: The stage's name.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                          type: string
                        selector:
                          description: Takes instances by their labels.
                          properties:
                            matchLabels:
                              description: Labels that must all be present with these values.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                description: One requirement on a label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^[A-Za-z0-9._-]*$
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                    > 0)
                              maxItems: 64
                              type: array
                          type: object
                        namespaceSelector:
                          description: Takes instances by their namespace's labels.
                          properties:
                            matchLabels:
                              description: Labels that must all be present with these values.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                description: One requirement on a label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^[A-Za-z0-9._-]*$
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                    > 0)
                              maxItems: 64
                              type: array
                          type: object
                        count:
                          minimum: 0
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          description: 'Takes only so many, by namespace and name: a number or a percentage
                            of all. At least 1.'
                        approval:
                          description: Wait for `rollout approve` before this stage.
                          type: boolean
                        soak:
                          description: How long the stage must stay healthy before the next.
                          maxLength: 32
                          pattern: ^([0-9]{1,6}[hms])+$
                          type: string
                        windows:
                          items:
                            description: A recurring span of time.
                            properties:
                              kind:
                                description: deny beats allow. Without any allow, all other times are
                                  open.
                                enum:
                                - allow
                                - deny
                                type: string
                              schedule:
                                description: When it begins, as the five fields of cron.
                                maxLength: 200
                                type: string
                              duration:
                                description: How long it lasts.
                                maxLength: 32
                                pattern: ^([0-9]{1,6}[hms])+$
                                type: string
                              timeZone:
                                description: 'An IANA name, such as Europe/Berlin. Default: UTC.'
                                maxLength: 64
                                type: string
                            required:
                            - kind
                            - schedule
                            - duration
                            type: object
                          maxItems: 10
                          type: array
                          description: These replace the rollout's windows for this stage.
                        analysis:
                          description: Metrics that must be good once the stage has passed its gates.
                          items:
                            description: A query whose results decide on a stage.
                            properties:
                              name:
                                description: The metric's name.
                                maxLength: 63
                                pattern: ^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                                type: string
                              prometheus:
                                properties:
                                  address:
                                    description: The server's URL, without /api/v1.
                                    maxLength: 2048
                                    pattern: ^https?://[^@?#\s]+$
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        description: A Secret in this namespace.
                                        maxLength: 253
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                    description: Has token, or username and password, and may have ca.crt.
                                  query:
                                    description: A Go template of PromQL. It sees .stage.namespaces, .stage.instances
                                      and .revision.
                                    maxLength: 8192
                                    minLength: 1
                                    type: string
                                required:
                                - address
                                - query
                                type: object
                                description: Where and what to ask.
                              thresholdRange:
                                properties:
                                  min:
                                    type: number
                                    description: The lowest value that is good.
                                  max:
                                    type: number
                                    description: The highest value that is good.
                                type: object
                                x-kubernetes-validations:
                                - message: set min, max or both
                                  rule: has(self.min) || has(self.max)
                                description: A measurement is good if each series is within this.
                              initialDelay:
                                description: 'From the stage''s passing its gates to the first measurement.
                                  Default: 0s.'
                                maxLength: 32
                                pattern: ^([0-9]{1,6}[hms])+$
                                type: string
                              interval:
                                description: 'Between measurements, and at least 1s. Default: 1m.'
                                maxLength: 32
                                pattern: ^([0-9]{1,6}[hms])+$
                                type: string
                              count:
                                description: 'How many must be good. Default: 3.'
                                maximum: 1000
                                minimum: 1
                                type: integer
                              failureLimit:
                                description: 'How many may fail. Default: 0.'
                                maximum: 1000
                                minimum: 0
                                type: integer
                            required:
                            - name
                            - prometheus
                            - thresholdRange
                            type: object
                          maxItems: 10
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: the name rest is kept for the instances that no stage takes
                        rule: self.name != 'rest'
                    maxItems: 20
                    type: array
                  maxConcurrent:
                    description: 'How many instances may be unfinished at once. At least 1. Default: 25%.'
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  maxFailures:
                    description: 'How many instances may fail. Default: 0.'
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  progressDeadline:
                    description: 'How long one instance may take to pass its gate. Default: 10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                  minSoak:
                    description: 'How long the new Pods of the first and last instances must stay Ready.
                      Default: 30s.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                  onFailure:
                    description: Halt gives no more instances their turn. Rollback, the default, also
                      returns the others.
                    enum:
                    - Rollback
                    - Halt
                    type: string
                  preflight:
                    description: 'Dry-run the revision for every instance first. Default: true.'
                    type: boolean
                  historyLimit:
                    description: 'How many revisions are kept, besides any older ones in use. Default:
                      10.'
                    maximum: 100
                    minimum: 0
                    type: integer
                  oldestRevision:
                    description: A pin of an earlier revision than this no longer holds.
                    minimum: 0
                    type: integer
                  windows:
                    description: 'When instances may get their turn. Default: always.'
                    items:
                      description: A recurring span of time.
                      properties:
                        kind:
                          description: deny beats allow. Without any allow, all other times are open.
                          enum:
                          - allow
                          - deny
                          type: string
                        schedule:
                          description: When it begins, as the five fields of cron.
                          maxLength: 200
                          type: string
                        duration:
                          description: How long it lasts.
                          maxLength: 32
                          pattern: ^([0-9]{1,6}[hms])+$
                          type: string
                        timeZone:
                          description: 'An IANA name, such as Europe/Berlin. Default: UTC.'
                          maxLength: 64
                          type: string
                      required:
                      - kind
                      - schedule
                      - duration
                      type: object
                    maxItems: 10
                    type: array
                  notify:
                    description: Webhooks that are told of phases.
                    items:
                      properties:
                        secretRef:
                          properties:
                            name:
                              description: A Secret in this namespace.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                          description: Its key address is a webhook's URL.
                        phases:
                          items:
                            enum:
                            - Preflight
                            - Rejected
                            - Progressing
                            - Soaking
                            - Analyzing
                            - WaitingForApproval
                            - WaitingForWindow
                            - Paused
                            - Halted
                            - RollingBack
                            - RolledBack
                            - Complete
                            type: string
                          maxItems: 12
                          type: array
                          description: 'Default: those that need a person, and Complete.'
                      required:
                      - secretRef
                      type: object
                    maxItems: 5
                    type: array
                type: object
                x-kubernetes-validations:
                - message: each stage needs a name of its own
                  rule: '!has(self.stages) || self.stages.all(a, self.stages.exists_one(b, a.name == b.name))'
                description: Makes each new content a revision, which reaches the instances in stages.
              objectRules:
                description: Rules for single objects. Every one that matches applies, in order.
                items:
                  description: How some of the rendered objects are treated.
                  properties:
                    match:
                      properties:
                        group:
                          maxLength: 253
                          type: string
                          description: The API group, "" for the core one.
                        kind:
                          maxLength: 253
                          minLength: 1
                          type: string
                          description: The kind.
                        name:
                          maxLength: 253
                          minLength: 1
                          type: string
                          description: The name, in which * stands for any text.
                      type: object
                      description: Which objects. A field that is left out matches all.
                    ignoreFields:
                      description: As sync.ignoreFields, for these objects only.
                      items:
                        maxLength: 1024
                        minLength: 1
                        type: string
                      maxItems: 100
                      type: array
                    patch:
                      type: object
                      description: A JSON merge patch, applied after the render.
                      x-kubernetes-preserve-unknown-fields: true
                    health:
                      properties:
                        inProgress:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: CEL, tried first. If true, the object is Progressing.
                        failed:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: CEL, tried second. If true, the object is Degraded.
                        current:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: CEL, tried last. If true, the object is healthy, and if not, Progressing.
                      type: object
                      description: Expressions over apiVersion, kind, metadata, spec and status. Never
                        tried on a Secret.
                  type: object
                maxItems: 100
                type: array
              outputs:
                description: Values to lift into each instance's status.
                items:
                  description: Values lifted from rendered objects into the instance's status.
                  properties:
                    name:
                      description: The output's name, used in messages.
                      maxLength: 253
                      pattern: ^[a-zA-Z][a-zA-Z0-9]*$
                      type: string
                    from:
                      properties:
                        apiVersion:
                          description: The source's apiVersion.
                          maxLength: 253
                          minLength: 1
                          type: string
                        kind:
                          description: The source's kind. Never Secret.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          maxLength: 1024
                          type: string
                          description: 'The source''s namespace: a JSONPath template over the render context.'
                        name:
                          description: 'The source''s name: a JSONPath template over the render context.'
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: a Secret can't be an output source
                        rule: '!(self.kind == ''Secret'' && self.apiVersion == ''v1'')'
                      description: Read one rendered object.
                    fromAll:
                      properties:
                        apiVersion:
                          description: The source's apiVersion.
                          maxLength: 253
                          minLength: 1
                          type: string
                        kind:
                          description: The source's kind. Never Secret.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          maxLength: 1024
                          type: string
                          description: 'The source''s namespace: a JSONPath template over the render context.'
                      required:
                      - apiVersion
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: a Secret can't be an output source
                        rule: '!(self.kind == ''Secret'' && self.apiVersion == ''v1'')'
                      description: Read every rendered object of a kind.
                    forEach:
                      maxLength: 1024
                      minLength: 1
                      type: string
                      description: 'With from: a JSONPath to an array, each object of which gives one
                        entry.'
                    keyTemplate:
                      maxLength: 1024
                      minLength: 1
                      type: string
                      description: A JSONPath template that gives each entry's key.
                    fields:
                      description: The values to read.
                      items:
                        properties:
                          name:
                            description: The key in status.outputs. Unique across the Template.
                            maxLength: 253
                            pattern: ^[a-zA-Z][a-zA-Z0-9]*$
                            type: string
                          jsonPath:
                            description: What to read, in kubectl's JSONPath.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - name
                        - jsonPath
                        type: object
                      maxItems: 50
                      minItems: 1
                      type: array
                  required:
                  - name
                  - fields
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of from and fromAll
                    rule: has(self.from) != has(self.fromAll)
                  - message: forEach needs from and keyTemplate
                    rule: '!has(self.forEach) || (has(self.from) && has(self.keyTemplate))'
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - message: set exactly one of gotemplate, helm and jinja2
              rule: '[has(self.gotemplate), has(self.helm), has(self.jinja2)].exists_one(set, set)'
            description: What to render, for whom, and how to keep it.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status describes.
              conditions:
                description: The results of the checks.
                items:
                  description: One aspect of the object's state.
                  properties:
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    message:
                      description: The object, the cause and what to do.
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation that the condition describes.
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When the status last changed.
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              rollout:
                properties:
                  total:
                    description: The number of instances.
                    type: integer
                  updated:
                    description: Those that run the revision and are done.
                    type: integer
                  failed:
                    description: Those that count against maxFailures.
                    type: integer
                  skipped:
                    description: Those that were deleted, frozen or suspended.
                    type: integer
                  pinned:
                    description: Those that were skipped for a pin.
                    type: integer
                  unhealthyBefore:
                    description: Those that were unhealthy on the stable revision. They never count as
                      failed.
                    type: integer
                  phase:
                    description: Preflight, Rejected, Progressing, Soaking, Analyzing, WaitingForApproval,
                      WaitingForWindow, Paused, Halted, RollingBack, RolledBack or Complete.
                    type: string
                  id:
                    description: Of this try at the revision. The rollout commands name it.
                    type: string
                  observedGeneration:
                    type: integer
                    description: The Template's generation that this describes.
                  revision:
                    description: The revision that the Template's spec has.
                    type: integer
                  stableRevision:
                    description: The last revision whose rollout completed, or 0 if there is none.
                    type: integer
                  stage:
                    type: string
                    description: The current stage, or the one at which the rollout stopped.
                  stages:
                    description: The progress of each.
                    items:
                      properties:
                        total:
                          description: The number of instances.
                          type: integer
                        updated:
                          description: Those that run the revision and are done.
                          type: integer
                        failed:
                          description: Those that count against maxFailures.
                          type: integer
                        skipped:
                          description: Those that were deleted, frozen or suspended.
                          type: integer
                        pinned:
                          description: Those that were skipped for a pin.
                          type: integer
                        unhealthyBefore:
                          description: Those that were unhealthy on the stable revision. They never count
                            as failed.
                          type: integer
                        name:
                          description: The stage's name.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  approval:
                    type: string
                    description: The name of the approval that it waits for.
                  opensAt:
                    format: date-time
                    type: string
                    description: 'While it waits for a window: when that opens.'
                  analysis:
                    items:
                      properties:
                        name:
                          description: The metric's name.
                          type: string
                        good:
                          description: Measurements within the range.
                          type: integer
                        failed:
                          description: Measurements outside it.
                          type: integer
                        values:
                          description: The lowest and highest of the last measurement.
                          items:
                            type: string
                          type: array
                        message:
                          description: Why the last measurement says nothing, if so.
                          type: string
                        measuredAt:
                          format: date-time
                          type: string
                          description: When that was.
                      required:
                      - name
                      type: object
                    type: array
                    description: The metrics of the last stage that has had some.
                  stalled:
                    type: boolean
                    description: True if it won't complete unless someone acts.
                  failures:
                    description: The first 20.
                    items:
                      properties:
                        instance:
                          description: As namespace/name.
                          type: string
                        reason:
                          description: The cause, as one word.
                          type: string
                        message:
                          description: The start of the instance's own message.
                          type: string
                      required:
                      - instance
                      - reason
                      type: object
                    type: array
                  preflight:
                    properties:
                      instances:
                        description: How many instances were tried.
                        type: integer
                      created:
                        description: Objects that would be created.
                        type: integer
                      changed:
                        description: Objects that would be changed.
                        type: integer
                      deleted:
                        description: Objects that would be deleted or released.
                        type: integer
                      failingAlready:
                        description: Instances that fail on the stable revision too.
                        type: integer
                      unchecked:
                        type: integer
                        description: Objects that can be validated only once a hook or an earlier wave
                          has run.
                      droppedParameters:
                        items:
                          type: string
                        type: array
                        description: The first 20 instances that still set a parameter which the revision
                          no longer declares.
                    type: object
                    description: What the dry run found.
                  message:
                    description: What it waits for, or why it stopped.
                    type: string
                  history:
                    description: The revisions that are kept.
                    items:
                      properties:
                        revision:
                          description: Its number.
                          type: integer
                        digest:
                          description: Of its content.
                          type: string
                        createdAt:
                          description: When the operator first saw it.
                          format: date-time
                          type: string
                        result:
                          description: The last phase of its rollout, or Superseded.
                          type: string
                        content:
                          type: string
                          description: An instance that runs it has this in status.appliedContent.
                        adopted:
                          type: boolean
                          description: True if it was never rolled out, but was what instances ran when
                            the rollout was added.
                        changeCause:
                          type: string
                          description: The annotation kubernetes.io/change-cause when it was first seen.
                      required:
                      - revision
                      - digest
                      - createdAt
                      - result
                      type: object
                    type: array
                  earlierParameters:
                    items:
                      type: string
                    type: array
                    description: Only earlier revisions have declared these. Instances may still set them.
                  reportRequest:
                    type: string
                    description: By a new value, the rollout asks the watcher for a report on the instances.
                  workflowID:
                    type: string
                    description: The ID of the rollout's workflow in Temporal.
                type: object
                description: 'With spec.rollout: how far the newest revision has come.'
              revisionKey:
                type: string
                description: 'With spec.rollout: the key of the encrypted ControllerRevisions beside this
                  object.'
              phase:
                type: string
                description: Valid, Invalid (a broken spec) or Error (a chart that can't be pulled or
                  rendered).
              reason:
                type: string
                description: The reason of the first check that failed, or else of Valid.
              message:
                type: string
                description: That check's message.
              syncMode:
                type: string
                description: spec.sync.mode as a word, also where it is absent or an unquoted off.
            type: object
            description: Whether the Template is usable. Instances never wait for it.
        required:
        - spec
        type: object
