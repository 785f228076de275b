// Package past reads history from remora-server and stores packages there, with the user's own rights. The calls go
// through the API server's proxy, so the user's credentials go nowhere else.
package past

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/history"
)

// ErrNoServer says that no remora-server keeps history for a namespace.
var ErrNoServer = errors.New(
	"no history is kept here: it takes Remora's chart with server.enabled=true, and you among its server.readers")

// maxErrorReply bounds what is read of a failure.
const maxErrorReply = 64 << 10

// Client is safe for concurrent use.
type Client struct {
	kube   client.Client
	config *rest.Config
	http   func() (*http.Client, error)
	// direct, if set, is the server itself.
	direct http.RoundTripper

	mu      sync.Mutex
	servers map[string]history.Server
	tickets map[history.Server]ticket
}

type ticket struct {
	secret  string
	renewAt time.Time
}

// New returns a client, without calling the API server. The scheme of kube must know Tickets and reviews.
func New(kube client.Client, config *rest.Config) *Client {
	return &Client{
		kube: kube, config: config,
		http:    sync.OnceValues(func() (*http.Client, error) { return newHTTPClient(config) }),
		servers: map[string]history.Server{}, tickets: map[history.Server]ticket{},
	}
}

// NewDirect returns the client of a server that knows the user already, and takes each request as it is.
func NewDirect(server http.RoundTripper) *Client { return &Client{direct: server} }

// newHTTPClient follows no redirect, as the credentials would go along.
func newHTTPClient(config *rest.Config) (*http.Client, error) {
	transport, err := rest.TransportFor(config)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}, err
}

// withBytes is a query that more than its JSON is sent for.
type withBytes struct {
	query any
	bytes []byte
}

func encode(query any) (body []byte, contentType string, err error) {
	if long, is := query.(withBytes); is {
		body, err = json.Marshal(long.query)
		return append(body, long.bytes...), "application/octet-stream", err
	}
	body, err = json.Marshal(query)
	return body, "application/json", err
}

// post sends a query about a namespace, and returns the body of a successful reply.
func (c *Client) post(ctx context.Context, namespace, path string, query any) (io.ReadCloser, error) {
	if c.direct != nil {
		request, err := newRequest(ctx, path, query)
		if err != nil {
			return nil, err
		}
		response, err := c.direct.RoundTrip(request)
		return bodyOf(response, err, "the server", path)
	}
	server, err := c.find(ctx, namespace)
	if err != nil {
		return nil, err
	}
	reply, err := c.postTo(ctx, server, path, query)
	if apierrors.IsUnauthorized(err) { // A server that has restarted knows no earlier ticket.
		c.mu.Lock()
		delete(c.tickets, server)
		c.mu.Unlock()
		return c.postTo(ctx, server, path, query)
	}
	return reply, err
}

func (c *Client) postTo(ctx context.Context, server history.Server, path string, query any) (io.ReadCloser, error) {
	secret, err := c.ticketFor(ctx, server)
	if err != nil {
		return nil, err
	}
	base, _, urlErr := rest.DefaultServerUrlFor(c.config)
	httpClient, clientErr := c.http()
	if err := errors.Join(urlErr, clientErr); err != nil {
		return nil, err
	}
	service := fmt.Sprintf("https:%s:%d", server.Service, history.ReadPort)
	address := base.JoinPath("api/v1/namespaces", server.Namespace, "services", service, "proxy", path)
	request, err := newRequest(ctx, address.String(), query)
	if err != nil {
		return nil, err
	}
	request.Header.Set(history.TicketHeader, secret)
	response, err := httpClient.Do(request)
	return bodyOf(response, err, server.Namespace+"/"+server.Service, path)
}

func newRequest(ctx context.Context, address string, query any) (*http.Request, error) {
	body, contentType, err := encode(query)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", contentType)
	}
	return request, err
}

// bodyOf returns the body of a success, or else the failure that the server told of.
func bodyOf(response *http.Response, err error, server, path string) (io.ReadCloser, error) {
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	status := metav1.Status{Code: int32(response.StatusCode), Message: response.Status} //nolint:gosec // Three digits.
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorReply)).Decode(&status)
	if response.StatusCode >= http.StatusInternalServerError {
		problem := "history cannot be read from"
		if path == history.UploadPath || path == history.RenewPath {
			problem = "packages cannot be stored in"
		}
		status.Message = fmt.Sprintf("%s %s: %s", problem, server, status.Message)
	}
	return nil, &apierrors.StatusError{ErrStatus: status}
}

// find returns the server that watches a namespace, or for "" one that watches all.
func (c *Client) find(ctx context.Context, namespace string) (history.Server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if server, found := c.servers[namespace]; found {
		return server, nil
	}
	review := &authorizationv1.SelfSubjectRulesReview{}
	review.Spec.Namespace = namespace
	if namespace == "" {
		review.Spec.Namespace = metav1.NamespaceDefault
	}
	if err := c.kube.Create(ctx, review); err != nil {
		return history.Server{}, fmt.Errorf("look for the history server: %w", err)
	}
	server, err := serverAmong(review.Status.ResourceRules, namespace)
	if err == nil {
		c.servers[namespace] = server
	}
	return server, err
}

// serverAmong returns the first by name that watches a namespace. For "" that must be the only one, or watch all.
func serverAmong(rules []authorizationv1.ResourceRule, namespace string) (history.Server, error) {
	var names []string
	for _, rule := range rules {
		if slices.Contains(rule.APIGroups, v1alpha1.GroupVersion.Group) &&
			slices.Contains(rule.Resources, history.FinderResource) && slices.Contains(rule.Verbs, history.FinderVerb) {
			names = append(names, rule.ResourceNames...)
		}
	}
	slices.Sort(names)
	var partial []history.Server
	for _, name := range names {
		parts := strings.SplitN(name, "/", 3)
		server, err := history.ParseServer(strings.Join(parts[:min(2, len(parts))], "/"))
		switch {
		case err != nil:
		case len(parts) == 2 || parts[2] == namespace:
			return server, nil
		case namespace == "":
			partial = append(partial, server)
		}
	}
	switch partial = slices.Compact(partial); len(partial) {
	case 0:
		return history.Server{}, ErrNoServer
	case 1:
		return partial[0], nil
	}
	return history.Server{}, errors.New("several servers keep history, each for some namespaces; name one")
}

// ticketFor returns a secret that the API server has tied to the user.
func (c *Client) ticketFor(ctx context.Context, server history.Server) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.tickets[server]; time.Now().Before(held.renewAt) {
		return held.secret, nil
	}
	review, secret := &authenticationv1.SelfSubjectReview{}, rand.Text()
	err := c.kube.Create(ctx, review)
	if err == nil {
		err = c.kube.Create(ctx, &v1alpha1.Ticket{
			ObjectMeta: metav1.ObjectMeta{Namespace: server.Namespace, Name: v1alpha1.TicketName(secret)},
			User:       review.Status.UserInfo,
		})
	}
	if meta.IsNoMatchError(err) {
		return "", errors.New("history cannot be read until an administrator runs: remora crds --apply")
	}
	if err != nil {
		return "", fmt.Errorf("get a ticket for the history server: %w", err)
	}
	c.tickets[server] = ticket{secret, time.Now().Add(v1alpha1.TicketLifetime / 2)}
	return secret, nil
}
