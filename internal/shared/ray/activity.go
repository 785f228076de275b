package ray

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

const (
	// actorPageSize is far above the number of Ray's own actors, so a full page holds a user's.
	actorPageSize = 200
	maxName       = 100
)

// helperNamespaces hold the detached actors that Ray's libraries leave behind for good.
var helperNamespaces = []string{
	"_dataset_stats_actor", "_train_state_actor", "ActorLocationTracker",
	"AutoscalingCoordinator", "AutoscalingRequester", "llm_batch_telemetry", "llm_serve_telemetry",
}

// serveClasses are those of the actors that Serve itself runs.
var serveClasses = []string{"ServeController", "ProxyActor", "HAProxyManager"}

// Activity is what uses a cluster.
type Activity struct {
	// Busy names the first thing found, such as "job train is RUNNING". It is empty if the cluster is idle.
	Busy string
	// History, of an idle cluster, changes with each job or driver that has come and gone.
	History string
}

// Activity looks for a job, driver, client, Serve application, actor or task. A cluster is idle
// only if every one of these queries succeeds.
func (c *Client) Activity(ctx context.Context) (Activity, error) {
	q := &activityQuery{client: c}
	// Jobs come first as the likeliest use, and last to catch one that was submitted meanwhile.
	// What a driver leaves behind in between shows in the history.
	for _, find := range []func(context.Context) (string, error){q.jobs, q.actors, q.tasks, q.drivers, q.jobs} {
		if busy, err := find(ctx); busy != "" || err != nil {
			return Activity{Busy: busy}, err
		}
	}
	return Activity{History: fmt.Sprintf("%d/%.3f", q.totalJobs, q.lastDriverEnd)}, nil
}

// activityQuery's methods each describe the first use of one kind that they find, or return "".
type activityQuery struct {
	client        *Client
	totalJobs     int
	lastDriverEnd float64
}

// jobs also finds a submitted job that has not connected to Ray, and so has no driver.
func (q *activityQuery) jobs(ctx context.Context) (string, error) {
	found, total, err := q.client.listUnfinished(ctx, 1)
	q.totalJobs = total
	switch {
	case len(found) == 0:
		return "", err
	case found[0].SubmissionID == "":
		return "driver " + shorten(found[0].JobID) + " is connected", nil
	}
	return "job " + shorten(found[0].SubmissionID) + " is " + shorten(string(found[0].Status)), nil
}

// drivers also reads what the head's RAY_CLUSTER_ACTIVITY_HOOK reports.
func (q *activityQuery) drivers(ctx context.Context) (string, error) {
	var components map[string]struct {
		State  string  `json:"is_active"`
		Reason string  `json:"reason"`
		LastAt float64 `json:"last_activity_at"`
	}
	read := decodeInto(&components, func() bool { return components["driver"].State != "" })
	if err := q.client.slowGet(ctx, "get_activities", "/api/component_activities", read); err != nil {
		return "", err
	}
	q.lastDriverEnd = components["driver"].LastAt
	for _, name := range slices.Sorted(maps.Keys(components)) {
		switch component := components[name]; component.State {
		case "INACTIVE":
		case "ACTIVE":
			return "a " + shorten(name) + " is active", nil
		default:
			reason := summarize(component.Reason)
			return "", badReply("Ray cannot tell whether a " + shorten(name) + " is active: " + reason)
		}
	}
	return "", nil
}

type actor struct {
	Class     string `json:"class_name"`
	Namespace string `json:"ray_namespace"`
}

func (a actor) runsServe() bool {
	return a.Namespace == "serve" && slices.Contains(serveClasses, a.Class)
}

func (a actor) belongsToUser() bool {
	return !a.runsServe() && !slices.Contains(helperNamespaces, a.Namespace)
}

// actors queries each state by itself: Ray applies "not DEAD" only after it has cut the list short. The
// order follows an actor's life, so that one that moves on meanwhile is still found.
func (q *activityQuery) actors(ctx context.Context) (string, error) {
	for _, state := range []string{"DEPENDENCIES_UNREADY", "PENDING_CREATION", "RESTARTING", "ALIVE"} {
		found, _, err := listState[actor](ctx, q.client, "actors", actorPageSize, filter{"state", "=", state})
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(found, actor.runsServe) {
			if busy, err := q.applications(ctx); busy != "" || err != nil {
				return busy, err
			}
		}
		if i := slices.IndexFunc(found, actor.belongsToUser); i >= 0 {
			return "an actor of class " + shorten(found[i].Class) + " is " + state, nil
		}
		if len(found) == actorPageSize {
			return "many actors are " + state, nil
		}
	}
	return "", nil
}

// applications includes those of serve.run, which Client.Serve leaves out.
func (q *activityQuery) applications(ctx context.Context) (string, error) {
	var reply struct {
		Applications map[string]json.RawMessage `json:"applications"`
	}
	read := decodeInto(&reply, func() bool { return reply.Applications != nil })
	err := q.client.slowGet(ctx, "get_serve", servePath, read)
	if err != nil || len(reply.Applications) == 0 {
		return "", err
	}
	first := slices.Sorted(maps.Keys(reply.Applications))[0]
	return "Serve has the application " + shorten(cmp.Or(first, "default")), nil
}

// tasks leaves out those of actors, as Ray's own actors always have some.
func (q *activityQuery) tasks(ctx context.Context) (string, error) {
	type task struct {
		Name string `json:"name"`
	}
	running, normal := filter{"state", "=", "RUNNING"}, filter{"type", "=", "NORMAL_TASK"}
	found, _, err := listState[task](ctx, q.client, "tasks", 1, running, normal)
	if len(found) == 0 {
		return "", err
	}
	return "task " + shorten(found[0].Name) + " is RUNNING", nil
}

type filter struct{ key, predicate, value string }

// listState reads from Ray's state API. total counts the entries before they were filtered.
func listState[T any](
	ctx context.Context, c *Client, resource string, limit int, filters ...filter,
) (found []T, total int, err error) {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	for _, f := range filters {
		query.Add("filter_keys", f.key)
		query.Add("filter_predicates", f.predicate)
		query.Add("filter_values", f.value)
	}
	var reply struct {
		Data struct {
			Result struct {
				Entries  []T      `json:"result"`
				Total    int      `json:"total"`
				Warnings []string `json:"warnings"`
			} `json:"result"`
		} `json:"data"`
	}
	list := &reply.Data.Result
	read := decodeInto(&reply, func() bool { return list.Entries != nil })
	if err := c.slowGet(ctx, "list_"+resource, "/api/v0/"+resource+"?"+query.Encode(), read); err != nil {
		return nil, 0, err
	}
	if len(list.Entries) == 0 && len(list.Warnings) > 0 { // That is how it reports a failure of GCS.
		return nil, 0, badReply("Ray cannot list its " + resource + ": " + summarize(list.Warnings[0]))
	}
	return list.Entries, list.Total, nil
}

// slowGet is for reads whose cost grows with the cluster's history.
func (c *Client) slowGet(ctx context.Context, operation, path string, read func(io.Reader) error) error {
	return c.do(ctx, call{operation, http.MethodGet, path, nil, c.options.Timeouts.Submit, read})
}

func shorten(name string) string { return clip(name, maxName) }
