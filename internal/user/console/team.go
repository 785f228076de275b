package console

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// A Team is the Source of a console that many users share.
type Team interface {
	Source
	// Home returns the form's namespace for a user who sees no object.
	Home(ctx context.Context) string
	// Scope says in a sentence which objects an overview has.
	Scope() string
	// Covers returns an error for a namespace whose objects are not shown to anyone.
	Covers(namespace string) error
	// WhileReadingLogs returns a context that ends, with the reason as its cause, once the user may no longer
	// read the log of a job, or with no name those in history.
	WhileReadingLogs(ctx context.Context, namespace, job string) (context.Context, context.CancelFunc, error)
}

// NewShared returns a console that takes its user from each request's context. It checks no login.
func NewShared(options Options, team Team) *Console {
	return &Console{options: options, source: team, team: team}
}

// readLogs calls read, and in a shared console ends it when the user's rights do.
func (c *Console) readLogs(ctx context.Context, namespace, job string, read func(context.Context) error) error {
	if c.team == nil {
		return read(ctx)
	}
	ctx, stop, err := c.team.WhileReadingLogs(ctx, namespace, job)
	if err != nil {
		return err
	}
	defer stop()
	if err = read(ctx); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// follower returns the client with which to follow a job's log.
func (c *Console) follower(ctx context.Context, job view.Ref) *ops.Client {
	follower := c.clientIn(ctx, job.Namespace)
	if c.team != nil {
		follower.Kube = sourceWatcher{follower.Kube, c.source, job}
	}
	return follower
}

// A sourceWatcher watches one object without a watch on the API server.
type sourceWatcher struct {
	client.WithWatch
	source Source
	ref    view.Ref
}

// Watch reads the object when the source says that it has changed. The source's own copy may be older than
// one that the caller has read before.
func (s sourceWatcher) Watch(
	ctx context.Context, _ client.ObjectList, _ ...client.ListOption,
) (watch.Interface, error) {
	ctx, stop := context.WithCancel(ctx)
	events := make(chan watch.Event)
	stream := watch.NewProxyWatcher(events)
	go func() {
		<-stream.StopChan()
		stop()
	}()
	var changes Notifier
	latest := s.source.Watch(ctx, Selection{s.ref.Kind, s.ref}, changes.Notify)
	go func() {
		defer close(events)
		_ = changes.OnChange(ctx, func() error { // After an error, the caller reads for itself.
			if now := latest(); now.Err != nil || !now.Loaded {
				return now.Err
			}
			object := s.ref.Kind.New()
			if err := s.Get(ctx, client.ObjectKey{Namespace: s.ref.Namespace, Name: s.ref.Name}, object); err != nil {
				return err
			}
			select {
			case events <- watch.Event{Type: watch.Modified, Object: object}:
			case <-ctx.Done():
			}
			return nil
		})
	}()
	return stream, nil
}
