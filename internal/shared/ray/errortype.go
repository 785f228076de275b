package ray

import "strings"

// errorTypes gives the error_type that goes with the start of a failure's message. Ray 2.39 has the
// same messages, but leaves the type out.
var errorTypes = []struct{ message, errorType string }{
	{"Job entrypoint command failed", "JOB_ENTRYPOINT_COMMAND_ERROR"},
	{"runtime_env setup failed", "RUNTIME_ENV_SETUP_FAILURE"},
	{"Job supervisor actor failed to start within", "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"},
	{"Job supervisor actor could not be scheduled", "JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE"},
	{"Failed to start supervisor actor", "JOB_SUPERVISOR_ACTOR_START_FAILURE"},
	{"Unexpected error occurred: failed to get job supervisor", "JOB_SUPERVISOR_ACTOR_START_FAILURE"},
	{"Unexpected error occurred: ", "JOB_SUPERVISOR_ACTOR_UNKNOWN_FAILURE"},
}

func errorTypeOf(message string) string {
	for _, known := range errorTypes {
		if strings.HasPrefix(message, known.message) {
			return known.errorType
		}
	}
	return ""
}
