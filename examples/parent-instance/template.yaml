# A parent: it renders one child instance for each name in a list.
apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata: {name: tenants, namespace: platform}
spec:
  sync: {mode: revert}
  parameters:
    - {name: namespaces, type: array, required: true}
  gotemplate: |
    {{- range .parameters.namespaces }}
    ---
    apiVersion: templates.v2.stakater.com/v2alpha1
    kind: TemplateInstance
    metadata: {name: defaults, namespace: {{ quote . }} }
    spec:
      templateRef: {name: namespace-defaults, namespace: platform}
    {{- end }}
  outputs:
    - name: children
      fromAll: {apiVersion: templates.v2.stakater.com/v2alpha1, kind: TemplateInstance}
      keyTemplate: "{.metadata.namespace}"
      fields:
        - {name: ready, jsonPath: "{.status.conditions[?(@.type=='Ready')].status}"}
