package raytest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// Actor is an entry in Ray's list of actors.
type Actor struct{ Class, Namespace, State string }

// Usage is what runs in a cluster beside its submitted jobs and Serve applications.
type Usage struct {
	Drivers int
	// LastDriverEnd is in seconds since 1970.
	LastDriverEnd float64
	Actors        []Actor
	// Tasks are the names of running tasks.
	Tasks []string
}

// SetUsage replaces what runs.
func (d *Dashboard) SetUsage(usage Usage) { d.change(func() { d.usage = usage }) }

func (d *Dashboard) routeActivity() {
	d.routes.HandleFunc("GET /api/component_activities", func(w http.ResponseWriter, _ *http.Request) {
		usage, state := read(d, func() Usage { return d.usage }), "INACTIVE"
		if usage.Drivers > 0 {
			state = "ACTIVE"
		}
		replyJSON(w, object{
			"driver": object{"is_active": state, "reason": nil, "last_activity_at": usage.LastDriverEnd},
		})
	})
	d.routes.HandleFunc("GET /api/v0/{resource}", func(w http.ResponseWriter, r *http.Request) {
		all, query := read(d, func() []object { return d.state(r.PathValue("resource")) }), r.URL.Query()
		found := append([]object{}, all...)
		for i, key := range query["filter_keys"] {
			found = slices.DeleteFunc(found, func(entry object) bool {
				return (fmt.Sprint(entry[key]) == query["filter_values"][i]) != (query["filter_predicates"][i] == "=")
			})
		}
		limit, _ := strconv.Atoi(query.Get("limit"))
		page := object{"total": len(all), "result": found[:min(limit, len(found))], "warnings": nil}
		replyJSON(w, object{"result": true, "data": object{"result": page}})
	})
}

func (d *Dashboard) state(resource string) (entries []object) {
	switch resource {
	case "jobs":
		for _, id := range slices.Sorted(maps.Keys(d.jobs)) {
			entries = append(entries, object{"submission_id": id, "job_id": nil, "status": d.jobs[id].Status})
		}
	case "actors":
		for _, actor := range d.usage.Actors {
			entries = append(entries, object{
				"class_name": actor.Class, "ray_namespace": actor.Namespace, "state": actor.State,
			})
		}
	case "tasks":
		for _, name := range d.usage.Tasks {
			entries = append(entries, object{"name": name, "type": "NORMAL_TASK", "state": "RUNNING"})
		}
	}
	return entries
}
