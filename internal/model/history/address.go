package history

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The ports of the server's Service.
const (
	// IntakePort takes Ray's events and the operator's flushes, over HTTP.
	IntakePort = 8084
	// ReadPort answers the plugin over HTTPS, through the API server's proxy.
	ReadPort = 8443
)

// LabelServer is "true" on the server's pod, for network policies to let it in.
const LabelServer = "remora.ray.io/server"

const (
	// AnnotationRecord set to "false" on a RayCluster keeps its logs and Ray's events out of history.
	AnnotationRecord = "remora.ray.io/record"
	// AnnotationEventsKey holds the random key with which a pod's Ray pushes its events.
	AnnotationEventsKey = "remora.ray.io/events-key"
)

// Recorded reports whether the logs and events of a cluster with these annotations are recorded.
func Recorded(annotations map[string]string) bool {
	return !strings.EqualFold(annotations[AnnotationRecord], "false")
}

// EventsPath returns where one pod's Ray posts its events.
func EventsPath(namespace, pod, key string) string {
	return "/events/" + namespace + "/" + pod + "/" + key
}

// FlushPath takes a POST of a Flush. The reply is 204 once all that could be read is stored.
const FlushPath = "/flush"

// FlushTimeout is the longest that a deletion waits for a flush.
const FlushTimeout = 10 * time.Second

// Flush asks the server to store what is about to be deleted.
type Flush struct {
	Cluster types.UID `json:"cluster"`
	// Pods names some of its pods. Without any, it is all of them.
	Pods []string `json:"pods,omitempty"`
}

// TicketHeader carries the secret of a Ticket.
const TicketHeader = "X-Remora-Ticket"

// Server names the Service of a remora-server.
type Server struct{ Namespace, Service string }

// ParseServer reads NAMESPACE/SERVICE.
func ParseServer(text string) (Server, error) {
	namespace, service, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Label(service)) > 0 {
		return Server{}, fmt.Errorf("%q is not NAMESPACE/SERVICE", text)
	}
	return Server{namespace, service}, nil
}

// A user finds the server among their own rights, which anyone may list and no tenant can forge. The
// chart grants FinderVerb on FinderResource of remora.ray.io, by the name NAMESPACE/SERVICE. For a server
// that watches only some namespaces there is one name for each: NAMESPACE/SERVICE/WATCHED.
const (
	FinderVerb     = "use"
	FinderResource = "servers"
)
