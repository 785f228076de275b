package build

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/user/view"
)

// GroupNames lists a cluster's worker groups.
func GroupNames(cluster *rayv1.RayCluster) (names []string) {
	for i := range cluster.Spec.WorkerGroupSpecs {
		names = append(names, cluster.Spec.WorkerGroupSpecs[i].GroupName)
	}
	return names
}

// AppendGroup adds the one worker group of the options to a cluster. Without an image or a version the
// group takes the head's image, as their versions must match.
func AppendGroup(cluster *rayv1.RayCluster, options ClusterOptions) error {
	if name := options.WorkerGroups[0].Name; slices.Contains(GroupNames(cluster), name) {
		return view.Refuse("%s already has a worker group %q", view.RefOf(cluster), name)
	}
	head, workers := rayspec.HeadGroup(&cluster.Spec), rayspec.DesiredWorkers(&cluster.Spec)
	image := head.Ray().Image
	if options.Image != "" || options.RayVersion != "" {
		_, image = options.rayAndImage()
	}
	b := builder{words: options.Words}
	b.checkImage(options.RayVersion, options.Image)
	group := b.workerGroup(options.WorkerGroups[0], image, GroupPath(0))
	group.Template.Spec.ImagePullSecrets = head.Template.Spec.ImagePullSecrets
	inherit(&group.Template.Spec, &cluster.Spec)
	resources := group.Template.Spec.Containers[0].Resources
	resources.Limits["cpu"] = resources.Requests["cpu"] // As KubeRay's plugin does here, and only here.

	cluster.Spec.WorkerGroupSpecs = append(cluster.Spec.WorkerGroupSpecs, group)
	b.sizeErr = cmp.Or(b.sizeErr, checkGrowth(workers, &cluster.Spec))
	return b.finish(func() field.ErrorList { return validate.Cluster(cluster, noPodLimit) })
}
