apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: public-app
spec:
  parameters:
    - name: image
      required: true
      pattern: '^[\w./:@-]+$'
    - name: port
      type: number
      value: 8080
    - name: replicas
      description: The number to start with. After that an autoscaler may change it.
      type: number
      value: 2
  sync:
    mode: revert
    ignoreFields:
      - spec.replicas
  gotemplate: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .instance.name | quote }}
    spec:
      replicas: {{ .parameters.replicas | int }}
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
              image: {{ .parameters.image | quote }}
              ports:
                - name: http
                  containerPort: {{ .parameters.port | int }}
    ---
    apiVersion: v1
    kind: Service
    metadata:
      name: {{ .instance.name | quote }}
    spec:
      type: LoadBalancer
      selector:
        app: {{ .instance.name | quote }}
      ports:
        - port: 80
          targetPort: http
  outputs:
    - name: service
      from:
        apiVersion: v1
        kind: Service
        name: "{.instance.name}"
      fields:
        - name: addresses
          jsonPath: "{.status.loadBalancer.ingress[*].ip}"
        - name: nodePort
          jsonPath: "{.spec.ports[0].nodePort}"
