package plan

import (
	"encoding/json"
	"fmt"
	"net/url"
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

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// exceptionLine is the line that ends a traceback, such as "ray.exceptions.RayTaskError(KeyError): 'a'".
	exceptionLine = regexp.MustCompile(`^([A-Za-z_][\w.]*)(\(\w+\))?(: .*|:)?$`)
	exceptionName = regexp.MustCompile(`(Error|Exception|Interrupt)$`)
	// exceptionSummary is summarize's line for an exception that has a text.
	exceptionSummary = regexp.MustCompile(`^([\w.()]+):.*( \(exit code -?\d+\))$`)
	tracebackFrame   = regexp.MustCompile(`^ +File ".*", line \d+`)
	// Ray's report of a kill is longer than the ten lines that it keeps, so its last line counts too.
	memoryKill = regexp.MustCompile(`due to the node running low on memory|RAY_memory_usage_threshold`)
	memoryNode = regexp.MustCompile(`Memory on the node \(IP: ([^,]+),`)
	lostWorker = regexp.MustCompile(`^ray\.exceptions\.(WorkerCrashed|ActorDied|RayActor|NodeDied)Error|^Job supervisor actor died`)
)

// explain puts a line that says what went wrong before Ray's message of a failure, whose own first
// line has only the exit code.
func (p *planner) explain(message string) string {
	if summary := p.summarize(message); summary != "" {
		return summary + "\n" + message
	}
	return message
}

func (p *planner) summarize(message string) string {
	job := p.rayJob()
	if job == nil {
		return ""
	}
	output := colour.ReplaceAllString(message, "")
	line := lastComplaint(output)
	if line == "" {
		line = lastComplaint(colour.ReplaceAllString(p.mask(p.Ray.Log), ""))
	}
	killed := p.killedForMemory()
	switch code := job.ExitCode; {
	case memoryKill.MatchString(line):
		return "out of memory: Ray killed a task" + p.memoryAdvice(p.podAt(nodeOfKill(p.Ray.Log+output)))
	case code != nil && (*code == 137 || *code == -9):
		return fmt.Sprintf("killed (exit code %d), most often for want of memory", *code) + p.memoryAdvice(p.driverPod())
	case killed != nil && (lostWorker.MatchString(line) || lostWorker.MatchString(output)):
		return "out of memory: the kernel killed Ray" + p.memoryAdvice(killed)
	case line == "" || code == nil:
		return ""
	default:
		return fmt.Sprintf("%s (exit code %d)", raystatus.Clip(line, maxException), *code)
	}
}

// lastComplaint returns the last line that names a Python exception or a kill for memory.
func lastComplaint(output string) (complaint string) {
	inTraceback := false
	for line := range strings.Lines(output) {
		line = strings.TrimRight(line, " \r\n")
		match := exceptionLine.FindStringSubmatch(line)
		if memoryKill.MatchString(line) || match != nil && (inTraceback || exceptionName.MatchString(match[1])) {
			complaint = line
		}
		inTraceback = tracebackFrame.MatchString(line) || inTraceback && strings.HasPrefix(line, " ")
	}
	return complaint
}

func nodeOfKill(output string) (address string) {
	for _, match := range memoryNode.FindAllStringSubmatch(output, -1) {
		address = match[1]
	}
	return address
}

func (p *planner) podAt(address string) *corev1.Pod {
	if i := slices.IndexFunc(p.Pods, func(pod *corev1.Pod) bool { return address != "" && pod.Status.PodIP == address }); i >= 0 {
		return p.Pods[i]
	}
	return nil
}

func (p *planner) driverPod() *corev1.Pod {
	agent, err := url.Parse(p.rayJob().DriverAgent)
	if err != nil {
		return nil
	}
	return p.podAt(agent.Hostname())
}

// killedForMemory returns a pod whose Ray container the kernel has killed during this attempt, or nil.
func (p *planner) killedForMemory() *corev1.Pod {
	for _, pod := range p.Pods {
		if p.wasKilledForMemory(pod) {
			return pod
		}
	}
	return nil
}

func (p *planner) wasKilledForMemory(pod *corev1.Pod) bool {
	status := raypod.RayStatus(pod)
	if status == nil {
		return false
	}
	return slices.ContainsFunc([]*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated},
		func(end *corev1.ContainerStateTerminated) bool {
			return end != nil && end.Reason == "OOMKilled" && !end.FinishedAt.Before(p.status.StartTime)
		})
}

// explainHeadLoss says so if the head ran out of memory.
func (p *planner) explainHeadLoss(message string) string {
	if head := p.head(); head != nil && p.wasKilledForMemory(head) {
		return "out of memory: the kernel killed Ray (OOMKilled)" + p.memoryAdvice(head) + "\n" + message
	}
	return message
}

// memoryAdvice names a pod's memory limit and the field that sets it. The pod may be unknown.
func (p *planner) memoryAdvice(pod *corev1.Pod) string {
	const field = ".template.spec.containers[0].resources.limits.memory"
	if p.Cluster == nil {
		return ""
	}
	groups := rayspec.Groups(&p.Cluster.Spec)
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
	where, path := "on the head", "headGroupSpec"
	if i > 0 {
		where, path = "on a worker of "+groups[i].Name, fmt.Sprintf("workerGroupSpecs[%d]", i-1)
	}
	if p.ownsCluster() {
		path = "spec.rayClusterSpec." + path + field
	} else {
		path = "spec." + path + field + " of RayCluster " + p.Cluster.Name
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
func (p *planner) mask(output string) string {
	if output == "" {
		return ""
	}
	variables := map[string][]string{}
	var runtimeEnv struct {
		Variables map[string]string `json:"env_vars"`
	}
	if text, err := yamljson.Object(p.job.Spec.RuntimeEnvYAML); err == nil && json.Unmarshal(text, &runtimeEnv) == nil {
		for name, value := range runtimeEnv.Variables {
			variables[name] = []string{value}
		}
	}
	if p.Cluster != nil {
		for _, group := range rayspec.Groups(&p.Cluster.Spec) {
			for _, env := range group.Ray().Env {
				variables[env.Name] = append(variables[env.Name], env.Value)
			}
		}
	}
	return redact.Output(output, variables)
}

// eventText leaves out an exception's text. It may hold a secret that mask cannot recognise, and
// events are read more widely than the job.
func (p *planner) eventText(message string) string {
	return raystatus.Clip(p.mask(headline(exceptionSummary.ReplaceAllString(firstLine(message), "$1$2"))), maxMessage)
}

// headline returns a message's first line, without Ray's heading for the lines that follow it.
func headline(message string) string {
	line, _, _ := strings.Cut(firstLine(message), ", last available logs")
	return line
}
