apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: shop
spec:
  sync:
    mode: revert
  gotemplate: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .instance.name | quote }}
    spec:
      selector:
        matchLabels:
          app: {{ .instance.name | quote }}
      template:
        metadata:
          labels:
            app: {{ .instance.name | quote }}
        spec:
          containers:
            - name: app
              image: registry.example.com/shop:1.0
