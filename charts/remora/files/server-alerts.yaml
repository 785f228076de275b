# Prometheus rules about history. The chart adds them to those of alerts.yaml when the server is on.
groups:
  - name: remora-history
    rules:
      - alert: RemoraServerIsDown
        expr: absent(remora_history_store_up)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No remora-server runs, or none is scraped. Jobs go on, but a cluster that ends now loses its logs.
      - alert: RemoraStoreIsFailing
        expr: min(remora_history_store_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: History cannot be stored. The volume is full, or the bucket is out of reach. The server's log has the error.
      - alert: RemoraStoreIsFull
        expr: sum(increase(remora_history_removed_bytes_total{reason="size"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: History is removed before its retention ends, to make room. Raise server.volume.size or server.maxSize.
      - alert: RemoraStoreIsSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(remora_history_write_seconds_bucket[10m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Writes of history take over 2.5 s, so the last lines of a cluster that ends may be lost.
      - alert: RemoraCannotReadLogs
        expr: sum by (namespace) (remora_history_unread_pods) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The logs of Ray pods in {{ $labels.namespace }} are not recorded. A NetworkPolicy may shut the server out.
      - alert: RemoraFlushesFail
        expr: sum(rate(remora_history_flushes_total{outcome="failed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods keep being deleted before the server has stored their last lines. The operator's log has the error.
