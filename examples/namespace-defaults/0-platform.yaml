apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
# The original of the pull secret. Put your registry's login in its place.
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: platform
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {}}'
