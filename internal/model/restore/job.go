package restore

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// randomSuffix matches the end of a generated name, which has no vowels.
var randomSuffix = regexp.MustCompile(`-[b-df-hj-np-tv-z0-9]{5}$`)

// GeneratedFor tells the name of an owner's cluster or submitter pod from one that a user gave to a copy.
func GeneratedFor(owner metav1.Object, name string) bool {
	return strings.HasPrefix(name, owner.GetName()+"-") && randomSuffix.MatchString(name)
}

// JobChild returns what all children of a job have in common.
func JobChild(job *rayv1.RayJob) change.Object {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{
			rayv1.LabelOriginatedKind: rayv1.KindRayJob,
			rayv1.LabelOriginatedName: job.Name,
		},
		OwnerReferences: manifest.ControlledBy(rayv1.KindRayJob, job),
	}}
}

// OrphanOf reports whether an object was made for a job of this name, has no owner, and is not terminating.
func OrphanOf(job *rayv1.RayJob, child change.Object) bool {
	return child.GetDeletionTimestamp() == nil && dependent.Orphaned(child, JobChild(job))
}
