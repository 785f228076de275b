# Prometheus rules. The chart wraps them in a PrometheusRule with metrics.prometheusRule.enabled.
# Other controllers export some of these names too, hence the joins with remora_build_info.
groups:
  - name: remora-operator
    rules:
      - alert: RemoraHasNoLeader
        # Only the leader runs controllers, and so has this series.
        expr: absent(controller_runtime_max_concurrent_reconciles{controller="raycluster"} and on (job, instance) remora_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Remora operator is at work, or none is scraped. Running pods go on, but nothing is started, scaled or repaired.
      - alert: RemoraKeepsFailing
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total[10m]) and on (job, instance) remora_build_info) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing. Its log names the objects.
      - alert: RemoraCannotStoreStatus
        expr: sum by (crd) (rate(remora_status_not_stored_total[5m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The CRD {{ $labels.crd }} drops fields of the status, so new work does not start. Run remora crds --apply, and stop whatever applies KubeRay's CRDs.
      - alert: RemoraIsBehind
        expr: histogram_quantile(0.9, sum by (controller, le) (rate(workqueue_queue_duration_seconds_bucket[10m]) and on (job, instance) remora_build_info)) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects wait over 10 s for the {{ $labels.controller }} controller. Look for a low --qps, --reconcile-concurrency or CPU limit.
      - alert: RemoraCannotReachRay
        expr: |
          sum(rate(remora_ray_request_duration_seconds_count{outcome=~"unreachable|unauthorized|faulty"}[10m]))
            / sum(rate(remora_ray_request_duration_seconds_count[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most calls to Ray fail. A NetworkPolicy may shut the operator out.
  - name: remora-workloads
    rules:
      - alert: RayObjectStalled
        expr: max by (kind, namespace, name) (remora_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs help. kubectl get shows the cause."
      - alert: RayServiceDown
        # One that has not been ready of late is starting, or is Stalled.
        expr: |
          max by (namespace, name) (kuberay_service_condition_ready{condition="false"})
            and on (namespace, name) max_over_time(kuberay_service_condition_ready{condition="true"}[1d])
            unless on (namespace, name) remora_service_suspended
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: RayService {{ $labels.namespace }}/{{ $labels.name }} has stopped serving.
      - alert: RayServiceUpgradeIsSlow
        expr: max by (namespace, name) (kuberay_service_condition_upgrade_in_progress{condition="true"}) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: RayService {{ $labels.namespace }}/{{ $labels.name }} has held two clusters for two hours.
      - alert: RayClusterLacksWorkers
        expr: max by (namespace, name) (remora_cluster_workers{state="ready"}) < max by (namespace, name) (remora_cluster_workers{state="desired"})
        for: 30m
        labels: {severity: info}
        annotations:
          summary: RayCluster {{ $labels.namespace }}/{{ $labels.name }} has had fewer ready workers than it wants for 30 minutes.
      - alert: RayPoolQueueIsLong
        expr: max by (namespace, name) (remora_pool_waiting_jobs) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: RayClusterPool {{ $labels.namespace }}/{{ $labels.name }} has had waiting jobs for two hours. Its maxClusters may be too low.
