package kube

import (
	"encoding/json"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

const reasonNotTaken = "WriteNotTaken"

// attempt follows one write to a child, to find out whether it takes.
type attempt struct {
	client *Client
	owner  client.Object
	write  change.Write
	// to is empty for a write that cannot be told from the ones before: a create under a generated
	// name, or a plain delete.
	to target
	// patch is what an update changes.
	patch []byte
	held  bool
}

func (c *Client) begin(owner client.Object, write change.Write) *attempt {
	a := &attempt{client: c, owner: owner, write: write}
	if write.Object.GetName() == "" || write.Verb == change.VerbDelete && len(write.Successors) == 0 {
		return a
	}
	a.to = target{write.Verb, change.Describe(write.Object)}
	if write.Verb == change.VerbUpdate {
		a.patch, _ = client.MergeFrom(write.Before).Data(write.Object) // The write itself will report an error.
	}
	a.held = c.repeats.hold(client.ObjectKeyFromObject(owner), a.to, a.patch)
	return a
}

// finish takes the reply to a write that the API server accepted, and warns if it did not take.
func (a *attempt) finish(reply client.Object) {
	repeats, owner, name := a.client.repeats, client.ObjectKeyFromObject(a.owner), change.Describe(a.write.Object)
	if a.write.Verb == change.VerbDelete {
		repeats.clear(owner, target{change.VerbCreate, name}) // Making it again will be no repeat.
	}
	if a.to == (target{}) {
		return
	}
	var overridden []string
	if a.write.Verb == change.VerbUpdate {
		stored, _ := json.Marshal(reply) // It came from JSON.
		overridden = fieldsNotTaken(a.patch, stored, "")
	}
	switch looping := repeats.note(owner, a.to, a.patch, len(overridden) > 0); {
	case !looping:
	case len(overridden) > 0:
		a.client.warnNotTaken(a.owner, fmt.Sprintf("a webhook or policy overrides %s of %s", nameFields(overridden), name))
	case a.write.Verb == change.VerbUpdate:
		a.client.warnNotTaken(a.owner, fmt.Sprintf("something keeps changing %s of %s back", nameFields(fieldsOf(a.patch)), name))
	case a.write.Verb == change.VerbCreate:
		a.client.warnNotTaken(a.owner, "something keeps deleting "+name)
	default:
		a.client.warnNotTaken(a.owner, "a webhook or policy changes each new "+name+" so that it must be replaced again")
	}
}

func (c *Client) warnNotTaken(owner client.Object, problem string) {
	c.Emit(owner, change.Warning(string(change.VerbUpdate), reasonNotTaken, "%s; the operator will try again less often", problem))
}
