package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// firstObstacle picks the one thing that a user should look at.
func (p *pass) firstObstacle() obstacle {
	if p.invalid != nil {
		return obstacle{rayv1.ReasonServiceValidationFailed, validate.Message(p.invalid)}
	}
	if cause := p.suspensionCause(); cause != "" {
		return obstacle{message: cause}
	}
	if slices.ContainsFunc(p.members(), (*member).unheard) && !p.edited {
		return p.storedObstacle()
	}
	found := []obstacle{p.collision, p.rollbackObstacle()}
	if p.pending.named() && !p.conditions().Holds(rayv1.ConditionRollbackInProgress) {
		found = append(found, p.obstacleOf(p.pending))
	}
	// An active cluster that has handed over all its traffic is of no more interest.
	if p.active.named() && (p.share(p.active) > 0 || p.target != p.pending) {
		found = append(found, p.obstacleOf(p.active))
	}
	found = append(found, obstacle{message: p.progress()})
	if i := slices.IndexFunc(found, func(o obstacle) bool { return o.reason != "" }); i >= 0 {
		return found[i]
	}
	return cmp.Or(found...)
}

func (p *pass) rollbackObstacle() obstacle {
	condition := p.condition(rayv1.ConditionRolledBack)
	if condition == nil {
		return obstacle{}
	}
	summary, _, _ := strings.Cut(condition.Message, tracebackGap)
	found := obstacle{condition.Reason, summary}
	switch active := p.active.obstacle(); {
	case active.message == "":
	case p.pending.named():
		found.message += "; traffic returns once this is resolved: " + active.message
	case p.active.named() && !p.active.record.onTrial(): // What it went back to is in trouble, which comes first.
		found = obstacle{cmp.Or(active.reason, condition.Reason), active.message + "; before that, " + summary}
	}
	return found
}

// progress describes an upgrade in which nothing is wrong, so that only a service at rest has no cause.
func (p *pass) progress() string {
	switch {
	case !p.conditions().Holds(rayv1.ConditionUpgradeInProgress):
		return ""
	case p.target != p.pending || !p.pending.named():
		return "traffic is moving to RayCluster " + p.active.name()
	case p.strategy.paused:
		return "the upgrade to RayCluster " + p.pending.name() + " is paused"
	}
	return "traffic is moving to RayCluster " + p.pending.name()
}

// obstacleOf tells what keeps requests from a cluster, in the cluster or on the way to it.
func (p *pass) obstacleOf(m *member) obstacle {
	if leaving := p.Cluster(m.name()); leaving != nil && m.cluster == nil {
		return obstacle{message: waitingToGo(leaving.RayCluster)}
	}
	if turn := p.turnObstacle(m); turn.message != "" {
		return turn
	}
	own := m.obstacle()
	if _, failed := m.failure(); !failed && (own.reason == "" || m.running()) {
		own = cmp.Or(p.proxyObstacle(m), own)
	}
	if own.reason == "" && m == p.pending && m.traffic() > 0 && !m.hasEndpoint() {
		own.reason = rayv1.ReasonZeroServeEndpoints // Its share of the requests is failing.
	}
	if !p.wantsRoute() || own.reason != "" {
		return own
	}
	// Until the gateway works, a new cluster is given no capacity, and so has nothing to say.
	if gateway := p.gatewayObstacle(); gateway.reason != "" || m.capacity() == 0 && gateway.message != "" {
		return gateway
	}
	return cmp.Or(own, p.gatewayObstacle(), p.routeObstacle())
}

// obstacle tells why a cluster is not healthy, or nothing if it is.
func (m *member) obstacle() obstacle {
	if m.cluster == nil {
		return obstacle{message: "RayCluster " + m.name() + " is being created"}
	}
	if failure, failed := m.failure(); failed {
		return failure
	}
	status := &m.cluster.Status
	if m.running() && m.hasEndpoint() {
		return obstacle{}
	}
	if meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionStalled) {
		return obstacle{rayv1.ReasonClusterStalled, m.say("%s", status.Cause)}
	}
	switch {
	case !m.headReady():
		return obstacle{message: m.say("%s", cmp.Or(status.Cause, "the head is not ready"))}
	case m.cluster.Serve.Failing():
		return obstacle{message: m.say("the dashboard fails: %s", lastLine(m.record.publishable()(m.cluster.Serve.Error)))}
	case m.stumble != "":
		return obstacle{message: m.say("the Serve config is being sent again, as Ray refused it: %s", lastLine(m.record.publishable()(m.stumble)))}
	case !m.inStep:
		return obstacle{message: m.say("the Serve config is being sent")}
	case m.running():
		return obstacle{message: m.say("no pod has a healthy Serve proxy")}
	}
	message, _ := m.firstApplication(func(_ string, app ray.Application) bool { return app.Status != ray.AppRunning })
	// Workers without a replica are never ready, so only more than that is worth adding.
	if ready := meta.FindStatusCondition(status.Conditions, rayv1.ConditionReady); status.Cause != "" && ready != nil && ready.Reason != rayv1.ReasonPodsNotReady {
		message += "; " + status.Cause
	}
	return obstacle{message: message}
}

// failure returns Ray's word against the cluster's config, if it has spoken one.
func (m *member) failure() (obstacle, bool) {
	var message string
	if m.rejection != "" {
		message = "Ray refused serveConfigV2: " + strings.Join(strings.Fields(m.record.publishable()(m.rejection)), " ")
	} else if m.inStep {
		message, _ = m.firstApplication(func(_ string, app ray.Application) bool { return app.Failed() })
	}
	return obstacle{rayv1.ReasonDeployFailed, message}, message != ""
}

// firstApplication describes the first application in some state, with the error of one of its
// deployments, as an application's own message only points there. detail is that error in full.
func (m *member) firstApplication(matches func(name string, app ray.Application) bool) (summary, detail string) {
	applications := m.cluster.Serve.Applications
	for _, name := range slices.Sorted(maps.Keys(applications)) {
		application := applications[name]
		if !matches(name, application) {
			continue
		}
		summary, detail = fmt.Sprintf("application %s is %s", name, application.Status), application.Message
		if name := mostTelling(application); name != "" {
			summary, detail = summary+": deployment "+name, application.Deployments[name].Message
		}
		detail = strings.TrimSpace(m.record.publishable()(detail))
		if detail != "" {
			summary += ": " + exceptionIn(detail)
		}
		return summary, detail
	}
	return "", ""
}

// mostTelling names the deployment whose message best explains an application's state, if any.
func mostTelling(application ray.Application) (best string) {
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

func (m *member) say(format string, args ...any) string {
	return "RayCluster " + m.name() + ": " + fmt.Sprintf(format, args...)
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
	return strings.Join(strings.Fields(clipMiddle(text[len(frames):], room)), " ")
}

// lastLine returns the end of a message, which is where it says what went wrong.
func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
