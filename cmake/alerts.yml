# Prometheus rules for priorstream. docs/monitoring.md says what to do about each alert.
groups:
  - name: priorstream-windows
    rules:
      - record: model:priorstream_weight:increase1h
        expr: sum by (job, model) (increase(priorstream_weight_total[1h]))
      - record: model:priorstream_loss:mean1h
        expr: sum by (job, model) (increase(priorstream_loss_total[1h])) / (model:priorstream_weight:increase1h > 0)
      - record: model:priorstream_baseline_loss:mean1h
        expr: sum by (job, model) (increase(priorstream_baseline_loss_total[1h])) / (model:priorstream_weight:increase1h > 0)
      - record: model:priorstream_cold_starts:ratio1h
        expr: sum by (job, model) (increase(priorstream_cold_weight_total[1h])) / (model:priorstream_weight:increase1h > 0)
      - record: model:priorstream_coverage:ratio1h
        expr: >
          sum by (job, model) (increase(priorstream_covered_weight_total[1h]))
          / (sum by (job, model) (increase(priorstream_interval_weight_total[1h])) > 0)
      - record: model:priorstream_rows:increase1h
        expr: sum by (job, model) (increase(priorstream_rows_total[1h]))

  # Below 1,000 rows an hour, chance alone would set these off.
  - name: priorstream-models
    rules:
      - alert: PriorstreamWorseThanBaseline
        expr: >
          model:priorstream_loss:mean1h > 1.05 * model:priorstream_baseline_loss:mean1h
          and model:priorstream_rows:increase1h >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Model {{ $labels.model }} predicts worse than a guess that knows nothing of the user.
      - alert: PriorstreamLossJumped
        expr: >
          model:priorstream_loss:mean1h > 1.5 * quantile_over_time(0.5, model:priorstream_loss:mean1h[1d] offset 1h)
          and model:priorstream_rows:increase1h >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The loss of model {{ $labels.model }} is half as large again as over the last day.
      - alert: PriorstreamOverconfident
        expr: model:priorstream_coverage:ratio1h < 0.8 and model:priorstream_rows:increase1h >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The 90% intervals of model {{ $labels.model }} hold {{ $value | humanizePercentage }} of the labels.
      - alert: PriorstreamColdStarts
        expr: >
          model:priorstream_cold_starts:ratio1h
          > 0.2 + quantile_over_time(0.5, model:priorstream_cold_starts:ratio1h[1d] offset 1h)
          and model:priorstream_rows:increase1h >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the rows of model {{ $labels.model }} are from new users.'
      - alert: PriorstreamWildRows
        expr: >
          sum by (job, model) (increase(priorstream_wild_rows_total[1h])) / model:priorstream_rows:increase1h > 0.01
          and model:priorstream_rows:increase1h >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the rows of model {{ $labels.model }} lie far from all others.'
      - alert: PriorstreamNoRows
        expr: >
          model:priorstream_rows:increase1h == 0
          and quantile_over_time(0.1, model:priorstream_rows:increase1h[1d] offset 2h) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Model {{ $labels.model }} has learned nothing for an hour.

  - name: priorstream-servers
    rules:
      - alert: PriorstreamDown
        expr: up == 0 and on (job, instance) last_over_time(priorstream_write_failure[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The server {{ $labels.instance }} does not answer.
      - alert: PriorstreamRefusesChanges
        expr: priorstream_write_failure == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server {{ $labels.instance }} refuses changes, as on a full disk.
      - alert: PriorstreamRequestsFail
        expr: >
          sum by (job, instance) (rate(priorstream_requests_total{code!~"OK|NOT_FOUND"}[10m]))
          / sum by (job, instance) (rate(priorstream_requests_total[10m])) > 0.05
          unless on (job, instance) priorstream_kafka_restoring
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the requests to {{ $labels.instance }} are refused.'
      - alert: PriorstreamKafkaFallsBehind
        expr: priorstream_kafka_lag > 10000 and deriv(priorstream_kafka_lag[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.topic }} falls further and further behind.
