package archive

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

// List returns the runs that match a filter, among some kinds of each tenant.
func (a *Archive) List(
	ctx context.Context, kinds map[store.Tenant][]string, filter history.Filter,
) (history.Runs, error) {
	list := history.Runs{Runs: []history.Run{}}
	selector, err := labels.Parse(filter.Selector)
	if err != nil {
		return list, apierrors.NewBadRequest("selector: " + err.Error())
	}
	for tenant, allowed := range kinds {
		runs, err := a.store.Runs(ctx, tenant)
		if err != nil {
			return list, err
		}
		for _, stored := range runs {
			run := a.settle(stored)
			if slices.Contains(allowed, run.Kind) && matches(&run, filter) && selector.Matches(labels.Set(run.Labels)) {
				list.Runs = append(list.Runs, run)
			}
		}
	}
	// Times of creation are whole seconds. Of two runs of a name, the one that lasts longer is the newer.
	slices.SortFunc(list.Runs, func(a, b history.Run) int {
		return cmp.Or(b.Created.Compare(a.Created), lastSeen(&b).Compare(lastSeen(&a)), cmp.Compare(a.ID, b.ID))
	})
	if list.More = filter.Limit > 0 && len(list.Runs) > filter.Limit; list.More {
		list.Runs = list.Runs[:filter.Limit]
	}
	return list, nil
}

func lastSeen(run *history.Run) time.Time {
	if run.Gone {
		return cmp.Or(run.Ended, run.Created)
	}
	return cmp.Or(run.Ended, forever)
}

func matches(run *history.Run, filter history.Filter) bool {
	return cmp.Or(filter.Name, run.Name) == run.Name && cmp.Or(filter.Result, run.Result) == run.Result &&
		strings.HasPrefix(string(run.ID), filter.ID) &&
		cmp.Or(filter.SubmittedBy, run.SubmittedBy) == run.SubmittedBy &&
		!lastSeen(run).Before(filter.Since) && !run.Created.After(cmp.Or(filter.Until, forever))
}
