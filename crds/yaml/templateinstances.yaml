---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templateinstances.templates.v2.stakater.com
spec:
  group: templates.v2.stakater.com
  scope: Namespaced
  names:
    kind: TemplateInstance
    listKind: TemplateInstanceList
    plural: templateinstances
    singular: templateinstance
    shortNames:
    - tpli
  versions:
  - name: v2alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Template
      type: string
      jsonPath: .spec.templateRef.name
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Health
      type: string
      jsonPath: .status.conditions[?(@.type=="Healthy")].reason
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Revision
      type: string
      jsonPath: .status.appliedRevision
      priority: 1
    - name: Sync
      type: string
      jsonPath: .status.conditions[?(@.type=="Synced")].reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: 'Binds a Template: its objects are rendered, applied and, in the end, deleted.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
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
                    description: Pins a revision of the Template's rollout that has been stable, by its
                      number or digest.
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
                      description: Read the value from the cluster.
                    defaultValue:
                      description: Stands in when the source is missing or access is denied, but never
                        during an outage.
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
                      description: Its namespace. Defaults to this instance's. Another one needs the same
                        trust as `valueFrom`.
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
                description: Refuse to delete the instance while true. A parent or set keeps it too.
            required:
            - templateRef
            type: object
            description: The Template and the values for it.
          status:
            properties:
              phase:
                type: string
                description: '`Ready`, `Progressing` or `Failed`, following the condition `Ready`.'
              observedGeneration:
                type: integer
                description: The generation of the last pass. It moves once any orphans' deletes are sent.
              firstAppliedAt:
                format: date-time
                type: string
                description: 'When the first clean pass ended. Under `sync.mode: off` the instance then
                  froze.'
              conditions:
                description: The result of each step.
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
              resolvedTemplateRef:
                properties:
                  name:
                    description: The Template's name.
                    type: string
                  namespace:
                    description: The Template's namespace.
                    type: string
                  generation:
                    type: integer
                    description: The Template's generation at the last pass that was not frozen or suspended.
                      An older revision has the generation that introduced it.
                  revision:
                    type: integer
                    description: The revision of that pass, if the Template has a rollout.
                required:
                - name
                type: object
                description: The Template that was rendered.
              appliedAs:
                properties:
                  user:
                    description: A ServiceAccount's user name, template-operator:tenant, or operator.
                    type: string
                  template:
                    description: The Template that calls for it, as namespace/name.
                    type: string
                  seal:
                    description: Proves that the operator wrote this for this instance. Without it, the
                      rest is ignored.
                    type: string
                required:
                - user
                - template
                type: object
                description: The identity that writes and deletes the objects.
              resolvedParameters:
                items:
                  properties:
                    name:
                      description: The parameter's name.
                      type: string
                    value:
                      type: string
                      description: The value, if the parameter has `exposeInStatus`. Lists and maps are
                        JSON. A Secret's value never appears.
                    valueFrom:
                      description: The source, as in the spec. For a Template's default, the namespace
                        is filled in.
                      x-kubernetes-preserve-unknown-fields: true
                    usedDefault:
                      type: boolean
                      description: True if defaultValue stood in for the source.
                    fallbackReason:
                      type: string
                      description: 'Why it did: AccessDenied, SourceNotFound or ResolutionFailed.'
                  required:
                  - name
                  type: object
                type: array
                description: Where each parameter's value came from.
              defaultSources:
                items:
                  properties:
                    name:
                      description: The parameter's name.
                      type: string
                    value:
                      type: string
                      description: The value, if the parameter has `exposeInStatus`. Lists and maps are
                        JSON. A Secret's value never appears.
                    valueFrom:
                      description: The source, as in the spec. For a Template's default, the namespace
                        is filled in.
                      x-kubernetes-preserve-unknown-fields: true
                    usedDefault:
                      type: boolean
                      description: True if defaultValue stood in for the source.
                    fallbackReason:
                      type: string
                      description: 'Why it did: AccessDenied, SourceNotFound or ResolutionFailed.'
                  required:
                  - name
                  type: object
                type: array
                description: Internal. The sources of the Template's defaults that are read and watched
                  for this instance.
              renderedResources:
                items:
                  description: An object that the instance owns or is about to create.
                  properties:
                    apiVersion:
                      description: The object's apiVersion.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      type: string
                      description: The object's namespace. Absent if it is cluster-scoped.
                    uid:
                      type: string
                      description: The object's UID. Absent until it exists.
                    observedGeneration:
                      type: integer
                      description: The object's generation after the last apply, for kinds that have one.
                    status:
                      type: string
                      description: '`Failed` if the object could not be applied or deleted. Otherwise
                        it is absent.'
                    message:
                      type: string
                      description: The obstacle, on the first 20 failed entries.
                    pendingWrite:
                      type: string
                      description: The ID of a step that may still write or delete the object.
                    fingerprint:
                      type: string
                      description: A keyed digest of the manifest and the live fields when they last agreed.
                        While it matches, the object needs no dry run.
                    wave:
                      type: integer
                      description: Its wave, if not 0.
                    awaited:
                      type: boolean
                      description: True while the instance waits for it.
                    renderDigest:
                      type: string
                      description: For a Job with a TTL, a digest of the applied manifest. For a hook,
                        the ID of its run.
                    outcome:
                      type: string
                      description: '`Complete` or `Failed`, once such a Job or a hook has finished.'
                    hook:
                      type: boolean
                      description: True for a chart's hook, which is never an orphan.
                    revision:
                      type: integer
                      description: The revision that rendered or dropped it, if that was not the stable
                        one. 0 if unknown.
                    keptFields:
                      items:
                        type: string
                      type: array
                      description: The fields that a rollback could not take back, or * for the whole
                        object.
                    held:
                      enum:
                      - Limit
                      - Rollout
                      - Rollback
                      - Data
                      type: string
                      description: 'Why this orphan stays: a prune `Limit`, an unfinished `Rollout`, a
                        `Rollback`, or the `Data` that it may hold.'
                    approved:
                      type: boolean
                      description: True for an orphan that approve-prune, or a rollout's approval, has
                        let go.
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
                description: The inventory, in apply order.
                x-kubernetes-list-type: atomic
              trackedGVKs:
                items:
                  type: string
                type: array
                description: Internal. The kinds that may hold objects of this instance, as apps/v1/Deployment
                  or /v1/ConfigMap.
              matchedNamespaces:
                items:
                  type: string
                type: array
                description: The first 100 namespaces that a `namespaceSelector` matched.
              outputs:
                type: object
                description: The outputs, by field and key.
                x-kubernetes-map-type: atomic
                additionalProperties:
                  type: object
                  additionalProperties:
                    type: string
              outputsObservedAt:
                format: date-time
                type: string
                description: When an output last changed.
              gate:
                properties:
                  state:
                    description: Whether the objects are healthy and done with the last apply.
                    enum:
                    - Passed
                    - Waiting
                    - Failed
                    type: string
                  message:
                    type: string
                    description: Names the object that holds the gate up, and what it lacks.
                  soaksUntil:
                    format: date-time
                    type: string
                    description: In a rollout, when its new Pods will have run for rollout.minSoak.
                required:
                - state
                type: object
                description: 'Whether the objects are healthy and finished: `Passed`, `Waiting` or `Failed`.'
              wait:
                properties:
                  since:
                    description: When the wait began.
                    format: date-time
                    type: string
                  reason:
                    description: The reason of Ready, unless the wait has failed.
                    type: string
                  wave:
                    type: integer
                    description: The wave that has yet to pass its gate.
                  inputs:
                    type: string
                    description: A digest of the inputs that are being applied. The wait begins again
                      when they change.
                required:
                - since
                - reason
                type: object
                description: What the instance is waiting for.
              release:
                description: A chart's count of changes, and its pending hooks.
                properties:
                  number:
                    description: 1 for the install, and one more for each change of the chart or its values.
                    type: integer
                  isUpgrade:
                    type: boolean
                    description: The chart's .Release.IsUpgrade. Absent if a version before 0.3.0 made
                      the last change.
                  digest:
                    description: A digest of the chart and its values. Its key is in the saved render.
                    type: string
                  inputs:
                    description: A digest of what the values are made from, in case that key is lost.
                    type: string
                  pending:
                    description: The events whose hooks have yet to run, in order.
                    items:
                      type: string
                    type: array
                  run:
                    description: The progress of the first of them.
                    properties:
                      id:
                        description: The ID that this run's hooks are annotated with.
                        type: string
                      done:
                        description: The hooks that have succeeded.
                        items:
                          type: string
                        type: array
                      current:
                        type: string
                        description: The hook that has been started.
                      deadline:
                        format: date-time
                        type: string
                        description: When that one times out.
                      failure:
                        type: string
                        description: Why it failed.
                      inputs:
                        type: string
                        description: A digest of the inputs with which it failed. It is tried again when
                          they change.
                    required:
                    - id
                    type: object
                  revision:
                    type: integer
                    description: The Template's revision that made this change, if that was not the stable
                      one.
                  hasDeleteHooks:
                    type: boolean
                    description: True if the deletion of the instance has hooks to run.
                required:
                - number
                - digest
                - inputs
                type: object
              askedApis:
                description: Internal. What a chart may have read from .Capabilities.APIVersions.
                properties:
                  groups:
                    description: A digest of the name of each API group.
                    items:
                      type: string
                    type: array
                  served:
                    description: A digest of what the cluster served of them at the last apply.
                    type: string
                required:
                - groups
                - served
                type: object
              lookups:
                items:
                  description: A read that the chart made.
                  properties:
                    apiVersion:
                      description: The apiVersion asked for.
                      type: string
                    kind:
                      description: The kind asked for.
                      type: string
                    namespace:
                      type: string
                      description: The namespace asked for. It is absent for all namespaces, and for a
                        cluster-scoped kind.
                    name:
                      type: string
                      description: The name asked for. It is absent for a list.
                    denied:
                      type: boolean
                      description: True if it was out of the chart's bounds, and so found nothing there.
                    digest:
                      type: string
                      description: A digest of the objects found that are not the instance's own. For
                        a Secret it covers only the version.
                  required:
                  - apiVersion
                  - kind
                  type: object
                type: array
                description: A chart's first 100 reads.
              appliedRevision:
                type: integer
                description: The revision last applied in full.
              newerRevision:
                type: integer
                description: The revision that it has yet to get.
              rolledBackFrom:
                type: integer
                description: The revision that a rollback took from it.
              pin:
                properties:
                  given:
                    description: The value of spec.templateRef.revision.
                    type: string
                  revision:
                    description: The number that it stands for.
                    type: integer
                  digest:
                    description: A digest of the pinned content. Other content under that number is not
                      applied.
                    type: string
                required:
                - given
                - revision
                type: object
                description: The revision that it is pinned to.
              observedTurn:
                type: string
                description: Internal. The annotation templates.v2.stakater.com/turn, as the last finished
                  pass read it.
              observedSetTurn:
                type: string
                description: Internal. The turn that a set's rollout had written when the last finished
                  pass began.
              observedReconcile:
                type: string
                description: Internal. The last request of `reconcile --wait` whose pass has ended or
                  begun to wait. Such a request is a value of reconcile.stakater.com/timestamp that ends
                  in /awaited.
              observedRotation:
                type: string
                description: Internal. The last request of `rotate` for which new values have been generated
                  and saved.
              inOutage:
                type: boolean
                description: True if the last pass could not reach something.
              heldOrphans:
                type: string
                description: Identifies the orphans that wait for `approve-prune`.
              objectCount:
                type: integer
                description: Internal. The size of the last render that was not held. A prune limit is
                  a percentage of this.
              childCount:
                type: integer
                description: Internal. The number of child instances in that render, if there were more
                  than three.
              claimPrefixes:
                items:
                  type: string
                type: array
                description: Internal. How the claims of its last 100 StatefulSet claim templates are
                  named, as namespace/name without the Pod's number. A deletion finds by these the claims
                  that stay.
              appliedInputs:
                type: string
                description: Internal. A digest of the inputs, set while all objects are applied. It reveals
                  no secret.
              appliedContent:
                type: string
                description: Internal. A digest of the Template's content as last applied in full, or
                  empty if that was another Template. It tells a frozen instance that newer content is
                  waiting.
              savedRender:
                type: string
                description: Internal. A digest of the inputs of the saved render, set while there is
                  one. It reveals no secret.
              workflowID:
                type: string
                description: Its workflow in Temporal.
            type: object
            description: What was applied, and why anything is stuck.
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
