image: valkey/valkey:8
maxMemory: 64mb
podLabels: {}
