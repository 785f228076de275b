package integration

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

// A consoleTab is a console, and a browser on it.
type consoleTab struct {
	*browser.Tab
	url, namespace string
	// stop ends the console, as Ctrl-C does.
	stop func()
}

// openConsole shows the test's namespace to an administrator.
func (e *Env) openConsole() consoleTab {
	e.T.Helper()
	return e.openConsoleAs(AdminConfig(), console.Options{Namespace: e.Name, OnlyNamespace: true})
}

func (e *Env) openConsoleAs(config *rest.Config, options console.Options) consoleTab {
	e.T.Helper()
	client, err := ops.New(config)
	e.Must(err)
	return e.openConsoleWith(client, options)
}

func (e *Env) openConsoleWith(client *ops.Client, options console.Options) consoleTab {
	e.T.Helper()
	// There is no kubelet to forward a port, but a pod's address is on loopback.
	client.DialPod = func(ctx context.Context, name types.NamespacedName, port int32) (net.Conn, error) {
		var pod corev1.Pod
		if err := plane.admin.Get(ctx, name, &pod); err != nil {
			return nil, err
		}
		return (&net.Dialer{}).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port))))
	}
	ctx, stop := context.WithCancel(e.T.Context())
	e.T.Cleanup(stop)
	options.Context = "gpu-fleet"
	server, err := console.Start(ctx, client, options)
	e.Must(err)
	return consoleTab{browser.Open(e.Namespace, server.URL), server.URL, e.Name, stop}
}

// visit goes to the page of an object in the test's namespace.
func (c consoleTab) visit(kind, name string) {
	c.Go(fmt.Sprintf("%s#/%s/%s/%s", c.url, kind, c.namespace, name))
}

// act presses the button of an action, once it is enabled.
func (c consoleTab) act(label string) { c.Click(".actions button:not([aria-disabled])", label) }

// confirm does that, and agrees in the dialog.
func (c consoleTab) confirm(label string) {
	c.act(label)
	c.Click("dialog button:not([aria-busy=true])", label)
	c.SeeNo("dialog")
}

func (c consoleTab) seeState(state string) { c.See(".heading .badge", state) }

// stage creates objects with the status that their manifests give, as if an operator had written it.
// Those without a namespace go into the test's.
func (e *Env) stage(manifests string) {
	e.T.Helper()
	objects, err := harness.Decode(manifests)
	e.Must(err)
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(e.Name)
		}
		status := object.Object["status"]
		e.Must(plane.admin.Create(e.T.Context(), object))
		if status != nil {
			object.Object["status"] = status
			e.Must(plane.admin.Status().Update(e.T.Context(), object))
		}
	}
}

var testsBegan = time.Now()

// ago returns a time for a manifest.
func ago(duration time.Duration) string { return testsBegan.Add(-duration).UTC().Format(time.RFC3339) }

// trueCondition returns a true condition for a manifest.
func trueCondition(condition string) string {
	return fmt.Sprintf(`{type: %s, status: "True", reason: %[1]s, message: "", lastTransitionTime: %q}`, condition,
		ago(time.Hour))
}
