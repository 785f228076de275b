package gang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// size is what must fit at once. The zero size is that of no gang.
type size struct {
	members   int64
	resources corev1.ResourceList
}

// oneByOne is the size of a group that holds no pod back.
var oneByOne = size{members: 1}

func desired(t task) int64 { return t.desired }

func fewest(t task) int64 { return t.fewest }

// size sums count pods of each task. It leaves out those that were made before the gang and are no
// members: the scheduler would wait for them for ever.
func (g *Gang) size(count func(task) int64, isMember func(*corev1.Pod) bool) size {
	nonMembers := map[string]int64{}
	for _, pod := range g.pods {
		if !isMember(pod) {
			nonMembers[pod.Labels[rayv1.LabelGroup]]++
		}
	}
	total := size{resources: corev1.ResourceList{}}
	for _, t := range g.tasks {
		pods := max(count(t)-nonMembers[t.name], 0)
		limits.Add(total.resources, limits.PodRequests(t.pod), pods)
		// The submitter is created only once the head has started, so the head cannot wait for it.
		if t.name != SubmitterTask {
			total.members += pods
		}
	}
	total.members = max(total.members, 1)
	return total
}

// sizeWhenOff is the size of a group that was turned off. It stays while pods name it, as no scheduler
// places a pod whose group is missing.
func (g *Gang) sizeWhenOff(isMember func(*corev1.Pod) bool) size {
	if slices.ContainsFunc(g.pods, isMember) {
		return oneByOne
	}
	return size{}
}

func (s size) String() string {
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(s.resources)) {
		amounts = append(amounts, string(name)+" "+new(s.resources[name]).String())
	}
	if len(amounts) == 0 {
		return fmt.Sprintf("%d pods", s.members)
	}
	return fmt.Sprintf("%d pods (%s)", s.members, strings.Join(amounts, ", "))
}

// matches compares by value, since 1024Mi and 1Gi are the same.
func (s size) matches(stored map[string]any) bool {
	found := 0
	for name, text := range stored {
		amount, ok := rayspec.ParseAmount(fmt.Sprint(text))
		if !ok || amount.Cmp(s.resources[corev1.ResourceName(name)]) != 0 {
			return false
		}
		if !amount.IsZero() {
			found++
		}
	}
	return found == len(s.resources)
}
