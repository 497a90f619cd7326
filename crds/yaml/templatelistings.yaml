---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templatelistings.templates.v2.stakater.com
spec:
  group: templates.v2.stakater.com
  scope: Cluster
  names:
    kind: TemplateListing
    listKind: TemplateListingList
    plural: templatelistings
    singular: templatelisting
    shortNames:
    - tpll
  versions:
  - name: v2alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Template
      type: string
      jsonPath: .spec.template
    - name: Description
      type: string
      jsonPath: .spec.description
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Lets tenants find and fill in a Template that they may not read. The operator writes
          it.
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
                description: The Template, as namespace/name.
                type: string
              description:
                description: What the Template is for.
                type: string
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
                description: The Template's rules, with a digest for each namespace's name.
              parameters:
                description: The parameters that a new instance may set.
                items:
                  description: A parameter that instances may set.
                  properties:
                    name:
                      description: The parameter's name.
                      type: string
                    description:
                      type: string
                      description: What it is for.
                    type:
                      enum:
                      - string
                      - number
                      - bool
                      - array
                      - object
                      type: string
                      description: What a value must look like.
                    required:
                      description: Every instance must set it.
                      type: boolean
                    value:
                      description: The default, if the Template has it written out.
                      x-kubernetes-preserve-unknown-fields: true
                    sourced:
                      description: True if the default is read from the cluster.
                      type: boolean
                    enum:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                      description: The only values allowed.
                    pattern:
                      type: string
                      description: What a scalar value must match.
                  required:
                  - name
                  type: object
                type: array
              otherParameters:
                description: The parameters that only other revisions declare.
                items:
                  type: string
                type: array
              outputs:
                description: The names of the outputs' fields.
                items:
                  type: string
                type: array
            required:
            - template
            - description
            type: object
            description: What is public of the Template.
        required:
        - spec
        type: object
