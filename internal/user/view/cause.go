package view

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A Cause is the first thing that blocks an object, or why it failed. The zero value is no cause.
type Cause struct {
	// Reason is that of the condition that reports it, if one does.
	Reason string
	// Text is for people.
	Text string
}

// CauseOf returns the cause that an object's own status gives. Inspection.Diagnose looks further.
func CauseOf(object client.Object) Cause {
	summary, conditions := Summarize(object), fieldsOf(object).conditions
	source := meta.FindStatusCondition(conditions, rayv1.ConditionStalled)
	if source == nil || source.Status != metav1.ConditionTrue {
		source = meta.FindStatusCondition(conditions, rayv1.ConditionReady)
	}
	switch {
	case summary.Cause == "", source == nil, summary.State == stateUnreadable:
		return Cause{Text: summary.Cause}
	// A service's Ready is about its endpoints, whatever else it waits for.
	case summary.Kind == Service && source.Type == rayv1.ConditionReady:
		return Cause{Text: summary.Cause}
	// A cluster's status.cause is whole. That of the other kinds may be cut to fit a column.
	case summary.Kind == Cluster, source.Message == "", source.Message == summary.Cause:
		return Cause{Reason: source.Reason, Text: summary.Cause}
	}
	return Cause{Reason: source.Reason, Text: Headline(source.Message)}
}

var quotedReason = regexp.MustCompile(`\b([A-Z]\w+): `)

// reasons returns the cause's own reason, and those that it passes on. A job or a service quotes the
// cause of its cluster, which has the form "Reason: message".
func (c Cause) reasons() []string {
	reasons := []string{c.Reason}
	for _, match := range quotedReason.FindAllStringSubmatch(c.Text, -1) {
		reasons = append(reasons, match[1])
	}
	return reasons
}

// Headline returns the first line of a message, without Ray's heading for the lines that follow it.
func Headline(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line, _, _ = strings.Cut(line, ", last available logs")
	return line
}
