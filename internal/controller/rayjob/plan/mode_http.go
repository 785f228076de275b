package plan

import (
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// In httpMode the operator's watcher submits the job.
type httpMode struct{ baseMode }

func (httpMode) submitterState(in *inputs) submitterState {
	state := in.stateOfSubmitterJob()
	state.marksJob, state.acceptsEdits = state.marksJob || in.ownSubmitter == nil, true
	return state
}

func (httpMode) planSubmitterProgress(r run) step {
	if !r.maySubmit() {
		return step{}
	}
	submission, err := manifest.Submission(r.in.job)
	if err != nil { // Validation reports it.
		return step{}
	}
	s := step{submission: &submission}
	if waiting := r.in.Ray.Preparation.Waiting; waiting != "" {
		s.blocker = raystatus.Waiting("PreparingSubmission", "%s", waiting)
	}
	return s
}
