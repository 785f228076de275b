package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/loopback"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// The local ports that are tried first, which are those that Ray's tools assume.
const (
	localDashboardPort = 8265
	localClientPort    = 10001
	localServePort     = 8000
)

type session struct {
	*app
	head             *ops.Head
	auth             *authorizer
	port             uint16
	noToken, verbose bool
}

func sessionCommand(a *app) *cobra.Command {
	s := &session{app: a}
	cmd := &cobra.Command{
		Use: "session NAME|TYPE/NAME", Short: "Reach a cluster's dashboard from this machine",
		Long: "Forward the dashboard to a local port until Ctrl-C, " +
			`and with it a cluster's Ray Client port or a service's
Serve port. Each gets its usual number if that is free, and any free port otherwise.

Other users of this machine cannot use the cluster's token. On Linux, the ports answer only you, and the token
is added to your requests for the dashboard. Elsewhere it is added only under a secret address, which is printed.`,
		Example: `  kubectl ray session dev
  kubectl ray session rayjob/train --port 9000
  kubectl ray session rayservice/greeter`,
	}
	cmd.Flags().Uint16Var(&s.port, "port", localDashboardPort, "The dashboard's local `port`; 0 picks a free one")
	cmd.Flags().BoolVar(&s.noToken, "no-token", false,
		"Let in every user of this machine, and leave it to each to show the token")
	cmd.Flags().BoolVarP(&s.verbose, "verbose", "v", false, "Mention each request and connection")
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) (err error) {
		connect := c.Connect
		if s.noToken {
			connect = c.ConnectWithoutToken
		}
		if s.head, err = connect(ctx, ref); err != nil {
			return err
		}
		defer s.head.Close()
		return s.run(ctx, ref, cmd.Flags().Changed("port"))
	}, withClusters...)
}

// listen takes any free port if that one is taken, unless it must be exactly that one.
func listen(ctx context.Context, port uint16, exact bool) ([]net.Listener, error) {
	listeners, err := loopback.Listen(ctx, port)
	if err != nil && !exact {
		return loopback.Listen(ctx, 0)
	}
	return listeners, err
}

func (s *session) run(ctx context.Context, ref view.Ref, exact bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dashboard, err := listen(ctx, s.port, exact)
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	s.auth = s.newAuthorizer(dashboard[0])
	addresses := fmt.Sprintf("Ray Dashboard: http://%s\n", dashboard[0].Addr())
	spec := &s.head.Cluster().Spec
	extra, has := map[view.Kind]struct {
		line   string
		local  uint16
		remote int32
	}{
		view.Cluster: {"Ray Interactive Client: ray://%s\n", localClientPort, rayspec.ClientPort(spec)},
		view.Service: {"Ray Serve: http://%s\n", localServePort, rayspec.ServePort(rayspec.HeadGroup(spec).Ray())},
	}[ref.Kind]
	if has {
		listeners, err := listen(ctx, extra.local, false)
		if err != nil {
			return err
		}
		addresses += fmt.Sprintf(extra.line, listeners[0].Addr())
		for _, listener := range listeners {
			go s.forward(ctx, listener, extra.remote)
		}
	}
	fmt.Fprint(s.out, addresses)
	s.explainToken(ref, dashboard[0].Addr())
	s.Say("Forwarding to %s. Ctrl-C ends the session.", ref)

	server, ended := s.auth.server(), make(chan error, len(dashboard))
	defer server.Close()
	for _, listener := range dashboard {
		go func() { ended <- server.Serve(listener) }()
	}
	if err := <-ended; ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *session) newAuthorizer(listener net.Listener) *authorizer {
	auth := &authorizer{withToken: s.dashboard(s.head.Transport()), plain: s.dashboard(s.head.PlainTransport())}
	switch {
	case s.noToken:
	case loopback.ShowsUsers(listener):
		auth.isOwn = func(conn net.Conn) bool { return loopback.IsFrom(conn, os.Geteuid()) }
	default:
		auth.secret = rand.Text()
	}
	return auth
}

func (s *session) explainToken(ref view.Ref, dashboard net.Addr) {
	getToken := s.hint(ref.Namespace, "get", "token", ref.String())
	export := `export RAY_AUTH_MODE=token RAY_AUTH_TOKEN="$(` + getToken + `)"`
	switch {
	case s.head.Token() == "":
	case s.auth.secret != "":
		s.Say("In a browser, this address needs no token. Keep it to yourself:\n  http://%s/%s/",
			dashboard, s.auth.secret)
		s.Say("For Ray's CLI and Ray Client:\n  %s RAY_API_SERVER_ADDRESS=http://%s", export, dashboard)
	case ref.Kind == view.Cluster:
		s.Say("The dashboard needs no token here, and answers only you. Ray Client needs it:\n  %s", export)
	}
}

func (s *session) dashboard(transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if s.verbose {
				s.Say("%s %s", r.In.Method, r.In.URL.Path)
			}
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "localhost"
		},
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, context.Canceled) {
				s.Warn("the dashboard cannot be reached: %v", err)
			}
			http.Error(w, "The dashboard cannot be reached: "+err.Error(), http.StatusBadGateway)
		},
	}
}

// forward carries each connection to a port of the head as it is.
func (s *session) forward(ctx context.Context, listener net.Listener, port int32) {
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		if s.verbose {
			s.Say("A connection to port %d", port)
		}
		go func() {
			defer local.Close()
			if !s.auth.allows(local) {
				if s.verbose { // A client that only tests the port has left by now, and ends here too.
					s.Say("It is not yours, and was closed")
				}
				return
			}
			remote, err := s.head.Dial(ctx, port)
			if err == nil {
				defer context.AfterFunc(ctx, func() { _ = remote.Close() })()
				go func() {
					_, _ = io.Copy(remote, local)
					_ = remote.Close()
				}()
				_, err = io.Copy(local, remote)
			}
			if err != nil && ctx.Err() == nil && !errors.Is(err, io.ErrClosedPipe) {
				s.Warn("port %d of the head: %v", port, err)
			}
		}()
	}
}
