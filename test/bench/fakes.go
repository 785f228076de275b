package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// runKubelets gives every pod an address of this host's, and reports it running and ready.
func (e *benchEnv) runKubelets() { e.reportPods(readyAt) }

func readyAt(ip string) object {
	return object{
		"phase": "Running", "podIP": ip, "podIPs": []object{{"ip": ip}},
		"conditions": []object{{"type": "Ready", "status": "True"}},
	}
}

func (e *benchEnv) reportPods(statusAt func(ip string) object) {
	slots := make(chan struct{}, 8)
	n := 0
	for pod := range e.pods.added {
		n++
		ip := fmt.Sprintf("10.244.%d.%d", n/250, n%250+2)
		slots <- struct{}{}
		go func() {
			statusPath := corePath(pod.Metadata.Namespace, "pods/"+pod.Metadata.Name+"/status")
			e.call(http.MethodPatch, statusPath, object{"status": statusAt(ip)}, nil)
			<-slots
		}()
	}
}

// fakeRay is every cluster's dashboard at once. Its maps are keyed by submission ID.
type fakeRay struct {
	submitted, finished sync.Map // To milliseconds since the epoch.
	metadata, hung      sync.Map
	calls               atomic.Int64
	// garbage, if set, is the answer to every call.
	garbage atomic.Pointer[[]byte]
}

func startFakeRay() *fakeRay {
	ray := &fakeRay{}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/gcs_healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "success") })
	routes.HandleFunc("GET /api/version", func(w http.ResponseWriter, r *http.Request) {
		// This is the call by which Remora learns that a cluster is closed. Other operators may have no token.
		if r.Header.Get("X-Ray-Authorization") == "" {
			http.Error(w, "Unauthorized: Missing authentication token", http.StatusUnauthorized)
			return
		}
		reply(w, object{"version": "4", "ray_version": rayVersion, "session_name": "session_1"})
	})
	routes.HandleFunc("POST /api/jobs/{$}", ray.submit)
	routes.HandleFunc("GET /api/jobs/{id}", ray.describe)
	routes.HandleFunc("GET /api/v0/jobs", ray.listUnfinished)
	counted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ray.calls.Add(1)
		if garbage := ray.garbage.Load(); garbage != nil {
			_, _ = w.Write(*garbage) // The operator may have hung up.
			return
		}
		routes.ServeHTTP(w, r)
	})
	// Every address, but of a network that holds only this cluster.
	go func() { check(http.ListenAndServe(":8265", counted)) }()
	return ray
}

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // The operator may have hung up.
}

func (ray *fakeRay) submit(w http.ResponseWriter, r *http.Request) {
	var job struct {
		ID       string `json:"submission_id"`
		Metadata object `json:"metadata"`
	}
	check(json.NewDecoder(r.Body).Decode(&job))
	ray.metadata.LoadOrStore(job.ID, job.Metadata)
	if _, exists := ray.submitted.LoadOrStore(job.ID, time.Now().UnixMilli()); exists {
		http.Error(w, "Job with submission_id "+job.ID+" already exists. Please use a different submission_id.",
			http.StatusInternalServerError)
		return
	}
	reply(w, object{"submission_id": job.ID, "job_id": job.ID})
}

// listUnfinished does not tell clusters apart, so it suits only a scenario with one.
func (ray *fakeRay) listUnfinished(w http.ResponseWriter, _ *http.Request) {
	jobs := []object{}
	for id := range ray.submitted.Range {
		if _, done := ray.finished.Load(id); !done {
			jobs = append(jobs, object{"submission_id": id, "status": "RUNNING"})
		}
	}
	reply(w, object{"data": object{"result": object{"result": jobs}}})
}

func (ray *fakeRay) describe(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if _, hung := ray.hung.Load(id); hung {
		<-r.Context().Done()
		return
	}
	start, known := ray.submitted.Load(id)
	if !known {
		http.Error(w, "Job "+id+" does not exist", http.StatusNotFound)
		return
	}
	job := object{
		"type": "SUBMISSION", "submission_id": id, "entrypoint": "true", "status": "RUNNING", "start_time": start,
	}
	job["metadata"], _ = ray.metadata.Load(id)
	if end, done := ray.finished.Load(id); done {
		job["status"], job["end_time"] = "SUCCEEDED", end
	}
	reply(w, job)
}
