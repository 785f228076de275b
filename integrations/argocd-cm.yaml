# Teaches Argo CD the health of Ray objects, and which fields Ray's autoscaler owns.
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
#
# The patch replaces the key resource.customizations. If you use it already, merge the two by hand.
data:
  resource.customizations: |
    "ray.io/*": &health
      health.lua: |
        local status, spec = obj.status or {}, obj.spec or {}
        if status.observedGeneration ~= obj.metadata.generation then
          return {status = "Progressing", message = "Waiting for the operator"}
        end

        local holds = {}
        for _, condition in ipairs(status.conditions or {}) do
          holds[condition.type] = condition.status == "True"
        end
        local health = "Progressing"
        if holds.Stalled or holds.RolledBack then
          health = "Degraded"
        elseif holds.Suspended or holds.RayClusterSuspended or (obj.kind == "RayCronJob" and spec.suspend) then
          health = "Suspended"
        elseif holds.Ready and not holds.UpgradeInProgress then
          health = "Healthy"
        end
        return {status = health, message = status.cause or ""}
    remora.ray.io/RayClusterPool: *health

  resource.customizations.ignoreDifferences.ray.io_RayCluster: |
    jqPathExpressions:
      - select(.spec.enableInTreeAutoscaling) | .spec.workerGroupSpecs[]?.replicas
      - select(.spec.enableInTreeAutoscaling) | .spec.workerGroupSpecs[]?.scaleStrategy
