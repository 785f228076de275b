package integration

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
	"github.com/remora-ray/remora/test/oidcprovider"
)

// loginScene is a server with two namespaces: its own has the cluster of-ann, and the other of-bob.
type loginScene struct {
	*Env
	other  *Env
	server *Server
	tab    consoleTab
}

func newLoginScene(t *testing.T) *loginScene {
	t.Helper()
	s := &loginScene{Env: NewEnv(t), other: NewEnv(t)}
	s.server = s.InstallServer(s.NewFolderStore(), NewEnv(t), s.other.Name)
	const cluster = `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: %s},
		spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}}`
	s.stage(fmt.Sprintf(cluster, "of-ann"))
	s.other.stage(fmt.Sprintf(cluster, "of-bob"))
	s.server.vars = append([]string{"OIDC_CLIENT_SECRET=" + oidcprovider.ClientSecret}, s.server.vars...)
	s.restart()
	return s
}

func (s *loginScene) restart(flags ...string) {
	s.server.AddFlags(flags...)
	s.server.Restart()
	s.server.AwaitRecording()
}

func (s *loginScene) newEditor(name string) (token string) {
	token, user := s.newAccount(name).BearerToken, "system:serviceaccount:"+s.Name+":"+name
	s.Apply(bindingOf("RoleBinding", name, "ClusterRole", "edit", user))
	s.awaitRight(user, "delete", "ray.io", "rayclusters")
	return token
}

// openTab begins at an address of the console, without a login.
func (s *loginScene) openTab(route string) consoleTab {
	url := s.server.consoleURL()
	return consoleTab{browser.Open(s.Namespace, url+route), url, s.Name, s.server.Stop}
}

func (s *loginScene) annsRoute() string { return "#/cluster/" + s.Name + "/of-ann" }

// get is as a program that has a cookie or a token would send it.
func (s *loginScene) get(path string, header http.Header) *http.Response {
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodGet, s.server.consoleURL()+path, nil)
	s.Must(err)
	request.Header = header
	response, err := s.httpClient().Do(request)
	s.Must(err)
	return response
}

func (s *loginScene) httpClient() *http.Client {
	config := s.server.APIConfig("")
	config.NextProtos = []string{"http/1.1"}
	anonymous, err := rest.HTTPClientFor(config)
	s.Must(err)
	return anonymous
}

func (s *loginScene) requireStatus(want int, path string, header http.Header) {
	s.T.Helper()
	response := s.get(path, header)
	defer response.Body.Close()
	if response.StatusCode != want {
		s.T.Errorf("GET /%s answers %d, want %d", path, response.StatusCode, want)
	}
}

func (c consoleTab) pageKey() string {
	return browser.Eval[string](c.Tab, `() => localStorage.getItem("pageKey") ?? ""`)
}

// seeLogin waits for the login page, with the route that it will lead back to.
func (c consoleTab) seeLogin(route string) {
	c.See("form button", "Log in")
	c.Until("the login's address", `url => location.href === url`, c.url+"login"+route)
}

// seeExpiry waits until a login, which replaced a key, has ended without a touch.
func (c consoleTab) seeExpiry(oldKey, route string) {
	c.Until("a new key", `old => (localStorage.getItem("pageKey") ?? old) !== old && !window.loggingIn`, oldKey)
	c.seeLogin(route)
}

func (c consoleTab) logInWithProvider(email string) {
	c.Click("#provider button")
	c.Fill("[name=email]", email)
	c.Fill("[name=password]", oidcprovider.Password)
	c.Press("\r")
}

func TestLogin(t *testing.T) {
	t.Parallel()
	// A revocation takes up to a minute, so the rest is done meanwhile, with another server.
	awaitRevocation := loginRevoke(newLoginScene(t))

	s := newLoginScene(t)
	s.tab = s.openTab(s.annsRoute())
	token := s.newEditor("ann")
	s.pasteAToken(token)
	cookie := s.visitAnotherOrigin(token)
	s.logOutOfAStream(cookie)
	s.outliveTheSession(token)
	s.useATrustedProvider()
	s.useAnUntrustedProvider()
	awaitRevocation()
}

// loginRevoke deletes an account that has a watch open. The API server itself would let the watch go on.
func loginRevoke(s *loginScene) (await func()) {
	header := http.Header{"Authorization": {"Bearer " + s.newEditor("robot")}}
	path := "apis/ray.io/v1/namespaces/" + s.Name + "/rayclusters"
	watch := s.get(path+"?watch=true", header)
	s.Delete(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}})
	deadline := time.AfterFunc(time.Minute, func() { _ = watch.Body.Close() })
	outcome := make(chan string, 1)
	go func() {
		defer watch.Body.Close()
		events, _ := io.ReadAll(watch.Body)
		listed := strings.Contains(string(events), "of-ann")
		outcome <- fmt.Sprint("in time: ", deadline.Stop(), ", with events: ", listed)
	}()
	return func() {
		if got := <-outcome; got != "in time: true, with events: true" {
			s.T.Errorf("the watch of a deleted account ended %s", got)
		}
		s.requireStatus(http.StatusUnauthorized, path, header)
	}
}

