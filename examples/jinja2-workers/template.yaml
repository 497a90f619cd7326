apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: queue-workers
spec:
  parameters:
    - name: image
      required: true
    - name: brokerURL
      required: true
      pattern: ^amqps?://
    - name: queues
      description: The number of workers for each queue.
      type: object
      value: {default: 1}
  sync:
    mode: revert
  jinja2: |
    {%- for queue, replicas in parameters.queues | dictsort %}
    {%- set name = instance.name ~ "-" ~ queue %}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ name | quote }}
    spec:
      replicas: {{ replicas | int }}
      selector:
        matchLabels: {{ {"app": name} | to_json }}
      template:
        metadata:
          labels: {{ {"app": name} | to_json }}
        spec:
          containers:
            - name: worker
              image: {{ parameters.image | quote }}
              args: {{ ["--queue", queue, "--broker", parameters.brokerURL] | to_json }}
    {%- endfor %}
  outputs:
    - name: workers
      fromAll:
        apiVersion: apps/v1
        kind: Deployment
      keyTemplate: "{.metadata.name}"
      fields:
        - name: available
          jsonPath: "{.status.conditions[?(@.type=='Available')].status}"
