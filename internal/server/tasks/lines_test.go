package tasks

import (
	"encoding/json"
	"testing"
)

// Releases have stored these names, so a field may be added and none renamed.
func TestStoredLinesKeepTheirNames(t *testing.T) {
	for want, line := range map[string]any{
		`{"id":"a","try":1,"name":"b","internal":true,"ran":2,"ended":3,"failed":true,"node":"c","pid":4,` +
			`"errorType":"d","error":"e"}`: taskLine{
			ID: "a", Try: 1, Name: "b", Internal: true, Ran: 2, Ended: 3, Failed: true, Node: "c", PID: 4,
			ErrorType: "d", Error: "e",
		},
		`{"id":"a","class":"b","name":"c","session":"d","state":"e","time":1,"failed":true,"cause":"f"}`: stateLine{
			ID: "a", Class: "b", Name: "c", Session: "d", State: "e", Time: 1, Failed: true, Cause: "f",
		},
		`{"job":"a","submission":"b","ended":1}`: jobLine{Job: "a", Submission: "b", Ended: 1},
	} {
		text, err := json.Marshal(line)
		check(t, err)
		same(t, want, string(text))
	}
	same(t, events("tasks/", "actors/", "jobs", "nodes", "losses"),
		events(taskStreams, actorStreams, jobStream, nodeStream, lossStream))
}
