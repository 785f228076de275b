package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remora-ray/remora/internal/model/limits"
)

// A shortage is one entry of a quota that is too small.
type shortage struct {
	quota      *corev1.ResourceQuota
	name       corev1.ResourceName
	need, room resource.Quantity
	// terms are the sum that makes need.
	terms []string
	parts []*part
}

func (s shortage) resource() corev1.ResourceName {
	return corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(s.name), "requests."), "limits."))
}

func (s shortage) String() string {
	text := fmt.Sprintf("needs %s of %s", &s.need, s.name)
	if len(s.terms) > 0 {
		text += " (" + strings.Join(s.terms, " + ") + ")"
	}
	hard := s.quota.Spec.Hard[s.name]
	if s.room.Equal(hard) {
		return fmt.Sprintf("%s, and ResourceQuota %s allows %s", text, s.quota.Name, &hard)
	}
	return fmt.Sprintf("%s, and ResourceQuota %s has %s of %s free", text, s.quota.Name, &s.room, &hard)
}

// usedByExisting is what the pods that the object already needs take of a quota.
func (f *fitting) usedByExisting(quota *corev1.ResourceQuota) corev1.ResourceList {
	taken := corev1.ResourceList{}
	for _, p := range f.existing {
		if pod := f.pod(p); limits.Covers(quota, pod) {
			for name, each := range limits.Usage(pod) {
				sum := times(each, p.needed)
				sum.Add(taken[name])
				taken[name] = sum
			}
		}
	}
	return taken
}

func times(each resource.Quantity, count int64) resource.Quantity {
	product := each.DeepCopy()
	product.Mul(count)
	return product
}

func usedNow(quota *corev1.ResourceQuota) corev1.ResourceList { return quota.Status.Used }

func remainder(taken, total resource.Quantity) resource.Quantity {
	room := total.DeepCopy()
	if room.Sub(taken); room.Sign() < 0 {
		return resource.Quantity{}
	}
	return room
}

func (f *fitting) count(objects ...corev1.ResourceName) {
	for _, name := range objects {
		f.objects[name] = resource.MustParse("1")
	}
}

// shortages compares so many pods of each part with what each quota has left beside what is used.
func (f *fitting) shortages(
	pods func(*part) int64, usedOf func(*corev1.ResourceQuota) corev1.ResourceList,
) (found []shortage) {
	specs := make([]*corev1.PodSpec, len(f.parts))
	for i, p := range f.parts {
		specs[i] = f.pod(p)
	}
	for i := range f.quotas {
		quota := &f.quotas[i]
		used := usedOf(quota)
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			room := remainder(used[name], quota.Spec.Hard[name])
			s := shortage{quota: quota, name: name, need: f.objects[name].DeepCopy(), room: room}
			for j, p := range f.parts {
				each := limits.Usage(specs[j])[name]
				if pods(p) > 0 && !each.IsZero() && limits.Covers(quota, specs[j]) {
					s.add(p, each, pods(p))
				}
			}
			if s.need.Cmp(s.room) > 0 {
				found = append(found, s)
			}
		}
	}
	return found
}

func (s *shortage) add(p *part, each resource.Quantity, pods int64) {
	term := fmt.Sprintf("%s for %s", &each, p.name)
	if pods > 1 {
		term = fmt.Sprintf("%d × %s", pods, term)
	}
	s.terms, s.parts = append(s.terms, term), append(s.parts, p)
	s.need.Add(times(each, pods))
}

func (f *fitting) optionNames(s shortage) (names []string) {
	for _, p := range s.parts {
		names = append(names, f.optionName(p, s.resource()))
		if p.options != nil && !p.group.IsHead {
			names = append(names, f.words.Child(p.path, "replicas"))
		}
	}
	return names
}

// quotaNotes tells what a quota will hold up in an object that can start.
func (f *fitting) quotaNotes() (notes []string) {
	// What is free now says nothing of when a queue lets it in.
	if now := f.shortages(func(p *part) int64 { return p.needed }, usedNow); len(now) > 0 && !f.queued {
		notes = append(notes, "It has to wait for room: it "+now[0].String()+".")
	}
	if note := f.tooLargeNote(); note != "" {
		notes = append(notes, note)
	}
	return notes
}

func (f *fitting) tooLargeNote() string {
	if ever := f.shortages(func(p *part) int64 { return p.most }, f.usedByExisting); len(ever) > 0 {
		return "It cannot get all its workers: with them it " + ever[0].String() + "."
	}
	return ""
}
