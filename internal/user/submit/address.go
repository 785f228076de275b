package submit

import (
	"context"
	"crypto/tls"
	"net/http"
	"strings"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// An Address is a dashboard that can be reached without Kubernetes, such as through an Ingress.
type Address struct {
	url       string
	transport http.RoundTripper
}

// NewAddress returns an Address that sets the headers on each request.
func NewAddress(url string, headers map[string]string, security *tls.Config) *Address {
	transport := &http.Transport{TLSClientConfig: security}
	if strings.HasPrefix(url, "https:") { // Otherwise the proxy could read the token.
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &Address{url, withHeaders{transport, headers}}
}

type withHeaders struct {
	next    http.RoundTripper
	headers map[string]string
}

func (w withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range w.headers {
		request.Header.Set(name, value)
	}
	return w.next.RoundTrip(request)
}

// connect returns a client of a cluster's dashboard. Its connections through the API server end with the context.
func (s *Submission) connect(ctx context.Context, ref view.Ref) (*ray.Client, error) {
	address := s.request.Address
	if address == nil {
		head, err := s.client.Connect(ctx, ref)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, head.Close)
		return head.Ray(), nil
	}
	cluster, err := s.client.ClusterOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	token, err := s.client.Token(ctx, cluster)
	return ray.New(ray.Options{
		URL:      address.url,
		Proxy:    address.transport,
		Token:    func(context.Context) (string, error) { return token, nil },
		Timeouts: ops.Timeouts,
	}), err
}
