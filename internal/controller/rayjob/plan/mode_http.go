package plan

import "github.com/remora-ray/remora/internal/model/manifest"

// In httpMode the operator's watcher submits the job.
type httpMode struct{ baseMode }

func (httpMode) submitterState(in *inputs) submitterState {
	state := in.stateOfSubmitterJob()
	state.marksJob, state.acceptsEdits = state.marksJob || in.ownSubmitter == nil, true
	return state
}

func (httpMode) planSubmitterProgress(r run) step {
	if r.maySubmit() {
		if submission, err := manifest.Submission(r.in.job); err == nil { // Validation reports an error.
			return step{submission: &submission}
		}
	}
	return step{}
}
