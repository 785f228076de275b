package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// traffic counts the operator's finished API requests. Leases and watches are left out: a watch
// ends when the API server says so.
type traffic struct {
	requests, writes float64
	// byKind has the writes, under keys such as "create pods".
	byKind map[string]int
}

// auditEntry is a stage of a ServiceAccount's request. Kubernetes' own controllers have none.
type auditEntry struct {
	Stage, Verb    string
	ObjectRef      struct{ Resource, Subresource string }
	ResponseStatus struct{ Code int }
}

func (e *benchEnv) eachAudited(visit func(auditEntry)) {
	// The API server rotates the log.
	for _, file := range must(filepath.Glob(filepath.Join(e.dir, "log", "audit*.jsonl"))) {
		for line := range bytes.Lines(must(os.ReadFile(file))) {
			var entry auditEntry
			if json.Unmarshal(line, &entry) == nil {
				visit(entry)
			}
		}
	}
}

// watches counts those that are open.
func (e *benchEnv) watches() (open float64) {
	e.eachAudited(func(entry auditEntry) {
		if entry.Verb == "watch" {
			open += map[string]float64{"ResponseStarted": 1, "ResponseComplete": -1}[entry.Stage]
		}
	})
	return open
}

func (e *benchEnv) traffic() traffic {
	t := traffic{byKind: map[string]int{}}
	e.eachAudited(t.add)
	return t
}

func (t *traffic) add(entry auditEntry) {
	if entry.Stage != "ResponseComplete" || entry.Verb == "watch" || entry.ObjectRef.Resource == "leases" {
		return
	}
	t.requests++
	if entry.Verb != "get" && entry.Verb != "list" {
		t.writes++
		resource := path.Join(entry.ObjectRef.Resource, entry.ObjectRef.Subresource)
		t.byKind[fmt.Sprintf("%s %s (%d)", entry.Verb, resource, entry.ResponseStatus.Code)]++
	}
}

// explain prints what the writes were, as comments.
func (t *traffic) explain() {
	for _, kind := range slices.Sorted(maps.Keys(t.byKind)) {
		fmt.Printf("#   %d x %s\n", t.byKind[kind], kind)
	}
}
