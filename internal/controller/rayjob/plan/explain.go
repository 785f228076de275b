package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/model/yamljson"
)

// maxException leaves room in the cause for the reason and the exit code.
const maxException = 200

const memoryLimitField = ".template.spec.containers[0].resources.limits.memory"

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// exceptionLine is the line that ends a traceback, such as "ray.exceptions.RayTaskError(KeyError): 'a'".
	exceptionLine = regexp.MustCompile(`^([A-Za-z_][\w.]*)(\(\w+\))?(: .*|:)?$`)
	exceptionName = regexp.MustCompile(`(Error|Exception|Interrupt)$`)
	// exceptionSummary is explain's line for an exception that has a text.
	exceptionSummary = regexp.MustCompile(`^([\w.()]+):.*( \(exit code -?\d+\))$`)
	tracebackFrame   = regexp.MustCompile(`^ +File ".*", line \d+`)
	// Ray's report of a kill is longer than the ten lines that it keeps, so its last line counts too.
	memoryKill = regexp.MustCompile(`due to the node running low on memory|RAY_memory_usage_threshold`)
	memoryNode = regexp.MustCompile(`Memory on the node \(IP: ([^,]+),`)
	lostWorker = regexp.MustCompile(
		`^ray\.exceptions\.(WorkerCrashed|ActorDied|RayActor|NodeDied)Error|^Job supervisor actor died`)
)

// explain puts a line that says what went wrong before Ray's message of a failure, whose own first
// line has only the exit code.
func (in *inputs) explain(message string) string {
	jobInRay, output := in.Ray.Job, colour.ReplaceAllString(message, "")
	if jobInRay == nil {
		return message
	}
	line := cmp.Or(lastErrorLine(output), lastErrorLine(colour.ReplaceAllString(in.mask(in.Ray.Log), "")))
	killed := findPod(in.trackedPods, in.wasKilledForMemory)
	var summary string
	switch code := jobInRay.ExitCode; {
	case memoryKill.MatchString(line):
		pod := in.podAt(nodeOfKill(in.Ray.Log + output))
		summary = raystatus.PhraseOutOfMemory + "Ray killed a task" + in.memoryAdvice(pod)
	case code != nil && (*code == 137 || *code == -9):
		advice := in.memoryAdvice(in.podAt(driverAddress(jobInRay)))
		summary = fmt.Sprintf("%s %d), most often for want of memory%s", raystatus.PhraseKilled, *code, advice)
	case killed != nil && (lostWorker.MatchString(line) || lostWorker.MatchString(output)):
		summary = raystatus.PhraseOutOfMemory + "the kernel killed Ray" + in.memoryAdvice(killed)
	case line == "" || code == nil:
		return message
	default:
		summary = fmt.Sprintf("%s (exit code %d)", raystatus.Clip(line, maxException), *code)
	}
	return summary + "\n" + message
}

// lastErrorLine returns the last line that names a Python exception or a kill for memory.
func lastErrorLine(output string) (last string) {
	inTraceback := false
	for line := range strings.Lines(output) {
		line = strings.TrimRight(line, " \r\n")
		match := exceptionLine.FindStringSubmatch(line)
		if memoryKill.MatchString(line) || match != nil && (inTraceback || exceptionName.MatchString(match[1])) {
			last = line
		}
		inTraceback = tracebackFrame.MatchString(line) || inTraceback && strings.HasPrefix(line, " ")
	}
	return last
}

func nodeOfKill(output string) (address string) {
	for _, match := range memoryNode.FindAllStringSubmatch(output, -1) {
		address = match[1]
	}
	return address
}

func (in *inputs) podAt(address string) *corev1.Pod {
	return findPod(in.trackedPods, func(pod *corev1.Pod) bool { return address != "" && pod.Status.PodIP == address })
}

// wasKilledForMemory reports whether the kernel has killed a pod's Ray container during this attempt.
func (in *inputs) wasKilledForMemory(pod *corev1.Pod) bool {
	killed := func(end *corev1.ContainerStateTerminated) bool {
		return end != nil && end.Reason == "OOMKilled" && !end.FinishedAt.Before(in.draft.StartTime)
	}
	return killed(mainStatus(pod).State.Terminated) || killed(mainStatus(pod).LastTerminationState.Terminated)
}

// explainHeadLoss says so if the head ran out of memory.
func (in *inputs) explainHeadLoss(message string) string {
	for _, head := range []*corev1.Pod{in.EndedHead, in.head()} {
		if head != nil && in.wasKilledForMemory(head) {
			summary := raystatus.PhraseOutOfMemory + "the kernel killed Ray (OOMKilled)" + in.memoryAdvice(head)
			return summary + "\n" + message
		}
	}
	return message
}

// memoryAdvice names a pod's memory limit and the field that sets it. The pod may be unknown.
func (in *inputs) memoryAdvice(pod *corev1.Pod) string {
	if in.Cluster == nil {
		return ""
	}
	groups := rayspec.Groups(&in.Cluster.Spec)
	i := slices.IndexFunc(groups, func(group rayspec.Group) bool {
		return len(groups) == 1 || pod != nil && group.IsHead == raypod.IsHead(pod) &&
			(group.IsHead || group.Name == pod.Labels[rayv1.LabelGroup])
	})
	if i < 0 {
		var limits []string
		for _, group := range groups {
			limits = append(limits, group.Name+" "+memoryLimit(group))
		}
		return "; raise resources.limits.memory of its group (limits: " + strings.Join(limits, ", ") + ")"
	}
	where, path := raystatus.PhraseOnHead, "headGroupSpec"
	if i > 0 {
		where, path = raystatus.PhraseOnWorker+" of "+groups[i].Name, fmt.Sprintf("workerGroupSpecs[%d]", i-1)
	}
	if in.ownCluster != nil {
		path = "spec.rayClusterSpec." + path + memoryLimitField
	} else {
		path = "spec." + path + memoryLimitField + " of RayCluster " + in.Cluster.Name
	}
	return fmt.Sprintf(" %s (memory limit: %s); raise %s", where, memoryLimit(groups[i]), path)
}

func memoryLimit(group rayspec.Group) string {
	if limit, set := group.Ray().Resources.Limits[corev1.ResourceMemory]; set {
		return limit.String()
	}
	return "none"
}

// mask hides the secrets that can be recognised in what the job has printed.
func (in *inputs) mask(output string) string {
	variables := map[string][]string{}
	var runtimeEnv struct {
		Variables map[string]string `json:"env_vars"`
	}
	text, err := yamljson.Object(in.job.Spec.RuntimeEnvYAML)
	if err == nil && json.Unmarshal(text, &runtimeEnv) == nil {
		for name, value := range runtimeEnv.Variables {
			variables[name] = []string{value}
		}
	}
	if in.Cluster != nil {
		for _, group := range rayspec.Groups(&in.Cluster.Spec) {
			for _, env := range group.Ray().Env {
				variables[env.Name] = append(variables[env.Name], env.Value)
			}
		}
	}
	return redact.Output(output, variables)
}

// eventText leaves out an exception's text. It may hold a secret that mask cannot recognise, and
// events are read more widely than the job.
func (in *inputs) eventText(message string) string {
	line := exceptionSummary.ReplaceAllString(firstLine(message), "$1$2")
	return raystatus.Clip(in.mask(raystatus.Headline(line)), maxMessage)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
