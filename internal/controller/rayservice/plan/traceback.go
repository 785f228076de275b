package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// This file finds, in Ray's long messages about failed applications, the line that a user needs.

// describeFirstApplication describes the first application that matches, with the error of one of its
// deployments, as an application's own message only points there. detail is that error in full.
func (m member) describeFirstApplication(matches func(name string, app ray.Application) bool) (summary, detail string) {
	applications := m.cluster.Serve.Applications
	for _, name := range slices.Sorted(maps.Keys(applications)) {
		application := applications[name]
		if !matches(name, application) {
			continue
		}
		summary, detail = fmt.Sprintf("application %s is %s", name, application.Status), application.Message
		if name := deploymentToQuote(application); name != "" {
			summary, detail = summary+": deployment "+name, application.Deployments[name].Message
		}
		detail = strings.TrimSpace(m.config.redactor()(detail))
		if detail != "" {
			summary += ": " + exceptionIn(detail)
		}
		return summary, detail
	}
	return "", ""
}

// deploymentToQuote names the deployment whose message best explains an application's state, if any.
func deploymentToQuote(application ray.Application) (best string) {
	for _, name := range slices.Sorted(maps.Keys(application.Deployments)) {
		switch deployment := application.Deployments[name]; {
		case deployment.Message == "":
		case deployment.Failed():
			return name
		case best == "" && (application.Message == "" || deployment.Status == application.Status):
			best = name
		}
	}
	return best
}

// lastFrame matches a Python traceback up to its exception, which may take several lines.
var lastFrame = regexp.MustCompile(`(?s)^.*\n  File "[^\n]*\n(?:[ \t][^\n]*\n)*`)

// exceptionIn returns the exception that ends a traceback, in one line. Of another text, it is the last line.
func exceptionIn(text string) string {
	const room = maxCause * 3 / 4
	frames := lastFrame.FindString(text)
	if frames == "" {
		return lastLine(text)
	}
	return oneLine(clipMiddle(text[len(frames):], room))
}

// lastLine returns the end of a message, which is where it says what went wrong.
func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// clipMiddle keeps a message's start, which says what failed, and its end, which says why.
func clipMiddle(text string, limit int) string {
	const gap = "\n...\n"
	if len(text) <= limit {
		return text
	}
	start := limit / 4
	return strings.ToValidUTF8(text[:start]+gap+text[len(text)-(limit-start-len(gap)):], "")
}
