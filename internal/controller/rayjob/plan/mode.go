package plan

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A submissionMode is a way to get a job to Ray. Each has a file, mode_*.go, and a line in modes.
//
// A new mode also needs, outside this package:
//   - in api/ray/v1/rayjob_types.go, a constant and a place in the enum and the CEL rules;
//   - in model/validate/job.go, its case, without which it is refused;
//   - in model/manifest, whatever it adds to the cluster (job.go) or to the head pod (pod.go), and an
//     ingress rule (networkpolicy.go), which only the Job of K8sJobMode gets now.
//
// The packages in user/ that find a submitter's pod and log also go by the mode's name.
type submissionMode struct {
	modeSteps
	// userSubmits means that the user submits the job and chooses its ID, so the operator cannot retry it.
	userSubmits bool
	// submitterInHead means that the submitter is part of the head pod. It changes only with the
	// cluster, and the job cannot move to another head.
	submitterInHead bool
	// submitterInJob means that the submitter is the pod of a Kubernetes Job.
	submitterInJob bool
}

var modes = map[rayv1.JobSubmissionMode]submissionMode{
	rayv1.K8sJobMode:      {modeSteps: k8sJobMode{}, submitterInJob: true},
	rayv1.HTTPMode:        {modeSteps: httpMode{}},
	rayv1.SidecarMode:     {modeSteps: sidecarMode{}, submitterInHead: true},
	rayv1.InteractiveMode: {modeSteps: interactiveMode{}, userSubmits: true},
}

// modeSteps are what each mode does in its own way.
type modeSteps interface {
	submitterState(in *inputs) submitterState
	// planStart moves a valid attempt that has its cluster from Initializing towards Running.
	planStart(in *inputs) step
	// planSubmitterProgress runs throughout a Running attempt. It gets the job to Ray once r.maySubmit,
	// and after that keeps a submitter on the job's log.
	planSubmitterProgress(r run) step
}

// submitterState is what the submitter is doing. Without one, it is neither busy nor ended.
type submitterState struct {
	// busy means that it may still submit, or print more of the log.
	busy bool
	// ended means that it never will. failure says why, unless it exited cleanly.
	ended   bool
	failure string
	// builtIn means that it is one of the operator's programs, which do nothing after the log's end.
	builtIn bool
	// cannotSubmitEarly means that it cannot have submitted while the attempt was Initializing, be it only
	// because it does not exist yet.
	cannotSubmitEarly bool
	// ready means that it would submit as soon as it is released.
	ready bool
	// marksJob means that it puts the RayJob's UID in the job's metadata. A user's command does not,
	// nor a submitter that an earlier operator made.
	marksJob bool
	// acceptsEdits means that it would submit an edited spec, as long as Ray does not have the job.
	acceptsEdits bool
}

// baseMode has the defaults. It is also the mode for an unknown name, as it never submits.
type baseMode struct{}

func (baseMode) planStart(in *inputs) step      { return in.planRunWhenReady() }
func (baseMode) planSubmitterProgress(run) step { return step{} }

// submitterState follows a Job in any mode, as one may be left from before an edit of the mode.
func (baseMode) submitterState(in *inputs) submitterState { return in.stateOfSubmitterJob() }

func modeOf(name rayv1.JobSubmissionMode) submissionMode {
	return cmp.Or(modes[name], submissionMode{modeSteps: baseMode{}})
}

// modeLabel returns the mode that a job's own cluster was made for, or nothing.
func modeLabel(cluster *rayv1.RayCluster) rayv1.JobSubmissionMode {
	return rayv1.JobSubmissionMode(cluster.Labels[rayv1.LabelSubmissionMode])
}

// specMode is the mode that a new attempt would have.
func specMode(spec *rayv1.RayJobSpec) submissionMode { return modeOf(spec.Mode()) }

// attemptMode is the mode of the attempt under way. Once that has its own cluster, the cluster's label
// decides, and an edit of the spec does not change it.
func (in *inputs) attemptMode() submissionMode {
	if in.ownCluster != nil && modeLabel(in.ownCluster) != "" {
		return modeOf(modeLabel(in.ownCluster))
	}
	return specMode(&in.job.Spec)
}

// UsesSubmitterJob reports whether a job's spec calls for a submitter Job.
func UsesSubmitterJob(job *rayv1.RayJob) bool { return specMode(&job.Spec).submitterInJob }

func (in *inputs) submitterState() submitterState { return in.mode.submitterState(in) }
