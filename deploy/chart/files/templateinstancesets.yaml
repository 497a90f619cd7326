---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templateinstancesets.templates.v2.stakater.com
spec:
  group: templates.v2.stakater.com
  scope: Namespaced
  names:
    kind: TemplateInstanceSet
    listKind: TemplateInstanceSetList
    plural: templateinstancesets
    singular: templateinstanceset
    shortNames:
    - tpls
  versions:
  - name: v2alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Template
      type: string
      jsonPath: .spec.template.spec.templateRef.name
    - name: Members
      type: integer
      jsonPath: .status.members
    - name: Ready
      type: integer
      jsonPath: .status.ready
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Leaving
      type: integer
      jsonPath: .status.leaving
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Rollout
      type: string
      jsonPath: .status.rollout.phase
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Keeps one TemplateInstance for each selected namespace or listed element.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              template:
                properties:
                  metadata:
                    properties:
                      labels:
                        description: The labels of each instance.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        description: The annotations of each instance.
                        type: object
                        additionalProperties:
                          type: string
                    type: object
                    description: Labels and annotations.
                  spec:
                    properties:
                      templateRef:
                        properties:
                          name:
                            description: The Template's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            maxLength: 63
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                            type: string
                            description: The Template's namespace. Defaults to the instance's.
                          revision:
                            minimum: 1
                            pattern: ^[0-9a-f]{32}$
                            x-kubernetes-int-or-string: true
                            description: Pins a revision of the Template's rollout that has been stable,
                              by its number or digest.
                        required:
                        - name
                        type: object
                        description: The Template to render, by default from this namespace.
                      parameters:
                        description: Values for the Template's parameters.
                        items:
                          description: A value for one of the Template's parameters.
                          properties:
                            name:
                              description: The parameter's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            value:
                              description: 'The value: any JSON but null.'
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
                                      description: The object's namespace. Defaults to that of the instance
                                        or Template that names it.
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
                                      description: The object's namespace. Defaults to that of the instance
                                        or Template that names it.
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
                                      description: What to read. Starts with a dot, without braces. Without
                                        name, it starts at the list.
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
                                      description: The source's namespace. For one object it defaults
                                        to that of the instance or Template, and for a list to all namespaces.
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
                                            - message: In and NotIn need values; Exists and DoesNotExist
                                                take none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                                && size(self.values) > 0)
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
                                      description: The instance to read. It becomes a dependency, as with
                                        `dependsOn`.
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
                              - message: set exactly one of secretKeyRef, configMapKeyRef, objectFieldRef
                                  and outputRef
                                rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.objectFieldRef),
                                  has(self.outputRef)].exists_one(set, set)'
                              description: Read the value from the cluster.
                            defaultValue:
                              description: Stands in when the source is missing or access is denied, but
                                never during an outage.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of value and valueFrom
                            rule: has(dyn(self).value) != has(self.valueFrom)
                          - message: defaultValue needs valueFrom
                            rule: '!has(dyn(self).defaultValue) || has(self.valueFrom)'
                        maxItems: 500
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      serviceAccountRef:
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                        description: The ServiceAccount for `valueFrom` and `lookup`. Under `applyAs.instanceServiceAccount`
                          it also writes the objects.
                      dependsOn:
                        description: Instances that must be Ready and pass their gate first.
                        items:
                          properties:
                            name:
                              description: The instance's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                              description: Its namespace. Defaults to this instance's. Another one needs
                                the same trust as `valueFrom`.
                          required:
                          - name
                          type: object
                        maxItems: 50
                        type: array
                      suspend:
                        description: Neither apply nor prune while true. Outputs and deletion still work.
                        type: boolean
                      deletionProtection:
                        type: boolean
                        description: Refuse to delete the instance while true. A parent or set keeps it
                          too.
                    required:
                    - templateRef
                    type: object
                    description: An instance's spec. The namespace of templateRef defaults to the set's.
                required:
                - spec
                type: object
                description: What each member's instance looks like.
              parametersFromLabels:
                description: For each parameter, the member's label that gives its value.
                type: object
                additionalProperties:
                  type: string
              overrides:
                description: Parameters for some members. All that match apply, in order.
                items:
                  description: Parameters for some of the members.
                  properties:
                    selector:
                      description: Takes members by their labels.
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
                    parameters:
                      description: The parameters to set. They win over earlier ones of the same name.
                      items:
                        description: A value for one of the Template's parameters.
                        properties:
                          name:
                            description: The parameter's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          value:
                            description: 'The value: any JSON but null.'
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
                                    description: The object's namespace. Defaults to that of the instance
                                      or Template that names it.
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
                                    description: The object's namespace. Defaults to that of the instance
                                      or Template that names it.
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
                                    description: What to read. Starts with a dot, without braces. Without
                                      name, it starts at the list.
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
                                    description: The source's namespace. For one object it defaults to
                                      that of the instance or Template, and for a list to all namespaces.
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
                                          - message: In and NotIn need values; Exists and DoesNotExist
                                              take none
                                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                              && size(self.values) > 0)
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
                                    description: The instance to read. It becomes a dependency, as with
                                      `dependsOn`.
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
                            - message: set exactly one of secretKeyRef, configMapKeyRef, objectFieldRef
                                and outputRef
                              rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.objectFieldRef),
                                has(self.outputRef)].exists_one(set, set)'
                            description: Read the value from the cluster.
                          defaultValue:
                            description: Stands in when the source is missing or access is denied, but
                              never during an outage.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of value and valueFrom
                          rule: has(dyn(self).value) != has(self.valueFrom)
                        - message: defaultValue needs valueFrom
                          rule: '!has(dyn(self).defaultValue) || has(self.valueFrom)'
                      maxItems: 50
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - selector
                  - parameters
                  type: object
                maxItems: 100
                type: array
              generators:
                description: The sources of members, which are added together.
                items:
                  description: A source of members.
                  properties:
                    namespaces:
                      properties:
                        selector:
                          description: Each namespace that matches is a member. An empty selector matches
                            all.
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
                      required:
                      - selector
                      type: object
                      description: Members by the labels of namespaces.
                    list:
                      properties:
                        elements:
                          description: Each element is a member.
                          items:
                            properties:
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                                description: The instance's name. Defaults to the set's.
                              namespace:
                                maxLength: 63
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                                type: string
                                description: The instance's namespace. Defaults to the set's.
                              labels:
                                description: The labels that `overrides` and `parametersFromLabels` see.
                                  The instance gets them too.
                                type: object
                                additionalProperties:
                                  type: string
                              parameters:
                                description: This member's parameters, which win over all others.
                                items:
                                  description: As an instance's parameter. A mistake in it fails only
                                    this member.
                                  properties:
                                    name:
                                      description: The parameter's name.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    value:
                                      description: 'The value: any JSON but null.'
                                      x-kubernetes-preserve-unknown-fields: true
                                    valueFrom:
                                      description: Read the value from the cluster.
                                      x-kubernetes-preserve-unknown-fields: true
                                    defaultValue:
                                      description: Stands in when the source is missing or access is denied.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  type: object
                                maxItems: 500
                                type: array
                            type: object
                          maxItems: 10000
                          type: array
                      required:
                      - elements
                      type: object
                      description: Members by name.
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of namespaces and list
                    rule: has(self.namespaces) != has(self.list)
                maxItems: 20
                minItems: 1
                type: array
              removal:
                properties:
                  gracePeriod:
                    description: 'How long an instance stays after its member has left. Default: 10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,6}[hms])+$
                    type: string
                  limit:
                    description: 'Approval is needed if all leave, or more than three and more than this.
                      Default: 25%.'
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                type: object
                description: When the instance of a member that has left is deleted.
              createNamespaces:
                description: 'Create missing namespaces of elements. None is ever deleted. Default: false.'
                type: boolean
              deletionPolicy:
                description: Deleting the set keeps its instances under `Orphan`, the default, or removes
                  them under `Delete`.
                enum:
                - Orphan
                - Delete
                type: string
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
                description: Brings each edit to the members in stages.
            required:
            - template
            - generators
            type: object
            description: The members, and what their instances look like.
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
              members:
                description: The number of members.
                type: integer
              ready:
                description: Members that are Ready.
                type: integer
              failed:
                description: Members that have failed or can't be written.
                type: integer
              suspended:
                description: Members that are suspended.
                type: integer
              pinned:
                description: Pinned members, which are in the other counts too.
                type: integer
              leaving:
                description: Former members that have yet to be deleted.
                type: integer
              failures:
                description: The first 20 failed members.
                items:
                  properties:
                    instance:
                      description: The instance, as namespace/name.
                      type: string
                    reason:
                      description: Its `Ready` reason, `Degraded` or `ProgressDeadlineExceeded`. A set
                        adds `InvalidMember`, `NamespaceNotFound`, `OwnershipConflict` and `ScopeNotPermitted`.
                      type: string
                    message:
                      description: The start of the instance's own message.
                      type: string
                  required:
                  - instance
                  - reason
                  type: object
                type: array
              departures:
                description: The first 20 that are leaving, beginning with those that may hold data.
                items:
                  properties:
                    instance:
                      description: The instance, as namespace/name.
                      type: string
                    until:
                      description: When its grace period ends.
                      format: date-time
                      type: string
                    held:
                      type: string
                      description: Why it stays beyond that, until approve-prune.
                  required:
                  - instance
                  - until
                  type: object
                type: array
              fleetBeforeDepartures:
                type: integer
                description: Internal. The number of instances before some began to leave. `removal.limit`
                  is a percentage of this.
              heldRemovals:
                type: string
                description: Identifies the removals that wait for `approve-prune`.
              workflowID:
                type: string
                description: Its workflow in Temporal.
            type: object
            description: How the fleet is doing. It does not grow with the fleet.
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
