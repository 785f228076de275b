// Package fakeapi is an API server for unit tests of what a client does when things go wrong. It serves
// reads, watches, pod logs, access reviews and history. Its connections are in memory, so that a test can
// run in testing/synctest and sit out a retry or a timeout at no cost.
package fakeapi

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

// client-go limits the rate of its error logs by one time for the whole process. To a fake clock that
// time is years ahead, and an informer would sleep until then.
func init() { utilruntime.ErrorHandlers = nil }

// Request is what a client wants, in the words of RBAC. Resource is such as "rayjobs" or "pods/log".
type Request struct{ Verb, Resource, Namespace string }

// Server is one fake API server. Its methods are safe for concurrent use.
type Server struct {
	pipe *raytest.Pipe

	mu sync.Mutex
	// history has every write. A resource version is the number of writes so far.
	history []write
	// compacted is the oldest resource version that can still be watched from.
	compacted int
	// changed is closed and replaced whenever a stream may have something new to send.
	changed     chan struct{}
	logs        map[string]string
	reject      func(Request) error
	dialErr     error
	connections []net.Conn
	past        *History
}

type write struct {
	Type   watch.EventType `json:"type"`
	Object client.Object   `json:"object"`
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{pipe: raytest.NewPipe(), changed: make(chan struct{}), logs: map[string]string{}}
	server := &http.Server{Handler: s.routes()}
	go func() { _ = server.Serve(s.pipe) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

// Handler serves the same, for a test that needs a port.
func (s *Server) Handler() http.Handler { return s.routes() }

// Config returns the settings of a client.
func (s *Server) Config() *rest.Config {
	return &rest.Config{
		Host:          "http://localhost",
		Transport:     &http.Transport{DialContext: s.dial},
		ContentConfig: rest.ContentConfig{ContentType: "application/json"},
	}
}

func (s *Server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.mu.Lock()
	err := s.dialErr
	s.mu.Unlock()
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	connection, err := s.pipe.Dial(ctx, network, address)
	if err == nil {
		s.update(func() { s.connections = append(s.connections, connection) })
	}
	return connection, err
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Put creates or replaces objects. One without a UID has its name for one.
func (s *Server) Put(objects ...client.Object) {
	s.update(func() {
		for _, object := range objects {
			s.record(watch.Modified, object)
		}
	})
}

// Delete deletes an object, which a watch shows for the last time as it is given here.
func (s *Server) Delete(object client.Object) {
	s.update(func() { s.record(watch.Deleted, object) })
}

// Compact deletes some objects, puts others and drops the history, all before any watch is told.
// Watches then end with 410 Gone.
func (s *Server) Compact(deleted, put []client.Object) {
	s.update(func() {
		for _, object := range deleted {
			s.record(watch.Deleted, object)
		}
		for _, object := range put {
			s.record(watch.Modified, object)
		}
		s.compacted = len(s.history)
	})
}

func (s *Server) record(eventType watch.EventType, object client.Object) {
	object = object.DeepCopyObject().(client.Object)
	object.GetObjectKind().SetGroupVersionKind(kindOf(reflect.TypeOf(object).Elem().Name()))
	object.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
	if object.GetUID() == "" {
		object.SetUID(types.UID(object.GetName()))
	}
	s.history = append(s.history, write{eventType, object})
}

// SetLog sets the output of a pod. Each line begins with a timestamp, as the kubelet gives it.
func (s *Server) SetLog(pod, text string) { s.update(func() { s.logs[pod] = text }) }

// Reject answers each new request with the API error that reject returns for it, if any.
func (s *Server) Reject(reject func(Request) error) { s.update(func() { s.reject = reject }) }

// Disconnect drops every connection. New ones fail with dialErr, unless that is nil.
func (s *Server) Disconnect(dialErr error) {
	s.update(func() {
		for _, connection := range s.connections {
			_ = connection.Close()
		}
		s.dialErr, s.connections = dialErr, nil
	})
}

func kindOf(kind string) schema.GroupVersionKind {
	if kind == v1alpha1.KindPool {
		return v1alpha1.GroupVersion.WithKind(kind)
	}
	if strings.HasPrefix(kind, "Ray") {
		return rayv1.GroupVersion.WithKind(kind)
	}
	return schema.GroupVersionKind{Version: "v1", Kind: kind}
}
