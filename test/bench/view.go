package main

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// summary is all that the scenarios read of an object.
type summary struct {
	Metadata struct {
		Namespace, Name, ResourceVersion string
		Labels                           struct {
			Cluster  string `json:"ray.io/cluster"`
			NodeType string `json:"ray.io/node-type"`
		}
	}
	Status struct {
		State, JobStatus, JobDeploymentStatus, JobID, RayClusterName, Phase, PodIP string
		Conditions                                                                 []condition
	}
}

type condition struct{ Type, Status string }

// A view holds the latest summary of each object of one kind. No scenario uses a name in two namespaces.
type view struct {
	// added gets each new object.
	added chan *summary

	mu      sync.Mutex
	objects map[string]*summary
}

func (e *benchEnv) watch(query string) *view {
	v := &view{added: make(chan *summary, 100_000), objects: map[string]*summary{}}
	go func() {
		for version := ""; ; time.Sleep(200 * time.Millisecond) {
			version = v.follow(e.open(http.MethodGet, query+"watch=1&resourceVersion="+version, nil), version)
		}
	}()
	return v
}

// follow returns the version to go on from, which is empty if the watch must start over.
func (v *view) follow(stream io.ReadCloser, version string) string {
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   string
			Object *summary
		}
		// An error's Status has a status that is no object, and so does not decode.
		if err := events.Decode(&event); event.Type == "ERROR" {
			return ""
		} else if err != nil {
			return version
		}
		v.apply(event.Type, event.Object)
		version = event.Object.Metadata.ResourceVersion
	}
}

func (v *view) apply(event string, o *summary) {
	v.mu.Lock()
	defer v.mu.Unlock()
	name := o.Metadata.Name
	if event == "DELETED" {
		delete(v.objects, name)
		return
	}
	if v.objects[name] == nil {
		v.added <- o
	}
	v.objects[name] = o
}

func (v *view) size() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.objects)
}

func (v *view) count(match func(*summary) bool) (n int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, o := range v.objects {
		if match(o) {
			n++
		}
	}
	return n
}

// find returns any object that matches, or nil.
func (v *view) find(match func(*summary) bool) *summary {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, o := range v.objects {
		if match(o) {
			return o
		}
	}
	return nil
}

func isHead(pod *summary) bool { return pod.Metadata.Labels.NodeType == "head" }

func isReadyPod(pod *summary) bool {
	return slices.Contains(pod.Status.Conditions, condition{"Ready", "True"})
}

func isReady(cluster *summary) bool { return cluster.Status.State == "ready" }
func isRunning(job *summary) bool   { return job.Status.JobStatus == "RUNNING" }
func isComplete(job *summary) bool  { return job.Status.JobDeploymentStatus == "Complete" }

func belongsTo(cluster string) func(*summary) bool {
	return func(pod *summary) bool { return pod.Metadata.Labels.Cluster == cluster }
}
