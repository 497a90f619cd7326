apiVersion: v1
kind: ConfigMap
metadata:
  name: broker
data:
  url: amqp://broker.messaging:5672
---
apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: billing
spec:
  templateRef:
    name: queue-workers
  parameters:
    - name: image
      value: registry.example.com/billing:1.9.0
    - name: brokerURL
      valueFrom:
        configMapKeyRef:
          name: broker
          key: url
    - name: queues
      value:
        invoices: 3
        reminders: 1
