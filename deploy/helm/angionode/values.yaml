image:
  # Build deploy/Dockerfile and push it to your own registry. There is no public image.
  repository: ""
  tag: "" # by default the chart's appVersion
  pullSecrets: []

# angionode.toml. `allow` is required. The chart sets host, port, http_port and data_dir itself.
settings: |
  log_format = "json"

# A Secret whose keys become variables: ANGIONODE_HTTP_PASSWORD, ANGIONODE_DATABASE and the like.
secretName: ""

# A kubernetes.io/tls Secret, mounted at /etc/angionode-tls. Both ports then speak TLS.
tlsSecretName: ""

service:
  # A LoadBalancer or NodePort keeps the senders' addresses, which `allow` needs.
  type: ClusterIP
  annotations: {}

storage:
  size: 50Gi
  className: ""
  existingClaim: ""

# Workers need ANGIONODE_DATABASE in the Secret, and storage that offers ReadWriteMany.
workers: 0

# For the node and for each worker. With the CUDA image, add nvidia.com/gpu: 1 to the limits.
resources:
  requests: {cpu: "2", memory: 1Gi}
  limits: {memory: 3Gi}
# "nvidia" on clusters where that is not the default runtime, such as k3s.
runtimeClassName: ""
nodeSelector: {}
tolerations: []
