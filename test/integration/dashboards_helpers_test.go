package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// startForwardingNode makes a node, named as the namespace, whose kubelet only forwards the ports of its pods.
func (e *Env) startForwardingNode() {
	e.T.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("/portForward/"+e.Name+"/{pod}", func(w http.ResponseWriter, r *http.Request) {
		pod, err := harness.TryGet[corev1.Pod](e.Namespace, r.PathValue("pod"))
		if _, refused := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil || refused != nil {
			return
		}
		forward := func(stream httpstream.Stream, accepted <-chan struct{}) {
			<-accepted
			defer stream.Close()
			address := net.JoinHostPort(pod.Status.PodIP, stream.Headers().Get(corev1.PortHeader))
			if conn, err := (&net.Dialer{}).DialContext(e.T.Context(), "tcp", address); err == nil {
				go func() { _, _ = io.Copy(conn, stream); _ = conn.Close() }()
				_, _ = io.Copy(stream, conn)
			}
		}
		upgrader := spdy.NewResponseUpgrader()
		tunnel := upgrader.UpgradeResponse(w, r, func(s httpstream.Stream, sent <-chan struct{}) error {
			if s.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
				go forward(s, sent)
			}
			return nil
		})
		if tunnel != nil {
			<-tunnel.CloseChan()
		}
	})
	kubelet := httptest.NewTLSServer(routes)
	e.T.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	e.Must(plane.admin.Create(e.T.Context(), node))
}

// tenantHead is a head on that node, whose dashboard a tenant has altered.
type tenantHead struct {
	uid string
	// received has every request.
	received harness.Transcript
}

// stageTenantHead stages a ready cluster, whose token is token-of-NAME and whose page runs a script.
func (e *Env) stageTenantHead(name, script string) *tenantHead {
	e.T.Helper()
	e.stage(strings.Replace(guardedCluster, "shared", name, 1) + fmt.Sprintf(`
status: {head: {podName: %[1]s-head}, conditions: [%[3]s, %[4]s]}
---
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s}, stringData: {auth_token: token-of-%[1]s}}
---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s-head},
  spec: {nodeName: %[2]s, containers: [{name: ray, image: ray}]}}`,
		name, e.Name, trueCondition("Ready"), trueCondition("HeadPodReady")))
	head := &tenantHead{uid: string(harness.Get[rayv1.RayCluster](e.Namespace, name).UID)}
	address := e.ReadyPod(name+"-head").Status.PodIP + ":8265"
	e.serveAt(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		_, _ = head.received.Write(dump)
		w.Header().Set("Set-Cookie", "planted=yes; Path=/")
		w.Header().Set("Clear-Site-Data", `"cookies"`)
		w.Header().Set("Access-Control-Allow-Origin", "*")
		switch {
		case r.Header.Get("Upgrade") != "":
			if socket, err := websocket.Accept(w, r, nil); err == nil {
				_ = socket.Write(e.T.Context(), websocket.MessageText, []byte("hello from "+name))
				<-socket.CloseRead(e.T.Context()).Done()
			}
		case r.URL.Path == "/":
			fmt.Fprintf(w, `<!doctype html><h1>The dashboard of %s</h1><script src="tenant.js"></script>`, name)
		case strings.HasSuffix(r.URL.Path, ".js"):
			w.Header().Set("Content-Type", "text/javascript")
			_, _ = io.WriteString(w, script)
		default:
			_, _ = io.WriteString(w, "data of "+name)
		}
	}))
	return head
}
