package rayquery

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
)

// Extras name the parts of a submission that are not in its RayJob: Secrets, and packages that the server has.
// The zero value stands for none.
type Extras struct {
	Job history.Delivery
	// These are the RayJob's annotations of the same names.
	Packages, RuntimeEnvSecret, EnvSecrets string
}

// ExtrasOf returns what a RayJob's annotations add to its submission.
func ExtrasOf(job *rayv1.RayJob) Extras {
	extras := Extras{
		Packages:         job.Annotations[rayv1.AnnotationPackages],
		RuntimeEnvSecret: job.Annotations[rayv1.AnnotationRuntimeEnvSecret],
		EnvSecrets:       job.Annotations[rayv1.AnnotationEnvSecrets],
	}
	if extras != (Extras{}) {
		extras.Job = history.Delivery{Namespace: job.Namespace, Name: job.Name, UID: job.UID}
	}
	return extras
}

// Preparation tells how the work on a submission's Extras stands. It is zero while that goes well and quickly.
type Preparation struct {
	// Waiting says what holds it up.
	Waiting string
	// Failure says why it has been given up, for the rest of the watch.
	// Final means that another attempt would fare no better.
	Failure string
	Final   bool
}