func (s *loginScene) pasteAToken(token string) {
	s.tab.seeLogin(s.annsRoute())
	s.tab.Fill("#token", "wrong")
	s.tab.Click("#paste button")
	s.tab.See("#problem", "Kubernetes does not accept this token")
	s.tab.Screenshot("login")
	s.tab.logInWithToken(token)
	s.tab.See(".heading", "of-ann")
	s.tab.See(".account", s.Name+":ann")
	s.tab.Screenshot("logged-in")
	s.tab.Go(s.tab.url + "login" + s.annsRoute()) // Whoever has logged in goes straight on.
	s.tab.See(".heading", "of-ann")
}

// visitAnotherOrigin opens a page on another port of the server's host, and returns the cookie that it is sent.
func (s *loginScene) visitAnotherOrigin(token string) http.Header {
	var cookie atomic.Value
	neighbour := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookie.Store(r.Header.Get("Cookie"))
		fmt.Fprint(w, "<!doctype html><title>Neighbour</title>")
	}))
	s.Must(neighbour.Listener.Close())
	host, _, _ := net.SplitHostPort(s.server.API)
	listener, err := (&net.ListenConfig{}).Listen(s.T.Context(), "tcp", host+":0")
	s.Must(err)
	neighbour.Listener, neighbour.Config.ErrorLog = listener, log.New(io.Discard, "", 0)
	neighbour.StartTLS()
	defer neighbour.Close()

	cluster, name := &rayv1.RayCluster{}, client.ObjectKey{Name: "of-ann"}
	s.Must(s.Client.Get(s.T.Context(), name, cluster))
	// It is even given the page's key, so that only its origin stands in its way.
	const try = `async (url, key, namespace, uid, token) => {
		const post = (path, body) => fetch(url + path + "?pageKey=" + key,
			{method: "POST", mode: "no-cors", credentials: "include", body: JSON.stringify(body)}).catch(() => {});
		await post("api/action/cluster/" + namespace + "/of-ann/suspend", {uid});
		await post("login/token", {token});
		await post("logout", {});
		const socket = new WebSocket(url.replace("http", "ws") + "api/fleet?pageKey=" + key);
		return new Promise(done => { socket.onopen = () => done(true); socket.onclose = () => done(false) });
	}`
	key := s.tab.pageKey()
	connectsAndSuspends := func() (connects, suspends bool) {
		connects = browser.Eval[bool](s.tab.Tab, try, s.tab.url, key, s.Name, cluster.UID, token)
		s.Must(s.Client.Get(s.T.Context(), name, cluster))
		return connects, cluster.Spec.Suspend != nil && *cluster.Spec.Suspend
	}
	s.tab.Go(neighbour.URL + "/")
	if connects, suspends := connectsAndSuspends(); connects || suspends || s.tab.pageKey() != "" {
		s.T.Errorf("another origin connects: %t, suspends: %t, has the key: %q", connects, suspends, s.tab.pageKey())
	}
	s.tab.Go(s.tab.url + s.annsRoute())
	s.tab.See(".heading", "of-ann")
	if connects, suspends := connectsAndSuspends(); !connects || !suspends {
		s.T.Errorf("the console's own origin connects: %t, suspends: %t", connects, suspends)
	}

	header := http.Header{"Cookie": {cookie.Load().(string)}}
	s.requireStatus(http.StatusOK, "js/main.js", header)
	for _, path := range []string{"api/fleet", "download/usage.csv", "remora/v1/whoami?pageKey=" + key} {
		s.requireStatus(http.StatusUnauthorized, path, header)
	}
	return header
}

func (s *loginScene) logOutOfAStream(cookie http.Header) {
	ctx, cancel := context.WithTimeout(s.T.Context(), s.Timeout)
	defer cancel()
	fleet := "api/fleet?pageKey=" + s.tab.pageKey()
	options := &websocket.DialOptions{HTTPClient: s.httpClient(), HTTPHeader: cookie}
	socket, _, err := websocket.Dial(ctx, s.tab.url+fleet, options) //nolint:bodyclose // The socket owns it.
	s.Must(err)
	_, _, err = socket.Read(ctx)
	s.Must(err)
	s.tab.Click(".account button", "Log out")
	s.tab.seeLogin(s.annsRoute())
	for err == nil {
		_, _, err = socket.Read(ctx)
	}
	if ctx.Err() != nil {
		s.T.Error("a socket outlasted the logout")
	}
	s.requireStatus(http.StatusUnauthorized, fleet, cookie)
	s.requireStatus(http.StatusUnauthorized, "js/main.js", cookie)
}

