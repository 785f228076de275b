package main

import (
	"fmt"
	"net/http"
	"time"
)

// floorPods is how many pods are created directly, to learn what the API server itself can do.
const floorPods = 2_000

// burst has clusters arrive at once, and their pods become ready when all exist. Then it restarts the operator.
func burst(e *benchEnv, clusters, podsEach int) {
	o, pods, reportControlPlane := e.startOperator(), clusters*podsEach, meterControlPlane()
	start := time.Now()
	go e.createClusters(clusters, podsEach)
	growth := []sample{{megabytes: o.peakMegabytes()}}
	for tenth := 1; tenth <= 10; tenth++ {
		await("more pods", func() bool { return e.pods.size() >= pods*tenth/10 })
		growth = append(growth,
			sample{pods * tenth / 10, time.Since(start).Seconds(), o.cpuSeconds(), o.peakMegabytes()})
	}
	created := time.Since(start).Seconds()
	plot(e.plotFile, growth)

	go e.runKubelets()
	await("all clusters to be ready", func() bool { return e.clusters.count(isReady) == clusters })
	time.Sleep(3 * time.Second)
	traffic := e.traffic()
	report("operator_writes_per_pod", traffic.writes/float64(pods))
	traffic.explain()
	reportControlPlane()
	report("operator_cpu_s", o.cpuSeconds())
	report("operator_peak_mb", o.peakMegabytes())

	floor := e.floor() * float64(pods) / floorPods
	report("pods_created_s", created)
	report("floor_s", floor)
	report("times_floor", created/floor)
	restart(e, o)
}

func (e *benchEnv) createClusters(clusters, podsEach int) {
	parallel(clusters, func(i int) {
		e.create(rayPath(e.namespaceOf(i), "rayclusters"), cluster(fmt.Sprint("c", i), podsEach-1))
	})
}

// floor returns the seconds that the API server needs for pods like the operator's.
func (e *benchEnv) floor() float64 {
	var workers struct{ Items []struct{ Spec object } }
	e.call(http.MethodGet, corePath(home, "pods")+"?labelSelector=ray.io/node-type=worker&limit=1", nil, &workers)
	start := time.Now()
	parallel(floorPods, func(i int) {
		e.create(corePath(e.namespaceOf(i), "pods"),
			object{"metadata": object{"generateName": "floor-"}, "spec": workers.Items[0].Spec})
	})
	return time.Since(start).Seconds()
}

// bystander measures how long a one-pod cluster waits while a neighbour grows to 2,000 workers.
func bystander(e *benchEnv) {
	e.startOperator()
	e.create(rayPath(home, "rayclusters"), cluster("big", 2_000))
	await("the big cluster to start", func() bool { return e.pods.size() > 20 })
	report("bystander_wait_s", e.timeToHead("small"))
}

// timeToHead creates a cluster, and returns the seconds until it has its head.
func (e *benchEnv) timeToHead(name string) float64 {
	start := time.Now()
	e.create(rayPath(home, "rayclusters"), cluster(name, 0))
	await("the head of "+name, func() bool { return e.pods.count(belongsTo(name)) == 1 })
	return time.Since(start).Seconds()
}
