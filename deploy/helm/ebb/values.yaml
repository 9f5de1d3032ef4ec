# docs/guides/operators/kubernetes.md explains how to build the image, and what each mode runs.
image:
  repository: ebb
  tag: "" # the chart's appVersion if empty
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where Ebb's own pods run. Keep them off the GPU nodes if you can.
nodeSelector: {}
tolerations: []

server:
  # single: one pod with all the services, its own NATS, and ClickHouse beside it.
  # production: two of each service, on a NATS cluster and a ClickHouse server that you run.
  # external: nothing, since Ebb runs elsewhere and this release is only a bridge.
  mode: single
  # The text of a cluster.yaml. In production mode it is applied only to a new cluster.
  config: ""
  serviceType: ClusterIP
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  tls:
    # A Secret with tls.crt, tls.key and ca.crt. If empty, the chart makes one that lasts ten years.
    secretName: ""
    # More names for the certificate that the chart makes.
    extraNames: []

  single:
    storage: 20Gi # for the event log, and as much again for the ledger
    storageClassName: ""
    clickhouseImage: clickhouse/clickhouse-server:26.8.36.3
    clickhouseResources:
      requests: {cpu: 250m, memory: 1Gi}

  production:
    replicas: 2
    # Such as tls://ebb@nats-0.nats:4222,tls://ebb@nats-1.nats:4222,tls://ebb@nats-2.nats:4222
    nats: ""
    # Such as clickhouse://ledger@clickhouse:9000/ebb
    clickhouse: ""
    # A Secret, and the keys in it that hold each credential. Leave out those that you do not use.
    secretName: ""
    keys:
      natsPassword: ""
      natsCreds: ""
      natsCA: ""
      clickhousePassword: ""

  external:
    url: "" # such as https://ebb.example.com:7433
    # A Secret whose key "token" is from: ebb token create --bridge NAME
    secretName: ""
    # The key in that Secret of the authority to trust. If empty, the system's authorities are trusted.
    caKey: ""

bridge:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # More flags for ebb kube, such as --node-prefix=east- or --start-timeout=20m.
  extraArgs: []
  # Lets the bridge annotate nodes, which it needs only if cluster.yaml has node_templates.
  autoscaling: true
  # The priority of the pods that Ebb places. Keep it above that of any pod that could preempt them.
  priority: 1000000

  jobs:
    # For the pods of ebb submit --image. Give users no access to it, since it holds their jobs' variables.
    namespace: ebb-jobs
    createNamespace: true
    podSecurity: restricted
    # The default PodTemplate's spec, for volumes, tolerations and the like.
    podSpec: {}

  webhook:
    # In place of the bridge's Service, for a bridge that the API server reaches some other way.
    url: ""
    tls:
      # A Secret with tls.crt and tls.key. If empty, the chart makes one that lasts ten years.
      secretName: ""
      # With secretName, give the authority in PEM, or have cert-manager inject it through annotations.
      caBundle: ""
    annotations: {}
