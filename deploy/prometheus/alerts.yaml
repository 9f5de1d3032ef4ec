# Alerts for a cluster whose processes are scraped under the job name "ebb".
# docs/guides/runbooks/alerts.md says what to do about each.
groups:
  - name: ebb-services
    rules:
      - alert: EbbProcessDown
        expr: up{job="ebb"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: EbbNoPlacement
        expr: absent(ebb_part_state{job="ebb", part="placement", state="leader"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Nobody leads placement, so no job starts and nodes' leases are running out"}
      - alert: EbbNoGateway
        expr: absent(ebb_part_state{job="ebb", part="api", state="serving"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No gateway serves, so there is no API and nodes' leases are running out"}
      - alert: EbbNoLeader
        expr: |
          max by (part) (max_over_time(ebb_part_state{job="ebb", part!="placement", state="leader"}[1d])) == 1
          unless max by (part) (ebb_part_state{job="ebb", state="leader"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Nobody leads {{ $labels.part }}"}
      - alert: EbbNotReady
        expr: max by (instance, part) (ebb_part_state{job="ebb", state=~"starting|cut off"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.part }} on {{ $labels.instance }} is not ready"}
      - alert: EbbLagging
        expr: ebb_log_lag_seconds{job="ebb"} > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.part }} on {{ $labels.instance }} is {{ $value | humanizeDuration }} behind the log"}
      - alert: EbbSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(ebb_commit_duration_seconds_bucket{job="ebb", part="placement"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Placement's commits are slow"}
      - alert: EbbLogFilling
        expr: min(ebb_log_room_bytes{job="ebb"}) < 4 * max(ebb_log_reserve_bytes{job="ebb"})
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The log's store has {{ $value | humanize1024 }}B of room left"}
      - alert: EbbLogFull
        expr: min(ebb_log_room_bytes{job="ebb"}) < max(ebb_log_reserve_bytes{job="ebb"})
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The log's store is nearly full, and submissions are refused"}
      - alert: EbbClockSkew
        expr: ebb_clock_skew_seconds{job="ebb"} > 2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The clock of {{ $labels.instance }} or of NATS is wrong by {{ $value | humanizeDuration }}"}
      - alert: EbbOverloaded
        expr: sum by (part) (rate(ebb_inbox_put_offs_total{job="ebb"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.part }} is putting commands off"}
      - alert: EbbCallsFailing
        expr: |
          sum(rate(ebb_api_calls_total{job="ebb", code=~"Unknown|Internal|Unavailable|DataLoss"}[5m]))
          / sum(rate(ebb_api_calls_total{job="ebb"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of calls fail through no fault of their callers"}

  - name: ebb-cluster
    rules:
      - alert: EbbNodesOut
        expr: sum by (pool) (max by (pool, state) (ebb_nodes{job="ebb", state=~"unavailable|lost"})) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} nodes of pool {{ $labels.pool }} are out, and were not drained"}
      - alert: EbbNodeFailsJobs
        expr: sum by (pool) (increase(ebb_suspicions_confirmed_total{job="ebb"}[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "Jobs fail at once on a node of pool {{ $labels.pool }}, and run well elsewhere"}
      - alert: EbbOwnersWaiting
        expr: max by (pool) (ebb_queue_longest_wait_seconds{job="ebb", class="hp"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An hp job has waited over half an hour for pool {{ $labels.pool }}"}
      - alert: EbbGuaranteesBreaking
        expr: |
          sum by (pool) (increase(ebb_guarantees_broken_total{job="ebb"}[1h])) >= 3
          and sum by (pool) (increase(ebb_guarantees_broken_total{job="ebb"}[1h]))
            > 0.1 * sum by (pool) (increase(ebb_attempts_ended_total{job="ebb", class="spot"}[1h]))
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of pool {{ $labels.pool }}'s spot attempts lose their guarantee"}
      - alert: EbbQuotaExpired
        expr: max by (pool) (ebb_spot_quota_expired{job="ebb"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The spot quota of pool {{ $labels.pool }} has expired"}
      - alert: EbbDeliveriesStuck
        expr: max by (kind) (ebb_deliveries_longest_wait_seconds{job="ebb"}) > 900 or max by (kind) (ebb_destinations_disabled{job="ebb"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.kind }} destination is taking nothing"}
      - alert: EbbDeliveriesFailed
        expr: max by (kind) (ebb_deliveries_failed{job="ebb"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} {{ $labels.kind }} deliveries have been given up"}
