package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const oneTask = `import ray
ray.init()
assert ray.get(ray.remote(lambda: 42).remote()) == 42
`

const scriptPath = "/home/ray/job/job.py"

// clusterWithScript returns the spec of a head and a worker of one CPU each, with token auth.
func (e *benchEnv) clusterWithScript(script string) object {
	folder, file := path.Split(scriptPath)
	e.create(corePath(home, "configmaps"), object{"metadata": named("script"), "data": object{file: script}})
	container := rayContainer("3Gi")
	container["volumeMounts"] = []object{{"name": "script", "mountPath": folder}}
	spec := clusterSpec(1, object{
		"containers": []object{container}, "volumes": []object{{"name": "script", "configMap": named("script")}},
		"terminationGracePeriodSeconds": 1, // It only shortens the pause between runs.
	})
	spec["authOptions"] = object{"mode": "token"}
	return spec
}

// dashboard returns a client of a real head.
func (e *benchEnv) dashboard(cluster string) *ray.Client {
	var secret struct{ Data map[string][]byte }
	e.call(http.MethodGet, corePath(home, "secrets/"+cluster), nil, &secret)
	head := e.pods.find(func(pod *summary) bool { return isHead(pod) && belongsTo(cluster)(pod) })
	return ray.New(ray.Options{
		URL:      net.JoinHostPort(head.Status.PodIP, "8265"),
		Token:    func(context.Context) (string, error) { return string(secret.Data["auth_token"]), nil },
		Timeouts: ray.Timeouts{Request: 10 * time.Second},
	})
}

// complete runs the only job to its end, and calls the observers each time it looks.
func (e *benchEnv) complete(job object, observers ...func()) {
	e.create(rayPath(home, "rayjobs"), job)
	await("the job's end", func() bool {
		for _, observe := range observers {
			observe()
		}
		return e.jobs.count(hasEnded) == 1
	})
	if e.jobs.count(isComplete) == 0 {
		check(fmt.Errorf("RayJob %s failed", job["metadata"].(object)["name"]))
	}
}

// deleteJob returns once the only job and its pods are gone.
func (e *benchEnv) deleteJob(name string) {
	e.call(http.MethodDelete, rayPath(home, "rayjobs/"+name), nil, nil)
	await("the job to go", func() bool { return e.jobs.size()+e.pods.size() == 0 })
}

func hasEnded(job *summary) bool {
	return isComplete(job) || job.Status.JobDeploymentStatus == "Failed"
}
