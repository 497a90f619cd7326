apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: storefront
spec:
  sync: {mode: revert}
  parameters:
    - {name: greeting, value: Welcome}
  gotemplate: |
    apiVersion: v1
    kind: Service
    metadata:
      name: {{ .instance.name }}
    spec:
      type: LoadBalancer
      ports: [{port: 443}]
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: banner
    data:
      text: {{ .parameters.greeting | quote }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: receipts
  outputs:
    - name: entrance
      from: {apiVersion: v1, kind: Service, name: "{.instance.name}"}
      fields:
        - {name: address, jsonPath: "{.status.loadBalancer.ingress[*].ip}"}
---
apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: books
spec:
  templateRef: {name: storefront}
  parameters:
    - {name: greeting, value: New titles every Friday}
