package store

import (
	"testing"

	"gocloud.dev/blob"
)

func TestUsagePagesThatLandLateAreSkipped(t *testing.T) {
	ctx, memory := t.Context(), newMemory()
	restart := func() *Store {
		s, err := Open(ctx, &Bucket{blobs: blob.NewBucket(memory)})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	put := func(s *Store, number int64, text string, f faults) {
		memory.set(f)
		err := s.PutUsage(ctx, UsagePage{Tenant: team, Number: number, From: 5, To: 9}, text)
		if (err != nil) != f.writes {
			t.Fatalf("%s: %v", text, err)
		}
		memory.set(faults{})
	}
	killed := restart()
	put(killed, 1, "first", faults{})
	put(killed, 1, "late version", faults{writes: true, late: true})
	put(killed, 2, "late page", faults{writes: true, late: true})
	put(restart(), 1, "resumed", faults{})
	memory.landLate(0)
	memory.landLate(0)

	s, text := restart(), ""
	pages := s.UsagePages(team)
	if len(pages) != 1 || s.ReadUsage(ctx, pages[0], &text) != nil || text != "resumed" {
		t.Fatalf("the pages are %+v, with %q", pages, text)
	}
	put(s, 1, "replaced", faults{})
	if err := s.deleteOutdated(ctx); err != nil || len(memory.keys("/usage/")) != 1 {
		t.Errorf("the keys are %q, %v", memory.keys("/usage/"), err)
	}
	if err := s.ReadUsage(ctx, pages[0], &text); err != nil || text != "replaced" {
		t.Errorf("a reader of the replaced version gets %q, %v", text, err)
	}
}
