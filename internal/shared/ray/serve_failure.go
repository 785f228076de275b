package ray

// Ray's words for a deployment's state, and for what led to it.
const (
	DeploymentHealthy = "HEALTHY"
	// TriggerHealthCheckFailed is the trigger of a deployment that has lost a running replica.
	TriggerHealthCheckFailed = "HEALTH_CHECK_FAILED"
	// TriggerStartupFailed is that of one whose new replicas failed several times in a row, while none ran.
	TriggerStartupFailed = "REPLICA_STARTUP_FAILED"
)

// Failed reports whether the application could not be built, or its replicas cannot start. The status
// alone does not tell. A replica that dies during a deploy makes it DEPLOY_FAILED, but is replaced.
// Replicas that cannot start make it only UNHEALTHY, if their deployment was growing from none.
func (a Application) Failed() bool {
	recovering := false
	for _, deployment := range a.Deployments {
		if deployment.Failed() {
			return a.Status == AppDeployFailed || a.Status == AppUnhealthy
		}
		recovering = recovering || deployment.Trigger == TriggerHealthCheckFailed
	}
	return a.Status == AppDeployFailed && !recovering
}

// FailedForGood reports whether Ray has also stopped trying. Ray 2.39 never does so for a replica.
func (a Application) FailedForGood() bool {
	trying := false
	for _, deployment := range a.Deployments {
		if deployment.Status == AppDeployFailed && deployment.Failed() && deployment.StartingReplicas == 0 {
			return a.Failed()
		}
		trying = trying || deployment.Failed()
	}
	return a.Failed() && !trying
}

// MayRecover reports whether each failed deployment still has a replica in its constructor, which Ray
// began before it stopped starting new ones. Ray takes the deployment up again if that replica runs.
// Ray 2.39 calls no deployment DEPLOY_FAILED, so its endless retries do not count.
func (a Application) MayRecover() bool {
	waiting := false
	for _, deployment := range a.Deployments {
		if !deployment.Failed() {
			continue
		}
		if deployment.Status != AppDeployFailed || deployment.InitializingReplicas == 0 {
			return false
		}
		waiting = true
	}
	return waiting
}

// Failed reports whether the deployment's replicas cannot start.
func (d Deployment) Failed() bool {
	return d.Status == AppDeployFailed && d.Trigger != TriggerHealthCheckFailed ||
		d.Status == AppUnhealthy && d.Trigger == TriggerStartupFailed
}

// HasRun reports whether a replica is known to run the deployment's present version.
func (d Deployment) HasRun() bool { return d.Status == DeploymentHealthy && d.RunningReplicas > 0 }
