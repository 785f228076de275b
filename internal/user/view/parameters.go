package view

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Parameters returns what sets a job apart in its sweep, as in "lr=0.1 seed=2".
func Parameters(job *rayv1.RayJob) string {
	var values map[string]string
	text := job.Annotations[rayv1.AnnotationParameters]
	if json.Unmarshal([]byte(text), &values) != nil {
		return text
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+"="+values[name])
	}
	return strings.Join(pairs, " ")
}
