package plan

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A submissionMode is a way to get a job to Ray. Each has a file, mode_*.go, and a line in modes.
type submissionMode interface {
	traits() modeTraits
	// submitter says what the submitter is doing.
	submitter(in *inputs) submitterState
	// planStart moves a valid attempt whose cluster exists from Initializing towards Running.
	planStart(in *inputs) step
	// planSubmit gets the job of a Running attempt to Ray if r.maySubmit, and keeps a submitter on its log.
	planSubmit(r run) step
}

var modes = map[rayv1.JobSubmissionMode]submissionMode{
	rayv1.K8sJobMode:      k8sJobMode{},
	rayv1.HTTPMode:        httpMode{},
	rayv1.SidecarMode:     sidecarMode{},
	rayv1.InteractiveMode: interactiveMode{},
}

// modeTraits are what the rules that all modes share need to know of one.
type modeTraits struct {
	// userSubmits means that the user submits the job and chooses its ID, so the operator cannot retry it.
	userSubmits bool
	// submitterInHead means that the submitter is part of the head pod. It changes only with the
	// cluster, and the job cannot move to another head.
	submitterInHead bool
	// submitterInJob means that the submitter is the pod of a Kubernetes Job.
	submitterInJob bool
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
	// waitsForRelease means that it cannot have submitted while the attempt was Initializing.
	waitsForRelease bool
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

func (baseMode) traits() modeTraits        { return modeTraits{} }
func (baseMode) planStart(in *inputs) step { return in.planRunWhenReady() }
func (baseMode) planSubmit(run) step       { return step{} }

// submitter follows a Job in any mode, as one may be left from before an edit of the mode.
func (baseMode) submitter(in *inputs) submitterState { return in.jobSubmitter() }

func modeOf(name rayv1.JobSubmissionMode) submissionMode {
	return cmp.Or[submissionMode](modes[name], baseMode{})
}

// modeLabel returns the mode that a job's own cluster was made for, or nothing.
func modeLabel(cluster *rayv1.RayCluster) rayv1.JobSubmissionMode {
	return rayv1.JobSubmissionMode(cluster.Labels[rayv1.LabelSubmissionMode])
}

// specTraits are those of the mode that a new attempt would have.
func specTraits(spec *rayv1.RayJobSpec) modeTraits { return modeOf(spec.Mode()).traits() }

// UsesSubmitterJob reports whether a job's spec calls for a submitter Job.
func UsesSubmitterJob(job *rayv1.RayJob) bool { return specTraits(&job.Spec).submitterInJob }

func (in *inputs) submitter() submitterState { return in.mode.submitter(in) }
