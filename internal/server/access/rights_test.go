package access

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// denyingAPI allows nothing.
type denyingAPI struct {
	client.Client
	asked int
}

func (a *denyingAPI) Create(context.Context, client.Object, ...client.CreateOption) error {
	a.asked++
	return nil
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestARememberedDecisionHoldsNothingOfItsRequest(t *testing.T) {
	api := &denyingAPI{}
	rights, before := NewRights(api), heapInUse()
	ask := func(i int) {
		// A name from a path shares the memory of the whole request line.
		line := fmt.Sprintf("%04d?%s", i, strings.Repeat("x", 60<<10))
		if _, err := rights.May(t.Context(), &Caller{ID: "ann"}, line[:4], ReadLogs); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 500 {
		ask(i)
	}
	held := heapInUse() - before
	if ask(499); held > 2<<20 || api.asked != 500 {
		t.Errorf("%d decisions hold %d KiB", api.asked, held>>10)
	}
}
