package integration

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/harness"
)

// serverName is that of the chart's Service and ServiceAccount.
const serverName = harness.ReleaseName + "-server"

// serverBinary builds remora-server once, as the Makefile does. With the race detector, its cloud SDKs would
// take minutes to compile once more.
var serverBinary = sync.OnceValues(func() (string, error) {
	path := harness.Path("bin/test/remora-server")
	_, err := harness.Run(context.Background(), "env", "CGO_ENABLED=0",
		"go", "build", "-tags", "disable_grpc_modules", "-o", path, "./cmd/remora-server")
	return path, err
})

// Store is where a Server keeps history.
type Store interface {
	URL() string
	Objects() map[string][]byte
	CutOff()
	Mend()
}

// Server is remora-server's binary, with the rights and the admission policy of a release of its own.
type Server struct {
	program
	// Release is the release's namespace.
	Release *Env
	// The addresses are HOST:PORT.
	Intake, Reads, API, Metrics string
	gateway                     *httptest.Server
	watched                     string
}

// InstallServer prepares a server that watches the test's namespace and any others. Start starts it.
//
// The test fails if the server ends by itself, panics or lacks a right.
func (e *Env) InstallServer(store Store, release *Env, others ...string) *Server {
	e.T.Helper()
	ip, watched := NewPodIP(), strings.Join(append(others, e.Name), ",")
	s := &Server{
		Release: release, API: ip + ":8888", Metrics: ip + ":8080", watched: watched,
		Intake: fmt.Sprint(ip, ":", model.IntakePort), Reads: fmt.Sprint(ip, ":", model.ReadPort),
	}
	s.applyChart(watched)
	kubeconfig := filepath.Join(e.T.TempDir(), "server.conf")
	e.Must(writeKubeconfig(kubeconfig, release.newAccount(serverName), release.Name))
	s.program = program{env: e, name: "the server", binary: serverBinary, vars: harness.S3Variables, flags: []string{
		"--kubeconfig=" + kubeconfig, "--namespace=" + release.Name, "--watch-namespace=" + watched,
		"--store=" + store.URL(), "--intake-addr=" + s.Intake, "--read-addr=" + s.Reads, "--metrics-addr=" + s.Metrics,
		"--api-addr=" + s.API,
	}}
	s.startGateway()
	e.T.Cleanup(s.finish)
	return s
}

func (s *Server) applyChart(watched string) {
	env := s.Release
	env.T.Helper()
	rendered, err := harness.Template(env.T.Context(), "remora", env.Name,
		"--set=singleNamespaceInstall=true,server.enabled=true,watchNamespace={"+watched+"}",
		// The users of other tests are not to find this server.
		`--set-json=server.readers=[{"kind": "Group", "name": "system:serviceaccounts"}]`,
		"--show-only=templates/server-rbac.yaml", "--show-only=templates/ticket-policy.yaml",
		"--show-only=templates/server-certificate.yaml")
	env.Must(err)
	objects, err := harness.Decode(rendered)
	env.Must(err)
	for _, object := range objects {
		env.Must(plane.admin.Create(env.T.Context(), object))
		env.T.Cleanup(func() { env.Must(client.IgnoreNotFound(plane.admin.Delete(context.Background(), object))) })
	}
	s.AwaitPolicy(true)
}

// AwaitPolicy waits until the API server refuses a forged ticket, or until it accepts one.
func (s *Server) AwaitPolicy(inForce bool) {
	env := s.Release
	env.T.Helper()
	env.Eventually(fmt.Sprint("the policy on tickets being in force to be ", inForce), func() error {
		err := env.Client.Create(env.T.Context(), &v1alpha1.Ticket{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.TicketName("forged")},
			User:       authenticationv1.UserInfo{Username: "another"},
		}, client.DryRunAll)
		if inForce && apierrors.IsInvalid(err) || !inForce && err == nil {
			return nil
		}
		return fmt.Errorf("the answer is %v", err) //nolint:errorlint // It may be nil.
	})
}

