package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/ops"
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
	port             uint16
	noToken, verbose bool
}

func sessionCommand(a *app) *cobra.Command {
	s := &session{app: a}
	cmd := &cobra.Command{
		Use: "session NAME|TYPE/NAME", Short: "Reach a cluster's dashboard from this machine",
		Long: `Forward the dashboard to a local port until Ctrl-C, and with it a cluster's Ray Client port or a service's
Serve port. Each gets its usual number if that is free, and any free port otherwise.

The token is added to requests for the dashboard, so anyone on this machine can use it meanwhile. On a
shared machine, give --no-token.`,
		Example: `  kubectl ray session dev
  kubectl ray session rayjob/train --port 9000
  kubectl ray session rayservice/greeter`,
		Args: takes(1, 1), ValidArgsFunction: onlyFirst(a.completeRefs(withClusters...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, ref, err := a.target(args[0], withClusters...)
			if err != nil {
				return err
			}
			connect := c.Connect
			if s.noToken {
				connect = c.ConnectWithoutToken
			}
			if s.head, err = connect(cmd.Context(), ref); err != nil {
				return err
			}
			defer s.head.Close()
			return s.run(cmd.Context(), ref, cmd.Flags().Changed("port"))
		},
	}
	cmd.Flags().Uint16Var(&s.port, "port", localDashboardPort, "The dashboard's local `port`; 0 picks a free one")
	cmd.Flags().BoolVar(&s.noToken, "no-token", false, "Leave it to each caller to show the token")
	cmd.Flags().BoolVarP(&s.verbose, "verbose", "v", false, "Mention each request and connection")
	return cmd
}

// listen opens a port of the loopback address until the context ends.
func listen(ctx context.Context, port uint16, insist bool) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil && !insist {
		return listen(ctx, 0, true)
	}
	if err == nil {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	return listener, err
}

func (s *session) run(ctx context.Context, ref ops.Ref, insist bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dashboard, err := listen(ctx, s.port, insist)
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	addresses := fmt.Sprintf("Ray Dashboard: http://%s\n", dashboard.Addr())
	spec := &s.head.Cluster().Spec
	extra, has := map[ops.Kind]struct {
		line   string
		local  uint16
		remote int32
	}{
		ops.Cluster: {"Ray Interactive Client: ray://%s\n", localClientPort, manifest.ClientPort(spec)},
		ops.Service: {"Ray Serve: http://%s\n", localServePort, manifest.ServePort(manifest.HeadGroup(spec).Ray())},
	}[ref.Kind]
	if has {
		listener, err := listen(ctx, extra.local, false)
		if err != nil {
			return err
		}
		addresses += fmt.Sprintf(extra.line, listener.Addr())
		go s.forward(ctx, listener, extra.remote)
	}
	fmt.Fprint(s.out, addresses)
	if s.head.Token() != "" && ref.Kind == ops.Cluster {
		s.say("The dashboard needs no token here. Ray Client does:\n  export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=\"$(%s)\"", s.hint(ref.Namespace, "get", "token", ref.Name))
	}
	s.say("Forwarding to %s. Ctrl-C ends the session.", ref)

	server := &http.Server{Handler: s.dashboard(), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	defer server.Close()
	if err := server.Serve(dashboard); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *session) dashboard() http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "localhost" },
		Transport: s.head.Transport(), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, context.Canceled) {
				s.warn("the dashboard cannot be reached: %v", err)
			}
			http.Error(w, "The dashboard cannot be reached: "+err.Error(), http.StatusBadGateway)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.verbose {
			s.say("%s %s", r.Method, r.URL.Path)
		}
		if fromAnotherSite(r) {
			http.Error(w, "This session answers no other web site. Open its address yourself.", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

// fromAnotherSite reports whether a web page other than the dashboard made a request, which would
// otherwise be lent the token. A page that has pointed its own name at this machine shows in Host.
func fromAnotherSite(r *http.Request) bool {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = r.Host
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	followedLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return host != "127.0.0.1" && host != "localhost" || origin != "" && origin != "http://"+r.Host ||
		(site == "cross-site" || site == "same-site") && !followedLink
}

// forward carries each connection to a port of the head as it is.
func (s *session) forward(ctx context.Context, listener net.Listener, port int32) {
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		if s.verbose {
			s.say("A connection to port %d", port)
		}
		go func() {
			defer local.Close()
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
				s.warn("port %d of the head: %v", port, err)
			}
		}()
	}
}
