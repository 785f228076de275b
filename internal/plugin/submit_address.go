package plugin

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// directAddress is a dashboard that can be reached without Kubernetes, such as through an Ingress.
type directAddress struct{ url, headers, verify string }

func (d directAddress) parseHeaders() (headers map[string]string, err error) {
	if text := cmp.Or(d.headers, os.Getenv("RAY_JOB_HEADERS")); text != "" && json.Unmarshal([]byte(text), &headers) != nil {
		return nil, errors.New("--headers or RAY_JOB_HEADERS must be a JSON object of strings")
	}
	return headers, nil
}

// token returns the bearer token among the headers, if there is one.
func (d directAddress) token() string {
	headers, _ := d.parseHeaders() // transport has refused bad ones.
	for name, value := range headers {
		if token, bearer := strings.CutPrefix(value, "Bearer "); bearer && strings.EqualFold(name, "Authorization") {
			return token
		}
	}
	return ""
}

// transport returns nil if no address was given.
func (d directAddress) transport() (http.RoundTripper, error) {
	headers, err := d.parseHeaders()
	if err != nil || d.url == "" {
		return nil, err
	}
	if address, err := url.Parse(d.url); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("--address must be a URL such as https://ray.example.com")
	}
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if verify, err := strconv.ParseBool(d.verify); err == nil {
		security.InsecureSkipVerify = !verify
	} else {
		authorities, err := os.ReadFile(d.verify)
		if err != nil {
			return nil, fmt.Errorf("--verify: %w", err)
		}
		if security.RootCAs = x509.NewCertPool(); !security.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--verify: %s holds no certificate in PEM", d.verify)
		}
	}
	transport := &http.Transport{TLSClientConfig: security}
	if strings.HasPrefix(d.url, "https:") { // Otherwise the proxy could read the token.
		transport.Proxy = http.ProxyFromEnvironment
	}
	return withHeaders{transport, headers}, nil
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
