package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// doWithBackoff carries out a write to a child unless it is backed off, and warns if it is in a loop.
func (c *Client) doWithBackoff(ctx context.Context, owner client.Object, write change.Write) *WriteError {
	key, to := client.ObjectKeyFromObject(owner), target{write.Verb, change.Describe(write.Object)}
	// A create under a generated name, or a plain delete, cannot be told from the ones before.
	tracked := write.Object.GetName() != "" && (!write.Deletes() || len(write.Successors) > 0)
	var patch []byte
	if write.Verb == change.VerbUpdate {
		patch, _ = client.MergeFrom(write.Before).Data(write.Object) // The write itself will report an error.
	}
	if tracked {
		postponed := c.backoff.postpone(key, to, patch)
		if postponed {
			return &WriteError{Write: write, Err: errBackedOff}
		}
	}

	reply, failure := c.doOnce(ctx, owner, write)
	if failure != nil {
		return failure
	}
	if write.Deletes() {
		c.backoff.reset(key, target{change.VerbCreate, to.name}) // Creating it again will be no repeat.
	}
	if !tracked {
		return nil
	}
	var overridden []string
	if write.Verb == change.VerbUpdate {
		stored, _ := json.Marshal(reply) // It came from JSON.
		overridden = fieldsNotStored(patch, stored, "")
	}
	looping := c.backoff.record(key, to, patch, len(overridden) > 0)
	if looping {
		c.warnOfLoop(owner, describeLoop(to, patch, overridden))
	}
	return nil
}

func describeLoop(to target, patch []byte, overridden []string) string {
	switch {
	case len(overridden) > 0:
		return fmt.Sprintf("a webhook or policy overrides %s of %s", nameFields(overridden), to.name)
	case to.verb == change.VerbUpdate:
		return "something keeps changing " + nameFields(patchedFields(decode(patch), "")) + " of " + to.name + " back"
	case to.verb == change.VerbCreate:
		return "something keeps deleting " + to.name
	}
	return "a webhook or policy changes each new " + to.name + " so that it must be replaced again"
}
