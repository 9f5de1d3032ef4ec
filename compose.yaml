# A whole cluster on one machine, with pretend GPUs: docker compose up
# docs/guides/operators/install.md says how to use it, and where its secrets come from.
name: ebb

x-ebb: &ebb
  image: ebb:dev # built by the service secrets
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-probe: &probe
  interval: 5s
  timeout: 5s
  start_period: 2m

x-daemon: &daemon
  <<: *ebb
  restart: unless-stopped
  healthcheck:
    <<: *probe
    test: [CMD, wget, -qO-, "http://127.0.0.1:7434/readyz"]

x-telemetry: &telemetry
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  OTEL_METRICS_EXPORTER: none # Prometheus scrapes them, and must not get them twice

x-service-environment: &service-environment
  <<: *telemetry
  EBB_NATS: nats://ebb@nats-1:4222,nats://ebb@nats-2:4222,nats://ebb@nats-3:4222
  EBB_NATS_PASSWORD_FILE: /etc/ebb/secrets/nats.password
  EBB_CLICKHOUSE: http://ledger@clickhouse:8123/ebb
  EBB_CLICKHOUSE_PASSWORD_FILE: /etc/ebb/secrets/clickhouse.password
  EBB_MONITOR: 0.0.0.0:7434

x-service: &service
  <<: *daemon
  deploy: {replicas: 2}
  environment: *service-environment
  volumes: ["secrets:/etc/ebb/secrets:ro"]
  networks: [control]
  depends_on: # not on ClickHouse, without which jobs still run
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

x-gateway: &gateway
  <<: *service
  deploy: {replicas: 1}
  command: [serve, gateway, "--listen=0.0.0.0:7433", --insecure, --admin-token-file=/etc/ebb/admin/admin.token]
  environment:
    <<: *service-environment
    # For commands that are run with docker compose exec.
    EBB_SERVER: http://127.0.0.1:7433
    EBB_TOKEN_FILE: /etc/ebb/admin/admin.token
  volumes: ["secrets:/etc/ebb/secrets:ro", "admin:/etc/ebb/admin"]
  networks: [control, nodes]

x-client-environment: &client-environment
  EBB_SERVER: http://gateway-1:7433,http://gateway-2:7433
  EBB_INSECURE: "1"

# It runs apart from the agent, so that no job can read the admin's token.
x-node-token: &node-token
  <<: *ebb
  entrypoint: [ebb-node-token]
  environment:
    <<: *client-environment
    EBB_TOKEN_FILE: /etc/ebb/admin/admin.token
  networks: [nodes]
  depends_on:
    gateway-1: {condition: service_healthy}

x-node: &node
  <<: *daemon
  command:
    - agent
    - --fake-gpus=8
    - --data-dir=/var/lib/ebb/agent
    - --token-file=/var/lib/ebb/node.token
    - --default-user=ebb
    - --limits=none # a container cannot make cgroups
    - --container-runtime=none
    - --monitor=0.0.0.0:7434
  environment:
    <<: [*client-environment, *telemetry]
  networks: [nodes]

x-nats: &nats
  image: nats:2.15.3-alpine
  restart: unless-stopped
  networks: [control]
  depends_on:
    secrets: {condition: service_completed_successfully}
  healthcheck:
    <<: *probe
    test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]

services:
  secrets:
    <<: *ebb
    build: {context: ., dockerfile: deploy/Dockerfile}
    pull_policy: build
    entrypoint: [ebb-secrets]
    command: [/etc/ebb/secrets, "nats-1:6222", "nats-2:6222", "nats-3:6222"]
    volumes: ["secrets:/etc/ebb/secrets"]
    network_mode: none

  nats-1:
    <<: *nats
    command: [--config=/etc/nats/nats.conf, --name=nats-1]
    volumes: ["./deploy/nats/nats.conf:/etc/nats/nats.conf:ro", "secrets:/etc/nats/secrets:ro", "nats-1:/var/lib/nats"]
  nats-2:
    <<: *nats
    command: [--config=/etc/nats/nats.conf, --name=nats-2]
    volumes: ["./deploy/nats/nats.conf:/etc/nats/nats.conf:ro", "secrets:/etc/nats/secrets:ro", "nats-2:/var/lib/nats"]
  nats-3:
    <<: *nats
    command: [--config=/etc/nats/nats.conf, --name=nats-3]
    volumes: ["./deploy/nats/nats.conf:/etc/nats/nats.conf:ro", "secrets:/etc/nats/secrets:ro", "nats-3:/var/lib/nats"]

  clickhouse:
    image: clickhouse/clickhouse-server:26.8.36.3
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: ledger
      CLICKHOUSE_PASSWORD_FILE: /etc/ebb/secrets/clickhouse.password
    ulimits: {nofile: 262144}
    volumes: ["secrets:/etc/ebb/secrets:ro", "clickhouse:/var/lib/clickhouse"]
    networks: [control]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO-, "http://127.0.0.1:8123/ping"]

  gateway-1: {<<: *gateway, ports: ["127.0.0.1:7433:7433"]}
  gateway-2: {<<: *gateway, ports: ["127.0.0.1:7443:7433"]}
  placement: {<<: *service, command: [serve, placement]}
  demand-estimator: {<<: *service, command: [serve, demand-estimator]}
  quota-allocator: {<<: *service, command: [serve, quota-allocator]}
  preemption-cost: {<<: *service, command: [serve, preemption-cost]}
  billing: {<<: *service, command: [serve, billing]}
  ledger: {<<: *service, command: [serve, ledger]}

  node-1-token:
    <<: *node-token
    command: [node-1, /var/lib/ebb/node.token]
    volumes: ["admin:/etc/ebb/admin:ro", "node-1:/var/lib/ebb"]
  node-1:
    <<: *node
    hostname: node-1
    volumes: ["node-1:/var/lib/ebb"]
    depends_on:
      node-1-token: {condition: service_completed_successfully}
  node-2-token:
    <<: *node-token
    command: [node-2, /var/lib/ebb/node.token]
    volumes: ["admin:/etc/ebb/admin:ro", "node-2:/var/lib/ebb"]
  node-2:
    <<: *node
    hostname: node-2
    volumes: ["node-2:/var/lib/ebb"]
    depends_on:
      node-2-token: {condition: service_completed_successfully}

  collector: # its image has no program that could check its health
    image: otel/opentelemetry-collector:0.164.0
    restart: unless-stopped
    volumes: ["./deploy/collector/config.yaml:/etc/otelcol/config.yaml:ro"]
    networks: [control, nodes]

  jaeger:
    image: jaegertracing/jaeger:2.22.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]
    networks: [control]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO-, "http://127.0.0.1:13133/status"]

  prometheus:
    image: prom/prometheus:v3.15.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    networks: [control, nodes]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:13.2.4
    restart: unless-stopped
    environment: # anyone may look, and there is no account to log in to
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ebb.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    networks: [control]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

# Jobs run on nodes, which has neither NATS nor ClickHouse.
networks:
  control:
  nodes:

volumes:
  secrets:
  admin:
  nats-1:
  nats-2:
  nats-3:
  clickhouse:
  node-1:
  node-2:
  prometheus:
  grafana:
