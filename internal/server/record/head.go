package record

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// Head is the way to one head pod's dashboard, whether or not its cluster is recorded.
type Head struct {
	UID     types.UID
	cluster *cluster
	pod     *corev1.Pod
}

// HeadOf returns the head that runs in a cluster, as far as the cache knows.
func (r *Recorder) HeadOf(object *rayv1.RayCluster) (*Head, error) {
	c := r.clusters.get(object.UID)
	switch pod := r.runningHead(r.ctx, object); {
	case c == nil || pod == nil:
		return nil, ErrNoHead
	case !c.ownsPort(pod, dashboardPort):
		return nil, errSharedAddress
	default:
		return &Head{pod.UID, c, pod}, nil
	}
}

// Call lends a client with the cluster's token.
func (h *Head) Call(use func(*ray.Client) error) error {
	var d dashboard
	defer d.close()
	client, err := d.connect(h.cluster, h.pod)
	if err == nil {
		err = use(client)
	}
	if ray.KindOf(err) == ray.Unauthorized {
		h.cluster.token.markRefused()
	}
	return err
}