// startGateway stands in for the API server's service proxy, as Kubernetes refuses endpoints on loopback. It
// sends that one path to the server without credentials, and all else to the API server. The end-to-end tests
// use the real proxy.
func (s *Server) startGateway() {
	api, err := url.Parse(AdminConfig().Host)
	s.env.Must(err)
	toAPI, err := rest.TransportFor(rest.AnonymousClientConfig(AdminConfig()))
	s.env.Must(err)
	routes := http.NewServeMux()
	routes.Handle("/", &httputil.ReverseProxy{
		Transport: toAPI, ErrorHandler: badGateway, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(api) },
	})
	routes.Handle("POST "+s.proxyPath()+"/", http.StripPrefix(s.proxyPath(), &httputil.ReverseProxy{
		Transport:    &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true},
		ErrorHandler: badGateway,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: s.Reads})
			r.Out.Header.Del("Authorization")
		},
	}))
	s.gateway = httptest.NewTLSServer(routes)
	s.env.T.Cleanup(s.gateway.Close)
}

func (s *Server) proxyPath() string {
	return fmt.Sprintf("/api/v1/namespaces/%s/services/https:%s:%d/proxy", s.Release.Name, serverName, model.ReadPort)
}

func badGateway(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, err.Error(), http.StatusBadGateway)
}

// newAccount creates a ServiceAccount, and returns its access.
func (e *Env) newAccount(name string) *rest.Config {
	e.T.Helper()
	e.Must(e.Client.Create(e.T.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	config, err := plane.signIn(e.T.Context(), e.Name, name)
	e.Must(err)
	return config
}

// NewAccount creates a ServiceAccount without rights in a namespace, and returns access that reaches the server.
func (s *Server) NewAccount(home *Env, name string) *rest.Config {
	s.env.T.Helper()
	config := home.newAccount(name)
	config.Host = s.gateway.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.gateway.Certificate().Raw})
	return config
}

// OperatorFlags are those with which an operator uses the server.
func (s *Server) OperatorFlags() []string {
	return []string{"--history-server=" + s.Release.Name + "/" + serverName, "--history-intake-url=http://" + s.Intake}
}

// AwaitRecording waits until the running server has read its store and the cluster.
func (s *Server) AwaitRecording() {
	s.env.T.Helper()
	s.env.Eventually("the server to record", func() error {
		status, _, err := send(s.env.T.Context(), http.MethodPost, "http://"+s.Intake+model.FlushPath,
			strings.NewReader("{}"))
		if err == nil && status != http.StatusNoContent {
			return fmt.Errorf("it answers %d", status)
		}
		return err
	})
}

// FillDisk makes each file of the running server fail after its first bytes, as on a full disk. Unlike a small
// file system, that needs no root.
func (s *Server) FillDisk() (free func()) {
	s.env.T.Helper()
	var limit unix.Rlimit
	s.env.Must(unix.Prlimit(s.process.Pid, unix.RLIMIT_FSIZE, nil, &limit))
	s.env.Must(unix.Prlimit(s.process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 20, Max: limit.Max}, nil))
	return func() { s.env.Must(unix.Prlimit(s.process.Pid, unix.RLIMIT_FSIZE, &limit, nil)) }
}

// AddFlags takes effect at the next start.
func (s *Server) AddFlags(flags ...string) { s.flags = append(s.flags, flags...) }

// APIConfig returns access to the server's API with a token, or with "" as nobody.
func (s *Server) APIConfig(token string) *rest.Config {
	return &rest.Config{
		Host: "https://" + s.API, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
	}
}

// Call sends a request to the server's API, with a token unless that is "". A body is JSON.
func (s *Server) Call(token, method, path, body string) (status int, reply string) {
	s.env.T.Helper()
	config := s.APIConfig(token)
	transport, err := rest.TransportFor(config)
	s.env.Must(err)
	request, err := http.NewRequestWithContext(s.env.T.Context(), method, config.Host+path, strings.NewReader(body))
	s.env.Must(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(request)
	s.env.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	s.env.Must(err)
	return response.StatusCode, string(content)
}
