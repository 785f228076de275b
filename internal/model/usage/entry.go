package usage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// State says what a cluster did with its resources. It is "" for one at work.
type State string

// The states in which no work is done.
const (
	Idle State = "idle"
	Warm State = "warm"
)

// Account says whose hours an entry has.
type Account struct {
	// Run is KIND/NAME, and RunID its UID.
	Run   string `json:"run,omitempty"`
	RunID string `json:"runID,omitempty"`
	// Labels are the run's, as KEY=VALUE with commas between.
	Labels string `json:"labels,omitempty"`
	User   string `json:"user,omitempty"`
	Pool   string `json:"pool,omitempty"`
	State  State  `json:"state,omitempty"`
}

func (a Account) labels() map[string]string {
	labels := map[string]string{}
	for pair := range strings.SplitSeq(a.Labels, ",") {
		if key, value, found := strings.Cut(pair, "="); found {
			labels[key] = value
		}
	}
	return labels
}

// Change is a time in seconds since 1970, and by how much an amount rose then.
type Change [2]int64

// Entry is what the pods of one account held. Pods that only run on add nothing to its size.
type Entry struct {
	Account
	// Changes are by resource, and in the order of time. Those of one resource add up to nothing.
	Changes map[string][]Change `json:"changes"`
}

// Add notes that amounts were held from one second to another.
func (e *Entry) Add(from, to int64, amounts []Amount) {
	if e.Changes == nil {
		e.Changes = map[string][]Change{}
	}
	for _, amount := range amounts {
		changes := withChange(e.Changes[amount.Resource], from, amount.Value)
		e.Changes[amount.Resource] = withChange(changes, to, -amount.Value)
	}
}

// Merge adds what another entry has.
func (e *Entry) Merge(other Entry) {
	if e.Changes == nil {
		e.Changes = map[string][]Change{}
	}
	for resource, changes := range other.Changes {
		for _, change := range changes {
			e.Changes[resource] = withChange(e.Changes[resource], change[0], change[1])
		}
	}
}

func withChange(changes []Change, at, by int64) []Change {
	i, found := slices.BinarySearchFunc(changes, at, func(c Change, at int64) int { return cmp.Compare(c[0], at) })
	if !found {
		return slices.Insert(changes, i, Change{at, by})
	}
	if changes[i][1] += by; changes[i][1] == 0 {
		return slices.Delete(changes, i, i+1)
	}
	return changes
}

// Clone returns a copy that Add does not change.
func (e Entry) Clone() Entry {
	e.Changes = maps.Clone(e.Changes)
	for resource, changes := range e.Changes {
		e.Changes[resource] = slices.Clone(changes)
	}
	return e
}

// Figures are CPU hours, GiB hours of memory, GPU hours and their cost.
type Figures [4]float64

// Add adds other figures.
func (f *Figures) Add(other Figures) {
	for i := range f {
		f[i] += other[i]
	}
}

// Prices are those of an hour of a CPU, a GiB of memory or a GPU, by resource.
type Prices map[string]float64

// hourOf returns the figures of an hour of one unit of an Amount.
func (p Prices) hourOf(resource string) Figures {
	const milli, gib = 1e-3, 1.0 / (1 << 30)
	price, own := p[resource]
	switch {
	case resource == CPU:
		return Figures{milli, 0, 0, milli * price}
	case resource == Memory:
		return Figures{0, gib, 0, gib * price}
	case !own:
		price = p[GPU]
	}
	return Figures{0, 0, milli, milli * price}
}

// Split gives what was held between each two of some rising times, in any number of parts.
func (e Entry) Split(times []int64, prices Prices, give func(interval int, part Figures)) {
	for _, resource := range slices.Sorted(maps.Keys(e.Changes)) {
		changes, unit := e.Changes[resource], prices.hourOf(resource)
		var amount int64
		for n := 1; n < len(changes); n++ {
			amount += changes[n-1][1]
			from, to := changes[n-1][0], changes[n][0]
			next, _ := slices.BinarySearch(times, from+1)
			for i := max(next-1, 0); amount != 0 && i+1 < len(times) && times[i] < to; i++ {
				hours := float64(amount) * float64(min(to, times[i+1])-max(from, times[i])) / 3600
				give(i, Figures{unit[0] * hours, unit[1] * hours, unit[2] * hours, unit[3] * hours})
			}
		}
	}
}

// Between returns what was held from one second to another.
func (e Entry) Between(from, to int64, prices Prices) (figures Figures) {
	e.Split([]int64{from, to}, prices, func(_ int, part Figures) { figures.Add(part) })
	return figures
}
