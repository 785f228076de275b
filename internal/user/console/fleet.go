package console

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/remora-ray/remora/internal/user/view"
)

// A session is what stays the same while a page is open.
type session struct {
	Context       string            `json:"context"`
	Namespace     string            `json:"namespace"`
	OnlyNamespace bool              `json:"onlyNamespace"`
	Defaults      map[string]string `json:"defaults"`
	// Scope says what a shared console's overview leaves out.
	Scope string `json:"scope,omitempty"`
}

// A Problem is something that the overview lacks.
type Problem struct {
	Message string `json:"message"`
	// Stale says that rows may be out of date, and not just absent.
	Stale bool `json:"stale"`
	// Missing says that a whole kind is absent.
	Missing bool `json:"missing"`
}

// A FleetUpdate has the rows that have changed, and all problems. The page removes rows before it adds any.
type FleetUpdate struct {
	Gone []view.Ref
	// Rows are made by EncodeRow.
	Rows     []json.RawMessage
	Problems []Problem
	// Loaded says that the page has had every row once.
	Loaded bool
}

// A fleetMessage is an update as it is sent. The first of a stream has the session.
type fleetMessage struct {
	Session  *session          `json:"session,omitempty"`
	Gone     []ref             `json:"gone"`
	Rows     []json.RawMessage `json:"rows"`
	Problems []Problem         `json:"problems"`
	Loaded   bool              `json:"loaded"`
}

func (c *Console) sendFleet(ctx context.Context, _ *http.Request, socket *websocket.Conn) error {
	first := &session{c.options.Context, c.options.Namespace, c.options.OnlyNamespace, formDefaults, ""}
	if c.team != nil {
		first.Namespace, first.Scope = c.team.Home(ctx), c.team.Scope()
	}
	return c.source.Fleet(ctx, func(update FleetUpdate) error {
		message := fleetMessage{
			Session: first, Gone: []ref{}, Rows: append([]json.RawMessage{}, update.Rows...),
			Problems: append([]Problem{}, update.Problems...), Loaded: update.Loaded,
		}
		for _, gone := range update.Gone {
			message.Gone = append(message.Gone, refTo(gone))
		}
		first = nil
		return wsjson.Write(ctx, socket, message)
	})
}

// user returns the name under which the user's jobs are submitted, or nothing if Kubernetes does not tell.
func (c *Console) user(ctx context.Context, _ *http.Request, _ struct{}) (string, error) {
	name, _ := c.client(ctx).User(ctx)
	return name, nil
}
