package view

import (
	"regexp"
)

// remedies pair the words of the operator, the scheduler and the kubelet with what to try. The first
// that matches wins, so a job's or application's own output, which may hold any words, comes first.
var remedies = []struct {
	words *regexp.Regexp
	try   string
}{
	{regexp.MustCompile(`^\w+: (out of memory: |killed \(exit code)[^;]* on the head `),
		"Submit it with a larger --head-memory, raise the field that is named, or have the work use less."},
	{regexp.MustCompile(`^\w+: (out of memory: |killed \(exit code)[^;]* on a worker `),
		"Submit it with a larger --worker-memory, raise the field that is named, or have the work use less."},
	{regexp.MustCompile(`^\w+: out of memory: `), "Submit it with a larger --worker-memory or --head-memory, or have the work use less."},
	{regexp.MustCompile(`^AppFailed.*exit code (137|-9)\b`),
		"The script was killed, most often for want of memory. Raise --head-memory or --worker-memory, or have it use less."},
	{regexp.MustCompile(`^ResultUnknown`), "Read the job's log, or check its output, before you run it again."},
	{regexp.MustCompile(`^AppFailed: runtime_env setup failed`), "Correct the runtime environment. The job's message says what could not be set up."},
	{regexp.MustCompile(`^AppFailed: Job supervisor actor (could not be scheduled|failed to start)`),
		"No node had what the entrypoint reserves. Reserve less, or add such a worker."},
	{regexp.MustCompile(`^AppFailed: Job supervisor actor died`),
		"Ray lost the script's process, most often with its pod or node. backoffLimit retries such a job."},
	{regexp.MustCompile(`^AppFailed`), "Read the job's log, and mend the script."},
	{regexp.MustCompile(`DEPLOY_FAILED|UNHEALTHY`),
		"Mend the application's code or serveConfigV2. Its import_path must be importable in the image or its runtime_env."},
	{regexp.MustCompile(`PodNameCollision`), "Wait for that pod to go, delete it, or give the head's template another name."},
	// The cause of a job or a service has the message without its reason.
	{regexp.MustCompile(`NameCollision|already exists and (belongs to|was not made by)`),
		"Rename the cluster, job or service, or delete or rename what holds the name if nothing else needs it."},
	{regexp.MustCompile(`ImagePull|ErrImageNeverPull|InvalidImageName`),
		"Check the spelling of the image and its tag, and the imagePullSecrets if the registry is private."},
	{regexp.MustCompile(`Insufficient \S*(gpu|tpu|mig-)`),
		"No node has that many accelerators free. Ask for fewer in each pod or for fewer workers, or add nodes."},
	{regexp.MustCompile(`Insufficient `), "No node has that much free. Lower the pods' requests or the number of workers, or add nodes."},
	{regexp.MustCompile(`untolerated taint|didn't match`), "Compare the pods' node selectors and tolerations with the nodes' labels and taints."},
	{regexp.MustCompile(`WaitingForScheduler`), "Check that the scheduler that is named is installed and running, or correct schedulerName."},
	{regexp.MustCompile(`LimitRange|usage per (Container|Pod) is|limit to request ratio per`),
		"Bring the pod's requests and limits within the LimitRange. `kubectl describe limitrange` shows it."},
	{regexp.MustCompile(`exceeded quota`),
		"Ask for less, free some of the namespace's quota, or have it raised. `kubectl describe resourcequota` shows its use."},
	{regexp.MustCompile(`failed quota`), "The namespace's quota wants these requests or limits on every container. Set them, or add a LimitRange."},
	{regexp.MustCompile(`OOMKilled`), "Raise the container's memory limit, or have the work use less. A head needs about 2Gi for Ray alone."},
	{regexp.MustCompile(`Evicted`), "The node ran short of memory or disk. Raise the pod's requests to what it really uses."},
	{regexp.MustCompile(`CreateContainerConfigError|FailedMount|PersistentVolumeClaim`), "Create the Secret, ConfigMap or volume that is named, or correct its name."},
	{regexp.MustCompile(`CrashLoopBackOff|PodsFailing|exited with code`), "Read the container's output with `kubectl logs POD`, and add --previous if it has restarted."},
	{regexp.MustCompile(`HeadLost|JobLost`), "Find out what ended the head, such as its memory limit or a lost node. backoffLimit retries such a job."},
	{regexp.MustCompile(`DeadlineExceeded`), "Raise the deadline, or see to what held it up."},
	{regexp.MustCompile(`may be waiting for resources`), "If it lasts, no node has what the entrypoint reserves free. Reserve less, or add such a worker."},
	{regexp.MustCompile(`Kueue to admit`), "`kubectl describe workloads` says what the queue waits for."},
	{regexp.MustCompile(`(Invalid|Required|Unsupported) value|Forbidden: |Too long`), "Correct the field that is named, with `kubectl edit`."},
}

// Advice says what to try about a blocking cause, or nothing if it has no advice.
func Advice(cause string) string {
	for _, remedy := range remedies {
		if remedy.words.MatchString(cause) {
			return remedy.try
		}
	}
	return ""
}
