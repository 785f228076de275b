package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/view"
)

// A button is an action on an object's page. One with a refusal is disabled.
type button struct {
	Name    ops.Action `json:"name"`
	Refusal string     `json:"refusal,omitempty"`
}

// buttonsFor lists an object's actions. Of two opposites it has the one that fits.
func buttonsFor(object client.Object) []button {
	summary := view.Summarize(object)
	suspended, paused := view.Suspended(object), ops.ResumeUpgrade.Check(object) == nil
	ended := summary.Health.Ended()
	hidden := map[ops.Action]bool{
		ops.Suspend: suspended || ended, ops.Resume: !suspended || ended,
		ops.PauseUpgrade: paused, ops.ResumeUpgrade: !paused,
		ops.Stop: ended && ops.Stop.Check(object) != nil, ops.RunAgain: !ended,
	}
	var buttons []button
	for _, action := range ops.Actions(summary.Kind) {
		if !hidden[action] {
			buttons = append(buttons, button{action, whyDisabled(action, object)})
		}
	}
	return buttons
}

// whyDisabled says why an action does not apply, or nothing. On its own page, the object is called "it".
func whyDisabled(action ops.Action, object client.Object) string {
	return strings.Replace(explain(action.Check(object)), view.RefOf(object).String(), "it", 1)
}

// consequences lists what else is affected if the object is deleted or suspended.
func (c *Console) consequences(ctx context.Context, r *http.Request, _ struct{}) ([]string, error) {
	target, err := refFromPath(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, consequencesTimeout)
	defer cancel()
	object, err := c.client(ctx).Get(ctx, target)
	if err != nil {
		return nil, err
	}
	return append([]string{}, c.client(ctx).Consequences(ctx, object)...), nil
}

// consequencesTimeout bounds how long a dialog waits to learn what depends on its object.
const consequencesTimeout = 10 * time.Second

type actionInput struct {
	// UID is that of the object which the user was looking at.
	UID      types.UID `json:"uid"`
	Group    string    `json:"group"`
	Replicas *int32    `json:"replicas"`
	Min      *int32    `json:"min"`
	Max      *int32    `json:"max"`
}

// act carries out an action, and returns the object to show next.
func (c *Console) act(ctx context.Context, r *http.Request, input actionInput) (ref, error) {
	target, err := refFromPath(r)
	if err != nil {
		return ref{}, err
	}
	if input.UID == "" {
		return ref{}, view.Refuse("uid: must be given")
	}
	pinned := c.clientIn(ctx, target.Namespace).Pinned(target, input.UID)
	switch action := ops.Action(r.PathValue("action")); action {
	case ops.Scale:
		size := build.Size{Replicas: input.Replicas, Min: input.Min, Max: input.Max}
		names := build.SizeNames{Replicas: "Replicas", Min: "Minimum", Max: "Maximum"}
		_, err = pinned.Scale(ctx, target, input.Group, size, names)
	case ops.Suspend:
		err = pinned.Suspend(ctx, target)
	case ops.Resume:
		err = pinned.Resume(ctx, target)
	case ops.PauseUpgrade:
		err = pinned.PauseUpgrade(ctx, target)
	case ops.ResumeUpgrade:
		err = pinned.ResumeUpgrade(ctx, target)
	case ops.Stop:
		err = pinned.StopJob(ctx, target)
	case ops.Delete:
		err = pinned.Delete(ctx, target, input.UID)
	case ops.RunAgain:
		again, err := ops.GetAs[*rayv1.RayJob](ctx, pinned, target)
		if err == nil {
			again, err = submit.Rerun(ctx, pinned, again)
		}
		if err != nil {
			return ref{}, err
		}
		target = view.RefOf(again)
	default:
		err = view.Refuse("there is no action %q", action)
	}
	return refTo(target), err
}