func (s *loginScene) outliveTheSession(token string) {
	s.restart("--session-lifetime=2s")
	key := s.tab.pageKey()
	browser.Eval[bool](s.tab.Tab, `() => window.loggingIn = true`)
	s.tab.Fill("#token", token)
	s.tab.Click("#paste button")
	s.tab.seeExpiry(key, s.annsRoute())
}

// admit lets a user of the provider use the server, and edit in a namespace.
func (s *loginScene) admit(subject, user string, home *Env) {
	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %q},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}, subjects: [{kind: %s, name: %[1]q}]}`
	s.server.Release.Apply(fmt.Sprintf(binding, user, "Role", serverName+"-reader", subject))
	home.Apply(fmt.Sprintf(binding, user, "ClusterRole", "edit", subject))
}

func (s *loginScene) useProvider(provider *oidcprovider.Provider) {
	provider.AllowRedirect(s.tab.url + "login/callback")
	provider.SetUser(oidcprovider.User{Email: "ann@example.com"})
	provider.SetUser(oidcprovider.User{Email: "bob@example.com", Groups: []string{"bobs-team"}})
	provider.SetUser(oidcprovider.User{Email: "guest@example.com"})
	s.restart("--session-lifetime=1h", "--url="+s.tab.url, "--oidc-issuer="+provider.URL,
		"--oidc-ca-file="+provider.CAFile, "--oidc-client-id="+oidcprovider.ClientID,
		"--oidc-scopes=openid,email,offline_access")
}

func (c consoleTab) seeOnly(user, own, others string) {
	c.See(".account", user)
	c.Go(c.url + "#/")
	c.See(".line", own)
	c.SeeNo("body", others)
}

func (s *loginScene) useATrustedProvider() {
	s.admit("User", "ann@example.com", s.Env)
	s.admit("Group", "bobs-team", s.other)
	s.useProvider(plane.provider)
	s.tab.Reload()
	s.tab.logInWithProvider("guest@example.com")
	s.tab.See("#problem", "You may not create tickets.remora.ray.io", "server.readers")

	const lifetime = 8 * time.Second
	plane.provider.SetLifetime(lifetime)
	s.tab.logInWithProvider("ann@example.com")
	s.tab.See(".heading", "of-ann")
	plane.provider.SetLifetime(time.Hour)
	expired := time.After(lifetime)

	bob := s.openTab(s.annsRoute())
	bob.logInWithProvider("bob@example.com")
	bob.See("main", "may not")
	bob.seeOnly("bob@example.com", "of-bob", "of-ann")
	s.tab.seeOnly("ann@example.com", "of-ann", "of-bob")

	<-expired // From here on, only a refreshed token serves.
	s.tab.visit("cluster", "of-ann")
	s.tab.act("Resume")
	s.tab.See(".actions button", "Suspend")
}

func (s *loginScene) useAnUntrustedProvider() {
	provider, err := oidcprovider.Start(s.T.TempDir())
	s.Must(err)
	s.T.Cleanup(provider.Close)
	s.useProvider(provider)
	s.tab.seeLogin(s.annsRoute()) // The restart has ended all sessions.
	s.tab.logInWithProvider("bob@example.com")
	s.tab.See("#problem", "Kubernetes does not trust the issuer "+provider.URL)

	s.grantImpersonation()
	s.admit("Group", "sso:bobs-team", s.other)
	s.restart("--oidc-impersonate-prefix=sso:")
	s.tab.logInWithProvider("bob@example.com")
	s.tab.seeOnly("sso:bob@example.com", "of-bob", "of-ann")
	s.tab.Go(s.tab.url + "#/cluster/" + s.other.Name + "/of-bob")
	s.tab.confirm("Delete")
	s.tab.See("main", "Nothing is running now") // It may be among the past runs already.
}

// grantImpersonation applies the roles that the chart has with a prefix.
func (s *loginScene) grantImpersonation() {
	release := s.server.Release
	rendered, err := harness.Template(s.T.Context(), "remora", release.Name,
		"--set=singleNamespaceInstall=true,server.enabled=true,watchNamespace={"+s.server.watched+"}",
		"--set=server.url=https://remora.test,server.oidc.issuer=https://provider.test,server.oidc.clientID=remora",
		"--set=server.oidc.impersonate.prefix=sso:", "--show-only=templates/server-rbac.yaml")
	s.Must(err)
	objects, err := harness.Decode(rendered)
	s.Must(err)
	for _, object := range objects {
		if object.GetKind() == "ClusterRole" && object.GetName() == serverName+"."+release.Name {
			s.Must(plane.admin.Update(s.T.Context(), object))
		}
	}
	release.awaitRight("system:serviceaccount:"+release.Name+":"+serverName, "impersonate", "", "groups")
}
