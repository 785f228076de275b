package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/remora-ray/remora/internal/model/history"
)

const maxFailuresEach = history.MaxListed / 10

type keyedTask struct {
	key uint64
	task
}

// failures are the earliest failed tasks. Which those are is known only at the end, so their texts are read then.
type failures []keyedTask

func (l *failures) add(key uint64, t task) {
	if !t.failed {
		return
	}
	if *l = append(*l, keyedTask{key, t}); len(*l) >= 8*history.MaxListed {
		l.trim()
	}
}

func (l *failures) trim() {
	slices.SortFunc(*l, func(a, b keyedTask) int {
		return cmp.Or(cmp.Compare(a.ended, b.ended), cmp.Compare(a.key, b.key))
	})
	kept, listed := (*l)[:0], map[int32]int{}
	for _, t := range *l {
		if listed[t.function]++; listed[t.function] <= maxFailuresEach && len(kept) < history.MaxListed {
			kept = append(kept, t)
		}
	}
	*l = kept
}

// explain trims the list, and returns the ID, the try and the error of each task in it by its key.
func (r *Reader) explain(ctx context.Context, f *fold, list *failures) (map[uint64]*taskLine, error) {
	explained := map[uint64]*taskLine{}
	if list.trim(); len(*list) == 0 {
		return explained, nil
	}
	for _, t := range *list {
		explained[t.key] = &taskLine{}
	}
	return explained, r.eachLine(ctx, f, func(key uint64, _ int32, text []byte) {
		known := explained[key]
		if known == nil {
			return
		}
		var line taskLine
		if json.Unmarshal(text, &line) == nil {
			known.ID, known.Try = line.ID, line.Try
			known.addError(line.ErrorType, line.Error)
		}
	})
}
