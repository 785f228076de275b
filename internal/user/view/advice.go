package view

import (
	"regexp"
	"slices"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// An adviceRule applies to a cause that has one of its reasons and matches its pattern. Either may be unset.
type adviceRule struct {
	reason  func(string) bool
	pattern *regexp.Regexp
	advice  string
}

func oneOf(reasons ...string) func(string) bool {
	return func(reason string) bool { return slices.Contains(reasons, reason) }
}

func isNameCollision(reason string) bool {
	return strings.HasSuffix(reason, rayv1.ReasonSuffixNameCollision) ||
		reason == rayv1.ReasonSubmitterNameTaken || reason == rayv1.ReasonServiceNameTaken
}

// The operator's phrases, as parts of patterns. Those about memory count only straight after the reason.
var (
	outOfMemory = `^\w+: ` + regexp.QuoteMeta(raystatus.PhraseOutOfMemory)
	killed      = `^\w+: ` + regexp.QuoteMeta(raystatus.PhraseKilled)
	memoryKill  = `(` + outOfMemory + `|` + killed + `)[^;]* `
	onHead      = regexp.QuoteMeta(raystatus.PhraseOnHead + " ")
	onWorker    = regexp.QuoteMeta(raystatus.PhraseOnWorker + " ")
	exited      = regexp.QuoteMeta(raystatus.PhraseExited)
)

const readOutputAdvice = "Read the container's output with `kubectl logs POD`, and add --previous if it has restarted."

// adviceRules are tried in order, so those about a job's or application's own output, which may hold any
// words, come first. Literal patterns are for the words of Ray and Kubernetes.
var adviceRules = []adviceRule{
	{
		pattern: regexp.MustCompile(memoryKill + onHead),
		advice:  "Submit it with a larger --head-memory, raise the field that is named, or have the work use less.",
	},
	{
		pattern: regexp.MustCompile(memoryKill + onWorker),
		advice:  "Submit it with a larger --worker-memory, raise the field that is named, or have the work use less.",
	},
	{
		pattern: regexp.MustCompile(outOfMemory),
		advice:  "Submit it with a larger --worker-memory or --head-memory, or have the work use less.",
	},
	{
		reason:  oneOf(rayv1.ReasonAppFailed),
		pattern: regexp.MustCompile(killed + `|exit code (137|-9)\b`),
		advice: "The script was killed, most often for want of memory. " +
			"Raise --head-memory or --worker-memory, or have it use less.",
	},
	{
		reason:  oneOf(rayv1.ReasonAppFailed),
		pattern: regexp.MustCompile(`^\w+: runtime_env setup failed`),
		advice:  "Correct the runtime environment. The job's message says what could not be set up.",
	},
	{
		reason:  oneOf(rayv1.ReasonAppFailed),
		pattern: regexp.MustCompile(`^\w+: Job supervisor actor (could not be scheduled|failed to start)`),
		advice:  "No node had what the entrypoint reserves. Reserve less, or add such a worker.",
	},
	{
		reason:  oneOf(rayv1.ReasonAppFailed),
		pattern: regexp.MustCompile(`^\w+: Job supervisor actor died`),
		advice:  "Ray lost the script's process, most often with its pod or node. backoffLimit retries such a job.",
	},
	{
		reason: oneOf(rayv1.ReasonAppFailed),
		advice: "Read the job's log, and mend the script.",
	},
	{
		reason: oneOf(rayv1.ReasonResultUnknown),
		advice: "Read the job's log, or check its output, before you run it again.",
	},
	{
		pattern: regexp.MustCompile(`DEPLOY_FAILED|UNHEALTHY`),
		advice: "Mend the application's code or serveConfigV2. " +
			"Its import_path must be importable in the image or its runtime_env.",
	},
	{
		reason:  oneOf(rayv1.ReasonPoolNotFound),
		pattern: regexp.MustCompile(`does not exist`),
		advice:  "`kubectl ray get pools` lists those of the namespace. Use one of them, or have this one created.",
	},
	{
		reason: oneOf(rayv1.ReasonPodNameCollision),
		advice: "Wait for that pod to go, delete it, or give the head's template another name.",
	},
	{
		reason: isNameCollision,
		advice: "Rename the cluster, job or service, " +
			"or delete or rename what holds the name if nothing else needs it.",
	},
	{
		pattern: regexp.MustCompile(`ImagePull|ErrImageNeverPull|InvalidImageName`),
		advice:  "Check the spelling of the image and its tag, and the imagePullSecrets if the registry is private.",
	},
	{
		pattern: regexp.MustCompile(`Insufficient \S*(gpu|tpu|mig-)`),
		advice: "No node has that many accelerators free. " +
			"Ask for fewer in each pod or for fewer workers, or add nodes.",
	},
	{
		pattern: regexp.MustCompile(`Insufficient `),
		advice:  "No node has that much free. Lower the pods' requests or the number of workers, or add nodes.",
	},
	{
		pattern: regexp.MustCompile(`untolerated taint|didn't match`),
		advice:  "Compare the pods' node selectors and tolerations with the nodes' labels and taints.",
	},
	{
		reason: oneOf(raypod.ReasonWaitingForScheduler),
		advice: "Check that the scheduler that is named is installed and running, or correct schedulerName.",
	},
	{
		pattern: regexp.MustCompile(`LimitRange|usage per (Container|Pod) is|limit to request ratio per`),
		advice:  "Bring the pod's requests and limits within the LimitRange. `kubectl describe limitrange` shows it.",
	},
	{
		pattern: regexp.MustCompile(`exceeded quota`),
		advice: "Ask for less, free some of the namespace's quota, or have it raised. " +
			"`kubectl describe resourcequota` shows its use.",
	},
	{
		pattern: regexp.MustCompile(`failed quota`),
		advice: "The namespace's quota wants these requests or limits on every container. " +
			"Set them, or add a LimitRange.",
	},
	{
		pattern: regexp.MustCompile(`OOMKilled`),
		advice:  "Raise the container's memory limit, or have the work use less. A head needs about 2Gi for Ray alone.",
	},
	{
		pattern: regexp.MustCompile(`Evicted`),
		advice:  "The node ran short of memory or disk. Raise the pod's requests to what it really uses.",
	},
	{
		pattern: regexp.MustCompile(`CreateContainerConfigError|FailedMount|PersistentVolumeClaim`),
		advice:  "Create the Secret, ConfigMap or volume that is named, or correct its name.",
	},
	{
		reason: oneOf(rayv1.ReasonPodsFailing),
		advice: readOutputAdvice,
	},
	{
		pattern: regexp.MustCompile(`CrashLoopBackOff|` + exited),
		advice:  readOutputAdvice,
	},
	{
		reason: oneOf(rayv1.ReasonHeadLost, rayv1.ReasonJobLost),
		advice: "Find out what ended the head, such as its memory limit or a lost node. " +
			"backoffLimit retries such a job.",
	},
	{
		reason: oneOf(rayv1.ReasonDeadlineExceeded, rayv1.ReasonPreRunningDeadlineExceeded),
		advice: "Raise the deadline, or see to what held it up.",
	},
	{
		pattern: regexp.MustCompile(`may be waiting for resources`),
		advice:  "If it lasts, no node has what the entrypoint reserves free. Reserve less, or add such a worker.",
	},
	{
		reason: oneOf(reasonQueued),
		advice: "`kubectl describe workloads` says what the queue waits for.",
	},
	{
		pattern: regexp.MustCompile(`(Invalid|Required|Unsupported) value|Forbidden: |Too long`),
		advice:  "Correct the field that is named, with `kubectl edit`.",
	},
}

// Advice says what to try, or nothing if there is no advice.
func (c Cause) Advice() string {
	reasons := append(raystatus.QuotedReasons(c.Text), c.Reason)
	for _, rule := range adviceRules {
		hasReason := rule.reason == nil || slices.ContainsFunc(reasons, rule.reason)
		if hasReason && (rule.pattern == nil || rule.pattern.MatchString(c.Text)) {
			return rule.advice
		}
	}
	return ""
}
