package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// replica is the unit in which a group scales: one pod, or the hosts that share a replica name.
type replica struct {
	// name is empty for a single pod.
	name string
	// index is -1 if the pods carry none.
	index int
	pods  []*corev1.Pod
}

// gatherReplicas keeps the order of the pods.
func gatherReplicas(pods []*corev1.Pod, byName bool) []*replica {
	replicas, named := make([]*replica, 0, len(pods)), map[string]*replica{}
	for i, pod := range pods {
		name := ""
		if byName {
			name = pod.Labels[rayv1.LabelReplicaName]
		}
		if r := named[name]; name != "" && r != nil {
			r.pods = append(r.pods, pod)
			continue
		}
		// A slice without spare capacity saves an allocation for each single host.
		r := &replica{name: name, index: numberLabel(pod, rayv1.LabelReplicaIndex), pods: pods[i : i+1 : i+1]}
		replicas, named[name] = append(replicas, r), r
	}
	return replicas
}

func (r *replica) has(match func(*corev1.Pod) bool) bool { return slices.ContainsFunc(r.pods, match) }

// withPod matches the replicas of which some pod matches.
func withPod(match func(*corev1.Pod) bool) func(*replica) bool {
	return func(r *replica) bool { return r.has(match) }
}

// missingHosts returns the host indexes that a replica lacks. fits is false if its pods were made
// for another numOfHosts.
func (r *replica) missingHosts(hosts int) (missing []int, fits bool) {
	if r.name == "" || hosts == 1 {
		return nil, r.name == "" && hosts == 1
	}
	held := make([]bool, hosts)
	for _, pod := range r.pods {
		host := numberLabel(pod, rayv1.LabelHostIndex)
		if host < 0 || host >= hosts || held[host] {
			return nil, false
		}
		held[host] = true
	}
	for host, isHeld := range held {
		if !isHeld {
			missing = append(missing, host)
		}
	}
	return missing, true
}

// progress ranks how far a replica has come, by its least advanced pod.
func (r *replica) progress() int {
	for rank, behind := range []func(*corev1.Pod) bool{
		raypod.Dead,
		func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && pod.Status.Phase != corev1.PodRunning },
		func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning },
		func(pod *corev1.Pod) bool { return !raypod.Ready(pod) },
	} {
		if r.has(behind) {
			return rank
		}
	}
	return 4
}

// leastNeededFirst orders replicas for removal: those that do no work yet, then those whose index a
// younger one has too, then the highest index.
func leastNeededFirst(replicas []*replica) func(a, b *replica) int {
	youngest := map[int]*replica{}
	for _, r := range replicas {
		youngest[r.index] = r
	}
	keepsIndex := func(r *replica) bool { return r.index < 0 || youngest[r.index] == r }
	return func(a, b *replica) int {
		return cmp.Or(
			cmp.Compare(a.progress(), b.progress()),
			cmp.Compare(rank(keepsIndex(a)), rank(keepsIndex(b))),
			cmp.Compare(b.index, a.index),
			raypod.ByAge(b.pods[0], a.pods[0]))
	}
}

// rank orders false before true.
func rank(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func podsOf(replicas []*replica) (pods []*corev1.Pod) {
	for _, r := range replicas {
		pods = append(pods, r.pods...)
	}
	return pods
}

// replicaName draws five characters from those of Kubernetes' generated names.
func replicaName(group, nonce string, index int) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	digest := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", nonce, group, index))
	name := []byte(group + "-")
	for _, b := range digest[:5] {
		name = append(name, alphabet[int(b)%len(alphabet)])
	}
	return string(name)
}

func numberLabel(pod *corev1.Pod, key string) int {
	number, err := strconv.Atoi(pod.Labels[key])
	if err != nil {
		return -1
	}
	return number
}
