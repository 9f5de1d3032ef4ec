# helm install ebb deploy/helm/ebb --namespace ebb --values deploy/helm/ebb/values-production.yaml
# docs/guides/operators/production.md says how to set up NATS and ClickHouse.
server:
  mode: production
  production:
    nats: tls://ebb@nats-0.nats:4222,tls://ebb@nats-1.nats:4222,tls://ebb@nats-2.nats:4222
    clickhouse: clickhouse://ledger@clickhouse:9000/ebb
    secretName: ebb-stores
    keys:
      natsPassword: nats.password
      natsCA: nats-ca.crt
      clickhousePassword: clickhouse.password
