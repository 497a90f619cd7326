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
                description: 'Publishes the Template: this text, its parameters and its outputs'' names
                  become public.'
              gotemplate:
                type: string
                description: A Go template, with Sprig's functions, that gives YAML.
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
                    description: Render with Helm `v3`, the default, or `v4`.
                    enum:
                    - v3
                    - v4
                    type: string
                  valuesTemplate:
                    type: string
                    description: A Go template that gives the chart's values as a mapping.
                  crds:
                    description: '`Create` adds what is missing of the `crds` folder, and `Skip` nothing.
                      `Update`, the default, also upgrades it. Nothing is deleted.'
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
                    description: '`Run`, the default, or `Skip` the hooks of install, upgrade and delete.'
                  hookTimeout:
                    description: 'How long one hook may take. Default: 10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                required:
                - chart
                type: object
                description: A Helm chart to render.
              jinja2:
                type: string
                description: A Jinja2 template that gives YAML.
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
                      description: The default, which may be any JSON.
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
                              description: The source's namespace. For one object it defaults to that
                                of the instance or Template, and for a list to all namespaces.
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
                              description: The instance to read. It becomes a dependency, as with `dependsOn`.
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
                      description: Reads the default from the cluster, with the Template's trust.
                    defaultValue:
                      description: Stands in if that source is missing or denied, but never during an
                        outage.
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      enum:
                      - string
                      - number
                      - bool
                      - array
                      - object
                      type: string
                      description: '`string`, `number`, `bool`, `array` or `object`. Scalars reach the
                        template as strings.'
                    required:
                      description: Every instance must set it. The default is ignored.
                      type: boolean
                    disableOverride:
                      description: No instance may set it.
                      type: boolean
                    exposeInStatus:
                      description: Record the value in the instance's status, unless it is from a Secret.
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
                        description: These namespaces are admitted. With neither this nor a selector,
                          all are.
                      deny:
                        properties:
                          literal:
                            description: Namespace names. "*" stands for all.
                            items:
                              type: string
                            type: array
                        type: object
                        description: These namespaces are refused, whatever else matches.
                    type: object
                    description: Admits or refuses namespaces by name.
                  selector:
                    description: Admits namespaces by their labels, besides those allowed by name.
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
                description: 'The namespaces that may use the Template. Default: only its own.'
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
                description: 'The ServiceAccount that writes the objects. Default: the operator for a
                  trusted Template, otherwise the tenant identity.'
              sync:
                properties:
                  mode:
                    description: '`off`, the default, applies once. `revert` follows changes and undoes
                      drift. `strict` also refuses edits by others.'
                    enum:
                    - 'off'
                    - revert
                    - strict
                    - false
                    x-kubernetes-preserve-unknown-fields: true
                  ignoreFields:
                    description: Fields that others may change, as dotted paths with `[*]`, `[0]` and
                      `\.`.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  waveTimeout:
                    description: 'How long a wave may take to pass its gate. Default: 10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                  pruneLimit:
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    description: 'Pruning more than this number or percentage of objects needs approval.
                      Default: `--prune-limit`.'
                type: object
                description: What happens after the first apply.
              rollout:
                properties:
                  stages:
                    description: An instance belongs to the first stage that takes it, or else to `rest`.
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
                          description: Takes only this number or percentage, by namespace and name. It
                            takes at least 1.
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
                                description: A `deny` window beats an `allow` window. Without any `allow`,
                                  all other times are open.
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
                                    description: A Secret with `token`, or with `username` and `password`.
                                      It may have `ca.crt`.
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
                                description: 'The time from the stage''s passing its gates to the first
                                  measurement. Default: 0s.'
                                maxLength: 32
                                pattern: ^([0-9]{1,6}[hms])+$
                                type: string
                              interval:
                                description: 'The time between measurements, at least 1s. Default: 1m.'
                                maxLength: 32
                                pattern: ^([0-9]{1,6}[hms])+$
                                type: string
                              count:
                                description: 'How many measurements must be good. Default: 3.'
                                maximum: 1000
                                minimum: 1
                                type: integer
                              failureLimit:
                                description: 'How many measurements may fail. Default: 0.'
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
                    description: 'How many instances may update at once, at least 1. Default: 25%.'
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
                    description: 'How long the first and last instances'' new Pods must stay Ready. Default:
                      30s.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                  onFailure:
                    description: '`Halt` stops the rollout. `Rollback`, the default, also takes updated
                      instances back.'
                    enum:
                    - Rollback
                    - Halt
                    type: string
                  preflight:
                    description: 'Dry-run the revision for every instance first. Default: true.'
                    type: boolean
                  historyLimit:
                    description: 'How many revisions are kept, besides those in use. Default: 10.'
                    maximum: 100
                    minimum: 0
                    type: integer
                  oldestRevision:
                    description: Pins of earlier revisions no longer hold.
                    minimum: 0
                    type: integer
                  windows:
                    description: 'When instances may be updated. Default: always.'
                    items:
                      description: A recurring span of time.
                      properties:
                        kind:
                          description: A `deny` window beats an `allow` window. Without any `allow`, all
                            other times are open.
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
                          description: A Secret whose key `address` holds a webhook's URL.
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
                          description: 'The phases to report. Default: those that need a person, and `Complete`.'
                      required:
                      - secretRef
                      type: object
                    maxItems: 5
                    type: array
                type: object
                x-kubernetes-validations:
                - message: each stage needs a name of its own
                  rule: '!has(self.stages) || self.stages.all(a, self.stages.exists_one(b, a.name == b.name))'
                description: Brings each edit to the instances in stages.
              objectRules:
                description: Rules for single objects. All that match apply, in order.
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
                      description: Selects the objects. A field that is left out matches all.
                    ignoreFields:
                      description: Works like `sync.ignoreFields`, for these objects only.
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
                      description: CEL expressions over `apiVersion`, `kind`, `metadata`, `spec` and `status`.
                        They are never tried on a Secret.
                  type: object
                maxItems: 100
                type: array
              outputs:
                description: Values to copy into each instance's status.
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
                      description: A JSONPath to an array in the object of `from`. Each item gives one
                        entry.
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
                description: The generation that this describes.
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
                      description: Names the object and the cause, and says what to do.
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
                    description: Instances that run the revision.
                    type: integer
                  failed:
                    description: Instances that count against `maxFailures`.
                    type: integer
                  skipped:
                    description: Instances that were deleted, frozen or suspended.
                    type: integer
                  pinned:
                    description: Instances skipped for a pin.
                    type: integer
                  unhealthyBefore:
                    description: Instances that were already unhealthy. They never count as failed.
                    type: integer
                  phase:
                    description: Preflight, Rejected, Progressing, Soaking, Analyzing, WaitingForApproval,
                      WaitingForWindow, Paused, Halted, RollingBack, RolledBack or Complete.
                    type: string
                  id:
                    description: Identifies this try at the revision.
                    type: string
                  observedGeneration:
                    type: integer
                    description: The generation that this describes.
                  revision:
                    description: The revision in the spec.
                    type: integer
                  stableRevision:
                    description: The last revision that completed, or 0.
                    type: integer
                  stage:
                    type: string
                    description: The current or last stage.
                  stages:
                    description: The name and counts of each stage.
                    items:
                      properties:
                        total:
                          description: The number of instances.
                          type: integer
                        updated:
                          description: Instances that run the revision.
                          type: integer
                        failed:
                          description: Instances that count against `maxFailures`.
                          type: integer
                        skipped:
                          description: Instances that were deleted, frozen or suspended.
                          type: integer
                        pinned:
                          description: Instances skipped for a pin.
                          type: integer
                        unhealthyBefore:
                          description: Instances that were already unhealthy. They never count as failed.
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
                    description: The approval that it waits for.
                  opensAt:
                    format: date-time
                    type: string
                    description: When the awaited window opens.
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
                          description: The lowest and highest values of the last measurement.
                          items:
                            type: string
                          type: array
                        message:
                          description: Why the last measurement gave no result.
                          type: string
                        measuredAt:
                          format: date-time
                          type: string
                          description: When the last measurement was made.
                      required:
                      - name
                      type: object
                    type: array
                    description: The latest measurements.
                  stalled:
                    type: boolean
                    description: True if it won't complete unless someone acts.
                  failures:
                    description: The first 20 failed instances.
                    items:
                      properties:
                        instance:
                          description: The instance, as namespace/name.
                          type: string
                        reason:
                          description: Its `Ready` reason, `Degraded` or `ProgressDeadlineExceeded`. A
                            set adds `InvalidMember`, `NamespaceNotFound`, `OwnershipConflict` and `ScopeNotPermitted`.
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
                    description: The kept revisions.
                    items:
                      properties:
                        revision:
                          description: The revision's number.
                          type: integer
                        digest:
                          description: A digest of its content.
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
                    description: Parameters of earlier revisions, which instances may still set.
                  reportRequest:
                    type: string
                    description: Internal. A new value asks the watcher for a report on the instances.
                  workflowID:
                    type: string
                    description: Its workflow in Temporal.
                type: object
                description: The progress of the newest revision.
              revisionKey:
                type: string
                description: The key of the rollout's encrypted ControllerRevisions.
              phase:
                type: string
                description: '`Valid`, `Invalid` for a broken spec, or `Error` if the chart can''t be
                  pulled or rendered.'
              reason:
                type: string
                description: The reason of the first failed check, or else of `Valid`.
              message:
                type: string
                description: That check's message.
              syncMode:
                type: string
                description: The sync mode, for `kubectl get`.
            type: object
            description: Whether the Template is usable. Instances never wait for it.
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
