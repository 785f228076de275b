package view

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/remora-ray/remora/internal/model/history"
)

// FailureGroup is the failed tasks of one function that have the same exception.
type FailureGroup struct {
	// Failure is the first of them.
	history.Failure
	Count int
}

// workerOfTask is how Ray names the process in a traceback, which differs between equal exceptions.
var workerOfTask = regexp.MustCompile(`\(pid=\d+, ip=.*\)`)

// GroupFailures returns the groups with the most tasks first.
func GroupFailures(failures []history.Failure) (groups []FailureGroup) {
	places := map[[3]string]int{}
	for _, failure := range failures {
		key := [3]string{failure.Function, failure.Type, workerOfTask.ReplaceAllString(failure.Exception, "")}
		if _, known := places[key]; !known {
			places[key] = len(groups)
			groups = append(groups, FailureGroup{Failure: failure})
		}
		groups[places[key]].Count++
	}
	slices.SortStableFunc(groups, func(a, b FailureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}
