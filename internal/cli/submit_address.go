package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
)

// directAddress is a dashboard that can be reached without Kubernetes, such as through an Ingress.
type directAddress struct{ url, headers, verify string }

// transport returns nil if no address was given.
func (d directAddress) transport() (http.RoundTripper, error) {
	var headers map[string]string
	if d.headers != "" && json.Unmarshal([]byte(d.headers), &headers) != nil {
		return nil, errors.New("--headers must be a JSON object of strings")
	}
	if d.url == "" {
		return nil, nil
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
	return withHeaders{&http.Transport{TLSClientConfig: security}, headers}, nil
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
